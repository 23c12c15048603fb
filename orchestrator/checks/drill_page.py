"""A drill's result for whoever signs it off: what was drilled, what held, and what it does not show. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from orchestrator.analysis.document import Block, Heading, Table
from orchestrator.checks.drill import Scope, short
from orchestrator.journal.events import DrillFinished
from orchestrator.plan.manifest import Manifest


@dataclass(frozen=True)
class Setting:
    source: str  # the manifest's file, or the campaign's folder
    engine: dict[str, str]
    runtime: str
    uses: dict[str, str]  # each image's id, by `workflow/subject/agent`
    not_shown: list[str]


def not_shown(manifest: Manifest, scope: Scope, keys: dict[str, bytes]) -> Iterator[str]:
    yield "That the kernel and the runtime have no flaw. The drill shows that the policy is in force, and no more."
    yield "That an image holds no answer in another form. Only whole copies, under their own names, are looked for."
    yield "That the real journal is out of reach. A canary stood in for it; a run that uses a key puts one beside it."
    if unset := sorted({provider.key_env for provider in manifest.providers.values()} - keys.keys()):
        yield f"That your own key stays out. {', '.join(unset)} held no key, so a made-up one was looked for."
    if not scope.served:
        yield "That a task's server is contained, as no task here has one."


def drill_page(result: DrillFinished, setting: Setting) -> Iterator[Block]:
    images = f"{len(result.images)} image{'s' * (len(result.images) > 1)}"
    yield Heading(f"Containment {'held' if result.held else 'did not hold'} ({images}, {result.seconds:g} s)")
    engine = f"Docker Engine {setting.engine['ServerVersion']}, kernel {setting.engine['KernelVersion']}"
    yield f"Drilled {setting.source}, on {engine}, runtime {setting.runtime}."
    yield Table(["image", "subject", "agents", "workflows"], [uses_of(image, setting) for image in result.images])
    rows = [
        [finding.probe, finding.result, "as above" if number else detail]
        for detail, alike in groupby(result.findings, lambda finding: finding.detail)
        for number, finding in enumerate(alike)
    ]
    yield Table(["probe", "result", "detail"], rows)
    yield Table(["not shown"], [[line] for line in setting.not_shown])


def uses_of(image: str, setting: Setting) -> list[str]:
    uses = (use.split("/") for use, its_image in setting.uses.items() if its_image == image)
    workflows, subjects, agents = zip(*uses, strict=True)
    return [short(image), *(", ".join(dict.fromkeys(names)) for names in (subjects, agents, workflows))]
