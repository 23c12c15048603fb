"""Drives a runner that speaks the TaskRun contract, in the agent's container. See docs/runners.md.

Arguments: a JSON list with the runner's command, and another with its options. Standard output is one JSON record a
line, ending with the claim. All that the runner prints goes to standard error.
"""

import json
import os
import subprocess
import sys
import tempfile
from typing import Any

RUNS = ".autocode/runs"
MAX_RELAUNCHES = 20
MAX_USAGE = 20_000
COMPLETE = ("TASK_COMPLETE", "COMPLETE")
STOPPED = ("WAITING_FOR_USER", "PAUSED", "AWAITING")
View = dict[str, Any]


class Breach(Exception):
    """The runner did not keep to the contract."""


def record(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def runs() -> set[str]:
    return {os.path.abspath(item.path) for item in os.scandir(RUNS) if item.is_dir()} if os.path.isdir(RUNS) else set()


def need(view: View, key: str) -> Any:
    return (view.get("needs") or {}).get(key)


class Run:
    def __init__(self, command: list[str], options: list[str], seconds: float | None) -> None:
        self.command, self.options, self.seconds = command, options, seconds
        self.place = ["--workspace", os.getcwd()]
        self.view: View = {}
        self.approved: str | None = None

    def call(self, what: str, *arguments: str, may_stop: bool = False) -> str:
        # Files and not pipes, which a child that outlives the call would hold open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            argv, status = [*self.command, *arguments, *self.place], None
            try:
                status = subprocess.call(argv, stdout=out, stderr=err, timeout=self.seconds)
            except OSError as error:
                raise Breach(f"cannot start {argv[0]}: {error.strerror}") from error
            except subprocess.TimeoutExpired:
                pass
            out.seek(0)
            err.seek(0)
            said, complaint = (file.read().decode(errors="replace") for file in (out, err))
        print(f"[{what}]\n{said}{complaint}", file=sys.stderr, flush=True)
        if status is None:
            raise Breach(f"{what} was still running after {self.seconds:g} s")
        lines = [*said.splitlines(), *complaint.splitlines()]
        refused = complaint.startswith("usage:") or any(s.startswith(("Input rejected:", "autocode:")) for s in lines)
        if status and not (status == 2 and may_stop and not refused):
            raise Breach(f"{what} exited {status}: {(complaint or said).strip()[-500:]}")
        return said

    def start(self, brief: str) -> None:
        before = runs()
        self.call("start", brief, "--in-place", "--no-chat", *self.options, may_stop=True)
        if len(made := runs() - before) != 1:
            raise Breach(f"start made {len(made)} folders in {RUNS}, and must make one")
        self.place += ["--run-dir", made.pop()]

    def status(self) -> View:
        view: View = json.loads(self.call("status", "--status"))["view"]
        if not isinstance(view["status"], str):
            raise Breach("its status is not text")
        self.view = view
        record(view=view)
        return view

    def until_input(self) -> None:
        def position() -> list[object]:
            return [self.view.get(key) for key in ("status", "next_stage", "iteration", "phase")]

        self.status()
        for relaunch in range(MAX_RELAUNCHES + 1):
            if self.view.get("done") or need(self.view, "kind") != "continue":
                return
            if relaunch == MAX_RELAUNCHES:
                raise Breach(f"it had not stopped after {MAX_RELAUNCHES} relaunches")
            before = position()
            self.call("advance", "--no-chat", *self.options, may_stop=True)
            self.status()
            if position() == before:
                raise Breach(f"it made no progress at {self.view['status']}")

    def approve(self) -> None:
        """Only if the token is the same on both sides of the display, so that it is the shown plan's."""
        before, shown = need(self.view, "token"), self.call("show goal", "--show-goal")
        view = self.status()
        token = need(view, "token")
        record(displayed_plan=shown, token=token)
        named = (view.get("displayed_plan") or {}).get("token")
        if need(view, "kind") == "approve_plan" and token and shown.strip() and {before, named} <= {None, token}:
            self.call("approve plan", "--approve-goal", token)
            self.approved = token
            self.until_input()

    def state(self) -> str:
        if self.view["status"] not in COMPLETE:
            return "stopped" if self.view["status"].startswith(STOPPED) else "incomplete"
        if self.view.get("done") is not True:
            raise Breach(f"its status is {self.view['status']}, but `done` is not true")
        return "complete"


def main() -> None:
    seconds = float(os.environ.get("TRIAL_CALL_SECONDS", 0)) or None
    run = Run(json.loads(sys.argv[1]), json.loads(sys.argv[2]), seconds)
    try:
        run.start(os.environ["TRIAL_PROMPT"])
        run.until_input()
        if os.environ.get("TRIAL_APPROVE_PLAN") == "1" and need(run.view, "kind") == "approve_plan":
            run.approve()
        state, status = run.state(), run.view["status"]
    except Breach as error:
        state, status = "error", str(error)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        state, status = "error", f"its status is not a valid view: {error!r}"
    usage = run.view.get("usage")
    usage = usage if len(json.dumps(usage)) <= MAX_USAGE else None
    record(state=state, status=status[:1000], approved_plan=run.approved, usage=usage)


if __name__ == "__main__":
    main()
