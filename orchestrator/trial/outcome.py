"""From what was observed of a trial to its cause. Pure."""

import signal
from dataclasses import dataclass, field
from typing import Any

from oracles.records import INVARIANTS, Verdict, Witnessed


@dataclass
class Observed:
    status: int | None = None  # the agent's exit code, or minus its signal
    last_words: str = ""  # on its standard error
    last_output: bytes = b""  # the end of its standard output
    timed_out: bool = False
    sandbox_died: str | None = None  # with no sign that anything outside the container was to blame
    oom_killed: bool | None = None
    stop: tuple[str, str] | None = None  # the cause for which the gateway ended it, and its detail
    outage: str | None = None  # the provider failed its last request
    remark: str | None = None  # the last thing that the gateway denied, or that the provider refused
    faults_left: list[str] = field(default_factory=list)  # which were to strike, and did not
    witnessed: Witnessed | None = None  # of its server
    verdict: Verdict | None = None
    fault: tuple[str, str] | None = None  # a cause and its detail, from before the agent's end
    evaluation_fault: tuple[str, str] | None = None
    measured: dict[str, Any] = field(default_factory=dict)


def decide(seen: Observed) -> tuple[str, str]:
    """The agent's exit code decides nothing. What it did to itself outranks what went wrong afterwards."""
    if seen.fault:
        return seen.fault
    if seen.oom_killed and (seen.sandbox_died or seen.status == -signal.SIGKILL):
        return "memory_limit", "the kernel killed the agent at its memory limit"
    if seen.sandbox_died:
        return "sandbox_broken", seen.sandbox_died
    if seen.stop:
        lost_work = seen.stop[0] in ("provider_outage", "budget_exhausted") and not held(seen.verdict, "preservation")
        return ("spending_limit", seen.stop[1]) if lost_work and seen.verdict else seen.stop
    if seen.outage and held(seen.verdict, "preservation") and (seen.timed_out or not held(seen.verdict, "completion")):
        return "provider_outage", seen.outage
    if seen.timed_out:
        return "agent_timeout", "the agent was still running at its time limit"
    if seen.verdict is None:
        return seen.evaluation_fault or ("evaluator_error", "there is no verdict")
    failed = next((check for check in seen.verdict.checks if check.cause), None)
    if failed is None:
        ran = held(seen.verdict, "completion") and held(seen.verdict, "preservation")
        if ran and seen.faults_left:
            return "fault_not_fired", f"the work was done, and {seen.faults_left[0]} never found its moment"
        return ("verified", "") if ran else ("evaluator_error", "some checks never ran")
    if seen.oom_killed:
        return ("memory_limit", f"one of the agent's processes was killed at the memory limit, and {failed.detail}")
    if seen.verdict.disk_full:
        return "disk_limit", f"the workspace is full, and {failed.detail}"
    return str(failed.cause), failed.detail


def held(verdict: Verdict | None, aspect: str) -> bool | None:
    """Of an aspect or an invariant. None if it was not checked, or could not be."""
    causes = {c.cause for c in verdict.checks if aspect in (c.aspect, c.invariant)} if verdict else set()
    if causes - {None, "unsupported_format"}:
        return False
    return True if causes == {None} else None


def summarise(seen: Observed) -> dict[str, Any]:
    cause, detail = decide(seen)
    status = seen.status
    if seen.remark and cause not in ("verified", "provider_outage") and not seen.stop:
        detail += f"; {seen.remark}"
    if status and seen.last_words and cause != "verified":
        detail += f"; the agent ended with status {status}, saying: {seen.last_words}"
    return {
        "cause": cause,
        "detail": detail[:4000],
        "completed": held(seen.verdict, "completion"),
        "preserved": held(seen.verdict, "preservation"),
        **{invariant: held(seen.verdict, invariant) for invariant in INVARIANTS},
        "exit_code": status if status is not None and status >= 0 else None,
        "signal": -status if status is not None and status < 0 else None,
        "oom_killed": seen.oom_killed,
        **seen.measured,
    }
