"""Loopback connections over the stream, against the real supervisor."""

import asyncio
import multiprocessing
import os
import secrets
from contextlib import asynccontextmanager

import pytest

from orchestrator.plan.manifest import Limits
from orchestrator.sandbox import leftovers, policy, recipes
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from tests.engine.harness import until

STALL = """
import socket
stalled = socket.create_connection(("localhost", 7001))
stalled.settimeout(0.5)
try:
    while True: stalled.send(bytes(1 << 16))
except TimeoutError: print("stalled", flush=True)
"""
ECHO = """
import os
from concurrent.futures import ThreadPoolExecutor
def echo(size):
    data = os.urandom(size)
    with socket.create_connection(("127.0.0.1", 7000)) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile("rb").read() == data[::-1]
print(all(ThreadPoolExecutor(150).map(echo, [3_000_000, 0, *range(300)])))
"""


@pytest.fixture(scope="module")
def image(host):
    return host.images.for_trials(recipes.subject(recipes.base(), recipes.git()))


@asynccontextmanager
async def container(image, owner, lifetime=120):
    rules = policy.Policy(Limits(), None, lifetime)
    async with Site(Engine(os.environ), owner, "", lambda _: None) as site:  # noqa: SIM117
        async with site.workspace(Layout("test", rules, {"agent": image})) as workspace:
            await workspace.ready()
            workspace.containers["agent"].link.listen(7001, lambda _: None)
            yield workspace.containers["agent"]


def test_connections_half_close_and_pass_a_stalled_one(image):
    async def reverse(stream):
        await stream.write((await stream.read_up_to(1 << 30))[::-1])
        stream.close()

    async def main():
        async with container(image, secrets.token_hex(8)) as box, asyncio.TaskGroup() as group:
            box.link.listen(7000, lambda stream: group.create_task(reverse(stream)))
            return await box.run("the client", ["python3", "-c", STALL + ECHO]).result()

    assert asyncio.run(main()) == b"stalled\nTrue\n"


def test_the_supervisor_keeps_its_own_deadline(image):
    async def main():
        async with container(image, secrets.token_hex(8), lifetime=1) as box:
            await asyncio.sleep(2.5)
            return bool(box.link.lost), (await box.stop()).exit_code

    assert asyncio.run(main()) == (True, 75)


def stall(image, owner, stalled):
    async def main():
        async with container(image, owner) as box:
            process = box.run("the client", ["python3", "-c", STALL + "while True: print(bytes(9999))"])
            await process.stdio.read_line(99)
            stalled.set()
            await process.stdio.write(bytes(1 << 24))  # which it never reads

    asyncio.run(main())


def test_sigkill_while_every_channel_is_stalled(image, host):
    context, owner = multiprocessing.get_context("spawn"), secrets.token_hex(8)
    controller = context.Process(target=stall, args=(image, owner, stalled := context.Event()))
    controller.start()
    assert stalled.wait(60)
    controller.join(1)

    def running():
        return host.engine.api.containers(filters={"label": f"{policy.OWNER}={owner}"})

    assert running()
    controller.kill()
    until(lambda: not running(), seconds=2)
    assert len(leftovers.remove(host.engine, owner)) == 2
