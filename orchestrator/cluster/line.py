"""Calls between the controller and one node, in both directions and in order.

A Ray driver cannot be called, so each end keeps an outbox, and Ray's actor calls carry its contents in batches.
"""

import asyncio
import inspect
import pickle
import traceback
from collections import deque
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from orchestrator.errors import EngineError, Refusal, StreamLost

BEAT_SECONDS = 1
LEASE_SECONDS = 15  # a node that has not heard from the controller for so long ends its trials
SILENCE_SECONDS = 20  # and only later does the controller give them up
BATCH_BYTES = 1 << 20


class FarError(Exception):
    """A defect at the other end, with its traceback."""


def portable(error: BaseException) -> Exception:
    for kind in (StreamLost, EngineError, Refusal):
        if isinstance(error, kind):
            return kind(str(error))
    return FarError("".join(traceback.format_exception(error))[-3000:])


class Line:
    def __init__(self, served: object) -> None:
        """The other end calls the methods of `served`."""
        self.lost: str | None = None
        self.serving: set[asyncio.Future[Any]] = set()
        self._served, self._numbers = served, count()
        self._outbox: deque[bytes] = deque()
        self._filled = asyncio.Event()
        self._asked: dict[int, asyncio.Future[Any]] = {}

    def tell(self, method: str, *args: object) -> None:
        self._post(None, method, args)

    def ask(self, method: str, *args: object) -> asyncio.Future[Any]:
        """Cancelling it does not stop the other end. It fails with StreamLost once the line is closed."""
        answer = asyncio.get_running_loop().create_future()
        if self.lost:
            answer.set_exception(StreamLost(self.lost))
        else:
            self._asked[number := next(self._numbers)] = answer
            self._post(number, method, args)
        return answer

    async def take(self) -> list[bytes]:
        """The next batch for the other end. It is empty if there was nothing to say for a beat."""
        if not self._outbox:
            self._filled.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(BEAT_SECONDS):
                    await self._filled.wait()
        batch, size = [], 0
        while self._outbox and size < BATCH_BYTES:
            batch.append(self._outbox.popleft())
            size += len(batch[-1])
        return batch

    def give(self, batch: list[bytes]) -> None:
        for number, method, content in map(pickle.loads, batch):
            if self.lost:
                return
            if method:
                self._serve(number, method, content)
            elif not (answer := self._asked.pop(number)).done():
                (answer.set_exception if isinstance(content, Exception) else answer.set_result)(content)

    def close(self, reason: str) -> None:
        """For good: whatever still arrives is dropped."""
        self.lost = self.lost or reason
        self._outbox.clear()
        for answer in self._asked.values():
            if not answer.done():
                answer.set_exception(StreamLost(self.lost))
        self._asked.clear()

    def _post(self, number: int | None, method: str | None, content: object) -> None:
        if not self.lost:
            self._outbox.append(pickle.dumps((number, method, content)))
            self._filled.set()

    def _serve(self, number: int | None, method: str, args: tuple[object, ...]) -> None:
        try:
            result = getattr(self._served, method)(*args)
        except Exception as error:
            if number is None:
                raise
            result = portable(error)
        if inspect.isawaitable(result):
            self.serving.add(work := asyncio.ensure_future(result))
            work.add_done_callback(partial(self._answer, number))
        elif number is not None:
            self._post(number, None, result)

    def _answer(self, number: int | None, work: asyncio.Future[Any]) -> None:
        self.serving.discard(work)
        error = StreamLost("the call was cancelled") if work.cancelled() else work.exception()
        self._post(number, None, portable(error) if error else work.result())
