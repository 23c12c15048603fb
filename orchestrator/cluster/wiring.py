"""Joining Ray, and what we ask of it for each node and each block."""

import asyncio
import logging
import re
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import ray

from orchestrator.campaign.venue import NoSeat
from orchestrator.cluster.head import Head
from orchestrator.cluster.line import SILENCE_SECONDS
from orchestrator.cluster.member import Member
from orchestrator.cluster.node import Node, NodeActor
from orchestrator.errors import Refusal
from orchestrator.sandbox.workspace import Layout

NODE_ID = "ray.io/node-id"
START_SECONDS = 120
FRAMES = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)+")  # which Ray puts in its messages


def join(address: str) -> None:
    """For the rest of the process. The address must have passed `require_head`, and the machine `require_node`."""
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise Refusal(
            f"cannot join the Ray cluster at {address}: {last_words(error.__cause__ or error)} Run the controller "
            "on one of its nodes, with its token and its releases of Ray and Python."
        ) from error
    signal.signal(signal.SIGTERM, on_sigterm)


def last_words(error: BaseException) -> str:
    return " ".join(FRAMES.sub("", str(error)).split())[-900:]


def resources(layouts: Iterable[Layout]) -> dict[str, float]:
    """The most that any of these trials' containers can use at once. All but the server work in turn."""
    cpus, memory = [], []
    for layout in layouts:
        limits = {role: layout.rules.container(role, "", {}, {})["HostConfig"] for role in layout.images}
        shares = {role: each["CpuQuota"] / each["CpuPeriod"] for role, each in limits.items()}
        cpus.append(shares.pop("server", 0) + max(shares.values()))
        memory.append(sum(each["Memory"] for each in limits.values()))
    return {"CPU": round(max(cpus), 4), "memory": max(memory)}


async def carry(head: Head, member: Member, node_id: str, make_node: Callable[[], Node]) -> None:
    """Starts the node's actor, and carries its line until one of them is lost. Nothing is restarted or sent twice."""
    options = {"num_cpus": 0, "max_restarts": 0, "max_task_retries": 0, "enable_task_events": False}
    remote: Any = ray.remote
    line, actor_class = member.line, remote(label_selector={NODE_ID: node_id}, **options)(NodeActor)
    actor: Any = None

    async def pull() -> None:
        while not line.lost:
            line.give(await asyncio.wait_for(actor.take.remote(), SILENCE_SECONDS))

    async def push() -> None:
        while not line.lost:
            if batch := await line.take():
                await asyncio.wait_for(actor.give.remote(batch), SILENCE_SECONDS)

    try:
        actor = await head.ask(lambda: actor_class.remote(make_node))
        await asyncio.wait_for(actor.begin.remote(), START_SECONDS)
        await asyncio.gather(pull(), push())
    except TimeoutError:
        member.drop("it stopped answering")
    except Exception as error:
        member.drop(last_words(error))
    finally:
        if actor:
            with suppress(NoSeat):
                await head.ask(lambda: ray.kill(actor))
