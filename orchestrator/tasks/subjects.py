"""What the catalog says about each VCS: how to drive it, and what an agent is told of it."""

import tomllib

from oracles.records import REMOTE
from orchestrator.plan.manifest import Condition
from orchestrator.plan.plan import FrozenSubject
from orchestrator.tasks.load import CATALOG, fill

SUBJECTS = CATALOG / "subjects"


def read(name: str) -> str:
    return (SUBJECTS / name).read_text(encoding="utf-8").strip()


def load_subject(name: str) -> FrozenSubject:
    table = tomllib.loads(read(f"{name}/subject.toml"))
    return FrozenSubject(
        verbs=read(f"{name}/verbs.sh") + "\n" + read("recovery.sh"),
        env={**table["env"], "TRIAL_SUBJECT": name},
        core=table["core"],
        remote_core=table["remote_core"],
        serve=table["serve"],
    )


def instructions(name: str, condition: Condition, reference: str, orientation: str, remote: bool = False) -> str:
    """What follows a task's own prompt. `reference` is the VCS's own help, and `orientation` its status."""
    table, level = tomllib.loads(read(f"{name}/subject.toml")), condition.instruction_level
    title = table["title"]
    rules, core = "remote_rules.md" if remote else "rules.md", table["core"] + table["remote_core"] * remote
    sections = [fill(read(rules), {"vcs": f"{title} (the `{name}` command)", "url": REMOTE}, rules)]
    if condition.commands == "core_equivalent":
        sections.append(f"Of {title}'s commands, use only these and their help: {', '.join(core)}.")
    if level != "none":
        sections.extend(read(f"{name}/{sheet}.md") for sheet in ["cheatsheet", *["remote"] * remote])
    if level == "full":
        sections += [read(f"{name}/guide.md"), f"## {title} command reference\n\n```\n{reference.strip()}\n```"]
    if condition.context == "trained":
        sections.append(read(f"{name}/training.md"))
    if condition.context == "warmed" and orientation:
        sections.append(
            f"## The status and recent history, as {title} shows them now\n\n```\n{orientation.strip()}\n```"
        )
    return "\n\n".join(sections)
