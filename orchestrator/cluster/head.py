"""Calls to Ray's head. They block for as long as it is silent, and cannot be cancelled."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ray.exceptions import RayError

from orchestrator.campaign.venue import NoSeat
from orchestrator.cluster.line import SILENCE_SECONDS

T = TypeVar("T")
AT_ONCE = 8
LOST = "Ray's head stopped answering"
ADVICE = f"{LOST}. Start the cluster again, then resume."


class Head:
    def __init__(self, on_loss: Callable[[str], None]) -> None:
        self._on_loss, self._lost = on_loss, False
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._threads = ThreadPoolExecutor(AT_ONCE)  # not the loop's own, which the journal needs and the loop joins

    def require(self) -> None:
        if self._lost:
            raise NoSeat(ADVICE)

    async def ask(self, call: Callable[[], T]) -> T:
        """Raises NoSeat once the head is lost, which is for good."""
        async with self._turns:
            self.require()
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    return await asyncio.wrap_future(self._threads.submit(call))
            except (TimeoutError, RayError) as error:
                self._lost = True
                self._on_loss(LOST)
                raise NoSeat(ADVICE) from error
