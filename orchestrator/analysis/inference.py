"""The frozen analysis, on arrays with a row for each campaign: a report has one row, and a simulation thousands.

Every hypothesis is put as a mean gain. A pair's gain lies in [-1, 1], and is higher when the candidate does better.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import log10
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.analysis.statistics import Array, adjust, betting, gaffke, limit, tidy
from orchestrator.plan.analysis import RATIO_LIMIT, Analysis

GATES = ("success", "preserved")
MAX_LOOKS = 64
Values = Mapping[str, Array]  # by what was measured: arm, row, pair. NaN is unknown


class Gains(NamedTuple):
    """By row and pair. `worst` and `best` differ where something is unknown, and are 0 where `weight` is."""

    worst: Array
    best: Array
    weight: Array  # 1 if the estimand covers the pair, and else 0

    @property
    def missing(self) -> NDArray[np.bool_]:
        return np.asarray(self.worst != self.best)

    def only(self, kept: NDArray[np.bool_]) -> "Gains":
        return Gains(*(each * kept for each in self))


def between(reference: Array, candidate: Array) -> Gains:
    """Of scores in [0, 1]."""
    worst, best = np.fmax(candidate, 0) - np.fmin(reference, 1), np.fmin(candidate, 1) - np.fmax(reference, 0)
    return Gains(worst, best, np.ones_like(worst))


def gains(estimand: str, values: Values, timeout: float) -> Gains:
    success = values["success"]
    if estimand in GATES:
        return between(*values[estimand])
    if estimand == "restricted_seconds":
        return between(*np.where(success == 0, 0, success * np.maximum(1 - values["seconds"] / timeout, 0)))
    reference, candidate = np.maximum(values[estimand.removesuffix("_ratio")] * success, 1e-12)
    gain, weight = np.clip(np.log10(reference / candidate) / log10(RATIO_LIMIT), -1, 1), (success != 0).all(axis=0)
    return Gains(np.fmax(gain, -1) * weight, np.fmin(gain, 1) * weight, weight.astype(float))


def choose_looks(rounds: Sequence[int]) -> list[int]:
    """Of the numbers of units at which a round ends, the last and others at even steps before it."""
    return list(rounds[:: -1 - (len(rounds) - 1) // MAX_LOOKS][::-1])


class Judgement(NamedTuple):
    """By row, look and estimand."""

    p: Array
    ungated: Array  # adjusted for all else
    adjusted: Array
    refuted: NDArray[np.bool_]


@dataclass(frozen=True)
class Rules:
    analysis: Analysis
    timeout: float
    questions: int  # which share alpha equally
    sizes: Sequence[int]  # the pairs in each unit
    looks: Sequence[int]

    @property
    def alpha(self) -> float:
        return self.analysis.alpha / self.questions

    def null(self, estimand: str) -> float:
        """Its threshold, as a gain."""
        threshold = self.analysis.thresholds[estimand]
        if estimand.endswith("ratio"):
            return -log10(threshold) / log10(RATIO_LIMIT)
        return threshold if estimand in GATES else -threshold / self.timeout

    def natural(self, estimand: str, gain: float) -> float:
        if estimand.endswith("ratio"):
            return tidy(RATIO_LIMIT**-gain)
        return tidy(gain if estimand in GATES else 0 - gain * self.timeout)

    def means(self, by_pair: Array) -> Array:
        if len(self.sizes) == by_pair.shape[1]:
            return by_pair
        return np.asarray(np.add.reduceat(by_pair, np.cumsum([0, *self.sizes[:-1]]), axis=1) / self.sizes)

    def test(self, gain: Array, weight: Array, null: Array | float) -> Array:
        """By row and look, the p-value for a mean gain above `null`. It takes the units' means."""
        stakes = (gain - null * weight) / (1 + null)
        return betting(stakes, self.looks) if self.analysis.stopping == "early" else gaffke(stakes)[:, None]

    def p(self, gain: Array, weight: Array, null: float) -> Array:
        return self.test(self.means(gain), self.means(weight), null)

    def intervals(self, of: Sequence[Gains]) -> Array:
        """By row, one after another, the lower limit of the worst case and the upper limit of the best."""
        worst, best, weights = map(np.vstack, zip(*of, strict=True))
        gain, weight = self.means(np.vstack([worst, -best])), self.means(np.vstack([weights, weights]))
        lows = limit(lambda null: self.test(gain, weight, null[:, None])[:, -1] <= self.alpha, len(gain))
        return np.asarray(lows.reshape(2, -1).T * [1, -1])

    def judge(self, of: Mapping[str, Gains], refute: bool = True) -> Judgement:
        """Both gates must pass, each at the whole alpha. Only then do the other estimands share it."""
        p = np.stack([self.p(each.worst, each.weight, self.null(name)) for name, each in of.items()], axis=-1)
        ungated = np.concatenate([p[..., :2], adjust(p[..., 2:], self.analysis.multiplicity)], axis=-1)
        ungated = np.minimum(ungated * self.questions, 1)
        against = np.ones_like(p)
        if refute:
            against = np.stack([self.p(-each.best, each.weight, -self.null(name)) for name, each in of.items()], -1)
        adjusted = np.maximum(ungated, ungated[..., :2].max(axis=-1, keepdims=True))
        return Judgement(p, ungated, adjusted, against <= self.alpha / len(of))

    def answered(self, judgement: Judgement) -> NDArray[np.bool_]:
        """By row and look. Stopping the moment that a finding is confirmed would always leave it borderline."""
        analysis = self.analysis
        enough = min(analysis.alpha, (not analysis.replicates and analysis.replicate_above) or 1)
        settled = (judgement.adjusted <= enough) | judgement.refuted
        return np.asarray(settled.all(axis=-1) | judgement.refuted[..., :2].any(axis=-1))
