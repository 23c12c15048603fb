"""What planning freezes beside a manifest's analysis: its code, its pilot, its power and what it replicates."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from math import floor
from pathlib import Path
from statistics import harmonic_mean
from typing import TYPE_CHECKING

from orchestrator.analysis.eligibility import code_sha256, of_plan, task_names
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.sources import Sources, differences
from orchestrator.errors import Refusal
from orchestrator.journal.fold import State
from orchestrator.plan.analysis import Analysis, Design, Earlier
from orchestrator.plan.plan import Plan
from orchestrator.plan.records import suggest

if TYPE_CHECKING:
    from orchestrator.analysis.power import Setting

SAME_QUESTION = {"scope", "margin", "preservation_margin", "efficiency", "alpha", "cluster"}
SAME_SETTING = ("oak", "trial_timeout_seconds")


def open_earlier(folder: Path) -> Campaign:
    campaign = Campaign(folder)
    if campaign.plan.study:
        raise Refusal(f"{folder} holds a person's trials, which are never mixed with a model's; name a campaign")
    return campaign


def setting_of(sources: Sources, analysis: Analysis) -> "tuple[Setting, list[int]]":
    """And, task by task, the pairs that the manifest has. Where its splits differ in size, the smaller counts."""
    from orchestrator.analysis.power import Setting

    manifest, workflows = sources.manifest, list(sources.tasks)
    require_answerable(sources, analysis)
    splits = [len(each) for each in (manifest.variants, manifest.holdout_variants) if each]
    fixtures, by_variant = len(workflows) * min(splits), analysis.cluster == "variant"
    sizes = [manifest.repetitions] * fixtures
    if analysis.clustered and not by_variant:
        sizes = [n * min(splits) * manifest.repetitions for n in Counter(map(analysis.family, workflows)).values()]
    others = len(manifest.subjects) * len(manifest.agents) // len(manifest.arms)
    setting = Setting(
        analysis,
        len(sizes),
        timeout=manifest.trial_timeout_seconds,
        arms=len(manifest.arms),
        conditions=others * len(manifest.conditions) * len(manifest.faults) * len(splits),
        parallel=manifest.parallel,
        seed=manifest.seed,
        tasks_in_round=len(workflows) if by_variant else 1,
    )
    return setting, sizes


def require_answerable(sources: Sources, analysis: Analysis) -> None:
    manifest = sources.manifest
    if len(manifest.arms) < 2:
        raise Refusal(f"[analysis] compares, and there is only one {manifest.compare}; add another, or change compare")
    known = [name.lower() for name in sources.tasks]
    for name in (name for members in analysis.families.values() for name in members if name not in known):
        raise Refusal(f"analysis.families names {name}, which is no workflow here; {suggest(name, known)}")
    if (analysis.efficiency.restricted_seconds or 0) >= manifest.trial_timeout_seconds:
        raise Refusal("no gain in restricted_seconds can reach trial_timeout_seconds; ask for a smaller one")
    providers = {agent.provider for agent in manifest.agents}
    if None in providers and analysis.thresholds.keys() & {"tokens_ratio", "usd_ratio"}:
        raise Refusal("tokens and dollars are measured only for agents with a provider; take that ratio out")
    if analysis.efficiency.tokens_ratio and manifest.compare == "agent" and len(providers) > 1:
        raise Refusal("providers count tokens differently, so theirs cannot be compared; test usd_ratio instead")


def remember(campaign: Campaign, confirmed: list[str]) -> Earlier:
    state, tasks = campaign.state, task_names(campaign.plan, whole=True).values()
    scripted = any(account.scripted for account in state.spending.trials.values())
    return Earlier(
        plan_sha256=campaign.plan_sha256,
        journal_head=campaign.journal.head,
        live={row.agent for row in state.rows if row.live} == set(campaign.plan.manifest.named_agents) and not scripted,
        tasks=sorted(set().union(*tasks)),
        ran=sorted({name for row in state.rows if row.live for name in (row.subject, row.model) if name}),
        confirmed=confirmed,
    )


def replicated(original: Campaign, sources: Sources, analysis: Analysis) -> Earlier:
    """Its findings count for a replication only if nothing but that replication stands between it and a claim."""
    from orchestrator.analysis.report import report

    theirs, result = original.plan.manifest.analysis, report(original.state, original.status())
    if not (theirs and result.confirmation) or any(getattr(theirs, k) != getattr(analysis, k) for k in SAME_QUESTION):
        keys = ", ".join(sorted(SAME_QUESTION))
        raise Refusal(f"{original.folder} did not ask the same question; a replication keeps its {keys}")
    if any(original.plan.sources.get(f"agent {name}") != identity for name, identity in sources.agents.items()):
        raise Refusal(f"{original.folder} ran other agents; a replication keeps them as they were")
    if not analysis.clustered and set(sources.tasks) != set(original.plan.limits):
        raise Refusal(f"{original.folder} ran other workflows; a replication on these_tasks keeps them")
    kept = ("provider ",) if analysis.clustered else ("provider ", "task ")
    changed = differences(original.plan, {name: its for name, its in sources.digests.items() if name.startswith(kept)})
    before, now = original.plan.manifest, sources.manifest
    if changed := changed or ", ".join(key for key in SAME_SETTING if getattr(before, key) != getattr(now, key)):
        raise Refusal(f"{original.folder} differs in {changed}; a replication keeps that as it was")
    for lack in (each for each in result.eligibility if not each.met and each.name != "replicated"):
        raise Refusal(f"{original.folder} cannot be replicated until it meets the other conditions. {lack.text}")
    questions = result.confirmation.questions
    return remember(original, [q.name_of(f) for q in questions for f in q.findings if f.verdict == "confirmed"])


def least_power(sources: Sources, setting: "Setting", sizes: Collection[int]) -> float | None:
    """For tasks with so many pairs each. What the plan assumes can make the pilot's rates worse, and never better."""
    from orchestrator.analysis.power import simulate
    from orchestrator.analysis.world import piloted, world_of

    if not (analysis := setting.analysis).pilot:
        return None
    if not sizes:
        return 0
    pilot = open_earlier(sources.locate(analysis.pilot)).state
    worlds = [assumed := world_of(analysis, pilot)]
    if analysis.assume.model_dump(include={"success", "preserved", "missing", "spread"}, exclude_none=True):
        worlds.append(replace(piloted(pilot, analysis), ratio=assumed.ratio, seconds=assumed.seconds))
    size = len(sizes), int(harmonic_mean(sizes) + 1e-9)  # equal tasks whose mean is as variable
    least = min(simulate(setting, each.moved(analysis.assume.difference), *size).power_interval[0] for each in worlds)
    if least < analysis.power:
        return least
    return max(floor(100 * least) / 100, analysis.power)  # a report says that it is at least so many whole percent


