"""The Arena's commands that add cases and attempt them."""

from pathlib import Path

import click

from orchestrator.cli import options


@click.group()
@click.option(
    "--arena", "folder", type=options.FOLDER, default=".trialyard/arena", show_default=True, help="The arena's folder."
)
@click.pass_context
def arena(ctx: click.Context, folder: Path) -> None:
    """Attempt real upstream bugs, and score the results with independent oracles."""
    ctx.obj = folder


@arena.command()
@click.pass_obj
def init(folder: Path) -> None:
    """Make an empty arena.

    \b
    Example:
      trialyard arena init
    """
    from orchestrator.arena.store import Arena

    Arena.create(folder)
    click.echo(f"Made an arena in {click.format_filename(folder)}. Add a case with `trialyard arena ingest`.")
