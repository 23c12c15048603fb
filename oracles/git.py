"""Reads a Git repository's own raw objects and refs, named by SHA-1 or SHA-256.

Config, hooks, replace refs, grafts, shallow markers, commit graphs and alternates are never consulted.
"""

import hashlib
import io
import os
import re
import zlib
from collections.abc import Iterable

from oracles.git_refs import read_ref, read_refs, resolve
from oracles.records import PROJECT, STORE
from oracles.snapshot import Child, Commit, Corrupt, Inflation, Missing, NoFolder, plain_file, plain_folder

MODES = {
    0o40000: "tree",
    0o100644: "file",
    0o100664: "file",
    0o100755: "executable",
    0o120000: "link",
    0o160000: "submodule",
}
HEADER = re.compile(rb"(commit|tree|blob|tag) (0|[1-9][0-9]{0,19})\0")
BLOCK = 1 << 16


class Repository:
    def __init__(self, checkout: str, former_names: Iterable[str] = (), store: str = ".git", head: str = "") -> None:
        """`head` is the folder in the store that has the HEAD of a linked working tree."""
        root = plain_folder(f"{checkout}/{store}")
        self._objects = plain_folder(f"{root}/objects")
        with os.scandir(self._objects) as entries:
            if any(entry.is_symlink() for entry in entries):
                raise Corrupt("objects are stored behind a link")
        self.inflation = Inflation()
        self.unverified: set[str] = set()

        refs = read_refs(root)
        if head:
            refs["HEAD"] = read_ref(plain_folder(f"{root}/{head}") + "/HEAD")
        if not (target := refs.get("HEAD")):
            raise Corrupt("HEAD is missing")
        self.branch = target.removeprefix("ref: refs/heads/") if target.startswith("ref: ") else None
        resolved = {ref: name for ref in refs if (name := resolve(refs, ref))}
        self.head = resolved.get("HEAD")
        self.branches = {ref[11:]: name for ref, name in resolved.items() if ref.startswith("refs/heads/")}

        # The length of a name says which hash made it, and every object that is read has to bear that out.
        digits = len(self.head or next(iter(resolved.values()), "")) or 40
        self._hash = hashlib.sha256 if digits == 64 else hashlib.sha1
        self._empty_tree = self._hash(b"tree 0\0").hexdigest()
        hexadecimal = b"[0-9a-f]{%d}" % digits
        self._commit = re.compile(rb"tree (%s)\n((?:parent %s\n)*)author .*\ncommitter .*\n" % (2 * (hexadecimal,)))
        self._tag = re.compile(rb"object (%s)\n" % hexadecimal)
        self._child = re.compile(rb"([0-7]{5,6}) ([^\0]+)\0(.{%d})" % (digits // 2), re.DOTALL)

        self._packs = None
        if os.path.isdir(packs := f"{self._objects}/pack") and os.listdir(packs):
            from oracles.git_packs import Packs  # slow to import, and most trials leave no pack

            self._packs = Packs(packs, self._hash().name, self.inflation)
        self.tagged = self._peel([name for ref, name in resolved.items() if ref.startswith("refs/tags/")])

    def commit(self, name: str) -> Commit:
        if not (match := self._commit.match(self._read(name, b"commit"))):
            raise Corrupt(f"commit {name} is malformed")
        return Commit(match[1].decode(), tuple(match[2].decode().split()[1::2]))

    def tree(self, name: str) -> list[Child]:
        data = b"" if name == self._empty_tree else self._read(name, b"tree")
        children, position, previous = [], 0, b""
        while position < len(data):
            match = self._child.match(data, position)
            if not match or not (mode := MODES.get(int(match[1], 8))):
                raise Corrupt(f"tree {name} is malformed")
            if (key := match[2] + b"/" * (mode == "tree")) <= previous:
                raise Corrupt(f"tree {name} is out of order")
            children.append(Child(match[2], mode, match[3].hex()))
            position, previous = match.end(), key
        return children

    def blob(self, name: str) -> bytes:
        return self._read(name, b"blob")

    def in_order(self, blobs: Iterable[str]) -> Iterable[str]:
        return sorted(blobs, key=self._packs.place) if self._packs else blobs

    def _read(self, name: str, expected: bytes) -> bytes:
        kind, data = self._object(name)
        if kind != expected:
            raise Corrupt(f"object {name} is not a {expected.decode()}")
        return data

    def _object(self, name: str) -> tuple[bytes, bytes]:
        kind, data = (self._packs and self._packs.read(name)) or self._loose(name)
        digest = self._hash(b"%s %d\0" % (kind, len(data)))
        digest.update(data)
        if digest.hexdigest() != name:
            raise Corrupt(f"object {name} does not match its hash")
        return kind, data

    def _loose(self, name: str) -> tuple[bytes, bytes]:
        if not plain_file(path := f"{self._objects}/{name[:2]}/{name[2:]}"):
            raise Missing(f"object {name} is missing")
        inflater, content = zlib.decompressobj(), io.BytesIO()
        try:
            with open(path, "rb", buffering=0) as file:
                start = inflater.decompress(file.read(BLOCK), 32)
                if not (header := HEADER.match(start)):
                    raise Corrupt(f"object {name} is damaged: it has no header")
                self.inflation.admit(f"object {name}", size := int(header[2]), header[1] != b"blob")
                room = size - content.write(start[header.end() :])
                while room >= 0 and not inflater.eof and (stored := inflater.unconsumed_tail or file.read(BLOCK)):
                    room -= content.write(inflater.decompress(stored, min(room + 1, 16 * BLOCK)))
                if room or not inflater.eof or inflater.unused_data or file.read(1):
                    raise Corrupt(f"object {name} is damaged: it is not as long as it says")
        except zlib.error as error:
            raise Corrupt(f"object {name} is damaged: {error}") from error
        return header[1], content.getvalue()

    def _peel(self, pending: list[str]) -> list[str]:
        """The commits that these tags lead to."""
        commits, seen = [], set()
        while pending:
            if (name := pending.pop()) in seen:
                continue
            seen.add(name)
            kind, data = self._object(name)
            if kind == b"commit":
                commits.append(name)
            elif kind == b"tag":
                if not (match := self._tag.match(data)):
                    raise Corrupt(f"tag {name} is malformed")
                pending.append(match[1].decode())
        return commits


def served(workspace: str, former_names: Iterable[str]) -> Repository:
    return Repository(workspace, store=f"{STORE}/{PROJECT}")


def beside(first: str, checkout: str, former_names: Iterable[str]) -> Repository:
    """A repository of its own, or a working tree that is linked to the first and to no other place."""
    if os.path.isdir(f"{checkout}/.git"):
        return Repository(checkout)
    link = read_ref(plain_folder(checkout) + "/.git").removeprefix("gitdir: ")
    folder, name = os.path.split(os.path.abspath(os.path.join(checkout, link)))
    if folder != os.path.abspath(f"{first}/.git/worktrees"):
        raise NoFolder(f"{checkout}/.git is missing or is not a real folder, nor a link to the first copy")
    return Repository(first, head=f"worktrees/{name}")
