"""The line between the controller and a node, with both ends in one process and no cluster."""

import asyncio
import os
import threading
from contextlib import asynccontextmanager, closing
from hashlib import sha256
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from ray.exceptions import RayError

from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.venue import NoSeat
from orchestrator.cluster import node as nodes
from orchestrator.cluster import proxies
from orchestrator.cluster.line import FarError
from orchestrator.cluster.member import Member, Services
from orchestrator.cluster.pool import Pool
from orchestrator.cluster.wiring import last_words, resources
from orchestrator.errors import EngineError, Refusal
from orchestrator.journal.events import EngineGap
from orchestrator.plan.manifest import Limits
from orchestrator.sandbox.policy import Policy
from orchestrator.sandbox.workspace import Layout
from tests.gateway.rig import sync
from tests.unit.helpers import fields_for, json_lines, make_plan, open_campaign

PLAN = make_plan()
CONTRACT = sha256(b"contract").hexdigest()
SPEC = SimpleNamespace(trial=PLAN.schedule[0], fixture=SimpleNamespace(contract=CONTRACT, case=None))
TRIAL = SPEC.trial.trial_id


@asynccontextmanager
async def wired(folder, trial, alter=lambda message: message):
    """`trial` stands in for the containers, and `alter` may damage what the node sends."""
    campaign, node = open_campaign(folder, PLAN), nodes.Node(None)
    campaign.blobs.folder.mkdir()
    campaign.blobs.put(b"contract")
    node.trial, post = trial, nodes.NodeActor(lambda: node)
    with closing(Ledger(campaign, lambda _: None)) as ledger:
        member, attempt = Member("far", Services(ledger, None, None), ledger.note), campaign.find(TRIAL)

        async def pull():
            while True:
                member.line.give(list(map(alter, await post.take())))

        async def push():
            while True:
                await post.give(await member.line.take())

        async def pump():
            await asyncio.gather(pull(), push())

        async def row():
            await ledger.finish(attempt, await member.run(SPEC, None))
            return attempt.row

        await post.begin()
        await ledger.start(attempt, "far")
        pumps = asyncio.create_task(pump())
        yield SimpleNamespace(campaign=campaign, member=member, node=node, row=row, pumps=pumps)
        pumps.cancel()


async def writes(spec, controller, door):
    await controller.append(TRIAL, "stdout", b"original")
    digest = await controller.store(b"workspace")
    assert await controller.fetch(digest) == b"workspace"
    controller.note(EngineGap(detail="from afar"))
    return fields_for(state=digest)


@sync
async def test_artifacts_blobs_and_events_come_back(tmp_path):
    async with wired(tmp_path, writes) as rig:
        row = await rig.row()
    assert (row.outcome, row.node, row.artifacts) == ("success", "far", {"stdout": sha256(b"original").hexdigest()})
    assert rig.campaign.blobs.get(row.state) == b"workspace" and rig.campaign.state.engine_gaps == 1


@sync
async def test_a_stalled_network_takes_nothing_from_the_limits_of_a_trial(tmp_path):
    async def trial(spec, controller, door):
        stall = asyncio.get_running_loop().create_future()
        asyncio.get_running_loop().call_soon(stall.set_result, None)
        contract = await controller.fetch(CONTRACT)
        for piece in (b"one ", b"two ", contract):
            await controller.append(TRIAL, "stdout", piece)
        assert not stall.done(), "it has waited"
        return fields_for(state=await controller.store(b"workspace"))

    async with wired(tmp_path, trial) as rig:
        assert (await rig.row()).outcome == "success"
    assert rig.campaign.artifact(TRIAL, "stdout").read_bytes() == b"one two contract"


@sync
async def test_an_artifact_that_changes_on_its_way_is_no_success(tmp_path):
    async with wired(tmp_path, writes, lambda message: message.replace(b"original", b"origami!")) as rig:
        row = await rig.row()
    assert row.cause == "controller_error" and "hashes" in row.detail


@sync
async def test_a_blob_that_changes_on_its_way_is_refused(tmp_path):
    async with wired(tmp_path, writes, lambda message: message.replace(b"workspace", b"worksplit")) as rig:
        with pytest.raises(Refusal, match="changed on its way"):
            await rig.row()


