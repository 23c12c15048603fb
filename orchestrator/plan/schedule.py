"""The paired, counterbalanced schedule: a pure function of the manifest and of what it names."""

from collections.abc import Mapping
from itertools import product

from orchestrator.plan.manifest import FIRST_HOLDOUT, Condition, Manifest
from orchestrator.plan.records import Record, digest


class Trial(Record):
    trial_id: str
    block: str  # shared by the trials that differ only in what is compared
    workflow: str
    variant: int
    repetition: int
    subject: str
    agent: str
    model: str | None
    mock: bool
    instruction_level: str
    fault: str
    context: str = "first_use"
    commands: str = "agent_default"
    contract: str = "vcs"
    split: str = "development"

    @property
    def condition(self) -> Condition:
        return Condition(self.instruction_level, self.context, self.commands, self.contract)


def orders(arms: list[str]) -> list[list[str]]:
    """Every rotation, then every rotation reversed: each arm gets each place, and each side of another."""
    rotations = [arms[start:] + arms[:start] for start in range(len(arms))]
    return rotations + [rotation[::-1] for rotation in rotations]


def build_schedule(manifest: Manifest, tasks: Mapping[str, str], agents: Mapping[str, str]) -> list[Trial]:
    """`tasks` and `agents` map names to digests of their content.

    Shuffling is sorting by a hash of the seed, which no Python release can change.
    """

    def shuffled(value: object) -> str:
        return digest([manifest.seed, value])

    by_subject, specs, early = manifest.compare == "subject", manifest.named_agents, manifest.early_stopping
    blocks = []
    for condition in product(tasks, agents if by_subject else manifest.subjects, manifest.conditions, manifest.faults):
        workflow, fixed, told, fault = condition
        turns = orders([arm for _, arm in sorted((shuffled([condition, a]), a) for a in manifest.arms)])
        for turn, (variant, repetition) in enumerate(product(manifest.all_variants, range(manifest.repetitions))):
            block = digest([condition, tasks[workflow], variant, repetition])[:12]
            pairs = [(arm, fixed) if by_subject else (fixed, arm) for arm in turns[turn % len(turns)]]
            trials = [
                Trial(
                    trial_id=digest([block, subject, agent, agents[agent]])[:12],
                    block=block,
                    workflow=workflow,
                    variant=variant,
                    repetition=repetition,
                    subject=subject,
                    agent=agent,
                    model=specs[agent].model,
                    mock=specs[agent].kind == "mock",
                    fault=fault,
                    split="holdout" if variant >= FIRST_HOLDOUT else "development",
                    **told._asdict(),
                )
                for subject, agent in pairs
            ]
            stage = shuffled(early.round(workflow, variant, repetition)) if early else ""  # a round runs whole
            blocks.append((stage + shuffled(block), trials))
    return [trial for _, trials in sorted(blocks, key=lambda block: block[0]) for trial in trials]
