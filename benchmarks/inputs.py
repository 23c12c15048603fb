"""What benchmarks.commands gives to the commands, small or large. Each input is made when it is first asked for."""

import json
import secrets
import shutil
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from benchmarks import synthetic
from benchmarks.job import TASK, manifest
from benchmarks.process import TRIALYARD, run
from orchestrator.campaign.folder import TRIALS, Campaign
from orchestrator.journal.events import WorkloadRated
from orchestrator.study.enrolment import enrol
from orchestrator.study.protocol import SCALES

T = TypeVar("T")
FIXTURE = """def build(repo, rng):
    for number in range(%d):
        repo.write(f"part{number %% 100}/{number}.txt", rng.randbytes(2000).hex())
    repo.commit("Start")
    repo.expect("added.txt", "new\\n")
"""
CASE = """split = "development"
checks = ["added"]
base = { path = "../tree" }
reference = { path = "fix", only = ["added.txt"] }
"""
ORACLE = 'import json, os, sys\nprint(json.dumps({"checks": [{"name": "added", "ok": %s}]}))'
PROVIDERS = {
    api: {"api": api, "base_url": "http://127.0.0.1:9/v1", "key_env": "MADE_UP"} for api in ("openai", "anthropic")
}
CLIS = [
    {"kind": "codex", "provider": "openai", "model": "gpt-5.5"},
    {"kind": "claude-code", "provider": "anthropic", "model": "claude-sonnet-4-5"},
    {"kind": "mini-swe-agent", "provider": "openai", "model": "gpt-5.5"},
]
ANALYSIS = {
    **{"scope": "tasks_like_these", "cluster": "variant", "margin": 0.1, "stopping": "early"},
    "efficiency": {"restricted_seconds": 0, "tokens_ratio": 0.9},
    "assume": {"success": 0.95, "ratio": 0.7, "seconds": 50, "usd": 0.2},
}
BOTH = ["git", "oak"]


