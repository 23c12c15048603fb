"""A proposal tells nothing of a holdout, and repeats a diagnosis only while its evidence stands."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.arena.annotations import annotate
from orchestrator.arena.attribution import Attribution
from orchestrator.errors import Refusal
from tests.unit.arenas import ENDINGS, Bench
from tests.unit.helpers import contents
from tests.unit.test_attribution import confirmed

PROPOSE = ("propose", "--cohort", "v1")


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "arena")
    bench.run("v1", {"dev": "FALSE_COMPLETE", "reg": "FAIL", "held": "FALSE_COMPLETE"})
    return bench


def note(bench, written, *options, case="dev"):
    (path := bench.folder.parent / "attribution.json").write_text(json.dumps(written))
    assert bench("annotate", bench.attempt(case).id[:12], "--report", path, *options).exit_code == 0


def confirm(bench, case="dev", **changes):
    note(bench, confirmed(bench.attempt(case).folder, **changes), "--reviewer", "R", case=case)


def everything_told(bench):
    """On standard output in each form, and in the saved file with its name."""
    printed = [bench(*PROPOSE, "--format", form).stdout for form in ("terminal", "markdown", "json")]
    return [*printed, *(path.name + path.read_text() for path in (bench.folder / "proposals").iterdir())]


def test_it_has_development_failures_with_no_guess_at_their_cause(bench):
    bench.run("v1", {"dev": ["PASS", "ERROR", "RUNNING"]})
    proposal = bench.json(*PROPOSE)
    assert (proposal["development_attempts"], proposal["unfinished"]) == (4, 1)
    assert [(f["case"], f["outcome"], f["failed_checks"], f["root_cause"]) for f in proposal["failures"]] == [
        ("dev", "FALSE_COMPLETE", ["dev-check"], "UNDETERMINED"),
        ("dev", "ERROR", None, "UNDETERMINED"),
    ]
    assert "expected 42" not in str(everything_told(bench))


def test_it_is_the_same_whatever_became_of_the_holdout(tmp_path):
    alone = Bench(tmp_path / "alone", {"dev": "development"})
    alone.run("v1", {"dev": "FAIL"})
    for outcome in ENDINGS:
        bench = Bench(tmp_path / outcome)
        bench.run("v1", {"dev": "FAIL", "reg": outcome, "held": outcome})
        if bench.attempt("held").row:
            confirm(bench, "held")
        assert everything_told(bench) == everything_told(alone)


def test_a_holdout_s_successors_and_predecessors_are_held_out_too(bench):
    for name, split, succeeds in [("a", "development", "held"), ("b", "development", "a"), ("c", "holdout", "dev")]:
        bench.declare(name, split, fixture_case=succeeds)
    bench.run("v1", {"a": "FAIL", "b": "FAIL"})
    assert bench.json(*PROPOSE) == {"cohort": "v1", "development_attempts": 0, "unfinished": 0, "failures": []}


def test_an_annotation_that_names_a_holdout_is_left_out(bench):
    before = everything_told(bench)
    bench.run("v0", {"held": "FAIL"})
    own, earlier = (each.id for each in bench.arena.attempts() if each.case.id == "held")
    for text in ("As in\nHeld, it stops early.", f"See {own}.", f"See {earlier}.", f"See {own[:9].upper()}."):
        confirm(bench, suspected_cause=text)
        assert everything_told(bench) == before


def test_an_annotation_may_name_other_attempts(bench):
    bench.run("v0", {"reg": "FAIL"})
    text = f"As in {bench.attempt('reg').id} and {next(bench.arena.attempts('v0')).id}, since 2027-01-04, withheld."
    note(bench, {"suspected_cause": text})
    assert bench.json(*PROPOSE)["failures"][0]["failure_attribution"]["suspected_cause"] == text


def test_an_attempt_is_found_by_its_own_run_alone(bench):
    bench.run("v2", {"dev": "FAIL"})
    (wanted,) = bench.arena.attempts("v2")
    for prefix, problem in (("000", "more than one"), ("0001-", "more than one"), ("0003-", "no attempt")):
        with pytest.raises(Refusal, match=problem):
            bench.arena.find(prefix)
    (bench.folder / "runs/0001/events.jsonl").write_text("damaged\n")
    assert bench.arena.find(wanted.id[:7]) == bench.arena.find("0002") == wanted


def test_annotating_changes_no_attempt(bench):
    written = confirmed(bench.attempt("dev").folder)
    before = contents(bench.folder / "runs")
    note(bench, {"suspected_cause": "the plan"})
    (failure,) = bench.json(*PROPOSE)["failures"]
    assert (failure["root_cause"], failure["failure_attribution"]["suspected_cause"]) == ("UNDETERMINED", "the plan")
    note(bench, written, "--reviewer", "R")
    (failure,) = bench.json(*PROPOSE)["failures"]
    assert (failure["root_cause"], failure["outcome"]) == (written["confirmed_diagnosis"], "FALSE_COMPLETE")
    assert failure["failure_attribution"]["confirmed_by"] == "R"
    assert contents(bench.folder / "runs") == before


@pytest.mark.parametrize("name", ["handoff.txt", "before.json", "after.json", "result.json"])
def test_changed_evidence_makes_the_diagnosis_unknown_again(bench, name):
    unknown = bench.json(*PROPOSE)
    note(bench, {"suspected_cause": "older, and pinned to nothing"})
    confirm(bench)
    known, path = bench.json(*PROPOSE), bench.attempt("dev").folder / name
    original = path.read_bytes()
    path.write_bytes(original + b" ")
    assert bench.json(*PROPOSE) == unknown != known
    assert f"no longer counts: {name} has SHA-256" in " ".join(bench("report").stdout.split())
    path.unlink()
    assert bench.json(*PROPOSE) == unknown
    path.write_bytes(original)
    assert bench.json(*PROPOSE) == known


@pytest.mark.parametrize("damage", [lambda text: text[:50], lambda text: text.replace("left out", "kept")])
def test_a_damaged_annotation_brings_back_no_older_one(bench, damage):
    unknown = bench.json(*PROPOSE)
    confirm(bench)
    confirm(bench)
    latest = bench.folder / "annotations" / bench.attempt("dev").id / "0002.json"
    latest.write_text(damage(latest.read_text()))
    assert bench.json(*PROPOSE) == unknown


def test_an_annotation_holds_for_its_own_result_alone(bench, tmp_path):
    other = Bench(tmp_path / "other")
    other.run("v1", {"dev": "FAIL"})
    unknown = other.json(*PROPOSE)
    note(bench, {"suspected_cause": "the plan"})
    assert bench.attempt("dev").id == other.attempt("dev").id
    (bench.folder / "annotations").rename(other.folder / "annotations")
    assert other.json(*PROPOSE) == unknown


def test_a_refused_annotation_leaves_nothing(bench):
    with pytest.raises(Refusal, match="needs --reviewer"):
        note(bench, confirmed(bench.attempt("dev").folder))
    bench.declare("late", "development")
    bench.run("v1", {"late": "RUNNING"})
    with pytest.raises(Refusal, match="has not ended"):
        note(bench, {}, case="late")
    assert not (bench.folder / "annotations").exists()


def test_writers_at_once_lose_no_annotation(bench):
    attempt = bench.attempt("dev")
    with ThreadPoolExecutor(8) as pool:
        paths = set(pool.map(lambda n: annotate(bench.folder, attempt, Attribution(suspected_cause=f"{n}")), range(8)))
    assert len(paths) == 8
