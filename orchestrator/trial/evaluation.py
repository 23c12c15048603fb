"""A trial's last phase: archiving and judging what a stopped agent left."""

import asyncio
import signal
from functools import partial

from orchestrator.errors import EngineError, ProcessFailed, StreamLost
from orchestrator.sandbox.policy import APART
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Workspace
from orchestrator.tasks.evaluator import Evaluator
from orchestrator.trial.outcome import Observed
from orchestrator.trial.spec import STOP_SECONDS, Controller, TrialSpec
from orchestrator.trial.tester import run_test


class Evaluation:
    def __init__(self, spec: TrialSpec, controller: Controller, workspace: Workspace, site: Site) -> None:
        self.spec, self.controller, self.workspace, self.site = spec, controller, workspace, site
        self.reader = workspace.containers["evaluator"]
        self.evaluator = Evaluator(self.reader, spec.trial.subject, spec.limits)

    async def ready(self) -> None:
        await self.evaluator.ready()

    async def run(self, seen: Observed, known_parts: list[str]) -> None:
        spec, controller = self.spec, self.controller
        try:
            async with asyncio.timeout(spec.limits.evaluation_seconds):
                archive = self.evaluator.archive
                apart = [role for role in APART if role in self.workspace.containers]
                others = {role: await archive("archive", controller, [], f"/{role}") for role in apart}
                state = await archive("judge", controller, known_parts, others=others, witnessed=seen.witnessed)
                seen.measured["state"] = state
                contract = await controller.fetch(spec.fixture.contract)
                seen.verdict, text = await self.evaluator.judge(contract, partial(run_test, spec, self.site))
                await controller.append(spec.trial.trial_id, "verdict.json", text)
        except EngineError as error:
            seen.evaluation_fault = "engine_error", str(error)
        except (ProcessFailed, StreamLost, TimeoutError) as error:
            seen.evaluation_fault = await self.explain(error)

    async def explain(self, error: Exception) -> tuple[str, str]:
        """The evaluator read this task's fixture within its limits, so what exceeds them is the agent's."""
        try:
            async with asyncio.timeout(STOP_SECONDS):
                ending = await self.reader.stop()
                evidence = await self.workspace.interference(self.reader)
        except (EngineError, TimeoutError) as failure:
            return "engine_error", str(failure) or "the Engine did not confirm in time that the evaluator stopped"
        if evidence:
            return "engine_error", evidence
        # Under cgroup v2, the Engine can miss that a kill was for memory. Nothing else in there sends one.
        killed = ending.oom_killed or (isinstance(error, ProcessFailed) and error.status == -signal.SIGKILL)
        if killed or isinstance(error, TimeoutError):
            limit = "memory" if killed else "time"
            return "repository_too_large", f"the workspace could not be read within the evaluator's {limit} limit"
        if isinstance(error, ProcessFailed) and -error.status in (signal.SIGSEGV, signal.SIGBUS):
            return "repository_corrupt", "reading the repository crashed a reader's native library"
        return "evaluator_error", str(error)
