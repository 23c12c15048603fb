"""Commands that build images, and carry them to another Engine."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli import options, upkeep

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


@click.group()
def images() -> None:
    """Build images, check the Engine, and clean up.

    \b
    Example:
      trialyard images build --subject git
    """


@images.command()
@click.option("--manifest", type=options.FILE, help="Build what this manifest needs.")
@click.option("--subject", "subjects", type=options.SUBJECT, multiple=True, help="Only this VCS.")
@click.option("--controller-base", is_flag=True, help="Only the image that compose.yaml can build on.")
@options.bootstrap
def build(manifest: Path | None, subjects: tuple[str, ...], controller_base: bool, bootstrap: bool) -> None:
    """Build images now, and not on first use.

    \b
    Examples:
      trialyard images build
      trialyard images build --bootstrap --manifest pilot.toml
    """
    from orchestrator.campaign.image_cache import build_controller_base, build_images
    from orchestrator.campaign.sources import demo_sources, load_sources

    if bool(manifest) + bool(subjects) + controller_base > 1:
        raise click.UsageError("give only one of --manifest, --subject and --controller-base")
    host = options.this_host(bootstrap)
    if controller_base:
        click.echo(build_controller_base(host))
    else:
        sources = load_sources(manifest, None) if manifest else demo_sources(subjects)
        click.echo("\n".join(build_images(sources, host)))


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


for command in upkeep.COMMANDS:
    images.add_command(command)
