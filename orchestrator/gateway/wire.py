"""The server's side of HTTP/1.1, on one channel of a trial's stream."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.client import responses

import h11

from orchestrator.errors import StreamLost
from orchestrator.gateway.screening import Denied
from orchestrator.remote.connections import Connection
from orchestrator.remote.peer import receive

MAX_BODY = 16 << 20


class Exchange:
    """One request and its reply. Writing never waits for the agent, and does nothing if it has hung up."""

    def __init__(self, stream: Connection, connection: h11.Connection, request: h11.Request) -> None:
        self._stream, self._connection = stream, connection
        self.method, target = request.method.decode(), request.target.decode("latin-1")
        self.path, _, self.query = target.partition("?")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        self._unsent = bytearray()
        self._sending: asyncio.Task[None] | None = None

    async def body(self) -> bytes:
        if self._connection.they_are_waiting_for_100_continue:
            self._write(h11.InformationalResponse(status_code=100, headers=[]))
        body = bytearray()
        while isinstance(event := await receive(self._stream.read, self._connection), h11.Data):
            body += event.data
            if len(body) > MAX_BODY:
                raise Denied(f"a request may hold {MAX_BODY >> 20} MiB", 413)
        return bytes(body)

    def reply(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self.begin(status, {**headers, "content-length": str(len(body))})
        self._write(*[h11.Data(body)] * (self.method != "HEAD"), h11.EndOfMessage())

    def begin(self, status: int, headers: dict[str, str]) -> None:
        self._write(h11.Response(status_code=status, headers=list(headers.items()), reason=responses.get(status, "")))

    def send(self, data: bytes) -> None:
        self._write(h11.Data(data))

    def end(self) -> None:
        self._write(h11.EndOfMessage())

    async def drain(self) -> None:
        if self._sending:
            await self._sending

    def _write(self, *events: h11.Event) -> None:
        self._unsent += b"".join(self._connection.send(event) or b"" for event in events)
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._flush())

    async def _flush(self) -> None:
        while data := bytes(self._unsent):
            self._unsent.clear()
            with suppress(StreamLost):
                await self._stream.write(data)


async def serve(handle: Callable[[Exchange], Awaitable[None]], stream: Connection) -> None:
    """A reply that is left unfinished reaches the agent as a cut connection."""
    connection = h11.Connection(h11.SERVER)
    try:
        with suppress(StreamLost, h11.RemoteProtocolError):
            while isinstance(request := await receive(stream.read, connection), h11.Request):
                await handle(exchange := Exchange(stream, connection, request))
                await exchange.drain()
                # Closing on unread input would reset the connection before our answer is read.
                while connection.our_state is h11.DONE and connection.their_state is h11.SEND_BODY:
                    await receive(stream.read, connection)
                if (connection.our_state, connection.their_state) != (h11.DONE, h11.DONE):
                    break
                connection.start_next_cycle()
    finally:
        stream.close()
