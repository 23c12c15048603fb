"""The reliability table shows what its file says, and no more."""

import json

import pytest

from orchestrator.analysis.document import Heading, Table, markdown
from orchestrator.arena.sweeps import read_sweeps, readme_page, reliability_page
from orchestrator.errors import Refusal
from tests.unit.test_pages import HOSTILE, structure


def sweep(**changes):
    counts = {"runs": 3, "passed": 2, "false_completions": 0}
    return {"date": "2026-10-08", "profile": "p", "master": "a8852cf4", "mode": "live", "note": "n"} | counts | changes


def cost(**changes):
    return {"case": "c", "estimated_usd": 0.412, "reported_usd": None, "spent_usd": 0.412, "cap_usd": 5} | changes


def without(table, key):
    return {name: value for name, value in table.items() if name != key}


@pytest.fixture
def read(tmp_path):
    def read(*rows, text=None):
        (tmp_path / "sweeps.json").write_text(text or json.dumps(rows), newline="")
        return read_sweeps(tmp_path / "sweeps.json")

    return read


def tables(page):
    return [[dict(zip(t.header, row, strict=True)) for row in t.rows] for t in page if isinstance(t, Table)]


def test_modes_are_never_mixed_and_live_comes_first(read):
    sweeps = read(sweep(mode="fake", profile="f"), sweep(profile="b"), sweep(profile="a", date="2027-01-01"))
    assert [[row["Profile"] for row in table] for table in tables(reliability_page(sweeps))] == [["b", "a"], ["f"]]
    assert [[row["Profile"] for row in table] for table in tables(readme_page(sweeps))] == [["b", "a"]]
    assert readme_page(sweeps[:1]) == ["No live sweep is recorded."]


def test_unknown_costs_are_not_zero(read):
    costs = [cost(spent_usd=1, other="dropped"), cost(spent_usd=None, cap_usd=None), cost(spent_usd=0, run="r")]
    page = list(reliability_page(read(sweep(case_costs=costs), sweep(), sweep(mode="fake"))))
    live, each, fake = tables(page)
    assert [row["Median dollars"] for row in live] == ["0.5000 (2 of 3 runs)", "unknown"]
    assert [(row["Run"], row["Reported"], row["Spent"], row["Cap"]) for row in each] == [
        ("unknown", "unknown", "1.0000", "5.0000"),
        ("unknown", "unknown", "unknown", "no cap"),
        ("r", "unknown", "0.0000", "5.0000"),
    ]
    assert Heading("Cost per case: live models") in page
    assert fake[0]["Median minutes"] == "unknown"


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (sweep(passed=3, false_completions=1), "add up to more"),
        (sweep(mode="mixed"), "mode"),
        (sweep(runs=True, passed=0), "runs"),
        (sweep(passed=-1), "passed"),
        (sweep(passed=1.5), "passed"),
        (sweep(date="08/10/2026"), "YYYY-MM-DD"),
        (sweep(master="main"), "master"),
        (sweep(prompts_hash="A" * 64), "prompts_hash"),
        (without(sweep(), "note"), "note: is required"),
        (sweep(case_costs=[cost()] * 4), "more entries"),
        (sweep(case_costs=[cost(case=" ")]), r"case_costs\[0\].case"),
        (sweep(case_costs=[without(cost(), "cap_usd")]), "cap_usd: is required"),
        *((sweep(case_costs=[cost(spent_usd=bad)]), "spent_usd") for bad in (True, -1, "1", float("nan"), 1e999)),
    ],
)
def test_a_bad_row_is_refused_by_its_place(read, row, problem):
    with pytest.raises(Refusal, match=rf"sweeps\[1\].*{problem}"):
        read(sweep(), row)


def test_a_file_saved_on_windows_reads_the_same(read):
    text = "\ufeff" + json.dumps([sweep(mode="Live ", master="A8852CF4", runs=3.0)], indent=1).replace("\n", "\r\n")
    assert read(text=text) == read(sweep())


def test_text_stays_text(read):
    def page(text):
        return markdown(reliability_page(read(sweep(profile=text, note=text, case_costs=[cost(case=text, run=text)]))))

    assert structure(page(" ".join(HOSTILE))) == structure(page("plain"))
