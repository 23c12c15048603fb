"""mini-swe-agent, on a Python of its own."""

from pathlib import Path
from typing import Any

from orchestrator.agents import KIT, Briefing, Cli, Launch, claim_of_cli, last_record
from orchestrator.plan.case import Claim
from orchestrator.plan.manifest import Agent

SCRIPTED = False
REQUIRED = {"provider", "model"}
OPTIONAL = {"other_models", "effort", "args"}
PYTHON = [f"{KIT}/bin/python3", "-IB", "-X", "utf8", "-c"]
# It writes its own counts and its ending only to its trajectory, so they are printed after it.
MAIN = """
import json
from minisweagent.run.mini import app
try:
    app(prog_name="mini")
finally:
    trajectory = json.load(open("/tmp/trajectory.json"))
    messages = trajectory["messages"]
    replies = [message.get("extra", {}).get("response") or message for message in messages]
    tokens = sum((reply.get("usage") or {}).get("total_tokens", 0) for reply in replies)
    print("\\n" + json.dumps({"tokens": tokens, "exit_status": trajectory["info"].get("exit_status")}))
"""
ENV = {
    "MSWEA_CONFIGURED": "true",
    "MSWEA_SILENT_STARTUP": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",  # the gateway keeps the accounts
    "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",  # and it retries
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


def reported_tokens(last: Any) -> int:
    return int(last["tokens"])


PINS = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8")
CLI = Cli(PINS, [*PYTHON, "import minisweagent.run.mini"], {"openai", "anthropic"}, 3500, reported_tokens, python=True)


def launch(agent: Agent, briefing: Briefing) -> Launch:
    api = "openai" if "OPENAI_BASE_URL" in briefing.gateway else "anthropic"
    options = ["--yolo", "--exit-immediately", "--cost-limit=0", "--output=/tmp/trajectory.json", "--config=mini.yaml"]
    options += [f"--config=model.model_kwargs.reasoning_effort={agent.effort}"] if agent.effort else []
    return Launch(
        [*PYTHON, MAIN, *options, f"--model={api}/{agent.model}", *agent.args, f"--task={briefing.prompt}"], ENV
    )


def claim(status: int, output: bytes) -> Claim:
    word = last_record(output).get("exit_status")
    return claim_of_cli(status, word, word == "Submitted")
