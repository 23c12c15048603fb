"""OpenAI's Codex CLI."""

from typing import Any

from orchestrator.agents import KIT, Briefing, Cli, Launch, claim_of_cli, last_record
from orchestrator.plan.case import Claim
from orchestrator.plan.manifest import Agent

SCRIPTED = False
REQUIRED = {"provider", "model"}
OPTIONAL = {"other_models", "effort", "args"}
PROGRAM = f"{KIT}/codex_cli_bin/bin/codex"
# Sub-agents are off: they talk in ciphertext that the gateway has not seen made, and so cannot bound.
SETTINGS = """model_provider=trial web_search=disabled check_for_update_on_startup=false analytics.enabled=false
    feedback.enabled=false otel.metrics_exporter="none" features.plugins=false features.apps=false
    features.unbounded_connection_retries=false agents.enabled=false"""
OWN = ("safe.bareRepository=explicit",)  # it asks Git about the checkout a dozen times, and some of that fails


def reported_tokens(last: Any) -> int:
    return int(last["usage"]["input_tokens"] + last["usage"]["output_tokens"])


CLI = Cli("openai-codex-cli-bin==0.173.0", [PROGRAM, "--version"], {"openai"}, 60_000, reported_tokens, own_calls=OWN)


def launch(agent: Agent, briefing: Briefing) -> Launch:
    # The gateway retries a request, but only the client can start a cut stream again.
    provider = f'name="trial",base_url="{briefing.gateway["OPENAI_BASE_URL"]}",env_key="OPENAI_API_KEY"'
    provider += ',wire_api="responses",request_max_retries=0,stream_max_retries=2'
    settings = [*SETTINGS.split(), f"model_providers.trial={{{provider}}}"]
    settings += [f"model_reasoning_effort={agent.effort}"] if agent.effort else []
    flags = ["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", f"--model={agent.model}"]
    return Launch(
        [PROGRAM, "exec", *flags, *(f"--config={each}" for each in settings), *agent.args, "--", briefing.prompt]
    )


def claim(status: int, output: bytes) -> Claim:
    word = last_record(output).get("type")
    return claim_of_cli(status, word, word == "turn.completed")
