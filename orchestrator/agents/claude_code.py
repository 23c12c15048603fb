"""Anthropic's Claude Code, as its Agent SDK carries it."""

from typing import Any

from orchestrator.agents import KIT, Briefing, Cli, Launch, claim_of_cli, last_record
from orchestrator.plan.case import Claim
from orchestrator.plan.manifest import Agent
from orchestrator.sandbox.policy import BIN

SCRIPTED = False
REQUIRED = {"provider", "model"}
OPTIONAL = {"other_models", "effort", "args"}
PROGRAM = f"{KIT}/claude_agent_sdk/_bundled/claude"
FLAGS = """--print --output-format=stream-json --verbose --dangerously-skip-permissions --strict-mcp-config
    --disallowedTools=WebSearch,WebFetch --setting-sources="""
OFF = """CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER DISABLE_ERROR_REPORTING
    CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL CLAUDE_CODE_DISABLE_INLINE_SHELL_RM_PROMPT
    CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS"""  # the last, or under Git alone the model is given the status and advice
# With an empty pipe for input, it often idles for 1.6 s at its start, unless a call to Git wakes it.
NO_INPUT = [f"{BIN}/sh", "-c", 'exec "$0" "$@" </dev/null']
COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
OWN = ("safe.bareRepository=explicit", "protocol.ext.allow=never")  # on 20 or so calls in a short trial


def reported_tokens(last: Any) -> int:
    """`modelUsage` has its side calls too, and `usage` does not."""
    return sum(int(usage[name]) for usage in last["modelUsage"].values() for name in COUNTS)


CLI = Cli("claude-agent-sdk==0.2.205", [PROGRAM, "--version"], {"anthropic"}, 51_000, reported_tokens, own_calls=OWN)


def launch(agent: Agent, briefing: Briefing) -> Launch:
    env = dict.fromkeys(OFF.split(), "1") | {"CLAUDE_CODE_MAX_RETRIES": "2"}
    if not agent.other_models:  # or its sub-agents would ask for models that the gateway denies
        env |= {f"ANTHROPIC_DEFAULT_{size}_MODEL": str(agent.model) for size in ("HAIKU", "SONNET", "OPUS")}
    options = [f"--model={agent.model}", *([f"--effort={agent.effort}"] if agent.effort else []), *agent.args]
    return Launch([*NO_INPUT, PROGRAM, *FLAGS.split(), *options, "--", briefing.prompt], env)


def claim(status: int, output: bytes) -> Claim:
    """Its subtype is `success` after a failure of the API too."""
    last = last_record(output)
    done = (last.get("type"), last.get("subtype"), last.get("is_error")) == ("result", "success", False)
    return claim_of_cli(status, last.get("terminal_reason") or last.get("subtype"), done)
