"""Builds a fixture once, in a container, with the real VCS. None of a task's code runs on the host."""

import asyncio
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, cast

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from oracles.records import CHECKOUT, MAX_MESSAGE, REMOTE, STORE, Contract
from orchestrator.errors import ProcessFailed, Refusal, StreamLost
from orchestrator.plan.manifest import Condition, Subject
from orchestrator.plan.plan import Fixture, Remote
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.files import pack
from orchestrator.sandbox.policy import BIN, PYTHON
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.evaluator import Evaluator
from orchestrator.tasks.load import Task, fill
from orchestrator.tasks.states import Store
from orchestrator.tasks.subjects import instructions, load_subject, read

MAX_PROMPT = 120_000  # Linux allows 128 KiB in one environment variable


class Declaration(BaseModel):
    """The part of the builder's output that the host uses. The rest is for the evaluator."""

    facts: dict[
        Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=64)],
        Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=500)],
    ] = Field(max_length=64)


@dataclass(frozen=True)
class Order:
    task: Task
    variant: int
    subject: str
    conditions: Sequence[Condition]
    layout: Layout


async def build_fixture(order: Order, site: Site, store: Store) -> Fixture | str:
    """Or else the reason why the subject cannot do the task."""
    if reason := order.task.settings.unsupported.get(cast(Subject, order.subject)):
        return reason
    where = f"cannot build {order.task.folder / 'fixture.py'} (variant {order.variant}, {order.subject})"
    try:
        async with asyncio.timeout(order.layout.rules.lifetime):
            return await build(order, site, store)
    except TimeoutError:
        raise Refusal(f"{where}: it ran past setup_seconds plus evaluation_seconds; raise those limits") from None
    except ValidationError:
        raise Refusal(f"{where}: repo.facts takes up to 64 lower-case names, of 500 characters each") from None
    except (ProcessFailed, StreamLost, Refusal) as error:
        raise Refusal(f"{where}: {str(error).removeprefix('it exited 1: ')}") from error


async def build(order: Order, site: Site, store: Store) -> Fixture | str:
    task = order.task
    async with site.workspace(order.layout) as workspace:
        await workspace.ready()
        builder = workspace.containers["agent"]
        evaluator = Evaluator(workspace.containers["evaluator"], order.subject, order.layout.rules.limits)
        if task.settings.remote and (version := await version_without_server(order, builder)):
            return f"{version} has no server that can merge"
        declaration = await run_builder(order, builder)
        facts = Declaration.model_validate_json(declaration).facts
        vcs_sha256, version, reference, orientation = await describe_vcs(order, builder)
        await builder.stop()
        workspace.release(builder)
        await evaluator.ready()
        if task.settings.remote:
            others = {"server": await evaluator.archive("archive", store, [], top=f"./{STORE}")}
            state = await evaluator.archive("survey", store, [], top="./repo", others=others)
        else:
            state = await evaluator.archive("survey", store, [])
        contract = await evaluator.survey(declaration)

    async def prompts(name: str, template: str, orientation: str) -> dict[str, str]:
        stored = {}
        for condition in order.conditions:
            told = instructions(order.subject, condition, reference, orientation, bool(task.settings.remote))
            prompt = f"{fill(template, facts, name)}\n\n{told if condition.contract == 'vcs' else read('editing.md')}\n"
            if len(prompt.encode()) > MAX_PROMPT:
                raise Refusal(f"with its instructions, the prompt is over {MAX_PROMPT} bytes; shorten {name}")
            stored[condition.name] = await store.store(prompt.encode())
        return stored

    remote = None
    if task.settings.remote:
        terms, handed = json.loads(contract)["remote"], task.files.get("recipient.md")
        if (terms["other"] == "recipient") != bool(handed):
            raise Refusal("repo.hand_off() and a recipient.md go together; give the task both or neither")
        recipient = await prompts("recipient.md", handed.decode(), "") if isinstance(handed, bytes) else {}
        remote = Remote(branch=terms["branch"], strikes=task.settings.remote, recipient=recipient)
    fixture = Fixture(
        state=state,
        contract=await store.store(contract),
        solution=await store.store(task.solution.encode()),
        prompts=await prompts("prompt.md", task.prompt, orientation),
        remote=remote,
        facts=facts,
        vcs_version=version,
        vcs_sha256=vcs_sha256,
        image=order.layout.images["agent"],
        alternative=task.alternative and await store.store(task.alternative.encode()),
    )
    if any(condition.contract == "editing_only" for condition in order.conditions):
        return fixture.model_copy(update={"editing": await editing_terms(task, contract, store)})
    return fixture


async def editing_terms(task: Task, contract: bytes, store: Store) -> dict[str, str]:
    terms = Contract(**json.loads(contract))
    more = terms.free or terms.answer_file or terms.merged or terms.commits or terms.remote
    if more or terms.work.keys() & terms.before.keys():
        raise Refusal("editing_only needs a task that expects exact files and nothing else; take it out of task.toml")
    return {
        "contract": await store.store(json.dumps({**vars(terms), "editing_only": True}).encode()),
        "solution": await store.store(f"vcs_commit() {{ :; }}\n{task.solution}".encode()),
    }


def environment(order: Order) -> dict[str, str]:
    subject = load_subject(order.subject)
    remote = {"TRIAL_REMOTE": REMOTE, "TRIAL_SERVE": "\n".join(subject.serve)}
    return subject.env | (remote if order.task.settings.remote else {})


async def version_without_server(order: Order, container: Container) -> str:
    script = f"{load_subject(order.subject).verbs}\nvcs_can_serve || vcs_version"
    output = await container.run(order.subject, [f"{BIN}/sh", "-ec", script], environment(order)).result()
    return output.decode(errors="replace").strip()[:100]


async def run_builder(order: Order, container: Container) -> bytes:
    subject, files = load_subject(order.subject), io.BytesIO()
    pack({f"task/{name}": source for name, source in order.task.files.items()}, files)
    unpack = container.run("copying the task's files", [f"{BIN}/tar", "-xif", "-", "-C", "/tmp"])
    await unpack.stdio.write(files.getvalue())
    await unpack.result()
    seed = f"{order.task.name}/{order.variant}"
    argv = [*PYTHON, "-m", "images.builder", "/tmp/task", CHECKOUT, seed, subject.verbs]
    return await container.run("it", argv, environment(order)).result(MAX_MESSAGE)


async def describe_vcs(order: Order, container: Container) -> list[str]:
    """The hash of its executable, its version and, if a prompt needs them, its help and its view of the fixture."""
    subject, wanted = load_subject(order.subject), {part for condition in order.conditions for part in condition}
    script = f"""{subject.verbs}
        cd {CHECKOUT}
        read -r hash _ </opt/trialyard/{order.subject}/sha256
        echo "$hash"
        vcs_version
        {"vcs_reference 2>&1" if "full" in wanted else ""}
        printf '\\0'
        {f"[ ! -d .{order.subject} ] || {{ vcs_status && vcs_recent; }}" if "warmed" in wanted else ""}"""
    output = await container.run(order.subject, [f"{BIN}/sh", "-ec", script], environment(order)).result()
    about, _, orientation = output.decode(errors="replace").partition("\0")
    return [*about.split("\n", 2), orientation.replace("\0", "")]
