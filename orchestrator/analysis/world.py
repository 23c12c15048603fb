"""Made-up campaigns with a known truth, from stated rates or from a pilot's tasks."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from math import log
from statistics import fmean

import numpy as np

from orchestrator.analysis.inference import Values, gains
from orchestrator.analysis.pairing import measure, pairings, task_of
from orchestrator.analysis.statistics import Array
from orchestrator.errors import Refusal
from orchestrator.journal.fold import State
from orchestrator.plan.analysis import RATIO_LIMIT, Analysis

KINDS = 500  # of task, when rates are stated
SPREAD = 0.5


@dataclass(frozen=True)
class World:
    """Tasks are drawn from a pool of kinds. Each kind is in it twice, with the arms swapped, so neither is better."""

    success: Array  # by arm and kind
    lost: Array  # the same, for losing work, which is one way to fail
    shift: Array  # by kind: how far its log ratio of resources is from the average
    spread: float = SPREAD  # of a pair's log ratio within its task
    ratio: float = 1
    missing: float = 0
    breaks: float = 0  # the share of tasks at which the candidate always fails
    seconds: float | None = None  # for the agent, in each trial
    overhead: float = 0
    usd: float | None = None

    def moved(self, difference: float) -> "World":
        """With the candidate's rate of success changed by so much, spread over all tasks."""
        reference, candidate = self.success
        if difference:
            candidate = at_mean(candidate, min(max(candidate.mean() + difference, 0), 1))
        return replace(self, success=np.array([reference, candidate]))

    def broken(self, loss: float) -> "World":
        """With that rate lowered by so much, all on a few tasks."""
        return replace(self, breaks=min(loss / self.success[1].mean(), 1))

    def draw(self, rng: np.random.Generator, rows: int, tasks: int, size: int, estimands: Collection[str]) -> Values:
        kinds = rng.integers(len(self.shift), size=(rows, tasks, 1))
        luck = rng.random((2, rows, tasks, size))
        success = luck < self.success.take(kinds, axis=1)
        preserved = success | (luck < (1 - self.lost).take(kinds, axis=1))
        if self.breaks:
            success[1] &= rng.random(kinds.shape) >= self.breaks
        values: dict[str, Array] = {"success": success.astype(float), "preserved": preserved.astype(float)}
        if self.missing:
            gone = rng.random(luck.shape) < self.missing
            values["success"][gone] = values["preserved"][gone] = np.nan
        if len(estimands) > 2:
            logs = rng.standard_normal(luck.shape) * (self.spread / 2**0.5) - self.spread**2 / 4
            logs[1] += self.shift[kinds] + log(self.ratio)
            values |= dict.fromkeys(("seconds", "tokens", "usd"), np.exp(logs) * (self.seconds or 1))
        return {name: each.reshape(2, rows, -1) for name, each in values.items()}


def at_mean(rates: Array, mean: float) -> Array:
    """Scales the rates, or what they lack of 1, so that they have this mean."""
    now = float(rates.mean())
    if mean == now:
        return rates
    return rates * (mean / now) if mean < now else 1 - (1 - rates) * ((1 - mean) / (1 - now))


def both_ways(by_arm: Array) -> Array:
    return np.hstack([by_arm, by_arm[::-1]])


def stated(success: float, spread: float = SPREAD) -> World:
    """Tasks differ in difficulty with an SD of 1 on the logit scale, and in which arm they suit with an SD of 0.7."""
    hardness, suits, shift = np.random.default_rng(0).standard_normal((3, KINDS))
    logits = both_ways(hardness + np.outer([-0.35, 0.35], suits))
    centres = np.linspace(-12, 12, 97)[:, None, None]
    rates = min(1 / (1 + np.exp(-centres - logits)), key=lambda each: abs(each.mean() - success))
    rates = at_mean(rates, success)
    return World(rates, (1 - rates) / 10, np.hstack([shift, -shift]) * spread / 2, spread)


