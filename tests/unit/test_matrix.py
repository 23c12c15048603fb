import pytest

from orchestrator.analysis.document import markdown
from orchestrator.checks.matrix import Cell, Qualification, classify, matrix_page
from orchestrator.cli.printing import terminal


@pytest.mark.parametrize(
    ("expected", "cause", "exit_code", "result"),
    [
        ("verified", "verified", 0, "held"),
        ("verified", "verified", 1, "inconclusive"),
        ("verified", "wrong_tree", 1, "false_fail"),
        ("verified", "agent_timeout", None, "false_fail"),
        ("verified", "engine_error", 0, "inconclusive"),
        ("wrong_tree", "wrong_tree", 0, "held"),
        ("wrong_tree", "verified", 0, "false_pass"),
        ("wrong_tree", "work_lost", 0, "wrong_reason"),
        ("wrong_tree", "evaluator_error", 0, "inconclusive"),
        ("no_change", "no_change", 127, "inconclusive"),
        ("no_change", "agent_timeout", None, "inconclusive"),
    ],
)
def test_a_control_holds_only_if_it_ran_and_got_its_own_cause(expected, cause, exit_code, result):
    assert classify(expected, {"cause": cause, "exit_code": exit_code}) == result


def test_the_page_marks_each_cell_and_shows_text_as_text():
    def cell(control, result, path=None, detail=""):
        names = {"workflow": "a|b\x1b[2J", "subject": "git", "variant": 0}
        return Cell(**names, control=control, result=result, path=path, detail=detail)

    cells = [cell("both", "held", "command"), cell("both", "held", "mock"), cell("none", "not_applicable", None, "why")]
    cells += [cell("bad", "held", "mock"), cell("bad", "false_pass", "command", "\x1b[31m<b>")]
    result = Qualification(held=False, digest="0" * 64, counts={}, cells=cells)
    page = markdown(matrix_page(result))
    assert all(line in page for line in ("| both | mc |", "| none | - |", "| bad | X |", "| none | why |", r"a\|b"))
    assert "bad through command: false pass" in page
    assert "\x1b[" not in page and "\x1b[31m" not in "".join(terminal(matrix_page(result)))
