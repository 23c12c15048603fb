"""Keeps a bounded copy of an agent's output: its beginning as it comes, and its end."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from orchestrator.errors import StreamLost
from orchestrator.sandbox.link import Stream

LAST_BYTES = 1 << 16


class Capture:
    def __init__(self, limit: int, keep: Callable[[bytes], Awaitable[None]]) -> None:
        self.total = 0
        self.last = b""
        self._limit, self._keep = limit, keep

    @property
    def truncated(self) -> bool:
        return self.total > self._limit

    async def run(self, stream: Stream, echo: Callable[[bytes], Awaitable[None]] | None = None) -> None:
        half, tail = self._limit // 2, bytearray()
        try:
            with suppress(StreamLost):
                while data := await stream.read():
                    room = max(0, half - self.total)
                    self.total += len(data)
                    self.last = (self.last + data[-LAST_BYTES:])[-LAST_BYTES:]
                    tail += data[room:]
                    del tail[: max(0, len(tail) - (self._limit - half))]
                    if room:
                        await self._keep(data[:room])
                    if echo:
                        await echo(data)
        finally:
            note = b"\n[trialyard: %d bytes left out]\n" % (self.total - self._limit) if self.truncated else b""
            await self._keep(note + tail)
