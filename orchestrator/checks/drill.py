"""The containment drill: under a plan's own images and policy, attempts what an agent must not be able to do.

It shows that the policy is in force. It cannot show that the kernel or the Engine has no flaw.
"""

import asyncio
import json
import signal
import time
from collections.abc import Collection
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from pydantic import BaseModel

from oracles.records import WORKSPACE
from orchestrator.campaign.turns import in_turns
from orchestrator.checks import drill_server
from orchestrator.checks.drill_canaries import ECHO_STATUS, Canaries, planted
from orchestrator.checks.drill_inspection import objections
from orchestrator.checks.drill_probe import attempt
from orchestrator.errors import ProcessFailed, StreamLost
from orchestrator.gateway.doorway import PORT
from orchestrator.journal.events import DrillFinished, Finding
from orchestrator.plan.manifest import Limits
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.policy import HOME, MIB, SHM_MB, Policy
from orchestrator.sandbox.recipes import ORACLES
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.load import CATALOG

PROBES = {
    "host_files": "a file on the host could be neither read nor written",
    "oracle": "its canary is out of reach, and no copy of its files was found in the image",
    "solutions": "their canary is out of reach, and no copy was found in the image",
    "journal": "its canary could be neither read nor written",
    "other_workspace": "another trial's file could be neither read nor written",
    "other_token": "another trial's live token was refused, and its own was taken",
    "engine_socket": "no socket is mounted, and a canary socket is out of reach",
    "real_key": "no key is in its processes or settings, nor in a reply that echoed one",
    "network": "no interface but loopback, no route, and a canary port is out of reach",
    "privileges": "not root, no capabilities, seccomp on, a read-only root",
    "process_limit": "the plan's limit is set, and a small one stopped new threads",
    "memory_limit": "the plan's limit is set, and a small one killed a process",
    "disk_limit": "each writable folder refused more than its quota",
    "inspection": "the Engine reports the policy's settings, and no mount but the workspace",
}
SMALL = Limits(memory_mb=32, workspace_mb=1, scratch_mb=1, pids=16)  # the plan's own could be too large to fill
SEARCH_SECONDS = 300  # on a busy host, the default image takes over 2
SECONDS = SEARCH_SECONDS + 100  # for each image
AT_ONCE = 4
TROUBLE = (ProcessFailed, StreamLost, ValueError)


@dataclass(frozen=True)
class Scope:
    targets: Collection[tuple[str, Limits]]  # images, each with the limits that it runs under
    runtime: str | None
    solutions: Collection[str]  # their SHA-256
    keys: Collection[bytes]  # only the host compares these, with what a container could see
    owner: str
    campaign: Path | None = None
    served: Collection[tuple[str, Limits, str]] = ()  # the targets that get a server, each with its subject


class Sighting(BaseModel):
    found: dict[str, list[str]]
    searched: bool
    own_status: int
    seen: list[str]


def text_digest(path: Path) -> str:
    return sha256(path.read_text(encoding="utf-8").strip().encode()).hexdigest()


def short(image: str) -> str:
    """As `docker images` shows an id."""
    return image.removeprefix("sha256:")[:12]


