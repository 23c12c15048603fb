"""The controller's side of reading an Arena candidate (see oracles/candidate.py)."""

from pydantic import ValidationError

from oracles.changes import MAX_CHANGE
from oracles.records import MAX_MESSAGE
from orchestrator.plan.records import Record
from orchestrator.sandbox.container import Container
from orchestrator.tasks.evaluator import Evaluator

CAUSES = {"unreadable": "repository_corrupt", "too_large": "repository_too_large"}


class Unjudgeable(Exception):
    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Candidate(Record):
    sha256: str
    changed: list[str]
    left_out: list[str]


class CandidateReader(Evaluator):
    def __init__(self, container: Container) -> None:
        self._process = container.run("the evaluator", ["", "oracles.candidate"])

    async def read(self, contract: bytes) -> tuple[Candidate, list[bytes]]:
        """With its change from the base, which the host only passes on. The evaluator is idle afterwards."""
        change, room, kinds = [], 2 * MAX_CHANGE, ("part", "candidate", *CAUSES)
        kind, body = await self._ask(contract, MAX_MESSAGE, *kinds)
        while kind == "part":
            if (room := room - max(len(body), 1 << 12)) < 0:
                raise self._misbehaved("an impossible change")
            change.append(body)
            kind, body = await self._receive(MAX_MESSAGE, *kinds)
        await self._process.result()
        if kind in CAUSES:
            raise Unjudgeable(CAUSES[kind], f"the candidate cannot be read: {body.decode(errors='replace')}")
        try:
            return Candidate.model_validate_json(body), change
        except ValidationError as error:
            raise self._misbehaved("a malformed reply") from error
