"""The benchmarks' job: as a manifest, and for harnesses that have no fixture as a solution and a check."""

import json
from pathlib import Path

TASK = Path(__file__).parent / "many_files"
SOLVE = "set -e\nmkdir -p /workspace/repo\ncd /workspace/repo\ngit init -q\n" + (TASK / "solution.sh").read_text()
CHECK = 'test "$(git -C /workspace/repo ls-tree -r HEAD | wc -l)" = 200'


def manifest(path: Path, trials: int = 1, /, **settings: object) -> Path:
    job = {"workflows": [str(TASK)], "subjects": ["git"], "agents": [{"kind": "mock"}], "repetitions": trials}
    path.write_text(json.dumps({**job, "max_trials": max(trials, 100), "max_wall_seconds": 10**7, **settings}))
    return path


def campaign_options(folder: Path, trials: int, parallel: int, **agent: str) -> list[str]:
    """For a campaign in `folder`/campaign."""
    settings = {"agents": [{"kind": "mock", **agent}], "parallel": parallel, "max_wall_seconds": 86_400}
    return ["--manifest", str(manifest(folder / "job.json", trials, **settings)), f"--campaign-dir={folder}/campaign"]
