"""Which fault is due next in a trial, and the record of each that has fired."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from orchestrator.errors import StreamLost
from orchestrator.journal.events import Event, FaultFired
from orchestrator.plan.plan import Transfer
from orchestrator.remote.protocols import Move
from orchestrator.sandbox.container import Container

NETWORK = ("before_request", "during_transfer", "before_acknowledgement")
LOCAL = ("local_interruption", "disk_full", "permission_denied")
SABOTAGE_SECONDS = 30


class Faults:
    def __init__(self, trial_id: str, fault: str, strikes: Transfer, note: Callable[[Event], None]) -> None:
        self._trial_id, self._fault, self._strikes, self._note = trial_id, fault, strikes, note
        self._planned = {"none": (), "repeated": NETWORK}.get(fault, [fault])
        self.left = deque(self._planned)

    @property
    def fired(self) -> bool | None:
        return None if self._fault == "none" else len(self.left) < len(self._planned)

    def due(self, move: Move | None) -> str | None:
        """Only an upload has an acknowledgement to lose. The other faults strike where the task says."""
        fault = self.left[0] if self.left else None
        if fault == "before_acknowledgement":
            return fault if move == "upload" else None
        return fault if ("upload" if move == "staging" else move) == self._strikes else None

    def fire(self, fault: str, where: str) -> None:
        self.left.popleft()
        self._note(FaultFired(trial_id=self._trial_id, fault=fault, where=where))

    async def sabotage(self, fault: str, client: Container, where: str) -> None:
        """Returns once the fault is in force. It has not fired if no process of the VCS was there to meet it."""
        stdio, stderr = client.spawn(["", "images.saboteur", fault], "/", {}, aside=True)
        stderr.close()
        with suppress(StreamLost, TimeoutError):
            if await asyncio.wait_for(stdio.read_line(16), SABOTAGE_SECONDS) == b"in force\n":
                self.fire(fault, where)
        stdio.close()
