"""What a CI job does: images are loaded into an empty Engine, and nothing is built there."""

import json

import pytest

from orchestrator.sandbox.engine import CALL_SECONDS
from tests.engine.harness import Yard, mock_agent, trialyard
from tests.isolated.engine import own_engine


@pytest.fixture(scope="module")
def restored(tmp_path_factory):
    """The environment that names that Engine."""
    yard = Yard(place := tmp_path_factory.mktemp("cache"), plan=False)
    saved = trialyard("images", "save", place / "images.tar", "--manifest", yard.manifest).stdout
    with own_engine() as machine:
        env = {"DOCKER_HOST": machine.socket, "XDG_CACHE_HOME": str(place)}
        assert trialyard("images", "load", place / "images.tar", env=env).stdout == saved
        (place / "images.tar").unlink()
        yield env


def test_trials_and_the_drill_need_no_build(restored, tmp_path):
    yard = Yard(tmp_path, plan=False)
    run, drill = yard("run", "--manifest", yard.manifest, env=restored), yard("drill", "--format=json", env=restored)
    assert "1 of 1 started trials verified" in run.stdout and json.loads(drill.stdout)["held"]
    assert " image " not in run.stderr + drill.stderr


def test_an_agent_may_be_silent_for_longer_than_a_call_to_the_engine(restored, tmp_path):
    """It is here because its wait would keep other tests off the shared Engine."""
    yard = Yard(tmp_path, [mock_agent("silent", f"sleep {CALL_SECONDS + 5}; echo awake")], plan=False)
    yard("run", "--manifest", yard.manifest, env=restored)
    assert yard.output(yard.row("silent")).endswith(b"awake\n")
