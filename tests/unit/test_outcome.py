import pytest

from oracles.records import Check, Verdict
from orchestrator.trial.outcome import Observed, decide, held, summarise
from tests.unit.helpers import make_plan, make_row

TRIAL = make_plan().schedule[0]


def verdict(completion=(None,), preservation=(None,), disk_full=False):
    aspects = {"preservation": preservation, "completion": completion}
    checks = (Check("check", aspect, cause, "detail") for aspect, causes in aspects.items() for cause in causes)
    return Verdict(tuple(checks), disk_full)


PASSED, FAILED = verdict(), verdict([None, "wrong_tree"])
LOST = verdict(["wrong_tree"], ["work_lost"])
UNREAD = verdict(["unsupported_format"], [None, "unsupported_format"])


@pytest.mark.parametrize(
    ("seen", "cause", "outcome"),
    [
        (Observed(0, verdict=PASSED), "verified", "success"),
        (Observed(1, verdict=PASSED), "verified", "success"),
        (Observed(0, verdict=FAILED), "wrong_tree", "failure"),
        (Observed(0, verdict=verdict(["wrong_tree"], ["work_lost"])), "work_lost", "failure"),
        (Observed(-9, timed_out=True, verdict=PASSED), "agent_timeout", "timeout"),
        (Observed(timed_out=True, evaluation_fault=("evaluator_error", "")), "agent_timeout", "timeout"),
        (Observed(-9, oom_killed=True, verdict=PASSED), "memory_limit", "failure"),
        (Observed(sandbox_died="killed", oom_killed=True), "memory_limit", "failure"),
        (Observed(1, oom_killed=True, verdict=FAILED), "memory_limit", "failure"),
        (Observed(0, oom_killed=True, verdict=PASSED), "verified", "success"),
        (Observed(137, oom_killed=False, verdict=FAILED), "wrong_tree", "failure"),
        (Observed(-9, oom_killed=False, verdict=FAILED), "wrong_tree", "failure"),
        (Observed(sandbox_died="killed", verdict=PASSED), "sandbox_broken", "failure"),
        (Observed(1, verdict=verdict(["not_committed"], disk_full=True)), "disk_limit", "failure"),
        (Observed(0, verdict=verdict(disk_full=True)), "verified", "success"),
        (Observed(0, verdict=UNREAD), "unsupported_format", "infrastructure_failure"),
        (Observed(0, outage="429", verdict=FAILED), "provider_outage", "infrastructure_failure"),
        (Observed(timed_out=True, outage="429", verdict=PASSED), "provider_outage", "infrastructure_failure"),
        (Observed(1, outage="429", verdict=PASSED), "verified", "success"),
        (Observed(0, outage="429", verdict=LOST), "work_lost", "failure"),
        (Observed(1, stop=("spending_limit", ""), verdict=PASSED), "spending_limit", "failure"),
        (Observed(1, stop=("budget_exhausted", ""), verdict=FAILED), "budget_exhausted", "interrupted"),
        (Observed(1, stop=("provider_outage", ""), verdict=LOST), "spending_limit", "failure"),
        (Observed(0), "evaluator_error", "infrastructure_failure"),
        (Observed(0, evaluation_fault=("engine_error", "")), "engine_error", "infrastructure_failure"),
        (Observed(timed_out=True, fault=("engine_error", "")), "engine_error", "infrastructure_failure"),
    ],
)
def test_what_was_observed_gives_a_valid_row(seen, cause, outcome):
    row = make_row(TRIAL, **summarise(seen))
    assert (decide(seen)[0], row.cause, row.outcome) == (cause, cause, outcome)


@pytest.mark.parametrize("unchecked", [verdict([], []), verdict([], [None]), verdict([None], [])])
def test_checks_that_never_ran_are_never_a_pass(unchecked):
    assert decide(Observed(0, verdict=unchecked))[0] == "evaluator_error"


@pytest.mark.parametrize(
    ("judged", "completed", "preserved"),
    [
        (PASSED, True, True),
        (FAILED, False, True),
        (verdict([None], [None, "work_lost"]), True, False),
        (UNREAD, None, None),
        (verdict(["unsupported_format"], ["work_lost", "unsupported_format"]), None, False),
        (verdict([None], []), True, None),
        (None, None, None),
    ],
)
def test_completion_and_preservation_are_held_apart(judged, completed, preserved):
    assert (held(judged, "completion"), held(judged, "preservation")) == (completed, preserved)


@pytest.mark.parametrize(("status", "code", "signal"), [(0, 0, None), (137, 137, None), (-9, None, 9), (None,) * 3])
def test_an_exit_code_is_not_a_signal(status, code, signal):
    fields = summarise(Observed(status, verdict=FAILED))
    assert (fields["exit_code"], fields["signal"]) == (code, signal)
