"""One node, as the controller sees it: a seat for trials, and all that those trials may ask of the controller."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from orchestrator.campaign.ledger import Ledger
from orchestrator.cluster.line import Line
from orchestrator.errors import EngineError, StreamLost
from orchestrator.journal.events import Event, NodeDropped
from orchestrator.remote.connections import Connection
from orchestrator.trial.spec import TrialSpec

if TYPE_CHECKING:
    from orchestrator.gateway.door import Door

Pieces = Callable[[tuple[str, ...], int], Awaitable[bytes]]


class FarConnection:
    def __init__(self, line: Line, number: int) -> None:
        self._line, self._number = line, number

    async def read(self) -> bytes:
        return bytes(await self._line.ask("read", self._number))

    async def write(self, data: bytes) -> None:
        await self._line.ask("write", self._number, data)

    def close(self) -> None:
        self._line.tell("hang_up", self._number)


class FarListener:
    """Stands where a door expects its container's stream."""

    def __init__(self, door: "Door") -> None:
        self.door = door
        door.attach(self)

    def listen(self, port: int, accept: Callable[[Connection], None]) -> None:
        self.accept = accept


class Services:
    """What a node may call on the controller, over the line."""

    def __init__(self, ledger: Ledger, piece: Pieces, say: Callable[[str], None]) -> None:
        self.line = Line(self)
        self.fetch, self.store, self.append, self.note = ledger.fetch, ledger.store, ledger.append, ledger.note
        self.piece, self.say = piece, say
        self.listeners: dict[str, FarListener] = {}

    def connected(self, trial_id: str, number: int) -> None:
        connection = FarConnection(self.line, number)
        if listener := self.listeners.get(trial_id):
            listener.accept(connection)
        else:
            connection.close()

    def shut(self, trial_id: str) -> None:
        self.listeners[trial_id].door.shut()

    async def close_door(self, trial_id: str) -> tuple[object, ...]:
        door = self.listeners[trial_id].door
        await door.close()
        return door.stop, door.outage, door.remark


class Member:
    def __init__(self, node: str, services: Services, note: Callable[[Event], None]) -> None:
        self.node, self.line, self.engine = node, services.line, dict[str, str]()
        self._services, self._note = services, note

    @property
    def lost(self) -> bool:
        return bool(self.line.lost)

    def drop(self, reason: str) -> None:
        """From here on nothing that it says is heard, so a trial that was given up cannot spend or report."""
        if not self.lost:
            self.line.close(reason)
            for listener in self._services.listeners.values():
                listener.door.shut()
            self._note(NodeDropped(node=self.node, detail=reason[-1000:]))

    def machine(self) -> dict[str, Any]:
        return {"host": self.engine.get("Name")}

    async def check(self) -> None:
        """The node has checked its own Engine, and its loss does not end the sitting."""

    async def run(self, spec: TrialSpec, door: "Door | None") -> dict[str, Any]:
        if not door:
            return await self._send(spec, None)
        trial_id = spec.trial.trial_id
        self._services.listeners[trial_id] = FarListener(door)
        stopped = asyncio.create_task(door.stopped.wait())
        stopped.add_done_callback(lambda _: self.line.tell("halt", trial_id))
        try:
            return await self._send(spec, door.env)
        finally:
            stopped.cancel()
            del self._services.listeners[trial_id]
            await door.close()  # a node that is lost has not

    async def _send(self, spec: TrialSpec, door_env: dict[str, str] | None) -> dict[str, Any]:
        result = self.line.ask("run", spec, door_env)
        try:
            return dict(await asyncio.shield(result))
        except asyncio.CancelledError:
            self.line.tell("cancel", spec.trial.trial_id)
            with suppress(Exception):  # its last output comes first
                await result
            raise
        except EngineError as error:
            self.drop(str(error))
        except StreamLost:
            if not self.lost:
                raise
        return {"cause": "node_lost", "detail": f"node {self.node} was lost: {self.line.lost}"[:4000]}
