"""Applies a plan's frozen analysis to its campaign."""

from bisect import bisect_left

import numpy as np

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
    """A trial that has not ended is missing like any other, so a look at an unfinished campaign confirms no more."""
    rules, analysis, observed = pairing.rules, pairing.analysis, pairing.gains()
    needed = ~pairing.ended_as("stopped_early")
    ended = np.array([bool(a[0].row and b[0].row) for a, b in pairing.chains])
    known = {estimand: gains.only(~gains.missing) for estimand, gains in observed.items()}
    gapped = {estimand: gains for estimand, gains in observed.items() if gains.missing.any()}
    limits = rules.intervals([*known.values(), *gapped.values()])
    worst_cases = dict(zip([*known, *gapped], limits, strict=True))
    judgement, findings = rules.judge(observed), []
    for place, (estimand, gains) in enumerate(observed.items()):
        p, ungated, adjusted, refuted = (each[0, -1, place] for each in judgement)
        verdict: Verdict = "inconclusive" if ended.all() else "pending"
        if ungated <= analysis.alpha:
            verdict = "confirmed" if adjusted <= analysis.alpha else "blocked"
        total, _, weight = (rules.means(each).sum() for each in known[estimand])
        missing = np.flatnonzero(gains.missing & needed).tolist()
        findings.append(
            Finding(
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
                verdict="refuted" if refuted and verdict != "confirmed" else verdict,
                borderline=bool(analysis.replicate_above < adjusted <= analysis.alpha),
                flips=flips(rules, estimand, gains, missing),
            )
        )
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
        findings=findings,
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