@sync
async def test_a_node_that_was_given_up_is_heard_no_more(tmp_path):
    async def trial(spec, controller, door):
        rig.member.drop("it stopped answering")
        controller.note(EngineGap(detail="too late"))
        return fields_for()

    async with wired(tmp_path, trial) as rig:
        assert (await rig.row()).cause == "node_lost"
        await asyncio.sleep(0.05)
    steps = [event["event"] for event in json_lines(tmp_path / "events.jsonl")]
    assert steps == ["trial_started", "node_dropped", "trial_finished"]


@sync
async def test_a_node_that_hears_nothing_ends_its_trials(tmp_path, monkeypatch):
    async def trial(spec, controller, door):
        rig.pumps.cancel()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    monkeypatch.setattr(nodes, "LEASE_SECONDS", 0.2)
    monkeypatch.setattr(nodes, "BEAT_SECONDS", 0.05)
    ended = asyncio.Event()
    async with wired(tmp_path, trial) as rig:
        rig.member.line.tell("run", SPEC, None)
        await asyncio.wait_for(ended.wait(), 5)


@sync
async def test_a_dead_engine_costs_its_node_and_a_defect_does_not(tmp_path):
    async def trial(spec, controller, door):
        raise errors.pop()

    errors = [EngineError("it is gone"), KeyError("a defect")]
    async with wired(tmp_path, trial) as rig:
        with pytest.raises(FarError, match="a defect"):
            await rig.row()
        assert not rig.member.lost
        row = await rig.row()
    assert rig.member.lost and (row.cause, row.detail) == ("node_lost", "node far was lost: it is gone")


@sync
async def test_a_node_with_other_code_is_refused(tmp_path):
    async with wired(tmp_path, None) as rig:
        with pytest.raises(Refusal, match="not the one that planned"):
            await rig.member.line.ask("meet", "another digest")


@sync
async def test_a_node_keeps_only_the_blobs_that_it_used_last(monkeypatch):
    async def ask(_, digest):
        asked.append(digest)
        return bytes(4)

    monkeypatch.setattr(proxies, "CACHE_BYTES", 8)
    asked, blobs = [], proxies.FarBlobs(SimpleNamespace(ask=ask))
    for digest in "abacab":
        await blobs.fetch(digest)
    assert asked == list("abcb")


@sync
async def test_one_flush_serves_many_but_none_whose_record_came_after_it_began(tmp_path, monkeypatch):
    async def durably():
        ledger.record(EngineGap(detail=""))
        await ledger.sync()

    with closing(Ledger(open_campaign(tmp_path, PLAN), lambda _: None)) as ledger:
        begun, go_on, flushed = threading.Event(), threading.Event(), []

        def fsync(_):
            flushed.append(len(json_lines(tmp_path / "events.jsonl")))
            begun.set()
            go_on.wait(5)

        monkeypatch.setattr(os, "fsync", fsync)
        first = asyncio.create_task(durably())
        await asyncio.to_thread(begun.wait)
        others = asyncio.gather(*(durably() for _ in range(50)))
        await asyncio.sleep(0)
        go_on.set()
        await asyncio.gather(first, others)
        assert flushed == [1, 51]


def test_a_block_reserves_what_its_largest_trial_can_use_at_once():
    local = Layout("", Policy(Limits(), None, 1), {"evaluator": "", "agent": ""})
    handed_off = local._replace(images=local.images | {"server": "", "recipient": ""})
    assert resources([local]) == {"CPU": 2, "memory": 7296 << 20}
    assert resources([local, handed_off]) == {"CPU": 4, "memory": (7296 + 2 * 4160) << 20}


def test_rays_messages_lose_their_tracebacks():
    error = RuntimeError('Last error: Traceback (most recent call last):\n  File "a.py"\n    b()\nRpcError: late\n')
    assert last_words(error) == "Last error: RpcError: late"


@sync
async def test_a_placement_that_ray_fails_stops_the_sitting():
    (placed := asyncio.get_running_loop().create_future()).set_exception(RayError())
    with pytest.raises(NoSeat, match="could not place"):
        await Pool._until(Mock(), placed, "block", {}, "")
