"""Runs the task's reference solution with the real VCS, and then its `after` line."""

from orchestrator.agents import Briefing, Launch, claim_by_status
from orchestrator.plan.manifest import Agent
from orchestrator.sandbox.policy import BIN

SCRIPTED = True
REQUIRED: set[str] = set()
OPTIONAL = {"after"}
CLI = None
claim = claim_by_status


def launch(agent: Agent, briefing: Briefing) -> Launch:
    script = f'{briefing.verbs}\n(set -e; eval "$1")\nstatus=$?\n[ $status = 0 ] || exit $status\neval "$2"'
    return Launch([f"{BIN}/sh", "-c", script, "mock", briefing.solution or "", agent.after or ""], briefing.facts)
