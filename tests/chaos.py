"""Runs campaigns on an Engine and a disk of its own, harms them at seeded moments, resumes, and audits what is left.

Usage, as root: python -m tests.chaos [FAULTS [SEED]]
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import docker

from benchmarks import lab
from orchestrator.campaign.folder import Campaign
from tests.engine.harness import SMALL, mock_agent, until
from tests.engine.pilots import WITH_KEY, Pilot, asking_agent, provider
from tests.isolated.engine import connect, own_engine

# A reply is 510 tokens, and a request reserves about 600. So each cap is passed by one reply more than it allows.
USAGE, TRIAL_REPLIES, TRIAL_TOKENS = {"input_tokens": 10, "output_tokens": 500}, 4, 2300
UNITS = {"tokens": lambda tokens: tokens, "usd": lambda tokens: tokens / 1e6, "requests": lambda tokens: tokens // 510}
TERMS = {"input_allowance_tokens": 0, "models": {"gpt-5.5": {"input": 1, "output": 1}}}
# The provider knows each run of this agent by its temperature, which the journal has of its first request.
SPENDS = """import random
me = random.random(); print(me, flush=True)
while ask(input="more", temperature=me, max_output_tokens=500)[0] == 200: pass"""
AGENTS = [
    mock_agent("right", "echo ran"),
    mock_agent("wrong", "echo ran; rm -r ./*.txt"),
    asking_agent(SPENDS, "spends"),
]
VERDICTS = {"right": "verified", "wrong": "work_lost", "spends": "spending_limit"}
HARMED = {"engine_error", "setup_failed", "controller_lost", "uncertain_start"}
HARMS = ["kill_the_controller", "restart_the_engine", "stall_the_engine", "fill_the_disk", *["kill_a_container"] * 2]
ENDS = ("complete", "insufficient_budget_for_whole_trial")
RESTART = f"""kill -$SIGNAL $(cat /run/engine.pid)
while grep -qs '^State:.[^Z]' /proc/$(cat /run/engine.pid)/status; do sleep 0.05; done
rm -f /run/docker.pid /run/engine/containerd/containerd.pid
{lab.ENGINE[lab.ENGINE.index("dockerd") :]}"""


def begun(yard):
    return {path.name for path in yard.folder.glob("trials/*")}


class Chaos:
    def __init__(self, place, machine, disk, seed, short):
        self.machine, self.disk, self.rng, self.short = machine, disk, random.Random(seed), short
        self.cap = 4400 if short else 14_000  # a campaign cannot afford all its trials
        self.env = {"DOCKER_HOST": machine.socket, **WITH_KEY}
        self.place, self.served, self.faults, self.causes = place, Counter(), Counter(), Counter()
        self.api, self.deck, self.ends = connect(machine), [], Counter()

    def answer(self, _, body):
        self.served[json.loads(body)["temperature"]] += 1
        return 200, "application/json", json.dumps({"model": "gpt-5.5", "output": [], "usage": USAGE}).encode()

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
        with (self.disk / "filler").open("wb", buffering=0) as filler:
            with suppress(OSError):
                while filler.write(bytes(1 << 20)):
                    pass
            with suppress(subprocess.TimeoutExpired):
                run.wait(self.rng.uniform(0.1, 2))
        (self.disk / "filler").unlink()

    def harm(self, run):
        """Each kind comes up once before any comes up again. One that finds no victim is tried again next."""
        self.deck = self.deck or self.rng.sample(HARMS, len(HARMS))
        if getattr(self, self.deck[-1])(run) is not False:
            self.faults[self.deck.pop()] += 1

    def sitting(self, yard, most):
        """Returns whether the campaign is over. Some sittings come to no harm, and must judge all that they start."""
        before, calm = yard.events(), self.faults.total() >= most or (yard.events() and self.rng.random() < 0.15)
        limit = ["--limit", "3"] if calm and self.faults.total() < most else []
        with yard.start("--enable-real", "--acknowledge-torn-journal", *limit, env=self.env) as run:
            while run.poll() is None and self.faults.total() < most and not calm:
                if self.rng.random() < 0.9:
                    self.await_a_start(yard, run)
                time.sleep(self.rng.uniform(0, 0.6))
                if run.poll() is None:
                    self.harm(run)
        assert "Traceback" not in yard.log, yard.log
        new = yard.events()[len(before) :]
        if calm:
            started = {event["trial_id"] for event in new if event["event"] == "trial_started"}
            judged = {row["trial_id"] for row in yard.rows() if row["cause"] == VERDICTS[row["agent"]]}
            assert started <= judged and new[-1]["reason"] in (*ENDS, "limit"), yard.log[-3000:]
        if Campaign(yard.folder).needs_recovery:  # which `verify` rightly reports, until it is acknowledged
            yard("resume", "--acknowledge-torn-journal", "--limit", "0", env=self.env, expect=None)
        yard("verify")
        assert yard.events()[: len(before)] == before, "the journal has lost or changed a record"
        return bool(new) and new[-1].get("reason") in ENDS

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
            full = row["cause"] == "controller_error" and "No space left" in row["detail"]
            assert row["cause"] in (VERDICTS[row["agent"]], *HARMED) or full, row
            self.causes[row["cause"]] += 1
        self.audit_spending(yard, state)
        left = self.api.containers(all=True) + (self.api.volumes()["Volumes"] or [])
        assert not left, f"left on the Engine: {left}\n{yard.log[-3000:]}"
        sys.stdout.write(f"faults: {dict(self.faults)}\nattempts: {dict(self.causes)}\nends: {dict(self.ends)}\n")
        sys.stdout.flush()
        self.served.clear()

    def audit_spending(self, yard, state):
        """The provider is the witness. What it served was journaled first, under one run of one attempt."""
        reserved, budget = yard.events("request_reserved"), state.plan.manifest.budget
        runs = {float(each["settings"]["temperature"]): each["trial_id"] for each in reserved if each["settings"]}
        assert len(runs) == len({*runs.values()}), "an attempt ran twice"
        journaled = Counter(each["trial_id"] for each in reserved)
        assert all(count <= journaled[runs.get(run)] for run, count in self.served.items()), "a request is lost"
        assert max(self.served.values(), default=0) <= TRIAL_REPLIES, "a trial's cap was passed"
        assert self.served.total() <= UNITS["requests"](self.cap), "the campaign's cap was passed"
        charged = state.spending.campaign.charged
        assert charged.tokens >= self.served.total() * sum(USAGE.values()) and not budget.passed(charged, "")
        capped = budget.passed(charged.plus(budget.per_trial), "")
        assert capped or not state.pending(), "it gave up on trials that it could afford"
        self.ends[capped if state.pending() else "complete"] += 1

    def plan(self, url, unit):
        budget = {f"max_{unit}": UNITS[unit](self.cap), f"max_{unit}_per_trial": UNITS[unit](TRIAL_TOKENS)}
        workflows, repetitions = ([SMALL], 3) if self.short else ([SMALL, "publish"], 5)
        settings = {"workflows": workflows, "repetitions": repetitions, "parallel": 2, "max_wall_seconds": 86_400}
        settings["providers"] = {"openai": {"api": "openai", "base_url": url, "key_env": "PILOT_KEY", **TERMS}}
        settings["budget"] = budget | {"max_output_tokens": USAGE["output_tokens"]}
        yard = Pilot(self.place / unit, url, AGENTS, compare="agent", **settings)
        yard("qualify")
        for image in Campaign(yard.folder).plan.image_ids - {image["Id"] for image in self.api.images()}:
            self.api.load_image(b"".join(yard.api.get_image(image)))
        return yard, yard.folder

    def run(self, most):
        with provider(self.answer) as url:
            plans = cycle(self.plan(url, unit) for unit in UNITS)
            while self.faults.total() < most:
                yard, planned = next(plans)
                yard.folder = shutil.copytree(planned, self.disk / "campaign")
                while not self.sitting(yard, most):
                    assert yard.log.count("\n") < 100_000, "it does not end"
                self.audit(yard)
                shutil.rmtree(yard.folder)
        seen = self.causes.keys() & VERDICTS.values()
        assert len(seen) >= (1 if self.short else len(VERDICTS)), f"too few attempts were judged: {self.causes}"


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
