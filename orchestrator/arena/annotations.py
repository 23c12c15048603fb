"""Attributions, appended beside an attempt and checked again whenever they are read. They change no outcome."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from orchestrator.arena.attribution import Attribution, check, read_pinned
from orchestrator.arena.records import Attempt
from orchestrator.arena.store import locked, write_record
from orchestrator.errors import Refusal
from orchestrator.plan.records import Record, digest
from orchestrator.tasks.documents import read_record

ANNOTATIONS = "annotations"


class Annotation(Record):
    at: str
    attribution: Attribution
    sha256: str  # of the two above, the attempt's id and its row


@dataclass(frozen=True)
class Diagnosis:
    state: Literal["unknown", "suspected", "confirmed"] = "unknown"
    attribution: Attribution = field(default_factory=Attribution)
    problem: str | None = None  # why the latest annotation does not count


UNANNOTATED = Diagnosis()


def seal(attempt: Attempt, at: str, attribution: Attribution) -> str:
    """Defaults are left out, so that fields which later releases add leave it alone."""
    records = [each and each.model_dump(mode="json", exclude_defaults=True) for each in (attempt.row, attribution)]
    return digest([attempt.id, at, *records])


def check_evidence(attempt: Attempt, attribution: Attribution) -> None:
    if not attempt.row:
        raise Refusal(f"{attempt.id} has not ended, so there is no result to explain; resume its run first")
    for name, sha256 in attempt.row.artifacts.items():
        read_pinned(attempt.folder, name, sha256)
    check(attribution, attempt.folder)


def history(arena: Path, attempt: Attempt) -> dict[int, Path]:
    folder = arena.joinpath(ANNOTATIONS, attempt.id)
    paths = folder.iterdir() if folder.is_dir() else ()
    return {int(path.stem): path for path in paths if path.suffix == ".json" and path.stem.isdecimal()}


def annotate(arena: Path, attempt: Attempt, attribution: Attribution) -> Path:
    check_evidence(attempt, attribution)
    at = datetime.now(UTC).isoformat(timespec="seconds")
    with locked(arena):
        path = arena / ANNOTATIONS / attempt.id / f"{max(history(arena, attempt), default=0) + 1:04}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_record(path, Annotation(at=at, attribution=attribution, sha256=seal(attempt, at, attribution)))
    return path


def diagnose(arena: Path, attempt: Attempt) -> Diagnosis:
    """Only the latest annotation counts: an older one may be what it took back."""
    if not (paths := history(arena, attempt)):
        return UNANNOTATED
    try:
        latest = read_record(paths[max(paths)], Annotation)
        if latest.sha256 != seal(attempt, latest.at, attribution := latest.attribution):
            raise Refusal("the annotation, or the result that it explains, has changed; annotate it anew")
        check_evidence(attempt, attribution)
    except (Refusal, OSError) as error:
        return Diagnosis(problem=str(error))
    if attribution.confirmed_diagnosis:
        return Diagnosis("confirmed", attribution)
    return Diagnosis("suspected" if attribution.suspected_cause else "unknown", attribution)
