"""The tests on which a verdict rests. They work along an array's last axis, so that a simulation is one call."""

from collections.abc import Callable, Sequence
from math import erfc, sqrt

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
BETS = np.arange(0.025, 1, 0.05)
RUN = 32  # factors that share one logarithm, which is slow. Each is from 1/40 to 2**21, so their product is a float
EXACT = 150  # values, above which Gaffke's test is approximated
ALLOWANCE = 1.15  # the approximation falls to about 0.9 of the exact p where a single loss outweighs the others
TINY = 1e-200


def tidy(value: float) -> float:
    """Without the last digits, in which one machine's logarithms differ from another's."""
    return float(f"{value:.9g}")


def limit(rejects: Callable[[Array], NDArray[np.bool_]], rows: int) -> Array:
    """Turns a test into lower confidence limits: for each row, the highest mean in [-1, 1] that it rejects."""
    low = np.full(rows, -1.0)
    for step in 0.5 ** np.arange(21):
        low += step * rejects(low + step)
    return low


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


def betting(stakes: Array, looks: Sequence[int]) -> Array:
    """For the same hypothesis, p-values after so many values that stay valid at whichever look one stops."""
    ends = np.array(sorted({*looks, *range(RUN, looks[-1], RUN)}))
    starts, seen, used = np.append(0, ends[:-1]), ends.searchsorted(looks), stakes[:, : looks[-1]]
    logs = (np.log(np.multiply.reduceat(1 + bet * used, starts, axis=1)).cumsum(axis=1)[:, seen] for bet in BETS)
    wealth = sum(np.exp(np.minimum(each, 600)) for each in logs)
    return np.asarray(1 / np.maximum.accumulate(np.maximum(wealth / len(BETS), 1), axis=1))


def adjust(p: Array, policy: str) -> Array:
    """Holm's or Benjamini and Hochberg's adjusted p-values."""
    order, ranks = np.argsort(p), np.arange(1, p.shape[-1] + 1)
    ordered = np.take_along_axis(p, order, -1)
    if policy == "holm":
        adjusted = np.maximum.accumulate(ordered * ranks[::-1], axis=-1)
    else:
        adjusted = np.minimum.accumulate((ordered * len(ranks) / ranks)[..., ::-1], axis=-1)[..., ::-1]
    return np.take_along_axis(np.minimum(adjusted, 1.0), np.argsort(order), -1)
