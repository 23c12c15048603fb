"""A tree as the Arena describes it, and a change to one as commands for `git fast-import`."""

import json
import re
from collections.abc import Mapping
from hashlib import sha256

FILE, EXECUTABLE, LINK = "100644", "100755", "120000"
MAX_CHANGE = 128 << 20
Entry = tuple[str, int, str]  # mode, size and SHA-256


def entry(mode: str, content: bytes) -> Entry:
    return mode, len(content), sha256(content).hexdigest()


def identity(tree: Mapping[str, Entry]) -> str:
    return sha256(json.dumps(tree, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def quoted(path: str) -> bytes:
    raw = path.encode(errors="surrogateescape")
    return b'"%s"' % re.sub(rb'[\x00-\x1f"\\]', lambda found: b"\\%03o" % found[0][0], raw)


def put(path: str, mode: str, content: bytes) -> bytes:
    return b"M %s inline %s\ndata %d\n%s\n" % (mode.encode(), quoted(path), len(content), content)


def delete(path: str) -> bytes:
    """Deletions must come first: a folder may take a deleted file's name."""
    return b"D %s\n" % quoted(path)
