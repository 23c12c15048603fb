"""Reads files of the working copy. No link is followed and no special file is opened."""

import os
import stat
from functools import cache
from hashlib import sha256

from oracles.snapshot import MAX_INFLATED, MAX_OBJECT, is_real


class Checkout:
    def __init__(self, root: str) -> None:
        self._root = root
        self._is_real = cache(is_real)
        self._room = MAX_INFLATED  # sparse files and hard links take no space, but take time to read

    def read(self, path: str) -> tuple[str | None, bytes]:
        """The mode, or None if nothing is there, and the content or link target."""
        full = f"{self._root}/{path}"
        try:
            if not self._is_real(os.path.dirname(full)):
                return None, b""
            info = os.lstat(full)
            if stat.S_ISLNK(info.st_mode):
                return "link", os.readlink(os.fsencode(full))
            if stat.S_ISDIR(info.st_mode):
                return None, b""
            if not stat.S_ISREG(info.st_mode) or info.st_size > min(MAX_OBJECT, self._room):
                return "unreadable", b""
            self._room -= info.st_size
            with open(full, "rb", buffering=0) as file:
                return "executable" if info.st_mode & stat.S_IXUSR else "file", file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None, b""
        except OSError:
            return "unreadable", b""

    def describe(self, path: str) -> str | None:
        mode, content = self.read(path)
        return mode and f"{mode} {sha256(content).hexdigest()}"
