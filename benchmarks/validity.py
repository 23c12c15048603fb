"""Measures the confirmatory analysis's error rates where the truth is exactly at a threshold. See docs/analysis.md."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np

from orchestrator.analysis.inference import GATES, Gains, Rules, Values, choose_looks, gains
from orchestrator.analysis.statistics import Array, Z, t_interval, tango
from orchestrator.plan.analysis import Analysis

REPLICATIONS, SEED, TIMEOUT = 20_000, 7, 120
EFFICIENCY = {"restricted_seconds": 9, "seconds_ratio": 0.9, "tokens_ratio": 0.9, "usd_ratio": 0.9}
Rng = np.random.Generator
Draw = Callable[[Rng, int, list[int]], Values]


def by_task(rng: Rng, rows: int, sizes: list[int]) -> Array:
    """A uniform value that a task's pairs share."""
    return np.repeat(rng.random((rows, len(sizes))), sizes, axis=1)


def outcomes(reference: Callable[[Array], Array | float], loss: float = 0.1) -> Draw:
    """The reference's rate is a function of how far the campaign has got, and the candidate's is `loss` below it."""

    def draw(rng: Rng, rows: int, sizes: list[int]) -> Values:
        rates = reference(np.linspace(0, 1, sum(sizes))) - np.array([0, loss])[:, None, None]
        return {"success": (rng.random((2, rows, sum(sizes))) < rates).astype(float)}

    return draw


def opposed(rng: Rng, rows: int, sizes: list[int]) -> Values:
    wins = rng.random((rows, sum(sizes))) < 0.45
    return {"success": np.array([~wins, wins], float)}


def suite(rng: Rng, rows: int, sizes: list[int]) -> Values:
    rates = np.array([[1, 1, 0.9, 0.5, 0.2], [1, 0.4, 1, 0.7, 0]])[:, None, np.arange(sum(sizes)) % 5]
    return {"success": (rng.random((2, rows, sum(sizes))) < rates).astype(float)}


