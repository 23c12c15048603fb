"""Applies a plan's frozen analysis to its campaign."""

from bisect import bisect_left

import numpy as np

from orchestrator.analysis.findings import Confirmation, Finding, Interval, Question, Verdict
from orchestrator.analysis.inference import GATES, Gains, Rules
from orchestrator.analysis.pairing import Pairing, pairings
from orchestrator.journal.fold import State


def confirm(state: State) -> Confirmation | None:
    if not (analysis := state.plan.manifest.analysis):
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
    judgement, findings = rules.judge(observed), []
    for (estimand, gains), *figures in zip(observed.items(), *(each[0, -1] for each in judgement), strict=True):
        p, ungated, adjusted, refuted = figures
        verdict: Verdict = "inconclusive" if ended.all() else "pending"
        if ungated <= analysis.alpha:
            verdict = "confirmed" if adjusted <= analysis.alpha else "blocked"
        missing = gains.worst != gains.best
        known = gains.only(~missing)
        weight = rules.means(known.weight).sum()
        both = Gains(*map(np.vstack, zip(gains, known, strict=True))) if missing.any() else gains
        limits = [in_unit(rules, estimand, *row) for row in rules.intervals(both)]
        findings.append(
            Finding(
                estimand=estimand,
                gate=estimand in GATES,
                method="betting" if analysis.stopping == "early" else "gaffke",
                threshold=analysis.thresholds[estimand],
                pairs=int(known.weight.sum()),
                missing_pairs=int((missing & needed).sum()),
                estimate=rules.natural(estimand, rules.means(known.worst).sum() / weight) if weight else None,
                interval=limits[-1] if weight else None,
                worst_case=limits[0],
                p=float(p),
                adjusted_p=float(adjusted),
                verdict="refuted" if refuted and verdict != "confirmed" else verdict,
                borderline=bool(analysis.replicate_above < adjusted <= analysis.alpha),
                flips=flips(rules, estimand, gains, np.flatnonzero(missing & needed).tolist()),
            )
        )
    return Question(
        factors=pairing.factors,
        reference=pairing.state.plan.manifest.arms[0],
        candidate=pairing.candidate,
        units=int((rules.means((ended & needed)[None].astype(float)) == 1).sum()),
        planned_units=len(rules.sizes),
        excluded_pairs=int(pairing.ended_as(*analysis.exclusions).sum()),
        stopped_early=not needed.all(),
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

    count = bisect_left(range(len(missing) + 1), True, key=passes)
    return count if 0 < count <= len(missing) else None
