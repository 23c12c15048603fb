"""A sitting's loop: which trial may start, and what its end means for the rest."""

import asyncio
import errno
import gc
import re
import signal
import time
import traceback
from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from orchestrator.campaign.audience import Audience
from orchestrator.campaign.costs import first_requests
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.preflight import to_retry
from orchestrator.campaign.stopping import Stopping
from orchestrator.campaign.venue import NoSeat, Occasion, Opener, Seat, Venue, here
from orchestrator.errors import EngineError
from orchestrator.journal.events import RetryScheduled, SittingEnded, SittingStarted, TrialFinished
from orchestrator.journal.fold import Attempt
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.workspace import Layout
from orchestrator.trial.spec import Person, TrialSpec
from orchestrator.trial.together import together

if TYPE_CHECKING:
    from orchestrator.gateway.door import Door
    from orchestrator.gateway.service import Gateway
    from orchestrator.gateway.upstream import Access

FAULTS_IN_A_ROW = 3  # after which going on would only use up the schedule
FOLDERS = re.compile('(?<=File ")[^"\n]*/(?=[^/"]+/[^/"]+")')  # of a traceback, which reports would publish


@dataclass(frozen=True)
class Request:
    limit: int | None = None
    acknowledge_torn_journal: bool = False
    retry: Sequence[str] = ()
    enable_real: bool = False
    person: Person | None = None
    cluster: Opener | None = None


