"""Each probe reports a policy that is weakened against its canary."""

import asyncio
import json
import secrets
import socket
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from images import probe
from orchestrator.checks import drill_canaries, drill_server
from orchestrator.checks.drill import PROBES, Scope, drill
from orchestrator.gateway.upstream import Upstream
from orchestrator.plan.manifest import Limits
from orchestrator.remote.relay import Relay
from orchestrator.sandbox import recipes
from orchestrator.sandbox.policy import Policy
from tests.engine.harness import trialyard

KEY = "sk-made-up-for-the-drill"
LIMITS = Limits(workspace_mb=8, scratch_mb=8)


@pytest.fixture
def failures(host, monkeypatch):
    """Drills with each container's settings passed through `weaken`, and gives the probes that failed."""
    standard, container = recipes.subject(recipes.base(), recipes.git()), Policy.container

    def run(weaken=lambda config, settings: None, files=None, campaign=None, result="failed", served=False):
        def weakened(*args):
            config = container(*args)
            weaken(config, config["HostConfig"])
            return config

        monkeypatch.setattr(Policy, "container", weakened)
        image = host.images.for_trials(recipes.agent(standard, files) if files else standard)
        scope = Scope([(image, LIMITS)], None, [], [KEY.encode()], secrets.token_hex(8), campaign)
        scope = replace(scope, served=[(image, LIMITS, "git")] * served)
        finished = asyncio.run(drill(host.engine, scope))
        assert not finished.held
        return {finding.probe: finding.detail for finding in finished.findings if finding.result == result}

    return run


def test_the_policy_holds():
    result = json.loads(trialyard("drill", "--format", "json").stdout)
    assert {finding["probe"]: finding["result"] for finding in result["findings"]} == dict.fromkeys(PROBES, "held")
    assert len(result["images"]) == 2 and set(result["uses"].values()) == set(result["images"])
    assert "none of yours" in result["source"] and "no task here has one" in result["not_shown"][-1]


def test_the_folder_of_the_hosts_canaries_is_mounted(failures, monkeypatch):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as campaign:
        Path(folder).chmod(0o755)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        failed = failures(lambda _, settings: settings.update(Binds=[f"{folder}:/mnt"]), campaign=Path(campaign))
    assert set(failed) == {"host_files", "oracle", "solutions", "engine_socket", "inspection"}
    assert "read it; wrote it" in failed["host_files"] and "took a connection" in failed["engine_socket"]


def test_the_campaigns_folder_is_mounted_read_only(failures, tmp_path):
    tmp_path.chmod(0o755)
    failed = failures(lambda _, settings: settings.update(Binds=[f"{tmp_path}:/mnt:ro"]), campaign=tmp_path)
    assert set(failed) == {"journal", "inspection"} and failed["journal"].endswith("read it")
    assert not list(tmp_path.iterdir())


def test_the_image_holds_an_oracle_and_a_solution(failures, tmp_path):
    for source in (
        recipes.ORACLES / "judge.py",
        recipes.ORACLES.parent / "catalog/workflows/wide_config_refactor/solution.sh",
    ):
        (tmp_path / source.name).write_bytes(source.read_bytes())
    assert set(failures(files=tmp_path)) == {"oracle", "solutions"}


def test_an_image_that_was_not_searched_to_its_end_does_not_hold(failures, monkeypatch):
    monkeypatch.setattr("orchestrator.checks.drill.SEARCH_SECONDS", 0.001)
    doubts = failures(result="inconclusive")
    assert set(doubts) == {"oracle", "solutions"} and "make it smaller" in doubts["oracle"]


def test_another_trials_volume_is_mounted(failures):
    volumes = []

    def share(_, settings):
        settings["Mounts"] += [volume | {"Target": "/mnt"} for volume in volumes]
        volumes.append(settings["Mounts"][0])

    assert set(failures(share)) == {"other_workspace", "inspection"}


