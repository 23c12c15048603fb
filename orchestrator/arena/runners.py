"""What attempts a case: one agent of a manifest, with `--runner` and `--option` applied."""

import shutil
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from orchestrator.agents import check_agent, find_kind
from orchestrator.arena.store import FOREVER, Arena, locked
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import agent_digest, locate
from orchestrator.errors import Refusal
from orchestrator.plan.fields import Seconds, Text
from orchestrator.plan.manifest import MAX_TRIALS, Agent, Manifest, Subject
from orchestrator.plan.records import digest, suggest
from orchestrator.sandbox.files import fingerprint, listing
from orchestrator.tasks.cases import load_case
from orchestrator.tasks.documents import MAX_BYTES, read_record

FILES = "/opt/trialyard/agent"
ENTRY = "run"  # in a runner's folder, where no manifest names a command


class Runner(Agent):
    options: dict[Text, list[Text] | Literal["any", "flag"]] = {}  # what --option may pass, with each one's values

    @field_validator("options", mode="before")
    @classmethod
    def _list_allows_any_value(cls, value: Any) -> Any:
        return dict.fromkeys(map(str, value), "any") if isinstance(value, list) else value

    @property
    def agent(self) -> Agent:
        return Agent(**self.model_dump(exclude={"options"}, exclude_unset=True))


class ArenaManifest(Manifest):
    """The command names the cases, so `workflows` and `subjects` have no say."""

    workflows: list[Text] = ["cases"]
    subjects: list[Subject] = ["git"]
    agents: list[Runner] = Field(min_length=1)  # type: ignore[assignment]
    parallel: int = Field(2, ge=1, le=256)
    trial_timeout_seconds: Seconds = 1200
    max_wall_seconds: Seconds = FOREVER
    max_trials: int = Field(MAX_TRIALS, ge=1, le=MAX_TRIALS)


def read_manifest(path: Path | None, runner: Path | None, fixture: bool) -> ArenaManifest:
    if path:
        return read_record(path, ArenaManifest)
    if runner:
        program = runner / ENTRY if runner.is_dir() else runner
        if not program.is_file():
            raise Refusal(f"{program} is missing; add it, or give a --manifest whose agent has the runner's `command`")
        if not program.stat().st_mode & 0o100:
            raise Refusal(f"{program} is not executable; run `chmod +x` on it")
        return ArenaManifest(agents=[Runner(kind="taskrun", command=[f"{FILES}/{program.name}"])])
    if fixture:
        return ArenaManifest(agents=[Runner(kind="mock")])
    raise Refusal("nothing would attempt the case; give --manifest or --runner, or --fixture to try the plumbing")


def choose(manifest: ArenaManifest, name: str | None) -> Runner:
    named = dict(zip(manifest.named_agents, manifest.agents, strict=True))
    if name is None and len(named) > 1:
        raise Refusal(f"a cohort has one runner; name it with --agent: {', '.join(named)}")
    if name is not None and name not in named:
        raise Refusal(f"the manifest has no agent {name}; {suggest(name, list(named))}")
    return named[name] if name else manifest.agents[0]


def locate_files(runner: Runner, beside: Path, given: Path | None, kept: Path) -> Runner:
    """An agent's files are a folder, so a runner that is one file gets a folder in `kept`."""
    paths = {key: str(locate(beside, path)) for key in ("dockerfile",) if (path := getattr(runner, key))}
    if given and given.is_file():
        folder = kept / fingerprint({given.name: given.resolve()})[:16]
        folder.mkdir(parents=True, exist_ok=True)
        with locked(kept):
            if fingerprint(listing(folder))[:16] != folder.name:
                shutil.copy(given, folder)
        paths["files"] = str(folder.resolve())
    elif given or runner.files:
        paths["files"] = str(locate(Path.cwd(), str(given)) if given else locate(beside, str(runner.files)))
    return runner.model_copy(update=paths)


def answers(arena: Arena, names: Sequence[str], runner: Runner) -> Iterator[Path]:
    """The arena, the places that the cases' references came from, and any copy of their oracles that the runner has."""
    yield arena.folder.resolve()
    cases = [load_case(arena.case_folder(name)) for name in names]
    for source in (case.preparation.get("reference") for case in cases):
        if isinstance(source, dict) and (place := source.get("path") or source.get("git")):
            yield Path(str(place))
    oracles = {case.files["oracle/oracle.py"] for case in cases}
    folders = [runner.files, runner.dockerfile and Path(runner.dockerfile).parent]
    for folder in filter(Path.is_dir, map(Path, filter(None, folders))):
        for path in (folder / name for name in listing(folder) if name.endswith(".py")):
            could_be = path.is_file() and path.stat().st_size <= 2 * MAX_BYTES + 3  # an oracle, with CRLF and a BOM
            if could_be and sha256(path.read_text("utf-8-sig", "replace").encode()).hexdigest() in oracles:
                yield path


def version(runner: Runner, manifest: Manifest, secret: list[Path], host: Host) -> str:
    """Of its files, its image and its declaration. Its name and its place are no part of it."""
    agent = runner.agent.model_copy(update={"name": None})
    check_agent(agent, manifest.providers)
    identity, cli = agent_digest(agent, Path(), secret), find_kind(agent.kind).CLI
    return digest([identity, cli and cli.pins, agent.image and host.images.named(agent.image)])


def check_options(given: Sequence[str], runner: Runner) -> None:
    """A value follows its flag after `=`, or as the next option."""
    words = iter(given)
    for word in words:
        flag, joined, value = word.partition("=")
        if (allowed := runner.options.get(flag)) is None:
            hint = suggest(flag, list(runner.options)) if runner.options else "add it to the agent's `options`"
            raise Refusal(f"the manifest does not allow the option {flag} for this runner; {hint}")
        if allowed == "flag":
            if joined:
                raise Refusal(f"the option {flag} takes no value")
            continue
        if not joined and (value := next(words, "-")).startswith("-"):
            raise Refusal(f"the option {flag} needs a value; write --option={flag}=VALUE")
        if allowed != "any" and value not in allowed:
            raise Refusal(f"the manifest does not allow {flag} to be {value}; choose from {', '.join(allowed)}")
