"""A study's folder. Each participant is a campaign with a chain of its own, so erasing one breaks no other.

The register, which is chained too, says which places exist. It holds no code, answer, result or time of day.
"""

import fcntl
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from orchestrator.campaign.folder import EVENTS, PLAN, Campaign
from orchestrator.campaign.locks import opened
from orchestrator.errors import JournalError, Refusal
from orchestrator.journal import durable, log
from orchestrator.journal.events import ConsentGiven, PlaceTaken, PlaceWithdrawn, StudyEvent, WorkloadRated
from orchestrator.journal.fold import Attempt, State
from orchestrator.plan.plan import Plan, decode_plan
from orchestrator.plan.records import digest
from orchestrator.study.protocol import Design

DESIGN, REGISTER, SHARED, PARTICIPANTS = "study.json", "register.jsonl", "shared", "participants"
MARK = "the study"
DAY = 86_400
E = TypeVar("E", bound=StudyEvent)


@dataclass(frozen=True)
class Participant:
    place: PlaceTaken
    state: State

    def events(self, kind: type[E]) -> list[E]:
        return [event for event in self.state.study if isinstance(event, kind)]

    @property
    def code(self) -> str:
        return self.events(ConsentGiven)[0].code

    @property
    def finished(self) -> bool:
        return len(self.events(WorkloadRated)) == 2

    def attempts(self, subject: str) -> list[Attempt]:
        return [attempt for attempt in self.state.counted() if attempt.trial.subject == subject]


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder, stored = folder, (folder / DESIGN).read_bytes()
        self.sha256 = sha256(stored).hexdigest()
        self._lines = (folder / REGISTER).read_bytes() if (folder / REGISTER).exists() else b""
        reader = log.Reader(self._lines.splitlines(keepends=True), self.sha256)
        try:
            self.design, events = Design.model_validate_json(stored), list(reader)
            if reader.torn:
                raise JournalError
        except (JournalError, ValidationError) as error:
            raise Refusal(f"{DESIGN} or {REGISTER} in {folder} was changed; restore both from a copy") from error
        self.protocol, self._head = self.design.protocol, reader.head
        self.places = [event for event in events if isinstance(event, PlaceTaken)]
        self.withdrawn = {event.place for event in events if isinstance(event, PlaceWithdrawn)}

    @property
    def active(self) -> list[PlaceTaken]:
        return [each for each in self.places if each.place not in self.withdrawn]

    def home(self, place: int) -> Path:
        return self.folder / PARTICIPANTS / str(place)

    def mark(self, place: int, sequence: int) -> str:
        return digest([self.sha256, place, sequence])

    def shared_plan(self) -> Plan:
        plan, sha = decode_plan((self.folder / SHARED / PLAN).read_bytes())
        if (sha, plan.study) != (self.design.plan_sha256, self.protocol.mode):
            raise Refusal(f"{DESIGN} and {SHARED}/{PLAN} in {self.folder} disagree; restore both from a copy")
        return plan

    def register(self, event: PlaceTaken | PlaceWithdrawn) -> None:
        """Replaces the file, so that no line is ever torn. Open the study again to see the change."""
        dated = event.model_copy(update={"at": time.time() // DAY * DAY})
        durable.replace(self.folder / REGISTER, self._lines + log.encode(dated, self._head)[0])

    def erase(self, place: int) -> None:
        if self.home(place).exists():
            shutil.rmtree(self.home(place))
            durable.sync(self.folder / PARTICIPANTS)

    def find(self, code: str) -> PlaceTaken:
        """Reads first lines only: damage further on must not stand in the way of a withdrawal."""
        wanted = b'"code":"%s"' % code.strip().lower().encode(errors="replace")
        for each in self.active:
            if (path := self.home(each.place) / EVENTS).exists():
                with path.open("rb") as lines:
                    if wanted in lines.readline():
                        return each
        raise Refusal(f"no participant has the code {code}, or they have withdrawn; `trialyard study status` lists all")

    def participant(self, place: PlaceTaken) -> Participant:
        home = self.home(place.place)
        try:
            campaign = Campaign(home)
        except Refusal as error:
            raise Refusal(
                f"place {place.place} has not withdrawn, and {home} cannot be read ({error}). Restore it from a copy, "
                f"or give it up with `trialyard study withdraw {place.place}`."
            ) from error
        found = Participant(place, campaign.state)
        if campaign.plan.sources.get(MARK) != self.mark(place.place, place.sequence) or not found.events(ConsentGiven):
            raise Refusal(f"{home} is not this study's record of place {place.place}; restore it from a copy")
        return found

    def require_registered(self) -> None:
        known = {self.home(each.place) for each in self.places}
        if strays := set((self.folder / PARTICIPANTS).glob("[0-9]*")) - known:
            raise Refusal(
                f"{REGISTER} does not list {min(strays)}. Restore the register from a copy, or, if that enrolment "
                "was cut off before it gave a code, delete its folder."
            )

    def participants(self) -> list[Participant]:
        self.shared_plan()
        self.require_registered()
        return [self.participant(place) for place in self.active]

    def progress(self) -> list[dict[str, Any]]:
        known = {
            each.place: {
                "code": each.code,
                "tasks_begun": sum(attempt.started for attempt in each.state.counted()),
                "standing": "finished" if each.finished else "unfinished",
            }
            for each in self.participants()
        }
        gone = {"code": None, "tasks_begun": None, "standing": "withdrawn"}
        return [{**place.model_dump(exclude={"at", "event"}), **known.get(place, gone)} for place in self.places]


@contextmanager
def open_study(folder: Path) -> Iterator[Study]:
    """Others wait meanwhile. An erasure that was cut off is finished first."""
    if not (folder / DESIGN).is_file():
        raise Refusal(f"{folder} holds no {DESIGN}; name a study's folder, or make one with `trialyard study plan`")
    with opened(folder) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        study = Study(folder)
        for place in study.withdrawn:
            study.erase(place)
        yield study
