"""One owner's use of one Engine: its workspaces, their removal, and quiet for timed spans."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from orchestrator.errors import EngineError
from orchestrator.journal.events import Event, LeftoversRemoved
from orchestrator.sandbox import leftovers, policy
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.events import History, Watcher
from orchestrator.sandbox.policy import Policy, Role


@dataclass
class Span:
    """How things stood when a timed span began."""

    shared: bool
    foreign_events: int


class Workspace:
    """A bounded volume and its containers. The volume's files last as long as one of them runs."""

    def __init__(self, site: "Site", trial_id: str, rules: Policy, images: dict[Role, str]) -> None:
        self._site, self._trial_id, self._rules = site, trial_id, rules
        self._name = f"trialyard-{trial_id}-{secrets.token_hex(4)}"
        self._labels = {**site.labels, policy.TRIAL: trial_id}
        self._gaps = site.watcher.gaps
        self._started: set[Container] = set()
        self._removals: dict[Container, asyncio.Future[None]] = {}
        self.containers = {
            role: Container(
                site.engine,
                f"{self._name}-{role}",
                role,
                rules.container(role, image, self._name, self._labels),
            )
            for role, image in images.items()
        }
        site.watcher.histories.update({container.name: History() for container in self.containers.values()})
        self._starting = asyncio.ensure_future(self._start())

    async def ready(self) -> None:
        """Shielded: a call that is abandoned would still create its container, after our clean-up."""
        if error := await asyncio.shield(self._starting):
            raise error

    async def interference(self, container: Container) -> str | None:
        """The Engine's evidence that something outside stopped or held up a container."""
        actions = await self._site.watcher.reconcile(container, self._trial_id)
        if "pause" in actions or ("kill" in actions and not container.killed_by_us):
            return f"the {container.role} container was killed or paused through the Engine"
        return None

    @property
    def events_lost(self) -> bool:
        return self._site.watcher.gaps != self._gaps

    def release(self, container: Container) -> asyncio.Future[None]:
        if container not in self._removals:
            self._removals[container] = asyncio.ensure_future(self._remove(container))
        return self._removals[container]

    async def destroy(self) -> None:
        engine = self._site.engine
        await self._starting
        await asyncio.gather(*map(self.release, self.containers.values()))
        with suppress(EngineError):  # whatever stays is swept when the site closes
            await engine.call("remove a volume", engine.api.remove_volume, self._name)

    async def _start(self) -> BaseException | None:
        async def start(container: Container) -> None:
            await container.start()
            self._started.add(container)

        engine, options = self._site.engine, self._rules.volume()
        try:
            await engine.call("create a volume", engine.api.create_volume, self._name, "local", options, self._labels)
        except EngineError as error:
            return error
        results = await asyncio.gather(*map(start, self.containers.values()), return_exceptions=True)
        return next(filter(None, results), None)

    async def _remove(self, container: Container) -> None:
        with suppress(EngineError):
            if container in self._started:
                await self._site.watcher.reconcile(container, self._trial_id)
        del self._site.watcher.histories[container.name]
        with suppress(EngineError):
            await container.remove()


class Site:
    def __init__(
        self, engine: Engine, owner: str, folder: str, record: Callable[[Event], None], parallel: int = 1
    ) -> None:
        self.engine = engine
        self.labels = {policy.OWNER: owner, policy.FOLDER: folder}
        self.watcher = Watcher(engine, owner, record)
        self._owner, self._record, self._parallel = owner, record, parallel
        self._removing: set[asyncio.Future[None]] = set()

    async def __aenter__(self) -> "Site":
        await self._sweep()
        await self.watcher.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self._settle(0)
            await self._sweep()
        finally:
            self.watcher.close()

    @asynccontextmanager
    async def workspace(self, trial_id: str, rules: Policy, images: dict[Role, str]) -> AsyncIterator[Workspace]:
        """Its containers are cut off on leaving, and removed while the next trial sets up."""
        workspace = Workspace(self, trial_id, rules, images)
        try:
            yield workspace
        finally:
            for container in workspace.containers.values():
                container.disconnect()
            removal = asyncio.ensure_future(workspace.destroy())
            self._removing.add(removal)
            removal.add_done_callback(self._removing.discard)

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

    async def _settle(self, allowed: int) -> None:
        while len(self._removing) > allowed:
            await asyncio.wait(self._removing, return_when=asyncio.FIRST_COMPLETED)

    async def _sweep(self) -> None:
        if names := await self.engine.call("remove leftovers", leftovers.remove, self.engine, self._owner):
            self._record(LeftoversRemoved(names=names))
