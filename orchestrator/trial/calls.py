"""Tallies the calls that the shim in front of the VCS reports.

An agent can go around the shim, or write to its pipe, so this describes a trial and decides nothing.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Collection
from contextlib import suppress
from itertools import pairwise

from orchestrator.errors import StreamLost
from orchestrator.journal.row import Calls
from orchestrator.sandbox.link import Link

PIPE = b"/dev/shm/.vcs-calls"  # where images/prepare.py has the shim write
MAX_BYTES = 1 << 20
MAX_VERBS = 40
CLOSED_PIPE = "141"  # how Git ends in `git log | head`, where Oak exits 0
TAKE_A_VALUE = ("-c", "-C", "--git-dir", "--work-tree")


def listen(link: Link) -> Awaitable[bytes]:
    """From now until the container's stream ends. Past MAX_BYTES, one more byte is kept."""
    stream, log = link.open(b"pipe", PIPE), bytearray()

    async def read() -> bytes:
        with suppress(StreamLost):
            while data := await stream.read():
                log.extend(data[: MAX_BYTES + 1 - len(log)])
        return bytes(log)

    return asyncio.ensure_future(read())


def verb_of(arguments: list[str]) -> str:
    words = zip(["", *arguments], arguments, strict=False)
    return next((word for before, word in words if word and word[0] != "-" and before not in TAKE_A_VALUE), "")


def tally(log: bytes, core: Collection[str], not_the_agents: Collection[str] = ()) -> Calls:
    """Each record is an exit status and the arguments, with unit separators between and a NUL after.

    Calls that give `-c` one of the settings in `not_the_agents` are left out.
    """
    verbs: Counter[str] = Counter()
    failing, seen = set(), Counter[str]()
    for record in log.decode(errors="replace").split("\0")[:-1]:
        status, *arguments = record.split("\x1f")
        if any(flag == "-c" and setting in not_the_agents for flag, setting in pairwise(arguments)):
            continue
        verb = verb_of(arguments)[:40]
        seen["total"] += 1
        if verb in ("help", "") or {"-h", "--help"} & set(arguments):
            seen["help"] += 1
            continue
        verbs[verb] += 1
        seen["outside_core"] += verb not in core
        if status not in ("0", CLOSED_PIPE):
            seen["errors"] += 1
            failing.add(verb)
        elif verb in failing:
            seen["recoveries"] += 1
            failing.remove(verb)
    counts = {name: seen[name] for name in ("total", "help", "errors", "recoveries", "outside_core")}
    return Calls(**counts, verbs=dict(verbs.most_common(MAX_VERBS)), truncated=len(log) > MAX_BYTES)
