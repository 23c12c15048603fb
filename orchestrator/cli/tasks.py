"""Commands for writing tasks, and for proving that their oracles can fail."""

from pathlib import Path
from typing import Any

import click

from orchestrator.cli import options
from orchestrator.errors import Refusal


@click.command("new-task")
@click.argument("folder", type=click.Path(path_type=Path))
def new_task(folder: Path) -> None:
    """Write a small working task into a new folder.

    \b
    Example:
      trialyard new-task tasks/release
    """
    from orchestrator.analysis.document import harmless
    from orchestrator.tasks.scaffold import FILES, scaffold

    scaffold(folder)
    where = harmless(options.quoted(folder if folder.is_absolute() else f"./{folder}"))
    click.echo(f"Wrote {', '.join(FILES)}. To check the task, now and after each change:")
    click.echo(f"  trialyard qualify --workflow {where}")


@click.command()
@click.option("--manifest", type=options.FILE, help="Qualify this manifest's tasks.")
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="Qualify this plan's own fixtures and images.")
@click.option("--workflow", "workflows", multiple=True, metavar="NAME", help="Only this workflow, or a task's folder.")
@click.option("--subject", "subjects", type=options.SUBJECT, multiple=True, help="Only this VCS.")
@click.option("--all-paths", is_flag=True, help="Send each control through both kinds of agent under each subject.")
@click.option("--cache/--no-cache", "use_cache", default=True, help="Whether to trust earlier results.")
@click.option("--parallel", type=click.IntRange(1, 256), default=4, show_default=True, help="Trials at once.")
@options.bootstrap
@options.output_format
def qualify(manifest: Path | None, folder: Path | None, bootstrap: bool, form: str, **selection: Any) -> None:
    """Show that each task accepts right solutions and rejects wrong ones.

    With neither --manifest nor --campaign-dir, it takes the whole catalog, or what --workflow names. Exits 0 if
    all held, 1 if something failed or was inconclusive, and 2 if it could not run.

    \b
    Examples:
      trialyard qualify
      trialyard qualify --workflow ./tasks/release --subject git
      trialyard qualify --campaign-dir results/pilot --format json
    """
    from orchestrator.campaign.folder import Campaign
    from orchestrator.checks.matrix import matrix_page
    from orchestrator.checks.qualify import Selection, qualify_campaign, qualify_tasks
    from orchestrator.cli.printing import emit

    if manifest and folder:
        raise click.UsageError("give only one of --manifest and --campaign-dir")
    host = options.this_host(bootstrap)
    if folder:
        result = qualify_campaign(Campaign(folder), host, Selection(**selection))
    else:
        result = qualify_tasks(manifest, host, Selection(**selection))
    if not result.cells:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in result.left_out.items())
        raise Refusal(f"there is nothing to qualify:{reasons}")
    emit(form, result.model_dump(), matrix_page(result))
    click.get_current_context().exit(0 if result.held else 1)


COMMANDS = (new_task, qualify)
