"""The journal's bytes: one JSON record a line, each chained to the one before.

    {"v":1,"prev":HASH, ...the event's fields... ,"hash":HASH}

`hash` is the SHA-256 of the line up to `,"hash"`, and the first `prev` is the plan's hash. The chain shows
damage and edits. It is no seal against someone who rewrites all of it, and cannot show a cut between lines.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from orchestrator.errors import JournalError
from orchestrator.journal import durable
from orchestrator.journal.events import Event

HEAD = b'{"v":1,"prev":"%s",'
TAIL = b',"hash":"%s"}\n'
HEAD_LENGTH, TAIL_LENGTH = len(HEAD % bytes(64)), len(TAIL % bytes(64))
MAX_LINE = 256 << 20
TRIAL_ID = re.compile(b'"trial_id":"([^"]*)')


@cache
def adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def encode(event: Event, previous: str) -> tuple[bytes, str]:
    body = HEAD % previous.encode() + event.model_dump_json().encode()[1:-1]
    digest = sha256(body).hexdigest()
    return body + TAIL % digest.encode(), digest


class Position(NamedTuple):
    """The end of a journal's first so many records."""

    head: str
    records: int = 0
    size: int = 0


class Reader:
    """Yields the intact prefix. Its attributes then say where that ended, and whether more followed."""

    def __init__(self, lines: Iterable[bytes], head: str, records: int = 0, size: int = 0) -> None:
        """From the start, `head` is the plan's hash."""
        self._lines = lines
        self.head, self.records, self.intact_bytes = head, records, size
        self.torn = False

    @property
    def position(self) -> Position:
        return Position(self.head, self.records, self.intact_bytes)

    def __iter__(self) -> Iterator[Event]:
        validate, previous = adapter().validator.validate_json, self.head
        for number, line in enumerate(self._lines, self.records + 1):
            body = line[:-TAIL_LENGTH]
            digest = sha256(body).hexdigest()
            if line[-TAIL_LENGTH:] != TAIL % digest.encode() or not body.startswith(HEAD % previous.encode()):
                if line.endswith(b"\n"):
                    raise broken(number, line, digest)
                if len(line) >= MAX_LINE:  # it may go on, and so is no torn end
                    raise damaged(number, f"is longer than {MAX_LINE >> 20} MiB")
                self.torn = True
                return
            try:
                yield validate(b"{" + body[HEAD_LENGTH:] + b"}")
            except ValidationError as error:
                raise damaged(number, f"is no event that this release knows ({error.errors()[0]['msg']})") from error
            self.head = previous = digest
            self.records = number
            self.intact_bytes += len(line)


def broken(number: int, line: bytes, digest: str) -> JournalError:
    if not line.endswith(TAIL % digest.encode()):
        return damaged(number, "does not match its hash")
    if not line.startswith(HEAD[:7]):
        return JournalError("events.jsonl is in a newer format; upgrade Trialyard to open it")
    if number == 1:
        return JournalError("events.jsonl belongs to another plan; restore the plan.json it began with")
    return damaged(number, "does not follow from the line before")


def damaged(number: int, problem: str) -> JournalError:
    return JournalError(f"events.jsonl line {number} {problem}; restore the journal from a copy")


class Writer:
    """Appends whole lines. After one failed write it takes no more, so only the last line can be torn."""

    def __init__(self, path: Path, head: str) -> None:
        self._file = path.open("ab", buffering=0)
        self._head = head
        self._failure: JournalError | None = None
        durable.sync(path.parent)

    def append(self, event: Event) -> None:
        if self._failure:
            raise self._failure
        line, self._head = encode(event, self._head)
        try:
            while line:
                line = line[self._file.write(line) :]
        except OSError as error:
            raise self._fail(error) from error

    def sync(self) -> None:
        try:
            os.fsync(self._file.fileno())
        except OSError as error:
            raise self._fail(error) from error

    def close(self) -> None:
        self._file.close()

    def _fail(self, error: OSError) -> JournalError:
        self._failure = JournalError(f"cannot write the journal: {error.strerror}. Fix that, then resume.")
        return self._failure
