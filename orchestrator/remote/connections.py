"""The connections that an agent has open to one of the controller's services."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Protocol, TypeVar


class Connection(Protocol):
    """From an agent. `read` and `write` raise StreamLost once it is gone."""

    async def read(self) -> bytes: ...
    async def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


C = TypeVar("C", bound=Connection)


class Connections:
    """Serves each in a task. An error in one is ours: `on_failure` hears of it at once, and `close` raises it."""

    def __init__(self, on_failure: Callable[[], None] = lambda: None) -> None:
        self.accepting = True
        self._on_failure = on_failure
        self._tasks: set[asyncio.Task[None]] = set()
        self._failure: BaseException | None = None

    def accept(self, serve: Callable[[C], Coroutine[None, None, None]], connection: C) -> None:
        if not self.accepting:
            connection.close()
            return
        self._tasks.add(task := asyncio.create_task(serve(connection)))
        task.add_done_callback(self._forget)

    async def close(self) -> None:
        self.accepting = False
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._failure:
            raise self._failure

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._failure = self._failure or task.exception()
            self._on_failure()
