"""The command that sizes a campaign."""

from dataclasses import replace
from pathlib import Path
from textwrap import indent
from typing import Any

import click

from orchestrator.cli import options
from orchestrator.errors import Refusal

SCOPE = click.Choice(["these_tasks", "tasks_like_these"], case_sensitive=False)


@click.command()
@click.option("--manifest", type=options.FILE, help="Take the analysis, tasks and conditions from this.")
@click.option("--pilot", type=options.FOLDER, help="Take rates, variance, time and cost from this campaign.")
@click.option("--scope", type=SCOPE, help="What the claim is about. [default: these_tasks]")
@click.option("--margin", type=float, help="The loss of reliability that is to be ruled out. [default: 0.1]")
@click.option("--stopping", type=click.Choice(["fixed", "early"], case_sensitive=False), help="[default: fixed]")
@click.option("--tasks", type=click.IntRange(1, 5000), help="How many tasks you have.")
@click.option("--success", type=float, help="The reference's rate of success.")
@click.option("--difference", type=float, help="The candidate's rate minus the reference's. [default: 0]")
@click.option("--seconds", type=float, help="The time that an agent takes for a trial.")
@click.option("--usd", type=float, help="The cost of a trial.")
@click.option("--plot", type=options.FILE, help="Draw the power curves in this new SVG file.")
@options.output_format
def power(
    manifest: Path | None, pilot: Path | None, tasks: int | None, plot: Path | None, form: str, **given: Any
) -> None:
    """Say how many tasks and repetitions a claim needs, and their time and cost.

    It runs the confirmatory analysis on simulated campaigns. Options come before the manifest's [analysis], and stated
    rates before the pilot's.

    \b
    Examples:
      trialyard power --success 0.9 --tasks 8 --seconds 60 --usd 0.2
      trialyard power --pilot results/pilot --scope tasks_like_these --plot power.svg
      trialyard power --manifest confirm.toml
    """
    from pydantic import ValidationError

    from orchestrator.analysis import plots, power_page
    from orchestrator.analysis import power as sizing
    from orchestrator.analysis.pairing import task_of
    from orchestrator.analysis.world import world_of
    from orchestrator.campaign.design import open_earlier, setting_of
    from orchestrator.campaign.sources import load_sources
    from orchestrator.cli.printing import emit
    from orchestrator.plan.analysis import Analysis
    from orchestrator.plan.records import explain

    if plot and plot.exists():
        raise Refusal(f"{plot} exists; name a new file for the plot")
    if plot and not plot.parent.is_dir():
        raise Refusal(f"{plot.parent} is no folder; make it, or put the plot elsewhere")
    sources = load_sources(manifest, None) if manifest else None
    frozen = sources and sources.manifest.analysis
    table: dict[str, Any] = frozen.model_dump() if frozen else {"scope": "these_tasks", "margin": 0.1, "assume": {}}
    for name, value in given.items():
        if value is not None:
            (table if name in Analysis.model_fields else table["assume"])[name] = value
    if given["scope"] == "these_tasks":
        table |= {"cluster": "workflow", "families": {}}
    try:
        analysis = Analysis.model_validate(table)
    except ValidationError as error:
        raise Refusal(f"an option is not valid:\n{indent(explain(error, Analysis), '  ')}") from error
    if not pilot and sources and analysis.pilot:
        pilot = sources.locate(analysis.pilot)
    state = open_earlier(pilot).state if pilot else None
    piloted = len({task_of(analysis, trial) for trial in state.plan.schedule}) if state else None
    setting = setting_of(sources, analysis)[0] if sources else sizing.Setting(analysis, piloted)
    result = sizing.power(replace(setting, tasks=tasks or setting.tasks), world_of(analysis, state))
    emit(form, result, power_page.power_page(result))
    if plot and result.curves:
        plot.write_text(plots.curves(power_page.plot(result)), "utf-8")
    elif plot:
        click.echo("No plot was drawn, as no size could be tried.", err=True)
