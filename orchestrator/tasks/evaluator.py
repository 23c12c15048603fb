"""The controller's side of a conversation with an evaluator (see oracles/evaluate.py)."""

import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from oracles.records import MAX_MESSAGE, MAX_PART, Verdict
from orchestrator.errors import ProcessFailed, Refusal
from orchestrator.journal.blobs import StoredState
from orchestrator.plan.fields import Seconds
from orchestrator.plan.manifest import Limits
from orchestrator.plan.records import Record
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.policy import MIB
from orchestrator.tasks.states import Store

MAX_TEST = 64 << 20  # the most inputs that a test can have, escaped as JSON


class TestRequest(Record):
    """All that the container which runs candidate code is told. The expected outputs stay in the evaluator."""

    command: str
    inputs: list[str]
    seconds: Seconds


Tester = Callable[[TestRequest, AsyncIterator[bytes]], Awaitable[list[dict[str, Any]]]]


@cache
def verdicts() -> TypeAdapter[Verdict]:
    return TypeAdapter(Verdict)


class Evaluator:
    def __init__(self, container: Container, subject: str, limits: Limits) -> None:
        self._process = container.run("the evaluator", ["", "oracles.evaluate", subject])
        self._room = limits.workspace_mb * MIB

    async def ready(self) -> None:
        """Once this returns, the evaluator has loaded its code and is idle."""
        await self._receive(0, "ready")

    async def archive(
        self, action: str, store: Store, known: list[str], root: str = ".", top: str = ".", **more: Any
    ) -> str:
        """Store `top` of the workspace, or of another volume, with `more` of a StoredState's fields.

        Parts that are `known` to be in the store are not sent again.
        """
        request = {"action": action, "known": known, "room": self._room, "root": root, "top": top, **more}
        await self._process.stdio.write(json.dumps(request, default=vars).encode() + b"\n")
        parts, have, room = ([], set(known), 4 * self._room)  # content, and headers for the most files there can be
        while (message := await self._receive(MAX_PART, "part", "known", "omissions"))[0] != "omissions":
            kind, body = message
            room -= max(len(body), 1 << 12)
            if room < 0 or (kind == "known" and body.decode("latin-1") not in have):
                raise self._misbehaved("an impossible archive")
            parts.append(await store.store(body) if kind == "part" else body.decode())
        try:
            state = StoredState(parts=parts, omitted=json.loads(message[1]), **more)
        except ValueError as error:
            raise self._misbehaved("an impossible archive") from error
        return await store.store(state.model_dump_json().encode())

    async def judge(self, contract: bytes, tester: Tester) -> tuple[Verdict, bytes]:
        kind, body = await self._ask(contract, MAX_TEST, "verdict", "test")
        try:
            if kind == "test":
                tree = self._tree()
                runs = await tester(TestRequest.model_validate_json(body), tree)
                async for _ in tree:  # what a tester that failed early did not take
                    pass
                _, body = await self._ask(json.dumps(runs).encode(), MAX_TEST, "verdict")
            return verdicts().validate_json(body), body
        except ValidationError as error:
            raise self._misbehaved("a malformed reply") from error

    async def survey(self, declaration: bytes) -> bytes:
        kind, body = await self._ask(declaration, MAX_MESSAGE, "contract", "refusal")
        if kind == "refusal":
            raise Refusal(body.decode(errors="replace"))
        return body

    async def _ask(self, question: bytes, most: int, *kinds: str) -> tuple[str, bytes]:
        await self._process.stdio.write(question + b"\n")
        return await self._receive(most, *kinds)

    async def _tree(self) -> AsyncIterator[bytes]:
        while part := (await self._receive(MAX_PART, "part"))[1]:
            yield part

    async def _receive(self, most: int, *kinds: str) -> tuple[str, bytes]:
        stream = self._process.stdio
        line = (await stream.read_line(32)).decode("latin-1")
        if match := re.fullmatch(r"(\w+) ([0-9]+)\n", line):
            if match[1] not in kinds or int(match[2]) > most:
                raise self._misbehaved(repr(line))
            if len(body := await stream.read_up_to(int(match[2]))) == int(match[2]):
                return match[1], body
        await self._process.result()
        raise self._misbehaved("a reply that was cut short")

    def _misbehaved(self, what: str) -> ProcessFailed:
        return ProcessFailed("the evaluator", 1, f"it sent {what}".encode())
