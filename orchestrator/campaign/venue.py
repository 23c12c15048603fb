"""Where a sitting's trials run. The default is this host's own Engine; a cluster is the other."""

import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.ledger import Ledger
from orchestrator.plan.schedule import Trial
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.trial.run import run_trial
from orchestrator.trial.spec import Person, TrialSpec

if TYPE_CHECKING:
    from orchestrator.gateway.door import Door


class NoSeat(Exception):
    """No machine is left that can run a trial."""


@dataclass(frozen=True)
class Occasion:
    """What a venue may know of the sitting."""

    campaign: Campaign
    owner: str
    ledger: Ledger
    tell: Callable[[str], None]
    going_on: Callable[[], bool]
    upcoming: Callable[[], Layout | None]
    person: Person | None


class Seat(Protocol):
    """Room for one trial at a time, on one machine."""

    @property
    def node(self) -> str | None: ...
    @property
    def lost(self) -> bool: ...
    def machine(self) -> dict[str, Any]: ...
    async def run(self, spec: TrialSpec, door: "Door | None") -> dict[str, Any]: ...
    async def check(self) -> None:
        """After an infrastructure failure. Raises EngineError if the sitting cannot go on."""


class Venue(Protocol):
    whole_blocks: bool  # a block's trials take one seat, in turn

    def seat(self, trials: Sequence[Trial]) -> AbstractAsyncContextManager[Seat | None]:
        """Waits for room. None if the sitting has stopped meanwhile, or if it has to be asked again."""


Opener = Callable[[Occasion], AbstractAsyncContextManager[Venue]]


def machine(engine: Engine) -> dict[str, Any]:
    return {"host": engine.info.get("Name"), "load": round(os.getloadavg()[0], 2)}


class Here:
    node, lost, whole_blocks = None, False, False

    def __init__(self, site: Site, occasion: Occasion) -> None:
        self._site, self._occasion = site, occasion

    def seat(self, trials: Sequence[Trial]) -> AbstractAsyncContextManager[Seat]:
        return nullcontext(self)

    def machine(self) -> dict[str, Any]:
        return machine(self._site.engine)

    async def run(self, spec: TrialSpec, door: "Door | None") -> dict[str, Any]:
        return await run_trial(spec, self._occasion.ledger, self._site, door, self._occasion.person)

    async def check(self) -> None:
        await self._site.engine.call("answer", self._site.engine.api.ping)


@asynccontextmanager
async def here(engine: Engine, occasion: Occasion) -> AsyncIterator[Venue]:
    campaign = occasion.campaign
    folder, parallel = str(campaign.folder.resolve()), campaign.plan.manifest.parallel
    async with Site(engine, occasion.owner, folder, occasion.ledger.note, parallel) as site:
        site.upcoming = occasion.upcoming
        yield Here(site, occasion)
