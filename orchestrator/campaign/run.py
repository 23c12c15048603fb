"""One `run`, `resume` or `retry`: its locks, its refusals and its checks, and then its sitting."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from orchestrator.campaign.audience import Audience
from orchestrator.campaign.costs import ceiling
from orchestrator.campaign.folder import EVENTS, Campaign, require_plan
from orchestrator.campaign.gate import authorise, destination
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import Ledger
from orchestrator.campaign.locks import campaign_lock, measurement_lock
from orchestrator.campaign.preflight import preflight, to_retry
from orchestrator.campaign.sitting import Request, Sitting
from orchestrator.errors import Refusal
from orchestrator.journal.events import Event
from orchestrator.journal.recovery import recover

Vetting = Callable[[Campaign, Host, Callable[[Event], None]], None]


def run_campaign(folder: Path, request: Request, host: Host, audience: Audience, vet: Vetting) -> Campaign:
    """`vet` runs the checks that come before every use of a key. It records them, and raises if one fails."""
    require_plan(folder)
    with campaign_lock(folder):
        campaign = Campaign(folder, locked_by_us=True)
        if campaign.plan.study and not request.person:
            raise Refusal(f"{folder} belongs to a study, whose tasks run only through `trialyard study sit`")
        sources = preflight(campaign, host, request.acknowledge_torn_journal)
        pending = [a for a in campaign.state.pending() if not campaign.plan.gap(a.trial)][: request.limit]
        agents = campaign.plan.manifest.named_agents
        paid = sum(bool(agents[a.trial.agent].provider) for a in to_retry(campaign, request.retry) or pending)
        access = authorise(campaign, sources, host, request.enable_real) if paid else {}
        alone = campaign.plan.manifest.parallel == 1 and not request.cluster
        with ExitStack() as turn:
            queued = turn.enter_context(measurement_lock(host.engine.lock_path, alone, host.step))
            if campaign.needs_recovery:
                recover(folder / EVENTS, campaign.journal.intact_bytes, campaign.journal.head, campaign.uncertain)
                campaign = Campaign(folder, locked_by_us=True)
            with closing(Ledger(campaign, audience.observe)) as ledger:
                if paid:
                    for line in dict.fromkeys(destination(each.provider) for each in access.values()):
                        audience.tell(line)
                    audience.tell(ceiling(campaign.state, paid))
                    vet(campaign, host, ledger.record)
                if request.cluster:  # whose nodes lock their own Engines, and this may be one
                    turn.close()
                asyncio.run(Sitting(campaign, ledger, host.engine, audience).run(request, access, queued))
    return campaign
