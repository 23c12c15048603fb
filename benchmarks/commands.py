"""Times every command, or those named, on a small input and a large one. It prints a table for docs/performance.md."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.inputs import Inputs
from benchmarks.process import TRIALYARD, Keys, run
from orchestrator.cli.main import main as trialyard


class Entry(NamedTuple):
    command: str
    options: str = ""  # with properties of Inputs in braces
    sizes: str = ""  # the small input, and after a semicolon the large one, if size means anything
    exits: int = 0
    keys: Keys = ()
    cached: bool = True


TRIALS, PLANNED, FILES = "20 trials; 10,000", "20 trials with no model; 10,000", "10 files; 5,000"
IMAGES, PEOPLE, RUNS = "2 images; the three CLIs' 6", "4 participants; 400", "2 runs; 1,000"
READ, STUDY, ARENA = "--campaign-dir {campaign}", "--study-dir {study}", "--arena {arena}"
SITTING = [("Type ready.*: ", "ready\r"), ("Type start.*: ", "start\r"), (r"task\$ ", "exit\r"), (r"skip\): ", "5\r")]
ENTRIES = [
    Entry("--help"),
    Entry("completion", "bash"),
    Entry("demo", "--campaign-dir {new}"),
    Entry("plan", "--manifest {manifest} --campaign-dir {new}", PLANNED),
    Entry("plan", "--manifest {variants} --campaign-dir {new}", "2 fixtures; 20"),
    Entry("plan", "--manifest {wide} --campaign-dir {new}", FILES),
    Entry("run", "--campaign-dir {unstarted}", f"A trial under each VCS, of {FILES}"),
    Entry("resume", "--campaign-dir {stopped}", f"The last of {PLANNED}", exits=1),
    Entry("retry", "--campaign-dir {failed} {failure}", f"One of {PLANNED}", exits=1),
    Entry("regrade", "--campaign-dir {ran}", f"Two trials of {FILES}"),
    Entry("shell", "--campaign-dir {ran} {ran_trial} true", FILES),
    Entry("status", READ, f"With no checkpoint, {TRIALS}", cached=False),
    Entry("status", READ, TRIALS),
    Entry("report", READ, TRIALS),
    Entry("report --format html", READ, TRIALS),
    Entry("report --format csv", READ, TRIALS),
    Entry("report --format junit", READ, TRIALS),
    Entry("show", READ, TRIALS),
    Entry("show", f"{READ} {{trial}}", f"One of {TRIALS}"),
    Entry("trajectories", f"{READ} --output {{new}}", TRIALS),
    Entry("verify", READ, TRIALS),
    Entry("bundle", f"{READ} --output {{new}}", TRIALS),
    Entry("power", "--success 0.7 --margin {margin}", "A margin of 0.2; 0.03"),
    Entry("power", "--pilot {pilot} --scope tasks_like_these --plot {new}", "A pilot of 200 trials; 2,000"),
    Entry("power", "--manifest {confirmatory}", "Early stopping and efficiency"),
    Entry("new-task", "{new}"),
    Entry("qualify", "--no-cache --subject git --workflow {task}", "Under Git, a new task; `wide_config_refactor`"),
    Entry("drill", "--manifest {agents}", IMAGES),
    Entry("provider", "--port 0", "Until it listens", keys=[("Listening", "\x03")]),
    Entry("doctor"),
    Entry("clean", "--campaign-dir {planned}", PLANNED),
    Entry("images doctor"),
    Entry("images clean", "--campaign-dir {planned}", PLANNED),
    Entry("images build", "--manifest {agents}", f"Already built, {IMAGES}"),
    Entry("images key", "--manifest {agents}", IMAGES),
    Entry("images save", "{new}", "The demo's"),
    Entry("images load", "{saved}", "The demo's, already there"),
    Entry("arena init", "--arena {new}"),
    Entry("arena prepare", "--arena {new} --case {plain}", FILES),
    Entry("arena ingest", "--arena {cases} again --from {protected}", FILES),
    Entry("arena run", "--arena {cases} plain --cohort one --fixture", f"A plain oracle, {FILES}"),
    Entry("arena run", "--arena {cases} protected --cohort one --fixture", f"A protected one, {FILES}"),
    Entry("arena run", f"{ARENA} plain --cohort one --fixture", f"After {RUNS}"),
    Entry("arena cases", ARENA, RUNS),
    Entry("arena report", ARENA, RUNS),
    Entry("arena propose", f"{ARENA} --cohort old", RUNS),
    Entry("arena annotate", f"{ARENA} 0001 --report {{attribution}}", RUNS),
    Entry("arena compare", f"{ARENA} --baseline old --candidate new", RUNS, exits=1),
    Entry("arena table", "{sweeps}", "2 sweeps; 5,000"),
    Entry("study new", "{new}"),
    Entry("study plan", "--protocol {protocol} --study-dir {new}", "2 tasks; 4"),
    Entry("study protocol", STUDY, PEOPLE),
    Entry("study enrol", STUDY, PEOPLE, keys=[("Type agree.*: ", "agree\r"), ("your group: ", "new\r")]),
    Entry("study sit", f"{STUDY} {{code}}", "2 tasks; 4, among 400 participants", keys=SITTING),
    Entry("study status", STUDY, PEOPLE),
    Entry("study report", STUDY, PEOPLE),
    Entry("study withdraw", f"{STUDY} 1 --yes", PEOPLE),
]


def names(command: click.Command, *path: str) -> Iterator[str]:
    if isinstance(command, click.Group):
        for name, each in command.commands.items():
            yield from names(each, *path, name)
    else:
        yield " ".join(path)


def untimed() -> list[str]:
    return sorted({*names(trialyard)} - {entry.command for entry in ENTRIES})


def cell(entry: Entry, inputs: Inputs, cpu: bool) -> str:
    words, options = entry.command.split(), [word.format_map(inputs) for word in entry.options.split()]
    if options[:1] == ["--arena"]:  # which goes before the subcommand
        words[1:1], options = options[:2], options[2:]
    cache = inputs.cache if entry.cached else inputs.new
    done = run([TRIALYARD, *words, *options], entry.exits, entry.keys, XDG_CACHE_HOME=str(cache))
    return f"{done.cpu_seconds if cpu else done.seconds:.2f} s, {done.megabytes:.0f} MB"


@click.command(help=__doc__)
@click.argument("commands", nargs=-1)
@click.option("--cpu", is_flag=True, help="Give the command's own CPU time, without the Engine's: for a busy machine.")
@click.option("--keep", is_flag=True, help="Keep the inputs, to profile a command on them.")
def main(commands: tuple[str, ...], cpu: bool, keep: bool) -> None:
    if missing := untimed():
        raise click.ClickException(f"no entry for {', '.join(missing)}; add one to ENTRIES in {__file__}")
    named = {name: [each for each in ENTRIES if f"{each.command} ".startswith(f"{name} ")] for name in commands}
    if unknown := [name for name, found in named.items() if not found]:
        raise click.UsageError(f"there is no command {unknown[0]}; quote one of two words, such as 'arena run'")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(tempfile.mkdtemp() if keep else scratch)
        small, large = Inputs(folder / "small", large=False), Inputs(folder / "large", large=True)
        print("| Command | Input: small; large | Small | Large |\n|---|---|---|---|")
        for entry in (each for each in ENTRIES if not commands or any(each in found for found in named.values())):
            cells = cell(entry, small, cpu), cell(entry, large, cpu) if ";" in entry.sizes else ""
            print(f"| `{entry.command}` | {entry.sizes} | {' | '.join(cells)} |", flush=True)
    if keep:
        click.echo(f"The inputs are in {folder}", err=True)


if __name__ == "__main__":
    main()
