"""Reads an Arena candidate from the checkout's files, and nothing from its repository.

It says `ready`, and is given the case's contract: the base's `tree`, and its `ignore` files by folder. It replies
with the change from that tree as `part`s and then a `candidate`, or with why it is `unreadable` or `too_large`.
"""

import io
import json
import os
import stat
import sys
from functools import cache
from typing import Any

from oracles import changes
from oracles.changes import Entry
from oracles.evaluate import reply
from oracles.judge import printable
from oracles.records import CHECKOUT, MAX_PART, WORKSPACE

MAX_CHANGED_FILES = 50_000
SHOWN = 20
TOO_LARGE = f"it changes more than {changes.MAX_CHANGE >> 20} MiB, or {MAX_CHANGED_FILES} files"


class Reading:
    def __init__(self, contract: dict[str, Any]) -> None:
        self.base: dict[str, Entry] = {path: tuple(entry) for path, entry in contract["tree"].items()}
        self.tree: dict[str, Entry] = {}
        self.written: dict[str, bytes] = {}
        self.left_out: list[str] = []
        self._ignore: dict[str, str] = contract["ignore"]
        self._patterns = cache(self._parse)
        self._room = changes.MAX_CHANGE
        self._folders = {path.rpartition("/")[0] for path in self.base}
        for folder in list(self._folders):
            while folder := folder.rpartition("/")[0]:
                self._folders.add(folder)

    def walk(self, root: str) -> None:
        pending = [("", False)] if os.path.isdir(root) and not os.path.islink(root) else []
        while pending:
            folder, hidden = pending.pop()
            for item in list(os.scandir(f"{root}/{folder}")):
                path = folder + item.name
                if item.name.lower() == ".git":
                    self.left_out += [path] * (path != ".git")
                elif not item.is_dir(follow_symlinks=False):
                    wanted = path in self.base or not (hidden or self._ignored(path, False))
                    if not (wanted and self._read(item, path)):
                        self.left_out.append(path)
                elif (ignored := hidden or self._ignored(path, True)) and path not in self._folders:
                    self.left_out.append(f"{path}/")
                else:
                    pending.append((f"{path}/", ignored))

    def _read(self, item: os.DirEntry[str], path: str) -> bool:
        info, before = item.stat(follow_symlinks=False), self.base.get(path)
        if info.st_size > self._room and not (before and before[1] == info.st_size):  # sparse files can be any size
            raise MemoryError(TOO_LARGE)
        if stat.S_ISLNK(info.st_mode):
            mode, content = changes.LINK, os.readlink(os.fsencode(item.path))
        elif stat.S_ISREG(info.st_mode):
            with open(item.path, "rb", buffering=0) as file:
                mode, content = changes.EXECUTABLE if info.st_mode & stat.S_IXUSR else changes.FILE, file.read()
        else:
            return False
        self.tree[path] = changes.entry(mode, content)
        if self.tree[path] != before:
            self.written[path] = changes.put(path, mode, content)
            self._room -= len(self.written[path])
            if self._room < 0 or len(self.written) > MAX_CHANGED_FILES:
                raise MemoryError(TOO_LARGE)
        return True

    def _ignored(self, path: str, is_folder: bool) -> bool:
        """As Git decides it, but by the base's own files, so that an agent cannot add to the rules."""
        folder = path
        while folder:
            folder = folder.rpartition("/")[0]
            if folder in self._ignore:
                name = os.fsencode(path[len(folder) :].lstrip("/"))
                for pattern in self._patterns(folder):
                    if pattern.matches(name, is_folder):
                        return bool(pattern.is_exclude)
        return False

    def _parse(self, folder: str) -> list[Any]:
        from dulwich.ignore import IgnoreFilter, read_ignore_patterns

        lines = read_ignore_patterns(io.BytesIO(os.fsencode(self._ignore[folder])))
        return list(reversed(IgnoreFilter(lines).patterns))


def main() -> None:
    os.chdir(WORKSPACE)  # as in evaluate.py
    reply("ready", b"")
    reading = Reading(json.loads(sys.stdin.buffer.readline()))
    try:
        reading.walk(os.path.relpath(CHECKOUT))
    except OSError as error:
        reply("unreadable", printable(f"{error.filename}: {error.strerror}").encode())
        return
    except MemoryError:
        reply("too_large", TOO_LARGE.encode())
        return
    deleted = sorted(reading.base.keys() - reading.tree.keys())
    change = b"".join([*map(changes.delete, deleted), *reading.written.values()])
    for start in range(0, len(change), MAX_PART):
        reply("part", change[start : start + MAX_PART])
    summary = {
        "sha256": changes.identity(reading.tree),
        "changed": [printable(path) for path in sorted([*deleted, *reading.written])],
        "left_out": [printable(path) for path in sorted(reading.left_out)[:SHOWN]],
    }
    reply("candidate", summary)
