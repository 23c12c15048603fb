"""The controller and the gateway's door, as a trial on a node sees them."""

import asyncio
import hashlib
from collections import defaultdict
from itertools import count

from images.framing import MAX_CHANNELS
from orchestrator.cluster.line import Line
from orchestrator.errors import Refusal
from orchestrator.gateway.doorway import PORT, Listener
from orchestrator.journal.events import Event
from orchestrator.plan.plan import Fixture
from orchestrator.remote.connections import Connection

CACHE_BYTES = 256 << 20
UPLOADS_AT_ONCE = 2  # so that other trials' requests do not queue behind a large workspace
NUMBERS = count()


class FarBlobs:
    """Keeps those most recently used, so that a fixture crosses the network once."""

    def __init__(self, line: Line) -> None:
        self._line, self._size = line, 0
        self._cache: dict[str, bytes] = {}
        self._uploads = asyncio.Semaphore(UPLOADS_AT_ONCE)

    async def fetch(self, digest: str) -> bytes:
        data: bytes = self._cache[digest] if digest in self._cache else await self._line.ask("fetch", digest)
        self._size += len(data) - len(self._cache.pop(digest, b""))
        self._cache[digest] = data
        while self._size > CACHE_BYTES:
            self._size -= len(self._cache.pop(next(iter(self._cache))))
        return data

    async def upload(self, digest: str, data: bytes) -> None:
        async with self._uploads:
            if digest not in self._cache and await self._line.ask("store", data) != digest:
                raise Refusal(f"blob {digest} changed on its way to the controller")


class FarController:
    """For one trial. Time limits are held against the agent, so nothing waits for the network while they run."""

    def __init__(self, line: Line, blobs: FarBlobs) -> None:
        self._line, self._blobs = line, blobs
        self._uploads: dict[str, asyncio.Task[None]] = {}
        self._appends: list[asyncio.Future[None]] = []
        self._held: dict[str, bytes] = {}
        self._hashes = defaultdict[str, "hashlib._Hash"](hashlib.sha256)

    async def hold(self, fixture: Fixture) -> None:
        """Fetches what is read on the evaluator's clock."""
        for digest in (fixture.contract, *([fixture.case.oracle] if fixture.case else [])):
            self._held[digest] = await self._blobs.fetch(digest)

    async def fetch(self, digest: str) -> bytes:
        if digest in self._held:
            return self._held[digest]
        if digest in self._uploads:
            await asyncio.shield(self._uploads[digest])
        return await self._blobs.fetch(digest)

    async def store(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._uploads:
            self._uploads[digest] = asyncio.create_task(self._blobs.upload(digest, data))
        return digest

    async def append(self, trial_id: str, artifact: str, data: bytes) -> None:
        self._hashes[artifact].update(data)
        self._appends.append(self._line.ask("append", trial_id, artifact, data))

    def note(self, event: Event) -> None:
        self._line.tell("note", event)

    async def delivered(self) -> None:
        await asyncio.gather(*self._uploads.values(), *self._appends)

    def hashes(self) -> dict[str, str]:
        return {name: each.hexdigest() for name, each in self._hashes.items()}


class FarDoor:
    """Hands each of the agent's connections to the controller, which reads and writes its bytes."""

    def __init__(self, line: Line, trial_id: str, env: dict[str, str], connections: dict[int, Connection]) -> None:
        self.env, self.stopped = env, asyncio.Event()
        self.stop: tuple[str, str] | None = None
        self.outage: str | None = None
        self.remark: str | None = None
        self._line, self._trial_id, self._connections = line, trial_id, connections
        self._own: set[int] = set()

    def attach(self, link: Listener) -> None:
        link.listen(PORT, self._accept)

    def shut(self) -> None:
        self._line.tell("shut", self._trial_id)

    async def close(self) -> None:
        self.stop, self.outage, self.remark = await self._line.ask("close_door", self._trial_id)

    def _accept(self, connection: Connection) -> None:
        self._own = {number for number in self._own if number in self._connections}
        if len(self._own) >= MAX_CHANNELS:  # the agent connects faster than the controller hangs up
            connection.close()
            return
        self._own.add(number := next(NUMBERS))
        self._connections[number] = connection
        self._line.tell("connected", self._trial_id, number)
