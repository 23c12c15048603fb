"""The server's part in a trial: started before the agent, and restarted and stopped before anything is read."""

import asyncio
from contextlib import suppress

from oracles.records import Witnessed
from orchestrator.errors import ProcessFailed, StreamLost
from orchestrator.plan.plan import Remote
from orchestrator.remote.faults import Faults
from orchestrator.remote.relay import Relay
from orchestrator.remote.server import Server
from orchestrator.sandbox.workspace import Workspace
from orchestrator.tasks.states import load_state, restore
from orchestrator.trial.outcome import Observed
from orchestrator.trial.spec import STOP_SECONDS, Controller, TrialSpec
from orchestrator.trial.tester import require_no_engine_fault


class Hosting:
    def __init__(self, spec: TrialSpec, remote: Remote, controller: Controller, workspace: Workspace) -> None:
        self._branch, self._controller, self._workspace = remote.branch, controller, workspace
        self._faults = Faults(spec.trial.trial_id, spec.trial.fault, remote.strikes, controller.note)
        self.server = Server(workspace.containers["server"], spec.trial.subject, spec.subject)
        self.relay = Relay(self.server, remote.branch, spec.network, self._faults)
        self._restarting: asyncio.Future[str | None] | None = None

    async def start(self, state: str) -> None:
        await restore(self.server.container, self._controller, await load_state(self._controller, state), "", {})
        self.relay.saw(await self.server.start())

    def wind_down(self) -> asyncio.Future[str | None]:
        """Once the last agent's process has ended. The restart need not wait for its container to stop."""
        self._restarting = self._restarting or asyncio.ensure_future(self._restart())
        return self._restarting

    async def _restart(self) -> str | None:
        await self.relay.close()
        with suppress(ProcessFailed, StreamLost, TimeoutError):
            return (await asyncio.wait_for(self.server.restart(), STOP_SECONDS)).get(self._branch)
        return None

    async def close(self, seen: Observed) -> None:
        await self.relay.close()
        seen.faults_left = list(self._faults.left)
        seen.measured.update(fault_fired=self._faults.fired, traffic=self.relay.traffic.model_dump())

    async def restart_and_stop(self) -> Witnessed:
        """A server that does not come back is the agent's doing, unless the Engine says otherwise."""
        container, served = self.server.container, await self.wind_down()
        async with asyncio.timeout(STOP_SECONDS):
            if not served or container.link.lost:
                await require_no_engine_fault(self._workspace, container)
            await container.stop()
        self._workspace.release(container)
        return Witnessed(served, tuple(self.relay.seen))
