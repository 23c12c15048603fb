"""Everything that can refuse a run, before the run changes anything."""

from collections.abc import Iterable

from orchestrator.campaign.folder import EVENTS, Campaign
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import Sources, require_unchanged
from orchestrator.errors import Refusal
from orchestrator.journal.fold import Attempt


def preflight(campaign: Campaign, host: Host, acknowledge: bool) -> Sources | None:
    plan = campaign.plan
    if campaign.needs_recovery and not acknowledge:
        problem = "ends in a torn record" if campaign.journal.torn else "lacks the start of a trial that has a folder"
        raise Refusal(
            f"{campaign.folder / EVENTS} {problem}. Inspect it, then resume with --acknowledge-torn-journal, "
            "which archives it and goes on from its intact part."
        )
    sources = require_unchanged(plan, campaign.folder)
    host.engine.require_policy(plan.manifest.runtime)
    require_images(host, plan.image_ids)
    for fixture in plan.fixtures.values():
        states = [fixture.state, *campaign.blobs.state(fixture.state).others.values()]
        parts = [part for state in states for part in campaign.blobs.state(state).parts]
        parts += fixture.remote.recipient.values() if fixture.remote else ()
        for blob in (*parts, fixture.contract, fixture.solution, *fixture.prompts.values(), *fixture.editing.values()):
            campaign.blobs.get(blob)
    return sources


def require_images(host: Host, ids: Iterable[str]) -> None:
    for image in ids:
        if not host.engine.image(image):
            raise Refusal(
                f"the plan's image {image} is not on this Engine. Bring it with `docker save` and `docker load`, "
                "or plan a new campaign: a rebuilt image is not the one that was frozen."
            )


def to_retry(campaign: Campaign, wanted: Iterable[str]) -> list[Attempt]:
    """The latest attempt of each trial that is named."""
    state = campaign.state
    chains = (state.chain(campaign.find(name).trial.trial_id) for name in wanted)
    latest = {chain[-1].trial.trial_id: chain[-1] for chain in chains}
    for trial_id, attempt in latest.items():
        if gap := state.plan.gap(attempt.trial):
            raise Refusal(f"{trial_id} cannot be run: {gap}")
        if attempt.pending:
            raise Refusal(f"{trial_id} has not run yet; `trialyard resume` runs it")
        if attempt.row and attempt.row.outcome == "success":
            raise Refusal(f"{trial_id} succeeded, so there is nothing to retry; plan more repetitions instead")
    if len(state.attempts) + len(latest) > state.plan.manifest.max_trials:
        raise Refusal(
            f"retries count against max_trials, which is {state.plan.manifest.max_trials}; plan a new campaign"
        )
    return list(latest.values())
