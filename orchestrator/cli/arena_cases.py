"""Arena commands that make an arena and add cases to it."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli import options, running
from orchestrator.errors import Refusal

if TYPE_CHECKING:
    from orchestrator.arena.declaration import Declaration
    from orchestrator.arena.store import Arena

SECONDS = click.FloatRange(0, 366 * 86_400, min_open=True)
oracle_timeout = click.option(
    "--oracle-timeout", type=SECONDS, metavar="SECONDS", help="For each evaluation. [default: the case's, or 60]"
)
control_runs = click.option(
    "--control-runs", type=click.IntRange(2, 100), default=2, show_default=True, help="Of each control."
)


def add(arena: "Arena", name: str, declared: "Declaration", seconds: float | None, runs: int, bootstrap: bool) -> None:
    from orchestrator.arena.ingest import ingest
    from orchestrator.campaign.run import run_campaign
    from orchestrator.campaign.sitting import Request
    from orchestrator.cli.progress import Display
    from orchestrator.tasks.documents import validated

    class Quiet(Display):
        def begin(self, *_: object) -> None: ...
        def observe(self, event: object) -> None: ...

    host = options.this_host(bootstrap)
    sit = partial(run_campaign, request=Request(), host=host, audience=Quiet(), vet=running.vet)
    if seconds:
        declared = validated({"oracle_seconds": seconds}, type(declared), "--oracle-timeout").over(declared)
    case = ingest(arena, name, declared, host, sit, runs)
    click.echo(
        f"Admitted {name} ({case.terms.form}): in {runs} runs each, the baseline failed and the reference passed."
    )


@click.command()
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


@click.command()
@click.option("--list", "only_list", is_flag=True, help="Show the catalog's cases, and change nothing.")
@click.option(
    "--case", "wanted", multiple=True, help="A catalog case, or a case's folder. [default: all the catalog's]"
)
@click.option("--arena", "elsewhere", type=options.FOLDER, hidden=True)
@oracle_timeout
@control_runs
@options.bootstrap
@options.output_format
@click.pass_obj
def prepare(
    folder: Path, /, elsewhere: Path | None, only_list: bool, wanted: list[str], form: str, **given: Any
) -> None:
    """Make a new arena with the catalog's cases. Each is admitted only if its controls behave.

    \b
    Examples:
      trialyard arena prepare --list
      trialyard arena prepare --case boltons-indexedset-update-pypi
    """
    from orchestrator.analysis.document import Table
    from orchestrator.arena.declaration import find_declared, load_declaration, shipped
    from orchestrator.arena.ingest import require_id
    from orchestrator.arena.store import Arena
    from orchestrator.cli.printing import emit

    places = dict.fromkeys(find_declared(name, Path()) for name in wanted or shipped())
    declared = [(require_id(place.name), load_declaration(place).complete()) for place in places]
    if only_list:
        listed = [{"id": name, **each.model_dump(include={"split", "issue", "title"})} for name, each in declared]
        rows = [[str(each[key] or "") for key in ("id", "split", "title")] for each in listed]
        emit(form, listed, [Table(["case", "split", "title"], rows)])
        return
    options.this_host().engine.require_policy(None)
    arena, failed = Arena.create(elsewhere or folder), []
    for name, each in declared:
        try:
            add(arena, name, each, given["oracle_timeout"], given["control_runs"], given["bootstrap"])
        except Refusal as error:
            failed.append(f"{name}: {error}")
    if failed:
        remedy = "The arena holds the other cases. `trialyard arena ingest ID --from ID` adds one to it."
        raise Refusal("\n".join([*failed, remedy]))


@click.command()
@options.output_format
@click.pass_obj
def cases(folder: Path, form: str) -> None:
    """List the admitted cases.

    \b
    Example:
      trialyard arena cases --format json
    """
    from orchestrator.analysis.document import Table
    from orchestrator.arena.store import Arena
    from orchestrator.cli.printing import emit

    found = Arena(folder).cases().values()
    shown = {"id", "title", "split", "issue", "links", "fixture_case", "preparation", "image", "base_commit"}
    data = [{**case.model_dump(include=shown), "checks": case.terms.checks, "form": case.terms.form} for case in found]
    rows = [[case.id, case.split, case.terms.form, str(len(case.terms.checks)), case.title] for case in found]
    emit(form, data, [Table(["case", "split", "oracle", "checks", "title"], rows)])


@click.command()
@click.argument("name", metavar="ID")
@click.option("--from", "declaration", metavar="CASE", help="A catalog case, or a folder with case.toml.")
@click.option("--repository", metavar="PATH|URL", help="A Git repository.")
@click.option("--base", metavar="SHA", help="Its full commit before the fix.")
@click.option("--archive", metavar="PATH|URL", help="Or else a release, as a tar or a zip,")
@click.option("--sha256", metavar="HASH", help="with its hash.")
@click.option("--reference", metavar="PATH|URL|SHA", help="The fixed tree: a folder, an archive or a commit.")
@click.option("--reference-sha256", metavar="HASH", help="If that is an archive.")
@click.option("--issue", metavar="OWNER/REPO#N", help="Read from GitHub, unless a file is given.")
@click.option("--issue-file", metavar="FILE", help="The issue's snapshot, as JSON.")
@click.option("--problem", metavar="FILE", help="Or else the problem, as text.")
@click.option("--note", "preparation_note", metavar="TEXT", help="Added to the problem.")
@click.option("--oracle", metavar="FILE", help="A Python script.")
@click.option("--probe", metavar="PATH", help="For a protected oracle: probe.py, or its folder.")
@click.option("--inputs", metavar="FILE", help="A script that draws the probe's input.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="One that the oracle must report.")
@click.option("--split", type=click.Choice(["development", "regression", "holdout"], case_sensitive=False))
@click.option("--overlay", metavar="DIR", help="Tests to add to both trees.")
@click.option("--image", metavar="NAME", help="The case's image.")
@click.option("--dockerfile", metavar="FILE", help="Or a Dockerfile for it.")
@click.option("--package", "packages", metavar="NAME", multiple=True, help="A Debian package for the default image.")
@click.option("--requirement", "requirements", metavar="PIN", multiple=True, help="A wheel for the default image.")
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="For the agent, and for code that is judged.")
@oracle_timeout
@control_runs
@options.bootstrap
@click.pass_obj
def ingest(
    folder: Path, /, name: str, oracle_timeout: float | None, control_runs: int, bootstrap: bool, **flags: Any
) -> None:
    """Add a case, if its baseline fails and its reference passes, each more than once.

    \b
    Example:
      trialyard arena ingest OSS-0001 --repository ../project --base FULL_SHA \\
        --issue owner/repo#123 --issue-file issue.json --oracle oracle.py \\
        --reference ../fixed --check greeting --split development
    """
    from orchestrator.arena.flags import declare
    from orchestrator.arena.ingest import require_id
    from orchestrator.arena.store import Arena

    arena = Arena(folder)
    add(
        arena, require_id(name), declare({k: v for k, v in flags.items() if v}), oracle_timeout, control_runs, bootstrap
    )


COMMANDS = (init, prepare, cases, ingest)
