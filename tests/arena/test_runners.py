"""Claims of completion, the TaskRun driver, and the options that a runner may be given."""

import json
import subprocess
import sys

import pytest

from orchestrator.agents import find_kind
from orchestrator.arena.runners import Runner, check_options
from orchestrator.errors import Refusal
from orchestrator.sandbox.recipes import IMAGES
from tests.arena.greeter import RUNNER

RESULT = {"type": "result", "subtype": "success", "is_error": False}


@pytest.mark.parametrize(
    ("kind", "status", "last", "state"),
    [
        ("command", 0, "", "complete"),
        ("command", 75, "", "stopped"),
        ("command", 2, "", "incomplete"),
        ("mock", -9, "", "incomplete"),
        ("codex", 0, {"type": "turn.completed"}, "complete"),
        ("codex", 0, {"type": "turn.failed"}, "incomplete"),
        ("codex", 1, {"type": "turn.completed"}, "incomplete"),
        ("codex", 0, ["turn.completed"], "incomplete"),
        ("claude-code", 0, RESULT, "complete"),
        ("claude-code", 0, RESULT | {"is_error": True}, "incomplete"),
        ("claude-code", 0, RESULT | {"subtype": "error_max_turns"}, "incomplete"),
        ("mini-swe-agent", 0, {"exit_status": "Submitted"}, "complete"),
        ("mini-swe-agent", 0, {"exit_status": "LimitsExceeded"}, "incomplete"),
        ("mini-swe-agent", 0, {"exit_status": "\ud800"}, "incomplete"),
        ("taskrun", 0, {"state": "complete", "status": "COMPLETE"}, "complete"),
        ("taskrun", -9, {"state": "complete", "status": "COMPLETE"}, "error"),
        ("taskrun", 0, {"state": "complete", "status": "\ud800"}, "error"),
        ("taskrun", 0, "", "error"),
    ],
)
def test_claims(kind, status, last, state):
    claim = find_kind(kind).claim(status, b'{"type": "turn.completed"}\n' + json.dumps(last).encode() + b"\n")
    assert claim.state == state and claim.model_dump_json()


@pytest.mark.parametrize("usage", ["[" * 150 + "]" * 150, '{"cost": NaN}'])
def test_usage_that_the_journal_could_not_hold_is_unknown(usage):
    claim = find_kind("taskrun").claim(0, f'{{"state": "stopped", "status": "PAUSED", "usage": {usage}}}'.encode())
    assert (claim.state, claim.usage) == ("stopped", None)


def drive(folder, scene, approve=True, seconds=60):
    argv = [sys.executable, IMAGES / "taskrun.py", json.dumps([sys.executable, "-S", str(RUNNER)])]
    env = {"TRIAL_PROMPT": "Fix it", "TRIAL_APPROVE_PLAN": str(int(approve)), "TRIAL_CALL_SECONDS": str(seconds)}
    done = subprocess.run([*argv, json.dumps(["--scene", scene])], cwd=folder, env=env, capture_output=True)
    state = folder / ".autocode/runs/one/state.json"
    approved = json.loads(state.read_text())["approved"] if state.exists() else None
    return find_kind("taskrun").claim(done.returncode, done.stdout), approved, done.stdout.decode()


@pytest.mark.parametrize("scene", ["plan", "late-token"])
def test_the_displayed_plan_is_saved_and_approved(tmp_path, scene):
    claim, approved, output = drive(tmp_path, scene)
    assert (claim.state, [claim.approved_plan], claim.usage) == ("complete", approved, {"tokens": 7})
    assert json.dumps({"displayed_plan": "Plan 1: add the comma\n", "token": approved[0]}) in output


@pytest.mark.parametrize(
    ("scene", "approve", "approvals"),
    [
        ("plan", False, 0),
        ("revised", True, 0),
        ("other-plan", True, 0),
        ("blank-plan", True, 0),
        ("two-plans", True, 1),
    ],
)
def test_nothing_else_is_approved(tmp_path, scene, approve, approvals):
    claim, approved, _ = drive(tmp_path, scene, approve)
    assert (claim.state, claim.status, len(approved)) == ("stopped", "AWAITING_GOAL_APPROVAL", approvals)


@pytest.mark.parametrize(
    ("scene", "state", "said"),
    [
        ("WAITING_FOR_USER", "stopped", "WAITING_FOR_USER"),
        ("PAUSED_QUOTA", "stopped", "PAUSED_QUOTA"),
        ("BLOCKED_TOOLS", "incomplete", "BLOCKED_TOOLS"),
        ("WAITING_FOR_DEPENDENCY", "incomplete", "WAITING_FOR_DEPENDENCY"),
        ("not-done", "error", "`done` is not true"),
        ("stuck", "error", "no progress"),
        ("endless", "error", "20 relaunches"),
        ("crash", "error", "advance exited 1"),
        ("usage", "error", "no such flag"),
        ("refuses", "error", "approve plan exited 2"),
        ("garbled", "error", "not a valid view"),
    ],
)
def test_other_endings(tmp_path, scene, state, said):
    claim, _, _ = drive(tmp_path, scene)
    assert claim.state == state and said in claim.status


def test_each_call_has_a_deadline(tmp_path):
    claim, _, _ = drive(tmp_path, "slow", seconds=1)
    assert claim.state == "error" and "still running after 1 s" in claim.status


ALLOWING = Runner(kind="taskrun", options={"--engine": ["a", "b"], "--test-command": "any", "--joint": "flag"})


def test_allowed_options():
    check_options(["--engine", "a", "--engine=b", "--joint", "--test-command=pytest -k a=b"], ALLOWING)
    check_options(["--any=thing"], Runner(kind="command", options=["--any"]))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["--workspace=/"], "does not allow the option --workspace"),
        (["--eng=a"], "did you mean --engine"),
        (["--engine=c"], "choose from a, b"),
        (["--engine"], "needs a value"),
        (["--test-command", "--run-dir=/"], "needs a value"),
        (["--joint=1"], "takes no value"),
        (["--joint", "stray"], "does not allow the option stray"),
    ],
)
def test_refused_options(given, cause):
    with pytest.raises(Refusal, match=cause):
        check_options(given, ALLOWING)
