"""The one fold from events to state. Events that contradict the plan or each other are refused."""

import zlib
from dataclasses import dataclass

from orchestrator.errors import JournalError
from orchestrator.journal import events
from orchestrator.journal.causes import JUDGED
from orchestrator.journal.events import Event
from orchestrator.journal.row import Row
from orchestrator.journal.spending import Spending
from orchestrator.plan.plan import Plan
from orchestrator.plan.schedule import Trial


@dataclass(slots=True)
class Attempt:
    trial: Trial
    retry_of: str | None = None
    started: bool = False
    node: str | None = None
    result: Row | bytes | None = None  # its row, which may be packed
    regrades: tuple[events.TrialRegraded, ...] = ()

    @property
    def row(self) -> Row | None:
        return Row.model_validate_json(zlib.decompress(self.result)) if isinstance(self.result, bytes) else self.result

    def pack(self) -> None:
        """To a tenth of the memory, for a controller, which seldom looks at a row again."""
        if row := self.row:
            self.result = zlib.compress(row.model_dump_json(exclude_defaults=True).encode())

    @property
    def pending(self) -> bool:
        return not self.started and self.result is None

    @property
    def unresolved(self) -> bool:
        return self.started and self.result is None

    def closed_as(self, cause: str, detail: str) -> Row:
        return Row.of(self.trial, cause, retry_of=self.retry_of, detail=detail)


