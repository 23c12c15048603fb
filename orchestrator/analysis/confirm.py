"""Applies a plan's frozen analysis to its campaign."""

from bisect import bisect_left
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.findings import Confirmation, Finding, Interval, Question, Verdict
from orchestrator.analysis.inference import GATES, Gains, Rules
from orchestrator.analysis.pairing import Pairing, pairings
from orchestrator.analysis.statistics import tidy
from orchestrator.journal.fold import State


def confirm(state: State) -> Confirmation | None:
    if not (analysis := state.plan.manifest.analysis) or len(state.plan.manifest.arms) < 2:
        return None
    questions = [ask(pairing) for pairing in pairings(state, analysis)]
    return Confirmation(
        scope=analysis.scope,
        unit=analysis.unit,
        alpha=analysis.alpha,
        confidence=1 - 2 * analysis.alpha / len(questions),
        multiplicity=analysis.multiplicity,
        stopping=analysis.stopping,
        questions=questions,
    )


def ask(pairing: Pairing) -> Question:
    rules, analysis = pairing.rules, pairing.analysis
    needed = ~pairing.ended_as("stopped_early")
    ended = np.array([bool(a[0].row and b[0].row) for a, b in pairing.chains])
    excluded = pairing.ended_as(*analysis.exclusions)
    wins = [row.outcome == "success" for (row, _), out in zip(pairing.rows(), excluded, strict=True) if row and not out]
    return Question(
        factors=pairing.factors,
        reference=pairing.state.plan.manifest.arms[0],
        candidate=pairing.candidate,
        units=int((rules.means((ended & needed)[None].astype(float)) == 1).sum()),
        planned_units=len(rules.sizes),
        excluded_pairs=int(excluded.sum()),
        stopped_early=not needed.all(),
        reference_success=sum(wins) / len(wins) if wins else None,
        findings=list(findings(pairing, needed, undecided="inconclusive" if ended.all() else "pending")),
    )


def findings(pairing: Pairing, needed: NDArray[np.bool_], undecided: Verdict) -> Iterator[Finding]:
    """A trial that has not ended is missing like any other, so a look at an unfinished campaign confirms no more."""
    rules, analysis, observed = pairing.rules, pairing.analysis, pairing.gains()
    known = {estimand: gains.only(~gains.missing) for estimand, gains in observed.items()}
    gapped = {estimand: gains for estimand, gains in observed.items() if gains.missing.any()}
    limits = rules.intervals([*known.values(), *gapped.values()])  # together, which is quicker
    worst_cases = dict(zip([*known, *gapped], limits, strict=True))  # with no gap, the known pairs' interval
    judgement = rules.judge(observed)
    for place, (estimand, gains) in enumerate(observed.items()):
        p, ungated, adjusted, refuted = (each[0, -1, place] for each in judgement)
        verdict: Verdict = "blocked" if ungated <= analysis.alpha else undecided
        total, _, weight = (rules.means(each).sum() for each in known[estimand])
        missing = np.flatnonzero(gains.missing & needed).tolist()
        yield Finding(
            estimand=estimand,
            gate=estimand in GATES,
            method="betting" if analysis.stopping == "early" else "gaffke",
            threshold=analysis.thresholds[estimand],
            pairs=int(known[estimand].weight.sum()),
            missing_pairs=len(missing),
            estimate=rules.natural(estimand, total / weight) if weight else None,
            interval=in_unit(rules, estimand, *limits[place]) if weight else None,
            worst_case=in_unit(rules, estimand, *worst_cases[estimand]),
            p=tidy(p),
            adjusted_p=tidy(adjusted),
            verdict="confirmed" if adjusted <= analysis.alpha else "refuted" if refuted else verdict,
            borderline=bool(analysis.replicate_above < adjusted <= analysis.alpha),
            flips=flips(rules, estimand, gains, missing),
        )


def in_unit(rules: Rules, estimand: str, *gains: float) -> Interval:
    low, high = sorted(rules.natural(estimand, gain) for gain in gains)
    return low, high


def flips(rules: Rules, estimand: str, gains: Gains, missing: list[int]) -> int | None:
    """Pairs are flipped in scheduled order. None if it passes already, or would not with all of them."""

    def passes(count: int) -> bool:
        gain = gains.worst.copy()
        gain[0, missing[:count]] = gains.best[0, missing[:count]]
        return bool(rules.p(gain, gains.weight, rules.null(estimand))[0, -1] <= rules.alpha)

    if not missing or passes(0) or not passes(len(missing)):
        return None
    return bisect_left(range(len(missing)), True, key=passes)
