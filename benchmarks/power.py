"""Times `trialyard power`, from its start to its exit. See docs/performance.md."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import synthetic
from benchmarks.overhead import TRIALYARD

MANIFEST = """
workflows = ["wide_config_refactor", "undo_one_change"]
subjects = ["git", "oak"]
holdout_variants = 10
variants = 0
agents = [{ kind = "command", command = ["true"], provider = "local", model = "made-up" }]
providers.local = { api = "openai", base_url = "http://127.0.0.1:9/v1", key_env = "MADE_UP_KEY" }

[analysis]
scope = "tasks_like_these"
cluster = "variant"
margin = 0.1
stopping = "early"
efficiency = { restricted_seconds = 0, tokens_ratio = 0.9 }
assume = { success = 0.95, ratio = 0.7, seconds = 50, usd = 0.2 }
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        pilot, manifest = synthetic.write(Path(scratch) / "pilot", 200, 1), Path(scratch) / "confirm.toml"
        manifest.write_text(MANIFEST)
        jobs = {
            "stated rates, these tasks": "--success 0.9 --tasks 8",
            "stated rates, tasks like these": "--success 0.9 --tasks 60 --scope tasks_like_these",
            "a pilot of 200 trials": f"--pilot {pilot} --scope tasks_like_these --plot {scratch}/power.svg",
            "early stopping and two efficiency tests": f"--manifest {manifest}",
            "a design of over 7,000 trials": "--success 0.7 --margin 0.03",
        }
        for name, options in jobs.items():
            began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run([TRIALYARD, "power", *options.split()], check=True, stdout=subprocess.DEVNULL)
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])
            print(f"{name}: {time.perf_counter() - began:.1f} s, of CPU {cpu:.1f} s")


if __name__ == "__main__":
    main()
