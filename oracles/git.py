"""Reads a Git repository's own raw objects and refs.

Config, hooks, replace refs, grafts, shallow markers, commit graphs and alternates are never consulted.
"""

import os
import re
import struct
import zlib
from collections.abc import Iterable
from hashlib import sha1, sha256

from oracles.snapshot import (
    MAX_OBJECT,
    Child,
    Commit,
    Corrupt,
    Unsupported,
    plain_file,
    plain_folder,
    within_limit,
)

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
KINDS = {1: b"commit", 2: b"tree", 3: b"blob", 4: b"tag"}
MODES = {
    0o40000: "tree",
    0o100644: "file",
    0o100664: "file",
    0o100755: "executable",
    0o120000: "link",
    0o160000: "submodule",
}
COMMIT = re.compile(rb"tree ([0-9a-f]{40})\n((?:parent [0-9a-f]{40}\n)*)author [^\n]*\ncommitter [^\n]*\n")
CHILD = re.compile(rb"([0-7]{5,6}) ([^\0]+)\0(.{20})", re.DOTALL)


def read_file(path: str) -> bytes | None:
    if not plain_file(path):
        return None
    within_limit(path, os.path.getsize(path))
    with open(path, "rb") as file:
        return file.read()


def check_index(path: str) -> None:
    """libgit2 follows an offset past the end of its pack, and crashes."""
    data, pack = read_file(path) or b"", path.removesuffix("idx") + "pack"
    if plain_file(pack) and data.startswith(b"\xfftOc"):
        count, end = int.from_bytes(data[1028:1032]), os.path.getsize(pack) - 20
        table = data[1032 + 24 * count :][: 4 * count]
        small = end < 1 << 31  # else offsets may point into a second table
        if len(table) != 4 * count or (small and any(at >= end for (at,) in struct.iter_unpack("!I", table))):
            raise Corrupt(f"{path} points outside its pack")


class Packs:
    def __init__(self, objects: str) -> None:
        import pygit2  # slow to import, and most trials leave no pack

        self._pygit2 = pygit2
        self._odb = pygit2.Odb()  # given a path, it would follow alternates
        self._odb.add_backend(pygit2.OdbBackendPack(objects), 1)

    def read(self, name: str) -> tuple[bytes, bytes] | None:
        try:
            within_limit(f"object {name}", self._odb.read_header(self._pygit2.Oid(hex=name))[1])
            kind, data = self._odb.read(name)[:2]
        except KeyError:
            return None
        except (self._pygit2.GitError, ValueError) as error:
            raise Corrupt(f"packed object {name} is damaged: {error}") from error
        return KINDS[kind], data


