"""Plans, rows and campaign folders made by hand. No other test builds a Manifest, a Plan or a Row itself."""

import json

from orchestrator.campaign.folder import EVENTS, PLAN, Campaign
from orchestrator.journal import log
from orchestrator.journal.events import RetryScheduled, TrialFinished, TrialStarted
from orchestrator.journal.fold import State
from orchestrator.journal.row import Row
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.plan import Plan, Provenance, encode_plan
from orchestrator.plan.schedule import build_schedule


def make_manifest(**settings):
    required = {"workflows": ["task"], "subjects": ["git", "oak"], "agents": [{"kind": "mock"}]}
    return Manifest.model_validate({**required, "max_trials": 10_000, **settings})


def make_schedule(manifest, **digests):
    """`digests` gives other content to the tasks and agents that it names."""
    tasks, agents = (
        {name: digests.get(name, name) for name in names} for names in (manifest.workflows, manifest.named_agents)
    )
    return build_schedule(manifest, tasks, agents)


def make_plan(**settings):
    manifest = make_manifest(**settings)
    provenance = Provenance(
        created_at="2026-01-01T00:00:00+00:00",
        trialyard="0",
        python="3",
        platform="Linux",
        engine={},
        manifest_path="manifest.toml",
        measurement_lock="lock",
    )
    return Plan(
        manifest=manifest,
        sources={},
        provenance=provenance,
        subjects={},
        limits={},
        evaluator_image="evaluator",
        images={},
        fixtures={},
        schedule=make_schedule(manifest),
    )


def fields_for(cause="verified", **fields):
    """What a trial hands to the ledger."""
    return {"cause": cause, **({"completed": True, "preserved": True} if cause == "verified" else {}), **fields}


def make_row(trial, cause="verified", **fields):
    return Row.of(trial, **fields_for(cause, **fields))


def started(trial):
    return TrialStarted(trial_id=trial.trial_id, at=1)


def finished(trial, cause="verified", **fields):
    return TrialFinished(trial_id=trial.trial_id, row=make_row(trial, cause, **fields), at=1)


def ran(trial, cause="verified", **fields):
    """One attempt's events. Besides a cause, it can be "unstarted", or "unfinished" for a start alone."""
    if cause in ("unstarted", "unfinished"):
        return [started(trial)] * (cause == "unfinished")
    return [started(trial)] * (cause not in ("not_applicable", "stopped_early")) + [finished(trial, cause, **fields)]


def retried(trial, cause="verified", number=2, **fields):
    previous = trial.trial_id + f".{number - 1}" * (number > 2)
    again = trial.model_copy(update={"trial_id": f"{trial.trial_id}.{number}"})
    scheduled = RetryScheduled(trial_id=again.trial_id, retry_of=previous, at=1)
    return [scheduled, *ran(again, cause, retry_of=previous, **fields)]


def fold(plan, events):
    state = State(plan)
    for event in events:
        state.apply(event)
    return state


def write_campaign(folder, plan, events=()):
    """Chains the events as they are, whether or not they make sense."""
    folder.mkdir(exist_ok=True)
    (folder / PLAN).write_bytes(stored := encode_plan(plan))
    head, lines = json.loads(stored)["plan_sha256"], []
    for event in events:
        line, head = log.encode(event, head)
        lines.append(line)
    (folder / EVENTS).write_bytes(b"".join(lines))
    return folder


def open_campaign(folder, plan, events=()):
    return Campaign(write_campaign(folder, plan, events))


def json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
