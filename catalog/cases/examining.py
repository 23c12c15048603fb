"""How the catalog's oracles work: they ask questions, and compare the answers with values that they alone hold.

Questions are drawn afresh for each evaluation, from a seed that the probe is never told.
"""

import json
import math
import sys
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

Question = tuple[str, object]  # and its right answer
Checks = dict[str, list[Question]]
MARK = "answers: "


def pose(checks: Callable[[Random], Checks]) -> None:
    json.dump([question for group in checks(Random(sys.argv[1])).values() for question, _ in group], sys.stdout)


def judge(checks: Callable[[Random], Checks]) -> None:
    observation = json.loads(Path(sys.argv[1]).read_bytes())
    json.dump({"checks": verdicts(checks(Random(observation["seed"])), observation)}, sys.stdout)


def verdicts(drawn: Checks, observation: dict[str, Any]) -> list[dict[str, object]]:
    answers = read_answers(observation["stdout"])
    if observation["status"] or len(answers) != sum(map(len, drawn.values())):
        said = observation["stderr"].strip()[-300:]
        detail = f"the probe exited {observation['status']} with {len(answers)} answers: {said}".removesuffix(": ")
        return [{"name": name, "ok": False, "detail": detail} for name in drawn]
    remaining, results = iter(answers), []
    for name, group in drawn.items():
        wrong = [
            f"{brief(question)} gave {brief(answer)}, not {brief(expected)}"
            for (question, expected), answer in zip(group, remaining, strict=False)
            if not same(expected, answer)
        ]
        results.append({"name": name, "ok": not wrong, "detail": wrong[0] if wrong else f"{len(group)} right"})
    return results


def read_answers(output: str) -> list[object]:
    """Whatever else the candidate prints is ignored."""
    try:
        answers = json.loads(output.rpartition(f"\n{MARK}")[2].partition("\n")[0])
    except (ValueError, RecursionError):
        return []
    return answers if isinstance(answers, list) else []


def same(expected: object, answer: object) -> bool:
    if isinstance(expected, dict) and isinstance(answer, dict):
        return expected.keys() == answer.keys() and all(same(expected[key], answer[key]) for key in expected)
    if isinstance(expected, list) and isinstance(answer, list):
        return len(expected) == len(answer) and all(map(same, expected, answer))
    if isinstance(expected, float) and isinstance(answer, float):
        return math.isclose(expected, answer, rel_tol=1e-9, abs_tol=1e-20)
    return expected == answer


def brief(value: object) -> str:
    text = ascii(value)
    return text if len(text) <= 200 else f"{text[:140]}...{text[-57:]}"
