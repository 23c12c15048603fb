"""Follows the Engine's events for Trialyard's containers. The Engine may drop some; inspection decides."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from orchestrator.errors import EngineError
from orchestrator.journal.events import EngineEvent, EngineGap, EngineReconciled, Event
from orchestrator.sandbox import policy
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.engine import FAILURES, Engine

ACTIONS = ["start", "die", "oom", "kill", "pause", "unpause", "update", "exec_start"]
PATIENCE_SECONDS = 2


class History:
    def __init__(self) -> None:
        self.actions: set[str] = set()
        self.died = asyncio.Event()


class Watcher:
    def __init__(self, engine: Engine, owner: str, record: Callable[[Event], None]) -> None:
        self.histories: dict[str, History] = {}
        self.foreign_events = 0
        self.gaps = 0
        self._engine, self._owner, self._record = engine, owner, record
        self._newest = 0

    async def start(self) -> None:
        self._stream = await self._subscribe()
        self._task = asyncio.ensure_future(self._follow())

    def close(self) -> None:
        self._task.cancel()
        with suppress(*FAILURES):
            self._stream.close()

    async def reports_end(self, container: Container) -> bool:
        died = self.histories[container.name].died
        with suppress(TimeoutError):
            await asyncio.wait_for(died.wait(), PATIENCE_SECONDS)
        return died.is_set()

    async def reconcile(self, container: Container, trial_id: str) -> set[str]:
        """What happened to a stopped container. If no `die` comes, what inspection found is journaled."""
        history, ending = self.histories[container.name], await container.stop()
        if not await self.reports_end(container):
            history.died.set()
            self._record(EngineReconciled(trial_id=trial_id, role=container.role, **vars(ending)))
        return history.actions

    async def _subscribe(self) -> Any:
        since = f"{self._newest // 10**9}.{self._newest % 10**9:09}" if self._newest else None
        filters = {"type": "container", "label": policy.OWNER, "event": ACTIONS}
        return await self._engine.call("stream events", self._engine.api.events, since, None, filters, True)

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()

        def pump(stream: Any, ended: asyncio.Event, seen: int) -> None:
            with suppress(RuntimeError):  # the loop has closed
                with suppress(Exception):  # however it ends, it is a gap
                    for event in stream:
                        if event["timeNano"] > seen:
                            loop.call_soon_threadsafe(self._handle, event)
                loop.call_soon_threadsafe(ended.set)

        while True:
            ended = asyncio.Event()
            threading.Thread(target=pump, args=(self._stream, ended, self._newest), daemon=True).start()
            await ended.wait()
            self.gaps += 1
            self._record(EngineGap(detail="the event stream ended"))
            while ended.is_set():
                await asyncio.sleep(0.5)
                with suppress(EngineError):
                    self._stream = await self._subscribe()
                    ended.clear()

    def _handle(self, event: dict[str, Any]) -> None:
        labels, action = event["Actor"]["Attributes"], event["Action"].partition(":")[0]
        self._newest = max(self._newest, event["timeNano"])
        if labels[policy.OWNER] != self._owner:
            self.foreign_events += 1
        elif (history := self.histories.get(labels["name"])) and not self._task.done():
            history.actions.add(action)
            if action == "die":
                history.died.set()
            self._record(
                EngineEvent(
                    trial_id=labels[policy.TRIAL],
                    role=labels[policy.ROLE],
                    action=action,
                    engine_time_ns=event["timeNano"],
                    exit_code=labels.get("exitCode"),
                )
            )
