"""Times the commands that read a campaign, on 10,000 made-up trials. See docs/sharing.md."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRIALS, REQUESTS, RUNS = 10_000, (0, 10), 3
TRIALYARD = Path(sys.executable).with_name("trialyard")
WRITE = "import sys, pathlib, benchmarks.synthetic as s; s.write(pathlib.Path(sys.argv[1]), *map(int, sys.argv[2:]))"


def measure(argv: list[str | Path], cache: Path, output: Path) -> tuple[float, float, float]:
    """Seconds, CPU seconds and peak MB. A child's peak includes this process's, which therefore imports nothing."""
    with output.open("wb") as file:
        began = time.perf_counter()
        process = subprocess.Popen([TRIALYARD, *argv], stdout=file, env={"XDG_CACHE_HOME": str(cache)})
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{argv} exited {process.returncode}")
    return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    for requests in REQUESTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder, output, archive = (Path(scratch, name) for name in ("campaign", "output", "campaign.zip"))
            subprocess.run([sys.executable, "-c", WRITE, folder, str(TRIALS), str(requests)], check=True)
            size = (folder / "events.jsonl").stat().st_size / 1e6
            print(f"{TRIALS:,} trials of {requests} requests, a journal of {size:.0f} MB")
            fresh = [Path(scratch, f"cache-{n}") for n in range(2 * RUNS)]
            kept = fresh[:1] * RUNS  # with the checkpoint that a sitting leaves, as the first `status` here does
            for name, words, caches in (
                ("status, with no checkpoint", "status", fresh[:RUNS]),
                ("HTML, with no checkpoint", "report --format html", fresh[RUNS:]),
                ("status", "status", kept),
                ("report", "report", kept),
                ("report as HTML", "report --format html", kept),
                ("report as CSV", "report --format csv", kept[:1]),
                ("verify", "verify", kept[:1]),
                ("bundle", "bundle", kept[:1]),
            ):
                runs = sorted(measure([*words.split(), "--campaign-dir", folder], cache, output) for cache in caches)
                seconds, cpu, memory = runs[len(runs) // 2]
                written = (archive if name == "bundle" else output).stat().st_size / 1e6
                print(f"  {name:28}{seconds:6.2f} s {cpu:6.2f} s CPU {memory:5.0f} MB, writing {written:5.1f} MB")


if __name__ == "__main__":
    main()
