"""The verdicts of a frozen analysis, and whether they may be claimed."""

from dataclasses import dataclass
from typing import Literal

Interval = tuple[float, float]
Verdict = Literal["confirmed", "refuted", "blocked", "inconclusive", "pending"]


@dataclass(frozen=True)
class Finding:
    """One hypothesis, in its estimand's unit: candidate minus reference, or candidate over reference for a ratio."""

    estimand: str  # success, preserved, restricted_seconds, seconds_ratio, tokens_ratio or usd_ratio
    gate: bool  # a gate must be above its threshold, and any other estimand below
    method: str
    threshold: float
    pairs: int  # with a known value
    missing_pairs: int
    estimate: float | None  # over the pairs with a known value,
    interval: Interval | None  # as is this
    worst_case: Interval  # whatever the missing pairs would have shown; the verdict rests on it
    p: float
    adjusted_p: float
    verdict: Verdict
    borderline: bool  # confirmed, and by the plan's rule in need of replication
    flips: int | None  # missing pairs that would have to go from worst to best for it to pass


@dataclass(frozen=True)
class Question:
    """One candidate against the reference, under one condition, over all the plan's tasks."""

    factors: dict[str, str]
    reference: str
    candidate: str
    units: int  # pairs, or clusters
    planned_units: int
    excluded_pairs: int
    stopped_early: bool
    reference_success: float | None  # over its known results, in the pairs that are not excluded
    findings: list[Finding]

    def name_of(self, finding: Finding) -> str:
        """By which a replication knows it."""
        return "/".join([*self.factors.values(), self.reference, self.candidate, finding.estimand])


@dataclass(frozen=True)
class Confirmation:
    scope: str
    unit: str
    alpha: float  # one-sided, for the whole family
    confidence: float  # of each interval
    multiplicity: str
    stopping: str
    questions: list[Question]


@dataclass(frozen=True)
class Requirement:
    name: str
    met: bool
    text: str  # what holds, or what is lacking