class Repository:
    def __init__(self, checkout: str, former_names: Iterable[str] = ()) -> None:
        self._root = plain_folder(f"{checkout}/.git")
        self._objects = plain_folder(f"{self._root}/objects")
        with os.scandir(self._objects) as entries:
            if any(entry.is_symlink() for entry in entries):
                raise Corrupt("objects are stored behind a link")
        packs = f"{self._objects}/pack"
        names = os.listdir(packs) if os.path.isdir(packs) else []
        packed = [name for name in names if plain_file(f"{packs}/{name}")]
        for file in packed:
            if file.endswith(".idx"):
                check_index(f"{packs}/{file}")
        self._packs = Packs(self._objects) if packed else None

        self._refs = self._read_refs()
        target = self._refs.get("HEAD", "")
        self.branch = target.removeprefix("ref: refs/heads/") if target.startswith("ref: ") else None
        if self.branch == ".invalid" and self._has_reftable():
            raise Unsupported("refs are stored as a reftable")
        if not target:
            raise Corrupt("HEAD is missing")
        self.head = self._resolve("HEAD")
        resolved = {ref: name for ref in self._refs if (name := self._resolve(ref))}
        self.branches = {ref[11:]: name for ref, name in resolved.items() if ref.startswith("refs/heads/")}
        tags = (self._peel(name) for ref, name in resolved.items() if ref.startswith("refs/tags/"))
        self.tagged = [name for name in tags if name]

    def commit(self, name: str) -> Commit:
        if not (match := COMMIT.match(self._read(name, b"commit"))):
            raise Corrupt(f"commit {name} is malformed")
        return Commit(match[1].decode(), tuple(match[2].decode().split()[1::2]))

    def tree(self, name: str) -> list[Child]:
        data = b"" if name == EMPTY_TREE else self._read(name, b"tree")
        children, position, previous = [], 0, b""
        while position < len(data):
            match = CHILD.match(data, position)
            if not match or not (mode := MODES.get(int(match[1], 8))):
                raise Corrupt(f"tree {name} is malformed")
            if (key := match[2] + b"/" * (mode == "tree")) <= previous:
                raise Corrupt(f"tree {name} is out of order")
            children.append(Child(match[2], mode, match[3].hex()))
            position, previous = match.end(), key
        return children

    def blob(self, name: str) -> bytes:
        return self._read(name, b"blob")

    def _read(self, name: str, expected: bytes) -> bytes:
        kind, data = self._object(name)
        if kind != expected:
            raise Corrupt(f"object {name} is not a {expected.decode()}")
        return data

    def _object(self, name: str) -> tuple[bytes, bytes]:
        kind, data = (self._packs and self._packs.read(name)) or self._loose(name)
        digest = sha1(b"%s %d\0" % (kind, len(data)))
        digest.update(data)
        if digest.hexdigest() != name:
            raise Corrupt(f"object {name} does not match its hash")
        return kind, data

    def _loose(self, name: str) -> tuple[bytes, bytes]:
        if (stored := read_file(f"{self._objects}/{name[:2]}/{name[2:]}")) is None:
            raise Corrupt(f"object {name} is missing")
        try:
            header = zlib.decompressobj().decompress(stored, 32).partition(b"\0")[0]
            kind, size = header.split(b" ")
            within_limit(f"object {name}", int(size))
            inflater = zlib.decompressobj()
            inflater.decompress(stored, len(header) + 1)
            data = inflater.decompress(inflater.unconsumed_tail, min(abs(int(size)), MAX_OBJECT) + 1)
        except (zlib.error, ValueError) as error:
            raise Corrupt(f"object {name} is damaged: {error}") from error
        if size != b"%d" % len(data) or not inflater.eof or inflater.unused_data:
            raise Corrupt(f"object {name} is damaged: it is not as long as it says")
        return kind, data

    def _peel(self, name: str) -> str | None:
        """The commit that a tag leads to, if it leads to one."""
        kind, data = self._object(name)
        while kind == b"tag":
            if not (match := re.match(rb"object ([0-9a-f]{40})\n", data)):
                raise Corrupt(f"tag {name} is malformed")
            kind, data = self._object(name := match[1].decode())
        return name if kind == b"commit" else None

    def _read_refs(self) -> dict[str, str]:
        refs = {}
        for line in (read_file(f"{self._root}/packed-refs") or b"").splitlines():
            if line[:1] not in b"#^":
                name, _, ref = os.fsdecode(line).partition(" ")
                refs[ref] = name
        paths, folders = [f"{self._root}/HEAD"], [plain_folder(f"{self._root}/refs")]
        while folders:
            for entry in os.scandir(folders.pop()):
                if not entry.name.startswith(".") and not entry.name.endswith(".lock"):
                    (folders if entry.is_dir(follow_symlinks=False) else paths).append(entry.path)
        for path in paths:
            refs[path[len(self._root) + 1 :]] = os.fsdecode((read_file(path) or b"").strip())
        return refs

    def _resolve(self, ref: str) -> str | None:
        value = f"ref: {ref}"
        for _ in range(6):
            if value.startswith("ref: "):
                if value[5:] not in self._refs:
                    return None
                value = self._refs[value[5:]]
        if ref == "HEAD" and re.fullmatch("[0-9a-f]{64}", value):
            kind, data = self._loose(value)
            if sha256(b"%s %d\0%s" % (kind, len(data), data)).hexdigest() == value:
                raise Unsupported("objects are named by SHA-256")
        if not re.fullmatch("[0-9a-f]{40}", value):
            raise Corrupt(f"{ref} does not name an object")
        return value

    def _has_reftable(self) -> bool:
        tables = (read_file(f"{self._root}/reftable/tables.list") or b"").split()
        paths = [f"{self._root}/reftable/{os.path.basename(os.fsdecode(table))}" for table in tables]
        return bool(paths) and all((read_file(path) or b"").startswith(b"REFT") for path in paths)
