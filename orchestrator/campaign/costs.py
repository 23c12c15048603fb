"""What a plan's agents can cost, at the least and at the most."""

from collections.abc import Iterator, Mapping

from orchestrator.agents import find_kind
from orchestrator.errors import Refusal
from orchestrator.journal.fold import State
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.plan import Plan, key
from orchestrator.plan.prices import NANO, Amount, Price


def first_requests(manifest: Manifest, prices: Mapping[str, Price]) -> dict[str, Amount]:
    """The reservation of each agent's first request, before its prompt is counted."""
    amounts, output = {}, manifest.budget.max_output_tokens
    for name, agent in manifest.named_agents.items():
        if agent.provider:
            cli = find_kind(agent.kind).CLI
            sent = manifest.providers[agent.provider].input_allowance_tokens + (cli.first_request_bytes if cli else 0)
            cost = prices[key(agent.provider, agent.model)].worst(sent, output, long_cache=False)
            amounts[name] = Amount(1, sent + output, cost or 0)
    return amounts


def require_room(manifest: Manifest, prices: Mapping[str, Price]) -> None:
    for name, amount in first_requests(manifest, prices).items():
        if cap := manifest.budget.passed(amount, "_per_trial", ""):
            need = f"${amount.nano_usd / NANO:.4f}" if "usd" in cap else f"{amount.tokens} tokens"
            raise Refusal(
                f"{cap} is too small for one request of agent {name}, which reserves at least {need}. "
                "Raise it, or lower max_output_tokens."
            )


def tightest(*bounds: int | None) -> int | None:
    return min((bound for bound in bounds if bound is not None), default=None)


def ceiling(state: State, trials: int) -> str:
    """The most that so many more trials can be charged, in words."""
    budget, prices = state.plan.manifest.budget, state.plan.prices.values()
    units = zip(budget.caps("").values(), state.spending.campaign.charged, budget.per_trial, strict=True)
    requests, tokens, nano_usd = (
        tightest(cap and max(0, cap - used), each * trials if each else None) for cap, used, each in units
    )
    if tokens is not None and all(price.tiers for price in prices):
        dearest = max(rate for price in prices for tier in price.tiers for name, rate in tier if name != "above")
        nano_usd = tightest(nano_usd, round(tokens * dearest * 1000))
    counts = [f"{count:,} {unit}" for count, unit in ((tokens, "tokens"), (requests, "requests")) if count is not None]
    if nano_usd is None:
        return f"This run can use at most {' and '.join(counts)}. No cap bounds its cost in dollars."
    cents = -(-nano_usd * 100 // NANO)
    return f"This run can cost at most {' and '.join([f'${cents / 100:,.2f}', *counts])}, at the plan's prices."


def price_list(plan: Plan) -> Iterator[str]:
    for name, price in plan.prices.items():
        rates = price.tiers and f"${price.tiers[0].input:g} in and ${price.tiers[0].output:g} out for a million tokens"
        yield f"{name} costs {rates} ({price.source})." if rates else f"{name} has no known price."
