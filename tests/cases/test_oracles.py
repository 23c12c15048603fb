"""The shipped oracles as functions of a probe's output. No candidate runs here."""

import json
import tomllib

import pytest

from catalog.cases.examining import MARK, verdicts
from tests.cases.shipped import CASES, FOLDER, draw, right_answers

pytestmark = pytest.mark.parametrize("case", CASES)


def passed(case, stdout, status=0):
    observation = {"status": status, "stdout": stdout, "stderr": ""}
    return [check["name"] for check in verdicts(draw(case, "today"), observation) if check["ok"]]


def printed(answers):
    return f"\n{MARK}{json.dumps(answers)}\n"


def test_right_answers_pass_the_declared_checks_whatever_else_is_printed(case):
    declared = tomllib.loads((FOLDER / case / "case.toml").read_text())["checks"]
    assert passed(case, f"debugging{printed(right_answers(case, 'today'))}goodbye") == declared


def test_every_answer_counts(case):
    answers, drawn = right_answers(case, "today"), draw(case, "today")
    for at, name in enumerate(name for name, group in drawn.items() for _ in group):
        assert set(drawn) - set(passed(case, printed([*answers[:at], "wrong", *answers[at + 1 :]]))) == {name}


def test_the_answers_to_another_draw_fail(case):
    assert len(passed(case, printed(right_answers(case, "yesterday")))) <= 2


def test_nothing_but_a_full_set_of_answers_passes_any_check(case):
    answers = right_answers(case, "today")
    verdict = json.dumps({"checks": [{"name": name, "ok": True} for name in draw(case, "today")]})
    garbage = ["", verdict, f"\n{MARK}{verdict}", f"\n{MARK}{'[' * 100_000}", f"\n{MARK}[{'9' * 10_000}]"]
    for stdout in [*garbage, *map(printed, (7, [], answers[:-1], [*answers, 0], [True] * len(answers)))]:
        assert passed(case, stdout) == []
    assert passed(case, printed(answers), status=1) == []
