"""Whether a campaign's findings may be claimed. Nothing here is attested: it all follows from the plan and journal."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from orchestrator.analysis.findings import Confirmation, Requirement
from orchestrator.journal.causes import CAUSES, JUDGED
from orchestrator.journal.events import TrialRegraded
from orchestrator.journal.fold import State
from orchestrator.journal.row import Row
from orchestrator.plan.analysis import Analysis, Earlier
from orchestrator.plan.plan import Plan, key
from orchestrator.plan.records import digest

ANALYSIS = ("statistics", "inference", "pairing", "confirm", "eligibility")
CODE = ["plan/analysis", *(f"analysis/{name}" for name in ANALYSIS)]


def code_sha256() -> str:
    """Of the code that turns rows into verdicts, and verdicts into a claim."""
    return digest([(Path(__file__).parents[1] / f"{name}.py").read_text("utf-8") for name in CODE])


def task_names(plan: Plan, whole: bool) -> dict[str, set[str]]:
    """How each task can be recognised in another campaign: by name, by content, or by what it must end as.

    A `whole` task is a workflow or family, whatever its variants.
    """
    names: dict[str, set[str]] = {}
    analysis = plan.manifest.analysis
    for workflow, variant in dict.fromkeys((trial.workflow, trial.variant) for trial in plan.schedule):
        aliases = {workflow, plan.sources.get(f"task {workflow}", workflow)}
        known = names.setdefault(workflow if whole else f"{workflow} variant {variant}", set())
        known |= {key(alias, variant) for alias in aliases}
        fixtures = (plan.fixtures.get(key(workflow, subject, variant)) for subject in plan.manifest.subjects)
        known |= {fixture.contract for fixture in fixtures if fixture}
        if whole:
            known |= aliases | {analysis.family(workflow) if analysis else workflow}
    return names


def overlap(plan: Plan, earlier: Earlier) -> list[str]:
    analysis, theirs = plan.manifest.analysis, set(earlier.tasks)
    whole = bool(analysis and analysis.unit in ("workflow", "family"))
    return [task for task, names in task_names(plan, whole).items() if names & theirs]


def copies(plan: Plan, analysis: Analysis) -> Iterator[str]:
    """Workflows that are counted apart, and have the same content or must end the same."""
    first: dict[str, str] = {}
    for task, names in task_names(plan, whole=True).items():
        twins = {first.setdefault(name, task) for name in names}
        yield from (f"{twin} and {task}" for twin in sorted(twins) if analysis.family(twin) != analysis.family(task))


def disputed(row: Row, regrades: Sequence[TrialRegraded]) -> bool:
    """Regrading again makes up for a regrade that broke down, and never for one that reached another verdict."""
    standing = (each for each in regrades if each is regrades[-1] or CAUSES[each.cause].outcome in JUDGED)
    return not all(each.agrees_with(row) for each in standing)


def some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:3]) + f" and {len(listed) - 3} more" * (len(listed) > 3)


def require(name: str, holds: str, *lacks: object) -> Requirement:
    """Each of `lacks` is a sentence, or else false."""
    found = [each for each in lacks if each and isinstance(each, str)]
    return Requirement(name, not found, " ".join(found) or holds)


def of_plan(plan: Plan) -> Iterator[Requirement]:
    """What is settled before any trial runs."""
    analysis, design, agents = plan.manifest.analysis, plan.design, plan.manifest.named_agents
    modelless = some(name for name, agent in agents.items() if agent.kind == "mock" or not agent.provider)
    yield require(
        "models",
        "Every agent uses a model, through the gateway.",
        plan.study and "These are a person's trials, which only `trialyard study report` analyses.",
        modelless and f"Mock agents and agents with no provider measure no model: {modelless}.",
    )
    yield require(
        "frozen",
        "The analysis was frozen with the plan, and its code is unchanged.",
        not (analysis and design) and "The manifest froze no [analysis], so this campaign is exploratory.",
        design
        and design.code_sha256 != code_sha256()
        and f"The analysis code is not what was frozen: report with Trialyard {plan.provenance.trialyard}.",
    )
    if not (analysis and design):
        return
    pilot = design.pilot
    shared = some(overlap(plan, pilot)) if pilot else ""
    needed = dict.fromkeys([*plan.manifest.subjects, *(agent.model for agent in agents.values() if agent.model)])
    untried = some(name for name in needed if name not in pilot.ran) if pilot and pilot.live else ""
    yield require(
        "pilot",
        "The design rests on a live pilot, and shares no task with it.",
        not pilot and "It names no pilot, so it is a pilot itself.",
        pilot and not pilot.live and "Its pilot was mock or scripted.",
        untried and f"Its pilot did not try {untried}.",
        shared and f"These tasks were also in the pilot: {shared}.",
    )
    power, better = design.power, analysis.assume.difference
    gaps = "not_applicable" not in analysis.exclusions and sum(bool(plan.gap(trial)) for trial in plan.schedule)
    yield require(
        "powered",
        f"Its simulated power is at least {power or 0:.0%}"
        + (f", if the candidate is truly {100 * better:.3g} points better." if better > 0 else "."),
        gaps
        and f"Its power does not allow for coverage gaps, which count against every verdict: {gaps} trials. "
        'Take their workflows out, or set exclusions = ["not_applicable"].',
        power is None and "With no pilot, its power is unknown.",
        power is not None
        and power < analysis.power
        and f"Its simulated power may be as low as {power:.1%}, and {analysis.power:.0%} is required: "
        "`trialyard power` says how many trials that takes.",
    )
    if analysis.unit in ("workflow", "family"):
        alike = some(copies(plan, analysis))
        yield require(
            "distinct",
            "No task is counted twice.",
            alike and f"These count as two tasks, and are the same: {alike}. Put them in one of `families`.",
        )
    if design.original:
        shared = some(overlap(plan, design.original)) if analysis.clustered else ""
        yield require(
            "independent",
            "It is independent of the campaign that it replicates.",
            shared and f"These tasks were also in the campaign that it replicates: {shared}.",
        )


def of_record(state: State, torn: bool) -> Iterator[Requirement]:
    """What the journal must show."""
    attempts, spending = state.attempts.values(), state.spending
    judged = [(a, a.row) for a in attempts if a.row and a.row.outcome in JUDGED]
    scripted = sum(account.scripted for account in spending.trials.values())
    unaided = sum(row.outcome == "success" and not row.live for _, row in judged)
    yield require(
        "live",
        "Live models answered, and no reply was scripted.",
        scripted and f"Trials with scripted replies: {scripted}.",
        not scripted and unaided and f"Successes in which no model answered: {unaided}.",
        not scripted and not unaided and not any(row.live for _, row in judged) and "No model has answered.",
    )
    unended = sum(not attempt.row for attempt in attempts)
    yield require(
        "accounted",
        "Every attempt has a recorded outcome.",
        unended and f"Attempts with no outcome yet: {unended}. `trialyard resume` runs or closes them.",
        torn and "The journal is torn, and that is unacknowledged.",
    )
    models = spending.campaign.models
    unresolved = some(a.model for a in state.plan.manifest.agents if a.provider and a.model and not models.get(a.model))
    drifted = some(name for name, resolved in models.items() if len(resolved) > 1)
    yield require(
        "identities",
        "Each model resolved to one identity throughout.",
        unresolved and f"No provider said which model answered for {unresolved}.",
        drifted and f"More than one model answered for {drifted}.",
    )
    yield require(
        "trusted",
        "The tasks' oracles qualified, and the containment drill held.",
        not state.checks.get("tasks_qualified") and "The journal does not show that the tasks' oracles qualified.",
        not state.checks.get("drill_finished") and "The journal does not show that the containment drill held.",
    )
    bare = sum(not row.artifacts or (row.outcome == "success" and not row.state) for _, row in judged)
    yield require(
        "archived",
        "Every judged attempt's evidence is archived under its hash.",
        bare and f"Judged attempts whose evidence is not archived: {bare}.",
    )
    archived = [(attempt.regrades, row) for attempt, row in judged if row.state]
    once = sum(not regrades for regrades, _ in archived)
    differ = some(row.trial_id for regrades, row in archived if disputed(row, regrades))
    yield require(
        "reproduced",
        "Every verdict was reproduced from its archived state.",
        once and f"Verdicts not yet reproduced from their archived states: {once}. `trialyard regrade` does that.",
        differ and f"Regrading gave another verdict for {differ}.",
    )


def of_findings(plan: Plan, confirmation: Confirmation) -> Iterator[Requirement]:
    findings = [(question, finding) for question in confirmation.questions for finding in question.findings]
    vague = some(
        dict.fromkeys(
            f.estimand
            for q, f in findings
            if f.gate
            and f.verdict in ("inconclusive", "pending")
            and f.worst_case[1] - f.worst_case[0] > -2 * f.threshold
            and not any(other.gate and other.verdict == "refuted" for other in q.findings)
        )
    )
    yield require(
        "precise",
        "Each gate is decided, or known to within its margin.",
        vague and f"The interval decides nothing and is more than twice as wide as the margin, for: {vague}.",
    )
    idle = some(
        dict.fromkeys(
            q.reference
            for q, f in findings
            if (f.estimand, f.verdict) == ("success", "confirmed")
            and (q.reference_success or 0) <= -f.threshold
            and f.worst_case[0] <= 0
        )
    )
    yield require(
        "informative",
        "No candidate passed only because its reference hardly succeeds.",
        idle and f"The rate of success of {idle} is no more than the margin, so doing nothing would have matched it.",
    )
    before = plan.design.original.confirmed if plan.design and plan.design.original else []
    alone = some(dict.fromkeys(f.estimand for q, f in findings if f.borderline and q.name_of(f) not in before))
    yield require(
        "replicated",
        "No borderline finding stands on this campaign alone.",
        alone and f"These findings are borderline: {alone}. Confirm them in a new campaign that `replicates` this one.",
    )


def requirements(state: State, torn: bool, confirmation: Confirmation | None) -> list[Requirement]:
    later = of_findings(state.plan, confirmation) if confirmation else ()
    return [*of_plan(state.plan), *of_record(state, torn), *later]


def eligible(state: State, torn: bool) -> bool:
    """The same answer as `requirements` gives, with no statistics loaded until all else is met."""
    if not all(each.met for stage in (of_plan(state.plan), of_record(state, torn)) for each in stage):
        return False
    from orchestrator.analysis.confirm import confirm

    return all(each.met for each in requirements(state, torn, confirm(state)))