def piloted(pilot: State, analysis: Analysis) -> World:
    """A kind for each of the pilot's tasks under each of its conditions. No rate is taken to be perfect."""
    tasks, ratios = defaultdict(list), [name for name in analysis.thresholds if name.endswith("ratio")]
    for number, pairing in enumerate(pairings(pilot, analysis)):
        ran = ~pairing.ended_as("stopped_early", *analysis.exclusions)
        for (a, b), rows, counts in zip(pairing.chains, pairing.rows(), ran, strict=True):
            if counts and a[0].row and b[0].row:
                tasks[number, task_of(analysis, a[0].trial)].append(rows)
    ended = [row for pairs in tasks.values() for pair in pairs for row in pair]
    kinds = [measure(whole) for pairs in tasks.values() if (whole := [pair for pair in pairs if all(pair)])]
    if not kinds:
        raise Refusal("the pilot has no pair of judged trials; run it with two subjects or agents, or state the rates")
    judged = [row for row in ended if row]

    def rates(name: str) -> Array:
        seen = both_ways(np.array([(kind[name] == 1).mean(axis=(1, 2)) for kind in kinds]).T)
        return at_mean(seen, (seen.mean() * len(judged) + 0.5) / (len(judged) + 1))

    def logs(estimand: str) -> list[Array]:
        found = (gains(estimand, kind, 1) for kind in kinds)
        return [g.worst[(g.weight > 0) & ~g.missing] * log(RATIO_LIMIT) for g in found]

    def mean(field: str) -> float | None:
        known = [value for row in judged if (value := getattr(row, field)) is not None]
        return fmean(known) if known else None

    shift, spread = np.zeros(len(kinds)), SPREAD
    measured = [each for each in map(logs, ratios or ["seconds_ratio"]) if sum(map(len, each)) > 1]
    if noisiest := max(measured, key=lambda each: np.hstack(each).var(), default=None):
        centre = np.hstack(noisiest).mean()
        shift = np.array([each.mean() - centre if len(each) else 0 for each in noisiest])
        spread = float(np.hstack([each - each.mean() for each in noisiest if len(each)]).std())
    seconds = mean("agent_seconds")
    return World(
        success=rates("success"),
        lost=1 - rates("preserved"),
        shift=np.hstack([shift, -shift]),
        spread=spread,
        missing=1 - len(judged) / len(ended),
        seconds=seconds,
        overhead=max((mean("trial_seconds") or 0) - (seconds or 0), 0),
        usd=mean("usd"),
    )


def world_of(analysis: Analysis, pilot: State | None) -> World:
    """What the plan assumes comes before what the pilot showed. The assumed difference is not yet in it."""
    assume = analysis.assume
    if pilot:
        world = piloted(pilot, analysis)
    elif assume.success:
        world = stated(assume.success, SPREAD if assume.spread is None else assume.spread)
    else:
        raise Refusal("power needs a pilot or a rate of success; give --pilot DIR, or --success RATE")
    if assume.success:
        world = replace(world, success=at_mean(world.success, assume.success))
    if assume.preserved:
        world = replace(world, lost=at_mean(world.lost, 1 - assume.preserved))
    world = replace(
        world, **assume.model_dump(include={"ratio", "missing", "spread", "seconds", "usd"}, exclude_none=True)
    )
    if not 0 <= world.success.mean() + assume.difference <= 1 + 1e-9:
        raise Refusal(f"a rate of success of {world.success.mean():.3g} has no room for that difference; assume less")
    if len(analysis.thresholds) > 2 and not assume.ratio:
        raise Refusal("power needs the gain in efficiency that you expect; put a `ratio` in [analysis.assume]")
    if "restricted_seconds" in analysis.thresholds and not world.seconds:
        raise Refusal("power needs to know how long an agent takes; put `seconds` in [analysis.assume]")
    return world
