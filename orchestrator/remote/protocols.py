"""All that the relay knows of each subject's protocol. Everything else is the same for both."""

import json
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import h11

from oracles.records import PROJECT

Move = Literal["upload", "staging", "download"]  # staging is an upload that can move no branch
OPENING = 1 << 16  # as much of a body as is held back and looked at


@dataclass(frozen=True)
class Protocol:
    listing: str  # where a server says which branches it has
    heads: Callable[[bytes], dict[str, str]]
    transfers: dict[Move, bytes]  # patterns for a request's line, a newline and the opening of its body
    signed: bytes | None = None  # requests that the server itself admits, by a signature in their address

    def transfer(self, request: h11.Request, opening: bytes) -> Move | None:
        """Which way the request moves work, if it does. Probes and listings move none."""
        if (b"content-encoding", b"gzip") in request.headers:
            try:
                opening = zlib.decompressobj(31).decompress(opening, OPENING)
            except zlib.error:
                return None
        text = b"%s %s\n%s" % (request.method, request.target, opening)
        return next((way for way, pattern in self.transfers.items() if re.match(pattern, text, re.DOTALL)), None)


def git_heads(listing: bytes) -> dict[str, str]:
    found = re.findall(r"([0-9a-f]{40}) refs/heads/([^\0\n]+)", listing.decode(errors="replace"))
    return {name: head for head, name in found}


def oak_heads(listing: bytes) -> dict[str, str]:
    return {str(row["name"]): str(row["head"]) for row in json.loads(listing)["branches"] if row["head"]}


PROTOCOLS = {
    "git": Protocol(
        f"/{PROJECT}/info/refs?service=git-upload-pack",
        git_heads,
        {
            "upload": rb"POST \S*/git-receive-pack\n(?!0000\Z)",
            "download": rb"POST \S*/git-upload-pack\n.*want [0-9a-f]",
        },
    ),
    "oak": Protocol(
        f"/api/{PROJECT}/branches",
        oak_heads,
        {
            "upload": rb'POST \S*/(push\n(?!.*"commits":\[\])|push/staged-v1\n|merge[?\n])',
            "staging": rb"PUT \S*/chunks/|POST \S*/chunks/batch\n",
            "download": rb"\w+ \S*/(chunks/fetch|raw/)",
        },
        signed=rb"/api/[\w/]+/chunks/fetch(/[0-9a-f]{64})?\?[^/]*",
    ),
}