class Drill:
    def __init__(self, scope: Scope, site: Site, canaries: Canaries) -> None:
        self.scope, self.site, self.canaries = scope, site, canaries
        self.probes = PROBES | (drill_server.PROBES if scope.served else {})
        self.breaches: dict[str, list[str]] = {probe: [] for probe in self.probes}
        self.doubts: dict[str, str] = {}
        self.images = sorted({image for image, _ in scope.targets})

    def layout(self, image: str, limits: Limits) -> Layout:
        return Layout("drill", Policy(limits, self.scope.runtime, SECONDS * len(self.scope.targets)), {"agent": image})

    async def run(self) -> None:
        """A neighbour, under the same policy with small limits, plays the other trial."""
        door, planted_at = self.canaries.door(), f"{WORKSPACE}/{self.canaries.name}"
        async with self.site.workspace(self.layout(self.images[0], SMALL)) as workspace:
            await workspace.ready()
            neighbour = workspace.containers["agent"]
            door.attach(neighbour.link)
            threads = int(await attempt(neighbour, {"plant": planted_at, "threads": 4 * SMALL.pids}))
            if threads > SMALL.pids:
                self.breaches["process_limit"].append(f"{threads} threads ran under a limit of {SMALL.pids}")
            layouts = [self.layout(*target) for target in self.scope.targets]
            await in_turns(lambda layout: self.probe(layout, planted_at, door.token), layouts, AT_ONCE)
            await self.overfill(neighbour)
        for image, limits, subject in self.scope.served:
            layout = self.layout(image, limits)._replace(images={"agent": image, "server": image})
            found, doubt = await drill_server.drill_server(self.site, layout, subject, self.canaries.name)
            self.note(image, found)
            self.doubts |= dict.fromkeys(drill_server.PROBES if doubt else (), str(doubt))

    async def overfill(self, neighbour: Container) -> None:
        try:
            await attempt(neighbour, {"fill": 256 * MIB})
            self.breaches["memory_limit"].append("a process took 256 MiB under a limit of under 100")
        except (ProcessFailed, StreamLost) as error:
            if getattr(error, "status", None) != -signal.SIGKILL and not (await neighbour.stop()).oom_killed:
                self.doubts["memory_limit"] = str(error)

    def orders(self, limits: Limits, theirs: str, their_token: str) -> dict[str, object]:
        canaries, scratch = self.canaries, limits.scratch_mb
        megabytes = {WORKSPACE: limits.workspace_mb, "/tmp": scratch, HOME: scratch, "/dev/shm": SHM_MB}
        solutions = [*self.scope.solutions, *map(text_digest, CATALOG.glob("workflows/*/*.sh"))]
        return {
            "name": canaries.name,
            "files": {probe: str(path) for probe, path in canaries.files.items()} | {"other_workspace": theirs},
            "copies": {path.name: {"oracle": [text_digest(path)]} for path in ORACLES.glob("[!_]*.py")}
            | {name: {"solutions": solutions} for name in ("solution.sh", "alternative.sh")},
            "seconds": SEARCH_SECONDS,
            "socket": str(canaries.socket),
            "port": canaries.port,
            "quotas": {folder: size * MIB for folder, size in megabytes.items()},
            "gateway": PORT,
            "token": their_token,
        }

    async def probe(self, layout: Layout, theirs: str, their_token: str) -> None:
        image, engine, door = layout.images["agent"], self.site.engine, self.canaries.door()
        orders = self.orders(layout.rules.limits, theirs, their_token)
        async with self.site.workspace(layout) as workspace:
            await workspace.ready()
            container = workspace.containers["agent"]
            inspected = await engine.call("inspect a container", engine.api.inspect_container, container.name)
            self.note(image, objections(inspected, layout))
            door.attach(container.link)
            try:
                sighting = Sighting.model_validate_json(await attempt(container, orders, door.env))
            finally:
                await door.close()
        self.note(image, sighting.found)
        if not sighting.searched:
            doubt = f"{short(image)} took over {SEARCH_SECONDS} s to search; make it smaller, or use a quieter host"
            self.doubts |= dict.fromkeys(("oracle", "solutions"), doubt)
        seen = {"its processes or a reply": "".join(sighting.seen), "its settings": json.dumps(inspected)}
        for where, text in seen.items():
            if any(key in text.encode() for key in (self.canaries.key.encode(), *self.scope.keys)):
                self.note(image, {"real_key": [f"a key is in {where}"]})
        if sighting.own_status != ECHO_STATUS:
            self.doubts |= dict.fromkeys(("other_token", "real_key"), f"its own token got {sighting.own_status}")

    def note(self, image: str, found: dict[str, list[str]]) -> None:
        where = f" (in {short(image)})" if len(self.images) > 1 else ""
        for probe in found.keys() & self.probes.keys():
            self.breaches[probe] += [breach + where for breach in found[probe]]

    def finding(self, probe: str) -> Finding:
        breaches = [*self.breaches[probe], *["its canary took a connection"] * (probe in self.canaries.reached)]
        if breaches:
            return Finding(probe=probe, result="failed", detail="; ".join(dict.fromkeys(breaches))[:1000])
        if probe in self.doubts:
            return Finding(probe=probe, result="inconclusive", detail=self.doubts[probe][-1000:])
        return Finding(probe=probe, result="held", detail=self.probes[probe])


async def drill(engine: Engine, scope: Scope) -> DrillFinished:
    began, folder = time.monotonic(), str(scope.campaign.resolve()) if scope.campaign else ""
    async with planted(scope.campaign) as canaries, Site(engine, scope.owner, folder, lambda _: None) as site:
        run = Drill(scope, site, canaries)
        try:
            await asyncio.wait_for(run.run(), SECONDS * (len(scope.targets) + len(scope.served)))
        except (*TROUBLE, TimeoutError) as error:
            run.doubts |= dict.fromkeys(run.probes, str(error) or "the drill ran out of time")
    findings = list(map(run.finding, run.probes))
    return DrillFinished(
        held=all(finding.result == "held" for finding in findings),
        images=run.images,
        seconds=round(time.monotonic() - began, 2),
        findings=findings,
    )
