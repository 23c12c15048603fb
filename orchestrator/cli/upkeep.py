"""Commands that look after images and the Engine."""

from pathlib import Path

import click

from orchestrator.cli import options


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
    from orchestrator.campaign.freeze import build_controller_base, build_images
    from orchestrator.campaign.sources import demo_sources, load_sources

    if bool(manifest) + bool(subjects) + controller_base > 1:
        raise click.UsageError("give only one of --manifest, --subject and --controller-base")
    host = options.this_host(bootstrap)
    if controller_base:
        click.echo(build_controller_base(host))
    else:
        sources = load_sources(manifest, None) if manifest else demo_sources(subjects)
        click.echo("\n".join(build_images(sources, host)))


@click.command()
def doctor() -> None:
    """Check that this Engine can run trials.

    \b
    Example:
      DOCKER_CONTEXT=lab trialyard doctor
    """
    from orchestrator.campaign.upkeep import examine

    for subject, finding in examine(options.this_host()):
        click.echo(f"{subject:12} {finding}")


@click.command()
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="Only what this campaign left.")
@click.option("--images", "images_too", is_flag=True, help="Also our images. Plans that froze them cannot resume.")
def clean(folder: Path | None, images_too: bool) -> None:
    """Remove containers and volumes that dead controllers left.

    Running campaigns and all campaign folders are left alone. What a killed drill or qualification left is
    removed only when nothing else is using the Engine.

    \b
    Example:
      trialyard clean --campaign-dir results/pilot
    """
    from orchestrator.campaign import upkeep

    removed = upkeep.clean(options.this_host(), folder, images_too)
    click.echo("\n".join(f"Removed {name}" for name in removed) or "Nothing to remove.")


images.add_command(doctor)
images.add_command(clean)
COMMANDS = (images, doctor, clean)
