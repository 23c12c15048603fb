import json

from tests.engine.harness import Yard, mock_agent, trialyard
from tests.isolated.engine import own_engine

REMAP = """
chmod 711 "$HOME/.."; OPTIONS=--userns-remap=daemon
for id in u:200000 g:300000; do
    echo "daemon:${id#*:}:65536" >"$HOME/$id"; mount --bind "$HOME/$id" "/etc/sub${id%:*}id"
done
"""


def test_an_engine_that_remaps_users_runs_trials_and_holds_the_drill(tmp_path):
    yard = Yard(tmp_path, [mock_agent("owner", "stat -c %u:%g /workspace; cat /proc/self/uid_map")], plan=False)
    trialyard("images", "save", tmp_path / "images.tar", "--manifest", yard.manifest)
    with own_engine(REMAP) as machine:
        env = {"DOCKER_HOST": machine.socket}
        trialyard("images", "load", tmp_path / "images.tar", env=env)
        (tmp_path / "images.tar").unlink()
        yard("run", "--manifest", yard.manifest, env=env)
        assert json.loads(yard("drill", "--format=json", env=env).stdout)["held"]
    assert yard.output(yard.row("owner")).split() == [b"1000:1000", b"0", b"200000", b"65536"]
