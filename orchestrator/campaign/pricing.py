"""Finds the prices that a plan freezes: the manifest's own, or else those that genai-prices carries."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Any

from orchestrator.errors import Refusal
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.plan import key
from orchestrator.plan.prices import OWN_RATES, Price, Rates
from orchestrator.plan.providers import ModelTerms, Provider

LISTED = {name: name for name in ("input", "output", "cache_read", "cache_write")} | {
    "cache_write_long": "cache_write_1h"
}
# Charges that a request through the gateway could meet, and that Rates cannot express.
UNMODELLED = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok", "input_image_mtok")
IMAGE_TOKENS = {"anthropic": 5000}  # it scales every image down to 4,784 tokens or fewer


def find_prices(manifest: Manifest) -> dict[str, Price]:
    prices, budget = {}, manifest.budget
    for name, model in ((agent.provider or "", model) for agent in manifest.agents for model in agent.models):
        provider = manifest.providers[name]
        terms = provider.models.get(model, ModelTerms())
        price = prices[key(name, model)] = find_price(provider, model, terms)
        if not price.tiers and (budget.max_usd or budget.max_usd_per_trial or terms.priced_as):
            meant = resembled_model(provider, terms.priced_as or model)
            advice = f"Did you mean {meant}? If not, give" if meant else "Give"
            raise Refusal(
                f"{terms.priced_as or model} has no known price, and a dollar cap needs one. {advice} priced_as, or "
                f'input and output in dollars for a million tokens, in [providers.{name}.models."{model}"].'
            )
    return prices


def resembled_model(provider: Provider, model: str) -> str | None:
    """The maker's model whose name this may be a misspelling of."""
    from genai_prices.data_snapshot import get_snapshot

    names = [info.id for seller in get_snapshot().providers if seller.id == provider.api for info in seller.models]
    return next((name for name in get_close_matches(model.lower(), names, n=1) if name != model), None)


def find_price(provider: Provider, model: str, terms: ModelTerms) -> Price:
    price = listed_price(provider, terms.priced_as or model)
    if terms.input is not None:
        price = price.model_copy(update={"source": OWN_RATES, "tiers": [complete(0, dict(terms))]})
    return price.model_copy(update=terms.model_dump(include={"context_tokens", "image_tokens"}, exclude_none=True))


def complete(above: int, given: dict[str, Any]) -> Rates:
    """A cache rate that is not given is the input rate. Where writes cost extra, long ones cost double."""
    known = {name: rate for name in LISTED if (rate := given.get(name)) is not None}
    long = max(2 * known["input"], known["cache_write"]) if "cache_write" in known else known["input"]
    return Rates(above=above, **(dict.fromkeys(LISTED, known["input"]) | {"cache_write_long": long} | known))


def listed_price(provider: Provider, model: str) -> Price:
    import genai_prices

    snapshot = genai_prices.data_snapshot.get_snapshot()
    for seller, url in ((None, provider.base_url), (provider.api, None), (None, None)):
        with suppress(LookupError):
            found, info = snapshot.find_provider_model(model, None, seller, url)
            break
    else:
        return Price()
    if provider.host.endswith(".api.openai.com"):  # regions cost more, for some models
        return Price(context_tokens=info.context_window, image_tokens=IMAGE_TOKENS.get(found.id))
    # Some prices vary with the time of day. The dearest is frozen.
    day = [info.get_prices(datetime.now(UTC) + timedelta(minutes=30 * step)) for step in range(48)]
    if any(None in (p.input_mtok, p.output_mtok) or any(getattr(p, name) for name in UNMODELLED) for p in day):
        return Price(context_tokens=info.context_window)
    listed = {
        name: [rate for p in day if (rate := getattr(p, f"{unit}_mtok")) is not None] for name, unit in LISTED.items()
    }
    starts = {0, *(tier.start for rates in listed.values() for rate in rates for tier in getattr(rate, "tiers", ()))}
    tiers = [
        complete(
            above, {name: max((at(rate, above) for rate in rates), default=None) for name, rates in listed.items()}
        )
        for above in sorted(starts)
    ]
    source = f"genai-prices {genai_prices.__version__}, {found.id}/{info.id}"
    return Price(
        source=source, tiers=tiers, context_tokens=info.context_window, image_tokens=IMAGE_TOKENS.get(found.id)
    )


def at(rate: Any, above: int) -> float:
    steps = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= above]
    return float(steps[-1] if steps else getattr(rate, "base", rate))
