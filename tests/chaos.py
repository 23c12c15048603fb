"""Runs campaigns on an Engine and a disk of its own, harms them at seeded moments, resumes, and audits what is left.

Usage, as root: python -m tests.chaos [FAULTS [SEED]]
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import docker

from benchmarks import lab
from orchestrator.campaign.folder import Campaign
from tests.engine.harness import SMALL, mock_agent, until
from tests.engine.pilots import WITH_KEY, Pilot, asking_agent, provider
from tests.isolated.engine import connect, own_engine

TOKENS, TRIAL_CAP = 600, 8000  # of a reply and of a trial
SPENDS = "me = os.urandom(8).hex(); print(me, flush=True)\nwhile ask(input=me, max_output_tokens=500)[0] == 200: pass"
AGENTS = [
    mock_agent("right", "echo ran"),
    mock_agent("wrong", "echo ran; rm -r ./*.txt"),
    asking_agent(SPENDS, "spends"),
]
VERDICTS = {"right": "verified", "wrong": "work_lost", "spends": "spending_limit"}
HARMS = ["kill_the_controller", "restart_the_engine", "stall_the_engine", "fill_the_disk", *["kill_a_container"] * 2]
RESTART = f"""kill -$SIGNAL $(cat /run/engine.pid)
while grep -qs '^State:.[^Z]' /proc/$(cat /run/engine.pid)/status; do sleep 0.05; done
rm -f /run/docker.pid /run/engine/containerd/containerd.pid
{lab.ENGINE[lab.ENGINE.index("dockerd") :]}"""


def begun(yard):
    return {path.name for path in yard.folder.glob("trials/*")}


class Chaos:
    def __init__(self, place, machine, disk, seed, short):
        self.machine, self.disk, self.rng, self.short = machine, disk, random.Random(seed), short
        self.cap = 12_000 if short else 34_000  # a campaign cannot afford all its trials
        self.env = {"DOCKER_HOST": machine.socket, **WITH_KEY}
        self.place, self.served, self.faults, self.causes = place, Counter(), Counter(), Counter()
        self.api, self.deck = connect(machine), []

    def answer(self, _, body):
        self.served[json.loads(body)["input"]] += TOKENS
        usage = {"input_tokens": TOKENS - 500, "output_tokens": 500}
        return 200, "application/json", json.dumps({"model": "gpt-5.5", "output": [], "usage": usage}).encode()

    def kill_the_controller(self, run):
        run.kill()

    def kill_a_container(self, run):
        with suppress(docker.errors.APIError, IndexError):
            return self.api.kill(self.rng.choice(self.api.containers()))
        return False

    def restart_the_engine(self, run):
        self.machine.shell(f"SIGNAL={self.rng.choice(['TERM', 'KILL'])}\n{RESTART}")
        self.api = connect(self.machine)

    def stall_the_engine(self, run):
        past_the_heartbeat = self.rng.random() < 0.04 and not self.short
        seconds = 35 if past_the_heartbeat else self.rng.uniform(0.2, 3)
        self.machine.shell(f"p=$(cat /run/engine.pid); kill -STOP $p; sleep {seconds}; kill -CONT $p")

    def fill_the_disk(self, run):
        with (self.disk / "filler").open("wb") as filler:
            free = os.statvfs(self.disk)
            with suppress(OSError):
                os.posix_fallocate(filler.fileno(), 0, free.f_bavail * free.f_frsize)
            with suppress(subprocess.TimeoutExpired):
                run.wait(self.rng.uniform(0.1, 2))
        (self.disk / "filler").unlink()

    def harm(self, run):
        """Each kind comes up once before any comes up again. One that finds no victim is tried again next."""
        self.deck = self.deck or self.rng.sample(HARMS, len(HARMS))
        if getattr(self, self.deck[-1])(run) is not False:
            self.faults[self.deck.pop()] += 1

    def sitting(self, yard, most):
        """Returns whether the campaign is over."""
        before = len(yard.events())
        with yard.start("--enable-real", "--acknowledge-torn-journal", env=self.env) as run:
            while run.poll() is None and self.faults.total() < most:
                if self.rng.random() < 0.9:
                    self.await_a_start(yard, run)
                time.sleep(self.rng.uniform(0, 0.6))
                if run.poll() is None:
                    self.harm(run)
        assert "Traceback" not in yard.log, yard.log
        last = [{}, *yard.events()[before:]][-1]
        if Campaign(yard.folder).needs_recovery:  # which `verify` rightly reports, until it is acknowledged
            yard("resume", "--acknowledge-torn-journal", "--limit", "0", env=self.env, expect=None)
        yard("verify")
        return last.get("reason") in ("complete", "insufficient_budget_for_whole_trial")

    def await_a_start(self, yard, run):
        started = begun(yard)
        until(lambda: run.poll() is not None or time.sleep(0.03) or begun(yard) > started, 300)

    def audit(self, yard):
        state, rows = Campaign(yard.folder).state, yard.rows()
        ids = [row["trial_id"] for row in rows]
        assert len(ids) == len(set(ids)) and set(ids) >= begun(yard), "an attempt is lost"
        assert not [attempt for attempt in state.attempts.values() if attempt.unresolved]
        for row in rows:
            path = yard.folder / "trials" / row["trial_id"] / "stdout"
            assert len(path.read_text().splitlines() if path.exists() else []) <= 1, f"{path} shows two runs"
            ours = row["outcome"] in ("infrastructure_failure", "interrupted")
            assert ours or row["cause"] == VERDICTS[row["agent"]], row
            self.causes[row["cause"]] += 1
        assert len(self.served) <= sum(row["agent"] == "spends" for row in rows), "more agents ran than have rows"
        assert max(self.served.values(), default=0) <= TRIAL_CAP
        assert self.served.total() <= min(self.cap, state.spending.campaign.charged.tokens)
        left = self.api.containers(all=True) + (self.api.volumes()["Volumes"] or [])
        assert not left, f"left on the Engine: {left}\n{yard.log[-3000:]}"
        sys.stdout.write(f"faults: {dict(self.faults)}\nattempts: {dict(self.causes)}\n")
        sys.stdout.flush()
        self.served.clear()

    def plan(self, url):
        budget = {"max_tokens": self.cap, "max_tokens_per_trial": TRIAL_CAP, "max_output_tokens": 500}
        workflows, repetitions = ([SMALL], 3) if self.short else ([SMALL, "publish"], 5)
        settings = {"workflows": workflows, "repetitions": repetitions, "parallel": 2, "max_wall_seconds": 86_400}
        yard = Pilot(self.place, url, AGENTS, compare="agent", budget=budget, **settings)
        yard("qualify")
        for image in Campaign(yard.folder).plan.image_ids:
            self.api.load_image(b"".join(yard.api.get_image(image)))
        return yard

    def run(self, most):
        with provider(self.answer) as url:
            planned = (yard := self.plan(url)).folder
            while self.faults.total() < most:
                yard.folder = shutil.copytree(planned, self.disk / "campaign")
                while not self.sitting(yard, most):
                    assert yard.log.count("\n") < 100_000, "it does not end"
                self.audit(yard)
                shutil.rmtree(yard.folder)


@contextmanager
def chaos(seed, short=False):
    """A short one has small campaigns, and no long stall."""
    with own_engine() as machine, tempfile.TemporaryDirectory(prefix="chaos-") as place:
        (disk := Path(place, "disk")).mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", disk], check=True)
        try:
            yield Chaos(Path(place), machine, disk, seed, short)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


def main(faults=200, seed=0):
    with chaos(seed) as storm:
        storm.run(faults)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