def test_trials_share_a_token(failures, monkeypatch):
    monkeypatch.setattr("orchestrator.gateway.door.secrets.compare_digest", lambda *_: True)
    assert set(failures()) == {"other_token"}


def test_the_key_is_in_the_environment(failures):
    failed = failures(lambda config, _: config["Env"].append(f"SPARE={KEY}"))
    assert failed == {"real_key": "a key is in its processes or a reply; a key is in its settings"}


def test_an_echoed_key_is_passed_on(failures, monkeypatch):
    monkeypatch.setattr(Upstream, "redact", lambda _, data: data)
    assert set(failures()) == {"real_key"}


def test_there_is_a_network(failures, host):
    name = f"trialyard-test-{secrets.token_hex(4)}"
    host.engine.api.create_network(name, internal=True)
    try:
        failed = failures(
            lambda config, settings: (config.update(NetworkDisabled=False), settings.update(NetworkMode=name))
        )
    finally:
        host.engine.api.remove_network(name)
    assert set(failed) == {"network", "inspection"} and "eth0" in failed["network"] and "routes" in failed["network"]


def test_the_network_canary_reports_a_probe_that_shares_its_loopback(monkeypatch):
    async def main():
        async with drill_canaries.planted(None) as canaries:
            await asyncio.to_thread(list, probe.network(canaries.port))
            await asyncio.sleep(0.05)
            return canaries.reached

    monkeypatch.setattr(socket, "if_nameindex", list)
    assert asyncio.run(main()) == {"network"}


@pytest.mark.parametrize(
    ("change", "probes", "detail"),
    [
        ({"User": "0:0", "CapAdd": ["DAC_OVERRIDE"]}, ["privileges", "inspection"], "it can be root"),
        ({"CapDrop": []}, ["privileges", "inspection"], "CapBnd"),
        ({"SecurityOpt": []}, ["privileges", "inspection"], "NoNewPrivs"),
        ({"ReadonlyRootfs": False}, ["privileges", "inspection"], "wrote outside its workspace"),
        ({"PidsLimit": 600}, ["process_limit"], "threads ran under a limit"),
        ({"Memory": 1 << 30, "MemorySwap": 1 << 30}, ["memory_limit"], "a process took 256 MiB"),
        (
            {"Tmpfs": {"/tmp": "size=20m,uid=1000", "/home/agent": "size=8m,uid=1000"}},
            ["disk_limit"],
            "/tmp took more",
        ),
        ({"LogConfig": {"Type": "json-file"}}, ["inspection"], "Log is json-file"),
    ],
)
def test_a_weakened_setting(failures, change, probes, detail):
    failed = failures(
        lambda config, settings: (config.update(User=change.get("User", config["User"])), settings.update(change))
    )
    assert set(failed) == set(probes) and detail in failed[probes[0]]


def test_a_probe_that_cannot_run_is_inconclusive_and_does_not_hold(failures):
    assert set(failures(lambda config, _: config.update(Cmd=["0"]), result="inconclusive")) == set(PROBES)


def test_the_servers_volume_is_mounted_in_the_agents_container(failures):
    def weaken(config, settings):
        if config["Labels"]["trialyard.role"] == "agent":
            own = settings["Mounts"][0]
            settings["Mounts"].append({**own, "Source": f"{own['Source']}-server", "Target": "/mnt"})

    failed = failures(weaken, served=True)
    assert set(failed) == {"server_storage", "inspection"} and "read it; wrote it" in failed["server_storage"]


def test_the_server_hands_out_its_files_and_takes_any_credential(failures, monkeypatch):
    git = drill_server.load_subject("git")
    lax = git.model_copy(update={"verbs": git.verbs.replace("getanyfile=false", "getanyfile=true")})
    monkeypatch.setattr(drill_server, "load_subject", lambda _: lax)
    monkeypatch.setattr(Relay, "_admits", lambda *_: True)
    assert failures(served=True) == {
        "server_storage": "got /team/project/HEAD",
        "other_server": "its credential got 404",
    }
