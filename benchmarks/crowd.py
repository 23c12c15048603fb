"""Loads the controller with simulated trials on two Ray nodes. See docs/cluster.md.

Only containers are left out. Placement, the journal, the blob store, the gateway and its accounts are real.
"""

import asyncio
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from itertools import accumulate
from multiprocessing import Process
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import click
from aiohttp import web

from benchmarks import lab
from benchmarks.cluster import planned
from benchmarks.process import run
from orchestrator.campaign.audience import Audience
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.run import run_campaign
from orchestrator.campaign.sitting import Request
from orchestrator.campaign.venue import Occasion, Venue
from orchestrator.cli.options import this_host
from orchestrator.cluster.node import Node, Orders
from orchestrator.cluster.proxies import FarController, FarDoor
from orchestrator.journal.events import DrillFinished, EngineEvent
from orchestrator.remote.connections import Connection
from orchestrator.trial.spec import TrialSpec

PORT = 8900  # on the head's own loopback
THINKING_SECONDS, TURNS = 10, 3
BODY = json.dumps({"model": "gpt-5.5", "input": "some words " * 2000}).encode()
REPLY = {"status": "completed", "output": [], "usage": {"input_tokens": 9, "output_tokens": 9}}


class Agent:
    """Both a container's stream, and one connection on it that makes one request at a time."""

    def __init__(self, token: str) -> None:
        head = f"POST /v1/responses HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {token}\r\ncontent-length: {len(BODY)}"
        self._request = f"{head}\r\n\r\n".encode() + BODY
        self._sent, self._received = asyncio.Queue[bytes](), asyncio.Queue[bytes]()

    async def ask(self) -> float:
        began = time.monotonic()
        self._sent.put_nowait(self._request)
        if not (reply := await self._received.get()).startswith(b"HTTP/1.1 200"):
            raise RuntimeError(reply)
        return time.monotonic() - began

    def listen(self, port: int, accept: Callable[[Connection], None]) -> None:
        accept(self)

    async def read(self) -> bytes:
        return await self._sent.get()

    async def write(self, data: bytes) -> None:
        self._received.put_nowait(data)

    def close(self) -> None:
        self._sent.put_nowait(b"")


class Simulated(Node):
    async def prepare(self, orders: Orders) -> tuple[list[str], DrillFinished]:
        return [], DrillFinished(held=True, images=[], seconds=0, findings=[])

    async def trial(self, spec: TrialSpec, controller: FarController, door: FarDoor | None) -> dict[str, Any]:
        assert door
        trial_id, agent, waits = spec.trial.trial_id, Agent(door.env["OPENAI_API_KEY"]), []
        await controller.append(trial_id, "prompt.txt", await controller.fetch(spec.fixture.contract))
        door.attach(agent)
        for _ in range(TURNS):
            controller.note(EngineEvent(trial_id=trial_id, role="agent", action="start", engine_time_ns=0))
            await asyncio.sleep(random.uniform(0.5, 1.5) * THINKING_SECONDS)
            waits.append(await agent.ask())
            await controller.append(trial_id, "stdout", bytes(2000))
        await door.close()
        await controller.store(os.urandom(100_000))
        await controller.append(trial_id, "waits", json.dumps(waits).encode())
        return {"cause": "no_change", "detail": "simulated"}


class Nobody(Audience):
    def warn(self, message: str) -> None:
        print(message)


def provide() -> None:
    async def answer(request: web.Request) -> web.Response:
        await request.read()
        return web.json_response(REPLY)

    (app := web.Application()).router.add_post("/v1/responses", answer)
    web.run_app(app, host="127.0.0.1", port=PORT, print=None, access_log=None, backlog=1024)


def control(folder: Path) -> None:
    """Runs on the head's network."""
    from orchestrator.cluster.pool import pool
    from orchestrator.cluster.wiring import join

    (provider := Process(target=provide, daemon=True)).start()
    host, costs = this_host(), []

    @asynccontextmanager
    async def venue(occasion: Occasion) -> AsyncIterator[Venue]:
        async with pool(host, partial(Simulated, this_host), occasion) as made:
            costs.append(time.process_time())
            yield made
            costs.append(time.process_time())

    join(lab.HEAD)
    request = Request(enable_real=True, cluster=venue)
    report(run_campaign(folder, request, host, Nobody(), lambda *_: None), costs[1] - costs[0])
    provider.terminate()


def report(campaign: Campaign, cpu: float) -> None:
    rows = campaign.state.rows
    if campaign.state.pending() or any(row.detail != "simulated" for row in rows):
        raise click.ClickException(f"not all trials ended well: { {row.detail for row in rows} }")
    events = map(json.loads, (campaign.folder / "events.jsonl").read_text().splitlines())
    steps = [(e["at"], 1 if e["event"] == "trial_started" else -1) for e in events if e["event"].startswith("trial_")]
    levels, times = list(accumulate(step for _, step in steps)), [at for at, _ in steps]
    full = [at for at, level in zip(times, levels, strict=True) if level == max(levels)]
    held = sum(
        level * (b - a) for level, a, b in zip(levels, times, times[1:], strict=False) if full[0] <= a < full[-1]
    )
    waits = [wait for row in rows for wait in json.loads(campaign.artifact(row.trial_id, "waits").read_text())]
    print(f"{len(rows)} trials and {len(waits)} requests of {len(BODY) // 1000} KB in {times[-1] - times[0]:.0f} s")
    print(f"at once: {max(levels)}, reached after {full[0] - times[0]:.1f} s", end="")
    print(f"; a mean of {held / (full[-1] - full[0]):.0f} over the next {full[-1] - full[0]:.0f} s" if held else "")
    print(
        f"a request's round trip: median {median(waits) * 1000:.0f} ms, p99 {quantiles(waits, n=100)[98] * 1000:.0f} ms"
    )
    print(
        f"controller: {cpu / (times[-1] - times[0]):.0%} of a core, {cpu / len(rows) * 1000:.0f} ms a trial, ", end=""
    )
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


@click.command()
@click.option("--at-once", default=500, show_default=True)
def main(at_once: int) -> None:
    agent = {"kind": "command", "command": ["true"], "provider": "p", "model": "gpt-5.5"}
    provider = {"api": "openai", "base_url": f"http://127.0.0.1:{PORT}/v1", "key_env": "CROWD_KEY"}
    trials = at_once * 3 // 2
    with tempfile.TemporaryDirectory() as scratch, lab.lab() as (head, other):
        other.start_ray()
        campaign = planned(
            Path(scratch),
            trials,
            agents=[agent],
            providers={"p": provider},
            budget={"max_requests": trials * TURNS, "max_requests_per_trial": TURNS},
            isolation_attested=True,
            limits={"cpus": max(0.01, round(lab.CPUS / at_once, 2))},
            parallel=at_once,
        )
        code = "import sys, pathlib, benchmarks.crowd as crowd; crowd.control(pathlib.Path(sys.argv[1]))"
        env = lab.ENV | {"CROWD_KEY": "sk-made-up-0123456789"}
        print(run([*head.network, sys.executable, "-c", code, campaign], 0, **env).output, end="")


if __name__ == "__main__":
    main()
