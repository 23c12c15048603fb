"""Times what an Arena attempt costs on Django's tree, beside its agent and its oracle. See docs/performance.md."""

import json
import tempfile
import tomllib
from pathlib import Path
from statistics import median

import click

from benchmarks.overhead import TRIALYARD, run
from orchestrator.campaign.folder import ROWS
from orchestrator.tasks.load import CATALOG

CASE = CATALOG / "cases/django-filteredrelation-join-lifecycle-pypi/case.toml"
COHORT = 6
EDIT = "echo '# edited' >>django/db/models/query.py; echo new >added.txt"
RESULT = 'print(json.dumps({"checks": [{"name": "changed", "ok": %s}]}))'
ORACLES = {  # which do next to nothing, so that their time need not be taken off
    "protected": "import json, sys\n" + RESULT % 'bool(json.load(open(sys.argv[1]))["changed"])',
    "plain": "import json, os, sys\n" + RESULT % 'os.path.exists(sys.argv[1] + "/added.txt")',
}


def declare(folder: Path, form: str) -> Path:
    """Django's base, with a reference that only adds a file."""
    base = "\n".join(f'{key} = "{value}"' for key, value in tomllib.loads(CASE.read_text())["base"].items())
    reference = '[reference]\npath = "fix"\nonly = ["added.txt"]'
    files = {"case.toml": f'split = "development"\nchecks = ["changed"]\n[base]\n{base}\n{reference}'}
    files |= {"problem.md": "Add a file.", "oracle.py": ORACLES[form], "fix/added.txt": "new"}
    for name, text in (files | ({"probe/probe.py": ""} if form == "protected" else {})).items():
        (folder / form / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / form / name).write_text(text)
    return folder / form


@click.command(help=__doc__)
@click.option("--rounds", default=5, show_default=True)
def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arena, manifest = [TRIALYARD, "arena", "--arena", folder / "arena"], folder / "agent.json"
        manifest.write_text(json.dumps({"agents": [{"kind": "command", "command": ["sh", "-c", EDIT]}]}))
        run([*arena, "prepare", *(f"--case={declare(folder, form)}" for form in ORACLES)])
        for form in ORACLES:
            attempt = [*arena, "run", form, "--manifest", manifest, "--format=json"]
            times: dict[str, list[float]] = {"the attempt, from set-up to verdict": [], "the whole command": []}
            for _ in range(rounds):
                seconds, output = run([*attempt, "--cohort=alone"])
                row = json.loads((Path(json.loads(output)["attempts"][0]["folder"]).parents[1] / ROWS).read_text())
                for series, total in zip(times.values(), (row["trial_seconds"], seconds), strict=True):
                    series.append(total - row["agent_seconds"])
            print(f"{form} oracle")
            for name, series in times.items():
                print(f"  {name:36} median {median(series):.2f} s   ({', '.join(f'{s:.2f}' for s in series)})")
            seconds, _ = run([*attempt, "--cohort=together", f"--repetitions={COHORT}"])
            print(f"  a cohort of {COHORT}, two at a time: {seconds / COHORT:.2f} s an attempt")


if __name__ == "__main__":
    main()
