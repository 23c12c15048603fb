"""A participant's terminal: questions a line at a time, and between them a task's own shell."""

import asyncio
import os
import sys
import termios
import tty
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from orchestrator.analysis.document import Block, harmless
from orchestrator.cli.printing import emit
from orchestrator.cli.terminal import window_size, write
from orchestrator.errors import Refusal, StreamLost
from orchestrator.sandbox.link import Stream

# Leaves the modes that an editor may have been cut off in, and clears the screen and its scrollback.
WIPE = b"\x1b[?1049l\x1b[!p\x1b[?1000l\x1b[?1002l\x1b[?2004l\x1b[H\x1b[2J\x1b[3J"


class TerminalDesk:
    def __init__(self, needs_terminal: bool) -> None:
        if needs_terminal and not self.size():
            raise Refusal("a participant needs a terminal; run this in one, with no pipe or redirection")
        self._typing: asyncio.Future[None] | None = None

    def say(self, page: Iterable[Block]) -> None:
        if page:
            emit("terminal", None, ["", *page])

    def ask(self, question: str) -> str:
        sys.stdout.write(harmless(question))
        sys.stdout.flush()
        if not (line := sys.stdin.buffer.readline()):
            raise EOFError
        return line.decode(errors="replace")

    @contextmanager
    def lent(self) -> Iterator[Self]:
        """Afterwards, keys that the task did not get are dropped, and its text cannot be scrolled back to."""
        modes, self._typing = termios.tcgetattr(0), None
        try:
            yield self
        finally:
            with suppress(OSError, termios.error):  # the terminal has gone
                termios.tcsetattr(0, termios.TCSAFLUSH, modes)
                os.write(1, WIPE if self._typing else b"")

    def size(self) -> str:
        return window_size()

    def type_into(self, process: Stream) -> None:
        tty.setraw(0, termios.TCSAFLUSH)
        self._typing = asyncio.ensure_future(forward_keys(process))

    async def show(self, data: bytes) -> None:
        with suppress(OSError):
            await asyncio.to_thread(write, sys.stdout.buffer, data)


async def forward_keys(stream: Stream) -> None:
    """With no thread, which would outlive the task and take the answer to the next question."""
    loop = asyncio.get_running_loop()
    with suppress(StreamLost, OSError):
        while True:
            loop.add_reader(0, (typed := asyncio.Event()).set)
            try:
                await typed.wait()
            finally:
                loop.remove_reader(0)
            if not (data := os.read(0, 1 << 16)):
                return
            await stream.write(data)
