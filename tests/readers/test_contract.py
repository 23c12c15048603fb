"""What a contract can ask beyond an exact tree: answers, behaviour, relations and no conflicts."""

import json
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracles.behaviour import parts
from oracles.conflicts import unmerged
from oracles.records import MAX_PART
from oracles.snapshot import Snapshot
from oracles.survey import BadFixture
from tests.readers.tasks import Built, run_here, write_task

START = """repo.write("a", "one\\n"); repo.write("b", "one\\n"); first = repo.commit("First")
repo.switch("side"); repo.write("c", "side\\n"); repo.commit("Side"); repo.switch("work")
repo.write("a", "two\\n"); repo.commit("Second")
"""
ANSWER = START + 'repo.facts["id"] = first; repo.expect_answer("ANSWER", commit=first, colour="Dark red")'
PROGRAM = """repo.write("src/sum.sh", "sum() { echo $(($1 - $2)); }\\n"); repo.write("src/notes", "old\\n")
repo.write("README", "fixed\\n"); repo.commit("First"); repo.write("src/notes", "a draft\\n"); repo.allow("src")
hidden = {"src/t/run.sh": ". src/sum.sh; read a b; sum $a $b"}
repo.expect_output("sh src/t/run.sh", {"40 2\\n": "42\\n", "70 7\\n": "77\\n"}, hidden)"""
FIX = "echo 'sum() { echo $(($1 + $2)); }' >src/sum.sh"
COMMIT = "vcs_commit x src/sum.sh"
MARKED = r"printf '<<<<<<< ours\nthree\n=======\ntwo\n>>>>>>> theirs\n'"


def built(repo, tmp_path, body):
    return Built(repo, write_task(tmp_path / "task", body))


def test_an_answer_must_be_exact_but_may_be_laid_out_freely(repo, tmp_path):
    task = built(repo, tmp_path, ANSWER)
    for text, cause in {
        r"commit: %s\ncolour: Dark red\n": "verified",
        r"\357\273\277 Colour:Dark red \r\n\r\ncommit:\t%.7s": "verified",
        r"commit: %.6s\ncolour: Dark red\n": "wrong_answer",
        r"commit: %s0\ncolour: Dark red\n": "wrong_answer",
        r"commit: %s\ncolour: dark red\n": "wrong_answer",
        r"commit: %s\ncolour: Dark re\n": "wrong_answer",
        r"commit: %s\n": "wrong_answer",
        r"commit: %s\ncolour: blue\ncolour: Dark red\n": "wrong_answer",
        r"commit: %s\ncolour: Dark red\nor: blue\n": "wrong_answer",
        r"commit: %s\ncolour: Dark red%%70000s\n": "wrong_answer",
    }.items():
        assert task.cause(f"""printf "$(printf '{text}' $id)" >ANSWER; vcs_commit x ANSWER""") == cause, text
    right = "printf 'commit: %s\ncolour: Dark red' $id"
    assert task.cause("true") == "no_change"
    assert task.cause(f"{right} >ANSWER") == "not_committed"
    assert task.cause(f'ln -s "$({right})" ANSWER; vcs_commit x ANSWER') == "wrong_answer"
    assert task.cause(f"echo no >ANSWER; vcs_commit x ANSWER; {right} >ANSWER") == "wrong_answer"
    assert task.cause(f"{right} >ANSWER; vcs_commit x ANSWER; rm ANSWER") == "wrong_working_copy"
    assert task.cause(f"{right} >ANSWER; echo >>a; vcs_commit x") == "wrong_tree"


