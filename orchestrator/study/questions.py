"""Putting questions to a participant, who can stop at any of them."""

import re
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from orchestrator.analysis.document import Block

if TYPE_CHECKING:
    from orchestrator.trial.spec import Person


class Desk(Protocol):
    def say(self, page: Iterable[Block]) -> None: ...
    def ask(self, question: str) -> str: ...
    def lent(self) -> AbstractContextManager["Person"]: ...


class Stopped(Exception):
    """The participant chose not to go on."""


def choose(desk: Desk, question: str, pattern: str) -> str:
    """A bare Enter is never an answer: keys that were meant for a task which has just ended must decide nothing."""
    while not re.fullmatch(f"stop|{pattern}", answer := desk.ask(f"{question}: ").strip().lower()):
        pass
    if answer == "stop":
        raise Stopped
    return answer


def number(desk: Desk, question: str) -> int | None:
    answer = choose(desk, f"{question} (0 to 100, or skip)", "skip|100|[0-9]{1,2}")
    return None if answer == "skip" else int(answer)
