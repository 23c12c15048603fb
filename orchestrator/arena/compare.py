"""The gate between two cohorts. It is an engineering rule for small samples: no proof, and no promotion."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.arena.records import Attempt, grouped
from orchestrator.plan.case import Case

UNJUDGED = ("ERROR", "RUNNING", "DEFERRED")


@dataclass(frozen=True)
class Reason:
    rule: str
    detail: str


@dataclass(frozen=True)
class Outcomes:
    split: str
    baseline: Sequence[str]
    candidate: Sequence[str]


@dataclass(frozen=True)
class Comparison:
    decision: Literal["CANDIDATE_FOR_HUMAN_REVIEW", "REJECT"]
    baseline: str
    candidate: str
    reasons: list[Reason]
    cases: dict[str, Outcomes]
    attempts_without_a_model: int  # their runner had no provider


def by_case(cohort: Sequence[Attempt]) -> Mapping[str, list[Attempt]]:
    return defaultdict(list, grouped(cohort, lambda attempt: attempt.case.id))


def versions(cohort: Sequence[Attempt]) -> set[str]:
    return {attempt.run.version for attempt in cohort}


def cohort_faults(cases: Mapping[str, Case], cohort: Sequence[Attempt]) -> Iterator[Reason]:
    name, at = cohort[0].run.cohort, by_case(cohort)
    if len(versions(cohort)) > 1:
        yield Reason("mixed_versions", f"{name} has {len(versions(cohort))} versions of its runner")
    if (planned := max(attempt.run.repetitions for attempt in cohort)) > 1:
        why = "the gate takes one attempt a case, and picks none; run a new cohort with one"
        yield Reason("repetitions", f"{name} was planned with {planned} repetitions: {why}")
    for case in cases:
        if not (count := len(at[case])):
            yield Reason("missing_attempt", f"{name} has no attempt at {case}")
        elif count > 1 and planned == 1:
            yield Reason("repeated_attempt", f"{name} has {count} attempts at {case}, and none may be picked")
    for attempt in cohort:
        which = f"{attempt.id} ({name}, {attempt.case.id})"
        if attempt.case.id not in cases:
            yield Reason("undeclared_case", f"{which} is at a case that the arena lacks")
        elif attempt.case != cases[attempt.case.id]:
            yield Reason("changed_case", f"{which} is at another definition of its case")
        if not attempt.live:
            yield Reason("not_live", f"{which} is a fixture, or no real model answered it")
        if attempt.outcome in UNJUDGED or attempt.checks is None:
            yield Reason("incomplete_evaluation", f"{which} is {attempt.outcome}, with no whole evaluation")


def pair_faults(old: Attempt, new: Attempt) -> Iterator[Reason]:
    case, before, after = old.case.id, old.configuration, new.configuration
    if differ := sorted(key for key in before | after if before.get(key) != after.get(key)):
        yield Reason("different_configuration", f"{case} ran with different settings: {', '.join(differ)}")
    if old.run.approve_plans != new.run.approve_plans:
        yield Reason("different_approval_policy", f"{case} ran with --approve-benchmark-plans in one cohort only")
    if old.outcome == "PASS" and new.outcome != "PASS":
        yield Reason("lost_pass", f"{case} passed, and is now {new.outcome}")


def faults(cases: Mapping[str, Case], baseline: Sequence[Attempt], candidate: Sequence[Attempt]) -> Iterator[Reason]:
    for split in ("regression", "holdout"):
        if not any(case.split == split for case in cases.values()):
            yield Reason("missing_split", f"the arena has no {split} case; add one with `trialyard arena ingest`")
    yield from cohort_faults(cases, baseline)
    yield from cohort_faults(cases, candidate)
    if versions(baseline) & versions(candidate):
        yield Reason("same_version", "both cohorts ran the same version of the runner")
    for attempt in candidate:
        if attempt.outcome == "FALSE_COMPLETE":
            yield Reason("false_completion", f"{attempt.id} claimed {attempt.case.id}, and a check failed")
    before, after = by_case(baseline), by_case(candidate)
    pairs = [(before[case][0], after[case][0]) for case in cases if len(before[case]) == len(after[case]) == 1]
    for old, new in pairs:
        yield from pair_faults(old, new)
    if not any(new.case.split == "holdout" and old.outcome != new.outcome == "PASS" for old, new in pairs):
        yield Reason("no_holdout_improvement", "no pair of single attempts at a holdout went from unsolved to PASS")


def compare(cases: Mapping[str, Case], baseline: Sequence[Attempt], candidate: Sequence[Attempt]) -> Comparison:
    """Each cohort is given whole: every attempt that was ever scheduled under its name, and at least one."""
    reasons = list(dict.fromkeys(faults(cases, baseline, candidate)))
    sides = by_case(baseline), by_case(candidate)
    return Comparison(
        decision="REJECT" if reasons else "CANDIDATE_FOR_HUMAN_REVIEW",
        baseline=baseline[0].run.cohort,
        candidate=candidate[0].run.cohort,
        reasons=reasons,
        cases={
            name: Outcomes(case.split, *([each.outcome for each in side[name]] for side in sides))
            for name, case in cases.items()
        },
        attempts_without_a_model=sum(bool(each.row and not each.row.metering) for each in (*baseline, *candidate)),
    )


def comparison_page(result: Comparison) -> Iterator[Block]:
    yield Heading(f"{result.decision}: {result.candidate} against {result.baseline}")
    yield Table(
        ["case", "split", result.baseline, result.candidate],
        [
            [name, case.split, " ".join(case.baseline) or "none", " ".join(case.candidate) or "none"]
            for name, case in result.cases.items()
        ],
    )
    if result.reasons:
        yield Table(["rule", "why"], [[reason.rule, reason.detail] for reason in result.reasons])
        return
    yield "Nothing was promoted. This is no statistical proof, and each use of a holdout wears it out."
    if result.attempts_without_a_model:
        yield f"Attempts whose runner had no provider: {result.attempts_without_a_model}. They measure no model."
