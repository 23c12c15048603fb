from orchestrator.agents import codex
from orchestrator.trial.calls import MAX_BYTES, tally


def log(*lines):
    return b"".join(line.replace(" ", "\x1f").encode() + b"\0" for line in lines)


def test_help_errors_and_recoveries():
    lines = [
        "129 commit -h",
        "1",
        "0 help add",
        "1 commit",
        "1 commit",
        "0 add -A",
        "0 -c a=b commit",
        "0 commit",
        "0 gc",
    ]
    calls = tally(log(*lines), ["add", "commit"])
    assert (calls.total, calls.help, calls.errors, calls.recoveries, calls.outside_core) == (9, 3, 2, 1, 1)
    assert calls.verbs == {"commit": 4, "add": 1, "gc": 1} and not calls.truncated


def test_a_closed_pipe_is_no_error_and_the_version_is_help():
    calls = tally(log("141 log", "0 log", "0 --version"), ["log"])
    assert (calls.errors, calls.recoveries, calls.help, calls.verbs) == (0, 0, 1, {"log": 2})


def test_what_a_cli_asks_by_itself_is_not_the_agents():
    lines = ["2 -c safe.bareRepository=explicit -c core.fsmonitor=false remote get-url origin", "0 -c a=b commit"]
    assert tally(log(*lines), ["commit"], codex.CLI.own_calls) == tally(log(lines[1]), ["commit"])


def test_whatever_an_agent_writes_to_the_pipe_stays_small():
    calls = tally(b"\xff\x1f" * 99 + log(*(f"0 {'x' * (n % 99)}{n}" for n in range(MAX_BYTES // 40))), [])
    assert calls.truncated and len(calls.model_dump_json()) < 3000
