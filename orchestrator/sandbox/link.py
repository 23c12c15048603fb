"""The controller's end of a container's attach stream, on asyncio. All that arrives is untrusted."""

import asyncio
import socket
import ssl
import struct
from collections.abc import Callable
from contextlib import suppress

from images import framing
from orchestrator.errors import StreamLost

ENGINE_FRAME = struct.Struct("!B3xI")  # the Engine's own header: which stream, and how many bytes
WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Stream:
    """One channel of a link."""

    def __init__(self, link: "Link", channel: framing.Channel) -> None:
        self._link, self.channel = link, channel
        self.changed = asyncio.Event()

    async def _until(self, ready: Callable[[], object]) -> None:
        while not ready():
            if self._link.lost:
                raise StreamLost(self._link.lost)
            self.changed.clear()
            await self.changed.wait()

    async def read(self, most: int = framing.WINDOW) -> bytes:
        """Empty at the end of the stream."""
        await self._until(lambda: self.channel.inbox or not self.channel.receiving)
        data = bytes(memoryview(self.channel.inbox)[:most])
        self._link.mux.consume(self.channel, len(data))
        self._link.flush()
        return data

    async def read_up_to(self, count: int) -> bytes:
        """Shorter only at the end of the stream."""
        data = bytearray()
        while len(data) < count and (more := await self.read(count - len(data))):
            data += more
        return bytes(data)

    async def read_line(self, most: int) -> bytes:
        inbox = self.channel.inbox
        await self._until(lambda: b"\n" in inbox[:most] or len(inbox) >= most or not self.channel.receiving)
        return await self.read(inbox.find(b"\n", 0, most) + 1 or most)

    async def tail(self, most: int) -> bytes:
        """Reads until the stream ends or is lost, and keeps only the end."""
        kept = b""
        with suppress(StreamLost):
            while data := await self.read():
                kept = (kept + data)[-most:]
        return kept

    async def write(self, data: bytes) -> None:
        view = memoryview(data)
        while view:
            await self._until(lambda: self.channel.credit or not self.channel.sending)
            if not self.channel.sending:
                raise StreamLost("the channel is closed")
            view = view[self._link.mux.send(self.channel, view) :]
            self._link.flush()

    async def status(self) -> int:
        """How the channel's process ended: its exit code, or minus the signal that killed it."""
        await self._until(lambda: self.channel.status is not None or self.channel.closed)
        if self.channel.status is None:
            raise StreamLost("the channel is closed")
        return self.channel.status

    def finish(self) -> None:
        self._link.mux.finish(self.channel)
        self._link.flush()

    def close(self) -> None:
        self._link.mux.close(self.channel)
        self._link.streams.pop(self.channel, None)
        self._link.flush()
        self.changed.set()


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self.mux = framing.Mux(first=1)
        self.streams: dict[framing.Channel, Stream] = {}
        self.lost: str | None = None
        self.violated = False  # the container broke the protocol
        self._socket, self._fd = connection, connection.fileno()
        self._loop = asyncio.get_running_loop()
        self._listeners: dict[bytes, Callable[[Stream], None]] = {}
        self._buffer = bytearray()
        self._diagnostics = b""
        self._blocked = False
        connection.setblocking(False)
        self._loop.add_reader(self._fd, self._receive)
        self._beat()

    def open(self, *request: bytes) -> Stream:
        stream = self._adopt(self.mux.open(list(request)))
        self.flush()
        return stream

    def listen(self, port: int, accept: Callable[[Stream], None]) -> None:
        """Connections to this loopback port come to `accept`. The container cannot name a destination."""
        self._listeners[b"connection %d" % port] = accept
        self.open(b"listen", b"%d" % port).close()

    def flush(self) -> None:
        if self.mux.outbox and not self._blocked:
            self._transmit()

    def close(self, reason: str = "the controller closed the stream") -> None:
        if self.lost:
            return
        said = self._diagnostics.decode(errors="replace").strip().rpartition("\n")[2]
        self.lost = f"{reason}: {said}" if said else reason
        self._loop.remove_reader(self._fd)
        self._loop.remove_writer(self._fd)
        self._socket.close()
        for stream in self.streams.values():
            stream.changed.set()

    def _adopt(self, channel: framing.Channel) -> Stream:
        stream = self.streams[channel] = Stream(self, channel)
        return stream

    def _beat(self) -> None:
        if not self.lost:
            self._loop.call_later(framing.HEARTBEAT_SECONDS, self._beat)
            self.mux.ping()
            self.flush()

    def _transmit(self) -> None:
        outbox = self.mux.outbox
        try:
            while outbox and not self.lost:
                del outbox[: self._socket.send(outbox[: 1 << 18])]
        except WOULD_BLOCK:
            pass
        except OSError:
            outbox.clear()  # the reader meets the same end, after what is still in flight
        if not self.lost and self._blocked != bool(outbox):
            self._blocked = bool(outbox)
            if outbox:
                self._loop.add_writer(self._fd, self._transmit)
            else:
                self._loop.remove_writer(self._fd)

    def _receive(self) -> None:
        try:
            if not (data := self._socket.recv(1 << 20)):
                self.close("the container's stream ended")
                return
            self._buffer += data
            self._dispatch()
        except WOULD_BLOCK:
            pass
        except OSError as error:
            self.close(f"the container's stream broke ({error})")
        except framing.ProtocolError as error:
            self.violated = True
            self.close(f"the container broke the protocol ({error})")

    def _dispatch(self) -> None:
        buffer, start, payload = self._buffer, 0, bytearray()
        while len(buffer) - start >= ENGINE_FRAME.size:
            source, length = ENGINE_FRAME.unpack_from(buffer, start)
            if (end := start + ENGINE_FRAME.size + length) > len(buffer):
                break
            if source == 1:
                payload += buffer[end - length : end]
            else:
                self._diagnostics = (self._diagnostics + buffer[end - length : end])[-2000:]
            start = end
        del buffer[:start]
        for channel in self.mux.feed(payload):
            if stream := self.streams.get(channel):
                stream.changed.set()
        while self.mux.accepted:
            channel = self.mux.accepted.pop(0)
            if not (accept := self._listeners.get(b" ".join(channel.request))):
                raise framing.ProtocolError("a connection that nobody listens for")
            accept(self._adopt(channel))
        self.flush()
