"""Decides a scripted model's next move from the request alone, so that any number of trials can share it."""

import json
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from orchestrator.agents import Briefing, mock
from orchestrator.campaign.folder import PLAN, Campaign, require_plan
from orchestrator.plan.manifest import Agent

RESULTS = ("tool_result", "function_call_output", "custom_tool_call_output")
MINI_DONE = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"  # mini-swe-agent ends only by echoing this


@dataclass(frozen=True)
class Move:
    turn: int
    tool: str | None = None  # with none, the model says that it is done
    arguments: dict[str, Any] | str = ""  # text, for a tool that takes no JSON


def nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes(inner)


@lru_cache(1)
def read_solutions(folder: Path, planned_at: int) -> dict[str, str]:
    """A line of shell for each prompt. `planned_at` only tells the cache when the folder has been planned anew."""
    campaign, found = Campaign(folder), {}
    runnable = (trial for trial in campaign.plan.schedule if not campaign.plan.gap(trial))
    for trial in {(t.workflow, t.subject, t.variant, t.condition): t for t in runnable}.values():
        fixture, verbs = campaign.plan.fixture(trial), campaign.plan.subjects[trial.subject].verbs
        briefing = Briefing("", verbs, fixture.facts, campaign.blobs.get(fixture.solution).decode(), {})
        launch = mock.launch(Agent(kind="mock"), briefing)
        line = shlex.join(["env", *(f"{name}={value}" for name, value in launch.env.items()), *launch.argv])
        for prompts in filter(None, [fixture.prompts, fixture.remote.recipient if fixture.remote else None]):
            found[campaign.blobs.get(prompts[trial.condition.name]).decode().strip()] = line
    return found


@dataclass(frozen=True)
class Script:
    campaign: Path | None
    commands: tuple[str, ...]
    turns: int
    warn: Callable[[str], None]

    def solution(self, text: str) -> str | None:
        """Of the task whose prompt is in the text. The campaign may be planned after we start."""
        if not self.campaign:
            return None
        require_plan(self.campaign)
        solutions = read_solutions(self.campaign, (self.campaign / PLAN).stat().st_mtime_ns)
        if prompt := max((prompt for prompt in solutions if prompt in text), key=len, default=None):
            return solutions[prompt]
        self.warn(f"A request holds none of the prompts of {self.campaign}, so it gets no solution")
        return None

    def move(self, body: dict[str, Any]) -> Move:
        parts = list(nodes(body))
        turn = sum(part.get("type") in RESULTS or part.get("role") == "tool" for part in parts)
        text = "\n".join(value for part in parts for value in part.values() if isinstance(value, str))
        work = [*filter(None, [self.solution(text)]), *self.commands]
        steps = [*(f"echo turn {n}" for n in range(1, self.turns - len(work))), *work]
        steps += [f"echo {MINI_DONE}"] * (MINI_DONE in text)
        return shell_call(turn, parts, steps[turn]) if turn < len(steps) else Move(turn)


def shell_call(turn: int, parts: list[dict[str, Any]], line: str) -> Move:
    """Uses the first tool that takes a `command` or a `cmd`, or else Codex's tool for JavaScript."""
    for tool in parts:
        takes = (tool.get("parameters") or tool.get("input_schema") or {}).get("properties", {})
        if isinstance(tool.get("name"), str) and (name := next((n for n in ("command", "cmd") if n in takes), None)):
            return Move(
                turn, tool["name"], {name: line, **({"yield_time_ms": 30_000} if "yield_time_ms" in takes else {})}
            )
    if any((tool.get("type"), tool.get("name")) == ("custom", "exec") for tool in parts):
        return Move(
            turn, "exec", f"text(await tools.exec_command({json.dumps({'cmd': line, 'yield_time_ms': 30_000})}))"
        )
    return Move(turn)
