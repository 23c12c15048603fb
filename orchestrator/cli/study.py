"""Commands for studies with human participants."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from orchestrator.cli import options
from orchestrator.cli.options import quoted
from orchestrator.cli.running import acknowledge
from orchestrator.errors import Refusal

study_dir = click.option("--study-dir", "folder", type=options.FOLDER, required=True, help="The study's folder.")


@contextmanager
def stoppable(farewell: str) -> Iterator[None]:
    from orchestrator.study.questions import Stopped

    try:
        yield
    except (Stopped, EOFError):
        click.echo(f"\n{farewell}")
        click.get_current_context().exit(3)


@click.group()
def study() -> None:
    """Have people do the tasks, in a counterbalanced crossover.

    \b
    Examples:
      trialyard study new my-study
      trialyard study plan --protocol my-study/protocol.toml --study-dir results/study
      trialyard study enrol --study-dir results/study
      trialyard study sit --study-dir results/study k7m2-9xq4
      trialyard study report --study-dir results/study
    """


@study.command()
@click.argument("folder", type=options.FOLDER)
def new(folder: Path) -> None:
    """Write a protocol and a consent text to start from."""
    from orchestrator.study.freeze import scaffold

    click.echo(f"Edit it, and then:\n  trialyard study plan --protocol {quoted(scaffold(folder))} --study-dir DIR")


@study.command()
@click.option("--protocol", "path", type=options.FILE, required=True, help="A TOML or JSON protocol.")
@study_dir
@options.bootstrap
def plan(path: Path, folder: Path, bootstrap: bool) -> None:
    """Freeze a protocol, building its images and fixtures."""
    from orchestrator.study.folder import open_study
    from orchestrator.study.freeze import freeze_study
    from orchestrator.study.pages import label

    freeze_study(path, folder, options.this_host(bootstrap))
    with open_study(folder) as frozen:
        click.echo(f"{label(frozen.protocol)}Study {frozen.sha256[:16]} is frozen. For each participant:")
    click.echo(f"  trialyard study enrol --study-dir {quoted(folder)}")


@study.command()
@study_dir
@options.output_format
def protocol(folder: Path, form: str) -> None:
    """Print the frozen protocol, to register or to publish."""
    from orchestrator.cli.printing import emit
    from orchestrator.study.folder import open_study
    from orchestrator.study.pages import protocol_page

    with open_study(folder) as frozen:
        data = {"study_sha256": frozen.sha256, **frozen.design.model_dump()}
    emit(form, data, protocol_page(frozen.design, frozen.sha256))


@study.command()
@study_dir
def enrol(folder: Path) -> None:
    """Ask for consent and experience, and give a code. Exits 3, with nothing stored, if they decline."""
    from orchestrator.campaign.sources import require_unchanged
    from orchestrator.cli.desk import TerminalDesk
    from orchestrator.study.enrolment import welcome
    from orchestrator.study.folder import open_study
    from orchestrator.study.pages import label

    with open_study(folder) as frozen:
        require_unchanged(frozen.shared_plan(), folder)
        desk = TerminalDesk(needs_terminal=frozen.protocol.mode == "real")
    with stoppable("Nothing was stored."):
        code = welcome(frozen, desk)
        click.echo(f"\n{label(frozen.protocol)}Your code is {code}. Keep it: you need it to withdraw. To begin:")
        click.echo(f"  trialyard study sit --study-dir {quoted(folder)} {code}")


@study.command()
@study_dir
@click.argument("code")
@acknowledge
def sit(folder: Path, code: str, acknowledge_torn_journal: bool) -> None:
    """Take a participant through training, tasks and ratings. Exits 3 if they stop before the end."""
    from orchestrator.cli.desk import TerminalDesk
    from orchestrator.study import sitting

    with stoppable("Stopped. The same command goes on from here, and `trialyard study withdraw` erases your data."):
        sitting.sit(folder, code, options.this_host(), TerminalDesk(needs_terminal=True), acknowledge_torn_journal)


@study.command()
@study_dir
@click.argument("who", metavar="CODE|PLACE")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def withdraw(folder: Path, who: str, yes: bool) -> None:
    """Erase a participant's data, for good."""
    from orchestrator.study import enrolment
    from orchestrator.study.folder import open_study
    from orchestrator.study.pages import label

    with open_study(folder) as frozen:
        place = enrolment.leaver(frozen, who).place
    if not yes and not click.confirm(f"Erase the journal, transcripts, files and answers of place {place}?", err=True):
        raise Refusal("nothing was erased; answer y, or add --yes")
    enrolment.withdraw(folder, who)
    click.echo(
        f"{label(frozen.protocol)}Place {place} is erased. The register keeps its stratum, its sequence and the days "
        f"of enrolment and withdrawal. Erase participants/{place} from your backups, and make reports anew."
    )


@study.command()
@study_dir
@options.output_format
def status(folder: Path, form: str) -> None:
    """List the participants and how far each has got, with no results."""
    from orchestrator.cli.printing import emit
    from orchestrator.study.folder import open_study
    from orchestrator.study.pages import status_page

    with open_study(folder) as frozen:
        places = frozen.progress()
    emit(form, {"mode": frozen.protocol.mode, "places": places}, status_page(frozen.protocol, places))


@study.command()
@study_dir
@options.output_format
def report(folder: Path, form: str) -> None:
    """Report success, time and workload, with the participant as the unit."""
    from orchestrator.cli.printing import emit
    from orchestrator.study import report as analysis
    from orchestrator.study.folder import open_study
    from orchestrator.study.pages import report_page

    with open_study(folder) as frozen:
        people = frozen.participants()
    summary = analysis.report(frozen.sha256, frozen.protocol, frozen.places, people)
    emit(form, summary, report_page(frozen.protocol, summary))


COMMANDS = (study,)