def sessions(rng: Rng, rows: int, sizes: list[int]) -> Values:
    """Both arms share a session's luck, for ten pairs at a time."""
    rates = 0.5 + by_task(rng, rows, [10] * (sum(sizes) // 10)) / 2 - np.array([0, 0.1])[:, None, None]
    return {"success": (rng.random(rates.shape) < rates).astype(float)}


def breaks(rng: Rng, rows: int, sizes: list[int]) -> Values:
    success = outcomes(lambda _: 0.99, 0)(rng, rows, sizes)["success"]
    success[1] *= by_task(rng, rows, sizes) >= 0.1 / 0.99
    return {"success": success}


def suited(rng: Rng, rows: int, sizes: list[int]) -> Values:
    rates = np.array([0.6 + 0.4 * by_task(rng, rows, sizes), 0.4 + 0.6 * by_task(rng, rows, sizes)])
    return {"success": (rng.random(rates.shape) < rates).astype(float)}


def hidden(rng: Rng, rows: int, sizes: list[int]) -> Values:
    success = outcomes(lambda _: 0.95)(rng, rows, sizes)["success"]
    success[1][(success[1] == 0) & (rng.random(success[1].shape) < 0.5)] = np.nan
    return {"success": success}


def skewed_times(rng: Rng, rows: int, sizes: list[int]) -> Values:
    """Ten seconds faster in the nine tenths of trials that succeed."""
    seconds = np.minimum(rng.lognormal(2.5, 1, (2, rows, sum(sizes))), 100) + np.array([20, 10])[:, None, None]
    return {**outcomes(lambda _: 0.9, 0)(rng, rows, sizes), "seconds": seconds}


def quits(rng: Rng, rows: int, sizes: list[int]) -> Values:
    """Takes 20 s against 34, but gives up on one task in twenty."""
    tries = by_task(rng, rows, sizes) >= 0.05
    seconds = rng.uniform(-5, 5, (2, *tries.shape)) + np.array([34, 20])[:, None, None]
    return {"success": np.array([np.ones_like(tries), tries], float), "seconds": seconds}


def ratios(noise: float, blow_ups: float = 0, missing: bool = False) -> Draw:
    """A share of tasks takes eight times as much. Each resource has its own luck."""

    def draw(rng: Rng, rows: int, sizes: list[int]) -> Values:
        values = dict(outcomes(lambda _: 1.0, 0)(rng, rows, sizes))
        for name in ("seconds", "tokens", "usd"):
            blown = by_task(rng, rows, sizes) < blow_ups
            logs = log(0.9) + log(8) * (blown - blow_ups) + noise * rng.uniform(-(3**0.5), 3**0.5, blown.shape)
            values[name] = np.array([np.ones_like(logs), np.where(blown & missing, np.nan, np.exp(logs))])
        return values | {"preserved": values["success"]}

    return draw


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Draw
    sizes: list[int]
    estimand: str = "success"
    in_round: int = 1


SCENARIOS = [
    Scenario("ties: 35 pairs, the reference flawless", outcomes(lambda _: 1.0), [1] * 35),
    Scenario("ties: 36 pairs", outcomes(lambda _: 1.0), [1] * 36),
    Scenario("no ties: 20 pairs", opposed, [1] * 20),
    Scenario("rare failures: 100 pairs at 99%", outcomes(lambda _: 0.99), [1] * 100),
    Scenario("common failures: 600 pairs at 70%", outcomes(lambda _: 0.7), [1] * 600),
    Scenario("unlike tasks: a suite of 5, 30 times", suite, [1] * 150, in_round=5),
    Scenario("drift: 200 pairs, from 100% to 50%", outcomes(lambda time: 1 - time / 2), [1] * 200),
    Scenario("drift: 20 sessions of 10 pairs", sessions, [1] * 200, in_round=10),
    Scenario("clustering: 60 tasks of 10, each suiting an arm", suited, [10] * 60),
    Scenario("clustering: 40 tasks of 10, a tenth broken", breaks, [10] * 40),
    Scenario("clustering: 60 tasks of 1 to 20, a tenth broken", breaks, [1, 4, 20] * 20),
    Scenario("missingness: half the candidate's failures", hidden, [1] * 200),
    Scenario("skew: lognormal times, 200 pairs", skewed_times, [1] * 200, "restricted_seconds"),
    Scenario("skew: quits on 5% of 40 tasks", quits, [5] * 40, "restricted_seconds"),
    Scenario("symmetric ratios, 200 pairs", ratios(0.8), [1] * 200, "tokens_ratio"),
    Scenario("skew: 5% of 40 tasks take 8 times the tokens", ratios(0.1, 0.05), [5] * 40, "tokens_ratio"),
    Scenario("missingness: the same, and those go unmeasured", ratios(0.1, 0.05, True), [5] * 40, "tokens_ratio"),
]


class Rates(NamedTuple):
    false_positives: float
    coverage: float


def rules_for(sizes: list[int], stopping: str, in_round: int = 1, questions: int = 1) -> Rules:
    analysis = Analysis.model_validate(
        {"scope": "these_tasks", "margin": 0.1, "efficiency": EFFICIENCY, "stopping": stopping}
    )
    return Rules(analysis, TIMEOUT, questions, sizes, choose_looks(range(in_round, len(sizes) + 1, in_round)))


def batches(scenario: Scenario, rows: int) -> Iterator[Gains]:
    rng = np.random.default_rng(SEED)
    for _ in range(rows // 500):
        yield gains(scenario.estimand, scenario.draw(rng, 500, scenario.sizes), TIMEOUT)


def rates(scenario: Scenario, stopping: str, rows: int = REPLICATIONS) -> Rates:
    """An interval leaves the truth out exactly when one of the two tests rejects it, at any look."""
    rules = rules_for(scenario.sizes, stopping, scenario.in_round)
    null, above, outside = rules.null(scenario.estimand), 0, 0
    for each in batches(scenario, rows):
        high = rules.p(each.worst, each.weight, null)[:, -1] <= rules.alpha
        low = rules.p(-each.best, each.weight, -null)[:, -1] <= rules.alpha
        above, outside = above + int(high.sum()), outside + int((high | low).sum())
    return Rates(above / rows, 1 - outside / rows)


def usual(scenario: Scenario, rows: int = REPLICATIONS) -> float:
    """False positives of Tango's test on the known pairs, or of a t test on the units' known means."""
    rules, passed = rules_for(scenario.sizes, "fixed"), 0
    null = rules.null(scenario.estimand)
    for each in batches(scenario, rows):
        known = each.only(~each.missing)
        if scenario.estimand in GATES:
            counts = ((known.worst == sign).sum(axis=1) for sign in (1, -1))
            passed += int((tango(next(counts), next(counts), known.weight.sum(axis=1), null) >= Z).sum())
            continue
        for gain, weight in zip(rules.means(known.worst), rules.means(known.weight), strict=True):
            passed += bool((bounds := t_interval(gain[weight > 0] / weight[weight > 0])) and bounds[0] > null)
    return passed / rows


def family(stopping: str, rows: int = REPLICATIONS) -> float:
    """How often any of three ratios is falsely confirmed, under either of two conditions, when the gates pass."""
    rng, rules, wrong = np.random.default_rng(SEED), rules_for([1] * 200, stopping, questions=2), 0
    for _ in range(rows // 250):
        values = ratios(1.2)(rng, 500, [1] * 200)
        names = (name for name in rules.analysis.thresholds if name != "restricted_seconds")
        adjusted = rules.judge({name: gains(name, values, TIMEOUT) for name in names}, refute=False).adjusted[:, -1]
        wrong += int((adjusted[:, 2:] <= rules.analysis.alpha).reshape(250, -1).any(axis=1).sum())
    return wrong / rows


def main() -> None:
    print("| Truth at the threshold | Fixed | Coverage | Early | Coverage | Tango or t |\n|---|---|---|---|---|---|")
    for scenario in SCENARIOS:
        figures = (*rates(scenario, "fixed"), *rates(scenario, "early"), usual(scenario))
        print(f"| {scenario.name} | {' | '.join(f'{100 * each:.1f}' for each in figures)} |", flush=True)
    fixed, early = (100 * family(stopping) for stopping in ("fixed", "early"))
    print(f"| multiplicity: any of 3 ratios under 2 conditions | {fixed:.1f} | | {early:.1f} | | |")


if __name__ == "__main__":
    main()
