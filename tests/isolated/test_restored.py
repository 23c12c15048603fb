"""What a CI job does: images are loaded into an empty Engine, and nothing is built there."""

import json

import pytest

from orchestrator.sandbox.engine import CALL_SECONDS
from tests.engine.harness import Yard, mock_agent

pytestmark = pytest.mark.usefixtures("on_second_engine")


def test_trials_and_the_drill_need_no_build(tmp_path):
    yard = Yard(tmp_path, plan=False, subjects=["git", "oak"])
    run, drill = yard("run", "--manifest", yard.manifest), yard("drill", "--format=json")
    assert "2 of 2 started trials verified" in run.stdout and json.loads(drill.stdout)["held"]
    assert " image " not in run.stderr + drill.stderr


def test_an_agent_may_be_silent_for_longer_than_a_call_to_the_engine(tmp_path):
    """It is here because its wait would keep other tests off the shared Engine."""
    yard = Yard(tmp_path, [mock_agent("silent", f"sleep {CALL_SECONDS + 5}; echo awake")])
    yard("run")
    assert yard.output(yard.row("silent")).endswith(b"awake\n")
