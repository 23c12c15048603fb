"""A case as its author declares it: in a folder with case.toml, or in the flags of `ingest`."""

import re
from os.path import realpath
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import StringConstraints, field_validator, model_validator

from orchestrator.arena.downloads import Download
from orchestrator.campaign.sources import locate
from orchestrator.errors import Refusal
from orchestrator.plan.case import Split
from orchestrator.plan.fields import AnyCase, Name, Seconds, Text, Variable
from orchestrator.plan.manifest import Environment, Limits
from orchestrator.plan.records import Record, suggest
from orchestrator.tasks.documents import read_record
from orchestrator.tasks.load import CATALOG

DECLARATION = "case.toml"
USUAL = {
    "problem": "problem.md",
    "issue_file": "issue.json",
    "oracle": "oracle.py",
    "inputs": "inputs.py",
    "probe": "probe",
    "overlay": "overlay",
}
Line = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]*\S[^\x00-\x1f]*$", max_length=200)]


class Source(Download):
    git: Text | None = None
    commit: Annotated[str, AnyCase] | None = None
    path: Text | None = None  # a folder, or an archive with its sha256
    root: Text | None = None
    only: list[Text] = []

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if sum(map(bool, (self.git, self.path, self.url, self.pypi, self.crate))) != 1:
            raise ValueError("give one of git, path, url, pypi and crate")
        if bool(self.git) != bool(re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", self.commit or "")):
            raise ValueError("a Git source needs a commit's full hash; a branch, a tag or a short hash can move")
        return self

    def located(self, beside: Path) -> Self:
        if self.git and ((beside / self.git).exists() or ":" not in self.git):
            return self.model_copy(update={"git": str(locate(beside, self.git))})
        return self.model_copy(update={"path": self.path and str(locate(beside, self.path))})


class Setting(Environment):
    packages: list[Text] = []
    requirements: list[Text] = []
    support: Text | None = None

    @model_validator(mode="after")
    def _one_base(self) -> Self:
        if self.image and (self.packages or self.requirements):
            raise ValueError("packages and requirements are added to the default image; put them in your own instead")
        return self

    def located(self, beside: Path) -> Self:
        paths = {key: str(locate(beside, path)) for key in ("dockerfile", "support") if (path := getattr(self, key))}
        return self.model_copy(update=paths)


class Declaration(Record):
    """A successor may leave out anything. `complete` says what the whole lacks."""

    title: Line | None = None
    split: Split | None = None
    checks: list[Line] = []
    issue: Line | None = None
    links: list[Text] = []
    upstream: dict[Name, Text] = {}
    fixture_case: Name | None = None
    preparation_note: Text | None = None
    test_command: Text | None = None
    base: Source | None = None
    reference: Source | None = None
    environment: Setting = Setting()
    env: dict[Variable, Text] = {}
    ignore: list[Line] = []
    limits: Limits = Limits()
    oracle_seconds: Seconds = 60
    problem: Text | None = None
    issue_file: Text | None = None
    oracle: Text | None = None
    inputs: Text | None = None
    probe: Text | None = None
    overlay: Text | None = None
    helpers: list[Text] = []

    @field_validator("checks")
    @classmethod
    def _no_repeats(cls, checks: list[str]) -> list[str]:
        if repeated := {check for check in checks if checks.count(check) > 1}:
            raise ValueError(f"{min(repeated)} is listed twice")
        return checks

    @property
    def own_limits(self) -> dict[str, int | float]:
        limits = self.limits.model_dump(exclude_unset=True)
        oracle = {"evaluation_seconds": self.oracle_seconds}
        return limits | oracle if "oracle_seconds" in self.model_fields_set else oracle | limits

    def located(self, beside: Path) -> Self:
        """With every path made absolute."""
        update: dict[str, Any] = {}
        for key in self.model_fields_set:
            if (value := getattr(self, key)) and key in USUAL:
                update[key] = str(locate(beside, value))
            elif key == "helpers":
                update[key] = [str(locate(beside, path)) for path in value]
            elif isinstance(value, Source | Setting):
                update[key] = value.located(beside)
        return self.model_copy(update=update)

    def over(self, parent: Self) -> Self:
        own = {key: getattr(self, key) for key in self.model_fields_set}
        if own.keys() & {"problem", "issue_file"}:
            own = {"problem": None, "issue_file": None, **own}
        return parent.model_copy(update=own)

    def complete(self) -> Self:
        wanted = {"base": "--repository and --base, or --archive", "checks": "--check"}
        for key in ("base", "reference", "oracle", "checks", "split"):
            if not getattr(self, key):
                raise Refusal(f"a case needs its {key}; give {wanted.get(key, f'--{key}')}, or put it in {DECLARATION}")
        if not (self.problem or self.issue_file or self.issue):
            raise Refusal("a case needs a problem; give --issue-file, --problem, or --issue to read it from GitHub")
        if self.inputs and not self.probe:
            raise Refusal("inputs.py feeds a probe, and this case has none; add the probe, or remove inputs.py")
        return self


def shipped() -> dict[str, Path]:
    return {path.parent.name: path.parent for path in sorted(CATALOG.glob(f"cases/*/{DECLARATION}"))}


def find_declared(reference: str, beside: Path) -> Path:
    """A bare name means the catalog's case if there is one; `./name` always means a folder."""
    if folder := shipped().get(reference.strip().lower()):
        return folder
    if not (beside / reference / DECLARATION).is_file():
        hint = suggest(reference, list(shipped()))
        raise Refusal(f"{reference} is not in the catalog, nor a folder with {DECLARATION}; {hint}")
    return Path(realpath(beside / reference))


def load_declaration(folder: Path, successors: tuple[Path, ...] = ()) -> Declaration:
    if folder in successors:
        raise Refusal(f"{folder / DECLARATION} succeeds itself; correct its fixture_case")
    declared = read_record(folder / DECLARATION, Declaration)
    found = {key: name for key, name in USUAL.items() if (folder / name).exists()}
    declared = declared.over(Declaration().model_copy(update=found)).located(folder)
    if not declared.fixture_case:
        return declared
    return declared.over(load_declaration(find_declared(declared.fixture_case, folder.parent), (*successors, folder)))
