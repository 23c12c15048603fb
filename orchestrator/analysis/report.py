"""The report. Conditions are never pooled, and no started trial leaves a denominator."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from math import exp, fsum, log
from statistics import fmean, median

from orchestrator.analysis.confirm import confirm
from orchestrator.analysis.eligibility import requirements
from orchestrator.analysis.findings import Confirmation, Interval, Requirement
from orchestrator.analysis.overall import (
    Consistency,
    Overall,
    consistency,
    finished_pairs,
    overall,
    success_gains,
    success_interval,
)
from orchestrator.analysis.pairing import strata
from orchestrator.analysis.resilience import Gap, Resilience, coverage_gaps, resilience
from orchestrator.analysis.statistics import bootstrap, t_interval, tidy, wilson
from orchestrator.analysis.status import Status, tally
from orchestrator.errors import Refusal
from orchestrator.journal.causes import CAUSES
from orchestrator.journal.fold import Attempt, State
from orchestrator.journal.row import Row
from orchestrator.plan.manifest import Manifest

CALLS = ("total", "help", "errors", "recoveries", "outside_core")
RESOURCES = ("agent_seconds", "trial_seconds", "tokens", "turns", "tool_calls", "usd")
CONVENTIONS = {"agent_seconds": "timing", "tokens": "token_source"}  # which field says how each was measured
resampled = lru_cache(1024)(bootstrap)  # small conditions often have the same differences in success


@dataclass(frozen=True)
class Resource:
    """Over all started attempts: failures and retries too."""

    attempts: int
    observed: int
    observed_sum: float | None
    total: float | None  # only if every attempt was observed
    per_success: float | None  # what this campaign used for each success; not a forecast


@dataclass(frozen=True)
class Arm:
    subject: str
    agent: str
    model: str | None
    mock: bool
    live_trials: int
    resolved_models: list[str]
    counts: dict[str, int]
    verified_fraction: float | None  # successes over started trials
    partial: bool  # some of those trials are unresolved, so there is no interval
    wilson: Interval | None
    completed: dict[str, int]
    preserved: dict[str, int]
    causes: dict[str, int]
    attributions: dict[str, int]
    vcs_calls: dict[str, int] | None  # summed over the trials whose calls were seen
    successes_with_no_call: int
    median_agent_seconds_if_successful: dict[str, float]  # by timing label
    restricted_seconds: float | None  # the mean over started trials, with the timeout for each that did not succeed
    resources: dict[str, Resource]


@dataclass(frozen=True)
class Difference:
    """Candidate minus reference, over the blocks in which both were measured in the same way."""

    metric: str
    convention: str | None
    pairs: int
    mean: float
    interval: Interval | None


@dataclass(frozen=True)
class Comparison:
    reference: str
    candidate: str
    complete_pairs: int
    incomplete_pairs: int
    jointly_successful_pairs: int
    differences: list[Difference]
    unmeasured_pairs: dict[str, int]  # jointly successful, but with the metric missing or measured unalike
    score_interval: Interval | None  # Tango's, for the difference in success
    restricted_seconds: Difference | None  # over the blocks in which both started
    ratios: list[Difference]  # candidate over reference: geometric means, over the pairs of `differences`


@dataclass(frozen=True)
class Condition:
    factors: dict[str, str]
    arms: dict[str, Arm]
    comparisons: list[Comparison]


@dataclass(frozen=True)
class Report(Status):
    compare: str
    conditions: list[Condition]
    overall: list[Overall]
    consistency: list[Consistency]
    confirmation: Confirmation | None  # if the plan froze an analysis
    eligibility: list[Requirement]
    resilience: list[Resilience]
    coverage_gaps: list[Gap]


def report(state: State, status: Status) -> Report:
    if state.plan.study:
        raise Refusal(
            "this is one participant of a study, and is analysed only with the others: use `trialyard study report`"
        )
    manifest, counted, confirmation = state.plan.manifest, state.counted(), confirm(state)
    reference, *candidates = names = manifest.arms
    conditions = [
        Condition(
            factors=factors,
            arms={name: describe(arms[name], state, status.live) for name in names},
            comparisons=[compare(manifest, reference, candidate, arms) for candidate in candidates],
        )
        for factors, arms in strata(manifest, counted, "workflow")
    ]
    pooled = list(strata(manifest, counted))
    eligibility = requirements(state, any(not each.acknowledged for each in status.recoveries), confirmation)
    return Report(
        **vars(status),
        compare=manifest.compare,
        conditions=conditions,
        overall=[each for stratum in pooled for each in overall(manifest, *stratum)],
        consistency=[each for stratum in pooled for each in consistency(manifest, *stratum)],
        confirmation=confirmation,
        eligibility=eligibility,
        resilience=resilience(state),
        coverage_gaps=coverage_gaps(state),
    )


def restricted(row: Row | None, timeout: float) -> float | None:
    """So that giving up early gains nothing."""
    if not row or row.outcome == "skipped":
        return None
    if row.outcome != "success":
        return timeout
    return None if row.agent_seconds is None else min(row.agent_seconds, timeout)


def describe(counted: list[Attempt], state: State, live: bool) -> Arm:
    trial, counts = counted[0].trial, tally(counted, live)
    started = [attempt.row for attempt in counted if attempt.started]
    rows = [row for row in started if row]
    every = [a.row for attempt in counted for a in state.chain(attempt.trial.trial_id) if a.started]
    partial = counts["finished"] < counts["started"]
    calls, times = [row.vcs_calls for row in rows if row.vcs_calls], defaultdict(list)
    for row in rows:
        if row.outcome == "success" and row.agent_seconds is not None:
            times[row.timing or "unknown"].append(row.agent_seconds)
    limited = [t for row in rows if (t := restricted(row, state.plan.manifest.trial_timeout_seconds)) is not None]
    return Arm(
        subject=trial.subject,
        agent=trial.agent,
        model=trial.model,
        mock=trial.mock,
        live_trials=sum(row.live for row in rows),
        resolved_models=sorted(
            {m for row in rows if row.metering for ms in row.metering.resolved_models.values() for m in ms}
        ),
        counts=counts,
        verified_fraction=counts["success"] / len(started) if started else None,
        partial=partial,
        wilson=wilson(counts["success"], len(started)) if started and not partial else None,
        completed=three_way([row and row.completed for row in started]),
        preserved=three_way([row and row.preserved for row in started]),
        causes=dict(Counter(row.cause for row in rows if row.outcome != "success").most_common()),
        attributions=dict(Counter(kind for row in rows if (kind := CAUSES[row.cause].attribution))),
        vcs_calls={name: sum(getattr(each, name) for each in calls) for name in CALLS} if calls else None,
        successes_with_no_call=sum(
            r.outcome == "success" and bool(r.vcs_calls and not r.vcs_calls.total) for r in rows
        ),
        median_agent_seconds_if_successful={label: median(values) for label, values in sorted(times.items())},
        restricted_seconds=fmean(limited) if 0 < len(limited) == len(started) else None,
        resources={name: resource(every, name, counts["success"]) for name in RESOURCES},
    )


def three_way(values: list[object]) -> dict[str, int]:
    return {"yes": values.count(True), "no": values.count(False), "unknown": values.count(None)}


def resource(rows: list[Row | None], name: str, successes: int) -> Resource:
    values = [value for row in rows if row and (value := getattr(row, name)) is not None]
    observed = fsum(values) if values else None
    total = observed if len(values) == len(rows) else None
    return Resource(
        len(rows), len(values), observed, total, total / successes if total is not None and successes else None
    )


def geometric(metric: str, convention: str | None, pairs: list[tuple[float, float]]) -> Difference:
    logs = [log(second / first) for first, second in pairs]
    bounds = t_interval(logs)
    interval = bounds and (tidy(exp(bounds[0])), tidy(exp(bounds[1])))
    return Difference(metric, convention, len(logs), tidy(exp(fmean(logs))), interval)


def compare(manifest: Manifest, reference: str, candidate: str, arms: dict[str, list[Attempt]]) -> Comparison:
    timeout = manifest.trial_timeout_seconds
    pairs = finished_pairs(arms[reference], arms[candidate])
    both, gains = [(a, b) for a, b in pairs if a.outcome == b.outcome == "success"], success_gains(pairs)
    measured: dict[tuple[str, str | None], list[tuple[float, float]]] = defaultdict(list)
    unmeasured = dict.fromkeys(CONVENTIONS, 0)
    for metric, field in CONVENTIONS.items():
        for a, b in both:
            first, second, convention = getattr(a, metric), getattr(b, metric), getattr(a, field)
            if None in (first, second, convention) or convention != getattr(b, field):
                unmeasured[metric] += 1
            else:
                measured[metric, convention].append((first, second))
    samples = {("success", None): gains} | {key: [b - a for a, b in values] for key, values in measured.items()}
    times = ([restricted(attempt.row, timeout) for attempt in arms[name]] for name in (reference, candidate))
    waits = [b - a for a, b in zip(*times, strict=True) if a is not None and b is not None]
    return Comparison(
        reference=reference,
        candidate=candidate,
        complete_pairs=len(pairs),
        incomplete_pairs=len(arms[reference]) - len(pairs),
        jointly_successful_pairs=len(both),
        differences=[
            Difference(metric, convention, len(values), fmean(values), resampled(tuple(values), manifest.seed))
            for (metric, convention), values in samples.items()
            if values
        ],
        unmeasured_pairs=unmeasured,
        score_interval=success_interval(gains),
        restricted_seconds=Difference("restricted_seconds", None, len(waits), fmean(waits), t_interval(waits))
        if waits
        else None,
        ratios=[geometric(*key, values) for key, values in measured.items() if min(map(min, values)) > 0],
    )
