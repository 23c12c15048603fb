"""An arena's folder. Reading it needs no Engine, and changes nothing.

catalog.json   the format, and the admitted cases
cases/ID/      case.json, readable copies of its inputs, blobs/, and the campaign of its controls
runs/NNNN/     one campaign for each `arena run`, with run.json
"""

import fcntl
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path

from orchestrator.arena.records import FORMAT, Attempt, Catalog, Run
from orchestrator.campaign.folder import PLAN, Campaign
from orchestrator.campaign.locks import opened
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.plan.case import CASE, MAX_CASE, Case
from orchestrator.plan.records import Record, suggest
from orchestrator.tasks.documents import read_record, read_text

CATALOG, CASES, RUNS, RUN = "catalog.json", "cases", "runs", "run.json"
FOREVER = 366 * 86_400  # the longest that a manifest allows
Sit = Callable[[Path], Campaign]  # runs what is pending in a campaign's folder


def write_record(path: Path, record: Record) -> None:
    durable.replace(path, record.model_dump_json(indent=1).encode() + b"\n")


class Arena:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._case = cache(self._read_case)  # by its hash, so it cannot go stale
        if not (folder / CATALOG).is_file():
            raise Refusal(f"{folder} is not an arena; make one with `trialyard arena init` or `prepare`")
        self.catalog()

    @classmethod
    def create(cls, folder: Path) -> "Arena":
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if any(folder.iterdir()):
                add = ", or add a case with `trialyard arena ingest ID --from CASE`" * (folder / CATALOG).is_file()
                raise Refusal(f"{folder} is not empty, and was not changed; name a new folder with --arena{add}")
            (folder / ".gitignore").write_text("*\n")
            write_record(folder / CATALOG, Catalog())
        return cls(folder)

    def catalog(self) -> dict[str, str]:
        try:
            newer = json.loads(read_text(self.folder / CATALOG))["format"] > FORMAT
        except (ValueError, TypeError, KeyError):
            newer = False  # reading it says what is wrong
        if newer:
            raise Refusal(f"{self.folder} is in a newer format; upgrade Trialyard to open it")
        return read_record(self.folder / CATALOG, Catalog).cases

    def case_folder(self, name: str) -> Path:
        return self.folder / CASES / name

    def cases(self) -> dict[str, Case]:
        return {name: self._case(name, digest) for name, digest in self.catalog().items()}

    def admit(self, name: str) -> None:
        digest = sha256((self.case_folder(name) / CASE).read_bytes()).hexdigest()
        with locked(self.folder):
            write_record(self.folder / CATALOG, Catalog(cases={**self.catalog(), name: digest}))

    def runs(self) -> dict[Path, Run]:
        """Oldest first."""
        return {folder: read_record(folder / RUN, Run) for folder in self._run_folders()}

    def attempts(self, cohort: str | None = None) -> Iterator[Attempt]:
        """Every scheduled attempt, folded from the journals."""
        for folder, run in self.runs().items():
            if cohort in (None, run.cohort):
                yield from self.attempts_of(Campaign(folder), run)

    def attempts_of(self, campaign: Campaign, run: Run) -> Iterator[Attempt]:
        plan, cases = campaign.plan, {name: self._case(name, digest) for name, digest in run.cases.items()}
        if plan.sources.get(RUN) != run.digest:
            raise Refusal(f"{campaign.folder / RUN} changed after its attempts were planned; restore it")
        budget = plan.manifest.budget
        for trial_id, each in campaign.state.attempts.items():
            name = each.trial.workflow
            yield Attempt(
                id=f"{campaign.folder.name}-{trial_id}",
                run=run,
                case=cases[name],
                repetition=each.trial.repetition,
                limits=plan.limits[name],
                started=each.started,
                row=each.row,
                folder=campaign.artifact(trial_id, ""),
                cap_usd=budget.max_usd_per_trial or budget.max_usd,
            )

    def matching(self, prefixes: Collection[str]) -> Iterator[Attempt]:
        """Those whose ids begin with one of these. An id begins with its run's number, so few runs are opened."""
        wanted = tuple(prefixes)
        numbers = tuple({prefix[: prefix.find("-") + 1] or prefix for prefix in prefixes})
        for folder in self._run_folders(numbers):
            attempts = self.attempts_of(Campaign(folder), read_record(folder / RUN, Run))
            yield from (each for each in attempts if each.id.startswith(wanted))

    def find(self, wanted: str) -> Attempt:
        """By id, or by a prefix that fits one attempt."""
        wanted = wanted.strip().lower()
        matches = {each.id: each for each in self.matching([wanted])}
        if wanted not in matches and len(matches) != 1:
            problem = "more than one attempt" if matches else "no attempt"
            raise Refusal(f"{wanted} fits {problem}; `trialyard arena report` lists them")
        return matches.get(wanted) or matches.popitem()[1]

    def cohort(self, name: str) -> list[Attempt]:
        if attempts := list(self.attempts(name)):
            return attempts
        known = list({run.cohort for run in self.runs().values()})
        hint = suggest(name, known) if known else "make one with `trialyard arena run`"
        raise Refusal(f"{self.folder} has no cohort {name}; {hint}")

    def case_names(self, wanted: Iterable[str]) -> list[str]:
        """As the catalog spells them, sorted, and each once."""
        names, found = {name.lower(): name for name in self.catalog()}, set()
        for each in wanted:
            if not (name := names.get(each.strip().lower())):
                hint = suggest(each, list(names.values())) if names else "add one with `trialyard arena ingest`"
                raise Refusal(f"{self.folder} has no case {each}; {hint}")
            found.add(name)
        return sorted(found)

    def _run_folders(self, beginnings: tuple[str, ...] = ("",)) -> list[Path]:
        """A folder whose planning never ended holds no attempt."""
        folders = (path for path in (self.folder / RUNS).glob("*") if f"{path.name}-".startswith(beginnings))
        return sorted((path for path in folders if (path / PLAN).is_file()), key=lambda p: (len(p.name), p.name))

    def _read_case(self, name: str, digest: str) -> Case:
        path = self.case_folder(name) / CASE
        if not path.is_file() or sha256(path.read_bytes()).hexdigest() != digest:
            raise Refusal(f"{path} changed after the case was admitted; restore it, and declare a new case instead")
        return read_record(path, Case, MAX_CASE)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Writers of an arena take turns. Hold it briefly, and never twice."""
    with opened(folder) as fd:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
