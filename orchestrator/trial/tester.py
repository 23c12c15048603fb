"""Runs a task's test command on the committed tree, in a container and a volume that hold nothing else."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from oracles.records import CHECKOUT, WORKSPACE
from orchestrator.errors import EngineError, ProcessFailed, StreamLost
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.link import Stream
from orchestrator.sandbox.policy import BIN
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout, Workspace
from orchestrator.tasks.evaluator import TestRequest
from orchestrator.trial.spec import STOP_SECONDS, TrialSpec

MAX_OUTPUT = 128 << 10  # more than any case may expect


async def run_test(
    spec: TrialSpec, site: Site, request: TestRequest, tree: AsyncIterator[bytes]
) -> list[dict[str, Any]]:
    """What each case printed, up to the first with a problem. Only the Engine's faults are raised as ours."""
    limit = spec.limits.evaluation_seconds
    seconds = min(request.seconds, limit / 2)  # so that code which hangs still gets its verdict
    rules = replace(spec.layout.rules, lifetime=limit + STOP_SECONDS)
    runs: list[dict[str, Any]] = []
    async with site.workspace(
        Layout(spec.trial.trial_id, rules, {"tester": spec.fixture.image or spec.image})
    ) as place:
        await place.ready()
        container = place.containers["tester"]
        try:
            await unpack(container, tree)
            async with asyncio.timeout(seconds):
                for given in request.inputs:
                    runs.append(await run_case(container, request.command, given))
                    if runs[-1]["problem"]:
                        break
            return runs
        except Unusable as error:
            problem = f"could not run, as {error}"
        except TimeoutError:
            problem = f"was still running at the test's limit of {seconds:g} s"
        except StreamLost as error:
            problem = f"ended its container: {error}"
        await require_no_engine_fault(place, container)
        return [*runs, {"output": "", "problem": problem}]


async def require_no_engine_fault(place: Workspace, container: Container) -> None:
    """Stops a container in which something went wrong, and raises if that was not the doing of what ran in it."""
    lost = container.link.lost and not container.link.violated and not container.ending
    ending = await container.stop()
    if evidence := await place.interference(container):
        raise EngineError(evidence)
    if lost and (ending.voluntary or place.events_lost):
        raise EngineError(f"the stream to the {container.role} container was cut")


class Unusable(Exception):
    """The tester's side failed. The evaluator's own failures pass through as they are."""


async def unpack(container: Container, tree: AsyncIterator[bytes]) -> None:
    process = container.run("unpacking the committed tree", [f"{BIN}/tar", "-xipf", "-", "-C", WORKSPACE])
    async for part in tree:
        with suppress(StreamLost):  # the result says why
            await process.stdio.write(part)
    try:
        await process.result()
    except (ProcessFailed, StreamLost) as error:
        raise Unusable(str(error)[:500]) from error


async def run_case(container: Container, command: str, given: str) -> dict[str, Any]:
    stdio, stderr = container.spawn([f"{BIN}/sh", "-c", command], CHECKOUT, {})
    stdio_fed, said = asyncio.ensure_future(feed(stdio, given.encode())), asyncio.ensure_future(last_line(stderr))
    try:
        output, problem = await stdio.read_up_to(MAX_OUTPUT + 1), ""
        if len(output) > MAX_OUTPUT:
            problem = f"printed more than {MAX_OUTPUT} bytes"
        elif status := await stdio.status():
            ending = f"was killed by signal {-status}" if status < 0 else f"exited {status}"
            problem = f"{ending}: {await said}".removesuffix(": ")
        return {"output": output.decode("latin-1"), "problem": problem}
    finally:
        for task, stream in ((stdio_fed, stdio), (said, stderr)):
            task.cancel()
            stream.close()


async def feed(stream: Stream, data: bytes) -> None:
    with suppress(StreamLost):
        await stream.write(data)
        stream.finish()


async def last_line(stream: Stream) -> str:
    return (await stream.tail(300)).decode(errors="replace").strip().rpartition("\n")[2]
