"""One trial's volumes and containers, from creation to removal."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import NamedTuple

from images import framing
from oracles.records import WORKSPACE
from orchestrator.errors import EngineError
from orchestrator.sandbox import policy
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.events import History, Watcher
from orchestrator.sandbox.policy import Policy, Role


class Layout(NamedTuple):
    trial_id: str
    rules: Policy
    images: dict[Role, str]


class Workspace:
    """Bounded volumes and their containers. A volume's files last as long as a container that has it runs."""

    def __init__(self, engine: Engine, watcher: Watcher, labels: dict[str, str], layout: Layout) -> None:
        trial_id, rules, images = self.layout = layout
        self.created = time.monotonic()
        self._engine, self._watcher = engine, watcher
        self._name = f"{policy.prefix(labels[policy.OWNER])}{trial_id}-{secrets.token_hex(4)}"
        self._labels = {**labels, policy.TRIAL: trial_id}
        self._gaps = watcher.gaps
        self._started: set[Container] = set()
        self._removals: dict[Container, asyncio.Future[None]] = {}
        apart = {role: f"{self._name}-{role}" for role in images if role in policy.APART}
        self._volumes = [self._name, *apart.values()]
        self.containers: dict[Role, Container] = {}
        for role, image in images.items():
            mounts = {WORKSPACE: apart.get(role, self._name)}
            mounts |= {f"/{other}": volume for other, volume in apart.items() if role == "evaluator"}
            config = rules.container(role, image, mounts, self._labels, engine.root)
            self.containers[role] = Container(engine, f"{self._name}-{role}", role, config)
        watcher.histories.update({container.name: History() for container in self.containers.values()})
        self._starting = asyncio.ensure_future(self._start())

    async def ready(self) -> None:
        """Shielded: a call that is abandoned would still create its container, after our clean-up."""
        if error := await asyncio.shield(self._starting):
            raise error

    async def interference(self, container: Container) -> str | None:
        """The Engine's evidence that something outside stopped or held up a container."""
        actions = await self._watcher.reconcile(container, self.layout.trial_id)
        if "pause" in actions or ("kill" in actions and not container.killed_by_us):
            return f"the {container.role} container was killed or paused through the Engine"
        if container.ending and container.ending.exit_code == framing.EXIT_ABANDONED:
            return f"the {container.role} container stopped hearing from the controller"
        return None

    @property
    def events_lost(self) -> bool:
        return self._watcher.gaps != self._gaps

    def release(self, container: Container) -> asyncio.Future[None]:
        if container not in self._removals:
            self._removals[container] = asyncio.ensure_future(self._remove(container))
        return self._removals[container]

    async def destroy(self) -> None:
        engine = self._engine
        await self._starting
        await asyncio.gather(*map(self.release, self.containers.values()))
        for volume in self._volumes:
            with suppress(EngineError):  # whatever stays is swept when the site closes
                await engine.call("remove a volume", engine.api.remove_volume, volume)

    async def _start(self) -> BaseException | None:
        async def start(container: Container) -> None:
            await container.start()
            self._started.add(container)

        results = await asyncio.gather(*map(start, self.containers.values()), return_exceptions=True)
        return next(filter(None, results), None)

    async def _remove(self, container: Container) -> None:
        container.disconnect()
        with suppress(EngineError):
            if container in self._started and not await self._watcher.reports_end(container):
                await self._watcher.reconcile(container, self.layout.trial_id)
        del self._watcher.histories[container.name]
        with suppress(EngineError):
            await container.remove()
