"""Commands that look after the Engine."""

from pathlib import Path

import click

from orchestrator.cli import options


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


COMMANDS = (doctor, clean)
