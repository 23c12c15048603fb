"""The launch gate, the caps and the key, through the command and real containers."""

import itertools
import json
import shutil
import subprocess
import time
from collections import defaultdict
from pathlib import Path

import pytest
import zstandard

from orchestrator.plan.prices import Usage
from tests.engine.harness import SMALL, trialyard, until
from tests.engine.pilots import KEY, WITH_KEY, Pilot, asking_agent, provider
from tests.gateway.rig import forms

ONCE = asking_agent("print(ask())")


def replying(usage=None, seen=None):
    def answer(handler, _):
        (seen if seen is not None else []).append(handler.headers["authorization"])
        return 200, "application/json", forms("responses", usage or Usage(input=10, output=5))[0]

    return provider(answer)


@pytest.mark.parametrize(
    ("settings", "flags", "env", "cause"),
    [
        ({}, [], WITH_KEY, "--enable-real"),
        ({"isolation_attested": False}, ["--enable-real"], WITH_KEY, "isolation_attested"),
        ({"budget": {}}, ["--enable-real"], WITH_KEY, "[budget]"),
        ({}, ["--enable-real"], {}, "PILOT_KEY is not set"),
        ({"agents": [ONCE | {"env": {"SPARE": KEY}}]}, ["--enable-real"], WITH_KEY, "holds the value of PILOT_KEY"),
    ],
)
def test_the_gate_refuses_and_changes_nothing(tmp_path, settings, flags, env, cause):
    with replying(seen=(seen := [])) as url:
        yard = Pilot(tmp_path, url, **{"agents": [ONCE]} | settings)
        before = yard.contents()
        assert cause in yard("run", *flags, env=env, expect=2).stderr
    assert not seen and yard.contents() == before


