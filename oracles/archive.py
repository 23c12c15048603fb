"""Writes a folder as a tar stream, cut into parts so that unchanged content gives unchanged parts.

A large file starts a part of its own and is cut at fixed offsets. That also suits Oak's database,
whose pages stay where they are. Hard links are stored as copies.
"""

import os
import stat
import tarfile
from collections.abc import Callable

from oracles.judge import printable
from oracles.records import Omissions

PART = 1 << 18
LARGE = 1 << 16
EXAMPLES = 20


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
        self._pending += bytes(2 * tarfile.BLOCKSIZE)
        self._cut()
        return Omissions(omitted, tuple(examples))

    def _add(self, full: str, path: str) -> list[str]:
        info, member = os.lstat(full), tarfile.TarInfo(path)
        member.mode, member.mtime = stat.S_IMODE(info.st_mode), min(max(0, int(info.st_mtime)), 1 << 32)
        children = []
        if stat.S_ISDIR(info.st_mode):
            member.type, children = tarfile.DIRTYPE, os.listdir(full)
        elif stat.S_ISLNK(info.st_mode):
            member.type, member.linkname = tarfile.SYMTYPE, os.readlink(full)
        elif not stat.S_ISREG(info.st_mode) or info.st_size > self._room:  # sparse files can be any size
            raise OSError
        else:
            member.size = info.st_size
        if len(header := member.tobuf(tarfile.GNU_FORMAT)) > self._header_room:
            raise OSError
        self._room -= member.size
        self._header_room -= len(header)
        if not member.size:
            self._pending += header
        else:
            with open(full, "rb", buffering=0) as file:
                self._pending += header
                if member.size < LARGE:
                    self._pending += file.read()
                else:
                    self._cut()
                    while part := file.read(PART):
                        self._emit(part)
            self._pending += bytes(-member.size % tarfile.BLOCKSIZE)
        if len(self._pending) >= 2 * PART:
            self._cut()
        return children

    def _cut(self) -> None:
        if self._pending:
            self._emit(bytes(self._pending))
            self._pending.clear()
