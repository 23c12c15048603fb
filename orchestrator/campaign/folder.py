"""A campaign's folder, opened for reading. This needs no Engine and no sources, and changes nothing."""

import io
import sys
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from orchestrator.analysis.status import Status, summarise
from orchestrator.campaign.checkpoint import Checkpoint, Folded
from orchestrator.campaign.locks import has_controller
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal.blobs import Blobs
from orchestrator.journal.fold import Attempt, State
from orchestrator.journal.log import MAX_LINE, Position, Reader
from orchestrator.journal.recovery import uncertain_starts
from orchestrator.plan.plan import Plan, decode_plan
from orchestrator.plan.records import Record, digest

PLAN, EVENTS, ROWS, TRIALS, BLOBS = "plan.json", "events.jsonl", "rows.jsonl", "trials", "blobs"
MAX_WHOLE = 1 << 30


def read_whole(path: Path) -> bytes:
    if path.stat().st_size > MAX_WHOLE:
        raise Refusal(f"{path} is larger than the limit of {MAX_WHOLE >> 20} MiB; see that it is the file you mean")
    return path.read_bytes()


def require_plan(folder: Path) -> None:
    if not (folder / PLAN).is_file():
        raise Refusal(f"{folder} holds no {PLAN}; name a campaign's folder, or make one with `trialyard plan`")


def beginning(stored_plan: bytes) -> Folded:
    plan, plan_sha256 = decode_plan(stored_plan)
    return Folded(plan_sha256, State(plan), Position(plan_sha256))


class Moment(Record):
    """How a campaign stood when something was made from it."""

    records: int = Field(ge=0, le=sys.maxsize)
    head: str
    live: bool = False
    unacknowledged: list[str] | None = None  # the uncertain starts of a torn journal


class Campaign:
    def __init__(
        self, folder: Path, locked_by_us: bool = False, cache: Path | None = None, as_of: Moment | None = None
    ) -> None:
        require_plan(folder)
        self.folder, self.blobs = folder, Blobs(folder / BLOBS)
        if as_of:
            self._fold(None, as_of.records)
            if self.journal.head != as_of.head:
                problem = "is cut short" if self.journal.records < as_of.records else "has been replaced"
                raise JournalError(f"{EVENTS} {problem}: it had {as_of.records:,} records, ending in {as_of.head}")
            self.live, unacknowledged = as_of.live, as_of.unacknowledged
        else:
            self.live = not locked_by_us and has_controller(folder)
            folders = {path.name for path in (folder / TRIALS).glob("*")}  # before the journal, which is ahead of them
            self._fold(cache, None)
            torn = self.journal.torn and not self.live  # a live controller may be in the middle of a line
            uncertain = uncertain_starts(self.state, torn, folders)
            unacknowledged = uncertain if torn or uncertain else None
        self.uncertain, self.needs_recovery = unacknowledged or [], unacknowledged is not None
        self.state.reserve(self.uncertain)

    def _fold(self, cache: Path | None, records: int | None) -> None:
        stored = read_whole(self.folder / PLAN)
        with self.open_journal() as lines:
            checkpoint = Checkpoint(cache, stored, lines) if cache else None
            plan_sha256, state, position = (checkpoint.restore() if checkpoint else None) or beginning(stored)
            self.plan_sha256: str = plan_sha256
            self.plan: Plan = state.plan
            self.state: State = state
            bounded = iter(partial(lines.readline, MAX_LINE), b"")
            self.journal: Reader = Reader(islice(bounded, records), *position)
            for event in self.journal:
                state.apply(event)
            if checkpoint:
                checkpoint.save(Folded(plan_sha256, state, self.journal.position))

    def open_journal(self) -> BinaryIO:
        return (self.folder / EVENTS).open("rb", 1 << 16) if (self.folder / EVENTS).exists() else io.BytesIO()

    @property
    def moment(self) -> Moment:
        unacknowledged = self.uncertain if self.needs_recovery else None
        return Moment(
            records=self.journal.records, head=self.journal.head, live=self.live, unacknowledged=unacknowledged
        )

    @property
    def owner(self) -> str:
        """Marks its containers. A folder that is moved keeps its mark, and a copy gets another."""
        return digest([self.plan_sha256, self.folder.stat().st_ino])[:16]

    def status(self) -> Status:
        return summarise(self.state, self.plan_sha256, self.live, self.moment.unacknowledged)

    def require_exportable(self) -> None:
        if self.plan.study:
            raise Refusal("a participant's data is not exported, as their withdrawal could not erase the copy")

    def find(self, wanted: str) -> Attempt:
        """By id, or by a prefix that fits one scheduled trial."""
        prefix, dot, number = wanted.strip().lower().partition(".")
        matches = [trial_id + dot + number for trial_id in self.state.chains if trial_id.startswith(prefix)]
        if len(matches) != 1 or matches[0] not in self.state.attempts:
            problem = "more than one trial" if len(matches) > 1 else "no trial"
            raise Refusal(f"{wanted} fits {problem}; `trialyard show` lists them")
        return self.state.attempts[matches[0]]

    def artifact(self, trial_id: str, name: str) -> Path:
        return self.folder / TRIALS / trial_id / name
