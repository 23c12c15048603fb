"""An oracle's result, the guard around a plain oracle, and the rules of admission."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from orchestrator.arena.ingest import objection
from orchestrator.plan.case import CaseCheck
from orchestrator.sandbox.recipes import IMAGES
from orchestrator.trial.case_oracle import OracleFailed, parse_checks
from tests.arena.greeter import write

A = '{"name": "a", "ok": true}'


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("", "one JSON object"),
        (f'{{"checks": [{A}]}}\n{{"checks": [{A}]}}', "one JSON object"),
        ('{"checks": [{"name": "a", "ok": false, "ok": true}]}', "given twice"),
        ("[" * 100_000, "one JSON object"),
        (f"[{A}]", "`checks` list"),
        ('{"checks": []}', "`checks` list"),
        ('{"checks": [{"name": "a", "ok": 1}]}', "true or false"),
        ('{"checks": [{"name": "a", "ok": "skipped"}]}', "true or false"),
        ('{"checks": [{"name": " ", "ok": true}]}', "needs a `name`"),
        (f'{{"checks": [{A}, {A}]}}', "a twice"),
        ('{"checks": [{"name": "b", "ok": true}]}', "did not report a"),
    ],
    ids=lambda value: value[:30],
)
def test_invalid_results(output, cause):
    with pytest.raises(OracleFailed, match=cause):
        parse_checks(output.encode(), ["a"])


def test_extra_checks_count_and_details_are_text():
    output = json.dumps({"checks": [json.loads(A), {"name": "b", "ok": False, "detail": "\ud800", "n": 1}], "more": 1})
    assert parse_checks(output.encode(), ["a"])[1] == CaseCheck(name="b", ok=False, detail="\\ud800")


def vouched(place, oracle, candidate=""):
    start = "import os, sys\nsys.path.insert(0, sys.argv[1])\nimport code_under_test\n"
    write(place, {"oracle/oracle.py": start + oracle, "repo/code_under_test.py": f"import os, sys\n{candidate}"})
    guard = (IMAGES / "guard.py").read_text().replace('"/workspace/"', repr(str(place)))
    argv = [sys.executable, "-c", guard, place / "oracle/oracle.py", place / "repo"]
    done = subprocess.run(argv, input=b"the mark", capture_output=True)
    return b"the mark" in done.stdout


@pytest.mark.parametrize(
    "ending",
    [
        "assert __name__ == '__main__' and __file__ == sys.argv[0] and len(sys.argv) == 2",
        "def main(): return 0\nsys.exit(main())",
        "exit()",
        "os._exit(0)",
        "import argparse; argparse.ArgumentParser().exit()",
        "os.dup2(os.open(os.devnull, os.O_WRONLY), 1)",
        "sys.stdout.close()",
    ],
)
def test_an_oracle_may_end_as_it_likes(tmp_path, ending):
    assert vouched(tmp_path, ending)


@pytest.mark.parametrize(
    "early",
    [
        "sys.exit(0)",
        "raise SystemExit",
        "os._exit(0)",
        "import posix; posix._exit(0)",
        "exec('sys.exit(0)')",
        "import threading, time; threading.Thread(target=os._exit, args=(0,)).start(); time.sleep(5)",
        "os.execv('/bin/true', ['true'])",
        "import atexit; atexit.register(os._exit, 0); raise ValueError",
    ],
)
def test_a_candidate_that_ends_the_oracle_is_noticed(tmp_path, early):
    assert not vouched(tmp_path, "", early)


def row(agent, *oks, cause=None):
    checks = [CaseCheck(name=f"check-{number}", ok=ok) for number, ok in enumerate(oks)]
    cause = cause or ("verified" if all(oks) else "false_completion")
    return SimpleNamespace(agent=agent, cause=cause, detail="its detail", case=SimpleNamespace(checks=checks))


FAILS, PASSES = row("baseline", False, True), row("reference", True, True)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([FAILS, FAILS, PASSES, PASSES], "None"),
        ([FAILS, FAILS, PASSES], "did not all run"),
        ([row("baseline", True, True)] * 2 + [PASSES] * 2, "the baseline passes"),
        ([FAILS] * 2 + [row("reference", True, False)] * 2, "on the reference, its detail"),
        ([FAILS, FAILS, PASSES, row("reference", True, False)], "flaky: on the reference, check-1"),
        ([FAILS, row("baseline", True, False), PASSES, PASSES], "flaky: on the baseline, check-0"),
        ([row("baseline", cause="oracle_error")] * 2 + [PASSES] * 2, "the baseline could not be judged"),
    ],
)
def test_admission(rows, said):
    assert said in str(objection(rows, 4))
