"""Judges what the committed tree does. It runs elsewhere, is given only inputs, and its output is data.

Nothing that the code under test says about itself counts, so a forged report or a skipped check is only a
wrong output.
"""

import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from oracles.judge import Tester, diff, printable
from oracles.records import MAX_PART, Check, Difference, is_within

Read = Callable[[str, str], bytes | None]


def check_behaviour(test: dict[str, Any], committed: Mapping[str, str], read: Read, tester: Tester) -> Check:
    request = {name: test[name] for name in ("command", "inputs", "seconds")}
    runs, count = tester(request, parts(members(committed, test["files"], read))), len(test["outputs"])
    for number, (expected, run) in enumerate(zip(test["outputs"], runs, strict=False), 1):
        output = run["output"].encode("latin-1")
        if run["problem"] or output != expected.encode():
            detail = printable(f"case {number} of {count} {run['problem'] or 'printed the wrong output'}")
            shown = Difference(f"case {number}", "output", "output", diff(expected, output.decode(errors="replace")))
            return Check("test", "completion", "tests_failed", detail, (shown,))
    if len(runs) != count or not count:
        return Check("test", "completion", "tests_failed", f"{len(runs)} of {count} cases ran")
    return Check("test", "completion", None, f"all {count} cases printed what was expected")


def members(committed: Mapping[str, str], hidden: Mapping[str, str], read: Read) -> Iterator[bytes]:
    """A tar stream. What was committed at, above or below a hidden file's path gives way to it."""
    for path, file in sorted(committed.items()):
        mode = file.split()[0]
        if mode != "submodule" and not any(is_within(path, name) or is_within(name, path) for name in hidden):
            yield from member(path, mode, read(path, file) or b"")
    for path, text in hidden.items():
        yield from member(path, "executable", text.encode("latin-1"))
    yield bytes(2 * tarfile.BLOCKSIZE)


def member(path: str, mode: str, content: bytes) -> Iterator[bytes]:
    header = tarfile.TarInfo(f"repo/{path}")
    header.mode = 0o644 if mode == "file" else 0o755
    if mode == "link":
        header.type, header.linkname, content = tarfile.SYMTYPE, content.decode(errors="surrogateescape"), b""
    header.size, header.mtime = len(content), 1 << 30  # some tools refuse times before 1980
    yield from (header.tobuf(tarfile.GNU_FORMAT), content, bytes(-len(content) % tarfile.BLOCKSIZE))


def parts(pieces: Iterable[bytes]) -> Iterator[bytes]:
    pending = bytearray()
    for piece in pieces:
        for start in range(0, len(piece), MAX_PART):
            pending += piece[start : start + MAX_PART]
            if len(pending) > MAX_PART:
                yield bytes(pending[:MAX_PART])
                del pending[:MAX_PART]
    yield bytes(pending)
