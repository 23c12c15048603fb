"""Arena commands that read attempts and run nothing."""

from pathlib import Path

import click

from orchestrator.cli import options


@click.command()
@click.option("--cohort", metavar="NAME", help="Only this cohort.")
@options.output_format
@click.pass_obj
def report(folder: Path, cohort: str | None, form: str) -> None:
    """Report every scheduled attempt, and rebuild ledger.sqlite.

    \b
    Example:
      trialyard arena report --cohort baseline-v1
    """
    from orchestrator.analysis.document import harmless
    from orchestrator.arena import ledger, summary
    from orchestrator.arena.annotations import diagnose
    from orchestrator.arena.store import Arena
    from orchestrator.arena.summary_page import summary_page
    from orchestrator.cli.printing import emit

    arena = Arena(folder)
    everything, problem = ledger.refresh(arena)
    if cohort is not None:
        attempts = [each for each in everything or () if each.run.cohort == cohort] or arena.cohort(cohort)
    else:
        attempts = everything or list(arena.attempts())
    entries, diagnoses = summary.entries(attempts), {each.id: diagnose(folder, each) for each in attempts}
    cohorts = summary.cohorts(entries)
    rows = [{**vars(each), "diagnosis": diagnoses[each.attempt]} for each in entries]
    emit(form, {"cohorts": cohorts, "attempts": rows}, summary_page(cohorts, entries, diagnoses))
    if problem:
        click.echo(harmless(problem), err=True)


@click.command()
@click.option("--cohort", metavar="NAME", required=True, help="The cohort to learn from.")
@options.output_format
@click.pass_obj
def propose(folder: Path, cohort: str, form: str) -> None:
    """Save a cohort's development failures as a brief, with nothing of a holdout.

    \b
    Example:
      trialyard arena propose --cohort baseline-v1 --format markdown > brief.md
    """
    from orchestrator.arena import proposal
    from orchestrator.arena.store import Arena
    from orchestrator.cli.printing import emit

    result = proposal.propose(Arena(folder), cohort)
    path = proposal.save(folder, result)
    emit(form, result, proposal.proposal_page(result))
    click.echo(f"Saved as {click.format_filename(path)}", err=True)


@click.command()
@click.argument("attempt")
@click.option("--report", "file", type=options.FILE, required=True, help="The attribution, as JSON.")
@click.option("--reviewer", metavar="NAME", help="Who confirms its diagnosis.")
@click.pass_obj
def annotate(folder: Path, attempt: str, file: Path, reviewer: str | None) -> None:
    """Append a suspected or confirmed cause to an attempt. Its outcome stays as it is.

    ATTEMPT is an id, or enough of its beginning.

    \b
    Example:
      trialyard arena annotate 0001-3f9a --report attribution.json
    """
    from orchestrator.arena import annotations
    from orchestrator.arena.attribution import read_attribution
    from orchestrator.arena.store import Arena

    path = annotations.annotate(folder, Arena(folder).find(attempt), read_attribution(file, reviewer))
    click.echo(f"Saved as {click.format_filename(path)}")


@click.command()
@click.option("--baseline", metavar="COHORT", required=True, help="The old version's cohort.")
@click.option("--candidate", metavar="COHORT", required=True, help="The new version's cohort.")
@options.output_format
@click.pass_obj
def compare(folder: Path, baseline: str, candidate: str, form: str) -> None:
    """Decide whether a new version is worth a human's review.

    It takes one attempt a case from each cohort. Exits 0 for CANDIDATE_FOR_HUMAN_REVIEW, 1 for REJECT, and 2 if
    it could not compare.

    \b
    Example:
      trialyard arena compare --baseline baseline-v1 --candidate candidate-v2
    """
    from orchestrator.arena import compare as gate
    from orchestrator.arena.store import Arena
    from orchestrator.cli.printing import emit

    arena = Arena(folder)
    result = gate.compare(arena.cases(), arena.cohort(baseline), arena.cohort(candidate))
    emit(form, result, gate.comparison_page(result))
    click.get_current_context().exit(1 if result.reasons else 0)


@click.command()
@click.argument("file", type=options.FILE)
@click.option("--readme", is_flag=True, help="Only the live sweeps, in short.")
def table(file: Path, readme: bool) -> None:
    """Print the reliability table of a sweeps file, as Markdown.

    \b
    Example:
      trialyard arena table sweeps.json > reliability.md
    """
    from orchestrator.analysis.document import markdown
    from orchestrator.arena.sweeps import read_sweeps, readme_page, reliability_page

    click.echo(markdown((readme_page if readme else reliability_page)(read_sweeps(file))), nl=False)


COMMANDS = (report, propose, annotate, compare, table)
