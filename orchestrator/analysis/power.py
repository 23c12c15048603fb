"""How many trials a frozen analysis needs, found by running it on made-up campaigns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, log

import numpy as np

from orchestrator.analysis.findings import Interval
from orchestrator.analysis.inference import Rules, choose_looks, gains
from orchestrator.analysis.statistics import wilson
from orchestrator.analysis.wording import count
from orchestrator.analysis.world import World, at_mean
from orchestrator.plan.analysis import Analysis
from orchestrator.plan.manifest import MAX_TRIALS

REPLICATIONS = 2000
SKETCH = 250  # replications for a point of a curve
AT_ONCE = 30_000  # pairs, so that the arrays stay in the processor's cache
REPETITIONS = (1, 3, 10)


@dataclass(frozen=True)
class Setting:
    """All that power depends on, besides the truth and the size."""

    analysis: Analysis
    tasks: int | None
    timeout: float = 120
    arms: int = 2
    conditions: int = 1
    parallel: int = 1
    seed: int = 0
    tasks_in_round: int = 1  # where variants are the clusters, a round has one of each workflow

    @property
    def questions(self) -> int:
        return self.conditions * (self.arms - 1)

    @property
    def most_pairs(self) -> int:
        return MAX_TRIALS // (self.arms * self.conditions)

    @property
    def fewest_units(self) -> int:
        """With fewer, a candidate that fails on a margin's share of them would too often meet none of those.

        So ties cannot confirm. A candidate that is truly better can do with fewer.
        """
        if self.analysis.assume.difference > 0:
            return 1
        margin = -max(self.analysis.thresholds[gate] for gate in ("success", "preserved"))
        return ceil(log(self.analysis.alpha / self.questions) / log(1 - margin))

    def rules(self, tasks: int, repetitions: int) -> Rules:
        sizes = [repetitions] * tasks if self.analysis.clustered else [1] * (tasks * repetitions)
        step = self.tasks_in_round if self.analysis.clustered else tasks
        looks = choose_looks([*range(step, len(sizes), step), len(sizes)])
        return Rules(self.analysis, self.timeout, self.questions, sizes, looks)


@dataclass(frozen=True)
class Design:
    tasks: int
    repetitions: int  # pairs for each task
    power: float  # the chance that all of one question's hypotheses are confirmed
    power_interval: Interval
    trials: int
    expected_trials: float  # fewer, if it can stop early
    hours: float | None  # for the whole schedule
    usd: float | None


@dataclass(frozen=True)
class Power:
    analysis: Analysis
    assumed: dict[str, float | None]
    tasks: int | None  # those at hand
    fewest_tasks: int | None  # below which no number of repetitions will do
    with_these_tasks: Design | None
    with_other_tasks: list[Design]
    recommended: Design | None
    scenarios: dict[str, float]  # for that design, the chance of confirming under other truths
    curves: dict[str, list[tuple[int, float]]]  # power by tasks; or by repetitions, if the tasks are fixed


def simulate(setting: Setting, world: World, tasks: int, repetitions: int, rows: int = REPLICATIONS) -> Design:
    """On a fixed suite each pair gets a task of its own, which varies a little more than any one suite does.

    No campaign stops for a refutation here: that hardly happens under a truth that can be confirmed.
    """
    rules, analysis, rng = setting.rules(tasks, repetitions), setting.analysis, np.random.default_rng(setting.seed)
    early, pairs, confirmed, used = analysis.stopping == "early", tasks * repetitions, 0, 0.0
    shares, chunk = np.array(rules.looks if early else rules.looks[-1:]) / len(rules.sizes), AT_ONCE // pairs
    for done in range(0, rows, chunk):
        values = world.draw(rng, min(chunk, rows - done), len(rules.sizes), rules.sizes[0], analysis.thresholds)
        judgement = rules.judge(
            {name: gains(name, values, rules.timeout) for name in analysis.thresholds}, refute=False
        )
        stops = rules.answered(judgement)
        stops[:, -1] = True
        at = stops.argmax(axis=1)
        confirmed += int((judgement.adjusted[np.arange(len(at)), at] <= analysis.alpha).all(axis=1).sum())
        used += shares[at].sum()
    trials = pairs * setting.arms * setting.conditions
    return Design(
        tasks=tasks,
        repetitions=repetitions,
        power=confirmed / rows,
        power_interval=wilson(confirmed, rows),
        trials=trials,
        expected_trials=float(trials * used / rows),
        hours=world.seconds and trials * (world.seconds + world.overhead) / setting.parallel / 3600,
        usd=None if world.usd is None else trials * world.usd,
    )


def smallest(
    run: Callable[[int, int], Design], least: int, most: int, target: float
) -> tuple[Design | None, list[tuple[int, float]]]:
    """The least size, to within 5%, at which the lower Monte Carlo limit meets the target; and a rough curve."""
    curve: list[tuple[int, float]] = []
    size = least
    while size <= most and not (curve and curve[-1][1] > (1 + target) / 2):
        curve.append((size, run(size, SKETCH).power))
        size = max(size + 1, min(round(size * (2 if curve[-1][1] < 0.2 else 1.4)), most))
    if not curve or curve[-1][1] < target - 0.05:
        return None, curve
    sizes, powers = zip(*curve, strict=True)
    size = round(np.interp(target + 0.02, np.maximum.accumulate(powers), sizes))
    found, failed = None, False
    while least <= size <= most and not (found and failed):
        if (design := run(size, REPLICATIONS)).power_interval[0] >= target:
            found, size = design, size - max(1, size // 20)
        else:
            failed, size = True, max(size + 1, min(size + size // 20, most))
    return found, curve


def stress(setting: Setting, world: World, design: Design) -> dict[str, float]:
    margin, difference = setting.analysis.margin, setting.analysis.assume.difference
    twice = at_mean(world.success, max(2 * world.success.mean() - 1, world.success.mean() / 2))
    worse = replace(world, success=twice, lost=np.minimum(2 * world.lost, 1))
    truths = {
        "twice_the_failures": worse.moved(difference),
        "worse_by_half_the_margin": world.broken(margin / 2),
        "worse_by_the_margin": world.moved(-margin),
    }
    if setting.analysis.clustered:
        truths["breaks_the_margin_of_tasks"] = world.broken(margin)
    return {name: simulate(setting, truth, design.tasks, design.repetitions).power for name, truth in truths.items()}


def power(setting: Setting, world: World) -> Power:
    analysis, fewest, most = setting.analysis, setting.fewest_units, setting.most_pairs
    truth, curves, own, others = world.moved(analysis.assume.difference), {}, None, []
    tasks = setting.tasks or (0 if analysis.clustered else 1)
    if tasks >= (fewest if analysis.clustered else 1):
        least = 1 if analysis.clustered else ceil(fewest / tasks)
        own, curve = smallest(
            lambda n, rows: simulate(setting, truth, tasks, n, rows), least, most // tasks, analysis.power
        )
        if not analysis.clustered:
            curves[count(tasks, "task")] = curve
    for each in REPETITIONS if analysis.clustered else ():

        def run(n: int, rows: int, each: int = each) -> Design:
            return simulate(setting, truth, n, each, rows)

        design, curves[f"{each} for each task"] = smallest(run, fewest, most // each, analysis.power)
        others += [design] if design else []
    recommended = own or min(others, key=lambda design: design.trials, default=None)
    return Power(
        analysis=analysis,
        assumed={
            "success": float(world.success.mean()),
            "preserved": 1 - float(np.minimum(world.lost, 1 - world.success).mean()),
            "difference": analysis.assume.difference,
            "missing": world.missing,
            "ratio": analysis.assume.ratio,
            "spread": world.spread if analysis.assume.ratio else None,
            "seconds": world.seconds,
            "usd": world.usd,
        },
        tasks=setting.tasks,
        fewest_tasks=fewest if analysis.clustered and fewest > 1 else None,
        with_these_tasks=own,
        with_other_tasks=others,
        recommended=recommended,
        scenarios=stress(setting, world, recommended) if recommended else {},
        curves={name: curve for name, curve in curves.items() if curve},
    )
