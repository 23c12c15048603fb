"""A controller that is killed or told to stop loses no attempt, repeats none and leaves nothing."""

import json
import random
import signal
import time
from collections import Counter

import pytest

from orchestrator.campaign.locks import measurement_lock
from tests.engine.harness import Yard, mock_agent, trialyard, until

WAITS = mock_agent("waits", "echo here; setsid sleep 1000 & sleep 1000")
BRIEF = mock_agent("brief", "echo here; sleep 1")
PHASES = {"create": b"/containers/create", "start": b"/start", "stop": b"/wait", "remove": b"DELETE"}


def kill(yard, controller):
    controller.kill()
    controller.wait()
    until(lambda: not yard.containers(), seconds=2)


def assert_each_ran_once(yard):
    scheduled = [trial["trial_id"] for trial in json.loads((yard.folder / "plan.json").read_text())["schedule"]]
    for kind in ("trial_started", "trial_finished"):
        assert Counter(event["trial_id"] for event in yard.events(kind)) == Counter(scheduled)
    assert all(path.read_bytes().count(b"here") <= 1 for path in yard.folder.glob("trials/*/stdout"))
    assert not yard.leftovers()


@pytest.mark.parametrize("after", [WAITS["after"], "yes & yes >&2"], ids=["waiting", "flooding"])
def test_sigkill_stops_the_containers_and_resume_records_it(tmp_path, after):
    yard = Yard(tmp_path, [mock_agent("doomed", after)])
    controller = yard.start()
    until(yard.agent_has_spoken)
    assert len(yard.containers()) == 2 and yard.json("status")["counts"]["running"] == 1
    kill(yard, controller)
    assert yard.leftovers() and yard.json("status")["counts"]["interrupted"] == 1
    yard("resume", expect=3)
    (row,) = yard.rows()
    assert (row["outcome"], row["cause"], row["agent_seconds"]) == ("interrupted", "controller_lost", None)
    assert "stdout" in row["artifacts"]
    assert_each_ran_once(yard)


def test_a_volume_whose_labels_the_engine_lost_is_removed(tmp_path):
    yard = Yard(tmp_path, [WAITS])
    controller = yard.start()
    until(yard.agent_has_spoken)
    kill(yard, controller)
    ours, theirs = f"{yard.leftovers()[0]['Name']}-server", f"trialyard-test-{tmp_path.name}"
    for name in ours, theirs:
        yard.api.create_volume(name)
    yard("resume", expect=3)
    yard.api.remove_volume(theirs)  # which raises if it has gone
    assert not yard.api.volumes({"name": ours})["Volumes"]


def test_sigkill_at_random_points(tmp_path):
    yard, rng = Yard(tmp_path, repetitions=40, parallel=2, max_wall_seconds=100_000), random.Random(7)
    for sitting in range(1, 16):
        controller = yard.start()
        until(lambda: len(yard.events("sitting_started")) == sitting)  # noqa: B023
        time.sleep(rng.uniform(0, 0.9))
        kill(yard, controller)
        time.sleep(0.3)  # a start that was on its way
        until(lambda: not yard.containers(), seconds=1.7)
    yard("resume", expect=3)
    assert {row["outcome"] for row in yard.rows()} == {"success", "interrupted"}
    assert_each_ran_once(yard)


def test_a_container_that_starts_after_its_controller_died_stops_too(tmp_path, proxy):
    yard, proxy.hold = Yard(tmp_path), PHASES["start"]
    controller = yard.start(env=proxy.env)
    assert proxy.holding.wait(30)
    time.sleep(0.3)
    kill(yard, controller)
    time.sleep(0.3)
    proxy.released.set()
    until(lambda: all(c["State"] != "created" for c in yard.containers(stopped_too=True)))
    until(lambda: not yard.containers(), seconds=2)
    yard("resume", expect=3)
    assert_each_ran_once(yard)


def test_a_controller_frozen_past_the_timeout_does_not_blame_the_agent(tmp_path):
    yard = Yard(tmp_path, [mock_agent("chatty", "while sleep 0.1; do echo here; done")], trial_timeout_seconds=5)
    controller = yard.start()
    until(yard.agent_has_spoken)
    controller.send_signal(signal.SIGSTOP)
    try:
        until(lambda: time.sleep(0.5) or not yard.containers(), seconds=40)
    finally:
        controller.send_signal(signal.SIGCONT)
    assert controller.wait(30) == 1
    assert yard.rows()[0]["outcome"] == "infrastructure_failure"


