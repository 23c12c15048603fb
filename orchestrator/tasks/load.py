"""A task is one folder: prompt.md, fixture.py, solution.sh and, if wanted, alternative.sh and task.toml."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from os.path import expanduser, realpath
from pathlib import Path
from typing import Annotated

import catalog
from orchestrator.errors import Refusal
from orchestrator.plan.case import CASE, Case
from orchestrator.plan.fields import AnyCase, Text
from orchestrator.plan.manifest import Environment, Limits, Subject
from orchestrator.plan.plan import Transfer
from orchestrator.plan.records import digest, suggest
from orchestrator.sandbox.files import Files, fingerprint, listing
from orchestrator.tasks.cases import load_case
from orchestrator.tasks.documents import read_record, read_text

CATALOG = Path(catalog.__file__).parent
MAX_TEXT = 64 << 10


class TaskSettings(Environment):
    limits: Limits = Limits()
    editing_only: bool = False  # it can also be done with no VCS at all
    remote: Annotated[Transfer, AnyCase] | None = None  # it has a server, and faults strike this transfer
    unsupported: dict[Subject, Text] = {}  # why a subject cannot do it


@dataclass(frozen=True)
class Task:
    name: str
    folder: Path
    settings: TaskSettings
    prompt: str
    solution: str
    alternative: str | None  # another correct solution, for qualification
    files: Files  # what fixture.py can read
    digest: str
    case: Case | None = None  # an Arena case was built when it was ingested, and has only settings here

    def limits(self, campaign: Limits) -> Limits:
        """A task's limits outrank the campaign's. A case's are defaults."""
        under, over = (self.settings.limits, campaign) if self.case else (campaign, self.settings.limits)
        return under.model_copy(update=over.model_dump(exclude_unset=True))


def catalog_names() -> list[str]:
    return sorted(path.name for path in (CATALOG / "workflows").iterdir() if (path / "fixture.py").exists())


def find_task(reference: str, beside: Path) -> Path:
    """A bare name means the catalog's workflow if there is one; `./name` always means a folder."""
    names = catalog_names()
    if reference.strip().lower() in names:
        return CATALOG / "workflows" / reference.strip().lower()
    if not (folder := Path(realpath(beside / expanduser(reference)))).is_dir():
        raise Refusal(
            f"workflow {reference} is not in the catalog, nor a folder at {folder}; {suggest(reference, names)}"
        )
    return folder


def load_task(folder: Path) -> Task:
    if (folder / CASE).is_file() and not (folder / "fixture.py").exists():
        case = load_case(folder)
        settings = TaskSettings.model_validate({"image": case.image, "limits": case.limits})
        identity = digest(case.model_dump(exclude={"image", "state"}, exclude_defaults=True))
        return Task(folder.name, folder, settings, "", "", None, {}, identity, case)
    toml = folder / "task.toml"
    settings = read_record(toml, TaskSettings) if toml.exists() else TaskSettings()
    prompt, solution = (read_text(folder / name, MAX_TEXT).strip() for name in ("prompt.md", "solution.sh"))
    if not prompt:
        raise Refusal(f"{folder / 'prompt.md'} is empty; say what the agent must do")
    files = {
        name: source
        for name, source in listing(folder).items()
        if name not in ("task.toml", "prompt.md", "solution.sh")
    }
    files["fixture.py"] = read_text(folder / "fixture.py").encode()
    if "recipient.md" in files:
        files["recipient.md"] = read_text(folder / "recipient.md", MAX_TEXT).strip().encode()
    alternative = None
    if "alternative.sh" in files:
        if not (alternative := read_text(folder / "alternative.sh", MAX_TEXT).strip()):
            raise Refusal(f"{folder / 'alternative.sh'} is empty; write a second solution in it, or remove it")
        files["alternative.sh"] = alternative.encode()
    identity = digest([settings.model_dump(exclude_unset=True), prompt, solution, fingerprint(files)])
    return Task(folder.name, folder, settings, prompt, solution, alternative, files, identity)


def fill(template: str, facts: Mapping[str, str], where: str) -> str:
    def value(match: re.Match[str]) -> str:
        if match[1] not in facts:
            raise Refusal(f"{where} uses {match[0]}, which fixture.py does not set in repo.facts")
        return facts[match[1]]

    return re.sub(r"\{\{([a-z][a-z0-9_]*)\}\}", value, template)
