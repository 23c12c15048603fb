"""Runs the user's own command in the checkout."""

from orchestrator.agents import Briefing, Launch
from orchestrator.plan.manifest import Agent

SCRIPTED = False
REQUIRED = {"command"}
OPTIONAL = {"provider", "model", "other_models"}
CLI = None


def launch(agent: Agent, briefing: Briefing) -> Launch:
    return Launch(agent.command or [], {"TRIAL_MODEL": agent.model} if agent.model else {})
