"""Arenas written by hand, with real journals and no Engine."""

import json
from hashlib import sha256

import click
from click.testing import CliRunner

from orchestrator.arena.records import Run
from orchestrator.arena.store import CASE, RUN, RUNS, Arena, write_record
from orchestrator.cli import arena_reading
from orchestrator.journal.row import Metering
from orchestrator.plan.case import Case, Terms
from orchestrator.plan.manifest import Limits
from tests.unit.helpers import make_plan, ran, retried, write_campaign

SPLITS = {"dev": "development", "reg": "regression", "held": "holdout"}
# The cause, the claim and the check's result that give each outcome.
ENDINGS = {
    "PASS": ("verified", "complete", True),
    "FALSE_COMPLETE": ("false_completion", "complete", False),
    "STOPPED": ("agent_stopped", "stopped", False),
    "FAIL": ("not_completed", "incomplete", False),
    "FAIL unchecked": ("sandbox_broken", "error", None),
    "ERROR": ("oracle_error", "complete", None),
    "ERROR checked": ("agent_timeout", "error", True),
    "RUNNING": ("unfinished", "error", None),
    "DEFERRED": ("unstarted", "error", None),
}
RESULT = b"{}"


def metered(live=True, usd=0.5, requests=1):
    """A row's fields after a provider answered, or after no request at all."""
    observed = {"input": 10, "output": 1} if requests else None
    counts = {"requests": requests, "measured": requests, "refused": 0, "unaccounted": 0, "charged_tokens": 11}
    rest = {"resolved_models": {}, "model_drift": False, "cli_tokens": None, "cli_disagrees": None, "settings": {}}
    return {"metering": Metering(observed=observed, charged_usd=2, **counts, **rest), "usd": usd, "live": live}


class Bench:
    def __init__(self, folder, splits=SPLITS):
        self.folder, self.arena = folder, Arena.create(folder)
        for name, split in splits.items():
            self.declare(name, split)

    def declare(self, name, split, **fields):
        blank = {key: "" for key, field in Case.model_fields.items() if field.annotation is str}
        blank |= {"issue": None, "preparation": {}, "limits": {}, "files": {}}
        terms = Terms(checks=[f"{name}-check"], oracle="")
        self.arena.case_folder(name).mkdir(parents=True)
        case = Case(**blank | {"id": name, "split": split, "terms": terms} | fields)
        write_record(self.arena.case_folder(name) / CASE, case)
        self.arena.admit(name)

    def run(self, cohort, outcomes, rows=None, retry=None, limits=None, **settings):
        """`outcomes` has one for each case, or a list for its repetitions; `rows` has more fields for each case."""
        outcomes = {name: [each] if isinstance(each, str) else each for name, each in outcomes.items()}
        repetitions = max(map(len, outcomes.values()))
        plan = make_plan(workflows=list(outcomes), subjects=["git"], repetitions=repetitions)
        run = {"version": cohort, "fixture": False, "approve_plans": False, "configuration": {}} | settings
        cases = {name: self.arena.catalog()[name] for name in outcomes}
        record = Run(cohort=cohort, repetitions=repetitions, cases=cases, **run)
        limits = dict.fromkeys(outcomes, Limits(**limits or {}))
        plan = plan.model_copy(update={"limits": limits, "sources": {RUN: record.digest}})
        folder, events = self.folder / RUNS / f"{len(self.arena.runs()) + 1:04}", []
        folder.mkdir(parents=True)
        for trial in plan.schedule:
            cause, claim, ok = ENDINGS[outcomes[trial.workflow][trial.repetition]]
            checks = None if ok is None else [{"name": f"{trial.workflow}-check", "ok": ok, "detail": "expected 42"}]
            fields = {
                "case": {"form": "plain", "claim": {"state": claim, "status": claim}, "checks": checks},
                "artifacts": {"result.json": sha256(RESULT).hexdigest()},
                **(rows or {}).get(trial.workflow, {}),
            }
            events += ran(trial, cause, **fields) + (retried(trial, cause, **fields) if trial.workflow == retry else [])
            if cause != "unstarted":
                (folder / "trials" / trial.trial_id).mkdir(parents=True)
                (folder / "trials" / trial.trial_id / "result.json").write_bytes(RESULT)
        write_campaign(folder, plan, events)
        write_record(folder / RUN, record)

    def attempt(self, case):
        return next(each for each in self.arena.attempts() if each.case.id == case)

    def __call__(self, *args):
        group = click.Group(commands=arena_reading.COMMANDS)
        return CliRunner().invoke(group, list(map(str, args)), obj=self.folder, catch_exceptions=False)

    def json(self, *args):
        return json.loads(self(*args, "--format", "json").stdout)
