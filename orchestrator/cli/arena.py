"""The Arena's group of commands, and the one that attempts cases."""

import shlex
from functools import partial
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import arena_cases, arena_reading, options, running
from orchestrator.cli.arena_cases import SECONDS, oracle_timeout
from orchestrator.errors import Refusal


@click.group()
@click.option(
    "--arena", "folder", type=options.FOLDER, default=".trialyard/arena", show_default=True, help="The arena's folder."
)
@click.pass_context
def arena(ctx: click.Context, folder: Path) -> None:
    """Attempt real upstream bugs, and score the results with independent oracles."""
    ctx.obj = folder


@arena.command()
@click.argument("cases", metavar="[CASE]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every case in the arena.")
@click.option("--cohort", metavar="NAME", required=True, help="The cohort that the attempts join.")
@click.option("--manifest", type=options.FILE, help="Its agent, provider and budget.")
@click.option("--agent", metavar="NAME", help="Which of the manifest's agents, if it has several.")
@click.option("--runner", type=click.Path(exists=True, path_type=Path), help="The agent's files: a folder, or one.")
@click.option("--option", "options", multiple=True, metavar="--FLAG[=VALUE]", help="For the runner, if allowed.")
@click.option("--fixture", is_flag=True, help="Try the plumbing. The results never qualify a version.")
@click.option("--approve-benchmark-plans", "approve_plans", is_flag=True, help="Approve the one displayed plan.")
@click.option("--i-authorize-live-model-spend", "--enable-real", "authorised", is_flag=True, help="Use the key.")
@click.option("--timeout", type=SECONDS, metavar="SECONDS", help="For the agent, or each TaskRun call. [default: 1200]")
@oracle_timeout
@click.option("--repetitions", type=click.IntRange(min=1), metavar="N", help="Attempts at each case. [default: 1]")
@click.option("--parallel", type=click.IntRange(min=1), metavar="N", help="Attempts at once. [default: 2]")
@options.limit
@running.acknowledge
@options.bootstrap
@options.output_format
@click.pass_obj
def run(
    folder: Path, /, everything: bool, limit: int | None, acknowledge_torn_journal: bool, form: str, **order: Any
) -> None:
    """Attempt one case, or a whole cohort. Repeat a cohort's command to go on with it.

    Exits 0 if all passed, 2 if the others all stopped or it refused, 3 if attempts are pending or were interrupted,
    and otherwise 1.

    \b
    Examples:
      trialyard arena run boltons-indexedset-update-pypi --cohort trying --fixture
      trialyard arena run --all --cohort baseline-v1 --manifest codex.toml --i-authorize-live-model-spend
    """
    from orchestrator.analysis.document import Table
    from orchestrator.arena import cohorts, ledger, summary
    from orchestrator.arena.order import Order, cautions, draw_up
    from orchestrator.arena.store import Arena
    from orchestrator.cli.printing import emit
    from orchestrator.cli.progress import logger

    if everything == bool(order["cases"]):
        raise Refusal("name the cases to attempt, or else give --all")
    store, host, wanted = Arena(folder), options.this_host(order.pop("bootstrap")), Order(**order)
    planned, manifest = draw_up(store, wanted, host)
    for caution in cautions(store, planned):
        logger().warning(caution)
    request: dict[str, Any] = {"limit": limit, "acknowledge_torn_journal": acknowledge_torn_journal}
    sit = partial(running.sit, host=host, enable_real=wanted.authorised, **request)
    try:
        attempts = cohorts.attempt(store, planned, manifest, host, sit, plan_only=limit == 0)
    finally:
        if problem := ledger.refresh(store)[1]:
            logger().warning(problem)
    entries, code = summary.entries(attempts), cohorts.exit_code(attempts)
    rows = [[each.attempt, each.case, each.outcome, (each.detail or "")[:200]] for each in entries]
    emit(form, {"attempts": entries}, [Table(["attempt", "case", "outcome", "detail"], rows)])
    first = attempts[0].folder
    if any(each.started for each in attempts):
        where = first if len(attempts) == 1 else first.parent
        click.echo(f"Patches and logs are in {click.format_filename(where)}", err=True)
    if any(each.outcome == "DEFERRED" for each in attempts):
        campaign = f"--campaign-dir {shlex.quote(click.format_filename(first.parent.parent))}"
        again = "repeat this command with no --limit" if planned.is_schedule else f"use `trialyard run {campaign}`"
        click.echo(f"Some have not started; `trialyard status {campaign}` says why. To start them, {again}.", err=True)
    click.get_current_context().exit(code)


for command in (*arena_cases.COMMANDS, *arena_reading.COMMANDS):
    arena.add_command(command)
