"""One owner's use of one Engine: its workspaces, their removal, and quiet for timed spans."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from orchestrator.journal.events import Event, LeftoversRemoved
from orchestrator.sandbox import leftovers, policy
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.events import Watcher
from orchestrator.sandbox.workspace import Layout, Workspace

MAX_HEAD_START_SECONDS = 10  # which comes out of the supervisor's own deadline


@dataclass
class Span:
    """How things stood when a timed span began."""

    shared: bool
    foreign_events: int


class Site:
    def __init__(
        self, engine: Engine, owner: str, folder: str, record: Callable[[Event], None], parallel: int = 1
    ) -> None:
        self.engine = engine
        self.labels = {policy.OWNER: owner, policy.FOLDER: folder}
        self.watcher = Watcher(engine, owner, record)
        self._owner, self._record, self._parallel = owner, record, parallel
        self.upcoming: Callable[[], Layout | None] = lambda: None
        self._early: Workspace | None = None
        self._removing: set[asyncio.Future[None]] = set()

    async def __aenter__(self) -> "Site":
        await self._sweep()
        await self.watcher.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            self._discard(self._early)
            await self._settle(0)
            await self._sweep()
        finally:
            self.watcher.close()

    @asynccontextmanager
    async def workspace(self, layout: Layout) -> AsyncIterator[Workspace]:
        """Its containers are cut off on leaving, and removed while the next trial sets up."""
        early = None
        if self._early and self._early.layout.trial_id == layout.trial_id:
            early, self._early = self._early, None
        if early and early.layout == layout and time.monotonic() - early.created < MAX_HEAD_START_SECONDS:
            workspace = early
        else:
            self._discard(early)
            workspace = Workspace(self.engine, self.watcher, self.labels, layout)
        try:
            yield workspace
        finally:
            self._discard(workspace)

    def span_ended(self) -> None:
        """The next trial's containers can start, empty and idle, while this one is stopped and judged."""
        if self._parallel == 1 and not self._early and (layout := self.upcoming()):
            self._early = Workspace(self.engine, self.watcher, self.labels, layout)

    async def quiet(self) -> Span:
        """With one trial at a time, waits until nothing else of ours is going on."""
        await self._settle(self._parallel - 1)
        seen = self.watcher.foreign_events
        if self._parallel > 1:
            return Span(True, seen)
        running = await self.engine.call("list containers", self.engine.api.containers, filters={"label": policy.OWNER})
        return Span(any(container["Labels"][policy.OWNER] != self._owner for container in running), seen)

    def contended(self, span: Span) -> bool:
        """Whether other work of Trialyard's has used the Engine since. Other programs are not seen."""
        return span.shared or self.watcher.foreign_events != span.foreign_events

    def _discard(self, workspace: Workspace | None) -> None:
        if workspace:
            for container in workspace.containers.values():
                container.disconnect()
            removal = asyncio.ensure_future(workspace.destroy())
            self._removing.add(removal)
            removal.add_done_callback(self._removing.discard)

    async def _settle(self, allowed: int) -> None:
        while len(self._removing) > allowed:
            await asyncio.wait(self._removing, return_when=asyncio.FIRST_COMPLETED)

    async def _sweep(self) -> None:
        if names := await self.engine.call("remove leftovers", leftovers.remove, self.engine, self._owner):
            self._record(LeftoversRemoved(names=names))
