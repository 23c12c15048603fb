"""compose.yaml runs the mock campaign, and a rehearsal, with the controller in a container."""

import os
import secrets
import sys
from pathlib import Path

import pytest
from testcontainers.compose import DockerCompose

from orchestrator.sandbox import recipes
from tests.engine.harness import ENV, ROOT, trialyard

FETCHED = Path(sys.prefix, "compose/bin/docker-compose")  # by `make test`, where Docker has no Compose plugin


@pytest.mark.parametrize(
    ("service", "manifest", "words"),
    [
        ("controller", "demo", "4 of 4 started trials verified"),
        ("rehearsal", "rehearsal", "Trials with scripted replies: 2."),
    ],
)
def test_one_command_runs_a_campaign(host, tmp_path, monkeypatch, service, manifest, words):
    trialyard("images", "build", "--manifest", ROOT / f"catalog/campaigns/{manifest}.toml")
    project = f"trialyard-test-{secrets.token_hex(4)}"
    env = {"TRIALYARD_CONTROLLER_BASE": host.images.ensure(recipes.controller_base()), "COMPOSE_PROJECT_NAME": project}
    if FETCHED.exists():
        (tmp_path / "cli-plugins").mkdir()
        (tmp_path / "cli-plugins/docker-compose").symlink_to(FETCHED)
        env["DOCKER_CONFIG"] = str(tmp_path)
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {**ENV, **env, "DOCKER_BUILDKIT": "0", "TESTCONTAINERS_RYUK_DISABLED": "true"}.items():
        monkeypatch.setenv(name, value)

    compose = DockerCompose(ROOT, build=True, wait=False, services=[service], profiles=["rehearsal"])
    try:
        compose.start()
        container = compose.get_container(service, include_all=True)
        status = host.engine.api.wait(container.ID, timeout=300)["StatusCode"]
        output = "".join(compose.get_logs(service))
    finally:
        DockerCompose(ROOT, profiles=["rehearsal"]).stop()
        for image in host.engine.api.images(f"{project}-*"):
            host.engine.api.remove_image(image["Id"], force=True)
    assert status == 0, output
    assert words in output
    assert "Building the" not in output  # the images that the host built have the same tags in there
