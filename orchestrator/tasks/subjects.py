"""What the catalog says about each VCS: how to drive it, and what an agent is told of it."""

import tomllib

from orchestrator.plan.plan import FrozenSubject
from orchestrator.tasks.load import CATALOG, fill

SUBJECTS = CATALOG / "subjects"


def read(name: str) -> str:
    return (SUBJECTS / name).read_text(encoding="utf-8").strip()


def load_subject(name: str) -> FrozenSubject:
    env = tomllib.loads(read(f"{name}/subject.toml"))["env"]
    return FrozenSubject(verbs=read(f"{name}/verbs.sh"), env={**env, "TRIAL_SUBJECT": name})


def instructions(name: str, level: str, reference: str) -> str:
    """What follows a task's own prompt. `reference` is the built-in help of the VCS in the image."""
    title = tomllib.loads(read(f"{name}/subject.toml"))["title"]
    sections = [fill(read("rules.md"), {"vcs": f"{title} (the `{name}` command)"}, "rules.md")]
    if level != "none":
        sections.append(read(f"{name}/cheatsheet.md"))
    if level == "full":
        sections += [read(f"{name}/guide.md"), f"## {title} command reference\n\n```\n{reference.strip()}\n```"]
    return "\n\n".join(sections)
