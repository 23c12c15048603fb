"""Finds conflicts that were never resolved: in the VCS's own record of them, and as markers in a file."""

import json
import os

from oracles.checkout import Checkout

STAGE, EXTENDED = 0x3000, 0x4000  # among the flags of an entry of Git's index
MAX_NAME = 4096
MAX_STATE = 16 << 20
UNDER_WAY = ("MERGE_HEAD", "REVERT_HEAD", "CHERRY_PICK_HEAD", "rebase-merge/onto", "rebase-apply/next")


def has_markers(content: bytes | None) -> bool:
    if not content or not (content.startswith(b"<<<<<<<") or b"\n<<<<<<<" in content):
        return False
    return b"\n=======" in content and b"\n>>>>>>>" in content


def unresolved(checkout: Checkout) -> str | None:
    """One such path. A record that cannot be read names none: it is no part of the history."""
    if (path := unmerged(checkout.read(".git/index")[1])) is not None:
        return path
    for name in ("MERGE_STATE", "SYNC_STATE"):
        if 0 < len(state := checkout.read(f".oak/{name}")[1]) <= MAX_STATE:
            try:
                return str(json.loads(state)["conflict_paths"][0])
            except (ValueError, LookupError, TypeError, RecursionError):
                continue
    return None


def unfinished(checkout: Checkout) -> str | None:
    """The file by which the VCS knows that a merge or the like is still under way."""
    names = (*(f".git/{name}" for name in UNDER_WAY), ".oak/MERGE_HEAD", ".oak/SYNC_HEAD")
    return next(filter(checkout.describe, names), None)


def unmerged(index: bytes) -> str | None:
    """The first entry of Git's index, in version 2, 3 or 4, that is at a stage other than 0."""
    version, position, name = int.from_bytes(index[4:8]), 12, b""
    if not index.startswith(b"DIRC") or version not in (2, 3, 4):
        return None
    for _ in range(int.from_bytes(index[8:12])):
        flags = int.from_bytes(index[position + 60 : position + 62])
        start, kept = position + (64 if flags & EXTENDED else 62), b""
        if version == 4:  # a name is what remains of the last one, after dropping a count of bytes, and a suffix
            dropped = -1
            for byte in index[start : start + 8]:
                dropped, start = (dropped + 1) << 7 | byte & 0x7F, start + 1
                if byte < 0x80:
                    break
            kept = name[: max(0, len(name) - dropped)]
        if (end := index.find(b"\0", start)) < 0:
            break
        name = (kept + index[start:end])[:MAX_NAME]
        if flags & STAGE:
            return os.fsdecode(name)
        position = end + 1 if version == 4 else end + 8 - (end - position) % 8
    return None
