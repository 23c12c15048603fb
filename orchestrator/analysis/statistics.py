"""The statistical methods. Those that take arrays work along the last axis, so that a simulation is one call."""

from collections.abc import Callable, Sequence
from functools import cache
from math import comb, erfc, sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orchestrator.analysis.findings import Interval

Array = NDArray[np.float64]
RESAMPLES = 2000
Z = NormalDist().inv_cdf(0.975)
BETS = np.arange(0.025, 1, 0.05)
EXACT = 150  # values, above which Gaffke's test is approximated
ALLOWANCE = 1.15  # the approximation falls to about 0.9 of the exact p where a single loss outweighs the others
TINY = 1e-200


def wilson(successes: int, trials: int) -> Interval:
    centre = successes + Z**2 / 2
    margin = Z * sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    low, high = ((centre + sign * margin) / (trials + Z**2) for sign in (-1, 1))
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high


def bootstrap(differences: Sequence[float], seed: int) -> Interval | None:
    """Percentiles of the mean over resampled blocks. One difference a block keeps each pair together."""
    if len(differences) < 2:
        return None
    values, rng = np.asarray(differences), np.random.RandomState(seed)  # whose stream NumPy has frozen
    means = [values[rng.randint(len(values), size=(100, len(values)))].mean(axis=1) for _ in range(RESAMPLES // 100)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def tidy(value: float) -> float:
    """Without the last digits, in which one machine's logarithms differ from another's."""
    return float(f"{value:.9g}")


def limit(rejects: Callable[[Array], NDArray[np.bool_]], rows: int) -> Array:
    """Turns a test into lower confidence limits: for each row, the highest mean in [-1, 1] that it rejects."""
    low = np.full(rows, -1.0)
    for step in 0.5 ** np.arange(21):
        low += step * rejects(low + step)
    return low


def tango(wins: ArrayLike, losses: ArrayLike, pairs: ArrayLike, null: ArrayLike) -> Array:
    """Tango's score statistic for a paired difference of proportions."""
    w, x, n, d = map(np.asarray, (wins, losses, pairs, null))
    b = (2 * n - w + x) * d - w - x
    q = (np.sqrt(np.maximum(b * b + 8 * n * x * d * (1 - d), 0)) - b) / (4 * n)
    return np.asarray((w - x - n * d) / np.sqrt(np.maximum(n * (2 * q + d * (1 - d)), TINY)))


@cache
def score_interval(wins: int, losses: int, pairs: int, z: float = Z) -> Interval:
    low, high = limit(lambda null: tango([wins, losses], [losses, wins], pairs, null) >= z, 2)
    return float(low), -float(high)


def gaffke(stakes: Array) -> Array:
    """For each row, the p-value of Gaffke's test that independent values, none below -1, have a mean above 0.

    It is the chance that they and one more -1 sum to at most 0, when each is weighted by an exponential variable.
    """
    values = np.column_stack([np.full(len(stakes), -1.0), stakes])
    return race(values) if stakes.shape[1] <= EXACT else saddlepoint(values)


def race(values: Array) -> Array:
    """Exactly, in quadratic time: the losses and the gains are two queues of clocks, of which one rings at a time."""
    ordered = np.sort(values).T.copy()
    m, n = (ordered < 0).sum(axis=0).max(), (ordered > 0).sum(axis=0).max()
    losses, gains = np.maximum(-ordered[:m], TINY), np.maximum(ordered[len(ordered) - n :], TINY)
    outlast = np.vstack([np.zeros(len(values)), np.ones((m, len(values)))])  # by the number of losses left
    for left in range(2, m + n + 1):
        first, end = max(1, left - n), min(m + 1, left)
        loss, gain = losses[first - 1 : end - 1], gains[n - left + first : n - left + end]
        outlast[first:end] = (loss * outlast[first:end] + gain * outlast[first - 1 : end - 1]) / (loss + gain)
    return np.asarray(outlast[m])


def saddlepoint(values: Array) -> Array:
    """By Lugannani and Rice's formula, in linear time, and erring upwards. About a half or more is given as 1."""
    tilt, moving = np.zeros(len(values)), np.flatnonzero(values.sum(axis=1) > 1e-3)
    for _ in range(100):  # Newton's method, kept short of the pole at 1
        if not moving.size:
            break
        rows, old = values[moving], tilt[moving]
        terms = rows / (1 + old[:, None] * rows)
        tilt[moving] = np.minimum(old + terms.sum(axis=1) / np.einsum("ij,ij->i", terms, terms), (3 + old) / 4)
        moving = moving[np.abs(tilt[moving] - old) > 1e-3 * (1 - old) * old]
    tilted = tilt[:, None] * values
    w = np.sqrt(np.maximum(2 * np.log1p(tilted).sum(axis=1), 1e-4))
    u = np.maximum(np.linalg.norm(tilted / (1 + tilted), axis=1), 1e-2)
    p = np.vectorize(erfc)(w / sqrt(2)) / 2 + np.exp(-w * w / 2) / sqrt(2 * np.pi) * (1 / u - 1 / w)
    return np.where(w > 0.1, np.clip(ALLOWANCE * p, 0, 1), 1.0)


def rate_intervals(rates: Array) -> list[Interval]:
    """For each row of independent values in [0, 1], Gaffke's 95% interval for their mean."""
    values = np.vstack([2 * rates - 1, 1 - 2 * rates])
    lows = limit(lambda null: gaffke((values - null[:, None]) / (1 + null[:, None])) <= 0.025, len(values))
    return [((1 + low) / 2, (1 - high) / 2) for low, high in lows.reshape(2, -1).T.tolist()]


def betting(stakes: Array, looks: Sequence[int]) -> Array:
    """For the same hypothesis, p-values after so many values that stay valid at whichever look one stops."""
    starts, used = [0, *looks[:-1]], stakes[:, : looks[-1]]
    wealth = sum(
        np.exp(np.minimum(np.add.reduceat(np.log1p(bet * used), starts, axis=1).cumsum(axis=1), 600)) for bet in BETS
    )
    return np.asarray(1 / np.maximum.accumulate(np.maximum(wealth / len(BETS), 1), axis=1))


def t_interval(values: Sequence[float] | Array) -> Interval | None:
    """Student's 95% interval for a mean. There is none where the values do not vary."""
    if len(values) < 2 or np.ptp(values) < 1e-12:
        return None
    from scipy.special import stdtrit

    mean, half = np.mean(values), stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / sqrt(len(values))
    return tidy(mean - half), tidy(mean + half)


def adjust(p: Array, policy: str) -> Array:
    """Holm's or Benjamini and Hochberg's adjusted p-values."""
    order, ranks = np.argsort(p), np.arange(1, p.shape[-1] + 1)
    ordered = np.take_along_axis(p, order, -1)
    if policy == "holm":
        adjusted = np.maximum.accumulate(ordered * ranks[::-1], axis=-1)
    else:
        adjusted = np.minimum.accumulate((ordered * len(ranks) / ranks)[..., ::-1], axis=-1)[..., ::-1]
    return np.take_along_axis(np.minimum(adjusted, 1.0), np.argsort(order), -1)


@cache
def pass_all(successes: int, tries: int, k: int) -> float:
    """The unbiased estimate of the chance that k tries all succeed."""
    return comb(successes, k) / comb(tries, k)


def pass_any(successes: int, tries: int, k: int) -> float:
    return 1 - pass_all(tries - successes, tries, k)
