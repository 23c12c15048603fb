"""What one `arena run` asks for, checked and drawn up as a run and its manifest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.agents import find_kind, taskrun
from orchestrator.arena import runners
from orchestrator.arena.records import Run
from orchestrator.arena.runners import Runner
from orchestrator.arena.store import Arena
from orchestrator.campaign.gate import unmet
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import locate
from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Manifest
from orchestrator.tasks.documents import validated

KEPT = {"seed", "repetitions", "parallel", "max_wall_seconds", "max_trials", "isolation_attested", "runtime"}
READ = {"agents", "providers", "budget", "limits", "trial_timeout_seconds"}
IGNORED = {"workflows", "subjects", "compare", "oak"}  # so that a campaign's manifest can serve


@dataclass(frozen=True)
class Order:
    cohort: str
    cases: Sequence[str]  # with none, all of them
    manifest: Path | None = None
    agent: str | None = None
    runner: Path | None = None
    options: Sequence[str] = ()
    fixture: bool = False
    approve_plans: bool = False
    authorised: bool = False
    timeout: float | None = None
    oracle_timeout: float | None = None
    repetitions: int | None = None
    parallel: int | None = None

    @property
    def beside(self) -> Path:
        """What the manifest's paths are relative to."""
        return self.manifest.resolve().parent if self.manifest else Path.cwd()


def draw_up(arena: Arena, order: Order, host: Host) -> tuple[Run, Manifest]:
    catalog = arena.catalog()
    if not (names := arena.case_names(order.cases or frozen_cases(arena, order.cohort) or catalog)):
        raise Refusal(f"{arena.folder} has no cases; add one with `trialyard arena ingest`")
    given = runners.read_manifest(order.manifest, order.runner, order.fixture)
    for key in given.model_dump(exclude_defaults=True).keys() & given.model_fields_set - KEPT - READ - IGNORED:
        raise Refusal(f"the Arena has no use for `{key}`; take it out of {order.manifest}")
    runner = runners.choose(given, order.agent)
    runner = runners.locate_files(runner, order.beside, order.runner, arena.folder / "runners")
    runners.check_options(order.options, runner)
    if runner.provider:
        require_authority(order, given)
    version = runners.version(runner, given, [*runners.answers(arena, names, runner)], host)
    manifest = campaign_manifest(order, given, runner, [arena.case_folder(name).resolve() for name in names])
    configuration = {
        "options": list(order.options),
        "timeout_seconds": list(deadlines(order, given, runner)),
        "provider": runner.provider and given.providers[runner.provider].identity,
        **runner.model_dump(include={"model", "other_models", "effort"}),
        **manifest.model_dump(include={"budget", "runtime"}),
    }
    run = {
        "cohort": order.cohort,
        "version": version,
        "fixture": order.fixture or find_kind(runner.kind).SCRIPTED,
        "approve_plans": order.approve_plans,
        "repetitions": manifest.repetitions,
        "cases": {name: catalog[name] for name in names},
        "whole": not order.cases,
        "configuration": configuration,
    }
    return validated(run, Run, "this run"), manifest


def frozen_cases(arena: Arena, cohort: str) -> list[str]:
    """What --all meant when the cohort first had it."""
    return next((list(run.cases) for run in arena.runs().values() if run.whole and run.cohort == cohort), [])


def deadlines(order: Order, given: Manifest, runner: Runner) -> tuple[float, float]:
    """For one call of the runner, and for the whole attempt. Only a TaskRun runner is called more than once."""
    call = whole = order.timeout or given.trial_timeout_seconds
    if runner.kind == "taskrun":
        whole = min(taskrun.MAX_CALLS * call, given.max_wall_seconds / 2)
        if "trial_timeout_seconds" in given.model_fields_set:
            whole = given.trial_timeout_seconds
    if whole >= given.max_wall_seconds:
        raise Refusal(f"an attempt may take {whole:g} s; raise max_wall_seconds above that, or remove it")
    return call, whole


def campaign_manifest(order: Order, given: Manifest, runner: Runner, cases: Sequence[Path]) -> Manifest:
    (call, whole), env = deadlines(order, given, runner), dict(runner.env)
    if runner.kind == "taskrun":
        env |= {"TRIAL_CALL_SECONDS": str(call), "TRIAL_APPROVE_PLAN": str(int(order.approve_plans))}
    providers = {}
    if runner.provider:
        table = providers[runner.provider] = given.providers[runner.provider].model_dump(exclude_unset=True)
        if table.get("ca_bundle"):
            table["ca_bundle"] = str(locate(order.beside, table["ca_bundle"]))
    limits = given.limits.model_dump(exclude_unset=True)
    settings = {
        **given.model_dump(include=KEPT),
        **{key: value for key in ("repetitions", "parallel") if (value := getattr(order, key))},
        "workflows": list(map(str, cases)),
        "subjects": ["git"],
        "agents": [{**runner.agent.model_dump(exclude_unset=True), "env": env, "args": [*runner.args, *order.options]}],
        "trial_timeout_seconds": whole,
        "limits": limits | ({"evaluation_seconds": order.oracle_timeout} if order.oracle_timeout else {}),
        "providers": providers,
        "budget": given.budget.model_dump(exclude_unset=True),
    }
    return validated(settings, Manifest, "this run")


def require_authority(order: Order, manifest: Manifest) -> None:
    if order.fixture:
        raise Refusal("--fixture never uses a provider; drop it, or name an agent that has none")
    if missing := list(unmet(manifest)):
        raise Refusal(f"a key is used only if the manifest has {', and '.join(missing)}")
    if not order.authorised:
        raise Refusal(
            "this uses a provider's key, and can spend money. To allow that, add --i-authorize-live-model-spend."
        )


def cautions(arena: Arena, run: Run) -> Iterator[str]:
    """Why `compare` will reject the cohort, while nothing has been spent on it yet."""
    if run.repetitions > 1:
        yield "`arena compare` takes one attempt a case, and will reject a cohort with repetitions"
    if run.whole and (later := arena.catalog().keys() - run.cases.keys()):
        yield f"This cohort was frozen without {', '.join(sorted(later))}; name a case to add it"
    others = [other for other in arena.runs().values() if other.cohort == run.cohort]
    if any(other.version != run.version for other in others):
        yield "This cohort holds another version of the runner, so `arena compare` will reject it"
    separate = [other for other in others if other.cases != run.cases or not run.is_schedule]
    if again := {name for other in separate for name in other.cases} & run.cases.keys():
        yield f"This cohort has an attempt at {min(again)} already, so `arena compare` will reject it"
