from contextlib import nullcontext

from orchestrator.campaign.locks import measurement_lock
from orchestrator.sandbox import policy
from orchestrator.sandbox.engine import Engine
from tests.engine.harness import trialyard
from tests.isolated.engine import own_engine


def test_work_with_no_campaign_folder_is_left_alone_while_it_may_be_alive():
    """A qualification has only a volume on the Engine, just before its first container starts."""
    with own_engine() as machine:
        engine = Engine(env := {"DOCKER_HOST": machine.socket})
        engine.api.create_volume("first", labels={policy.OWNER: "a-qualification", policy.FOLDER: ""})
        with measurement_lock(engine.lock_path, False, lambda _: nullcontext()):
            assert trialyard("clean", env=env).stdout == "Nothing to remove.\n"
        assert "from 1 dead" in trialyard("doctor", env=env).stdout
        assert trialyard("clean", env=env).stdout == "Removed first\n"
