"""What a trial and its door need of each other, whether or not they are on one machine."""

import asyncio
from collections.abc import Callable
from typing import Protocol

from orchestrator.remote.connections import Connection

PORT = 18900  # on the loopback of the trial's own container


class Listener(Protocol):
    def listen(self, port: int, accept: Callable[[Connection], None]) -> None: ...


class Doorway(Protocol):
    stopped: asyncio.Event
    stop: tuple[str, str] | None
    outage: str | None
    remark: str | None

    @property
    def env(self) -> dict[str, str]: ...
    def attach(self, link: Listener) -> None: ...
    def shut(self) -> None: ...
    async def close(self) -> None: ...
