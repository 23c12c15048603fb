"""Writes a folder as a tar stream, cut into parts so that unchanged content gives unchanged parts.

A large file starts a part of its own and is cut at fixed offsets. That also suits Oak's database,
whose pages stay where they are. Hard links are stored as copies.
"""

import os
import stat
import struct
from collections.abc import Callable

from oracles.judge import printable
from oracles.records import Omissions

PART = 1 << 18
LARGE = 1 << 16
EXAMPLES = 20
BLOCK = 512
FILE, LINK, FOLDER, LONG_LINK, LONG_NAME = b"0", b"2", b"5", b"K", b"L"
HEADER = struct.Struct("100s 8s 16s 12s 12s 8s c 100s 255s")
ROOT = b"0000000\0" * 2


def header(kind: bytes, name: bytes, mode: int = 0, mtime: int = 0, size: int = 0, link: bytes = b"") -> bytes:
    """In GNU's format, as `tarfile` writes it. That takes as long over a header as all the rest of archiving."""
    length = b"%011o" % size if size < 8**11 else b"\x80" + size.to_bytes(11)
    block = HEADER.pack(name, b"%07o" % mode, ROOT, length, b"%011o" % mtime, b" " * 8, kind, link, b"ustar  ")
    block = b"%s%06o\0%s" % (block[:148], sum(block.rstrip(b"\0")), block[155:])
    for mark, text in (LONG_NAME, name), (LONG_LINK, link):
        if len(text) > 100:
            padding = bytes(BLOCK - len(text) % BLOCK)
            block = header(mark, b"././@LongLink", size=len(text) + 1) + text + padding + block
    return block


class Archiver:
    def __init__(self, emit: Callable[[bytes], None], room: int) -> None:
        self._emit, self._room = emit, room
        self._header_room = 2 * room  # long names and link targets take no space on the disk
        self._pending = bytearray()

    def write(self, root: str, top: str = ".") -> Omissions:
        omitted, examples = 0, list[str]()
        pending = [("", top)]
        while pending:
            path = "".join(pending.pop())
            try:
                children = self._add(f"{root}/{path}", path)
            except OSError:
                omitted += 1
                if omitted <= EXAMPLES:
                    examples.append(printable(path))
            else:
                folder = f"{path}/"
                pending += ((folder, name) for name in sorted(children, reverse=True))
        self._pending += bytes(2 * BLOCK)
        self._cut()
        return Omissions(omitted, tuple(examples))

    def _add(self, full: str, path: str) -> list[str]:
        info, name, link, size, children = os.lstat(full), os.fsencode(path), b"", 0, []
        if stat.S_ISDIR(info.st_mode):
            kind, name, children = FOLDER, name + b"/", os.listdir(full)
        elif stat.S_ISLNK(info.st_mode):
            kind, link = LINK, os.readlink(os.fsencode(full))
        elif stat.S_ISREG(info.st_mode) and info.st_size <= self._room:  # sparse files can be any size
            kind, size = FILE, info.st_size
        else:
            raise OSError
        mtime = min(max(0, int(info.st_mtime)), 1 << 32)
        if len(entry := header(kind, name, stat.S_IMODE(info.st_mode), mtime, size, link)) > self._header_room:
            raise OSError
        self._room -= size
        self._header_room -= len(entry)
        if not size:
            self._pending += entry
        else:
            with open(full, "rb", buffering=0) as file:
                self._pending += entry
                if size < LARGE:
                    self._pending += file.read(size)
                else:
                    self._cut()
                    while part := file.read(PART):
                        self._emit(part)
            self._pending += bytes(-size % BLOCK)
        if len(self._pending) >= 2 * PART:
            self._cut()
        return children

    def _cut(self) -> None:
        if self._pending:
            self._emit(bytes(self._pending))
            self._pending.clear()
