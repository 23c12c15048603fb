"""The evaluator's program. It says `ready`, and reads nothing until its request comes.

Requests are lines of JSON on standard input. Replies are `KIND LENGTH`, a newline and that many bytes: first
the archive (`part`, or `known` with the hash of a part that the controller has), then `omissions`, then a
`verdict`, a `contract` or a `refusal`. A request to `archive` gets only the first two, and another follows it.
Before a verdict may come a `test`: its tree follows as `part`s, up to
an empty one, and the controller answers with what the test printed.
"""

import json
import os
import sys
from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from oracles.archive import Archiver
from oracles.judge import Judge, printable
from oracles.records import CHECKOUT, WORKSPACE, Contract, Verdict, Witnessed
from oracles.snapshot import Corrupt, TooLarge, Unsupported


def reply(kind: str, body: object) -> None:
    data = body if isinstance(body, bytes) else json.dumps(body, default=vars, sort_keys=True).encode()
    sys.stdout.buffer.write(b"%s %d\n%s" % (kind.encode(), len(data), data))
    sys.stdout.buffer.flush()


def have_tested(request: dict[str, Any], tree: Iterable[bytes]) -> Any:
    reply("test", request)
    for part in tree:
        reply("part", part)
    reply("part", b"")
    return json.loads(sys.stdin.buffer.readline())


def archive() -> Any:
    """Carries out the first part of the next request, and returns it."""
    request = json.loads(sys.stdin.buffer.readline())
    known = set(request["known"])

    def emit(part: bytes) -> None:
        digest = sha256(part).hexdigest()
        reply(*(("known", digest.encode()) if digest in known else ("part", part)))

    reply("omissions", Archiver(emit, request["room"]).write(request["root"], request["top"]))
    return request


def main(subject: str) -> None:
    reader = __import__(f"oracles.{subject}", fromlist=["Repository"])
    # Absolute paths start in the image's file system, which under some storage drivers is five times slower.
    os.chdir(WORKSPACE)
    checkout = os.path.relpath(CHECKOUT)
    reply("ready", b"")
    while (request := archive())["action"] == "archive":
        pass
    body = json.loads(sys.stdin.buffer.readline())
    if request["action"] == "judge":
        disk = os.statvfs(WORKSPACE)
        if (contract := Contract(**body)).remote:
            from oracles.remote import Ends

            places = {"copy": checkout, "second": "second", "server": "/server", "recipient": f"/recipient/{checkout}"}
            checks = Ends(contract, places, reader, Witnessed(**request["witnessed"])).checks()
        else:
            checks = Judge(contract, checkout, reader.Repository, have_tested).checks()
        reply("verdict", Verdict(tuple(checks), disk_full=not disk.f_bavail or not disk.f_favail))
        return
    from oracles.remote_survey import survey_ends
    from oracles.survey import BadFixture, survey

    try:
        terms = survey_ends(body, ".", reader) if "remote" in body else survey(body, checkout, reader.Repository)
        reply("contract", terms)
    except (BadFixture, Corrupt, TooLarge, Unsupported) as error:
        reply("refusal", printable(str(error)).encode())