def freeze_design(sources: Sources) -> Design | None:
    if not (analysis := sources.manifest.analysis):
        return None
    (setting, sizes), pilot, original = setting_of(sources, analysis), None, None
    if sources.manifest.early_stopping and len(setting.rules(len(sizes), sizes[0]).looks) < 2:
        more = "repetitions" if not analysis.clustered else f"{analysis.cluster}s"
        raise Refusal(f'this schedule is one round, so it cannot stop early; add {more}, or set stopping = "fixed"')
    if analysis.replicates:
        original = replicated(open_earlier(sources.locate(analysis.replicates)), sources, analysis)
    if analysis.pilot:
        pilot = remember(open_earlier(sources.locate(analysis.pilot)), [])
    return Design(code_sha256=code_sha256(), pilot=pilot, original=original, power=least_power(sources, setting, sizes))


def allow_for_gaps(plan: Plan, sources: Sources) -> Plan:
    """Coverage gaps are known once the fixtures are built. The power is then that of the question with least left."""
    if not (plan.design and (analysis := plan.manifest.analysis) and any(map(plan.gap, plan.schedule))):
        return plan
    from orchestrator.analysis.pairing import pairings, task_of

    left = (
        Counter(task_of(analysis, a) for unit in each.units for a, b in unit if not (plan.gap(a) or plan.gap(b)))
        for each in pairings(State(plan), analysis)
    )
    power = least_power(sources, setting_of(sources, analysis)[0], list(min(left, key=Counter.total).values()))
    return plan.model_copy(update={"design": plan.design.model_copy(update={"power": power})})


def obstacles(plan: Plan) -> Iterator[str]:
    """What already stands between a confirmatory plan and a claim, to be told before anything is spent."""
    return (f"No claim can rest on it. {each.text}" for each in of_plan(plan) if plan.design and not each.met)
