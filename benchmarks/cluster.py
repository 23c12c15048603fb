"""Times one campaign of agents that mostly wait, on one Ray node and on two. See docs/cluster.md."""

import json
import os
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click

from benchmarks import lab
from benchmarks.job import manifest
from benchmarks.process import TRIALYARD, run
from orchestrator.campaign.folder import Campaign
from orchestrator.sandbox import transfer
from orchestrator.sandbox.engine import Engine


def planned(folder: Path, trials: int, **settings: object) -> Path:
    path = manifest(folder / "manifest.json", trials, **settings)
    run([TRIALYARD, "plan", "--manifest", path, "--campaign-dir", folder / "campaign"])
    return folder / "campaign"


def timed(head: lab.Machine, campaign: Path) -> tuple[float, float]:
    """The whole command, and from its first trial's start to its last one's end."""
    done = run([*head.network, TRIALYARD, "run", "--campaign-dir", campaign, "--ray", lab.HEAD], 0, **lab.ENV)
    events = map(json.loads, (campaign / "events.jsonl").read_text().splitlines())
    times = [event["at"] for event in events if event["event"] in ("trial_started", "trial_finished")]
    return done.seconds, times[-1] - times[0]


@click.command()
@click.option("--trials", default=8, show_default=True)
@click.option("--wait", default=22.0, show_default=True, help="Seconds that each agent waits.")
def main(trials: int, wait: float) -> None:
    with tempfile.TemporaryDirectory() as scratch, lab.lab() as (head, other):
        folder, agent = Path(scratch), {"kind": "mock", "after": f"sleep {wait}"}
        campaign = planned(folder, trials, agents=[agent], parallel=4)
        images = Campaign(campaign).plan.image_ids
        transfer.save(Engine(os.environ), images, folder / "images")

        def load(machine: lab.Machine) -> None:
            with (folder / "images").open("rb") as archive:
                transfer.load(Engine(machine.env), images, archive)

        with ThreadPoolExecutor() as threads:
            list(threads.map(load, (head, other)))
        one = timed(head, shutil.copytree(campaign, folder / "one"))
        other.start_ray()
        two = timed(head, campaign)
    print(f"{trials} trials that wait {wait:g} s; a node has room for two, and already has the images")
    for what, slow, fast in zip(("whole command", "first start to last end"), one, two, strict=True):
        print(f"{what:24} one node {slow:6.1f} s   two nodes {fast:6.1f} s   {slow / fast:.2f} times as fast")


if __name__ == "__main__":
    main()
