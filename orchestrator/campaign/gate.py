"""The launch gate: all that must be true before a key is used."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from orchestrator.campaign.folder import PLAN, Campaign
from orchestrator.campaign.host import Host
from orchestrator.campaign.sources import Sources
from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.providers import SHORTEST_SECRET, Provider
from orchestrator.sandbox.files import listing

if TYPE_CHECKING:
    from orchestrator.gateway.upstream import Access

KEY_LIKE = re.compile(r"[A-Za-z0-9]{24}|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{30}")
NAMES_A_SECRET = re.compile("(key|token|secret|password|auth|authorization)$", re.IGNORECASE)


def unmet(manifest: Manifest) -> Iterator[str]:
    """What a manifest with a provider lacks for a launch."""
    if not manifest.isolation_attested:
        yield "`isolation_attested = true`, once you have read the threat model and seen `trialyard drill` hold"
    if not any([*manifest.budget.caps("").values(), *manifest.budget.per_trial]):
        yield "a [budget] table with a cap, such as max_usd"


def take_keys(manifest: Manifest, host: Host) -> dict[str, bytes]:
    """By variable, those that are set and are long enough to be secrets."""
    names = [name for p in manifest.providers.values() for name in (p.key_env, p.proxy_auth_env) if name]
    if any(KEY_LIKE.search(name) and not host.take_secret(name) for name in names):
        raise Refusal(
            "a key_env or proxy_auth_env looks like a key, and no such variable is set; give a variable's name"
        )
    for provider in manifest.providers.values():
        for name, value in [*provider.headers.items(), *provider.query.items()]:
            if NAMES_A_SECRET.search(name) and len(value) >= 2 * SHORTEST_SECRET:
                raise Refusal(
                    f"a provider's {name} looks like a secret, and headers and query are stored in the plan. "
                    "Export it, and give key_env and auth_header; or add it in a proxy of your own."
                )
    return {
        name: key.encode(errors="replace") for name in names if len(key := host.take_secret(name)) >= SHORTEST_SECRET
    }


def require_no_keys(sources: Sources, host: Host) -> None:
    """A key in any of these would be stored in the campaign, or be put where an agent can read it."""
    if not (keys := take_keys(sources.manifest, host)):
        return
    folders = [task.folder for task in sources.tasks.values()]
    for agent in sources.manifest.agents:
        folders += [sources.locate(agent.files)] if agent.files else []
        folders += [sources.locate(agent.dockerfile).parent] if agent.dockerfile else []
    overlap = max(map(len, keys.values()))
    contents = ((path, piece) for folder in folders for path in files_in(folder) for piece in pieces(path, overlap))
    for where, content in chain([(sources.path, sources.manifest.model_dump_json().encode())], contents):
        for name in (name for name, key in keys.items() if key in content):
            raise Refusal(f"{where} holds the value of {name}. Take it out: an agent gets a token of its own.")


def pieces(path: Path, overlap: int) -> Iterator[bytes]:
    """Each begins with the end of the last, so that one of them holds any key whole."""
    with path.open("rb") as file:
        piece = b""
        while more := file.read(1 << 20):
            yield (piece := piece[-overlap:] + more)


def files_in(folder: Path) -> Iterator[Path]:
    return (path for path in listing(folder).values() if isinstance(path, Path) and not path.is_symlink())


def authorise(campaign: Campaign, sources: Sources | None, host: Host, enable_real: bool) -> "dict[str, Access]":
    """`sources` is the manifest as it is now, if it still exists: its loopback ports may have changed."""
    from orchestrator.gateway.upstream import Access

    plan = campaign.plan
    if overrun := campaign.state.spending.overrun:
        raise Refusal(
            f"this campaign is halted: in trial {overrun.trial_id}, {overrun.overrun}. Its caps cannot be kept with "
            "this provider. Correct input_allowance_tokens, output_limit_field or the account, and plan a new one."
        )
    if missing := list(unmet(plan.manifest)):
        raise Refusal(
            f"a key is used only if the manifest has {', and '.join(missing)}. Add that, and plan in a new folder."
        )
    if not enable_real:
        raise Refusal("this campaign uses a provider's key, and can spend money. To allow that, add --enable-real.")
    for name, key in take_keys(plan.manifest, host).items():
        if key in (campaign.folder / PLAN).read_bytes():
            raise Refusal(f"{PLAN} holds the value of {name}. Take it out of the manifest, and plan in a new folder.")
    if sources:
        require_no_keys(sources, host)
    providers = (sources.manifest if sources else plan.manifest).providers
    return {
        name: Access(
            provider,
            secret(host, provider.key_env, f"the key for {provider.base_url}"),
            provider.proxy_auth_env and secret(host, provider.proxy_auth_env, "user:password for the proxy"),
            campaign.blobs.get(plan.ca_bundles[name]).decode() if provider.ca_bundle else None,
        )
        for name, provider in providers.items()
        if any(agent.provider == name for agent in plan.manifest.agents)
    }


def secret(host: Host, variable: str, what: str) -> str:
    if not re.fullmatch("[ -~]+", value := host.take_secret(variable)):
        problem = "holds a line break or a character that is not ASCII" if value else "is not set"
        raise Refusal(f"the variable {variable} {problem}; export it with {what}")
    return value


def destination(provider: Provider) -> str:
    url = urlsplit(provider.base_url)
    through = f", through {provider.proxy}" if provider.proxy else ""
    return f"The key in {provider.key_env} goes to {url.scheme}://{url.netloc}{through}."
