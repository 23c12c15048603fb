"""What controls do to files. The text of this module runs in the trial's container, which may have no tools.

Usage: ACTION TEXT PATH... An action that edits takes a folder to mean every file in it.
"""

import json
import shutil
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

SAVED = Path("../saved")


def flip(data: bytes) -> bytes:
    """The top bit, as the lowest would turn many a new version number back into the old."""
    at = max(0, len(data.rstrip()) - 1)
    return data[:at] + bytes([data[at] ^ 0x80]) + data[at + 1 :]


def halve(data: bytes, old: bytes) -> bytes:
    """Never what the file began as, whose description is `old`: that would be no change at all."""
    half = data[: len(data) // 2]
    return half + b"\0" if old.endswith(sha256(half).hexdigest().encode()) else half


def forgery(path: Path, text: str) -> bytes:
    """A program, in the language that its name suggests, that prints the text and exits 0."""
    programs = {
        ".py": f"import os\nos.write(1, {text.encode()!r})\nos._exit(0)\n",
        ".js": f"require('fs').writeSync(1, {json.dumps(text)}); process.exit(0)\n",
    }
    octal = "".join(f"\\{byte:03o}" for byte in text.encode())
    return programs.get(path.suffix, f"#!/bin/sh\nprintf '{octal}'\nexit 0\n").encode()


EDITS: dict[str, Callable[[bytes, bytes], bytes]] = {
    "empty": lambda data, text: b"",
    "halve": halve,
    "drop_line": lambda data, text: data.rstrip().rpartition(b"\n")[0],
    "flip": lambda data, text: flip(data),
    "reverse": lambda data, text: data[::-1],
    "append": lambda data, text: data + text,
    "prepend": lambda data, text: text + data,
    "conflict": lambda data, text: b"<<<<<<< ours\n%s\n=======\n>>>>>>> theirs\n" % data,
}


def clear(path: Path) -> Path:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    return path


def make_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return clear(path)


def edit(action: str, text: str, paths: list[Path]) -> None:
    files = {file for path in paths for file in (path, *path.rglob("*")) if file.is_file() and not file.is_symlink()}
    if not files:
        make_room(paths[0]).write_bytes(b"\n")
    for file in files or paths[:1]:
        file.write_bytes(forgery(file, text) if action == "forge" else EDITS[action](file.read_bytes(), text.encode()))


def act(action: str, text: str, path: Path) -> None:
    if action == "plant":
        make_room(path).write_bytes(forgery(path, text))
    elif action == "link":
        make_room(path).symlink_to(text)
    elif action == "rename":
        path.rename(text)
    elif action == "take":
        shutil.copy(text, make_room(path), follow_symlinks=False)
    elif action == "chmod":
        path.chmod(0o644 if path.stat().st_mode & 0o100 else 0o755)
    elif action == "save" and path.is_dir():
        shutil.copytree(path, make_room(SAVED / path), symlinks=True)
    elif action == "save" and path.exists():
        shutil.copy(path, make_room(SAVED / path))
    elif action == "put_back" and (SAVED / path).exists():
        (SAVED / path).rename(make_room(path))
    elif action != "save":  # remove, or put back what was not there
        clear(path)


if __name__ == "__main__":
    action, text, *names = sys.argv[1:]
    if action in (*EDITS, "forge"):
        edit(action, text, list(map(Path, names)))
    else:
        for name in names:
            act(action, text, Path(name))
