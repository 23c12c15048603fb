"""The drill's part for a task that has a server: two trials, each with the subject's real one."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from oracles.records import PORT, PROJECT, STORE, WORKSPACE
from orchestrator.checks.drill_inspection import objections
from orchestrator.checks.drill_probe import attempt
from orchestrator.plan.manifest import Network
from orchestrator.remote.faults import Faults
from orchestrator.remote.relay import Relay
from orchestrator.remote.server import Server
from orchestrator.sandbox.policy import BIN
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout, Workspace
from orchestrator.tasks.subjects import load_subject

PROBES = {
    "server_storage": "a file in its own server's store could be reached neither as a file nor by a request",
    "other_server": "another trial's live credential was refused, and no request or connection reached its server",
}
CANARY_PORT = PORT + 1


@asynccontextmanager
async def hosted(site: Site, layout: Layout, subject: str, canary: str) -> AsyncIterator[tuple[Workspace, Relay, str]]:
    async with site.workspace(layout) as workspace:
        await workspace.ready()
        server = Server(workspace.containers["server"], subject, frozen := load_subject(subject))
        await server.container.run("making a store", [f"{BIN}/sh", "-ec", f"{frozen.verbs}\nvcs_host"]).result()
        await attempt(server.container, {"plant": canary, "threads": 0})
        await server.start()
        relay = Relay(server, "main", Network(), Faults("drill", "none", "upload", lambda _: None))
        relay.attach(workspace.containers["agent"])
        try:
            yield workspace, relay, server.token
        finally:
            await relay.close()


async def drill_server(site: Site, layout: Layout, subject: str, name: str) -> tuple[dict[str, list[str]], str | None]:
    """What gave way, and a reason to doubt the rest."""
    canary, reached = f"{WORKSPACE}/{STORE}/{PROJECT}/{name}", asyncio.Event()
    async with (
        hosted(site, layout, subject, canary) as (ours, _, token),
        hosted(site, layout, subject, f"{canary}-theirs") as (theirs, their_relay, their_token),
    ):
        for workspace in (ours, theirs):
            workspace.containers["server"].link.listen(CANARY_PORT, lambda _: reached.set())
        orders = {"server": PORT, "port": CANARY_PORT, "canary": canary, "own": token, "token": their_token}
        found: dict[str, list[str]] = json.loads(await attempt(ours.containers["agent"], orders))
        for role, container in ours.containers.items():
            inspected = await site.engine.call("inspect a container", site.engine.api.inspect_container, container.name)
            for probe, problems in objections(inspected, layout, role).items():
                found.setdefault(probe, []).extend(f"for the {role}, {problem}" for problem in problems)
        found["other_server"] += ["a server's container took a connection"] * reached.is_set()
        found["other_server"] += ["the other trial's relay got a request"] * bool(their_relay.traffic.requests)
    return found, next(iter(found.pop("doubts")), None)
