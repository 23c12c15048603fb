"""Campaigns with a frozen analysis, played without containers."""

import json

from orchestrator.analysis.report import report
from orchestrator.analysis.status import summarise
from orchestrator.campaign.stopping import Stopping
from orchestrator.journal import events
from orchestrator.journal.fold import State
from orchestrator.plan.prices import Usage
from tests.unit.helpers import finished, make_plan, started

MODEL = {
    "agents": [{"kind": "command", "command": ["true"], "provider": "local", "model": "m"}],
    "providers": {"local": {"api": "openai"}},
}
LOST = {"cause": "work_lost", "preserved": False}
WRONG = {"cause": "wrong_tree", "preserved": True}
CHECKED = [
    events.TasksQualified(held=True, digest="", counts={}),
    events.DrillFinished(held=True, images=[], seconds=1, findings=[]),
]


def planned(analysis=None, **settings):
    return make_plan(analysis={"scope": "these_tasks", "margin": 0.1, **(analysis or {})}, **settings)


def asked(trial, **reply):
    same = {"trial_id": trial.trial_id, "request": 1}
    yield events.RequestReserved(**same, model="m", input_tokens=9, output_tokens=9, nano_usd=None)
    yield events.RequestSettled(**same, result="measured", usage=Usage(input=1, output=1), **{"model": "m-1"} | reply)


def history_of(plan, result=lambda trial: {}, reply=None, limit=None):
    """Runs the schedule as the loop does. `result` gives a trial's fields, and `reply` those of its one request."""
    state, history = State(plan), []

    def record(*more):
        for event in more:
            state.apply(event)
            history.append(event)

    stopping = Stopping(state, record)
    for attempt in state.pending()[:limit]:
        if not stopping.skips(attempt):
            trial = attempt.trial
            requests = asked(trial, **reply(trial)) if reply else ()
            record(started(trial), *requests, finished(trial, **result(trial)))
    return history


def live_history(plan, result=lambda trial: {}, reply=lambda trial: {}):
    """With all the evidence that a claim needs."""
    evidence = {"live": True, "state": "s", "artifacts": {"stdout": "0"}, "agent_seconds": 10, "trial_seconds": 12}
    history = history_of(plan, lambda trial: evidence | result(trial), reply)
    rows = [event.row for event in history if event.event == "trial_finished" and event.row.state]
    by = {"evaluator_image": "", "trialyard": "", "detail": "", "verdict": None, "omitted_paths": 0}
    again = (row.model_dump(include={"trial_id", "cause", "completed", "preserved"}) for row in rows)
    return [*CHECKED, *history, *(events.TrialRegraded(**fields, **by) for fields in again)]


def reported(state, **status):
    return report(state, summarise(state, "0" * 64, **status))


def write_manifest(place, analysis, **settings):
    required = {"workflows": ["undo_one_change"], "subjects": ["git", "oak"], **MODEL, "max_trials": 10_000}
    table = {"scope": "these_tasks", "margin": 0.1, **analysis}
    (place / "manifest.json").write_text(json.dumps(required | settings | {"analysis": table}))
    return place / "manifest.json"
