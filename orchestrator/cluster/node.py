"""What runs on a node: one process that looks after its Engine and runs trials on it. It never holds a key."""

import asyncio
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext, suppress
from typing import Any, NamedTuple

from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import harness_digest
from orchestrator.campaign.venue import machine
from orchestrator.checks.drill import Scope, drill
from orchestrator.cluster.line import BEAT_SECONDS, LEASE_SECONDS, Line
from orchestrator.cluster.proxies import FarBlobs, FarController, FarDoor
from orchestrator.errors import EngineError, Refusal
from orchestrator.journal.events import DrillFinished, Event
from orchestrator.remote.connections import Connection
from orchestrator.sandbox import leftovers, transfer
from orchestrator.sandbox.site import Site
from orchestrator.trial.run import run_trial
from orchestrator.trial.spec import TrialSpec


class Orders(NamedTuple):
    images: set[str]
    scope: Scope
    folder: str
    parallel: int


class Node:
    """The controller calls these methods over the line."""

    def __init__(self, find_host: Callable[[], Host]) -> None:
        self.line = Line(self)
        self._find_host, self._blobs, self._held = find_host, FarBlobs(self.line), AsyncExitStack()
        self._trials: dict[str, asyncio.Task[dict[str, Any]]] = {}
        self._doors: dict[str, FarDoor] = {}
        self._connections: dict[int, Connection] = {}

    async def meet(self, harness: str) -> dict[str, str]:
        if await asyncio.to_thread(harness_digest) != harness:
            raise Refusal("its Trialyard is not the one that planned the campaign; install the controller's on it")
        self.engine = await asyncio.to_thread(lambda: self._find_host().engine)
        return self.engine.facts | {name: str(self.engine.info.get(name)) for name in ("ID", "Name")}

    async def sweep(self, owner: str) -> list[str]:
        return await self.engine.call("remove leftovers", leftovers.remove, self.engine, owner)

    async def prepare(self, orders: Orders) -> tuple[list[str], DrillFinished]:
        """The images that it lacked, and its drill."""
        engine, scope, loop = self.engine, orders.scope, asyncio.get_running_loop()

        def step(message: str) -> AbstractContextManager[None]:
            loop.call_soon_threadsafe(self.line.tell, "say", message)
            return nullcontext()

        def record(event: Event) -> None:
            self.line.tell("note", event)

        engine.require_policy(scope.runtime)
        lock = measurement_lock(engine.lock_path, orders.parallel == 1, step)
        await asyncio.to_thread(self._held.enter_context, lock)
        if lacking := await asyncio.to_thread(lambda: sorted(i for i in orders.images if not engine.image(i))):
            with step(f"Receiving {len(lacking)} images"), tempfile.TemporaryFile() as archive:
                while piece := await self.line.ask("piece", tuple(lacking), archive.tell()):
                    archive.write(piece)
                archive.seek(0)
                await asyncio.to_thread(transfer.load, engine, lacking, archive)
        result = await drill(engine, scope)
        site = Site(engine, scope.owner, orders.folder, record, orders.parallel)
        self.site = await self._held.enter_async_context(site)
        return lacking, result

    def run(self, spec: TrialSpec, door_env: dict[str, str] | None) -> asyncio.Task[dict[str, Any]]:
        trial_id = spec.trial.trial_id
        if door_env is not None:
            self._doors[trial_id] = FarDoor(self.line, trial_id, door_env, self._connections)
        trial = self._trials[trial_id] = asyncio.create_task(self._run(spec))
        trial.add_done_callback(lambda _: (self._trials.pop(trial_id), self._doors.pop(trial_id, None)))
        return trial

    async def _run(self, spec: TrialSpec) -> dict[str, Any]:
        controller = FarController(self.line, self._blobs)
        try:
            await controller.hold(spec.fixture)
            fields = await self.trial(spec, controller, self._doors.get(spec.trial.trial_id))
        finally:
            await controller.delivered()
        return fields | {"artifacts": controller.hashes()}

    async def trial(self, spec: TrialSpec, controller: FarController, door: FarDoor | None) -> dict[str, Any]:
        """Raises EngineError if the trial failed because this node's Engine has gone."""
        fields = machine(self.engine) | await run_trial(spec, controller, self.site, door)
        if fields["cause"] in ("engine_error", "setup_failed"):
            await self.engine.call("answer", self.engine.api.ping)
        return fields

    def cancel(self, trial_id: str) -> None:
        if trial := self._trials.get(trial_id):
            trial.cancel()

    def halt(self, trial_id: str) -> None:
        if door := self._doors.get(trial_id):
            door.stopped.set()

    async def read(self, number: int) -> bytes:
        return await connection.read() if (connection := self._connections.get(number)) else b""

    async def write(self, number: int, data: bytes) -> None:
        if connection := self._connections.get(number):
            await connection.write(data)

    def hang_up(self, number: int) -> None:
        if connection := self._connections.pop(number, None):
            connection.close()

    async def leave(self) -> None:
        others = self.line.serving - {asyncio.current_task()}
        for work in others:
            work.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._held.aclose()


class NodeActor:
    """The Ray actor. A cut-off node can go on for a minute before Ray ends it, so this does not wait for Ray."""

    def __init__(self, make_node: Callable[[], Node]) -> None:
        self._make_node = make_node

    async def begin(self) -> None:
        self._node, self._heard = self._make_node(), time.monotonic()
        self._watch = asyncio.create_task(self._keep_lease())

    async def take(self) -> list[bytes]:
        if self._node.line.lost:
            raise Refusal(self._node.line.lost)
        self._heard = time.monotonic()
        return await self._node.line.take()

    async def give(self, batch: list[bytes]) -> None:
        self._node.line.give(batch)

    async def _keep_lease(self) -> None:
        while time.monotonic() - self._heard < LEASE_SECONDS:
            await asyncio.sleep(BEAT_SECONDS)
        self._node.line.close(f"it did not hear from the controller for {LEASE_SECONDS} s")
        with suppress(EngineError):
            await self._node.leave()
