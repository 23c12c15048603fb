"""An arena's report and its ledger hold every scheduled attempt."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.arena.sweeps import CaseCost
from orchestrator.tasks.cases import load_case
from tests.unit.arenas import Bench, metered


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def query(bench, sql):
    with closing(sqlite3.connect(bench.folder / "ledger.sqlite")) as database:
        return database.execute(sql).fetchall()


def test_every_repetition_is_reported_with_its_denominators(bench):
    outcomes = {
        "dev": ["PASS", "FALSE_COMPLETE", "PASS"],
        "reg": ["STOPPED", "FAIL", "ERROR"],
        "held": ["PASS", "RUNNING", "DEFERRED"],
    }
    bench.run("v1", outcomes)
    bench.run("v2", {"dev": "FAIL"})
    report = bench.json("report", "--cohort", "v1")
    assert {(a["case"], a["repetition"]): a["outcome"] for a in report["attempts"]} == {
        (case, repetition): outcome for case in outcomes for repetition, outcome in enumerate(outcomes[case])
    }
    (cohort,) = report["cohorts"]
    total = cohort["total"]
    assert (total["scheduled"], total["started"], total["unjudged_claims"], total["estimated_usd"]) == (9, 8, 1, None)
    assert total["false_completions_per_attempt"] == {"count": 1, "of": 8, "rate": 1 / 8}
    assert total["false_completions_per_completion"] == {"count": 1, "of": 4, "rate": 1 / 4}
    assert cohort["splits"]["regression"]["false_completions_per_completion"] == {"count": 0, "of": 0, "rate": None}
    assert cohort["cases"]["dev"]["passes_per_attempt"] == {"count": 2, "of": 3, "rate": 2 / 3}
    page = bench("report", "--cohort", "v1").stdout
    assert "3 of 8 started attempts passed" in page and "1 of 8 attempts, and 1 of 4 completions" in page
    assert "a comparison takes one attempt a case" in page and all(a["attempt"] in page for a in report["attempts"])


def test_versions_and_fixtures_are_never_pooled(bench):
    bench.run("v1", {"dev": "PASS", "reg": "FAIL"}, rows={"dev": metered(), "reg": metered(False, 0, requests=0)})
    bench.run("v1", {"dev": "PASS"}, fixture=True)
    bench.run("v1", {"dev": "PASS", "reg": "DEFERRED"}, rows={"dev": metered(live=False)})
    bench.run("v1", {"dev": "PASS"}, version="other")
    assert [(c["version"], c["execution_kind"], c["total"]["scheduled"]) for c in bench.json("report")["cohorts"]] == [
        ("v1", "live", 2),
        ("v1", "fixture", 3),
        ("other", "live", 1),
    ]


def test_a_total_is_unknown_if_one_cost_is(bench):
    bench.run("known", {"dev": "PASS", "reg": "FAIL", "held": "DEFERRED"}, rows={"dev": metered(), "reg": metered()})
    bench.run("unknown", {"dev": "PASS", "reg": "FAIL"}, rows={"dev": metered(), "reg": metered(usd=None)})
    report = bench.json("report")
    assert [cohort["total"]["estimated_usd"] for cohort in report["cohorts"]] == [1, None]
    pasted = CaseCost(**next(attempt for attempt in report["attempts"] if attempt["case"] == "dev"))
    assert (pasted.estimated_usd, pasted.reported_usd, pasted.spent_usd) == (0.5, None, 2)


def test_the_ledger_is_a_view_that_comes_back(bench):
    assert "no attempts yet" in bench("report").stdout and not query(bench, "SELECT * FROM attempts")
    bench.run("v1", {"dev": "FAIL", "held": "RUNNING"}, rows={"dev": {"detail": "'); DROP TABLE checks; --"}})
    bench.run("v2", {"dev": "PASS"})
    report, path = bench.json("report", "--cohort", "v1"), bench.folder / "ledger.sqlite"
    assert query(bench, "SELECT cohort, case_id, outcome, estimated_usd FROM attempts ORDER BY 1, 2") == [
        ("v1", "dev", "FAIL", None),
        ("v1", "held", "RUNNING", None),
        ("v2", "dev", "PASS", None),
    ]
    assert query(bench, "SELECT name, ok FROM checks ORDER BY attempt") == [("dev-check", 0), ("dev-check", 1)]
    whole = path.read_bytes()
    for damage in (path.unlink, lambda: path.write_bytes(whole.replace(b"FAIL", b"PASS")), lambda: path.write_text("")):
        damage()
        assert bench.json("report", "--cohort", "v1") == report and path.read_bytes() == whole


def test_a_case_with_an_overlay_of_many_files_can_be_read(bench):
    hashes = {f"tests/data/{number}.txt": "0" * 64 for number in range(15_000)}
    bench.declare("large", "development", preparation={"test_overlay_sha256": hashes})
    assert load_case(bench.arena.case_folder("large")) == bench.arena.cases()["large"]


def test_a_ledger_that_cannot_be_written_stops_no_report(bench):
    (bench.folder / "ledger.sqlite").mkdir()
    result = bench("report")
    assert result.exit_code == 0 and "was not rebuilt" in result.stderr