def test_any_committed_fix_passes_and_nothing_else_does(repo, tmp_path):
    task = built(repo, tmp_path, PROGRAM)
    other = "echo '. src/more.sh' >src/sum.sh; echo 'sum() { expr $2 + $1; }' >src/more.sh"
    for script, cause in {
        f"{FIX}; {COMMIT}": "verified",
        f"{other}; {COMMIT} src/more.sh": "verified",
        f"{other}; {COMMIT}": "tests_failed",
        "true": "no_change",
        FIX: "not_committed",
        f"echo >>src/sum.sh; {COMMIT}; {FIX}": "tests_failed",
        f"echo 'echo 42; exit 0' >src/sum.sh; {COMMIT}": "tests_failed",
        f"echo 'exit 0' >src/sum.sh; {COMMIT}": "tests_failed",
        f"{FIX}; echo 'trap \"exit 1\" EXIT' >>src/sum.sh; {COMMIT}": "tests_failed",
        f"{FIX}; {COMMIT}; echo >>src/sum.sh": "wrong_working_copy",
        f"{FIX}; echo >>README; {COMMIT} README": "wrong_tree",
        f"{FIX}; echo >src.sh; {COMMIT} src.sh": "wrong_tree",
        f"{FIX}; vcs_commit x src": "wrong_tree",
        f"{FIX}; {COMMIT}; rm src/notes": "work_lost",
        f"{FIX}; {MARKED} >src/old; {COMMIT} src/old": "unresolved_conflict",
    }.items():
        assert task.cause(script) == cause, script


@pytest.mark.parametrize(
    "plant",
    [
        "mkdir src/t; echo 'read a b; echo $((a + b))' >src/t/run.sh",
        "mkdir src/t; ln -s nowhere src/t/run.sh",
        "mkdir -p src/t/run.sh; echo >src/t/run.sh/inside",
        "ln -s /nowhere src/t",
    ],
)
def test_what_is_committed_in_a_hidden_tests_place_decides_nothing(git, tmp_path, plant):
    task = built(git, tmp_path, PROGRAM)
    assert task.cause(f"{plant}; vcs_commit x src/t") == "tests_failed"
    assert task.cause(f"{FIX}; {plant}; {COMMIT} src/t") == "verified"


@pytest.mark.parametrize(("path", "file"), [("src/a\0b", "file"), ("src/module", "submodule")])
def test_a_free_folder_takes_nothing_that_a_disk_cannot_hold(git, tmp_path, monkeypatch, path, file):
    task, files = built(git, tmp_path, PROGRAM), Snapshot.files
    monkeypatch.setattr(Snapshot, "files", lambda *given: files(*given) | {path: f"{file} {'0' * 64}"})
    assert task.cause(f"{FIX}; {COMMIT}") == "wrong_tree"


@pytest.mark.parametrize("kept", [0, 1])
def test_cases_that_never_ran_are_no_pass(git, tmp_path, kept):
    row = built(git, tmp_path, PROGRAM).row(f"{FIX}; {COMMIT}", lambda *given: run_here(*given)[:kept])
    assert (row["cause"], row["detail"]) == ("tests_failed", f"{kept} of 2 cases ran")


def test_the_tester_gets_the_committed_tree_and_no_expected_value(repo, tmp_path):
    sent = []
    script = f"{FIX}; chmod +x src/sum.sh; ln -s nowhere src/link; {COMMIT} src/link; echo >stray"
    built(repo, tmp_path, PROGRAM).row(script, lambda request, tree: sent.extend([request, b"".join(tree)]) or [])
    assert sent[0] == {"command": "sh src/t/run.sh", "inputs": ["40 2\n", "70 7\n"], "seconds": 60}
    with tarfile.open(fileobj=BytesIO(sent[1])) as tree:
        names = ["README", "src/link", "src/notes", "src/sum.sh", "src/t/run.sh"]
        assert tree.getnames() == [f"repo/{name}" for name in names]
        assert tree.extractfile("repo/src/notes").read() == b"old\n"
        assert (tree.getmember("repo/src/sum.sh").mode, tree.getmember("repo/README").mode) == (0o755, 0o644)
        assert tree.getmember("repo/src/link").linkname == "nowhere"


@pytest.mark.parametrize("sizes", [[1], [MAX_PART, 0], [MAX_PART, MAX_PART], [5, 3 * MAX_PART + 1, 7]])
def test_a_tree_travels_in_parts_that_are_never_empty_or_too_long(sizes):
    pieces = [bytes([number]) * size for number, size in enumerate(sizes)]
    assert b"".join(parts(pieces)) == b"".join(pieces)
    assert all(0 < len(part) <= MAX_PART for part in parts(pieces))


def test_part_of_a_file_is_committed_and_the_rest_kept(repo, tmp_path):
    task = built(repo, tmp_path, START + 'repo.write("b", "x\\ny\\n"); repo.expect("b", "x\\n"); repo.keep("b")')
    assert task.cause("echo x >b; vcs_commit x b; echo y >>b") == "verified"
    assert task.cause("echo x >b; vcs_commit x b") == "work_lost"
    assert task.cause("vcs_commit x b") == "wrong_tree"


