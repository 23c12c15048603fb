"""Times one job under Trialyard, bare Engine calls and Harbor. See docs/performance.md."""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import click

from benchmarks.job import CHECK, SOLVE, TASK, campaign_options
from benchmarks.process import TRIALYARD, run
from orchestrator.plan.manifest import Limits
from orchestrator.sandbox.policy import Policy

COMPOSE = "services:\n  main:\n    init: true\n    stop_grace_period: 0s\n    network_mode: none\n"


class Contest:
    """Each method runs all the trials in one process, makes sure that they passed, and gives its seconds."""

    def __init__(self, trials: int, harbor: Path | None, compose: Path | None) -> None:
        self._trials, self._harbor, self._compose = trials, harbor, compose
        self._image = run([TRIALYARD, "images", "build", "--subject", "git"]).output.split()[-1]

    def trialyard(self, folder: Path, parallel: int) -> float:
        """Planning is included."""
        return run([TRIALYARD, "run", *campaign_options(folder, self._trials, parallel)]).seconds

    def planned(self, folder: Path, parallel: int) -> float:
        """Trialyard again, with the plan made beforehand, as the others' task and image are."""
        run([TRIALYARD, "plan", *campaign_options(folder, self._trials, parallel)])
        return run([TRIALYARD, "run", "--campaign-dir", folder / "campaign"]).seconds

    def bare(self, folder: Path, parallel: int) -> float:
        policy = Policy(Limits(), None, 0)
        configs = {role: policy.container(role, "", {"/workspace": ""}, {}) for role in ("agent", "evaluator")}
        (folder / "policy.json").write_text(json.dumps(configs))
        return run([sys.executable, "-m", "benchmarks.bare", self._image, self._trials, parallel, folder]).seconds

    def harbor(self, folder: Path, parallel: int) -> float:
        files = {
            "instruction.md": (TASK / "prompt.md").read_text(),
            "solution/solve.sh": f"#!/bin/sh\n{SOLVE}",
            "tests/test.sh": f"#!/bin/sh\nif {CHECK}; then echo 1; else echo 0; fi >/logs/verifier/reward.txt\n",
            "task.toml": f'schema_version = "1.4"\n[environment]\ndocker_image = "{self._image}"\n',
            "environment/docker-compose.yaml": COMPOSE,
        }
        for name, text in files.items():
            (folder / "task" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "task" / name).write_text(text)
        (plugins := folder / "docker/cli-plugins").mkdir(parents=True)
        if self._compose:
            (plugins / "docker-compose").symlink_to(self._compose)
        options = ["-a", "oracle", "-k", self._trials, "-n", parallel, "-o", folder / "out", "-y", "-q"]
        done = run([self._harbor, "run", "-p", folder / "task", *options], DOCKER_CONFIG=str(plugins.parent))
        if [path.read_text() for path in folder.rglob("reward.txt")] != ["1\n"] * self._trials:
            raise click.ClickException("Harbor did not pass every trial")
        return done.seconds


PROGRAM = click.Path(exists=True, dir_okay=False, path_type=Path, resolve_path=True)


@click.command(help=__doc__)
@click.option("--harbor", type=PROGRAM, help="Harbor's executable. Without it, Harbor is left out.")
@click.option("--compose", type=PROGRAM, help="Compose 2 or later, if it is not a system-wide Docker plugin.")
@click.option("--trials", default=12, show_default=True)
@click.option("--rounds", default=3, show_default=True)
def main(harbor: Path | None, compose: Path | None, trials: int, rounds: int) -> None:
    contest = Contest(trials, harbor, compose)
    entrants: list[Callable[[Path, int], float]] = [
        contest.trialyard,
        contest.planned,
        contest.bare,
        *[contest.harbor] * bool(harbor),
    ]
    for parallel in (1, 4, 8):
        times: dict[str, list[float]] = {entrant.__name__: [] for entrant in entrants}
        for entrant in entrants * rounds:  # interleaved, so that drift hits all alike
            with tempfile.TemporaryDirectory() as folder:
                times[entrant.__name__].append(entrant(Path(folder), parallel))
        print(f"{trials} trials, {parallel} at a time")
        for name, seconds in times.items():
            each, ratio = ", ".join(f"{s:.2f}" for s in seconds), median(seconds) / median(times["trialyard"])
            print(f"  {name:10} median {median(seconds):6.2f} s = {ratio:5.2f} x Trialyard's   ({each})")
    print(f"--help: median {median(run([TRIALYARD, '--help']).seconds for _ in range(9)):.3f} s")


if __name__ == "__main__":
    main()
