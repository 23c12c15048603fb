"""Faults of the Engine are ours, are counted, and use up no more of the schedule than they must."""

import time

import pytest

from tests.engine.harness import Yard, mock_agent, until

BRIEF = mock_agent("brief", "echo here; sleep 2")


def test_lost_events_are_journaled_and_reconciled(tmp_path, proxy):
    yard = Yard(tmp_path, [BRIEF])
    controller = yard.start(env=proxy.env)
    until(yard.agent_has_spoken)
    proxy.cut(b"/events")
    until(lambda: yard.events("engine_gap"))
    time.sleep(1)
    proxy.mute = True
    assert controller.wait(60) == 0
    assert {(e["role"], e["exit_code"]) for e in yard.events("engine_reconciled")} == {("agent", 0), ("evaluator", 0)}
    assert [e["action"] for e in yard.events("engine_event")] == ["start", "start"]
    assert yard.json("status")["engine_gaps"] == 1


@pytest.mark.parametrize("role", ["agent", "evaluator"])
def test_a_container_killed_from_outside_is_an_infrastructure_failure(tmp_path, role):
    yard = Yard(tmp_path, [BRIEF])
    controller = yard.start()
    until(yard.agent_has_spoken)
    yard.api.kill(yard.containers(role)[0])
    assert controller.wait(60) == 1
    (row,) = yard.rows()
    assert (row["outcome"], row["cause"]) == ("infrastructure_failure", "engine_error")
    assert yard.json("status")["counts"]["started"] == 1 and not yard.leftovers()


def test_a_cut_stream_is_an_infrastructure_failure(tmp_path, proxy):
    yard = Yard(tmp_path, [BRIEF])
    controller = yard.start(env=proxy.env)
    until(yard.agent_has_spoken)
    proxy.cut(b"-agent/attach")
    assert controller.wait(60) == 1
    assert yard.rows()[0]["cause"] == "engine_error"


def test_a_call_that_hangs_ends_its_phase_on_time(tmp_path, proxy):
    yard, proxy.hold = Yard(tmp_path, limits={"setup_seconds": 2}), b"-agent/start"
    controller = yard.start(env=proxy.env)
    (finished,) = until(lambda: yard.events("trial_finished"), seconds=20)
    proxy.released.set()
    assert controller.wait(60) == 1
    assert (finished["row"]["cause"], finished["row"]["detail"]) == ("setup_failed", "set-up took more than 2 s")
    assert not yard.leftovers()


def test_nothing_is_read_until_the_engine_confirms_the_stop(tmp_path, proxy):
    yard, proxy.hold = Yard(tmp_path), b"-agent/wait"
    blobs = set(yard.folder.glob("blobs/*"))
    controller = yard.start(env=proxy.env)
    assert proxy.holding.wait(30)
    time.sleep(1)
    assert set(yard.folder.glob("blobs/*")) == blobs and not yard.events("trial_finished")
    proxy.released.set()
    assert controller.wait(60) == 0


def test_the_clock_waits_for_the_last_trials_removal(tmp_path, proxy):
    yard, proxy.hold = Yard(tmp_path, [mock_agent("speaks", "echo here")], repetitions=2), b"DELETE"
    controller = yard.start(env=proxy.env)
    until(lambda: len(yard.events("trial_started")) == 2)
    time.sleep(2)
    assert len(list(yard.folder.glob("trials/*/stdout"))) == 1
    proxy.released.set()
    assert controller.wait(60) == 0


def test_an_engine_that_goes_away_stops_the_run(tmp_path, proxy):
    yard = Yard(tmp_path, [BRIEF], repetitions=3)
    controller = yard.start(env=proxy.env)
    until(yard.agent_has_spoken)
    proxy.close()
    assert controller.wait(60) == 3 and "Traceback" not in yard.log
    assert yard.json("status")["stop_reason"] == "engine_unavailable"
    yard("resume", expect=1)
    assert [row["outcome"] for row in yard.rows()] == ["infrastructure_failure", "success", "success"]
    assert not yard.leftovers()


def test_faults_in_a_row_stop_the_run(tmp_path):
    yard = Yard(tmp_path, repetitions=5, limits={"setup_seconds": 0.01})
    yard("run", expect=3)
    status = yard.json("status")
    assert (status["stop_reason"], status["counts"]["unstarted"]) == ("repeated_infrastructure_failures", 2)
    assert not yard.leftovers()
