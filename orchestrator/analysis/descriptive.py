"""Estimates and 95% intervals that describe a campaign. No verdict rests on them, so a plan does not freeze them."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import comb, fsum, sqrt
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import ArrayLike, NDArray

from orchestrator.analysis.findings import Interval
from orchestrator.analysis.statistics import TINY, Array, gaffke, limit, tidy

RESAMPLES = 2000
PERCENTILES = np.linspace(0, 1, RESAMPLES)  # of the sorted resamples
Z = NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> Interval:
    centre = successes + Z**2 / 2
    margin = Z * sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    low, high = ((centre + sign * margin) / (trials + Z**2) for sign in (-1, 1))
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high


def resamples(size: int, seed: int) -> Iterator[NDArray[np.int_]]:
    """Rows of places among so many values, in batches that bound the memory."""
    rng = np.random.RandomState(seed)  # whose stream NumPy has frozen
    return (rng.randint(size, size=(100, size)) for _ in range(RESAMPLES // 100))


@cache
def small_resamples(size: int, seed: int) -> list[NDArray[np.int_]]:
    """The same in one batch, which a campaign of many small conditions uses thousands of times."""
    return [np.vstack(list(resamples(size, seed)))]


def bootstrap(differences: Sequence[float], seed: int) -> Interval | None:
    """Percentiles of the mean over resampled blocks. One difference a block keeps each pair together."""
    if len(differences) < 2:
        return None
    values, draw = np.asarray(differences, float), small_resamples if len(differences) <= 50 else resamples
    means = np.concatenate([values.take(places).mean(axis=1) for places in draw(len(values), seed)])
    low, high = np.interp([0.025, 0.975], PERCENTILES, np.sort(means))
    return float(low), float(high)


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


def rate_intervals(rates: Array) -> list[Interval]:
    """For each row of independent values in [0, 1], Gaffke's 95% interval for their mean."""
    values = np.vstack([2 * rates - 1, 1 - 2 * rates])
    lows = limit(lambda null: gaffke((values - null[:, None]) / (1 + null[:, None])) <= 0.025, len(values))
    return [((1 + low) / 2, (1 - high) / 2) for low, high in lows.reshape(2, -1).T.tolist()]


def t_interval(values: Sequence[float] | Array) -> Interval | None:
    """Student's 95% interval for a mean. There is none where the values do not vary."""
    if (n := len(values)) < 2 or max(values) - min(values) < 1e-12:
        return None
    from scipy.special import stdtrit  # slow to load

    mean = fmean(values)
    half = stdtrit(n - 1, 0.975) * sqrt(fsum((value - mean) ** 2 for value in values) / (n - 1) / n)
    return tidy(mean - half), tidy(mean + half)


@cache
def pass_all(successes: int, tries: int, k: int) -> float:
    """The unbiased estimate of the chance that k tries all succeed."""
    return comb(successes, k) / comb(tries, k)


def pass_any(successes: int, tries: int, k: int) -> float:
    return 1 - pass_all(tries - successes, tries, k)
