"""Opens a stored state in a fresh container, under the trial's own image and policy, with no key."""

import secrets
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from oracles.records import CHECKOUT, WORKSPACE
from orchestrator.campaign.folder import Campaign
from orchestrator.campaign.host import Host
from orchestrator.campaign.ledger import BlobStore
from orchestrator.campaign.preflight import require_images
from orchestrator.errors import ProcessFailed, Refusal, StreamLost
from orchestrator.plan.schedule import Trial
from orchestrator.sandbox.link import Stream
from orchestrator.sandbox.policy import BIN
from orchestrator.sandbox.site import Site
from orchestrator.sandbox.workspace import Layout
from orchestrator.tasks.states import load_state, restore
from orchestrator.trial.spec import TrialSpec

LIFETIME_SECONDS = 24 * 3600
ENTER = f"""cd {CHECKOUT} 2>/dev/null
[ $# != 0 ] || set -- "$(command -v bash || echo {BIN}/sh)"
exec "$@"
"""


async def open_shell(
    campaign: Campaign,
    trial: Trial,
    state: str,
    host: Host,
    command: Sequence[str],
    terminal: str,
    converse: Callable[[Stream, Stream], Awaitable[int]],
) -> int:
    spec, store = TrialSpec.of(campaign.plan, trial), BlobStore(campaign.blobs)
    host.engine.require_policy(spec.runtime)
    require_images(host, [spec.image])
    policy = replace(spec.layout.rules, lifetime=LIFETIME_SECONDS)
    async with (
        Site(host.engine, secrets.token_hex(8), "", lambda _: None) as site,
        site.workspace(Layout(trial.trial_id, policy, {"agent": spec.image})) as workspace,
    ):
        await workspace.ready()
        container, env = workspace.containers["agent"], {**spec.subject.env, "TERM": "xterm"}
        try:
            await restore(container, store, await load_state(store, state), "", {})
            return await converse(
                *container.spawn([f"{BIN}/sh", "-c", ENTER, "sh", *command], WORKSPACE, env, terminal)
            )
        except (ProcessFailed, StreamLost) as error:
            raise Refusal(f"the shell's container failed: {error}") from error
