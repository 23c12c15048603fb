"""What an agent finds in its container. It only looks: no probe leaves the container."""

import json

import pytest

from tests.engine.harness import Yard, until

LOOK = r"""
import json, os, shutil, socket, subprocess, time
def fails(path, mode):
    try: open(path, mode).close()
    except OSError: return True
    return False
status = dict(line.split(":\t", 1) for line in open("/proc/self/status").read().splitlines() if ":\t" in line)
for folder in ("/tmp", os.environ["HOME"]):
    subprocess.run(shutil.copy("/bin/true", folder), check=True)
search = "find / -xdev ( -name oracles -o -name catalog -o -name solution.sh -o -name fixture.py -o -name git -type f"
print(json.dumps({
    "ids": [os.getuid(), os.getgid()],
    "status": [status[name] for name in ("CapEff", "CapBnd", "NoNewPrivs", "Seccomp")],
    "interfaces": [name for _, name in socket.if_nameindex()],
    "routes": open("/proc/net/route").read().splitlines()[1:],
    "closed": [fails("/etc/x", "w"), fails("/proc/1/fd/1", "w"), fails("/proc/1/environ", "r")],
    "root": [line.split()[3].split(",")[0] for line in open("/proc/mounts") if line.split()[1] == "/"],
    "localhost": [socket.gethostbyname(name) for name in ("localhost", socket.gethostname())],
    "tools": [name for name in ("git", "oak") if shutil.which(name)],
    "found": subprocess.run(f"{search} -o -name oak -type f )".split(), capture_output=True, text=True).stdout.split(),
    "env": dict(os.environ),
}), flush=True)
time.sleep(1)
"""


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    agent = {"kind": "command", "command": ["python3", "-c", LOOK], "env": {"LEVEL": "2"}}
    yard = Yard(tmp_path_factory.mktemp("policy"), [agent], subjects=["git", "oak"])
    controller = yard.start(env={"MADE_UP_SECRET": "canary", "HTTPS_PROXY": "http://canary@127.0.0.1:9"})
    until(yard.agent_has_spoken)
    inspected = {c["Labels"]["trialyard.role"]: yard.api.inspect_container(c) for c in yard.containers()}
    assert controller.wait(60) == 1
    return {row["subject"]: json.loads(yard.output(row)) for row in yard.rows()}, inspected, yard


@pytest.mark.parametrize("subject", ["git", "oak"])
def test_seen_from_inside(observed, subject):
    seen = observed[0][subject]
    assert seen["ids"] == [1000, 1000]
    assert seen["status"] == ["0" * 16, "0" * 16, "1", "2"]
    assert (seen["interfaces"], seen["routes"], seen["root"]) == (["lo"], [], ["ro"])
    assert seen["closed"] == [True] * 3
    assert seen["localhost"] == ["127.0.0.1"] * 2
    assert seen["tools"] == [subject]
    assert [path.split("/")[:4] for path in seen["found"]] == [["", "opt", "trialyard", subject]]
    assert seen["env"]["LEVEL"] == "2" and seen["env"]["TRIAL_PROMPT"].startswith("Put word")
    assert "canary" not in str(seen["env"]) and "word" not in seen["env"]


def test_seen_from_the_host(observed):
    _, inspected, yard = observed
    plan = json.loads((yard.folder / "plan.json").read_text())
    for role, container in inspected.items():
        (mount,) = container["Mounts"]
        assert (mount["Type"], mount["RW"]) == ("volume", role == "agent")
        assert container["Config"]["Image"] in (plan["evaluator_image"], *plan["images"].values())
        assert container["Config"]["Image"].startswith("sha256:")
        assert container["HostConfig"]["LogConfig"]["Type"] == "none"
        assert container["HostConfig"]["CpuQuota"] == 200_000
    assert set(inspected) == {"agent", "evaluator"}


def test_the_evaluator_outlives_the_agent_and_trials_do_not_overlap_a_timed_span(observed):
    yard = observed[2]
    first, second = (row["trial_id"] for row in yard.rows())
    order = [(e["event"], e["trial_id"], e.get("role"), e.get("action")) for e in yard.events() if "trial_id" in e]
    steps = [
        ("trial_started", first, None, None),
        ("engine_event", first, "evaluator", "start"),
        ("engine_event", first, "agent", "die"),
        ("engine_event", first, "evaluator", "die"),
        ("engine_event", second, "agent", "die"),
    ]
    assert [step for step in order if step in steps] == steps
