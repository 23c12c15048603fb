"""Measures each reader's time and memory on repositories made by the real VCS. See docs/performance.md."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random

import click

from benchmarks.process import Measured, run
from orchestrator.tasks.subjects import load_subject

MB = 10**6
MAX_SECONDS, SPARE_MB, MAX_GROWTH = 10, 200, 1.5
FORMS = {  # each is made from the one before it
    "git": {"loose": "true", "packed": "git gc -q"},
    "oak": {"database": "true"},
}
READ = """
import sys
from importlib import import_module
from oracles.checkout import Checkout
from oracles.snapshot import Snapshot

found = Snapshot(import_module("oracles." + sys.argv[1]).Repository(sys.argv[2]))
files, checkout = found.files(found.head), Checkout(sys.argv[2])
print(sum(checkout.describe(path) == file for path, file in files.items()))
"""
Commit = Callable[[], None]


def many_files(root: Path, commit: Commit, count: int) -> None:
    """Distinct files of about 1 kB, 100 to a folder, alike enough for deltas. Then one in 100 changes."""
    rng = Random(0)
    templates = [rng.randbytes(400).hex("\n", 20) for _ in range(50)]
    for step in (1, 100):
        for number in range(0, count, step):
            path = root / f"{number // 10_000}/{number // 100}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{templates[number % 50]}\n{rng.randbytes(90).hex()}\n")
        commit()


def large_file(root: Path, commit: Commit, megabytes: int, compressible: bool) -> None:
    """Two versions that differ in nearly half, which is the most that Git stores as a delta."""
    rng = Random(0)
    for mode, count in (("wb", megabytes), ("r+b", megabytes * 9 // 20)):
        with (root / "large").open(mode) as file:
            for _ in range(count):
                file.write(rng.randbytes(MB // 2).hex().encode() if compressible else rng.randbytes(MB))
        commit()


class Bench:
    def __init__(self, subject: str, program: Path, rounds: int) -> None:
        self._subject, self._program, self._rounds = subject, program, rounds

    def costs(self, files: int, build: Callable[..., None], *args: int) -> Iterator[tuple[str, Measured]]:
        frozen = load_subject(self._subject)
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder).resolve()
            (root := home / "repo").mkdir()
            (home / "bin").mkdir()
            (home / "bin" / self._subject).symlink_to(self._program)
            (home / ".gitconfig").write_text("[user]\nname = a\nemail = a@example.invalid\n[gc]\nauto = 0\n")
            env = {"PATH": f"{home}/bin:{os.defpath}", "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", **frozen.env}

            def sh(script: str) -> None:
                words = ["sh", "-ec", f"{frozen.verbs}\n{script}"]
                subprocess.run(words, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=True)

            sh("vcs_init work")
            build(root, lambda: sh("vcs_commit step"), *args)
            for form, script in FORMS[self._subject].items():
                sh(script)
                reads = sorted((self._read(root, files) for _ in range(self._rounds)), key=lambda each: each.seconds)
                peak = max(each.megabytes for each in reads)
                yield f"{self._subject} {form}", reads[len(reads) // 2]._replace(megabytes=peak)

    def _read(self, root: Path, files: int) -> Measured:
        """In a new process, so that its start and its imports count."""
        done = run([sys.executable, "-c", READ, self._subject, root])
        if (matching := int(done.output)) != files:
            raise click.ClickException(f"the {self._subject} reader verified {matching} of {files} files")
        return done


def show(form: str, case: str, cost: Measured, largest: int, note: str = "", held: bool = True) -> bool:
    allowed = 3 * largest + SPARE_MB
    held &= cost.megabytes <= allowed
    times = f"{cost.seconds:5.2f} s wall {cost.cpu_seconds:5.2f} s CPU"
    memory = f"{cost.megabytes:4.0f} of {allowed:4} MB"
    print(f"{form:12} {case:22} {times} {memory} {'ok' if held else 'MISSED':6} {note}".rstrip(), flush=True)
    return held


PROGRAM = click.Path(exists=True, dir_okay=False, path_type=Path, resolve_path=True)


@click.command(help=__doc__)
@click.option("--git", type=PROGRAM, default=shutil.which("git"))
@click.option("--oak", type=PROGRAM, help="Oak's executable. Without it, Oak is left out.")
@click.option("--files", default=100_000, show_default=True, help="Also measured at a quarter and a half of this.")
@click.option(
    "--megabytes", type=click.IntRange(min=3), default=400, show_default=True, help="The size of the large file."
)
@click.option("--rounds", default=3, show_default=True)
def main(git: Path, oak: Path | None, files: int, megabytes: int, rounds: int) -> None:
    held = True
    for subject, program in {"git": git, **({"oak": oak} if oak else {})}.items():
        bench, first = Bench(subject, program, rounds), dict[str, float]()
        for count in (files // 4, files // 2, files):
            for form, cost in bench.costs(count, many_files, count):
                each = cost.cpu_seconds / count
                quick = cost.seconds < MAX_SECONDS and each <= MAX_GROWTH * first.setdefault(form, each)
                held &= show(form, f"{count:,} files", cost, 0, f"{each * 1e6:.0f} µs of CPU a file", quick)
        for compressible in (False, True):
            for form, cost in bench.costs(1, large_file, megabytes, compressible):
                held &= show(form, f"{megabytes} MB of {'text' if compressible else 'noise'}", cost, megabytes)
    sys.exit(not held)


if __name__ == "__main__":
    main()
