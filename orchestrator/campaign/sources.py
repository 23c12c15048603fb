"""A manifest with all that it names, loaded and hashed. These digests are a plan's semantic identity."""

import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import expanduser, realpath
from pathlib import Path

import orchestrator
from orchestrator.agents import check_agent
from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Agent, Manifest
from orchestrator.plan.plan import Plan
from orchestrator.plan.records import digest
from orchestrator.sandbox.files import fingerprint, listing
from orchestrator.sandbox.recipes import IMAGES, ORACLES
from orchestrator.tasks.documents import read_record, read_text
from orchestrator.tasks.load import CATALOG, Task, find_task, load_task
from orchestrator.tasks.subjects import SUBJECTS

DEMO = (CATALOG / "campaigns/demo.toml").resolve()
MANIFEST, HARNESS = "the manifest", "Trialyard's own code"


@dataclass(frozen=True)
class Sources:
    path: Path
    manifest: Manifest
    tasks: dict[str, Task]
    agents: dict[str, str]  # digests, by name
    ca_bundles: dict[str, str]  # by provider
    digests: dict[str, str]

    def locate(self, relative: str) -> Path:
        return locate(self.path.parent, relative)


def locate(beside: Path, relative: str) -> Path:
    if not (path := Path(realpath(beside / expanduser(relative)))).exists():
        raise Refusal(f"{relative} does not exist; paths are relative to {beside}")
    return path


def harness_digest() -> str:
    folders = (Path(orchestrator.__file__).parent, IMAGES, ORACLES, SUBJECTS)
    return digest([fingerprint(listing(folder)) for folder in folders])


def load_sources(path: Path, campaign: Path | None, manifest: Manifest | None = None) -> Sources:
    path = Path(realpath(path))
    manifest = manifest or read_record(path, Manifest)
    tasks = {task.name: task for task in (load_task(find_task(name, path.parent)) for name in manifest.workflows)}
    if len(tasks) < len(manifest.workflows):
        raise Refusal("two workflows have the same folder name; rename one")
    secret = [
        *(CATALOG / "workflows").iterdir(),
        *CATALOG.glob("cases/*/oracle.py"),
        ORACLES,
        *(task.folder for task in tasks.values()),
        *([campaign.resolve()] if campaign else []),
    ]
    for task in tasks.values():
        if "editing_only" in manifest.contracts and not task.settings.editing_only:
            raise Refusal(f"{task.name} has no editing-only form; plan that contract apart, with tasks that have one")
        if task.case and (manifest.subjects, manifest.all_variants, manifest.faults) != (["git"], [0], ["none"]):
            raise Refusal(f'{task.name} is an Arena case; plan it with subjects = ["git"], and no variants or faults')
        if campaign and campaign.resolve().is_relative_to(task.folder) and not task.case:
            raise Refusal(f"the campaign's folder is inside the task {task.folder}; put it elsewhere")
        if task.settings.dockerfile:
            context = require_public(dockerfile_context(task.folder, task.settings.dockerfile), secret)
            if not context.is_relative_to(task.folder):
                raise Refusal(f"the dockerfile of {task.name} is outside its folder; move it in, or name an image")
    for agent in manifest.agents:
        check_agent(agent, manifest.providers)
    agents = {name: agent_digest(agent, path.parent, secret) for name, agent in manifest.named_agents.items()}
    settings = manifest.model_dump(exclude={"workflows", "agents", "oak", "providers"})
    bundles = {
        name: read_bundle(locate(path.parent, p.ca_bundle)) for name, p in manifest.providers.items() if p.ca_bundle
    }
    oak = manifest.oak.binary and fingerprint({"oak": locate(path.parent, manifest.oak.binary)})
    digests = {
        MANIFEST: digest([settings, list(tasks), list(agents), oak or manifest.oak.version]),
        **{f"task {name}": task.digest for name, task in tasks.items()},
        **{f"agent {name}": identity for name, identity in agents.items()},
        **{f"provider {name}": digest([p.identity, bundles.get(name)]) for name, p in manifest.providers.items()},
        HARNESS: harness_digest(),
    }
    return Sources(path, manifest, tasks, agents, bundles, digests)


def read_bundle(path: Path) -> str:
    """Its certificates alone: the plan keeps a copy, and a PEM file can hold a private key too."""
    bundle = "\n".join(re.findall("-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----", read_text(path)))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=bundle)
    except (ValueError, TypeError, ssl.SSLError) as error:
        raise Refusal(f"{path} holds no usable certificate; give ca_bundle a PEM file") from error
    return bundle


def demo_sources(subjects: Sequence[str]) -> Sources:
    manifest = read_record(DEMO, Manifest)
    kept = [subject for subject in manifest.subjects if subject in subjects or not subjects]
    return load_sources(DEMO, None, manifest.model_copy(update={"subjects": kept}))


def agent_digest(agent: Agent, beside: Path, secret: list[Path]) -> str:
    folders = [locate(beside, agent.files)] if agent.files else []
    folders += [dockerfile_context(beside, agent.dockerfile)] if agent.dockerfile else []
    settings = agent.model_dump(exclude_defaults=True, exclude={"files", "dockerfile"})
    content = [fingerprint(listing(require_public(folder, secret))) for folder in folders]
    return digest([settings, agent.dockerfile and Path(agent.dockerfile).name, content])


def dockerfile_context(beside: Path, dockerfile: str) -> Path:
    if not (path := locate(beside, dockerfile)).is_file():
        raise Refusal(f"{path} is not a file; name the Dockerfile itself")
    return path.parent


def require_public(folder: Path, secret: list[Path]) -> Path:
    """Whatever goes into an agent's image, the agent can read."""
    if not folder.is_dir():
        raise Refusal(f"{folder} is not a folder; put the agent's files in one, and name that")
    for place in secret:
        if place.is_relative_to(folder):
            raise Refusal(
                f"{folder} would go into an agent's image, and with it the answers in {place}. Move the "
                "Dockerfile or the agent's files to a subfolder of their own."
            )
    return folder


def differences(plan: Plan, digests: dict[str, str], manifest: Manifest | None = None) -> str:
    """With the `manifest` that the digests are of, its changed keys are named."""
    keys = [key for key, value in manifest or () if value != getattr(plan.manifest, key)]
    more = {MANIFEST: f" ({', '.join(keys)})"} if keys else {}
    return ", ".join(name + more.get(name, "") for name in digests if plan.sources.get(name) != digests[name])


def require_unchanged(plan: Plan, campaign: Path) -> Sources | None:
    """The plan holds copies of all its inputs, so it runs where the manifest no longer is."""
    path = Path(plan.provenance.manifest_path)
    given = plan.manifest if path == DEMO else None  # the demo's subjects are an option
    sources = load_sources(path, campaign, given) if path.exists() and not plan.study else None
    digests = sources.digests if sources else {HARNESS: harness_digest()}
    if changed := differences(plan, digests, sources.manifest if sources else None):
        raise Refusal(
            f"changed since this campaign was planned (by Trialyard {plan.provenance.trialyard}): {changed}. "
            "Undo the change to go on, or plan a new campaign in another folder."
        )
    return sources
