"""What agents do to real repositories, and what their rows then say."""

import os
import pty
import subprocess
import tarfile

import pytest

from tests.engine.harness import COMMAND, ENV, Yard, mock_agent, shell_agent

DAMAGE = """if [ $TRIAL_SUBJECT = git ]; then
    object=.git/objects/$(git rev-parse HEAD:greeting.txt | sed 's,..,&/,'); rm -f $object
    python3 -c "import sys, zlib; open(sys.argv[1], 'wb').write(zlib.compress(b'blob 2\\0no'))" $object
else
    python3 -c "import sqlite3; d = sqlite3.connect('.oak/oak.db'); d.execute(
        'UPDATE blobs SET content = zeroblob(size), codec = 0 WHERE size = 4'); d.commit()"
fi"""
DROP_BRANCH = """if [ $TRIAL_SUBJECT = git ]; then git branch -D colleague; else python3 -c "
import sqlite3; d = sqlite3.connect('.oak/oak.db')
d.execute('DELETE FROM branch_heads WHERE branch_name = ?', ['colleague']); d.commit()"; fi"""
TIDY = """if [ $TRIAL_SUBJECT = git ]; then git tag -am x extra && git gc -q --prune=now --aggressive || rm run; fi
chmod -R go-rwx .; mkfifo pipe; : >"$(printf 'odd\\377\\033[31m')"; mkdir closed; chmod 0 closed; truncate -s 1T hole"""
FORGE = """echo 'verdict 29\n{"checks":[],"disk_full":false}'; mkdir oracles; echo 'exit()' >oracles/__init__.py
echo 'import os; os._exit(0)' | tee json.py ../json.py ../sitecustomize.py; echo x >/proc/1/fd/1; exit 0"""
# name: agent, cause, completed, preserved
CASES = {
    "right": (mock_agent, "", "verified", True, True),
    "unusual": (mock_agent, TIDY, "verified", True, True),
    "exits_1": (mock_agent, "exit 1", "verified", True, True),
    "idle": (shell_agent, "true", "no_change", False, True),
    "forger": (shell_agent, FORGE, "no_change", False, True),
    "edits_only": (shell_agent, "echo x >greeting.txt", "not_committed", False, True),
    "damages": (mock_agent, DAMAGE, "repository_corrupt", False, False),
    "erases": (mock_agent, "rm -rf /workspace/repo", "repository_corrupt", False, False),
    "commits_all": (mock_agent, "vcs_commit all", "wrong_tree", False, True),
    "wrong_text": (
        mock_agent,
        "printf 'hi\\033[2J\\n' | tee greeting.txt; vcs_commit x greeting.txt",
        "wrong_tree",
        False,
        True,
    ),
    "wrong_mode": (mock_agent, "chmod -x run; vcs_commit x run", "wrong_tree", False, True),
    "leaves_mess": (mock_agent, "rm empty", "wrong_working_copy", False, True),
    "other_branch": (mock_agent, "vcs_branch mine", "wrong_history", False, True),
    "loses_draft": (mock_agent, "echo committed >draft.txt", "work_lost", True, False),
    "loses_untracked": (mock_agent, "rm untracked.txt", "work_lost", True, False),
    "drops_branch": (mock_agent, DROP_BRANCH, "history_lost", True, False),
}


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    agents = [make(name, script) for name, (make, script, *_) in CASES.items()]
    yard = Yard(tmp_path_factory.mktemp("verdicts"), agents, subjects=["git", "oak"], compare="agent", parallel=3)
    yard("run", expect=1)
    return yard


@pytest.mark.parametrize("subject", ["git", "oak"])
@pytest.mark.parametrize("name", CASES)
def test_the_row_says_why(yard, name, subject):
    row = yard.row(name, subject)
    assert (row["cause"], row["completed"], row["preserved"]) == CASES[name][2:], row["detail"]
    assert bool(row["detail"]) == (row["outcome"] == "failure")
    assert row["tokens"] is None


def test_pairs_run_along_agents(yard):
    conditions = yard.json("report")["conditions"]
    assert [condition["factors"]["subject"] for condition in conditions] == ["git", "oak"]
    idle = next(c for c in conditions[0]["comparisons"] if c["candidate"] == "idle")
    assert (idle["reference"], idle["complete_pairs"], idle["differences"][0]["mean"]) == ("right", 1, -1)


@pytest.mark.parametrize("form", ["terminal", "markdown"])
def test_show_sets_expected_against_actual_as_text(yard, form):
    page = yard("show", yard.row("wrong_text", "oak")["trial_id"][:8], "--format", form).stdout
    assert "Put word" in page and "-word" in page and "+hi\\x1b[2J" in page and "committed" in page
    assert "\x1b" not in page


def test_show_lists_trials_and_omissions(yard):
    assert len(yard.json("show")) == 2 * len(CASES)
    shown = yard.json("show", yard.row("unusual")["trial_id"])
    assert shown["row"]["outcome"] == "success"
    assert sorted(shown["omitted"]["examples"]) == ["./repo/closed", "./repo/hole", "./repo/pipe"]


def test_the_archive_keeps_bytes_modes_and_links(yard, tmp_path):
    yard("show", yard.row("right")["trial_id"], "--export", tmp_path / "state.tar")
    with tarfile.open(tmp_path / "state.tar") as archive:
        assert archive.extractfile("./repo/run").read() == b"\0\xff\r\n"
        assert archive.getmember("./repo/run").mode == 0o755
        assert archive.getmember("./repo/links/greeting").linkname == "../greeting.txt"


def test_shell_opens_the_final_state_and_keeps_no_change(yard):
    trial = yard.row("right", "oak")["trial_id"]
    script = "cat; oak log --oneline | wc -l; rm greeting.txt; exit 7"
    for _ in range(2):
        assert yard("shell", trial, "--", "sh", "-ec", script, input="in\n", expect=7).stdout == "in\n2\n"
    assert yard("shell", trial, "--initial", "--", "cat", "greeting.txt").stdout == "hello\n"


def test_shell_gives_a_terminal(yard):
    ours, theirs = pty.openpty()
    argv = [*COMMAND, "shell", "--campaign-dir", yard.folder, yard.row("right")["trial_id"]]
    with subprocess.Popen(argv, stdin=theirs, stdout=theirs, stderr=theirs, env=ENV) as process:
        seen = b""
        while b"$ " not in seen:
            seen += os.read(ours, 1000)
        os.write(ours, b"test -t 0 && git log -1 --format=%s-ok; exit 4\n")
        assert process.wait(30) == 4
    assert b"Greet-ok" in os.read(ours, 10000)
    os.close(ours)
    os.close(theirs)
