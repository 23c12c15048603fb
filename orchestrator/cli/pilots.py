"""Commands that prepare for a pilot with a real key."""

import json
from contextlib import suppress
from pathlib import Path

import click

from orchestrator.cli import options


@click.command()
@click.option("--manifest", type=options.FILE, help="Drill this manifest's images and limits.  [default: the demo's]")
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="Drill this campaign's frozen ones.")
@options.bootstrap
@options.output_format
def drill(manifest: Path | None, folder: Path | None, bootstrap: bool, form: str) -> None:
    """Attempt what an agent must not be able to do, and show what held.

    Every probe aims at a canary that the drill makes. Exits 0 if all held, 1 if one failed or was
    inconclusive, and 2 if it could not run.

    \b
    Example:
      trialyard drill --manifest pilot.toml
    """
    from orchestrator.campaign.folder import Campaign
    from orchestrator.campaign.sources import demo_sources, load_sources
    from orchestrator.checks.drill_page import drill_page
    from orchestrator.checks.launch import drill_campaign, drill_manifest
    from orchestrator.cli.printing import emit

    if manifest and folder:
        raise click.UsageError("give only one of --manifest and --campaign-dir")
    host = options.this_host(bootstrap)
    if folder:
        result, setting = drill_campaign(Campaign(folder), host)
    else:
        result, setting = drill_manifest(load_sources(manifest, None) if manifest else demo_sources(()), host)
    emit(form, vars(result) | vars(setting), drill_page(result, setting))
    click.get_current_context().exit(0 if result.held else 1)


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8900, show_default=True, help="On 127.0.0.1.")
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="Solve its tasks, with their reference solutions.")
@click.option("--run", "commands", multiple=True, metavar="LINE", help="Then have the agent run this line of shell.")
@click.option(
    "--turns", type=click.IntRange(0, 10_000), default=0, metavar="N", help="Take at least N replies a trial."
)
@click.option(
    "--rate-limit-every", type=click.IntRange(min=0), default=0, metavar="N", help="Answer each Nth with 429."
)
def provider(port: int, folder: Path | None, commands: tuple[str, ...], turns: int, rate_limit_every: int) -> None:
    """Serve a scripted model, to rehearse a pilot for nothing.

    It speaks Messages, Responses and Chat Completions, takes any key, and prints the usage of each reply.

    \b
    Example:
      trialyard provider --campaign-dir results/rehearsal --turns 30
    """
    import asyncio

    from orchestrator.cli.progress import logger
    from orchestrator.scripted.script import Script
    from orchestrator.scripted.server import Scripted

    script = Script(folder, commands, turns, logger().warning)
    server = Scripted(script, rate_limit_every, lambda line: click.echo(json.dumps(line)))
    with suppress(KeyboardInterrupt):
        asyncio.run(server.serve(port, lambda bound: logger().info(f"Listening on http://127.0.0.1:{bound}/v1")))


COMMANDS = (drill, provider)
