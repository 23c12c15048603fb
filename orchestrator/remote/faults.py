"""Which fault is due next in a trial, and the record of each that has fired."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from orchestrator.errors import StreamLost
from orchestrator.journal.events import Event, FaultFired
from orchestrator.plan.plan import Transfer
from orchestrator.sandbox.container import Container

NETWORK = ("before_request", "during_transfer", "before_acknowledgement")
LOCAL = ("local_interruption", "disk_full", "permission_denied")
SABOTAGE_SECONDS = 30


class Faults:
    def __init__(self, trial_id: str, fault: str, strikes: Transfer, note: Callable[[Event], None]) -> None:
        self._trial_id, self._fault, self._strikes, self._note = trial_id, fault, strikes, note
        self._left = deque({"none": (), "repeated": NETWORK}.get(fault, [fault]))

    @property
    def fired(self) -> bool | None:
        """Whether all of them did."""
        return None if self._fault == "none" else not self._left

    def due(self, transfer: Transfer | None) -> str | None:
        """Only an upload has an acknowledgement to lose. The other faults strike where the task says."""
        fault = self._left[0] if self._left else None
        return fault if transfer == ("upload" if fault == "before_acknowledgement" else self._strikes) else None

    def fire(self, fault: str, where: str) -> None:
        self._left.popleft()
        self._note(FaultFired(trial_id=self._trial_id, fault=fault, where=where))

    async def sabotage(self, fault: str, client: Container, where: str) -> None:
        """Returns once the fault is in force. It has not fired if no process of the VCS was there to meet it."""
        stdio, stderr = client.spawn(["", "images.saboteur", fault], "/", {}, aside=True)
        stderr.close()
        with suppress(StreamLost, TimeoutError):
            if await asyncio.wait_for(stdio.read_line(16), SABOTAGE_SECONDS) == b"in force\n":
                self.fire(fault, where)
        stdio.close()
