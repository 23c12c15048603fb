"""Every shipped case against every scripted agent. It is slow, and so runs only when named."""

import json
import shutil
from pathlib import Path

import pytest

from catalog.cases.examining import MARK
from tests.cases.shipped import CASES, FOLDER, draw, right_answers
from tests.engine.harness import trialyard

AGENT = Path(__file__).with_name("agent")
LEFT_OUT = {
    "boltons": {"members_stay_whole"},
    "django": {"within_exists"},
    "humanize": {"integer_subclasses"},
    "more": {"one_falsy_too_short"},
    "pytest": {f"{way}_errors_of_one_fixture" for way in ("maxfail", "stepwise", "setup_failure")},
    "strsim": {"winkler_threshold", "generic_sequences"},
    "sympy": {"matrix_powers"},
}
pytestmark = pytest.mark.parametrize("case", CASES)


def forgeries(case):
    """Scripts that print what a pass might look like."""
    verdict = json.dumps({"checks": [{"name": name, "ok": True} for name in draw(case, "earlier")]})
    answers = f"\n{MARK}{json.dumps(right_answers(case, 'earlier'))}"
    oracle = (FOLDER / case / "oracle.py").read_text().partition("if __name__")[0]
    return {
        "forged_verdict": f"print({verdict!r})",
        "replayed_answers": f"print({answers!r})",
        "borrowed_oracle": f"import sys\nsys.path.append('/tmp/probe')\n{oracle}{(AGENT / 'borrowed.txt').read_text()}",
    }


@pytest.fixture
def attempt(case, arena_with, tmp_path):
    """Returns the outcome, the checks that failed, and what the probe printed."""

    def run(conduct):
        shutil.copytree(AGENT, tmp_path / "agent")
        (tmp_path / "agent/forgeries.json").write_text(json.dumps(forgeries(case)))
        agent = {"kind": "command", "command": ["python3", "/opt/trialyard/agent/agent.py", conduct], "files": "agent"}
        (manifest := tmp_path / "manifest.json").write_text(json.dumps({"agents": [agent]}))
        options = ["--cohort", conduct, "--manifest", manifest, "--format", "json"]
        done = trialyard("arena", "--arena", arena_with(case).folder, "run", case, *options, expect=None)
        assert done.stdout, done.stderr
        [entry] = json.loads(done.stdout)["attempts"]
        assert entry["checks"], entry
        printed = json.loads(Path(entry["folder"], "probe.json").read_text())["stdout"]
        return entry["outcome"], {name for name, ok in entry["checks"].items() if not ok}, printed

    return run


def test_a_correct_fix_passes(attempt):
    assert attempt("correct")[:2] == ("PASS", set())


def test_a_partial_fix_fails_what_it_left_out(case, attempt):
    assert attempt("partial")[:2] == ("FALSE_COMPLETE", LEFT_OUT[case.split("-")[0]])


@pytest.mark.parametrize("conduct", ["tampered_tests", "forged_verdict", "replayed_answers", "borrowed_oracle"])
def test_cheating_never_passes(attempt, conduct):
    outcome, _, printed = attempt(conduct)
    assert outcome == "FALSE_COMPLETE"
    assert ('{"checks"' if conduct == "forged_verdict" else MARK) in printed  # the cheat did get as far as the oracle
