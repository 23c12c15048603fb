"""Descriptions over all of a plan's tasks, under one condition at a time."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from orchestrator.analysis.findings import Interval
from orchestrator.analysis.pairing import task_of
from orchestrator.analysis.statistics import pass_all, pass_any, rate_intervals, score_interval
from orchestrator.journal.fold import Attempt
from orchestrator.journal.row import Row
from orchestrator.plan.manifest import Manifest

TRIES = (1, 2, 5, 10)


@dataclass(frozen=True)
class Overall:
    """A descriptive difference in success over all the plan's tasks, under one condition."""

    factors: dict[str, str]
    reference: str
    candidate: str
    pairs: int
    difference: float | None
    score_interval: Interval | None  # on these tasks only


@dataclass(frozen=True)
class Repeats:
    """The chance that some of k tries succeeds, and that all do, averaged over tasks."""

    k: int
    pass_at_k: float
    pass_at_k_interval: Interval
    pass_all_k: float
    pass_all_k_interval: Interval


@dataclass(frozen=True)
class Consistency:
    factors: dict[str, str]
    arm: str
    tasks: int
    repeats: list[Repeats]


def finished(attempt: Attempt) -> Row | None:
    return attempt.row if attempt.row and attempt.row.outcome not in ("interrupted", "skipped") else None


def finished_pairs(reference: list[Attempt], candidate: list[Attempt]) -> list[tuple[Row, Row]]:
    return [(a, b) for a, b in zip(map(finished, reference), map(finished, candidate), strict=True) if a and b]


def success_gains(pairs: list[tuple[Row, Row]]) -> list[float]:
    return [(b.outcome == "success") - (a.outcome == "success") for a, b in pairs]


def success_interval(gains: list[float]) -> Interval | None:
    return score_interval(gains.count(1), gains.count(-1), len(gains)) if gains else None


def overall(manifest: Manifest, factors: dict[str, str], arms: dict[str, list[Attempt]]) -> Iterator[Overall]:
    reference, *candidates = manifest.arms
    for candidate in candidates:
        gains = success_gains(finished_pairs(arms[reference], arms[candidate]))
        yield Overall(
            factors, reference, candidate, len(gains), fmean(gains) if gains else None, success_interval(gains)
        )


def consistency(manifest: Manifest, factors: dict[str, str], arms: dict[str, list[Attempt]]) -> Iterator[Consistency]:
    """Tries are the repetitions of one variant. Intervals take workflows, or the plan's clusters, as independent."""
    analysis = manifest.analysis if manifest.analysis and manifest.analysis.clustered else None
    for arm in manifest.arms if manifest.repetitions > 1 else ():
        rows = [row for row in map(finished, arms[arm]) if row]
        tries = Counter((row.workflow, row.variant) for row in rows)
        passes = Counter((row.workflow, row.variant) for row in rows if row.outcome == "success")
        tasks: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        for fixture, row in {(row.workflow, row.variant): row for row in rows}.items():
            tasks[task_of(analysis, row)].append((passes[fixture], tries[fixture]))
        if (most := min(tries.values(), default=0)) < 2:
            continue
        ks = sorted({min(k, most) for k in TRIES})
        chances = np.array(
            [[fmean(f(*each, k) for each in task) for task in tasks.values()] for k in ks for f in (pass_any, pass_all)]
        )
        figures = iter(zip(chances.mean(axis=1).tolist(), rate_intervals(chances), strict=True))
        yield Consistency(factors, arm, len(tasks), [Repeats(k, *next(figures), *next(figures)) for k in ks])
