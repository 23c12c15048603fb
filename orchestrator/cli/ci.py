"""Commands that carry images and results to other tools."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli import options
from orchestrator.cli.upkeep import images

if TYPE_CHECKING:
    from orchestrator.campaign.sources import Sources

manifest = click.option("--manifest", type=options.FILE, help="For this manifest's images.  [default: the demo's]")
arena = click.option("--arena", type=options.FOLDER, help="For this arena's cases, and the agents of --manifest.")


def sources_of(manifest: Path | None, arena: Path | None) -> "Sources":
    from orchestrator.campaign.sources import demo_sources, load_sources

    if arena:
        return arena_sources(manifest, arena)
    return load_sources(manifest, None) if manifest else demo_sources(())


def arena_sources(manifest: Path | None, folder: Path) -> "Sources":
    """A runner's own files are left out: they change often, and go on top in a second."""
    from orchestrator.arena.runners import read_manifest
    from orchestrator.arena.store import Arena
    from orchestrator.campaign.sources import load_sources

    store, given = Arena(folder), read_manifest(manifest, None, fixture=True)
    settings = {
        "workflows": [str(store.case_folder(name).resolve()) for name in store.catalog()],
        "subjects": ["git"],
        "agents": [runner.agent.model_copy(update={"files": None}) for runner in given.agents],
    }
    return load_sources(manifest or folder, None, given.model_copy(update=settings))


@images.command()
@manifest
@arena
@options.bootstrap
def key(manifest: Path | None, arena: Path | None, bootstrap: bool) -> None:
    """Print a cache key that changes when the images would. It builds nothing.

    \b
    Example:
      trialyard images key --manifest smoke.toml
    """
    from orchestrator.campaign.image_cache import cache_key

    click.echo(cache_key(sources_of(manifest, arena), options.this_host(bootstrap)))


@images.command()
@click.argument("file", type=options.FILE)
@manifest
@arena
@options.bootstrap
def save(file: Path, manifest: Path | None, arena: Path | None, bootstrap: bool) -> None:
    """Write the images to a tar file, building what is missing.

    \b
    Examples:
      trialyard images save images.tar --manifest smoke.toml
      trialyard images save images.tar --arena .trialyard/arena
    """
    from orchestrator.campaign.image_cache import save_images

    click.echo("\n".join(save_images(sources_of(manifest, arena), options.this_host(bootstrap), file)))


@images.command()
@click.argument("file", type=options.FILE)
def load(file: Path) -> None:
    """Put saved images on this Engine. They include the evaluator, so load only a file that you trust.

    \b
    Example:
      trialyard images load images.tar
    """
    from orchestrator.analysis.document import harmless
    from orchestrator.campaign.image_cache import load_images

    click.echo(harmless("\n".join(load_images(options.this_host(), file))))


@click.command()
@options.campaign_dir
@click.argument("trials", metavar="[TRIAL]...", nargs=-1, shell_complete=options.trial_ids)
@click.option("--output", type=options.FOLDER, required=True, help="The folder for the files, one TRIAL.json each.")
def trajectories(folder: Path, trials: tuple[str, ...], output: Path) -> None:
    """Export transcripts as ATIF trajectories, the format that Harbor reads.

    With no TRIAL, it takes every attempt that ran and has ended.

    \b
    Example:
      trialyard trajectories --campaign-dir results/pilot --output trajectories
    """
    from orchestrator.analysis.trajectory import trajectory
    from orchestrator.campaign.evidence import read_evidence
    from orchestrator.campaign.folder import Campaign
    from orchestrator.errors import Refusal

    campaign = Campaign(folder)
    campaign.require_exportable()
    attempts = [campaign.find(trial) for trial in trials] or list(campaign.state.attempts.values())
    ended = [(attempt, attempt.row) for attempt in attempts if attempt.started and attempt.row]
    if not ended or len(ended) < len(trials):
        raise Refusal("only a trial that ran and has ended has a transcript; `trialyard show` lists them")
    output.mkdir(parents=True, exist_ok=True)
    for attempt, row in ended:
        kind, path = campaign.plan.manifest.named_agents[row.agent].kind, output / Path(f"{row.trial_id}.json").name
        data = trajectory(row, kind, campaign.plan_sha256, read_evidence(campaign, attempt).texts)
        path.write_text(json.dumps(data, indent=1) + "\n", encoding="ascii")
        click.echo(click.format_filename(path))