@pytest.mark.parametrize("presses", [1, 2])
@pytest.mark.parametrize("phase", [*PHASES, "agent"])
def test_ctrl_c(tmp_path, proxy, phase, presses):
    yard, proxy.hold = Yard(tmp_path, [BRIEF], repetitions=3 if phase == "remove" else 2), PHASES.get(phase)
    controller = yard.start(env=proxy.env)
    until(proxy.holding.is_set if proxy.hold else yard.agent_has_spoken)
    controller.send_signal(signal.SIGINT)
    until(lambda: "Ctrl-C again" in yard.log)
    if presses == 2:
        controller.send_signal(signal.SIGINT)
        until(lambda: yard.events("trial_finished"))
    proxy.released.set()
    assert controller.wait(30) == 3
    assert not yard.leftovers() and "Traceback" not in yard.log
    causes = [row["cause"] for row in yard.rows()]
    if presses == 1:
        assert set(causes) == {"verified"}
    elif phase != "remove":  # which is after the trial's end, or about then
        assert causes == ["operator_stop"]
    yard("resume", expect=3 if "operator_stop" in causes else 0)
    assert_each_ran_once(yard)


def test_sigterm_stops_a_background_run_that_waits_for_the_lock(tmp_path, host):
    yard = Yard(tmp_path)
    with measurement_lock(host.engine.lock_path, True, host.step):
        controller = yard.start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))  # as `&` does
        until(lambda: "Waiting for another campaign" in yard.log)
        controller.terminate()
        assert controller.wait(10) == 3
    assert not yard.events()


def test_sigterm_interrupts_at_once_and_a_retry_is_a_linked_attempt(tmp_path):
    yard = Yard(tmp_path, [mock_agent("slow", "echo here; sleep 3")], counted_attempt="first_judged")
    controller = yard.start()
    until(yard.agent_has_spoken)
    controller.terminate()
    assert controller.wait(30) == 3 and not yard.leftovers()
    (first,) = yard.rows()
    yard("resume", expect=3)
    assert yard.rows() == [first] and first["cause"] == "operator_stop"
    yard("retry", first["trial_id"])
    assert [(row["retry_of"], row["outcome"]) for row in yard.rows()[1:]] == [(first["trial_id"], "success")]
    status = yard.json("status")
    assert (status["counts"]["success"], status["all_attempts"]["started"]) == (1, 2)
    assert "nothing to retry" in yard("retry", first["trial_id"], expect=2).stderr


def test_a_torn_journal_needs_acknowledging(tmp_path):
    yard = Yard(tmp_path, repetitions=3)
    yard("run", "--limit", 1, expect=3)
    journal = yard.folder / "events.jsonl"
    journal.write_bytes(torn := journal.read_bytes() + b'{"v":1,"prev"')
    before = yard.contents()
    assert yard.json("status")["recoveries"][0]["acknowledged"] is False
    assert "--acknowledge-torn-journal" in yard("resume", expect=2).stderr
    assert yard.contents() == before
    yard("resume", "--acknowledge-torn-journal", expect=3)
    assert [row["cause"] for row in yard.rows()] == ["verified", "uncertain_start", "verified"]
    assert (yard.folder / yard.events("journal_recovered")[0]["archive"]).read_bytes() == torn


def test_clean_spares_a_live_campaign(tmp_path):
    dead, live = (Yard(tmp_path / name, [WAITS], parallel=2) for name in ("dead", "live"))
    doomed, controller = dead.start(), live.start()
    until(lambda: dead.agent_has_spoken() and live.agent_has_spoken())
    kill(dead, doomed)
    assert "another controller" in live("clean", expect=2).stderr
    assert "dead controllers" in trialyard("doctor").stdout
    trialyard("clean")
    assert not dead.leftovers() and len(live.containers()) == 2
    kill(live, controller)
    live("clean")
    assert not live.leftovers()


def test_campaigns_take_turns_and_other_use_is_labelled(tmp_path):
    first, second = Yard(tmp_path / "first", [mock_agent("slow", "echo here; sleep 5")]), Yard(tmp_path / "second")
    trial = second.json("show")[0]["trial_id"]
    controllers = [first.start()]
    until(first.agent_has_spoken)
    controllers.append(second.start())
    second("shell", trial, "--initial", "--", "true")
    assert [controller.wait(60) for controller in controllers] == [0, 0]
    (sitting,) = second.events("sitting_started")
    assert sitting["at"] >= first.events("sitting_ended")[0]["at"] and sitting["queued_seconds"] > 1
    assert [yard.rows()[0]["timing"] for yard in (first, second)] == ["contended", "exclusive"]
