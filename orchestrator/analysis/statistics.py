"""Descriptive 95% intervals. Neither allows for clustering, multiple comparisons or early stopping."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

Interval = tuple[float, float]
RESAMPLES = 2000
Z = NormalDist().inv_cdf(0.975)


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
