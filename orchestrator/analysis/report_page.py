"""Puts a report into words and tables."""

from collections.abc import Iterator

from orchestrator.analysis import confirm_page
from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.analysis.overall import Consistency, Overall
from orchestrator.analysis.report import CALLS, RESOURCES, Arm, Comparison, Condition, Difference, Report, Resource
from orchestrator.analysis.resilience import gaps_page, resilience_page
from orchestrator.analysis.status_page import status_page
from orchestrator.analysis.wording import aside, interval, label, named, number, words
from orchestrator.journal.causes import CAUSES

NOTES = (
    "Verified means completed and preserved, over all started trials. Median times are of successes only, and "
    "restricted times count the timeout for every other trial. Totals cover every attempt, and a total per success "
    "describes this campaign and predicts nothing.",
    "Higher is better for a difference in success, and lower for time and tokens. Those two are compared only "
    "where both trials succeeded, which can select easier tasks. Outside a confirmatory analysis, intervals are "
    "descriptive: they allow for no clustering, multiple comparisons or early stopping. For success, read the score "
    "interval: a resampled one has no width when all pairs tie.",
    "VCS calls are those made through the PATH, less a known CLI's own. Calls by absolute path, "
    "through a library or that were killed are not seen, and an agent can forge the record, so no verdict rests "
    "on it.",
)
MOST_ANSWERS = 4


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
        **{f"VCS calls, {words(name)}": str(calls[name]) if calls else "unknown" for name in CALLS},
        "successes with no call seen": str(arm.successes_with_no_call),
        "median agent seconds": ", ".join(f"{number(t)} ({timing})" for timing, t in times.items()) or "unknown",
        "mean restricted seconds": number(arm.restricted_seconds),
        **{f"total {words(name)}": used(arm.resources[name]) for name in RESOURCES},
    }


def condition_page(condition: Condition) -> Iterator[Block]:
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
    def line(of: Difference, sign: str = "+", kind: str = "") -> list[str]:
        name = words(of.metric) + kind + aside(of.convention)
        return [name, str(of.pairs), number(of.mean, sign), interval(of.interval, sign)]

    direction = f"{comparison.candidate} minus {comparison.reference}"
    rows = [line(each) for each in (*comparison.differences, comparison.restricted_seconds) if each]
    if comparison.score_interval:
        rows.insert(0, ["success, score interval", *rows[0][1:3], interval(comparison.score_interval, "+")])
    if rows:
        ratios = (line(each, "", ", as a ratio") for each in comparison.ratios)
        yield Table([direction, "pairs", "mean", "95% interval"], [*rows, *ratios])
    unmeasured = [f"{n} lack comparable {words(m)}" for m, n in comparison.unmeasured_pairs.items() if n]
    yield (
        f"Pairs for {direction}: {comparison.complete_pairs} complete, {comparison.incomplete_pairs} incomplete, "
        f"{comparison.jointly_successful_pairs} jointly successful{', of which ' * bool(unmeasured)}"
        f"{' and '.join(unmeasured)}."
    )


def overall_answer(each: Overall, where: str) -> str:
    if each.difference is None or not each.score_interval:
        return f"{where}, no pair of {each.candidate} and {each.reference} has finished."
    low, high = (round(100 * bound, 1) for bound in each.score_interval)
    return (
        f"{where}, the rate of success of {each.candidate} minus that of {each.reference} is "
        f"{100 * each.difference:+.1f} points (95% score interval {low:+.1f} to {high:+.1f}; pairs: {each.pairs:,})."
    )


def answers(report: Report) -> list[str]:
    if report.confirmation:
        return confirm_page.answers(report.confirmation)
    return [overall_answer(each, f"On these tasks{aside(name)}") for name, each in named(report.overall)]


def summary_page(report: Report) -> Iterator[Block]:
    """The answer in a few sentences, with no heading."""
    found, unmet = answers(report), [each for each in report.eligibility if not each.met]
    yield from found if len(found) <= MOST_ANSWERS else [f"There are {len(found)} comparisons, each answered below."]
    if unmet:
        more = f" Other conditions that are unmet: {len(unmet) - 1}." * (len(unmet) > 1)
        yield f"This report cannot support a claim (claim_eligible: false). {unmet[0].text}{more}"
    else:
        yield "This report can support a claim within its scope (claim_eligible: true)."


def consistency_page(every: list[Consistency]) -> Iterator[Block]:
    if not every:
        return
    yield Heading("Repeated tries")
    yield Table(
        ["", "tasks", "k", "pass@k: any of k succeeds", "pass^k: all k succeed"],
        [
            [
                each.arm + aside(name),
                str(each.tasks),
                str(r.k),
                f"{number(r.pass_at_k)} ({interval(r.pass_at_k_interval)})",
                f"{number(r.pass_all_k)} ({interval(r.pass_all_k_interval)})",
            ]
            for name, each in named(every)
            for r in each.repeats
        ],
    )


def answers_page(report: Report, if_more_than: int = 0) -> Iterator[Block]:
    if len(found := answers(report)) > if_more_than:
        yield Heading("The answer")
        yield from found


def notes_page(report: Report) -> Iterator[Block]:
    yield Heading("How to read this")
    yield from NOTES
    kind = "can support a claim" if report.claim_eligible else "is diagnostic"
    yield f"This report {kind} (claim_eligible: {str(report.claim_eligible).lower()}). Plan {report.plan_sha256[:16]}."


def report_page(report: Report) -> Iterator[Block]:
    yield from status_page(report, "Report")
    for condition in report.conditions:
        yield Heading(label(condition.factors))
        yield from condition_page(condition)
    yield from resilience_page(report.resilience)
    yield from gaps_page(report.coverage_gaps)
    yield from consistency_page(report.consistency)
    yield from confirm_page.confirmation_page(report.confirmation)
    yield from answers_page(report)
    yield from confirm_page.eligibility_page(report.eligibility)
    yield from notes_page(report)
