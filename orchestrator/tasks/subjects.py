"""What the catalog says about each VCS: how to drive it, and what an agent is told of it."""

import tomllib

from orchestrator.plan.manifest import Condition
from orchestrator.plan.plan import FrozenSubject
from orchestrator.tasks.load import CATALOG, fill

SUBJECTS = CATALOG / "subjects"


def read(name: str) -> str:
    return (SUBJECTS / name).read_text(encoding="utf-8").strip()


def load_subject(name: str) -> FrozenSubject:
    table = tomllib.loads(read(f"{name}/subject.toml"))
    return FrozenSubject(
        verbs=read(f"{name}/verbs.sh"), env={**table["env"], "TRIAL_SUBJECT": name}, core=table["core"]
    )


def instructions(name: str, condition: Condition, reference: str, orientation: str) -> str:
    """What follows a task's own prompt. The last two are the VCS's built-in help, and its account of the fixture."""
    table, level = tomllib.loads(read(f"{name}/subject.toml")), condition.instruction_level
    title = table["title"]
    sections = [fill(read("rules.md"), {"vcs": f"{title} (the `{name}` command)"}, "rules.md")]
    if condition.commands == "core_equivalent":
        sections.append(f"Of {title}'s commands, use only these and their help: {', '.join(table['core'])}.")
    if level != "none":
        sections.append(read(f"{name}/cheatsheet.md"))
    if level == "full":
        sections += [read(f"{name}/guide.md"), f"## {title} command reference\n\n```\n{reference.strip()}\n```"]
    if condition.context == "trained":
        sections.append(read(f"{name}/training.md"))
    if condition.context == "warmed":
        sections.append(
            f"## The status and recent history, as {title} shows them now\n\n```\n{orientation.strip()}\n```"
        )
    return "\n\n".join(sections)
