#!/usr/bin/env python3
"""Speaks the TaskRun contract. --scene says how it behaves."""

# ruff: noqa: T201
import argparse
import hashlib
import json
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("brief", nargs="?")
for flag in ("--workspace", "--run-dir", "--approve-goal", "--scene"):
    parser.add_argument(flag)
for flag in ("--in-place", "--no-chat", "--status", "--show-goal"):
    parser.add_argument(flag, action="store_true")
args = parser.parse_args()
folder = Path(args.run_dir or Path(args.workspace, ".autocode/runs/one"))
if args.brief:
    folder.mkdir(parents=True)
    run = {"scene": args.scene or "plan", "status": "RUNNING", "revision": 1, "shown": 0, "approved": [], "step": 0}
else:
    run = json.loads((folder / "state.json").read_text())
scene, code = run["scene"], 0


def plan():
    return f"Plan {run['revision']}: add the comma"


def token():
    return f"r{run['revision']}:{hashlib.sha256(plan().encode()).hexdigest()[:12]}"


if args.status:
    kinds = {"RUNNING": "continue", "AWAITING_GOAL_APPROVAL": "approve_plan", "TASK_COMPLETE": None}
    kind, hidden = kinds.get(run["status"], "answer"), scene == "late-token" and not run["shown"]
    needs = kind and {"kind": kind, "token": None if hidden else token()}
    view = {"status": run["status"], "done": not kind and scene != "not-done", "needs": needs, "iteration": run["step"]}
    view |= {"usage": {"tokens": 7}, "displayed_plan": {"token": "r0:other"} if scene == "other-plan" else None}
    print("no JSON" if scene == "garbled" else json.dumps({"view": view}))
elif args.show_goal:
    print("" if scene == "blank-plan" else plan())
    run["shown"] += 1
    run["revision"] += scene == "revised"
elif args.approve_goal:
    if args.approve_goal != token() or scene == "refuses":
        print("Input rejected: stale token")
        sys.exit(2)
    run["approved"].append(args.approve_goal)
    run["status"] = "RUNNING"
elif not args.brief:
    run["step"] += scene != "stuck"
    code = 2
    if scene == "slow":
        time.sleep(60)
    elif scene == "crash":
        code = 1
    elif scene == "usage":
        parser.error("no such flag")
    elif scene.isupper():
        run["status"] = scene
    elif scene in ("stuck", "endless"):
        pass
    elif not run["approved"] or scene == "two-plans":
        run["status"], run["revision"] = "AWAITING_GOAL_APPROVAL", len(run["approved"]) + 1
    else:
        Path(args.workspace, "greet.py").write_text('def greet(name):\n    return "Hello, " + (name or "stranger")\n')
        run["status"], code = "TASK_COMPLETE", 0
(folder / "state.json").write_text(json.dumps(run))
sys.exit(code)
