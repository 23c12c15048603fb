"""A diagnosis is confirmed only by a reviewer, pinned evidence and a check that went from failing to passing."""

import json
import os
from hashlib import sha256

import pytest

from orchestrator.arena.attribution import check, read_attribution
from orchestrator.errors import Refusal


def pin(folder, name, text):
    (folder / name).write_text(text)
    return {"path": name, "sha256": sha256(text.encode()).hexdigest()}


def report(ok, **changes):
    return json.dumps({"command": "t", "source_sha256": "ab"[ok] * 64, "checks": [{"name": "r", "ok": ok}]} | changes)


def confirmed(folder, before=None, after=None, **changes):
    before, after = (
        pin(folder, "before.json", before or report(False)),
        pin(folder, "after.json", after or report(True)),
    )
    return {
        "evidence_refs": [{"handoff": "plan-to-code", **pin(folder, "handoff.txt", "the plan")}],
        "confirmed_diagnosis": "The plan left out a requirement.",
        "regression": {"check": "r", "before": before, "after": after},
    } | changes


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "attempt").mkdir()
    return tmp_path / "attempt"


def accept(folder, written, reviewer="R"):
    path = folder.parent / "attribution.json"
    path.write_text(written if isinstance(written, str) else json.dumps(written))
    check(attribution := read_attribution(path, reviewer), folder)
    return attribution


def test_a_suspicion_needs_no_evidence_and_a_diagnosis_names_its_reviewer(folder):
    assert accept(folder, {"suspected_cause": "the plan"}, None).confirmed_by is None
    assert accept(folder, confirmed(folder), " R ").confirmed_by == "R"


@pytest.mark.parametrize(
    ("changes", "reviewer", "problem"),
    [
        ({}, None, "needs --reviewer"),
        ({}, " ", "needs a name"),
        ({"confirmed_by": "a model"}, "R", "only from --reviewer"),
        ({"evidence_refs": []}, "R", "needs evidence_refs"),
        ({"regression": None}, "R", "needs regression"),
        ({"confirmed_diagnosis": None}, None, "go with a confirmed_diagnosis"),
        ({"confirmed_diagnosis": None, "regression": None}, "R", "go with a confirmed_diagnosis"),
        ({"confirmed_diagnosis": " \n"}, "R", "is blank"),
        ({"outcome": "PASS"}, "R", "unknown key"),
    ],
)
def test_an_incomplete_confirmation_is_refused(folder, changes, reviewer, problem):
    with pytest.raises(Refusal, match=problem):
        accept(folder, confirmed(folder, **changes), reviewer)


@pytest.mark.parametrize(
    ("reports", "problem"),
    [
        ({"before": report(True, source_sha256="c" * 64)}, "must be false"),
        ({"after": report(False, source_sha256="c" * 64)}, "must be false"),
        ({"before": report(False, checks=[])}, "must be false"),
        ({"after": report(True, command="other")}, "different commands"),
        ({"after": report(True, source_sha256="a" * 64)}, "one source_sha256"),
        ({"before": report(False, error="crashed")}, "error of its evaluator"),
        ({"after": report(True, oracle_error="crashed")}, "error of its evaluator"),
        ({"after": report(True, checks=[{"name": "r", "ok": True}] * 2)}, "r is given twice"),
        ({"after": report(True, checks=[{"name": "r", "ok": 1}])}, "valid boolean"),
        ({"after": report(True, seconds=float("nan"))}, "NaN is not JSON"),
        ({"after": '{"command": "x", ' + report(True)[1:]}, "command is given twice"),
        ({"after": report(True) + " " * (1 << 20)}, "larger than the limit"),
    ],
)
def test_reports_must_show_the_fix(folder, reports, problem):
    with pytest.raises(Refusal, match=problem):
        accept(folder, confirmed(folder, **reports))


@pytest.mark.parametrize(
    ("path", "problem"),
    [
        *((path, "must be relative") for path in ("../outside", "./inside", "a\\b", "/inside", "a//b", "a\0")),
        ("link", "leads out"),
        ("up/outside", "leads out"),
        *((path, "not a file") for path in ("missing", "pipe", "loop")),
        ("changed", "not the pinned one"),
    ],
)
def test_evidence_is_a_pinned_file_of_the_attempt(folder, path, problem):
    pinned = pin(folder.parent, "outside", "same") | pin(folder, "inside", "same")
    pin(folder, "changed", "other")
    for name, target in {"link": "../outside", "up": "..", "loop": "loop"}.items():
        (folder / name).symlink_to(target)
    os.mkfifo(folder / "pipe")
    with pytest.raises(Refusal, match=problem):
        accept(folder, {"evidence_refs": [{**pinned, "handoff": "h", "path": path}]}, None)


def test_large_evidence_is_hashed_to_its_end(folder):
    written = {"evidence_refs": [{"handoff": "h", **pin(folder, "log", "x" * (2 << 20))}]}
    accept(folder, written, None)
    pin(folder, "log", "x" * (2 << 20) + "y")
    with pytest.raises(Refusal, match="not the pinned one"):
        accept(folder, written, None)
