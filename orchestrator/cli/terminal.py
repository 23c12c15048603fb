"""Connects this process's standard streams to a process in a container."""

import asyncio
import os
import sys
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from typing import BinaryIO

from orchestrator.sandbox.link import Stream


def window_size() -> str:
    """Empty if this is no terminal."""
    if not (os.isatty(0) and os.isatty(1)):
        return ""
    columns, rows = os.get_terminal_size()
    return f"{rows}x{columns}"


class Terminal:
    def __init__(self) -> None:
        self.size = window_size()

    async def converse(self, stdio: Stream, stderr: Stream) -> int:
        with ExitStack() as stack:
            if self.size:
                stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
                tty.setraw(0, termios.TCSADRAIN)
            threading.Thread(target=forward_input, args=(stdio, asyncio.get_running_loop()), daemon=True).start()
            await asyncio.gather(copy(stdio, sys.stdout.buffer), copy(stderr, sys.stderr.buffer))
            status = await stdio.status()
        return status if status >= 0 else 128 - status


def forward_input(stream: Stream, loop: asyncio.AbstractEventLoop) -> None:
    """On a thread, as a regular file cannot be polled."""
    with suppress(Exception):  # the session has ended
        while data := os.read(0, 1 << 16):
            asyncio.run_coroutine_threadsafe(stream.write(data), loop).result()
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(stream.finish)


async def copy(stream: Stream, sink: BinaryIO) -> None:
    while data := await stream.read():
        await asyncio.to_thread(write, sink, data)  # a pager that stops reading must not stop heartbeats


def write(sink: BinaryIO, data: bytes) -> None:
    sink.write(data)
    sink.flush()
