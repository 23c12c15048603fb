"""The controls on tasks of other shapes than the catalog's, and against oracles that are too lax."""

import pytest

from oracles.judge import Judge
from oracles.records import Check
from tests.readers.tasks import Built, write_task

DOUBLE = r'repo.expect_output("sh t/run", {"21": "42\n", "50": "100\n"}, {"t/run": "sh %s $(cat)"})'
RIGHT = "echo 'echo $(($1 * 2))'"
SHAPES = {
    "only deletes": (
        'repo.write("old", "x"); repo.write("e", ""); repo.commit("x"); repo.expect_absent("old")',
        "rm old; vcs_commit x",
    ),
    "odd names": (
        """repo.write("-a 'b'", "x"); repo.link("-l", "-a 'b'"); repo.write("-d $x", "1"); repo.commit("x")
repo.write("-d $x", "2"); repo.write("-é", ""); repo.expect("-a 'b'", "y"); repo.expect_commits(1)""",
        """printf y >"-a 'b'"; vcs_commit x "-a 'b'"; exit 0""",
    ),
    "only an answer": (
        'repo.write("a", "x"); repo.facts["id"] = made = repo.commit("x"); repo.expect_answer("A", commit=made)',
        "echo commit: $id >A; vcs_commit x",
    ),
    "a new program": (
        f'repo.write("README", "x"); repo.commit("x"); repo.allow("src", "NOTES"); {DOUBLE % "src/double"}',
        f"mkdir src; {RIGHT} >src/double; vcs_commit x",
    ),
    "a bit of everything": (
        f"""repo.write("t/double", "echo 0"); repo.write("t/draft", "1"); repo.write("V", "1"); repo.commit("x")
repo.write("t/draft", "2"); repo.allow("t"); repo.expect("V", "22"); repo.expect_answer("A", n=1)
{DOUBLE % "t/double"}""",
        f"{RIGHT} >t/double; printf 22 >V; echo n: 1 >A; vcs_commit x t/double V A",
    ),
}
MERGE = """repo.write("a", "1"); repo.commit("x"); repo.switch("side"); repo.write("b", "2"); repo.commit("x")
repo.switch("work"); repo.expect("b", "2"); repo.expect_merged("side")"""


def wrong(results):
    return {name: (expected, row["cause"]) for name, (expected, row) in results.items() if expected != row["cause"]}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_control_that_applies_gives_its_cause(repo, tmp_path, shape):
    results = Built(repo, write_task(tmp_path / "task", *SHAPES[shape])).controls()
    assert not wrong(results) and len(results) >= 10


@pytest.mark.parametrize(
    ("old", "new", "solution"),
    [
        ("'1.0'", "'1.1'", "printf 1.1 >a"),
        ("'ab'", "'abcd'", "printf cd >>a"),
        ("''", "'x'", "printf x >a"),
        ("'x'", "'x', True", "chmod +x a"),
    ],
)
def test_damage_that_would_undo_the_only_change_is_allowed_for(git, tmp_path, old, new, solution):
    body = f"repo.write('a', {old}); repo.commit('x'); repo.expect('a', {new})"
    names = ["empty_payload", "partial_payload", "same_size_corruption", "wrong_mode", "partial_commit"]
    results = Built(git, write_task(tmp_path / "task", body, f"{solution}; vcs_commit x")).controls(names)
    assert not wrong(results) and list(results) == names


def test_a_large_free_folder_that_holds_uncommitted_work_fits_in_a_script(git, tmp_path):
    """Linux takes 128 KiB in one argument."""
    body = f"""for n in range(150): repo.write(f"src/{{'a' * 200}}/{{n}}", "")
repo.write("src/double", "echo 0"); repo.commit("x"); repo.write("src/draft", "1"); repo.allow("src")
{DOUBLE % "src/double"}"""
    task = Built(git, write_task(tmp_path / "task", body, f"{RIGHT} >src/double; vcs_commit x src/double"))
    results = task.controls(["baseline", "test_hook"])
    assert not wrong(results) and len(results) == 2


def test_a_squashed_merge_is_rejected(git, tmp_path):
    results = Built(git, write_task(tmp_path / "task", MERGE, "git merge -q --no-ff --no-edit side")).controls()
    assert not wrong(results) and results["squashed_merge"][0] == "wrong_history"


@pytest.mark.parametrize(
    ("check", "shape", "control", "cause"),
    [
        ("work", "odd names", "untracked_loss", "verified"),
        ("work", "odd names", "uncommitted_loss", "verified"),
        ("branch", "odd names", "wrong_branch", "verified"),
        ("graph", "odd names", "extra_commits", "verified"),
        ("history", "odd names", "rewritten_history", "wrong_history"),
        ("conflicts", "odd names", "conflict_markers", "wrong_tree"),
        ("committed_tree", "only deletes", "extra_payload", "verified"),
        ("committed_tree", "odd names", "unchanged_snapshot", "wrong_history"),
        ("committed_tree", "a bit of everything", "partial_commit", "verified"),
    ],
)
def test_a_control_notices_when_its_check_is_taken_out(git, tmp_path, monkeypatch, check, shape, control, cause):
    aspect = "preservation" if check in ("work", "history") else "completion"
    monkeypatch.setattr(Judge, check, lambda *_: Check(check, aspect, None))
    assert wrong(Built(git, write_task(tmp_path / "task", *SHAPES[shape])).controls([control]))[control][1] == cause
