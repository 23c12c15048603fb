"""A long campaign, and a wide one, watched from outside. Usage: python -m benchmarks.soak [TRIALS]"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path
from statistics import median
from typing import NamedTuple

import docker

from benchmarks.job import campaign_options
from benchmarks.process import TRIALYARD, run
from orchestrator.sandbox.policy import FOLDER

AT_ONCE, WAIT_SECONDS = 64, 60


class Sample(NamedTuple):
    at: float
    cpu_seconds: float  # the controller's, as are the next two
    megabytes: int
    descriptors: int
    waiting: int  # agents that have spoken and not ended


def watch(place: Path, trials: int, parallel: int, **agent: str) -> list[Sample]:
    run([TRIALYARD, "plan", *campaign_options(place, trials, parallel, **agent)])
    folder, samples = place / "campaign", []
    quiet = subprocess.DEVNULL
    with subprocess.Popen([TRIALYARD, "run", "--campaign-dir", folder], stdout=quiet, stderr=quiet) as process:
        while time.sleep(0.5) or process.poll() is None:  # type: ignore[func-returns-value]
            own = Path(f"/proc/{process.pid}")
            said = [path.read_text() for path in folder.glob("trials/*/stdout")] if agent else []
            waiting = sum(text.endswith("waiting\n") for text in said)
            pages = int((own / "statm").read_text().split()[1])
            cpu = sum(map(int, (own / "stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")
            samples.append(Sample(time.time(), cpu, pages * 4096 // 10**6, len([*(own / "fd").iterdir()]), waiting))
    api, label = docker.from_env().api, {"label": f"{FOLDER}={folder}"}
    left = len(api.containers(all=True, filters=label)) + len(api.volumes(label)["Volumes"] or [])
    rows = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
    print(f"{trials} trials, {parallel} at a time: {dict(Counter(row['cause'] for row in rows))}, {left} left behind")
    return samples


def main(trials: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        samples = watch(Path(folder), trials, 8)
        events = map(json.loads, Path(folder, "campaign/events.jsonl").read_text().splitlines())
        ends = [event["at"] for event in events if event["event"] == "trial_finished"]
    marks = [samples[0].at, *(ends[count - 1] for count in accumulate([trials // 4] * 4))]
    for quarter in range(4):
        began, ended = marks[quarter : quarter + 2]
        _, cpu, memory, descriptors, _ = zip(*(each for each in samples if began <= each.at <= ended), strict=True)
        seconds, own = (ended - began) / (trials // 4), (cpu[-1] - cpu[0]) / (trials // 4)
        print(
            f"quarter {quarter + 1}: {seconds:.3f} s a trial, {own:.3f} s of the controller's CPU, {max(memory)} MB, "
            f"{median(descriptors):.0f} descriptors"
        )
    with tempfile.TemporaryDirectory() as folder:
        waits = f"echo waiting; sleep {WAIT_SECONDS}; echo done"
        _, _, memory, _, waiting = map(max, zip(*watch(Path(folder), AT_ONCE, AT_ONCE, after=waits), strict=True))
    print(f"{waiting} agents were waiting at once; the controller took {memory} MB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