class State:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.attempts = {trial.trial_id: Attempt(trial) for trial in plan.schedule}
        self.chains = {trial_id: [attempt] for trial_id, attempt in self.attempts.items()}
        self.finished: list[Attempt] = []  # in the order that they did
        self.recoveries: list[events.JournalRecovered] = []
        self.study: list[events.StudyEvent] = []
        self.spending = Spending()
        self.sittings = 0
        self.engine_gaps = 0
        self.checks: dict[str, bool] = {}  # by event: whether the latest drill, and qualification, held
        self.stop_reason: str | None = None
        self.wall_seconds = 0.0  # spent in sittings, as far as their events show
        self.reserved_seconds = 0.0  # charged for attempts that left no measurement; never reported as time
        self._clock: float | None = None

    @property
    def rows(self) -> list[Row]:
        return [row for attempt in self.finished if (row := attempt.row)]

    def apply(self, event: Event) -> None:
        if event.event == "request_reserved":  # the common kinds by name, as a test of a record's class is slow
            self._check_turn(event.trial_id, event.request, False)
            self.spending.reserve(event)
        elif event.event == "request_settled":
            self._check_turn(event.trial_id, event.request, True)
            self.spending.settle(event)
        elif event.event == "engine_event":
            self._find(event.trial_id)
        elif event.event == "trial_started":
            self._start(event.trial_id).node = event.node
        elif event.event == "trial_finished":
            self._finish(self._find(event.trial_id), event.row)
        else:
            self._apply_rare(event)
        if self._clock is not None:
            if (at := event.at) > self._clock:
                self.wall_seconds += at - self._clock
            self._clock = None if self.stop_reason else at

    def _apply_rare(self, event: Event) -> None:
        match event:
            case events.EngineReconciled() | events.RequestDenied() | events.FaultFired():
                self._find(event.trial_id)
            case events.TrialRegraded():
                if not (attempt := self._find(event.trial_id)).row:
                    raise contradiction(event.trial_id, "is regraded before it has finished")
                attempt.regrades += (event,)
                self._clock = None  # a dead controller's sitting does not go on through this
            case events.DrillFinished() | events.TasksQualified():
                self.checks[event.event] = event.held
                self._clock = None
            case events.RetryScheduled():
                self._retry(event.trial_id, event.retry_of)
            case events.JournalRecovered():
                self.recoveries.append(event)
                self.reserve(event.uncertain)
                self._clock = None
            case events.StudyEvent():
                self.study.append(event)
                self._clock = None
            case events.EngineGap():
                self.engine_gaps += 1
            case events.SittingStarted():
                self._clock, self.stop_reason = event.at, None
                self.sittings += 1
            case events.SittingEnded():
                self.stop_reason = event.reason

    def reserve(self, trial_ids: list[str]) -> None:
        for trial_id in trial_ids:
            if trial_id not in self.attempts:
                previous = self.chain(self._find(trial_id.partition(".")[0]).trial.trial_id)[-1]
                if previous.unresolved:
                    self._finish(previous, previous.closed_as("controller_lost", "the journal has lost its end"))
                self._retry(trial_id, previous.trial.trial_id)
            attempt = self._start(trial_id)
            self._finish(attempt, attempt.closed_as("uncertain_start", "the journal may have lost its start"))
            if self.plan.manifest.named_agents[attempt.trial.agent].provider:  # and with it, what it spent
                self.spending.campaign.charge(self.plan.manifest.budget.per_trial)

    def pending(self) -> list[Attempt]:
        """In the order that they will run."""
        return [attempt for attempt in self.attempts.values() if attempt.pending]

    def chain(self, trial_id: str) -> list[Attempt]:
        return self.chains[trial_id.partition(".")[0]]

    def next_id(self, trial_id: str) -> str:
        chain = self.chain(trial_id)
        return f"{chain[0].trial.trial_id}.{len(chain) + 1}"

    def counted(self) -> list[Attempt]:
        """For each scheduled trial, the attempt that the plan says stands for it."""
        policy = self.plan.manifest.counted_attempt
        if policy == "first":
            return [chain[0] for chain in self.chains.values()]
        chains = ([a for a in chain if not a.pending] or chain for chain in self.chains.values())
        if policy == "last":
            return [chain[-1] for chain in chains]
        return [next((a for a in chain if a.row and a.row.outcome in JUDGED), chain[-1]) for chain in chains]

    def _find(self, trial_id: str) -> Attempt:
        if trial_id not in self.attempts:
            raise contradiction(trial_id, "is not in the plan")
        return self.attempts[trial_id]

    def _start(self, trial_id: str) -> Attempt:
        attempt = self._find(trial_id)
        if not attempt.pending:
            raise contradiction(trial_id, "starts twice")
        attempt.started = True
        return attempt

    def _check_turn(self, trial_id: str, request: int, is_open: bool) -> None:
        if not self._find(trial_id).unresolved or is_open != ((trial_id, request) in self.spending.campaign.open):
            raise contradiction(trial_id, f"has request {request} out of turn")

    def _finish(self, attempt: Attempt, row: Row) -> None:
        trial, timeout = attempt.trial, self.plan.manifest.trial_timeout_seconds
        if attempt.result:
            raise contradiction(trial.trial_id, "finishes twice")
        if attempt.started == (row.outcome == "skipped"):
            raise contradiction(trial.trial_id, "has an outcome that does not go with its start")
        if row.retry_of != attempt.retry_of or not vars(trial).items() <= vars(row).items():
            raise contradiction(trial.trial_id, "has a row that does not match the plan")
        if row.timeout_seconds not in (None, timeout):
            row = row.model_copy(update={"outcome": "interrupted", "cause": "budget_truncated"})
        if row.outcome == "interrupted" and row.trial_seconds is None:
            self.reserved_seconds += timeout
        self.spending.close(trial.trial_id)
        attempt.result = row
        self.finished.append(attempt)

    def _retry(self, trial_id: str, retry_of: str) -> None:
        previous, chain = self._find(retry_of), self.chain(retry_of)
        if previous is not chain[-1] or not previous.row or trial_id != self.next_id(retry_of):
            raise contradiction(trial_id, "does not follow a finished attempt")
        self.attempts[trial_id] = Attempt(previous.trial.model_copy(update={"trial_id": trial_id}), retry_of)
        chain.append(self.attempts[trial_id])


def contradiction(trial_id: str, problem: str) -> JournalError:
    return JournalError(f"events.jsonl contradicts itself: trial {trial_id} {problem}; restore it from a copy")
