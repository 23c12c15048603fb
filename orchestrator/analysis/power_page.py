"""Puts a power calculation into words."""

from collections.abc import Iterator

from orchestrator.analysis.confirm_page import SCOPES
from orchestrator.analysis.document import Block, Curves, Heading, Table
from orchestrator.analysis.power import REPLICATIONS, Design, Power
from orchestrator.analysis.wording import count, number
from orchestrator.plan.manifest import MAX_TRIALS

SCENARIOS = {
    "twice_the_failures": "both fail twice as often, down to half their successes",
    "worse_by_half_the_margin": "the candidate is worse by half the margin",
    "worse_by_the_margin": "it is worse by the whole margin (a false positive)",
    "breaks_the_margin_of_tasks": "the same, all on tasks that it breaks (a false positive)",
}


def plot(power: Power) -> Curves:
    x = "tasks" if power.analysis.clustered else "repetitions"
    return Curves(f"Power by {x}", x, "power", power.curves, marks=(power.analysis.power,), log_x=True)


def headline(power: Power) -> Iterator[str]:
    tasks, design, target = power.tasks, power.recommended, f"{100 * power.analysis.power:g}% power"
    if tasks and power.fewest_tasks and tasks < power.fewest_tasks:
        yield (
            f"No number of repetitions of {count(tasks, 'task')} will do. Even if every pair ties, a claim about tasks "
            f"like these takes {power.fewest_tasks} tasks at this margin. Add tasks, widen the margin, or claim only "
            'what holds on these, with scope = "these_tasks".'
        )
    elif tasks and design and not power.with_these_tasks:
        yield f"No number of repetitions of {count(tasks, 'task')} that fits in a plan gives {target}. Add tasks."
    if not design:
        yield (
            f"Nothing that fits in a plan of {MAX_TRIALS:,} trials gives {target}. Widen the margins, ask for a "
            "smaller gain, compare fewer conditions, or allow retries so that fewer results go missing."
        )
    elif tasks or power.analysis.clustered:
        size = f"{count(design.tasks, 'task')} with {count(design.repetitions, 'repetition')} each"
        yield f"For {target}, run {size}: {design.trials:,} trials."
    else:
        yield f"For {target}, run {design.repetitions:,} pairs, split equally among tasks: {design.trials:,} trials."


def line(design: Design) -> dict[str, str]:
    return {
        "tasks": f"{design.tasks:,}",
        "repetitions": f"{design.repetitions:,}",
        "trials": f"{design.trials:,}",
        "expected": f"{design.expected_trials:,.0f}",
        "power": "{:.1%} ({:.1%} to {:.1%})".format(design.power, *design.power_interval),
        "hours": number(design.hours),
        "dollars": number(design.usd),
    }


def power_page(power: Power) -> Iterator[Block]:
    analysis = power.analysis
    yield Heading(f"Power for a margin of {analysis.margin:g} {SCOPES[analysis.unit]}")
    yield from headline(power)
    if lines := [line(design) for design in (power.with_these_tasks, *power.with_other_tasks) if design]:
        names = [name for name in lines[0] if name != "expected" or analysis.stopping == "early"]
        yield Table(names, [[each[name] for name in names] for each in lines])
    if power.curves:
        yield plot(power)
    if design := power.recommended:
        rows = [[SCENARIOS[name], f"{chance:.1%}"] for name, chance in power.scenarios.items()]
        yield Table([f"With {design.tasks:,} x {design.repetitions:,}, if instead", "confirmed"], rows)
    assumed = ", ".join(f"{name} {number(value)}" for name, value in power.assumed.items() if value is not None)
    yield (
        f"Assumed: {assumed}. Power is the chance of confirming all of {', '.join(analysis.thresholds)} for one "
        f"candidate under one condition, in {REPLICATIONS:,} simulated campaigns. Repetitions are the pairs for each "
        "task. Hours and dollars are for the whole schedule."
    )
