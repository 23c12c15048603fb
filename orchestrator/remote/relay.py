"""The only way from an agent to its server: checks the credential, shapes the traffic and lets faults strike."""

import asyncio
import re
import secrets
from contextlib import closing, nullcontext, suppress
from functools import partial

import h11

from oracles.records import PORT
from orchestrator.errors import ProcessFailed, StreamLost
from orchestrator.journal.row import Traffic
from orchestrator.plan.manifest import Network
from orchestrator.remote.connections import Connections
from orchestrator.remote.faults import LOCAL, Faults
from orchestrator.remote.peer import Peer
from orchestrator.remote.protocols import Move
from orchestrator.remote.server import Server
from orchestrator.remote.shaping import Lane
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.link import Stream

MAX_SEEN = 1000
REFUSAL = h11.Response(status_code=401, headers=[("content-length", "0"), ("www-authenticate", "Bearer")])


class Cut(Exception):
    """A fault ends the connection here."""


ENDINGS = (Cut, StreamLost, ProcessFailed, ConnectionRefusedError, h11.ProtocolError)


class Relay:
    def __init__(self, server: Server, branch: str, network: Network, faults: Faults) -> None:
        self._server, self._branch, self._faults = server, branch, faults
        self._up, self._down = Lane(network), Lane(network)
        self._requests = self._uploads = 0
        self._connections = Connections()
        self._striking = asyncio.Lock()
        self.head: str | None = None  # of the task's branch, when the server was last asked
        self.seen: list[str] = []  # every head that it was seen to have

    @property
    def traffic(self) -> Traffic:
        up, down, crashes = self._up.bytes, self._down.bytes, self._server.crashes
        return Traffic(requests=self._requests, bytes_up=up, bytes_down=down, server_crashes=crashes)

    def attach(self, client: Container) -> None:
        client.link.listen(PORT, partial(self._connections.accept, partial(self._converse, client)))

    def saw(self, heads: dict[str, str]) -> None:
        self.head = heads.get(self._branch, self.head)
        if self.head and self.head not in self.seen and len(self.seen) < MAX_SEEN:
            self.seen.append(self.head)

    async def close(self) -> None:
        await self._connections.close()

    async def _converse(self, container: Container, stream: Stream) -> None:
        client = Peer(stream, h11.SERVER)
        with closing(stream), suppress(*ENDINGS):
            for lane in (self._up, self._down):  # as connecting would
                await lane.cross()
            while isinstance(request := await client.receive(), h11.Request):
                self._requests += 1
                if client.http.they_are_waiting_for_100_continue:
                    await client.send(h11.InformationalResponse(status_code=100, headers=[]))
                if self._admits(request):
                    opening = await client.opening()
                    transfer = self._server.protocol.transfer(request, opening)
                    async with self._striking if self._faults.due(transfer) else nullcontext():
                        await self._exchange(container, client, request, opening, transfer)
                else:
                    async for _ in client.body():
                        pass
                    await client.send(REFUSAL, h11.EndOfMessage())
                client.http.start_next_cycle()

    def _admits(self, request: h11.Request) -> bool:
        given, signed = dict(request.headers).get(b"authorization", b""), self._server.protocol.signed
        return secrets.compare_digest(given, f"Bearer {self._server.token}".encode()) or bool(
            signed and re.fullmatch(signed, request.target)
        )

    async def _exchange(
        self, container: Container, client: Peer, request: h11.Request, opening: bytes, transfer: Move | None
    ) -> None:
        fault, line = self._faults.due(transfer), (b"%s %s" % (request.method, request.target)).decode()
        where = f"request {self._requests}, {line.partition('?')[0]:.200}"
        await self._server.revive()
        if transfer == "upload":
            if self._uploads:  # a retry may replace what an earlier upload published
                self.saw(await self._server.heads())
            self._uploads += 1
        if fault == "before_request":
            raise self._cut(fault, f"{where}, before any of it reached the server")
        server = self._server.connect()
        with closing(server.stream):
            if fault == "during_transfer" and transfer != "download" and opening:
                passed = await pass_half(request, opening, server, self._up)
                raise self._cut(fault, f"{where}, {passed} of its body")
            await pass_on(request, opening, client, server, self._up)
            response = await server.response()
            opening = await server.opening() if fault else b""  # Git sends its status before it does anything
            if fault == "before_acknowledgement":
                before = self.head
                self.saw(await self._server.heads())
                if self.head != before:
                    raise self._cut(fault, f"{where}, after the server moved {self._branch} to {self.head}")
            if fault == "during_transfer" and opening and transfer == "download":
                passed = await pass_half(response, opening, client, self._down)
                raise self._cut(fault, f"{where}, {passed} of its reply")
            if fault in LOCAL:
                await self._faults.sabotage(str(fault), container, f"{where}, as its reply arrived")
            await pass_on(response, opening, server, client, self._down)

    def _cut(self, fault: str, where: str) -> Cut:
        self._faults.fire(fault, where)
        return Cut()


async def pass_on(head: h11.Event, opening: bytes, source: Peer, sink: Peer, lane: Lane) -> None:
    await lane.cross()
    await lane.carry(len(opening))
    await sink.send(head, *[h11.Data(opening)] * bool(opening))
    async for data in source.body():
        await lane.carry(len(data))
        await sink.send(h11.Data(data))
    await sink.send(h11.EndOfMessage())


async def pass_half(head: h11.Event, opening: bytes, sink: Peer, lane: Lane) -> str:
    await lane.cross()
    await lane.carry(len(half := opening[: len(opening) // 2]))
    await sink.send(head, h11.Data(half))
    return f"after {len(half)} bytes"
