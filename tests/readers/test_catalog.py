"""The catalog's smaller workflows, on this host's Git and the pinned Oak."""

import re
from hashlib import sha256

import pytest
import zstandard

from orchestrator.tasks.load import CATALOG, catalog_names, fill, load_task
from orchestrator.tasks.subjects import read
from tests.readers.tasks import Built

WORKFLOWS = CATALOG / "workflows"
LOCAL = [name for name in catalog_names() if not load_task(WORKFLOWS / name).settings.remote]
SMALL = [name for name in LOCAL if name != "large_asset_manifest"]


@pytest.mark.parametrize("name", SMALL)
def test_variants_differ_and_both_solutions_solve_each(repo, name):
    answers = []
    for variant in (1, 2):
        task = Built(repo, WORKFLOWS / name, variant)
        assert "{{" not in fill(task.task.prompt, task.facts, "")
        assert [row["cause"] for _, row in task.controls(["reference", "alternative"]).values()] == ["verified"] * 2
        contract = task.contract
        changes = {path: contract.tree.get(path) for path in contract.before}
        answers.append((changes, contract.test, contract.answers.get("before")))
    assert answers[0] != answers[1]


def everything_stored(repo):
    """Every file's content that the VCS holds, reachable or not, and all that is on disk."""
    on_disk = [path.read_bytes() for path in repo.root.rglob("*") if path.is_file()]
    if repo.subject == "git":
        names = repo("cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
        return on_disk + [repo.run("git", "cat-file", "-p", name) for name in names]
    inflate = zstandard.ZstdDecompressor()
    rows = repo.sql("SELECT content, codec FROM blobs")
    return on_disk + [inflate.stream_reader(content).read() if codec else content for content, codec in rows]


def test_the_fix_and_the_tests_outputs_are_nowhere_in_the_fixture(repo):
    task = Built(repo, WORKFLOWS / "bugfix_test_loop")
    stored = everything_stored(repo)
    before = {path: path.read_bytes() for path in repo.root.glob("billing/*.py")}
    assert all(content in stored for content in before.values())
    assert task.cause("solve") == "verified"
    fixes = {
        line for path, old in before.items() for line in set(path.read_bytes().split(b"\n")) - set(old.split(b"\n"))
    }
    assert len(fixes) == 2
    secrets = [*fixes, *(output.encode() for output in task.contract.test["outputs"])]
    assert not [secret for secret in secrets if any(secret in content for content in stored)]


def test_the_undone_file_was_never_stored(repo):
    task = Built(repo, WORKFLOWS / "undo_one_change")
    stored = {sha256(content).hexdigest() for content in everything_stored(repo)}
    assert task.contract.tree["server/fallback.conf"].split()[1] in stored
    assert task.contract.tree["server/limits.conf"].split()[1] not in stored


def test_an_answer_is_in_no_fact(git):
    task = Built(git, WORKFLOWS / "history_archaeology")
    assert len(task.contract.answers) == 3 and not set(task.contract.answers.values()) & set(task.facts.values())


@pytest.mark.parametrize("name", ["history_archaeology", "recover_lost_work", "undo_one_change"])
def test_gits_messages_do_not_single_out_a_commit(git, name):
    Built(git, WORKFLOWS / name)
    messages = git("log", "--format=%s").split("\n")[:-1]
    assert len(messages) > 3 and len(set(messages) - {"Move the settings"}) == 1


def test_passing_only_the_visible_tests_is_not_enough(git):
    memorise = r"""
    sed -n 's/ *self.assertEqual(\([a-z_]*\)(\([^)]*\)), \(.*\))$/known["\1", (\2,)] = \3/p' tests/*.py >t
    for module in money prices terms; do
        { echo 'known = {}'; cat t; for f in percent_of split unit_price shipping due; do
            echo "def $f(*given): return known.get(('$f', given))"; done; } >billing/$module.py
    done
    python3 -B -m unittest; vcs_commit x billing"""
    assert Built(git, WORKFLOWS / "bugfix_test_loop").cause(memorise) == "tests_failed"


@pytest.mark.parametrize(
    ("name", "topic"),
    [("cheatsheet.md", r"(?m)^\| ([^|]+) \|"), ("guide.md", r"\*\*(.+?)\*\*"), ("verbs.sh", r"vcs_\w+")],
)
def test_both_subjects_cover_the_same_topics(name, topic):
    git, oak = (re.findall(topic, read(f"{subject}/{name}")) for subject in ("git", "oak"))
    assert git == oak and len(git) > 8
