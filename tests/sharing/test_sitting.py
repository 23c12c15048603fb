"""What a sitting leaves for those who read it."""

import pytest

from orchestrator.campaign import checkpoint, venue
from orchestrator.campaign.folder import PLAN, Campaign
from orchestrator.cli.main import main
from orchestrator.cli.running import sit
from orchestrator.errors import Refusal
from orchestrator.journal.fold import State
from tests.engine.harness import ROOT, Yard


def test_a_sitting_leaves_a_checkpoint_and_no_path_in_a_traceback(tmp_path, host, monkeypatch):
    yard = Yard(tmp_path, parallel=2)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(checkpoint, "pays", lambda *_: True)
    monkeypatch.setattr(venue, "run_trial", lambda *_: 1 / 0)
    with main.make_context("trialyard", ["run"]):
        ended = sit(yard.folder, host)
    (row,) = ended.state.rows
    assert 'File "campaign/venue.py", line' in row.detail and str(ROOT) not in row.detail
    monkeypatch.delattr(State, "apply")
    assert Campaign(yard.folder, cache=tmp_path / "trialyard").status() == ended.status()


def test_a_plan_that_is_nested_too_deeply_is_refused(folder):
    (folder / PLAN).write_text("[" * 100_000)
    with pytest.raises(Refusal, match="changed after planning"):
        Campaign(folder)
