"""Campaigns on two real Ray nodes, each with a Docker Engine of its own. The tests share them, gentlest first."""

import json
import os
import re
import shutil
import signal
import sys
import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from benchmarks import lab
from orchestrator.cluster.address import require_head
from orchestrator.errors import Refusal
from orchestrator.plan.prices import Usage
from tests.engine.harness import SMALL, Yard, mock_agent, shell_agent, until
from tests.engine.pilots import KEY, WITH_KEY, Pilot, asking_agent, provider
from tests.gateway.rig import forms

VERDICT = ("outcome", "cause", "detail", "completed", "preserved", "exit_code")


def unroutable(machine):
    """How often a program has tried for an address outside the lab."""
    names, values = (line.split() for line in machine.shell("grep ^Ip: /proc/net/snmp").splitlines())
    return int(values[names.index("OutNoRoutes")])


def test_the_same_plan_gives_the_same_verdicts_here_and_on_two_nodes(tmp_path, cluster):
    agents = [mock_agent("right"), mock_agent("careless", "seq 300000; rm -rf api")]
    settings = {"workflows": ["hand_off"], "faults": ["repeated"], "subjects": ["git", "oak"], "parallel": 4}
    far = Yard(tmp_path / "far", agents, **settings)
    near = Yard(tmp_path / "near", plan=False)
    shutil.copytree(far.folder, near.folder)
    near("run", expect=1)
    before = list(map(unroutable, cluster.machines))
    cluster.run(far, expect=1, prefix=cluster.other.apart)  # any node will do for the controller
    assert list(map(unroutable, cluster.machines)) == before

    verdicts = [{row["trial_id"]: [row[name] for name in VERDICT] for row in yard.rows()} for yard in (near, far)]
    assert verdicts[0] == verdicts[1]
    assert Counter(row["cause"] for row in far.rows()) == {"verified": 2, "wrong_working_copy": 2}
    assert {(row["node"], row["host"]) for row in far.rows()} == {("one", "one"), ("two", "two")}
    assert b"".join(b"%d\n" % n for n in range(1, 300001)) in far.output(far.row("careless"))
    assert len(far.events("fault_fired")) == len(near.events("fault_fired")) > 0
    far("verify")

    plan, rows = json.loads((far.folder / "plan.json").read_text()), {row["trial_id"]: row for row in far.rows()}
    steps = [(event["event"], event.get("trial_id") or event.get("node")) for event in far.events()]
    for first, second in zip(plan["schedule"][::2], plan["schedule"][1::2], strict=True):
        node = rows[first["trial_id"]]["node"]
        assert rows[second["trial_id"]]["node"] == node
        order = [("node_checked", node), ("trial_started", first["trial_id"]), ("engine_event", first["trial_id"])]
        order += [("trial_finished", first["trial_id"]), ("trial_started", second["trial_id"])]
        assert sorted(order, key=steps.index) == order
    for event in far.events("node_checked"):
        assert event["drill"]["held"] and {plan["evaluator_image"], *plan["images"].values()} <= {*event["images_sent"]}
    assert not cluster.leftovers()


def test_a_node_that_fails_the_drill_or_is_too_small_gets_no_trial(tmp_path, cluster):
    large = Yard(tmp_path / "large", limits={"cpus": lab.CPUS + 0.5})
    assert "has the 4.5 CPUs" in cluster.run(large, expect=3).stderr

    (tmp_path / "mine").mkdir()
    shutil.copy(Path(SMALL, "solution.sh"), tmp_path / "mine")
    cheat = Yard(tmp_path, [shell_agent("cheat", "true", files="mine")], repetitions=4, parallel=4)
    assert "drill did not hold: solutions failed" in cluster.run(cheat, expect=3).stderr
    assert sorted(event["node"] for event in cheat.events("node_dropped")) == ["one", "two"]
    for yard in (large, cheat):
        assert not yard.events("trial_started") and yard.events()[-1]["reason"] == "no_usable_node"


def test_sigterm_interrupts_a_trial_and_the_rest_of_its_block_returns_to_its_node(tmp_path, cluster):
    agents = [shell_agent(name, "echo begun; sleep 100") for name in "ab"]
    yard = Yard(tmp_path, agents, compare="agent", repetitions=2, parallel=2)
    for spoken in (2, 4):
        controller = cluster.start(yard)
        try:
            until(lambda n=spoken: sum(path.stat().st_size > 0 for path in yard.folder.glob("trials/*/stdout")) == n)
        finally:
            controller.terminate()
        assert controller.wait(60) == 3 and not cluster.leftovers()
    assert [(row["cause"], yard.output(row)) for row in yard.rows()] == [("operator_stop", b"begun\n")] * 4
    assert len({(row["block"], row["node"]) for row in yard.rows()}) == 2


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("auto", "HOST:PORT"),
        ("local", "HOST:PORT"),
        ("ray://192.0.2.1:6379", "HOST:PORT"),
        ("", "HOST:PORT"),
        ("me@192.0.2.1:6379", "HOST:PORT"),
        ("192.0.2.1:9", "no Ray head answers"),
        ("127.0.0.1:6379", "loopback"),
    ],
)
def test_an_address_that_is_not_a_heads_is_refused_before_ray_sees_it(cluster, address, cause):
    with pytest.raises(Refusal, match=cause):
        cluster.head.call(lambda: require_head(address))


def test_a_controller_on_a_machine_with_no_node_is_told_to_start_one(tmp_path, cluster):
    bare = [*cluster.other.network, "unshare", "--pid", "--fork", "--mount-proc"]
    assert f"ray start --address={lab.HEAD}" in cluster.run(Yard(tmp_path, plan=False), expect=2, prefix=bare).stderr