class Inputs:
    def __init__(self, folder: Path, large: bool) -> None:
        folder.mkdir()
        self.folder, self.large, self.cache = folder, large, folder / "cache"
        self.trials, self.files, self.margin = (10_000, 5000, 0.03) if large else (20, 10, 0.2)

    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def size(self, small: T, large: T) -> T:
        return large if self.large else small

    def write(self, name: str, content: object) -> Path:
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def make(self, name: str, *words: object, exits: int = 0) -> Path:
        """By a command that takes the new path last."""
        run([TRIALYARD, *words, self.folder / name], exits, XDG_CACHE_HOME=str(self.cache))
        return self.folder / name

    @property
    def new(self) -> Path:
        return self.folder / secrets.token_hex(4)

    # Manifests, tasks and images

    @cached_property
    def manifest(self) -> Path:
        return manifest(self.folder / "manifest.json", self.trials, parallel=2)

    @cached_property
    def variants(self) -> Path:
        return manifest(self.folder / "variants.json", subjects=BOTH, variants=self.size(1, 10))

    @cached_property
    def wide(self) -> Path:
        self.write("wide/fixture.py", FIXTURE % self.files)
        self.write("wide/prompt.md", "Add a file.")
        self.write("wide/solution.sh", "echo new >added.txt; vcs_commit Add added.txt")
        return manifest(self.folder / "wide.json", workflows=["wide"], subjects=BOTH, parallel=2)

    @cached_property
    def confirmatory(self) -> Path:
        tasks = {"workflows": ["wide_config_refactor", "undo_one_change"], "variants": 0, "holdout_variants": 10}
        model = {"agents": CLIS[:1], "providers": PROVIDERS, "analysis": ANALYSIS}
        return self.write("confirmatory.json", {**tasks, **model, "subjects": BOTH})

    @cached_property
    def agents(self) -> Path:
        model = {"agents": CLIS, "providers": PROVIDERS} if self.large else {}
        path = manifest(self.folder / "agents.json", subjects=BOTH, **model)
        run([TRIALYARD, "images", "build", "--manifest", path])
        return path

    @cached_property
    def task(self) -> Path | str:
        return "wide_config_refactor" if self.large else self.make("task", "new-task")

    @cached_property
    def saved(self) -> Path:
        return self.make("images.tar", "images", "save")

    # Campaigns that can run

    @cached_property
    def planned(self) -> Path:
        return self.make("planned", "plan", "--manifest", self.manifest, "--campaign-dir")

    @cached_property
    def unstarted(self) -> Path:
        return self.make("unstarted", "plan", "--manifest", self.wide, "--campaign-dir")

    @cached_property
    def ran(self) -> Path:
        if not (self.unstarted / TRIALS).exists():
            self.make("unstarted", "run", "--campaign-dir")
        return self.unstarted

    @cached_property
    def ran_trial(self) -> str:
        return Campaign(self.ran).plan.schedule[0].trial_id

    @cached_property
    def stopped(self) -> Path:
        return synthetic.play(shutil.copytree(self.planned, self.folder / "stopped"), trials=self.trials - 1)

    @cached_property
    def failed(self) -> Path:
        """With room for one more attempt."""
        path = manifest(self.folder / "failed.json", self.trials - 1, parallel=2, max_trials=self.trials)
        return synthetic.play(self.make("failed", "plan", "--manifest", path, "--campaign-dir"))

    @cached_property
    def failure(self) -> str:
        return next(row.trial_id for row in Campaign(self.failed).state.rows if row.outcome != "success")

    # Campaigns to read

    @cached_property
    def campaign(self) -> Path:
        """Of ten requests a trial, with the checkpoint that a run leaves."""
        synthetic.write(self.folder / "campaign", self.trials, 10)
        return self.make("campaign", "status", "--campaign-dir")

    @cached_property
    def trial(self) -> str:
        return min(path.name for path in (self.campaign / TRIALS).iterdir())

    @cached_property
    def pilot(self) -> Path:
        return synthetic.write(self.folder / "pilot", self.size(200, 2000), 1)

    # The Arena, with oracles that do next to nothing

    def case(self, name: str, passes: str) -> Path:
        for number in range(0 if (self.folder / "tree").exists() else self.files):
            self.write(f"tree/part{number % 100}/{number}.txt", secrets.token_hex(2000))
        files = {"case.toml": CASE, "problem.md": "Add a file.", "oracle.py": ORACLE % passes, "fix/added.txt": "new"}
        for file, text in files.items():
            self.write(f"{name}/{file}", text)
        return self.folder / name

    @cached_property
    def plain(self) -> Path:
        return self.case("plain", 'os.path.exists(sys.argv[1] + "/added.txt")')

    @cached_property
    def protected(self) -> Path:
        self.write("protected/probe/probe.py", "")
        return self.case("protected", 'bool(json.load(open(sys.argv[1]))["changed"])')

    @cached_property
    def cases(self) -> Path:
        return self.make("cases", "arena", "prepare", "--case", self.plain, "--case", self.protected, "--arena")

    @cached_property
    def arena(self) -> Path:
        """A run that failed, one that passed, and copies of them."""
        case = Inputs(self.folder / "narrow", large=False).plain
        folder = self.make("arena", "arena", "prepare", "--case", case, "--arena")
        idle = self.write("idle.json", {"agents": [{"kind": "command", "command": ["true"]}]})
        run([TRIALYARD, "arena", "--arena", folder, "run", "plain", "--cohort=old", "--manifest", idle], 1)
        run([TRIALYARD, "arena", "--arena", folder, "run", "plain", "--cohort=new", "--fixture"])
        for number in range(2, self.size(2, 1000)):
            shutil.copytree(folder / f"runs/{number % 2 + 1:04}", folder / f"runs/{number + 1:04}")
        return folder

    @cached_property
    def attribution(self) -> Path:
        return self.write("attribution.json", {"suspected_cause": "It did nothing."})

    @cached_property
    def sweeps(self) -> Path:
        sweep: dict[str, object] = {"date": "2027-01-04", "master": "9b57d5c", "mode": "live", "note": "Made up."}
        sweep |= {"runs": 6, "passed": 4, "false_completions": 1}
        return self.write("sweeps.json", [{**sweep, "profile": f"p{n}"} for n in range(self.size(2, 5000))])

    # Studies

    @cached_property
    def protocol(self) -> Path:
        larger = [["commit_part_of_tree", "undo_one_change"], ["recover_lost_work", "history_archaeology"]]
        self.write("consent.md", "A script has no rights to sign away.")
        texts = {"mode": "rehearsal", "title": "Timing", "consent": "consent.md", "help": "None.", "primary": "time"}
        design = {"strata": {"new": "Under a year", "old": "More"}, "participants": self.size(4, 400), "parallel": 2}
        return self.write("protocol.json", {**texts, **design, "task_sets": self.size([[str(TASK)]] * 2, larger)})

    @cached_property
    def study(self) -> Path:
        folder = self.make("study", "study", "plan", "--protocol", self.protocol, "--study-dir")
        for place in range(1, self.size(4, 400) + 1):
            enrol(folder, "new" if place % 3 else "old")
            rated = [WorkloadRated(subject=vcs, ratings={s: secrets.randbelow(101) for s in SCALES}) for vcs in BOTH]
            synthetic.play(folder / f"participants/{place}", then=rated, seed=place)
        return folder

    @cached_property
    def code(self) -> str:
        return enrol(self.study, "new")