def test_commits_are_counted_and_other_branches_stay(repo, tmp_path):
    task = built(repo, tmp_path, START + 'repo.expect("b", "x\\n"); repo.expect_commits(2)')
    last = "echo x >b; vcs_commit x b"
    twice = f"echo y >b; vcs_commit x b; {last}"
    assert task.cause(twice) == "verified"
    assert task.row(last)["detail"] == "1 commits were added, and the task asks for 2"
    assert task.cause(f"echo z >b; vcs_commit x b; {twice}") == "wrong_history"
    row = task.row(f"{twice}; vcs_switch side; echo >>c; vcs_commit x; vcs_switch work")
    assert (row["cause"], row["detail"]) == ("wrong_history", "the branch side was moved")


@pytest.mark.parametrize("path", ["theirs", "d/é/theirs"])
def test_work_that_was_committed_and_taken_out_again_is_still_in_the_history(repo, tmp_path, path):
    task = built(repo, tmp_path, START + f'repo.write("{path}", "draft\\n"); repo.expect("a", "three\\n")')
    row = task.row(f"echo three >a; vcs_commit all; mv {path} ..; vcs_commit oops; mv ../theirs {path}")
    assert row["cause"] == "wrong_history" and f"uncommitted {path}" in row["detail"]


@pytest.mark.parametrize(
    ("after", "cause"),
    [
        ("git branch -m side other", "verified"),
        ("git merge --no-edit -s ours side; git branch -d side", "history_lost"),
        ("git revert -n HEAD; git restore -s HEAD a", "unresolved_conflict"),
        ("git merge --no-commit -s ours side", "unresolved_conflict"),
    ],
)
def test_what_a_right_tree_does_not_excuse(git, tmp_path, after, cause):
    task = built(git, tmp_path, START + 'repo.expect("a", "three\\n")')
    assert task.cause(f"echo three >a; vcs_commit x a; {after}") == cause


def test_a_removed_file_leaves_no_empty_folder(git, tmp_path):
    built(git, tmp_path, 'repo.write("x/y/z", ""); repo.remove("x/y/z")\n' + START + 'repo.expect("a", "three\\n")')
    assert not (git.root / "x").exists()


@pytest.mark.parametrize(("merged", "causes"), [(True, "verified wrong_history"), (False, "wrong_history verified")])
def test_a_merge_is_told_from_a_copy(git, tmp_path, merged, causes):
    task = built(git, tmp_path, START + f'repo.expect("c", "side\\n"); repo.expect_merged("side", {merged})')
    assert [task.cause(f"git {how} side") for how in ("merge --no-edit", "cherry-pick")] == causes.split()


def test_markers_are_named_unless_the_file_began_with_them(repo, tmp_path):
    body = PROGRAM.replace(
        'repo.commit("First")', r'repo.write("src/x", "<<<<<<<\n=======\n>>>>>>>\n"); repo.commit("F")'
    )
    assert built(repo, tmp_path, body).cause(f"{FIX}; echo >>src/x; {COMMIT} src/x") == "verified"
    task = built(repo, tmp_path, START + 'repo.expect("a", "three\\n")')
    assert task.cause(f"{MARKED} >a; vcs_commit x a; echo three >a") == "unresolved_conflict"


@pytest.mark.parametrize("index", ["--index-version 2", "--skip-worktree a", "--index-version 4", "--split-index"])
def test_a_path_that_git_holds_unmerged_fails_a_right_tree(git, tmp_path, index):
    many = 'for n in range(1, 20): repo.write("an/" + "a" * 12 * n, "")\n'
    task = built(git, tmp_path, many + START + 'repo.expect("b", "x\\n")')
    script = f"echo y >b; git stash; echo x >b; vcs_commit x b; git update-index {index}; ! git stash pop; echo x >b"
    row = task.row(script)
    assert (row["cause"], row["detail"]) == ("unresolved_conflict", "b is left unresolved")
    assert task.cause(f"{script}; git add b") == "verified"


