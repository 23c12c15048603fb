"""Holds an answer file against the facts that it must state, as lines of `name: value`."""

from collections.abc import Container, Iterator

from oracles.judge import check
from oracles.records import Check, Contract

MAX_BYTES = 1 << 16
SHORTEST_ID = 7


def check_answers(contract: Contract, content: bytes | None, commits: Container[str]) -> Check:
    problem = next(problems(contract.answers, content, commits), None)
    return check("answer", "wrong_answer", f"{contract.answer_file} {problem}" if problem else "")


def problems(answers: dict[str, str], content: bytes | None, commits: Container[str]) -> Iterator[str]:
    """Order, blank lines and the space around a value are free. A second guess is not."""
    if content is None or len(content) > MAX_BYTES:
        yield f"is not committed as a file of up to {MAX_BYTES} bytes"
        return
    given: dict[str, str] = {}
    for line in filter(str.strip, content.decode(errors="replace").removeprefix("\ufeff").split("\n")):
        name, _, value = line.partition(":")
        if (name := name.strip().lower()) in given or name not in answers:
            yield f"has a line that {'repeats a fact' if name in given else 'was not asked for'}: {line.strip()[:200]}"
        given[name] = value.strip()
    for name, answer in answers.items():
        if name not in given:
            yield f"does not give {name}"
        elif not agrees(given[name], answer, answer in commits):
            yield f"gives {name} as {given[name][:200]}, and it is {answer}"


def agrees(value: str, answer: str, is_commit: bool) -> bool:
    return len(value) >= SHORTEST_ID and answer.startswith(value.lower()) if is_commit else value == answer
