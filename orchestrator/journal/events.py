"""What the journal holds. A measurement that was not taken is None, never zero."""

import time
from typing import Annotated, Literal

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt

from oracles.records import INVARIANTS
from orchestrator.journal.row import Row
from orchestrator.plan.prices import Amount, Usage
from orchestrator.plan.records import Record


class Stamped(Record):
    at: float = Field(default_factory=lambda: round(time.time(), 3))


class SittingStarted(Stamped):
    """One `run`, `resume` or `retry` got the measurement lock."""

    event: Literal["sitting_started"] = "sitting_started"
    engine: dict[str, str]
    queued_seconds: float


class SittingEnded(Stamped):
    event: Literal["sitting_ended"] = "sitting_ended"
    reason: str


class TrialStarted(Stamped):
    event: Literal["trial_started"] = "trial_started"
    trial_id: str
    node: str | None = None


class TrialFinished(Stamped):
    event: Literal["trial_finished"] = "trial_finished"
    trial_id: str
    row: Row
    rejected_row: JsonValue = None


class TrialRegraded(Stamped):
    """A later verdict on a trial's archived state. It stands beside the row, and changes no count."""

    event: Literal["trial_regraded"] = "trial_regraded"
    trial_id: str
    evaluator_image: str
    trialyard: str
    cause: str
    detail: str
    completed: bool | None
    preserved: bool | None
    exactly_once: bool | None = None
    idempotent_retry: bool | None = None
    unpublished_preserved: bool | None = None
    verdict: str | None  # its checks, in the blob store
    omitted_paths: int  # which the archive lacks, and the first evaluator saw

    def agrees_with(self, row: Row) -> bool:
        """Causes can differ where both agree: an archive does not say that its agent ran out of time."""
        return all(getattr(self, name) == getattr(row, name) for name in ("completed", "preserved", *INVARIANTS))


class FaultFired(Stamped):
    event: Literal["fault_fired"] = "fault_fired"
    trial_id: str
    fault: str
    where: str


class TasksQualified(Stamped):
    event: Literal["tasks_qualified"] = "tasks_qualified"
    held: bool
    digest: str
    counts: dict[str, int]


class RetryScheduled(Stamped):
    event: Literal["retry_scheduled"] = "retry_scheduled"
    trial_id: str
    retry_of: str


class JournalRecovered(Stamped):
    event: Literal["journal_recovered"] = "journal_recovered"
    archive: str
    sha256: str
    intact_bytes: int
    uncertain: list[str]  # attempts that may have begun, and so are never run


class EngineEvent(Stamped):
    event: Literal["engine_event"] = "engine_event"
    trial_id: str
    role: str
    action: str
    engine_time_ns: int
    exit_code: int | None = None


class EngineGap(Stamped):
    event: Literal["engine_gap"] = "engine_gap"
    detail: str


class EngineReconciled(Stamped):
    """No `die` event came for a container, and inspection showed how it ended."""

    event: Literal["engine_reconciled"] = "engine_reconciled"
    trial_id: str
    role: str
    exit_code: int
    oom_killed: bool


class LeftoversRemoved(Stamped):
    event: Literal["leftovers_removed"] = "leftovers_removed"
    names: list[str]


class RequestReserved(Stamped):
    """The worst case of one request to a provider. It is on disk before the request is sent."""

    event: Literal["request_reserved"] = "request_reserved"
    trial_id: str
    request: int
    model: str
    input_tokens: NonNegativeInt
    output_tokens: NonNegativeInt
    nano_usd: NonNegativeInt | None
    settings: dict[str, str | None] = {}

    @property
    def amount(self) -> Amount:
        return Amount(1, self.input_tokens + self.output_tokens, self.nano_usd or 0)


class RequestSettled(Stamped):
    event: Literal["request_settled"] = "request_settled"
    trial_id: str
    request: int
    result: Literal["measured", "refused", "unsent", "unknown"]
    status: int | None = None
    usage: Usage | None = None
    nano_usd: NonNegativeInt | None = None
    model: str | None = None
    tool_calls: NonNegativeInt = 0
    scripted: bool = False
    problem: str | None = None
    outage: bool = False  # the problem is the provider's or the account's, and not the agent's
    retry_seconds: float | None = None
    overrun: str | None = None  # how it passed its reservation


class RequestDenied(Stamped):
    event: Literal["request_denied"] = "request_denied"
    trial_id: str
    reason: str


class Finding(Record):
    probe: str
    result: Literal["held", "inconclusive", "failed"]
    detail: str


class DrillFinished(Stamped):
    event: Literal["drill_finished"] = "drill_finished"
    held: bool
    images: list[str]
    seconds: float
    findings: list[Finding]


class StudyEvent(Stamped):
    """In a study's register, or in a participant's journal."""


class PlaceTaken(StudyEvent):
    event: Literal["place_taken"] = "place_taken"
    place: int
    stratum: str
    sequence: int


class PlaceWithdrawn(StudyEvent):
    event: Literal["place_withdrawn"] = "place_withdrawn"
    place: int


class ConsentGiven(StudyEvent):
    event: Literal["consent_given"] = "consent_given"
    place: int
    code: str


class TrainingShown(StudyEvent):
    event: Literal["training_shown"] = "training_shown"
    subject: str
    seconds: NonNegativeFloat


class HelpReported(StudyEvent):
    event: Literal["help_reported"] = "help_reported"
    trial_id: str
    times: NonNegativeInt | None


class WorkloadRated(StudyEvent):
    event: Literal["workload_rated"] = "workload_rated"
    subject: str
    ratings: dict[str, Annotated[int, Field(ge=0, le=100)] | None]


class NodeChecked(Stamped):
    """A cluster's node has the plan's images. It gets trials only if its drill held."""

    event: Literal["node_checked"] = "node_checked"
    node: str
    engine: dict[str, str]
    images_sent: list[str]
    drill: DrillFinished


class NodeDropped(Stamped):
    """It gets no more trials in this sitting."""

    event: Literal["node_dropped"] = "node_dropped"
    node: str
    detail: str


Event = Annotated[
    SittingStarted
    | SittingEnded
    | TrialStarted
    | TrialFinished
    | TrialRegraded
    | FaultFired
    | TasksQualified
    | RetryScheduled
    | JournalRecovered
    | EngineEvent
    | EngineGap
    | EngineReconciled
    | LeftoversRemoved
    | NodeChecked
    | NodeDropped
    | RequestReserved
    | RequestSettled
    | RequestDenied
    | PlaceTaken
    | PlaceWithdrawn
    | ConsentGiven
    | TrainingShown
    | HelpReported
    | WorkloadRated
    | DrillFinished,
    Field(discriminator="event"),
]
