"""Commands that plan and run campaigns."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli import cluster, options, pilots
from orchestrator.cli.reading import leave_checkpoint, print_report, print_status

if TYPE_CHECKING:
    from orchestrator.campaign.folder import Campaign
    from orchestrator.campaign.host import Host

acknowledge = click.option(
    "--acknowledge-torn-journal", is_flag=True, help="Archive a torn journal, and go on from its intact part."
)
enable_real = click.option("--enable-real", is_flag=True, help="Use the providers' keys, within the plan's budget.")


def make_plan(manifest: Path, folder: Path, host: "Host") -> None:
    from orchestrator.campaign.freeze import freeze
    from orchestrator.campaign.sources import load_sources

    freeze(load_sources(manifest, folder), folder, host)


def vet(campaign: "Campaign", host: "Host", record: Any) -> None:
    from orchestrator.checks import launch  # only a run that uses a key pays for loading this

    launch.vet(campaign, host, record)


def sit(folder: Path, host: "Host", ray: str | None = None, **request: Any) -> "Campaign":
    from orchestrator.campaign.run import run_campaign
    from orchestrator.campaign.sitting import Request
    from orchestrator.cli.progress import Display

    with cluster.cluster_at(ray, host) as venue, closing(Display()) as display:
        campaign = run_campaign(folder, Request(**request, cluster=venue), host, display, vet)
    leave_checkpoint(campaign)
    return campaign


@click.command()
@click.option("--manifest", type=options.FILE, required=True, help="A TOML or JSON manifest.")
@options.campaign_dir
@options.bootstrap
def plan(manifest: Path, folder: Path, bootstrap: bool) -> None:
    """Freeze a manifest into a plan, building its images and fixtures.

    \b
    Example:
      trialyard plan --manifest pilot.toml --campaign-dir results/pilot
    """
    from orchestrator.analysis.document import harmless
    from orchestrator.analysis.wording import count
    from orchestrator.campaign.costs import price_list
    from orchestrator.campaign.design import obstacles
    from orchestrator.campaign.folder import Campaign
    from orchestrator.campaign.gate import unmet

    make_plan(manifest, folder, options.this_host(bootstrap))
    campaign = Campaign(folder)
    real = bool(campaign.plan.prices)
    for line in (*price_list(campaign.plan), *obstacles(campaign.plan)):
        click.echo(harmless(line))
    click.echo(f"Plan {campaign.plan_sha256[:16]} has {count(len(campaign.plan.schedule), 'trial')}.")
    if real and (needs := ", and ".join(unmet(campaign.plan.manifest))):
        click.echo(f"To run, it needs {needs}. Add that to the manifest, and plan in a new folder.")
    else:
        click.echo(f"Next: trialyard run --campaign-dir {options.quoted(folder)}" + " --enable-real" * real)


@click.command()
@options.campaign_dir
@click.option("--manifest", type=options.FILE, help="Plan this first, unless the folder holds its plan.")
@options.limit
@acknowledge
@enable_real
@cluster.option
@options.bootstrap
@options.output_format
def run(folder: Path, manifest: Path | None, bootstrap: bool, form: str, **request: Any) -> None:
    """Run the trials that have not started. `run` and `resume` do the same.

    Exits 0 if all passed, 1 if some failed, 2 if it refused, and 3 if trials are pending or were
    interrupted. Ctrl-C lets running trials end; a second Ctrl-C, or SIGTERM, interrupts them.

    \b
    Examples:
      trialyard run --campaign-dir results/pilot --limit 1
      trialyard resume --campaign-dir results/pilot
      trialyard run --campaign-dir results/large --ray 10.0.0.1:6379
      trialyard run --manifest smoke.toml --campaign-dir results/smoke
    """
    host = options.this_host(bootstrap)
    if manifest:
        make_plan(manifest, folder, host)
    click.get_current_context().exit(print_status(sit(folder, host, **request), form))


resume = click.Command(
    "resume",
    callback=run.callback,
    params=run.params,
    help=run.help,
    short_help="Go on with a campaign that was stopped.",
)


@click.command()
@options.campaign_dir
@click.argument("retry", metavar="TRIAL...", nargs=-1, required=True, shell_complete=options.trial_ids)
@acknowledge
@enable_real
@cluster.option
@options.output_format
def retry(folder: Path, form: str, **request: Any) -> None:
    """Run a new attempt of a trial that did not succeed.

    The old attempt stays, linked to the new one. The plan's counted_attempt says which of them counts.

    \b
    Example:
      trialyard retry --campaign-dir results/pilot 3f9a1c
    """
    click.get_current_context().exit(print_status(sit(folder, options.this_host(), **request), form))


@click.command()
@options.campaign_dir
@click.argument("trials", metavar="[TRIAL]...", nargs=-1, shell_complete=options.trial_ids)
@options.bootstrap
@options.output_format
def regrade(folder: Path, trials: tuple[str, ...], bootstrap: bool, form: str) -> None:
    """Judge archived final states again, with this release's evaluator.

    No agent runs. Each result is journaled beside the original verdict, and never replaces it.
    Exits 0 if all agree with the originals, and 1 if not.

    \b
    Example:
      trialyard regrade --campaign-dir results/pilot
    """
    from orchestrator.analysis.trial_page import regrade_page
    from orchestrator.campaign import regrade as regrading
    from orchestrator.cli.printing import emit

    campaign, records = regrading.regrade(folder, trials, options.this_host(bootstrap))
    pairs = [(row, new) for new in records if (row := campaign.state.attempts[new.trial_id].row)]
    data = [{**vars(new), "original_cause": row.cause, "agrees": new.agrees_with(row)} for row, new in pairs]
    emit(form, data, regrade_page(pairs))
    click.get_current_context().exit(0 if all(each["agrees"] for each in data) else 1)


@click.command()
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="[default: a new folder in results/]")
@click.option("--subject", "subjects", type=options.SUBJECT, multiple=True, help="Only this VCS.")
@options.limit
@options.bootstrap
@options.output_format
def demo(folder: Path | None, subjects: tuple[str, ...], limit: int | None, bootstrap: bool, form: str) -> None:
    """Plan, run and report four mock trials under Git and Oak.

    The first run builds the images, and compiling Oak takes about 10 minutes. Git alone needs no Oak.

    \b
    Examples:
      trialyard demo
      trialyard demo --subject git
      trialyard demo --campaign-dir results/demo --limit 1
    """
    from orchestrator.campaign.freeze import freeze
    from orchestrator.campaign.sources import demo_sources

    folder, host = folder or Path(time.strftime("results/demo-%Y%m%d-%H%M%S")), options.this_host(bootstrap)
    freeze(demo_sources(subjects), folder, host)
    exit_code = print_report(sit(folder, host, limit=limit), form)
    where = options.quoted(folder)
    click.echo(f"\nNext: trialyard {'resume' if exit_code == 3 else 'show'} --campaign-dir {where}", err=True)
    click.get_current_context().exit(exit_code)


COMMANDS = (demo, plan, run, resume, retry, regrade, *pilots.COMMANDS)
