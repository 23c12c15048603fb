"""Where the whole machine's time goes in the overhead job. It needs `perf` and root. See docs/performance.md."""

import re
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.job import campaign_options
from benchmarks.process import TRIALYARD, run

TRIALS, PARALLEL = 96, 4
PARTS = {  # by the name of the process
    "The Engine: dockerd, containerd, runc, storage": "dockerd|containerd|runc|exe$|memfd|fuse",
    "The kernel's own threads": "k[a-z]+[/.]|rcu|jbd2",
    "The job, and restoring its fixture: git, sh, tar": "(git|sh|seq|tar)$",
    "The two supervisors, and the evaluator": "python3$",
    "The controller": "trialyard$",
    "Idle": "swapper",
    "Other": "",
}


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, samples = Path(name), Counter[str]()
        run([TRIALYARD, "plan", *campaign_options(folder, TRIALS, PARALLEL)])
        record = ["perf", "record", "--all-cpus", "--event=cpu-clock", "--freq=1000", "--output", folder / "perf"]
        run([*record, TRIALYARD, "run", "--campaign-dir", folder / "campaign"])
        for process in run(["perf", "script", "--input", folder / "perf", "--fields=comm"]).output.splitlines():
            samples[next(part for part, names in PARTS.items() if re.match(names, process.strip()))] += 1
    print("| | A trial, ms | Share |\n|---|---|---|")
    for part in PARTS:
        print(f"| {part} | {samples[part] / TRIALS:.0f} | {samples[part] / samples.total():.0%} |")


if __name__ == "__main__":
    main()
