"""A Ray cluster as a sitting's venue. Ray says which nodes there are, and places each block on one."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util import placement_group, placement_group_table, remove_placement_group

from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import HARNESS
from orchestrator.campaign.venue import NoSeat, Occasion, Seat, Venue
from orchestrator.checks.launch import scope_of
from orchestrator.cluster.head import Head
from orchestrator.cluster.line import BEAT_SECONDS, FarError
from orchestrator.cluster.member import Member, Services
from orchestrator.cluster.node import Node, Orders
from orchestrator.cluster.shipping import Archives
from orchestrator.cluster.wiring import NODE_ID, carry, resources
from orchestrator.errors import Refusal, StreamLost
from orchestrator.journal.events import LeftoversRemoved, NodeChecked
from orchestrator.plan.schedule import Trial
from orchestrator.trial.spec import TrialSpec

UNFIT = (Refusal, StreamLost, FarError)
PATIENCE_SECONDS = 10


class Pool:
    whole_blocks = True

    def __init__(self, occasion: Occasion, host: Host, make_node: Callable[[], Node], scratch: Path) -> None:
        campaign = occasion.campaign
        self._occasion, self._make_node, self._plan = occasion, make_node, campaign.plan
        self._say, self._head = occasion.tell, Head(self._drop_all)
        self._archives, self._note = Archives(host.engine, scratch), occasion.ledger.note
        # The controller's own drill has looked for the keys in these images. A node's drill is given none.
        scope = replace(scope_of(self._plan, host, occasion.owner, None), keys=[])
        folder = str(campaign.folder.resolve())
        self._orders = Orders(self._plan.image_ids, scope, folder, self._plan.manifest.parallel)
        self._homes = {each.trial.block: each.node for each in campaign.state.attempts.values() if each.node}
        self._nodes: dict[str, dict[str, Any]] = {}  # these four by Ray's id for the node
        self._members: dict[str, Member] = {}
        self._meetings: dict[str, asyncio.Task[None]] = {}
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._background: list[asyncio.Task[None]] = []

    async def open(self) -> None:
        """Nodes that have worked for this campaign may hold leftovers, even if they get no trial now."""
        await self._refresh()
        self._background.append(asyncio.create_task(self._follow()))
        waiting = "Waiting for Ray to find room for a trial; other jobs may be using the cluster"
        self._quiet = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._say, waiting)
        used = set(self._homes.values())
        for node_id, node in self._nodes.items():
            if node["Alive"] and node["NodeName"] in used:
                self._member(node_id)

    async def close(self) -> None:
        async def leave(node_id: str, member: Member) -> None:
            try:
                await self._meetings[node_id]
                await member.line.ask("leave")
            except UNFIT as error:
                member.drop(str(error))
            member.line.close("the sitting has ended")

        self._quiet.cancel()
        for check in self._checks.values():
            check.cancel()
        try:
            await asyncio.gather(*(leave(*each) for each in self._members.items()))
        finally:
            for task in self._background:
                task.cancel()
            await asyncio.gather(*self._background, return_exceptions=True)

    @asynccontextmanager
    async def seat(self, trials: Sequence[Trial]) -> AsyncIterator[Seat | None]:
        block, need = trials[0].block, resources(TrialSpec.of(self._plan, trial).layout for trial in trials)
        allowed = self._allowed(block, need)
        selector = [{NODE_ID: allowed}]
        group = await self._head.ask(lambda: placement_group([need], bundle_label_selector=selector))
        placed, member = asyncio.wrap_future((await self._head.ask(group.ready)).future()), None
        try:
            if await self._until(placed, block, need, allowed):
                self._quiet.cancel()
                node_id = (await self._head.ask(partial(placement_group_table, group)))["bundles_to_node_id"][0]
                member = await self._admit(node_id, block, need, allowed)
            if member:
                self._homes[block] = member.node
            yield member
        finally:
            placed.cancel()
            with suppress(NoSeat):
                await self._head.ask(partial(remove_placement_group, group))

    def _allowed(self, block: str, need: dict[str, float]) -> str:
        """The node that the block began on if it can be had, and else any but those dropped: a new one too."""
        self._head.require()
        dropped = sorted(node_id for node_id, member in self._members.items() if member.lost)
        fitting = {
            node_id: node["NodeName"]
            for node_id, node in self._nodes.items()
            if node["Alive"]
            and node_id not in dropped
            and all(node["Resources"].get(name, 0) >= amount for name, amount in need.items())
        }
        if not fitting:
            raise NoSeat(
                f"no usable node of the cluster has the {need['CPU']:g} CPUs and {need['memory'] / 2**20:.0f} MiB "
                "that a trial needs. Add or mend one, then resume."
            )
        if home := sorted(node_id for node_id, name in fitting.items() if name == self._homes.get(block)):
            return f"in({','.join(home)})"
        return f"!in({','.join(dropped) or 'none'})"

    async def _until(self, future: asyncio.Future[Any], block: str, need: dict[str, float], allowed: str) -> bool:
        """False if the sitting stops first, or the choice of nodes changes."""
        while not future.done() and self._occasion.going_on() and self._allowed(block, need) == allowed:
            await asyncio.wait([future], timeout=BEAT_SECONDS)
        if future.done() and isinstance(error := future.exception(), RayError):
            raise NoSeat(f"Ray could not place a trial ({type(error).__name__}). Check the cluster, then resume.")
        if future.done():
            future.result()
        return future.done()

    async def _admit(self, node_id: str, block: str, need: dict[str, float], allowed: str) -> Member | None:
        if node_id not in self._nodes:
            await self._refresh()
        if node_id not in self._nodes:  # it has died already, and Ray is looking for another
            return None
        member = self._member(node_id)
        if node_id not in self._checks:
            self._checks[node_id] = asyncio.create_task(self._check(node_id, member))
        return member if await self._until(self._checks[node_id], block, need, allowed) and not member.lost else None

    def _member(self, node_id: str) -> Member:
        if node_id not in self._members:
            name = self._nodes[node_id]["NodeName"]
            services = Services(
                self._occasion.ledger, self._archives.piece, lambda text: self._say(f"Node {name}: {text}")
            )
            member = self._members[node_id] = Member(name, services, self._note)
            self._background.append(asyncio.create_task(carry(self._head, member, node_id, self._make_node)))
            self._meetings[node_id] = asyncio.create_task(self._meet(member))
        return self._members[node_id]

    async def _meet(self, member: Member) -> None:
        try:
            engine = await member.line.ask("meet", self._plan.sources[HARNESS])
            for other in self._members.values():
                if other.engine == engine and not other.lost:  # each would sweep away the other's containers
                    raise Refusal(f"it shares its Docker Engine with node {other.node}; give each node its own")
            member.engine = engine
            if names := await member.line.ask("sweep", self._occasion.owner):
                self._note(LeftoversRemoved(names=names))
        except UNFIT as error:
            member.drop(str(error))

    async def _check(self, node_id: str, member: Member) -> None:
        try:
            await asyncio.shield(self._meetings[node_id])
            sent, drill = await member.line.ask("prepare", self._orders)
            self._note(NodeChecked(node=member.node, engine=member.engine, images_sent=sent, drill=drill))
            if not drill.held:
                problems = (f"{f.probe} {f.result}: {f.detail:.200}" for f in drill.findings if f.result != "held")
                raise Refusal(f"the containment drill did not hold: {next(problems)}")
        except UNFIT as error:
            member.drop(str(error))

    async def _refresh(self) -> None:
        with suppress(NoSeat):  # which the next seat raises
            self._nodes = {node["NodeID"]: node for node in await self._head.ask(ray.nodes)}

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(2 * BEAT_SECONDS)
            await self._refresh()

    def _drop_all(self, reason: str) -> None:
        for member in self._members.values():
            member.drop(reason)


@asynccontextmanager
async def pool(host: Host, make_node: Callable[[], Node], occasion: Occasion) -> AsyncIterator[Venue]:
    with tempfile.TemporaryDirectory(prefix="trialyard-") as scratch:
        venue = Pool(occasion, host, make_node, Path(scratch))
        await venue.open()
        try:
            yield venue
        finally:
            await venue.close()
