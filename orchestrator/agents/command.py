"""Runs the user's own command in the checkout."""

from orchestrator.agents import Briefing, Launch
from orchestrator.plan.manifest import Agent

SCRIPTED = False
REQUIRED = {"command"}
OPTIONAL = {"model"}


def launch(agent: Agent, briefing: Briefing) -> Launch:
    return Launch(agent.command or [])
