"""The `trialyard` command."""

import atexit
import gc
import os
import signal
import sys
from typing import Any

import click

from orchestrator import __version__
from orchestrator.cli import cluster, images, reading, running, sharing, study, tasks, trajectories, upkeep
from orchestrator.cli.arena import arena
from orchestrator.cli.power import power
from orchestrator.errors import Refusal


class Trialyard(click.Group):
    def __call__(self, *args: Any, **options: Any) -> Any:
        try:
            return super().__call__(*args, **options)
        except SystemExit as end:
            cluster.leave(int(end.code or 0))
            raise

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        gc.set_threshold(50_000)  # imports make many objects and no garbage
        atexit.register(gc.freeze)  # nor is any worth collecting at exit
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(3)
        except BrokenPipeError:
            raise
        except (Refusal, OSError) as error:
            from orchestrator.analysis.document import harmless

            if isinstance(error, OSError):
                error = Refusal(f"cannot use {error.filename or 'a file'}: {error.strerror}. Fix that, and try again.")
            click.echo(f"Error: {harmless(str(error))}", err=True)
            ctx.exit(2)


@click.group(cls=Trialyard, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="trialyard")
@click.option("--log-format", type=click.Choice(["text", "json"]), default="text", help="Of the log on standard error.")
def main(log_format: str) -> None:
    """Run coding agents on repository tasks, one disposable container per trial.

    \b
    Examples:
      trialyard demo
      trialyard plan --manifest pilot.toml --campaign-dir results/pilot
      trialyard run --campaign-dir results/pilot
      trialyard report --campaign-dir results/pilot --format markdown
    """


@main.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a completion script for your shell.

    \b
    Examples:
      eval "$(trialyard completion bash)"
      trialyard completion fish | source
    """
    os.environ["_TRIALYARD_COMPLETE"] = f"{shell}_source"
    sys.exit(main(prog_name="trialyard"))


for command in (
    *running.COMMANDS,
    *reading.COMMANDS,
    *sharing.COMMANDS,
    *study.COMMANDS,
    *tasks.COMMANDS,
    *upkeep.COMMANDS,
    images.images,
    trajectories.trajectories,
):
    main.add_command(command)
main.add_command(arena)
main.add_command(power)
