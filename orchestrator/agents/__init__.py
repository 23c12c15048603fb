"""Agent kinds. Each is a module here, named after the kind, that has what `Kind` lists."""

import importlib
import json
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

from orchestrator.errors import Refusal
from orchestrator.gateway.dialects import DIALECTS
from orchestrator.plan.case import Claim
from orchestrator.plan.manifest import Agent
from orchestrator.plan.providers import Provider
from orchestrator.plan.records import suggest

COMMON = {"kind", "name", "env", "files", "image", "dockerfile"}
MAX_SETTINGS_BYTES = 120_000
EXIT_STOPPED = 75  # EX_TEMPFAIL. Shells and interpreters use 2 for mistakes of their own
KIT = "/opt/trialyard/cli"


@dataclass(frozen=True)
class Briefing:
    prompt: str
    verbs: str
    facts: dict[str, str]
    solution: str | None  # only for a kind that is scripted
    gateway: Mapping[str, str]  # the variables that lead to it, if the agent has a provider


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cli:
    """A program that its maker publishes as a Python package. It is installed in KIT."""

    pins: str  # a requirement on each line, its own first. Nothing else is installed
    check: list[str]  # a command that fails if it cannot run in an image
    apis: set[str]
    first_request_bytes: int
    read_tokens: Callable[[Any], int]  # its own total, from the JSON on its last line of output
    python: bool = False
    own_calls: tuple[str, ...] = ()  # settings that it gives Git when it calls it by itself, and not for the model

    @property
    def version(self) -> str:
        return self.pins.split()[0]

    def reported_tokens(self, output: bytes) -> int | None:
        with suppress(ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
            tokens = self.read_tokens(last_record(output))
            return tokens if 0 <= tokens < 1 << 53 else None
        return None


class Kind(Protocol):
    SCRIPTED: bool  # gets the task's solution, so its results say nothing about any agent
    REQUIRED: set[str]  # keys of the manifest's table, beside the common ones
    OPTIONAL: set[str]
    CLI: Cli | None

    def launch(self, agent: Agent, briefing: Briefing) -> Launch: ...
    def claim(self, status: int, output: bytes) -> Claim: ...  # from the end of its standard output


def last_record(output: bytes) -> dict[str, Any]:
    """The JSON object on the last line, or an empty one."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(output.strip().rpartition(b"\n")[2]), dict):
            return record
    return {}


def claim_by_status(status: int, output: bytes) -> Claim:
    said = f"it was killed by signal {-status}" if status < 0 else f"it exited {status}"
    return Claim(state="stopped" if status == EXIT_STOPPED else "incomplete" if status else "complete", status=said)


def claim_of_cli(status: int, word: object, done: bool) -> Claim:
    """A CLI can exit 0 when it has given up, so both its status and its last record must say that it is done."""
    said = f"it exited {status} after {ascii(word)[:200] if word else 'no final record'}"
    return Claim(state="complete" if done and not status else "incomplete", status=said)


def find_kind(name: str) -> Kind:
    names = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise Refusal(f"there is no agent kind {name}; {suggest(name, names)}")
    return cast(Kind, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))


def check_agent(agent: Agent, providers: Mapping[str, Provider]) -> None:
    kind, given = find_kind(agent.kind), set(agent.model_dump(exclude_defaults=True))
    if missing := kind.REQUIRED - given:
        raise Refusal(f"a {agent.kind} agent needs `{min(missing)}`; add it to its [[agents]] table")
    if extra := given - COMMON - kind.REQUIRED - kind.OPTIONAL:
        raise Refusal(f"a {agent.kind} agent does not use `{min(extra)}`; remove it from its [[agents]] table")
    if kind.CLI and providers[str(agent.provider)].api not in kind.CLI.apis:
        raise Refusal(f'a {agent.kind} agent needs a provider with api = "{min(kind.CLI.apis)}"; name such a one')
    for path in (dialect.path for dialect in DIALECTS if agent.provider):
        if providers[str(agent.provider)].base_url.endswith(path):
            raise Refusal(f"take {path} off the base_url of [providers.{agent.provider}]; the gateway adds it")
    if len(agent.model_dump_json().encode()) > MAX_SETTINGS_BYTES:
        raise Refusal(f"an agent's settings are over {MAX_SETTINGS_BYTES} bytes; move the bulk to its `files`")
