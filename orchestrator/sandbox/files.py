"""Files on the host that go into a container or an image: listed, hashed and packed in one way."""

import hashlib
import io
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from orchestrator.errors import Refusal
from orchestrator.plan.records import digest

Files = Mapping[str, Path | bytes]
CLUTTER = {".git", ".oak", ".DS_Store", "__pycache__"}
MAX_FILES = 100_000


def listing(folder: Path, prefix: str = "") -> dict[str, Path | bytes]:
    """Hidden entries at the top, such as .env, are left out. Links are kept as links."""
    files: dict[str, Path | bytes] = {}
    pending = [path for path in folder.iterdir() if not path.name.startswith(".")]
    while pending:
        if (path := pending.pop()).name in CLUTTER:
            continue
        if path.is_symlink() or path.is_file():
            files[prefix + path.relative_to(folder).as_posix()] = path
        elif path.is_dir():
            pending += path.iterdir()
        if len(files) > MAX_FILES:
            raise Refusal(f"{folder} holds more than {MAX_FILES} files; name a folder with only what is needed")
    return files


def mode(source: Path | bytes) -> int:
    return 0o755 if isinstance(source, Path) and source.lstat().st_mode & 0o100 else 0o644


def fingerprint(files: Files) -> str:
    def identify(source: Path | bytes) -> object:
        if isinstance(source, Path) and source.is_symlink():
            return str(source.readlink())
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            return mode(source), hashlib.file_digest(file, "sha256").hexdigest()

    return digest({name: identify(source) for name, source in files.items()})


def pack(files: Files, into: IO[bytes]) -> None:
    """As a tar that any user can read, with no trace of this host's owners or times."""
    with tarfile.open(fileobj=into, mode="w") as archive:
        for name, source in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.mode = mode(source)
            if isinstance(source, Path) and source.is_symlink():
                member.type, member.linkname = tarfile.SYMTYPE, str(source.readlink())
                archive.addfile(member)
                continue
            with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
                member.size = file.seek(0, io.SEEK_END)
                file.seek(0)
                archive.addfile(member, file)
    into.seek(0)
