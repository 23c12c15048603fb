"""The declared latency and bandwidth, for one direction of a trial's way to its server."""

import asyncio
import time

from orchestrator.plan.manifest import Network


class Lane:
    """All connections share it."""

    def __init__(self, network: Network) -> None:
        self.bytes = 0  # of bodies, as they are on the wire
        self._network = network
        self._free_at = 0.0

    async def cross(self) -> None:
        if self._network.round_trip_ms:
            await asyncio.sleep(self._network.round_trip_ms / 2000)

    async def carry(self, count: int) -> None:
        self.bytes += count
        if megabits := self._network.megabits_per_second:
            now = time.monotonic()
            self._free_at = max(now, self._free_at) + count / (megabits * 125_000)
            await asyncio.sleep(self._free_at - now)
