"""Reads a case's source trees into memory. Nothing of them is written out, or run, on the host."""

import os
import re
import stat
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from gzip import BadGzipFile
from lzma import LZMAError
from pathlib import Path
from posixpath import normpath

from oracles.changes import EXECUTABLE, FILE, LINK
from orchestrator.errors import Refusal

Tree = dict[str, tuple[str, bytes]]  # a mode and the content, by path
Member = tuple[str, str, bytes]
MAX_BYTES, MAX_FILES = 1 << 30, 200_000
DAMAGE = (BadGzipFile, zlib.error, LZMAError, EOFError, KeyError, RuntimeError, ValueError)
GIT_SECONDS = 3600
# A repository's own settings could name programs to run for these.
SAFE = "--no-replace-objects -c core.fsmonitor=false -c core.hooksPath=/dev/null -c protocol.ext.allow=never"


class Room:
    def __init__(self, source: object) -> None:
        self._source, self._bytes, self._files = source, MAX_BYTES, MAX_FILES

    def take(self, size: int) -> None:
        self._bytes, self._files = self._bytes - size, self._files - 1
        if min(self._bytes, self._files) < 0:
            raise Refusal(f"{self._source} holds more than {MAX_BYTES >> 20} MiB or {MAX_FILES} files; use less of it")


def as_tree(members: Iterable[Member], source: object) -> Tree:
    tree: Tree = {}
    for path, mode, content in members:
        steps = [step for step in path.split("/") if step not in ("", ".")]
        if path.startswith("/") or ".." in steps or not steps:
            raise Refusal(f"{source} holds the path {path!a}, which is outside its tree; use another source")
        if ".git" not in map(str.lower, steps):
            tree["/".join(steps)] = mode, content
    return require_consistent(tree, source)


def require_consistent(tree: Tree, source: object) -> Tree:
    for path in tree:
        while path := path.rpartition("/")[0]:
            if path in tree:
                raise Refusal(f"in {source}, {path!a} is both a file and a folder; use another source")
    return tree


def mode_of(bits: int) -> str:
    return LINK if stat.S_ISLNK(bits) else EXECUTABLE if bits & stat.S_IXUSR else FILE


def within(tree: Tree, root: str | None, source: object) -> Tree:
    """With no root named, an archive's only top folder is the root."""
    if root is None:
        tops = {path.partition("/")[:2] for path in tree}
        root = "".join(tops.pop()) if len(tops) == 1 and "/" in next(iter(tree)) else ""
    prefix = "".join(f"{step}/" for step in root.split("/") if step not in ("", "."))
    inner = {path.removeprefix(prefix): file for path, file in tree.items() if path.startswith(prefix)}
    if prefix and not inner:
        raise Refusal(f"{source} holds no files in {prefix}; correct its `root`")
    return inner


def read_archive(path: Path) -> Tree:
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
        return as_tree(zip_members(path) if is_zip else tar_members(path), path)
    except (tarfile.TarError, zipfile.BadZipFile, *DAMAGE) as error:
        raise Refusal(f"{path} is not a whole tar or zip archive: {error}") from error


def tar_members(path: Path) -> Iterator[Member]:
    """In one pass: tarfile would unpack the archive again for each hard link."""
    room, seen = Room(path), dict[str, tuple[str, bytes]]()
    with tarfile.open(path, encoding="utf-8") as archive:
        for member in archive:
            room.take(len(seen[normpath(member.linkname)][1]) if member.islnk() else member.size)
            if member.islnk():
                file = seen[normpath(member.linkname)]
            elif member.issym():
                file = LINK, member.linkname.encode(errors="surrogateescape")
            elif member.isfile() and (content := archive.extractfile(member)):
                file = mode_of(stat.S_IMODE(member.mode)), content.read()
            else:
                continue
            seen[normpath(member.name)] = file
            yield member.name, *file


def zip_members(path: Path) -> Iterator[Member]:
    room = Room(path)
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            room.take(member.file_size)
            if not member.is_dir():
                yield member.filename, mode_of(member.external_attr >> 16), archive.read(member)