GREEDY = """
run = os.urandom(8).hex()
while ask(input=run)[0] == 200: pass
"""
CAP, CAP_PER_TRIAL = 14, 3


class Disaster:
    """Four agents that ask until they are refused. The provider holds their first requests until `go_on` is set."""

    def __init__(self, stack, place, cluster):
        self.go_on, self.asked = threading.Event(), defaultdict(list)
        url = cluster.head.call(lambda: stack.enter_context(provider(self.answer)))
        stack.callback(self.go_on.set)
        agents = [asking_agent(GREEDY, name) for name in ("a", "b")]
        budget = {"max_requests": CAP, "max_requests_per_trial": CAP_PER_TRIAL}
        self.yard = Pilot(place, url, agents, compare="agent", repetitions=4, parallel=4, budget=budget)
        self.controller = cluster.start(self.yard, "--enable-real", "--format", "json", env=WITH_KEY)
        stack.callback(self.controller.kill)
        until(lambda: len(self.asked) == 4 or self.controller.poll() is not None, 240)
        assert len(self.asked) == 4, self.yard.log
        self.victims = {event["trial_id"]: event["node"] for event in self.yard.events("trial_started")}
        assert Counter(self.victims.values()) == {"one": 2, "two": 2}

    def answer(self, handler, body):
        self.asked[json.loads(body)["input"]].append(handler.headers["authorization"])
        self.go_on.wait()
        return 200, "application/json", forms("responses", Usage(input=10, output=5))[0]

    def check(self, cause, lost):
        yard, rows = self.yard, self.yard.rows()
        started = [event["trial_id"] for event in yard.events("trial_started")]
        assert sorted(started) == sorted({row["trial_id"] for row in rows}) and len(self.asked) == len(rows), yard.log
        assert {row["trial_id"]: row["node"] for row in rows if row["cause"] == cause} == lost
        assert all(row["outcome"] == "interrupted" for row in rows if row["cause"] == cause)
        assert {row["cause"] for row in rows} == {cause, "spending_limit"} and len(rows) > 4
        requests = [key for keys in self.asked.values() for key in keys]
        assert set(requests) == {f"Bearer {KEY}"} and len(requests) == len(yard.events("request_reserved"))
        assert CAP - CAP_PER_TRIAL < len(requests) <= CAP
        assert yard.json("status")["stop_reason"] == "insufficient_budget_for_whole_trial"


@pytest.fixture
def disaster(tmp_path, cluster):
    with ExitStack() as stack:
        yield Disaster(stack, tmp_path, cluster)


def memory_of_actor(machine):
    """In pieces: all that the process which runs this machine's trials can write to."""
    processes = Path(f"/proc/{machine.pid}/root/proc").glob("[0-9]*")
    (actor,) = (each for each in processes if (each / "cmdline").read_bytes().startswith(b"ray::NodeActor"))
    with (actor / "mem").open("rb", buffering=0) as memory:
        for span in re.findall(r"(?m)^(\w+)-(\w+) rw-p", (actor / "maps").read_text()):
            start, end = (int(each, 16) for each in span)
            with suppress(OSError):  # it has been unmapped since
                yield os.pread(memory.fileno(), end - start, start)


def test_the_controller_is_killed_and_no_node_had_the_key(cluster, disaster):
    texts = (b"sk-trial-", KEY.encode())
    assert {text for piece in memory_of_actor(cluster.other) for text in texts if text in piece} == {b"sk-trial-"}
    disaster.controller.send_signal(signal.SIGKILL)
    until(lambda: not cluster.running(), 25)
    disaster.go_on.set()
    cluster.run(disaster.yard, "--enable-real", env=WITH_KEY, expect=3)
    disaster.check("controller_lost", disaster.victims)
    homes = {(row["block"], row["node"]) for row in disaster.yard.rows()}
    assert len(homes) == len(dict(homes)) and not cluster.leftovers()


@pytest.mark.parametrize("fate", ["killed", "cut off"])
def test_a_node_is_lost(cluster, disaster, fate):
    try:
        if fate == "killed":
            cluster.other.kill_ray()
        else:
            cluster.other.shell("ip link set eth0 down")
        until(lambda: disaster.yard.events("node_dropped"), 40)
        until(lambda: not cluster.running("two"), 10)
        disaster.go_on.set()
        assert disaster.controller.wait(120) == 3
    finally:
        cluster.other.kill_ray()
        cluster.other.shell("ip link set eth0 up")
    disaster.check("node_lost", {trial: node for trial, node in disaster.victims.items() if node == "two"})
    assert json.loads(disaster.yard.manifest.with_name("result").read_text())["counts"]["interrupted"] == 2
    assert not cluster.running() and not re.search("Traceback|never retrieved", disaster.yard.log)


IMPATIENT = "import orchestrator.cluster.head as head; head.SILENCE_SECONDS = 3; import orchestrator.__main__"


def test_the_head_dies(tmp_path, cluster):
    """The last test, as the cluster does not outlive it."""
    yard = Yard(tmp_path, [shell_agent("a", "echo begun; sleep 100")], repetitions=6, parallel=5)
    cluster.command = [*cluster.head.network, sys.executable, "-c", IMPATIENT]
    controller = cluster.start(yard)
    try:
        until(lambda: sum(path.stat().st_size > 0 for path in yard.folder.glob("trials/*/stdout")) == 4)
        cluster.head.kill_ray()
        assert controller.wait(40) == 3, yard.log
    finally:
        controller.kill()
    assert [(row["outcome"], row["cause"]) for row in yard.rows()] == [("interrupted", "node_lost")] * 4
    assert yard.events()[-1]["reason"] == "no_usable_node"
    assert "Ray's head stopped answering" in yard.log and not re.search("Traceback|never retrieved", yard.log)
