"""Runs the user's own command in the checkout."""

from orchestrator.agents import Briefing, Launch, claim_by_status
from orchestrator.plan.manifest import Agent

SCRIPTED = False
REQUIRED = {"command"}
OPTIONAL = {"provider", "model", "other_models", "args"}
CLI = None
claim = claim_by_status


def launch(agent: Agent, briefing: Briefing) -> Launch:
    return Launch([*(agent.command or []), *agent.args], {"TRIAL_MODEL": agent.model} if agent.model else {})
