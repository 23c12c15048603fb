"""python -m tests.fuzz TARGET PROGRAM FOLDER [libFuzzer's options]. See docs/readers.md."""

import shutil
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["oracles", "dulwich.pack"]):
    import oracles.git_packs
    import oracles.reftable  # noqa: F401
    from tests.fuzz.targets import TARGETS
    from tests.readers.helpers import Repo

if len(sys.argv) < 4 or sys.argv[1] not in TARGETS:
    sys.exit(f"{__doc__}\nTargets: {', '.join(TARGETS)}")
name, program, parent, *options = sys.argv[1:]
folder = Path(parent).resolve() / name
shutil.rmtree(folder / "repo", ignore_errors=True)
repo = Repo(TARGETS[name].subject, folder, Path(program).absolute()).sh("vcs_init work")
target = TARGETS[name](repo)
(corpus := folder / "corpus").mkdir(exist_ok=True)
for number, seed in enumerate(target.seeds()):
    (corpus / f"seed-{number}").write_bytes(seed)
limits = ["-timeout=10", "-rss_limit_mb=2048", f"-artifact_prefix={folder}/"]
atheris.Setup([sys.argv[0], *limits, *options, str(corpus)], target.__call__)
atheris.Fuzz()
