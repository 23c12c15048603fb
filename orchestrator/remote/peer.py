"""One end of an HTTP/1.1 connection, on a channel of a container's stream."""

from collections.abc import AsyncIterator, Awaitable, Callable

import h11

from orchestrator.remote.protocols import OPENING
from orchestrator.sandbox.link import Stream


async def receive(read: Callable[[], Awaitable[bytes]], connection: h11.Connection) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await read())
    return event


class Peer:
    def __init__(self, stream: Stream, our_role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.stream, self.http = stream, h11.Connection(our_role)

    async def receive(self) -> object:
        return await receive(self.stream.read, self.http)

    async def response(self) -> h11.Response:
        while not isinstance(event := await self.receive(), h11.Response):
            if not isinstance(event, h11.InformationalResponse):
                raise h11.RemoteProtocolError("no response came")
        return event

    async def body(self) -> AsyncIterator[bytes]:
        """What is left of it."""
        while self.http.their_state is h11.SEND_BODY and isinstance(event := await self.receive(), h11.Data):
            yield event.data

    async def opening(self, least: int = OPENING) -> bytes:
        """So much of the body, or all of a shorter one."""
        data = bytearray()
        async for more in self.body():
            data += more
            if len(data) >= least:
                break
        return bytes(data)

    async def send(self, *events: h11.Event) -> None:
        await self.stream.write(b"".join(self.http.send(event) or b"" for event in events))