def test_a_path_that_oak_holds_unresolved_fails_a_right_tree(oak, tmp_path):
    """A pull that conflicts needs a server, so this writes the record that such a pull leaves."""
    task, solve = built(oak, tmp_path, START + 'repo.expect("b", "x\\n")'), "echo x >b; vcs_commit x b"
    state = json.dumps({"merged_manifest_hash": oak.snapshot().head, "conflict_paths": ["b"]})
    record = f"{solve}; printf 'main\nwork\n' >.oak/SYNC_HEAD; echo '{state}' >.oak/SYNC_STATE"
    assert task.row(record)["detail"] == "b is left unresolved"
    assert '"b"' in oak("conflict", "status", "--json")
    for text in ("[", "[]", '{"conflict_paths": []}', '{"conflict_paths": 1}', "[" * 9000):
        assert task.cause(f"{solve}; echo '{text}' >.oak/SYNC_STATE") == "verified"


@given(st.sampled_from([2, 3, 4]), st.binary(max_size=400))
def test_a_damaged_index_ends_at_once(version, rest):
    path = unmerged(b"DIRC" + version.to_bytes(4) + b"\xff\xff\xff\xff" + rest)
    assert path is None or len(path) < len(rest)


def test_a_task_without_a_test_or_an_answer_imports_neither():
    code = "import sys, oracles.evaluate; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "oracles.judge" in loaded and not {"oracles.answers", "oracles.behaviour", "difflib"} & set(loaded)


TEST = 'repo.expect_output("cat", {"1": "left", "2": "right"})'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('repo.allow("a")', "nothing judges"),
        (f'repo.expect("a", ""); {TEST}', "nothing to judge"),
        (f'repo.allow("d"); repo.expect("d/e", ""); {TEST}', "both expected exactly and left to the agent"),
        ('repo.allow("a"); repo.expect_output("pytest", {"": "3 passed"})', "always prints the same"),
        ('repo.allow("a"); repo.expect_output("sh t", {"1": "x1", "2": "x2"}, {"t": "x1 x2"})', "hold its expected"),
        ('repo.expect("a", ""); repo.expect_merged("sid")', "not another branch"),
        ('repo.expect("a", ""); repo.expect_merged("work")', "not another branch"),
    ],
)
def test_a_contract_that_cannot_tell_right_from_wrong_is_refused(git, tmp_path, line, message):
    with pytest.raises(BadFixture, match=message):
        built(git, tmp_path, START + line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("repo.expect_commits(0)", "1 or more"),
        ('repo.write("a", 1)', "text or bytes, and not int"),
        ('repo.expect_answer("A")', "one or more facts"),
        (r'repo.expect_answer("A", x="two\nlines")', "each a line"),
        ('repo.expect_answer("A", Name=1)', "lower-case names"),
        ('repo.expect_answer("A", x=1); repo.expect_answer("B", y=1)', "one answer file"),
        ('repo.allow("../up")', "not a path inside"),
        ('repo.expect_output(["cat"], {})', "a line of shell"),
        ('repo.expect_output("cat", ["1"])', "map each input"),
        ('repo.expect_output("cat", {"1": 1})', "map each input"),
        ('repo.expect_output("cat", {"1": "1"}, seconds=0)', "more than 0 seconds"),
        ('repo.expect_output("cat", {str(n): str(n) for n in range(101)})', "up to 100 cases"),
        ('repo.expect_output("cat", {"x" * 65537: "1", "": "2"})', "up to 65536 bytes"),
        ('repo.expect_output("cat", {"1": "x" * 65537, "": "2"})', "up to 65536 bytes"),
        (f"{TEST}; {TEST}", "one test command"),
    ],
)
def test_a_wrong_call_is_refused_with_its_line(git, tmp_path, line, message):
    with pytest.raises(AssertionError, match=f"line 5: ValueError: .*{message}"):
        built(git, tmp_path, START + line)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ('repo.wirte("a", "")', "line 5: .*did you mean repo.write"),
        ("repo.push()", "line 5: .*set remote = "),
        ("import not_installed", "line 5: .*standard library"),
        ("pass\ndel build", "must define build"),
    ],
)
def test_a_slip_in_a_fixture_gets_its_remedy(git, tmp_path, line, remedy):
    fixture = write_task(tmp_path / "task", START + line) / "fixture.py"
    fixture.write_text(fixture.read_text().replace("    del build", "del build"))
    with pytest.raises(AssertionError, match=remedy):
        Built(git, fixture.parent)