class Git:
    """The host's Git, for reading. With none of its variables but those that say how to reach a remote."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        reaching = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG", "GIT_EXEC_PATH")
        self._env = {k: v for k, v in environment.items() if not k.startswith("GIT_") or k.startswith(reaching)}
        self._env |= {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1"}

    def run(self, folder: str | Path, *arguments: str, given: bytes = b"", remote: bool = False) -> bytes:
        argv, env = ["git", *SAFE.split(), "-C", str(folder), *arguments], dict(self._env)
        env |= {} if remote else {"GIT_ALLOW_PROTOCOL": "none"}
        try:
            done = subprocess.run(argv, input=given, capture_output=True, env=env, timeout=GIT_SECONDS, check=False)
        except (FileNotFoundError, subprocess.TimeoutExpired) as error:
            raise Refusal("this needs `git` on the host, and an answer from it within an hour") from error
        if done.returncode:
            raise Refusal(without_password(done.stderr.decode(errors="replace").strip()[-1000:]))
        return done.stdout

    def read_commit(self, repository: str, commit: str) -> Tree:
        """Its files as they are stored, whatever their attributes say. Submodules are left out."""
        try:
            if Path(repository).is_dir():
                return self._read(repository, commit)
            with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
                self.run(scratch, "init", "--bare", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
                try:
                    self.run(scratch, "fetch", "-q", "--depth=1", "--no-tags", "--", repository, commit, remote=True)
                except Refusal:  # some servers give only what a ref names
                    self.run(scratch, "fetch", "-q", "--", repository, "+refs/*:refs/remote/*", remote=True)
                return self._read(scratch, commit)
        except Refusal as error:
            raise Refusal(f"cannot read commit {commit} of {without_password(repository)}: {error}") from error

    def _read(self, folder: str, commit: str) -> Tree:
        listed = self.run(folder, "ls-tree", "-rlz", "--full-tree", f"{commit}^{{commit}}").split(b"\0")[:-1]
        entries = (line.decode(errors="surrogateescape").split("\t", 1) for line in listed)
        room, blobs = Room("it"), [[*about.split(), path] for about, path in entries if " blob " in about]
        for _, _, _, size, _ in blobs:
            if not size.isdigit():
                raise Refusal("some of its files are missing, as in a partial clone; name the remote instead")
            room.take(int(size))
        data = self.run(folder, "cat-file", "--batch", given="".join(f"{blob[2]}\n" for blob in blobs).encode())
        members, end = [], -1
        for mode, _, _, size, path in blobs:
            start = data.index(b"\n", end + 1) + 1
            end = start + int(size)
            members.append((path, mode_of(int(mode, 8)), data[start:end]))
        return as_tree(members, "it")

    def read_folder(self, folder: Path, tracked: Collection[str] = ()) -> Tree:
        """What its own .gitignore files leave, and whatever of `tracked` is there. Its repository is not opened."""
        with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
            self.run(scratch, "init", "--bare")
            skipped = ["--exclude-per-directory=.gitignore", "--exclude=__pycache__/", "--exclude=.venv/"]
            listed = self.run(folder, f"--git-dir={scratch}", "--work-tree=.", "ls-files", "-oz", *skipped)
        return as_tree(folder_members(folder.resolve(), {*os.fsdecode(listed).split("\0"), *tracked}), folder)


def folder_members(folder: Path, names: Iterable[str]) -> Iterator[Member]:
    room = Room(folder)
    for name in names:
        path = folder / name
        if (path.is_symlink() or path.is_file()) and path.parent.resolve() == path.parent:
            room.take((info := path.lstat()).st_size)
            content = os.readlink(os.fsencode(path)) if path.is_symlink() else path.read_bytes()  # noqa: PTH115
            yield name, mode_of(info.st_mode), content


def without_password(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://", text)


def without_secrets(url: str) -> str:
    """A query can hold a token too."""
    return without_password(url).partition("?")[0]
