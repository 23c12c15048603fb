"""A runner that speaks the TaskRun contract, driven by images/taskrun.py."""

import json

from orchestrator.agents import Briefing, Launch, last_record
from orchestrator.plan.case import Claim
from orchestrator.plan.manifest import Agent
from orchestrator.sandbox.policy import PYTHON
from orchestrator.sandbox.recipes import IMAGES

SCRIPTED = False
REQUIRED = {"command"}
OPTIONAL = {"provider", "model", "other_models", "args"}
CLI = None
MAX_CALLS = 87  # a start, the plan gate's three, and twice over a status and 20 advances with theirs, with one to spare
MAX_USAGE_TABLES = 100  # which bounds its depth too, as the journal's reader needs


def launch(agent: Agent, briefing: Briefing) -> Launch:
    driver = (IMAGES / "taskrun.py").read_text(encoding="utf-8")
    argv = [*PYTHON, "-c", driver, json.dumps(agent.command), json.dumps(agent.args)]
    return Launch(argv, {"TRIAL_MODEL": agent.model} if agent.model else {})


def claim(status: int, output: bytes) -> Claim:
    try:
        record = last_record(output)
        usage = json.dumps(record.get("usage"))
        if "NaN" in usage or "Infinity" in usage or sum(map(usage.count, "[{")) > MAX_USAGE_TABLES:
            record["usage"] = None
        said = Claim.model_validate_json(json.dumps(record))
    except (ValueError, RecursionError):
        said = None
    if status or not said:
        return Claim(state="error", status=f"its driver ended with status {status}, and no claim")
    return said
