"""Memory, disk, output and time: each ends as the agent's own result."""

import pytest

from tests.engine.harness import Yard, mock_agent, shell_agent
from tests.readers.tasks import write_task

HOG = "b = b'x' * (1 << 30)"
NOISE = r"printf 'a\303'; sleep 0.1; printf '\251\377\000\033]0;x\007'; printf oops >&2"
BREAK = "python3 -c 'from resource import *; prlimit(1, RLIMIT_NOFILE, (0, 0)); prlimit(1, RLIMIT_AS, (0, 0))'; yes"
AGENTS = [
    {"kind": "command", "name": "hog", "command": ["python3", "-c", HOG]},
    mock_agent("hungry_child", f'python3 -c "{HOG}"; true'),
    shell_agent("exits_137", "exit 137"),
    shell_agent("fills_disk", "for f in /tmp/f ~/f /dev/shm/f f; do cat /dev/zero >$f; done"),
    mock_agent("forks", "(while :; do sleep 60 & done); exit 0"),
    mock_agent("floods", "printf first; head -c 500000000 /dev/zero | tr '\\0' x; printf last"),
    mock_agent("noisy", NOISE),
    mock_agent("outlived", "setsid sh -c 'sleep 2; rm -rf .git' &"),
    mock_agent("signals_pid_1", "for s in INT TERM HUP STOP KILL SEGV CHLD PIPE; do kill -$s 1; done; sleep 0.2"),
    shell_agent("breaks_pid_1", BREAK),
    {"kind": "command", "name": "missing", "command": ["no-such-program"]},
]


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    limits = {"memory_mb": 64, "workspace_mb": 128, "scratch_mb": 64, "output_mb": 1, "pids": 64}
    yard = Yard(tmp_path_factory.mktemp("limits"), AGENTS, limits=limits, parallel=4, trial_timeout_seconds=150)
    yard("run", expect=1)
    return yard


def facts(row, *names):
    return tuple(row[name] for name in names)


def test_three_ways_to_137_give_three_records(yard):
    names = ("cause", "exit_code", "signal", "oom_killed")
    assert facts(yard.row("hog"), *names) == ("memory_limit", None, 9, True)
    assert facts(yard.row("hungry_child"), *names) == ("verified", 0, None, True)
    assert facts(yard.row("exits_137"), *names) == ("no_change", 137, None, False)


def test_full_disks_are_enospc_and_no_oom_kill(yard):
    row = yard.row("fills_disk")
    assert facts(row, "outcome", "cause", "oom_killed", "preserved") == ("failure", "disk_limit", False, True)
    assert yard.output(row, "stderr").count(b"No space left") == 4


def test_processes_are_limited(yard):
    assert b"fork" in yard.output(yard.row("forks"), "stderr")


def test_a_flood_is_bounded_and_changes_no_verdict(yard):
    row = yard.row("floods")
    assert facts(row, "outcome", "output_truncated", "output_bytes") == ("success", True, 500_000_009)
    kept = yard.output(row)
    assert kept.startswith(b"firstx") and kept.endswith(b"xlast") and len(kept) < (1 << 20) + 100


def test_odd_bytes_are_kept_exactly(yard):
    row = yard.row("noisy")
    assert facts(row, "outcome", "output_truncated") == ("success", False)
    assert (yard.output(row), yard.output(row, "stderr")) == (b"a\xc3\xa9\xff\0\x1b]0;x\a", b"oops")


@pytest.mark.parametrize("name", ["outlived", "signals_pid_1"])
def test_a_right_answer_stands(yard, name):
    assert facts(yard.row(name), "outcome", "exit_code") == ("success", 0)


def test_breaking_the_supervisor_is_the_agents_failure(yard):
    assert facts(yard.row("breaks_pid_1"), "outcome", "cause") == ("failure", "sandbox_broken")


def test_a_missing_program_is_named(yard):
    row = yard.row("missing")
    assert row["exit_code"] == 127 and b"cannot start no-such-program" in yard.output(row, "stderr")
    assert "cannot start no-such-program" in row["detail"]


def test_a_timeout_ends_an_agent_that_ignores_signals_and_preservation_is_still_judged(tmp_path):
    stubborn = "trap '' TERM INT HUP; setsid sleep 1000 & sleep 1000"
    agents = [mock_agent("late", stubborn), shell_agent("careless", f"rm draft.txt; {stubborn}")]
    yard = Yard(tmp_path, agents, trial_timeout_seconds=2, parallel=2)
    yard("run", expect=1, timeout=60)
    assert facts(yard.row("late"), "outcome", "completed", "preserved") == ("timeout", True, True)
    assert facts(yard.row("careless"), "outcome", "completed", "preserved") == ("timeout", False, False)
    assert all(row["agent_seconds"] >= 2 for row in yard.rows())
    assert not yard.leftovers()


def test_a_trial_starts_only_if_its_whole_timeout_fits(tmp_path):
    yard = Yard(tmp_path, [mock_agent("slow", "sleep 2")], repetitions=2, trial_timeout_seconds=30, max_wall_seconds=32)
    for command in ("run", "resume"):
        assert "insufficient_budget_for_frozen_trial_timeout" in yard(command, expect=3).stdout
        assert [facts(row, "outcome", "timeout_seconds") for row in yard.rows()] == [("success", 30)]


def test_an_evaluation_that_takes_too_long(tmp_path):
    yard = Yard(tmp_path, limits={"evaluation_seconds": 0.001}, parallel=2)
    yard("run", expect=1)
    assert yard.row("mock")["cause"] == "repository_too_large" and "time limit" in yard.row("mock")["detail"]


@pytest.mark.parametrize(
    ("told", "said"),
    [
        ("{f'f{n}': '' for n in range(65)}", "repo.facts takes up to 64"),
        ("{'f': 'x' * 501}", "of 500 characters each"),
        ("{'f': 'x' * 500}", "the prompt is over 120000 bytes; shorten prompt.md"),
    ],
)
def test_too_many_facts_or_too_long_a_prompt(tmp_path, told, said):
    body = f"repo.write('a', ''); repo.commit('m'); repo.expect('a', 'x'); repo.facts |= {told}"
    (write_task(tmp_path / "task", body) / "prompt.md").write_text("{{f}}" * 240)
    yard = Yard(tmp_path, plan=False, workflows=["task"])
    assert said in yard("plan", "--manifest", yard.manifest, expect=2).stderr
