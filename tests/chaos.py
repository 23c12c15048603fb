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
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import docker

from benchmarks import lab
from orchestrator.campaign.folder import Campaign
from tests.engine.harness import SMALL, mock_agent, until
from tests.engine.pilots import WITH_KEY, Pilot, asking_agent, provider

TOKENS, TRIAL_CAP, CAP = 600, 8000, 34_000  # of a reply, a trial and a campaign, which cannot afford all its trials
SPENDS = "me = os.urandom(8).hex(); print(me, flush=True)\nwhile ask(input=me, max_output_tokens=500)[0] == 200: pass"
AGENTS = [
    mock_agent("right", "echo ran"),
    mock_agent("wrong", "echo ran; rm -r ./*.txt"),
    asking_agent(SPENDS, "spends"),
]
VERDICTS = {"right": "verified", "wrong": "work_lost", "spends": "spending_limit"}
RESTART = f"""kill -$SIGNAL $(cat /run/engine.pid)
while grep -qs '^State:.[^Z]' /proc/$(cat /run/engine.pid)/status; do sleep 0.05; done
rm -f /run/docker.pid /run/engine/containerd/containerd.pid
{lab.ENGINE[lab.ENGINE.index("dockerd") :]}"""


def begun(yard):
    return {path.name for path in yard.folder.glob("trials/*")}


class Chaos:
    def __init__(self, place, machine, disk, seed):
        self.machine, self.disk, self.rng = machine, disk, random.Random(seed)
        self.env = {"DOCKER_HOST": machine.socket, **WITH_KEY}
        self.place, self.served, self.faults, self.causes = place, Counter(), Counter(), Counter()
        self.api = until(self.connect, 120)

    def connect(self):
        with suppress(docker.errors.DockerException):
            return docker.APIClient(self.machine.socket)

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
        self.api = until(self.connect, 120)

    def stall_the_engine(self, run):
        seconds = (
            35 if self.rng.random() < 0.04 else self.rng.uniform(0.2, 3)
        )  # now and then, past the heartbeat's limit
        self.machine.shell(f"p=$(cat /run/engine.pid); kill -STOP $p; sleep {seconds}; kill -CONT $p")

    def fill_the_disk(self, run):
        with (self.disk / "filler").open("wb") as filler:
            free = os.statvfs(self.disk)
            with suppress(OSError):
                os.posix_fallocate(filler.fileno(), 0, free.f_bavail * free.f_frsize)
            with suppress(subprocess.TimeoutExpired):
                run.wait(self.rng.uniform(0.1, 2))
        (self.disk / "filler").unlink()

    def sitting(self, yard, most):
        """Returns whether the campaign is over."""
        harms = [self.kill_the_controller, self.restart_the_engine, self.stall_the_engine, self.fill_the_disk]
        harms += [self.kill_a_container] * 2
        before = len(yard.events())
        with yard.start("--enable-real", "--acknowledge-torn-journal", env=self.env) as run:
            while run.poll() is None and self.faults.total() < most:
                if self.rng.random() < 0.9:
                    self.await_a_start(yard, run)
                time.sleep(self.rng.uniform(0, 0.6))
                if run.poll() is None and (harm := self.rng.choice(harms))(run) is not False:
                    self.faults[harm.__name__] += 1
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
        assert self.served.total() <= min(CAP, state.spending.campaign.charged.tokens)
        self.left = self.api.containers(all=True) + (self.api.volumes()["Volumes"] or [])
        sys.stdout.write(f"faults: {dict(self.faults)}\nattempts: {dict(self.causes)}\nleft: {self.left}\n")
        sys.stdout.flush()
        self.served.clear()

    def run(self, url, most):
        budget = {"max_tokens": CAP, "max_tokens_per_trial": TRIAL_CAP, "max_output_tokens": 500}
        settings = {"workflows": [SMALL, "publish"], "repetitions": 5, "parallel": 2, "max_wall_seconds": 86_400}
        yard = Pilot(self.place, url, AGENTS, compare="agent", budget=budget, **settings)
        yard("qualify")
        planned, images = yard.folder, Campaign(yard.folder).plan.image_ids
        for image in images:
            self.api.load_image(b"".join(yard.api.get_image(image)))
        while self.faults.total() < most:
            yard.folder = shutil.copytree(planned, self.disk / "campaign")
            while not self.sitting(yard, most):
                assert yard.log.count("\n") < 100_000, "it does not end"
            self.audit(yard)
            shutil.rmtree(yard.folder)


@contextmanager
def chaos(seed):
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-", dir="/tmp")))
        stack.callback(lab.remove_cgroups, place.name)
        stack.callback((machine := lab.Machine(place, "chaos", "")).close)
        (disk := place / "disk").mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        yield Chaos(place, machine, disk, seed)


def main(faults=200, seed=0):
    with chaos(seed) as storm, provider(storm.answer) as url:
        storm.run(url, faults)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
