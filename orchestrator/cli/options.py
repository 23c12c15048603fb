"""Options that several commands share, and the host that they describe."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from orchestrator.campaign.host import Host

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
SUBJECT = click.Choice(["git", "oak"], case_sensitive=False)


def format_option(*more: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    forms = click.Choice(["terminal", "markdown", "html", "json", *more], case_sensitive=False)
    return click.option("--format", "form", type=forms, default="terminal", show_default=True)


campaign_dir = click.option("--campaign-dir", "folder", type=FOLDER, required=True, help="The campaign's folder.")
limit = click.option("--limit", type=click.IntRange(min=0), metavar="N", help="Start at most N trials.")
bootstrap = click.option(
    "--bootstrap",
    is_flag=True,
    envvar="TRIALYARD_BOOTSTRAP",
    show_envvar=True,
    help="Ask no registry: build images from this host's packages.",
)
details = click.option(
    "--details",
    type=click.IntRange(min=0),
    metavar="N",
    help="Put the evidence of N attempts in the HTML report, failures first.  [default: 1000, or 250 of over 5000]",
)
output_format = format_option()


def trial_ids(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    folder = ctx.params.get("folder")
    return sorted(path.name for path in (folder / "trials").glob("*") if path.name.startswith(typed)) if folder else []


def quoted(path: Path | str) -> str:
    """For a command that the user is to type."""
    return shlex.quote(click.format_filename(path))


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "trialyard"


def this_host(ask_no_registry: bool = False) -> "Host":
    from orchestrator.campaign.host import Host
    from orchestrator.cli.progress import step
    from orchestrator.sandbox.images import BuildOptions

    registry = os.environ.get("TRIALYARD_REGISTRY", "").rstrip("/")
    return Host(os.environ, BuildOptions(cache(), ask_no_registry, registry and f"{registry}/"), step)
