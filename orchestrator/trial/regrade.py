"""Evaluates an archived workspace again. No agent runs, and neither does the VCS."""

import asyncio
from typing import Any

from oracles.records import INVARIANTS
from orchestrator.errors import ProcessFailed, StreamLost
from orchestrator.sandbox.site import Site
from orchestrator.tasks.states import load_state, restore
from orchestrator.trial.evaluation import Evaluation
from orchestrator.trial.outcome import Observed, summarise
from orchestrator.trial.spec import Controller, TrialSpec

KEPT = ("cause", "detail", "completed", "preserved", *INVARIANTS)


async def regrade_state(spec: TrialSpec, state: str, controller: Controller, site: Site) -> dict[str, Any]:
    seen, stored = Observed(), await load_state(controller, state)
    async with site.workspace(spec.layout) as workspace:
        try:
            async with asyncio.timeout(spec.limits.setup_seconds):
                await workspace.ready()
                evaluation = Evaluation(spec, controller, workspace, site)
                for role, container in workspace.containers.items():
                    if role != "evaluator":
                        held = await load_state(controller, stored.others.get(role, state))
                        await restore(container, controller, held, "", {})
                        await container.stop()
                await evaluation.ready()
        except (ProcessFailed, StreamLost, TimeoutError) as error:
            seen.fault = "setup_failed", str(error) or "restoring the workspace took too long"
        else:
            seen.witnessed = stored.witnessed
            await evaluation.run(seen, stored.parts)
    fields = {name: value for name, value in summarise(seen).items() if name in KEPT}
    return {**fields, "omitted_paths": stored.omitted.count}
