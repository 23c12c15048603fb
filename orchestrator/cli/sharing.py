"""Commands that pack a campaign's evidence, and check it."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli import options
from orchestrator.errors import Refusal

if TYPE_CHECKING:
    from orchestrator.analysis.document import Block
    from orchestrator.campaign.verify import Verification

LISTED_PROBLEMS = 50
EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@options.campaign_dir
@click.option("--output", "-o", type=options.FILE, help="The new zip file.  [default: the folder's name, with .zip]")
@options.details
@options.output_format
def bundle(folder: Path, output: Path | None, details: int | None, form: str) -> None:
    """Pack a campaign's evidence and reports into one zip file.

    It verifies the campaign first, and leaves seal.json in it, by which `verify` can tell if it later loses anything.

    \b
    Example:
      trialyard bundle --campaign-dir results/pilot --output pilot.zip
    """
    from orchestrator.analysis.document import Heading, Table
    from orchestrator.campaign import bundle as bundles
    from orchestrator.cli.printing import emit

    made = bundles.bundle(folder, output or Path(f"{folder.resolve()}.zip"), details)
    table = Table(["", "SHA-256"], [["bundle", made.sha256], ["plan", made.plan_sha256], ["last record", made.head]])
    advice = (
        "The bundle holds every transcript. Publish its hash elsewhere, so that readers can tell it from a forgery."
    )
    emit(form, made, [Heading(f"Wrote {made.path}: {made.files:,} files, {made.bytes:,} bytes"), table, advice])


@click.command()
@click.option("--campaign-dir", "folder", type=options.FOLDER, help="A campaign's folder, or an unpacked bundle.")
@click.option("--bundle", "archive", type=EXISTING, help="A bundle. The folder, if named, must hold all that it does.")
@click.option("--report", "page", type=EXISTING, help="An HTML report of this campaign, to recount.")
@options.output_format
def verify(folder: Path | None, archive: Path | None, page: Path | None, form: str) -> None:
    """Check the hash chain, the artifacts and the blobs, and recount the reports.

    Exits 0 if all is intact, 1 if anything is not, and 2 if it could not run.

    \b
    Examples:
      trialyard verify --campaign-dir results/pilot
      trialyard verify --campaign-dir results/pilot --report report.html
      trialyard verify --bundle pilot.zip
    """
    from orchestrator.campaign.bundle import verify_bundle, verify_folder
    from orchestrator.cli.printing import emit

    if archive:
        result = verify_bundle(archive, folder, page)
    elif folder:
        result = verify_folder(folder, page, [])
    else:
        raise Refusal("name what to verify, with --campaign-dir or --bundle")
    emit(form, result, verification_page(result))
    click.get_current_context().exit(0 if result.verified else 1)


def verification_page(result: "Verification") -> Iterator["Block"]:
    from orchestrator.analysis.document import Heading, Table

    if not result.verified:
        yield Heading("Not verified")
        yield Table([f"problems: {len(result.problems):,}"], [[each] for each in result.problems[:LISTED_PROBLEMS]])
        yield from ["--format json lists them all."] * (len(result.problems) > LISTED_PROBLEMS)
        return
    yield Heading("Verified")
    yield Table(
        ["", "found intact"],
        [
            ["plan", f"{result.plan_sha256}"],
            ["last record", f"{result.head}"],
            *([name, f"{getattr(result, name):,}"] for name in ("records", "artifacts", "blobs")),
            ["recounted", ", ".join(result.recounted) or "nothing"],
        ],
    )
    if result.sealed_records is None:
        yield "It was never bundled, so whole records cut from the journal's end might not show."
    elif result.sealed_records != result.records:
        yield f"It has gone on since it was bundled, at record {result.sealed_records:,}."
    yield from result.notes


COMMANDS = (bundle, verify)
