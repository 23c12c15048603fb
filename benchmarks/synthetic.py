"""Writes a made-up campaign of any size, with the events and files that a real one has. No trial is run."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any

from oracles.records import Check, Difference, Omissions, Verdict
from orchestrator.campaign.folder import BLOBS, EVENTS, PLAN, ROWS, Campaign
from orchestrator.journal import events, log
from orchestrator.journal.blobs import Blobs, StoredState
from orchestrator.journal.events import Event
from orchestrator.journal.row import Calls, Row
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.plan import Fixture, Plan, Provenance, encode_plan, key
from orchestrator.plan.prices import Price, Rates, Usage
from orchestrator.plan.schedule import Trial, build_schedule

WORKFLOWS = ["bugfix", "partial_commit", "archaeology", "large_assets", "recovery", "renames", "undo", "refactor"]
WORKFLOWS += ["merge", "publish"]
PRICE = Price(tiers=[Rates(above=0, input=2, output=8, cache_read=0.2, cache_write=2, cache_write_long=2)])
SETTINGS = {"effort": "medium", "temperature": None, "top_p": None, "max_output_tokens": "16384"}
SETTINGS |= {"system_prompt_sha256": "a" * 64, "tools_sha256": "b" * 64}
CHECKS = ["repository", "history", "uncommitted_work", "branch", "conflicts", "graph", "working_copy"]
MISHAPS = ["wrong_tree"] * 5 + ["not_committed", "agent_timeout", "agent_timeout", "provider_outage"]


def make_plan(trials: int, metered: bool, blobs: Blobs) -> Plan:
    workflows = WORKFLOWS[: trials // 2]
    settings: dict[str, Any] = {"agents": [{"kind": "mock"}]}
    if metered:
        settings = {
            "agents": [{"kind": "codex", "provider": "local", "model": "made-up"}],
            "providers": {"local": {"api": "openai"}},
            "budget": {"max_usd": 10_000},
        }
    size = {"repetitions": trials // 2 // len(workflows), "max_trials": trials}
    manifest = Manifest.model_validate({"workflows": workflows, "subjects": ["git", "oak"], **size, **settings})
    schedule = build_schedule(manifest, {name: name for name in workflows}, dict.fromkeys(manifest.named_agents, ""))
    fixture = Fixture(
        state=archive(blobs, b"a fixture"),
        contract=blobs.put(b"{}"),
        solution=blobs.put(b"true"),
        prompts={schedule[0].condition.name: blobs.put(b"Raise the version, and commit that alone.\n" * 30)},
        facts={},
        vcs_version="0",
        vcs_sha256="",
    )
    blank: dict[str, Any] = dict.fromkeys(Provenance.model_fields, "made-up")
    return Plan(
        manifest=manifest,
        sources={},
        provenance=Provenance(**blank | {"engine": {}}),
        subjects={},
        limits={},
        evaluator_image="",
        images={},
        fixtures={key(trial.workflow, trial.subject, trial.variant): fixture for trial in schedule},
        schedule=schedule,
        prices={"local/made-up": PRICE} if metered else {},
    )


def archive(blobs: Blobs, content: bytes) -> str:
    return blobs.put(StoredState(parts=[blobs.put(content)], omitted=Omissions(0, ())).model_dump_json().encode())


def leave_files(folder: Path, cause: str, output: str) -> dict[str, str]:
    checks = [Check(name, "completion", None) for name in CHECKS]
    if cause != "verified":
        wrong = Difference("VERSION", f"file {'1' * 64}", f"file {'2' * 64}", f"@@ -1 +1 @@\n-2.5\n+{output[:200]}")
        checks.append(Check("committed_tree", "completion", cause, output[:80], (wrong,)))
    files = {"stdout": output, "stderr": "", "vcs-calls": "0 status\n0 commit -m Raise\n"}
    files["verdict.json"] = json.dumps(asdict(Verdict(tuple(checks), False)))
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return {name: sha256(text.encode()).hexdigest() for name, text in files.items()}


def transcript(rng: random.Random) -> str:
    """Ten commands as Codex prints them, in 10 KB."""
    lines = []
    for step in range(10):
        item = {"id": f"item_{step}", "type": "command_execution", "command": "bash -lc 'git log --oneline'"}
        printed = "".join(f"{rng.getrandbits(28):07x} Raise the version of part {n}\n" for n in range(20))
        lines.append({"type": "item.started", "item": item})
        lines.append({"type": "item.completed", "item": {**item, "aggregated_output": printed, "exit_code": 0}})
    return "".join(f"{json.dumps(line)}\n" for line in lines)


def life(trial: Trial, requests: int, clock: float, seconds: float) -> Iterator[Event]:
    """What precedes a trial's row."""
    name = trial.trial_id
    yield events.TrialStarted(trial_id=name, at=clock)
    yield from (engine(name, role, "start", clock + 0.1) for role in ("agent", "evaluator"))
    for n in range(1, requests + 1):
        at, sent = round(clock + 0.2 + seconds * (n - 1) / requests, 3), round(seconds * 40) + 900 * n
        usage = Usage(input=sent, output=150, cache_read=sent // 2, reasoning=64)
        same: dict[str, Any] = {"trial_id": name, "request": n, "model": "made-up", "at": at}
        worst = PRICE.worst(4 * sent, 16384)
        yield events.RequestReserved(
            **same, input_tokens=4 * sent, output_tokens=16384, nano_usd=worst, settings=SETTINGS
        )
        yield events.RequestSettled(
            **same, result="measured", status=200, usage=usage, nano_usd=PRICE.cost(usage), tool_calls=1, scripted=True
        )
    yield from (engine(name, role, "die", clock + seconds + 0.3) for role in ("agent", "evaluator"))


def engine(trial_id: str, role: str, action: str, at: float) -> Event:
    return events.EngineEvent(
        trial_id=trial_id, role=role, action=action, engine_time_ns=int(at * 1e9), at=round(at, 3)
    )


def history(campaign: Campaign, trials: int | None, requests: int, output: str | None, seed: int) -> Iterator[Event]:
    rng, clock, final = random.Random(seed), 1.8e9, archive(campaign.blobs, b"a final state")
    calls = Calls(total=2, help=0, errors=0, recoveries=0, outside_core=0, verbs={"commit": 2}, truncated=False)
    yield events.SittingStarted(engine={}, queued_seconds=0, at=clock)
    for trial in campaign.plan.schedule[:trials]:
        hardness, oak = WORKFLOWS.index(trial.workflow) if trial.workflow in WORKFLOWS else 5, trial.subject == "oak"
        cause = (
            rng.choice(MISHAPS) if rng.random() < 0.03 * hardness + 0.3 * (hardness == 4 and not oak) else "verified"
        )
        seconds = round(rng.lognormvariate(3 + hardness / 12 - 0.2 * oak, 0.3), 4)
        yield from life(trial, requests, clock, seconds)
        said = output or transcript(rng)
        fields = campaign.state.spending.row_fields(trial.trial_id, None) if requests else {}
        fields |= {"agent_seconds": seconds, "trial_seconds": round(seconds + 0.4, 4), "timing": "exclusive"}
        fields |= {"completed": cause == "verified", "preserved": True, "state": final, "vcs_calls": calls}
        fields |= {"detail": "" if cause == "verified" else output or "VERSION differs", "exit_code": 0}
        row = Row.of(trial, cause, artifacts=leave_files(campaign.artifact(trial.trial_id, ""), cause, said), **fields)
        clock = round(clock + seconds + 0.4, 3)
        yield events.TrialFinished(trial_id=trial.trial_id, row=row, at=clock)
    yield events.SittingEnded(reason="limit" if trials else "complete", at=clock)


def play(
    folder: Path,
    trials: int | None = None,
    requests: int = 0,
    output: str | None = None,
    then: Sequence[Event] = (),
    seed: int = 0,
) -> Path:
    """Gives results to a plan's first `trials`. Each makes so many `requests`, and prints `output` or else 10 KB."""
    campaign = Campaign(folder)
    head = campaign.journal.head
    with (folder / EVENTS).open("ab") as journal:
        for event in chain(history(campaign, trials, requests, output, seed), then):
            campaign.state.apply(event)
            line, head = log.encode(event, head)
            journal.write(line)
    (folder / ROWS).write_text("".join(f"{row.model_dump_json()}\n" for row in campaign.state.rows), "utf-8")
    return folder


def write(folder: Path, trials: int, requests: int, output: str | None = None) -> Path:
    (folder / BLOBS).mkdir(parents=True)
    (folder / PLAN).write_bytes(encode_plan(make_plan(trials, requests > 0, Blobs(folder / BLOBS))))
    return play(folder, None, requests, output)
