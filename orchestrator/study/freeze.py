"""Freezes a protocol, with the one plan that all its participants share."""

import shutil
from pathlib import Path

from orchestrator.campaign.folder import PLAN
from orchestrator.campaign.freeze import freeze
from orchestrator.campaign.host import Host
from orchestrator.campaign.locks import measurement_lock
from orchestrator.campaign.sources import load_sources, locate
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.plan.manifest import MAX_TRIALS, Agent, Manifest
from orchestrator.plan.plan import decode_plan, encode_plan
from orchestrator.sandbox.environments import environment
from orchestrator.sandbox.policy import BIN
from orchestrator.study.folder import DESIGN, SHARED, Study
from orchestrator.study.protocol import PLACEHOLDER, Design, Protocol
from orchestrator.tasks import subjects
from orchestrator.tasks.documents import read_record, read_text
from orchestrator.tasks.load import CATALOG, Task

SHELL = """printf %s "$1" >~/.taskrc
command -v bash >/dev/null && exec bash --rcfile ~/.taskrc -i
ENV=~/.taskrc exec "$0" -iI
"""
GREETING = """task() { printf '%s\\n\\n' "$TRIAL_PROMPT" 'Type task to read this again, and exit to hand in.'; }
PS1='task$ ' IGNOREEOF=100
task
"""


def scaffold(folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not an empty folder; name a new one")
    shutil.copytree(CATALOG / "study", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return folder / "protocol.toml"


def manifest_of(protocol: Protocol) -> Manifest:
    """A task that is in both sets gets a second variant, so that nobody meets one fixture twice."""
    first, second = protocol.task_sets
    person = Agent(
        kind="command",
        name="participant" if protocol.mode == "real" else "rehearsal",
        command=[f"{BIN}/sh", "-c", SHELL, f"{BIN}/sh", GREETING],
        env={"TERM": "xterm"},
        image=environment(protocol.packages, []).tag if protocol.packages else protocol.image,
        dockerfile=protocol.dockerfile,
    )
    return Manifest(
        workflows=list(dict.fromkeys([*protocol.practice, *first, *second])),
        agents=[person],
        variants=[0, 1] if set(first) & set(second) else [0],
        instruction_levels=[protocol.instruction_level],
        trial_timeout_seconds=protocol.task_timeout_seconds,
        max_wall_seconds=366 * 86_400,
        max_trials=MAX_TRIALS,
        **protocol.model_dump(include={"subjects", "seed", "parallel", "runtime", "limits", "oak"}),
    )


def require_fit(task: Task) -> None:
    for subject, reason in task.settings.unsupported.items():
        raise Refusal(f"{task.name} cannot be done under {subject} ({reason}), and a study needs both; replace it")
    if "recipient.md" in task.files:
        raise Refusal(f"{task.name} passes work to a second person, and a participant works alone; replace it")


def freeze_study(path: Path, folder: Path, host: Host) -> None:
    """Planning the same thing again changes nothing."""
    protocol = read_record(path, Protocol)
    consent = read_text(locate(path.parent, protocol.consent)).strip()
    if not consent:
        raise Refusal(f"{protocol.consent} is empty; write in it what participants agree to")
    if protocol.mode == "real" and PLACEHOLDER in consent:
        raise Refusal(f"{protocol.consent} still says {PLACEHOLDER}; complete it before people are asked to agree")
    training = {name: subjects.read(f"{name}/training.md") for name in protocol.subjects}
    training |= {name: read_text(locate(path.parent, file)).strip() for name, file in protocol.training.items()}
    sources = load_sources(path, folder, manifest_of(protocol))
    for task in sources.tasks.values():
        require_fit(task)
    if {entry.name for entry in folder.glob("*")} - {SHARED} and not (folder / DESIGN).exists():
        raise Refusal(f"{folder} holds other files; plan in an empty folder")
    if protocol.packages:
        with measurement_lock(host.engine.lock_path, False, host.step):
            host.images.ensure(environment(protocol.packages, []))
    freeze(sources, folder / SHARED, host)

    stored = (folder / SHARED / PLAN).read_bytes()
    if not (folder / DESIGN).exists():
        folder.chmod(0o700)
        stored = encode_plan(decode_plan(stored)[0].model_copy(update={"study": protocol.mode}))
        durable.replace(folder / SHARED / PLAN, stored)
    names = dict(zip(sources.manifest.workflows, sources.tasks, strict=True))
    design = Design(
        protocol=protocol, consent=consent, training=training, task_names=names, plan_sha256=decode_plan(stored)[1]
    )
    if not (folder / DESIGN).exists():
        durable.replace(folder / DESIGN, design.model_dump_json(indent=1).encode() + b"\n")
    elif Study(folder).design != design:
        raise Refusal(f"{folder} holds a study with another protocol, consent or training. Plan in another folder.")
