"""Agent kinds. Each is a module here, named after the kind, that has what `Kind` lists."""

import importlib
import pkgutil
from dataclasses import dataclass, field
from typing import Protocol, cast

from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Agent
from orchestrator.plan.records import suggest

COMMON = {"kind", "name", "env", "files", "image", "dockerfile"}
MAX_SETTINGS_BYTES = 120_000


@dataclass(frozen=True)
class Briefing:
    prompt: str
    verbs: str
    facts: dict[str, str]
    solution: str | None  # only for a kind that is scripted


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)


class Kind(Protocol):
    SCRIPTED: bool  # gets the task's solution, so its results say nothing about any agent
    REQUIRED: set[str]  # keys of the manifest's table, beside the common ones
    OPTIONAL: set[str]

    def launch(self, agent: Agent, briefing: Briefing) -> Launch: ...


def find_kind(name: str) -> Kind:
    names = [module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__)]
    if name not in names:
        raise Refusal(f"there is no agent kind {name}; {suggest(name, names)}")
    return cast(Kind, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))


def check_agent(agent: Agent) -> None:
    kind, given = find_kind(agent.kind), set(agent.model_dump(exclude_defaults=True))
    if missing := kind.REQUIRED - given:
        raise Refusal(f"a {agent.kind} agent needs `{min(missing)}`; add it to its [[agents]] table")
    if extra := given - COMMON - kind.REQUIRED - kind.OPTIONAL:
        raise Refusal(f"a {agent.kind} agent does not use `{min(extra)}`; remove it from its [[agents]] table")
    if len(agent.model_dump_json().encode()) > MAX_SETTINGS_BYTES:
        raise Refusal(f"an agent's settings are over {MAX_SETTINGS_BYTES} bytes; move the bulk to its `files`")
