"""What an arena stores beside its cases and campaigns, and the view of one attempt."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import JsonValue

from orchestrator.journal.causes import CAUSES, ArenaOutcome
from orchestrator.journal.row import Row
from orchestrator.plan.case import Case, CaseCheck
from orchestrator.plan.fields import Name
from orchestrator.plan.manifest import Limits
from orchestrator.plan.records import Record, digest

FORMAT = 1
K = TypeVar("K")
T = TypeVar("T")


class Catalog(Record):
    format: Literal[1] = 1
    cases: dict[Name, str] = {}  # SHA-256 of each admitted case.json


class Run(Record):
    """One `arena run`, frozen before its first attempt."""

    cohort: Name
    version: str  # of the runner's files and its declaration
    fixture: bool
    approve_plans: bool
    repetitions: int
    cases: dict[Name, str]  # as in the catalog
    whole: bool = False  # those were all of the arena's cases, by --all
    configuration: dict[str, JsonValue]  # all else that two cohorts must share to be compared

    @property
    def is_schedule(self) -> bool:
        """A schedule is frozen once in a cohort, and its command goes on with it. A single attempt is always new."""
        return self.whole or len(self.cases) * self.repetitions > 1

    @property
    def digest(self) -> str:
        """Its plan holds this. Fields that later releases add leave it alone."""
        return digest(self.model_dump(exclude_defaults=True))


@dataclass(frozen=True)
class Attempt:
    id: str
    run: Run
    case: Case
    repetition: int
    limits: Limits
    started: bool
    row: Row | None
    folder: Path  # its artifacts, once it has started
    cap_usd: float | None = None

    @property
    def configuration(self) -> dict[str, JsonValue]:
        return {**self.run.configuration, "limits": self.limits.model_dump()}

    @property
    def outcome(self) -> ArenaOutcome:
        if self.row:
            return CAUSES[self.row.cause].arena
        return "RUNNING" if self.started else "DEFERRED"

    @property
    def live(self) -> bool:
        """False if the agent, or every reply of its provider, was scripted by Trialyard."""
        row = self.row
        return not self.run.fixture and not (row and row.metering and not row.live)

    @property
    def claimed(self) -> bool:
        return bool(self.row and self.row.case and self.row.case.claim.state == "complete")

    @property
    def checks(self) -> list[CaseCheck] | None:
        return self.row.case.checks if self.row and self.row.case else None


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
