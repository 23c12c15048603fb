"""Puts a report into words and tables."""

from collections.abc import Iterator

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.analysis.findings import Interval
from orchestrator.analysis.report import CALLS, FURTHER, RESOURCES, Arm, Comparison, Condition, Report, Resource
from orchestrator.analysis.status_page import status_page
from orchestrator.journal.causes import CAUSES
from orchestrator.plan.schedule import Trial

NOTES = (
    "Verified means completed and preserved, over all started trials. Median times are of successes only. "
    "Totals cover every attempt, and a total per success describes this campaign and predicts nothing.",
    "Higher is better for a difference in success, and lower for time and tokens. Those two are compared only "
    "where both trials succeeded, which can select easier tasks. Intervals of differences come from resampling "
    "blocks: they are descriptive, and allow for neither clustering nor multiple comparisons.",
    "VCS calls are those made through the PATH, by the agent or by its CLI. Calls by absolute path, through a library "
    "or that were killed are not seen, and an agent can forge the record, so no verdict rests on it.",
)


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "unknown"
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}.3g}"


def interval(bounds: Interval | None, sign: str = "") -> str:
    return f"{number(bounds[0], sign)} to {number(bounds[1], sign)}" if bounds else "none"


def share(counts: dict[str, int]) -> str:
    return f"{counts['yes']}/{sum(counts.values())}" + f" ({counts['unknown']} unknown)" * bool(counts["unknown"])


def used(resource: Resource) -> str:
    if resource.total is not None:
        each = "no success" if resource.per_success is None else f"{number(resource.per_success)} per success"
        return f"{number(resource.total)} ({each})"
    if resource.observed:
        return f"unknown ({number(resource.observed_sum)} in {resource.observed} of {resource.attempts} attempts)"
    return "unknown"


def column(arm: Arm) -> dict[str, str]:
    counts, calls, times = arm.counts, arm.vcs_calls, arm.median_agent_seconds_if_successful
    return {
        "verified": f"{counts['success']}/{counts['started']}" + " (partial)" * arm.partial,
        "95% Wilson interval": interval(arm.wilson),
        "completed": share(arm.completed),
        "preserved": share(arm.preserved),
        "scheduled": str(counts["scheduled"]),
        "failures due to the VCS's use": str(arm.attributions.get("vcs", 0)),
        **{f"VCS calls, {name.replace('_', ' ')}": str(calls[name]) if calls else "unknown" for name in CALLS},
        "successes with no call seen": str(arm.successes_with_no_call),
        "median agent seconds": ", ".join(f"{number(t)} ({label})" for label, t in times.items()) or "unknown",
        **{f"total {name.replace('_', ' ')}": used(arm.resources[name]) for name in RESOURCES},
    }


def condition_page(condition: Condition) -> Iterator[Block]:
    usual = {(name, Trial.model_fields[name].default) for name in FURTHER}
    named = (
        f"{name.replace('_', ' ')} {value}" for name, value in condition.factors.items() if (name, value) not in usual
    )
    yield Heading(", ".join(named))
    arms = condition.arms.values()
    columns = [column(arm) for arm in arms]
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    if any(arm.model for arm in arms):
        rows[:0] = [
            ["requested model", *(arm.model or "none" for arm in arms)],
            ["resolved model", *(", ".join(arm.resolved_models) or "unresolved" for arm in arms)],
            ["live trials", *(str(arm.live_trials) for arm in arms)],
        ]
    for cause, (outcome, *_) in CAUSES.items():
        if any(cause in arm.causes for arm in arms):
            rows.append([f"{outcome}: {cause}", *(str(arm.causes.get(cause, 0)) for arm in arms)])
    yield Table(["", *condition.arms], rows)
    for comparison in condition.comparisons:
        yield from comparison_page(comparison)


def comparison_page(comparison: Comparison) -> Iterator[Block]:
    direction = f"{comparison.candidate} minus {comparison.reference}"
    if comparison.differences:
        yield Table(
            [direction, "pairs", "mean", "95% interval"],
            [
                [
                    d.metric.replace("_", " ") + f" ({d.convention})" * bool(d.convention),
                    str(d.pairs),
                    number(d.mean, "+"),
                    interval(d.interval, "+"),
                ]
                for d in comparison.differences
            ],
        )
    unmeasured = [f"{n} lack comparable {m.replace('_', ' ')}" for m, n in comparison.unmeasured_pairs.items() if n]
    yield (
        f"Pairs for {direction}: {comparison.complete_pairs} complete, {comparison.incomplete_pairs} incomplete, "
        f"{comparison.jointly_successful_pairs} jointly successful{', of which ' * bool(unmeasured)}"
        f"{' and '.join(unmeasured)}."
    )


def report_page(report: Report) -> Iterator[Block]:
    yield from status_page(report, "Report")
    for condition in report.conditions:
        yield from condition_page(condition)
    yield Heading("How to read this")
    yield from NOTES
    yield f"This report is diagnostic (claim_eligible: false). Plan {report.plan_sha256[:16]}."
