"""Judges a campaign's archived states with today's evaluator, and journals each result beside the original."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path

from orchestrator import __version__
from orchestrator.campaign.evidence import final_state
from orchestrator.campaign.folder import Campaign, require_plan
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import BlobStore, Ledger
from orchestrator.campaign.locks import campaign_lock, measurement_lock
from orchestrator.campaign.preflight import require_images
from orchestrator.campaign.turns import in_turns
from orchestrator.errors import Refusal
from orchestrator.journal.events import Event, TrialRegraded
from orchestrator.sandbox import recipes
from orchestrator.sandbox.site import Site
from orchestrator.trial.regrade import regrade_state
from orchestrator.trial.spec import TrialSpec

AT_ONCE = 4


class Witness(BlobStore):
    """Reads the campaign's blobs, and keeps only the new verdict, so that a trial's own files stay as they are."""

    verdict: str | None = None

    async def store(self, data: bytes) -> str:
        return sha256(data).hexdigest()

    async def append(self, trial_id: str, artifact: str, data: bytes) -> None:
        self.verdict = await super().store(data)

    def note(self, event: Event) -> None:
        pass


def regrade(folder: Path, wanted: Sequence[str], host: Host) -> tuple[Campaign, list[TrialRegraded]]:
    require_plan(folder)
    with campaign_lock(folder):
        campaign = Campaign(folder, locked_by_us=True)
        if any(fixture.case for fixture in campaign.plan.fixtures.values()):
            raise Refusal("attempts at Arena cases are never regraded; declare a new case, and attempt that")
        if campaign.needs_recovery:
            raise Refusal(
                "the journal is torn; inspect it, and run `resume --acknowledge-torn-journal --limit 0` first"
            )
        attempts = [*map(campaign.find, wanted)] or [
            a for a in campaign.state.attempts.values() if a.row and a.row.state
        ]
        if not (states := {attempt.trial: final_state(attempt) for attempt in attempts}):
            raise Refusal("no trial has an archived state yet; run the campaign first")
        host.engine.require_policy(campaign.plan.manifest.runtime)
        with measurement_lock(host.engine.lock_path, False, host.step):
            evaluator, jobs = host.images.for_trials(recipes.evaluator()), []
            for trial, state in states.items():
                spec = TrialSpec.of(campaign.plan, trial)
                images = {"evaluator_image": evaluator, "image": spec.fixture.image or spec.image}
                jobs.append((spec.model_copy(update=images), state))
            require_images(host, {spec.image for spec, _ in jobs})
            with closing(Ledger(campaign, lambda _: None)) as ledger, host.step(f"Regrading {len(jobs)} trials"):
                return campaign, asyncio.run(judge_all(jobs, campaign, ledger, host))


async def judge_all(
    jobs: list[tuple[TrialSpec, str]], campaign: Campaign, ledger: Ledger, host: Host
) -> list[TrialRegraded]:
    async def judge(spec: TrialSpec, state: str) -> TrialRegraded:
        fields = await regrade_state(spec, state, witness := Witness(campaign.blobs), site)
        by = {"evaluator_image": spec.evaluator_image, "trialyard": __version__}
        ledger.record(event := TrialRegraded(trial_id=spec.trial.trial_id, verdict=witness.verdict, **by, **fields))
        return event

    async with Site(host.engine, campaign.owner, str(campaign.folder.resolve()), lambda _: None, AT_ONCE) as site:
        return await in_turns(lambda job: judge(*job), jobs, AT_ONCE)
