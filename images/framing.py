"""Channels over one byte stream, shared by the controller and the supervisor. It does no I/O.

A frame is a kind, a channel number, a length and a payload. A sender may have at most WINDOW
unconsumed bytes on a channel, so a receiver can always keep reading the stream: a channel that nobody
consumes stalls alone. Whatever the peer sends, memory stays bounded or ProtocolError is raised.
"""

import struct

OPEN, DATA, CREDIT, FINISH, CLOSE, STATUS, PING = range(7)
HEADER = struct.Struct("!BII")
NUMBER = struct.Struct("!i")
WINDOW = 1 << 19
MAX_PAYLOAD = WINDOW
MAX_CHANNELS = 128
MAX_BACKLOG = (MAX_CHANNELS + 8) * WINDOW

HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 30
# The supervisor's exit codes, when it ends by its own choice. An agent can bring about neither.
EXIT_STREAM_CLOSED = 0
EXIT_ABANDONED = 75


class ProtocolError(Exception):
    """The peer broke the rules of the stream, which is no longer usable."""


class Channel:
    def __init__(self, number: int, request: list[bytes]) -> None:
        self.number = number
        self.request = request
        self.inbox = bytearray()
        self.credit = WINDOW  # what we may still send
        self.allowance = WINDOW  # what the peer may still send
        self.sending = True
        self.receiving = True
        self.closed = False
        self.status: int | None = None


class Mux:
    """One end of the stream. The controller numbers its channels from 1 and the supervisor from 2."""

    def __init__(self, first: int) -> None:
        self.outbox = bytearray()
        self.channels: dict[int, Channel] = {}
        self.accepted: list[Channel] = []
        self._next = first
        self._last_accepted = 0
        self._buffer = bytearray()

    def open(self, request: list[bytes]) -> Channel:
        payload = b"\0".join(request)
        if len(payload) > MAX_PAYLOAD or payload.count(0) != len(request) - 1:
            raise ValueError(f"a request must be under {MAX_PAYLOAD} bytes and hold no NUL")
        channel = self.channels[self._next] = Channel(self._next, request)
        self._next += 2
        self._emit(OPEN, channel.number, payload)
        return channel

    def send(self, channel: Channel, data: bytes | memoryview) -> int:
        """Queue as much as the peer has room for, and return how much that was."""
        count = min(len(data), channel.credit)
        if count:
            channel.credit -= count
            self._emit(DATA, channel.number, data[:count])
        return count

    def consume(self, channel: Channel, count: int) -> None:
        """Drop bytes from the front of the inbox. Credit goes back in batches, to save frames."""
        del channel.inbox[:count]
        owed = WINDOW - channel.allowance - len(channel.inbox)
        if owed >= WINDOW // 4 and channel.receiving:
            channel.allowance += owed
            self._emit(CREDIT, channel.number, NUMBER.pack(owed))

    def finish(self, channel: Channel) -> None:
        """Half-close: we send no more, and still receive."""
        if channel.sending:
            channel.sending = False
            self._emit(FINISH, channel.number)

    def report(self, channel: Channel, status: int) -> None:
        self._emit(STATUS, channel.number, NUMBER.pack(status))

    def close(self, channel: Channel) -> None:
        if not channel.closed:
            self._forget(channel)
            self._emit(CLOSE, channel.number)

    def ping(self) -> None:
        self._emit(PING, 0)

    def feed(self, data: bytes | bytearray) -> set[Channel]:
        """Take bytes from the peer, and return the channels that changed."""
        self._buffer += data
        changed, start = set(), 0
        while len(self._buffer) - start >= HEADER.size:
            kind, number, length = HEADER.unpack_from(self._buffer, start)
            if kind > PING or length > MAX_PAYLOAD:
                raise ProtocolError(f"frame of kind {kind} and length {length}")
            end = start + HEADER.size + length
            if end > len(self._buffer):
                break
            payload, start = self._buffer[end - length : end], end
            if kind == OPEN:
                self._accept(number, bytes(payload))
            elif channel := self.channels.get(number):  # else it crossed our CLOSE, or is a PING
                self._apply(channel, kind, payload)
                changed.add(channel)
        del self._buffer[:start]
        if len(self.outbox) > MAX_BACKLOG:
            raise ProtocolError("the peer writes but does not read")
        return changed

    def _accept(self, number: int, payload: bytes) -> None:
        if number % 2 == self._next % 2 or number <= self._last_accepted:
            raise ProtocolError(f"channel number {number} is not the peer's to open")
        self._last_accepted = number
        if max(len(self.channels), len(self.accepted)) >= MAX_CHANNELS:
            self._emit(CLOSE, number)
        else:
            self.channels[number] = Channel(number, payload.split(b"\0"))
            self.accepted.append(self.channels[number])

    def _apply(self, channel: Channel, kind: int, payload: bytearray) -> None:
        if kind == DATA:
            if not channel.receiving or len(payload) > channel.allowance:
                raise ProtocolError("data without credit")
            channel.allowance -= len(payload)
            channel.inbox += payload
        elif kind == FINISH:
            channel.receiving = False
        elif kind == CLOSE:
            self._forget(channel)
        elif len(payload) != NUMBER.size:
            raise ProtocolError(f"frame of kind {kind} without its number")
        elif kind == STATUS:
            (channel.status,) = NUMBER.unpack(payload)
        else:
            channel.credit += NUMBER.unpack(payload)[0]
            if not 0 <= channel.credit <= WINDOW:
                raise ProtocolError("credit beyond the window")

    def _forget(self, channel: Channel) -> None:
        channel.closed, channel.sending, channel.receiving = True, False, False
        del self.channels[channel.number]

    def _emit(self, kind: int, number: int, payload: bytes | memoryview = b"") -> None:
        self.outbox += HEADER.pack(kind, number, len(payload))
        self.outbox += payload
