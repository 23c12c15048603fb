"""Commands that read a campaign, and change nothing in it."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from orchestrator.cli import options
from orchestrator.errors import Refusal

if TYPE_CHECKING:
    from orchestrator.campaign.folder import Campaign


def load(folder: Path) -> "Campaign":
    from orchestrator.campaign.folder import Campaign

    gc.disable()  # a fold makes many objects and no cycles
    try:
        return Campaign(folder, cache=options.cache())
    finally:
        gc.freeze()
        gc.enable()


def leave_checkpoint(campaign: "Campaign") -> None:
    """From the file, and not from a controller's fold, which would vouch for bytes that it never read back."""
    from orchestrator.campaign import checkpoint
    from orchestrator.campaign.folder import EVENTS

    if checkpoint.pays((campaign.folder / EVENTS).stat().st_size, campaign.state):
        load(campaign.folder)


def print_status(campaign: "Campaign", form: str) -> int:
    from orchestrator.analysis.status_page import status_page
    from orchestrator.cli.printing import emit

    summary = campaign.status()
    emit(form, summary, status_page(summary))
    return summary.exit_code


def print_report(campaign: "Campaign", form: str, details: int | None = None) -> int:
    from orchestrator.campaign.views import Views
    from orchestrator.cli.printing import emit

    views = Views(campaign)
    if form == "html":
        click.echo(views.html(details), nl=False)
    elif form == "csv":
        click.echo(views.csv(), nl=False)
    elif form == "junit":
        from orchestrator.analysis.junit import junit

        campaign.require_exportable()
        click.echo(junit(campaign.state, campaign.live))
    else:
        emit(form, views.report, views.blocks())
    return views.status.exit_code


@click.command()
@options.campaign_dir
@options.output_format
def status(folder: Path, form: str) -> None:
    """Count a campaign's trials by outcome.

    \b
    Example:
      trialyard status --campaign-dir results/pilot --format json
    """
    print_status(load(folder), form)


@click.command()
@options.campaign_dir
@options.format_option("csv", "junit")
@options.details
def report(folder: Path, form: str, details: int | None) -> None:
    """Report outcomes, times and paired differences.

    \b
    Examples:
      trialyard report --campaign-dir results/pilot --format html > report.html
      trialyard report --campaign-dir results/pilot --format csv > rows.csv
    """
    print_report(load(folder), form, details)


@click.command()
@options.campaign_dir
@click.argument("trial", required=False, shell_complete=options.trial_ids)
@click.option("--export", type=click.File("xb", lazy=True), help="Write the final workspace to this new tar file.")
@options.output_format
def show(folder: Path, trial: str | None, export: BinaryIO | None, form: str) -> None:
    """Show a trial's checks, prompt, output and events, or list the trials.

    TRIAL is an id, or enough of its beginning.

    \b
    Examples:
      trialyard show --campaign-dir results/pilot
      trialyard show --campaign-dir results/pilot 3f9a1c
    """
    from orchestrator.analysis.status import every_attempt, known_of
    from orchestrator.analysis.trial_page import listing_page, trial_page
    from orchestrator.campaign.evidence import final_state, read_evidence, read_timelines
    from orchestrator.cli.printing import emit

    campaign = load(folder)
    if trial is None and export is None:
        attempts = every_attempt(campaign.state)
        emit(form, [known_of(each, campaign.live) for each in attempts], listing_page(attempts, campaign.live))
    elif trial is None:
        raise Refusal("--export needs a trial; `trialyard show` lists them")
    elif export is not None:
        for part in campaign.blobs.state(final_state(campaign.find(trial))).parts:
            export.write(campaign.blobs.get(part))
    else:
        attempt = campaign.find(trial)
        evidence = read_evidence(campaign, attempt)
        data = {"row": attempt.row or attempt.trial, "regrades": attempt.regrades, **evidence._asdict()}
        kind = campaign.plan.manifest.named_agents[attempt.trial.agent].kind
        (timeline,) = read_timelines(campaign, [attempt])
        emit(form, data, trial_page(attempt, campaign.live, kind, evidence, timeline))


@click.command()
@options.campaign_dir
@click.argument("trial", shell_complete=options.trial_ids)
@click.argument("command", nargs=-1)
@click.option("--initial", is_flag=True, help="The workspace as the trial began, and not as it ended.")
def shell(folder: Path, trial: str, command: tuple[str, ...], initial: bool) -> None:
    """Open a trial's archived workspace in a fresh container.

    It has the trial's image and limits, no network and no key. Changes are thrown away.

    \b
    Examples:
      trialyard shell --campaign-dir results/pilot 3f9a1c
      trialyard shell --campaign-dir results/pilot 3f9a1c -- git log --stat
    """
    import asyncio

    from orchestrator.campaign.evidence import final_state
    from orchestrator.campaign.shell import open_shell
    from orchestrator.cli.terminal import Terminal

    campaign = load(folder)
    attempt, terminal = campaign.find(trial), Terminal()
    state = campaign.plan.fixture(attempt.trial).state if initial else final_state(attempt)
    session = open_shell(campaign, attempt.trial, state, options.this_host(), command, terminal.size, terminal.converse)
    click.get_current_context().exit(asyncio.run(session))


COMMANDS = (status, report, show, shell)
