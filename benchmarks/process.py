"""Runs a process, with little of this one's environment, and measures it."""

import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import click

TRIALYARD, ROOT = Path(sys.executable).with_name("trialyard"), Path(__file__).parents[1]
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "DO_NOT_TRACK": "1"}
KEPT = ("PATH", "HOME", "XDG_CACHE_HOME", "DOCKER_HOST")
Keys = Sequence[tuple[str, str]]  # what to type whenever a pattern appears
# A process's peak memory starts at its parent's, so the parent is this small one.
METER = """import os, signal, sys, time
signal.signal(signal.SIGINT, lambda *_: None)
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as figures:
    print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6, file=figures)
sys.exit(os.waitstatus_to_exitcode(status))"""


class Measured(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(argv: Sequence[object], expect: int = 0, keys: Keys = (), /, **extra: str) -> Measured:
    """With `keys` it gets a terminal."""
    env = {name: os.environ[name] for name in KEPT if name in os.environ} | QUIET | {"TRIALYARD_BOOTSTRAP": "1"} | extra
    with tempfile.NamedTemporaryFile("r") as figures:
        metered = [sys.executable, "-IS", "-c", METER, figures.name, *map(str, argv)]
        if keys:
            done = converse(metered, env, keys)
        else:
            done = subprocess.run(metered, env=env, cwd=ROOT, input="", capture_output=True, text=True, check=False)
        if done.returncode != expect:
            said = done.stdout[-2000:] + done.stderr[-2000:]
            raise click.ClickException(f"{' '.join(map(str, argv))} exited {done.returncode}, not {expect}:\n{said}")
        return Measured(done.stdout, *map(float, figures.read().split()))


def converse(argv: list[str], env: dict[str, str], keys: Keys) -> subprocess.CompletedProcess[str]:
    (ours, theirs), shown, answered = pty.openpty(), "", 0
    termios.tcsetwinsize(ours, (24, 120))
    process = subprocess.Popen(["setsid", "-c", *argv], env=env, cwd=ROOT, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with os.fdopen(ours, "r+b", 0) as terminal, suppress(OSError):  # which is how a terminal ends
        while data := terminal.read(1 << 16):
            shown += data.decode(errors="replace")
            for pattern, typed in keys:
                if re.search(pattern, shown[answered:]):
                    answered = len(shown)
                    terminal.write(typed.encode())
    return subprocess.CompletedProcess(argv, process.wait(), shown, "")