def test_a_key_among_an_agents_files_is_refused_before_any_image_holds_it(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.ini").write_text(f"key = {KEY}\n")
    yard = Pilot(tmp_path, "http://127.0.0.1:9", [ONCE | {"files": "mine"}], plan=False)
    assert "config.ini holds the value" in yard("plan", "--manifest", yard.manifest, env=WITH_KEY, expect=2).stderr


def test_every_sitting_drills_and_says_where_the_key_goes_and_a_port_can_change(tmp_path):
    with replying() as url:
        yard = Pilot(tmp_path, url, [ONCE], repetitions=2, budget={"max_usd": 5, "max_usd_per_trial": 2})
        said = yard.launch("--limit", 1, expect=3).stderr
    assert f"The key in PILOT_KEY goes to {url.removesuffix('/v1')}." in said and "at most $2.00" in said
    with replying(seen=(seen := [])) as moved:
        yard.manifest.write_text(yard.manifest.read_text().replace(url, moved))
        yard.launch(command="resume", expect=1)
    assert seen == [f"Bearer {KEY}"]
    steps = ["tasks_qualified", "drill_finished", "sitting_started", "request_reserved"]
    assert [event["event"] for event in yard.events() if event["event"] in steps] == steps * 2
    assert [(row["sitting"], row["tokens"], row["live"]) for row in yard.rows()] == [(1, 15, True), (2, 15, True)]
    assert yard.json("report")["spending"]["measured_tokens"] == 30 and "m-2026" in yard("report").stdout


def test_a_failed_drill_blocks_the_launch(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/solution.sh").write_bytes(Path(SMALL, "solution.sh").read_bytes())
    with replying(seen=(seen := [])) as url:
        yard = Pilot(tmp_path, url, [ONCE | {"files": "mine"}])
        assert "solutions failed" in yard.launch(expect=2).stderr
    assert not seen and [event["held"] for event in yard.events()] == [True, False]
    page = trialyard("drill", "--manifest", yard.manifest, expect=1).stdout
    assert "did not hold" in page and "held no key, so a made-up one was looked for" in page


def test_a_task_that_does_not_qualify_blocks_the_launch(tmp_path):
    task = shutil.copytree(SMALL, tmp_path / "task")
    (task / "solution.sh").write_text("echo wrong >greeting.txt; vcs_commit Greet greeting.txt")
    with replying(seen=(seen := [])) as url:
        yard = Pilot(tmp_path, url, [ONCE], workflows=[str(task)], parallel=2)
        with yard.start("--enable-real", env=WITH_KEY) as killed_while_qualifying:
            until(yard.containers)
            killed_while_qualifying.kill()
        assert "reference through mock: false fail" in yard.launch(expect=2).stderr
    assert not yard.leftovers()
    assert not seen and [(event["event"], event["held"]) for event in yard.events()] == [("tasks_qualified", False)]


def test_the_key_is_nowhere_even_when_the_provider_echoes_it(tmp_path):
    script = """
import glob, time
seen = str([ask(), os.environ, [open(path).read() for path in glob.glob("/proc/[2-9]*/environ")]])
open("seen", "w").write(seen)
os.system("git add seen && git commit -qm seen")
print(seen, flush=True)
time.sleep(2)
"""
    with provider(
        lambda handler, _: (401, "application/json", json.dumps({"error": str(handler.headers)}).encode())
    ) as url:
        yard = Pilot(tmp_path, url, [asking_agent(script)])
        controller = yard.start("--enable-real", env=WITH_KEY)
        until(yard.agent_has_spoken)
        containers = [yard.api.inspect_container(container) for container in yard.containers()]
        processes = subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, check=True).stdout
        assert controller.wait(60) == 1
    (row,) = yard.rows()
    assert b"Bearer [key]" in yard.output(row) and len(containers) == 2
    assert (row["outcome"], row["cause"], row["exit_code"]) == ("infrastructure_failure", "provider_outage", 0)
    files = [
        zstandard.decompress(data) if path.suffix == ".zst" else data for path, data in yard.contents().items() if data
    ]
    images = [(yard.api.inspect_image(c["Image"]), yard.api.history(c["Image"])) for c in containers]
    assert KEY not in str([files, yard.log, containers, images, processes])


def test_a_provider_that_serves_nothing_costs_one_trial_a_run(tmp_path):
    statuses = iter([401, 200, 400, 200])
    with provider(lambda *_: (s := next(statuses), "application/json", forms("responses")[0] * (s == 200))) as url:
        yard = Pilot(tmp_path, url, [ONCE], repetitions=4)
        assert "check the key in PILOT_KEY" in yard.launch(expect=3).stderr
        assert (len(yard.rows()), yard.json("status")["stop_reason"]) == (1, "provider_served_nothing")
        yard.launch(command="resume", expect=1)  # once it has served, a refusal is only that trial's
    assert len(yard.rows()) == 4


def test_an_agent_at_its_cap_fails_and_is_stopped(tmp_path):
    stubborn = asking_agent("while True: ask()")
    with replying(seen=(seen := [])) as url:
        yard = Pilot(tmp_path, url, [stubborn], repetitions=3, budget={"max_requests": 8, "max_requests_per_trial": 3})
        yard.launch(expect=3)
    assert [(row["outcome"], row["cause"], row["turns"]) for row in yard.rows()] == [
        ("failure", "spending_limit", 3)
    ] * 2
    assert len(seen) == 6 and yard.json("status")["stop_reason"] == "insufficient_budget_for_whole_trial"


def test_an_overrun_halts_the_campaign_for_good(tmp_path):
    with replying(Usage(input=10, output=999_999)) as url:
        yard = Pilot(tmp_path, url, [ONCE], repetitions=2)
        yard.launch(expect=3)
        assert "halted" in yard.launch(expect=2).stderr
    assert [row["cause"] for row in yard.rows()] == ["usage_overrun"]


FLOOD = """
from concurrent.futures import ThreadPoolExecutor
name = os.urandom(4).hex()
list(ThreadPoolExecutor(50).map(lambda _: ask(input="x" * 2000, stream=True, user=name), range(50)))
"""


@pytest.mark.parametrize(
    ("unit", "per_trial", "total"), [("requests", 20, 130), ("tokens", 60_000, 390_000), ("usd", 0.6, 3.9)]
)
def test_floods_cut_streams_and_a_sigkill_never_pass_a_cap(tmp_path, unit, per_trial, total):
    """The provider bills every request the most that it may, also those that it cuts."""
    billed, numbers = defaultdict(list), itertools.count()

    def answer(_, raw):
        body = json.loads(raw)
        usage = Usage(input=len(raw), output=body["max_output_tokens"])
        bill = {"requests": 1, "tokens": usage.total, "usd": (5 * usage.input + 30 * usage.output) / 1e6}
        billed[body["user"]].append(bill[unit])
        time.sleep(0.3)
        return 200, "text/event-stream", b"".join(forms("responses", usage)[1][: None if next(numbers) % 8 else 1])

    budget = {f"max_{unit}": total, f"max_{unit}_per_trial": per_trial, "max_output_tokens": 1000}
    with provider(answer) as url:
        yard = Pilot(tmp_path, url, [asking_agent(FLOOD)], repetitions=20, parallel=4, budget=budget)
        controller = yard.start("--enable-real", env=WITH_KEY)
        until(lambda: len(billed) == 4 and yard.events("request_settled"))
        controller.kill()
        controller.wait()
        yard.launch(command="resume", expect=3)
    sums, status = [sum(bills) for bills in billed.values()], yard.json("status")
    assert max(sums) <= per_trial and total / 3 < sum(sums) <= total and len(sums) > 4
    assert sum(sums) <= status["spending"]["requests" if unit == "requests" else f"charged_{unit}"] <= total
    assert status["counts"]["interrupted"] >= 1 and status["stop_reason"] == "insufficient_budget_for_whole_trial"
    assert not yard.leftovers()