class Sitting:
    def __init__(self, campaign: Campaign, ledger: Ledger, engine: Engine, audience: Audience) -> None:
        self.campaign, self.ledger, self.engine, self.audience = campaign, ledger, engine, audience
        self.state, self.manifest = campaign.state, campaign.plan.manifest
        self.stop_reason: str | None = None
        self.aborted = False
        self.running: set[asyncio.Task[dict[str, Any]]] = set()
        self.faults = 0
        self.watching = asyncio.Lock()
        self.stopping = Stopping(self.state, ledger.record)
        self.gateway: Gateway | None = None
        self.used_images: set[tuple[str | None, str]] = set()

    async def run(self, request: Request, access: "dict[str, Access]", queued: float) -> None:
        loop, state = asyncio.get_running_loop(), self.state
        gc.set_threshold(5_000)  # higher while a command loads; but each trial leaves cycles, which hold its buffers
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                loop.add_signal_handler(number, self.interrupt, number)
        self.ledger.record(SittingStarted(engine=self.engine.facts, queued_seconds=queued))
        for attempt in [attempt for attempt in state.attempts.values() if attempt.unresolved]:
            await self.ledger.finish(attempt, {"cause": "controller_lost", "detail": "its controller died"})
        for attempt in state.pending():
            if gap := state.plan.gap(attempt.trial):
                row = attempt.closed_as("not_applicable", gap)
                self.ledger.record(TrialFinished(trial_id=row.trial_id, row=row))
        self.closes = time.monotonic() + self.manifest.max_wall_seconds - state.wall_seconds - state.reserved_seconds
        self.chosen = self.choose(request)
        self.queue = deque(self.chosen)
        self.audience.begin(state, len(self.queue))
        if not state.pending():
            self.audience.tell("Nothing is left to run: every trial in this folder has ended")
        if access:
            from orchestrator.gateway.service import Gateway  # whose HTTP client is slow to load

            self.gateway = Gateway(state, self.ledger, access, first_requests(self.manifest, state.plan.prices))
        owner, tell = self.campaign.owner, self.audience.tell
        occasion = Occasion(self.campaign, owner, self.ledger, tell, self.going_on, self.upcoming, request.person)
        try:
            async with (request.cluster or partial(here, self.engine))(occasion) as venue:
                workers = [self.work(venue) for _ in range(self.manifest.parallel)]
                await together(workers)
        except EngineError as error:
            self.stop_reason = "engine_unavailable"
            self.audience.warn(f"{error}. When it is back, resume: that also removes what is left on it.")
        finally:
            if self.gateway:
                await self.gateway.close()
        self.ledger.record(SittingEnded(reason=self.stop_reason or ("limit" if state.pending() else "complete")))

    def choose(self, request: Request) -> list[Attempt]:
        if not request.retry:
            return self.state.pending()[: request.limit]
        chosen = []
        for previous in (attempt.trial.trial_id for attempt in to_retry(self.campaign, request.retry)):
            self.ledger.record(RetryScheduled(trial_id=self.state.next_id(previous), retry_of=previous))
            chosen.append(self.state.chain(previous)[-1])
        return chosen

    def going_on(self) -> bool:
        return not self.stop_reason

    def upcoming(self) -> Layout | None:
        wanted = self.queue and self.going_on()
        return TrialSpec.of(self.campaign.plan, self.queue[0].trial).layout if wanted else None

    async def work(self, venue: Venue) -> None:
        while await self.admits(self.queue):
            turn = deque([self.queue.popleft()])
            while venue.whole_blocks and self.queue and self.queue[0].trial.block == turn[0].trial.block:
                turn.append(self.queue.popleft())
            try:
                async with venue.seat([attempt.trial for attempt in turn]) as seat:
                    while seat and await self.admits(turn) and not seat.lost:
                        await self.attend(turn.popleft(), seat)
            except NoSeat as error:
                if self.going_on():
                    self.stop_reason = "no_usable_node"
                    self.audience.warn(str(error))
            self.queue.extendleft(reversed(turn))

    async def admits(self, line: deque[Attempt]) -> bool:
        """Whether the first in line may start. That holds until the next `await`."""
        while line and self.going_on():
            if self.stopping.skips(line[0]):
                line.popleft()
            elif self.closes - time.monotonic() < self.manifest.trial_timeout_seconds:
                self.stop_reason = "insufficient_budget_for_frozen_trial_timeout"
            elif not (gateway := self.gateway) or gateway.funds(line[0].trial):
                return True
            elif gateway.running:
                async with self.watching:  # or each settled request would have hundreds of workers add up the funds
                    if line and self.going_on() and gateway.running and not gateway.funds(line[0].trial):
                        await gateway.purse.change()
            else:
                overrun = self.state.spending.overrun
                self.stop_reason = "usage_overrun" if overrun else "insufficient_budget_for_whole_trial"
        return False

    async def attend(self, attempt: Attempt, seat: Seat) -> None:
        try:
            with self.gateway.door(attempt.trial) if self.gateway else nullcontext() as door:
                await self.ledger.start(attempt, seat.node)
                setting = self.setting(attempt, seat)
                row = await self.ledger.finish(attempt, setting | await self.execute(attempt, seat, door))
        except BaseException:
            self.abort("controller_error")
            raise
        self.faults = self.faults + 1 if row.outcome == "infrastructure_failure" else 0
        if self.going_on() and (reason := self.reason_to_stop(attempt, row.cause)):
            self.stop_reason = reason
        elif self.faults:
            await seat.check()

    def reason_to_stop(self, attempt: Attempt, cause: str) -> str | None:
        if self.gateway and self.gateway.turned_away(attempt.trial) and any(each.pending for each in self.chosen):
            return "provider_served_nothing"
        if self.faults >= FAULTS_IN_A_ROW and any(each.pending for each in self.chosen):
            return "repeated_infrastructure_failures"
        return "insufficient_budget_for_whole_trial" if cause == "budget_exhausted" else None

    def setting(self, attempt: Attempt, seat: Seat) -> dict[str, Any]:
        """What can drift from one trial to the next, besides the model."""
        image = seat.node, self.campaign.plan.image(attempt.trial)
        cache = "warm" if image in self.used_images else "cold"
        self.used_images.add(image)
        return {"sitting": self.state.sittings, "image_cache": cache, **seat.machine()}

    async def execute(self, attempt: Attempt, seat: Seat, door: "Door | None") -> dict[str, Any]:
        trial = asyncio.create_task(seat.run(TrialSpec.of(self.campaign.plan, attempt.trial), door))
        self.running.add(trial)
        if self.aborted:
            trial.cancel()
        try:
            return await trial
        except asyncio.CancelledError:
            if self.stop_reason == "controller_error":
                return {"cause": "controller_lost", "detail": "the controller met an error in another trial"}
            return {"cause": "operator_stop", "detail": "the run was stopped during this trial"}
        except Exception as error:
            self.stop_reason = "controller_error"
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                self.audience.warn(f"The disk of {self.campaign.folder} is full. Make room, then resume.")
                return {"cause": "controller_error", "detail": f"its files could not be stored: {error.strerror}"}
            self.audience.warn(f"trial {attempt.trial.trial_id} met an error in the controller: {error}")
            trace = FOLDERS.sub("", "".join(traceback.format_exception(error)))
            return {"cause": "controller_error", "detail": trace[-4000:]}
        finally:
            self.running.discard(trial)

    def interrupt(self, number: int) -> None:
        """The first Ctrl-C costs no attempt. SIGTERM is usually followed by SIGKILL, so it cannot wait."""
        if number == signal.SIGINT and self.stop_reason != "operator_stop":
            self.stop_reason = "operator_stop"
            self.audience.warn("Stopping after the running trials. Press Ctrl-C again to interrupt them.")
        else:
            self.abort("operator_stop")

    def abort(self, reason: str) -> None:
        if not self.aborted:
            self.stop_reason, self.aborted = reason, True
            for trial in self.running:
                trial.cancel()
