import csv
import io
import json

import pytest

from tests.sharing.conftest import command
from tests.unit.helpers import json_lines, make_plan, ran, retried, write_campaign

FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "\n=1", "\uff1d1", "a;=1;", 'a;"=1', "a\n@b\t+c"]


def export(folder):
    return command("report", "--campaign-dir", folder, "--format", "csv").decode()


def test_a_line_holds_all_that_its_row_does(folder):
    def flat(record, prefix=""):
        for name, value in record.items():
            if isinstance(value, dict) and prefix + name not in lines[0]:
                yield from flat(value, f"{prefix}{name}.")
            elif value is not None:
                yield prefix + name, value

    lines = list(csv.DictReader(io.StringIO(export(folder))))
    for line, row in zip(lines, json_lines(folder / "rows.jsonl"), strict=True):
        known = dict(flat(row))
        assert {n: line[n] if isinstance(v, str) else json.loads(line[n]) for n, v in known.items()} == known
        assert {name for name, cell in line.items() if cell} <= {*known, "counted"}


def test_every_attempt_is_there_and_unknown_is_not_zero(tmp_path):
    plan = make_plan()
    history = [*ran(plan.schedule[0], "engine_error"), *retried(plan.schedule[0], tokens=0, exit_code=-1)]
    lines = csv.DictReader(io.StringIO(export(write_campaign(tmp_path, plan, history))))
    assert [(line["outcome"], line["tokens"], line["exit_code"], line["counted"]) for line in lines] == [
        ("infrastructure_failure", "", "", "true"),
        ("success", "0", "-1", "false"),
        ("unstarted", "", "", "true"),
    ]


@pytest.mark.parametrize("separator", ",;\t")
def test_no_cell_is_a_formula_whatever_a_spreadsheet_splits_at(tmp_path, separator):
    plan = make_plan(workflows=["=w"], repetitions=len(FORMULAS) // 2)
    details = zip(plan.schedule, FORMULAS, strict=True)
    history = [event for trial, text in details for event in ran(trial, "wrong_tree", detail=f"{text}\x1b[2J")]
    text = export(write_campaign(tmp_path, plan, history))
    cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@\uff1d"))]
    assert "'=1+1\\x1b[2J" in text and "\x1b" not in text
