"""Token counts, frozen prices, and what they come to. Money is counted in whole billionths of a dollar."""

from math import ceil
from typing import NamedTuple, Self

from pydantic import NonNegativeInt, model_validator

from orchestrator.plan.records import Record

OWN_RATES = "the manifest"  # as the source of a price
NANO = 10**9


class Amount(NamedTuple):
    requests: int = 0
    tokens: int = 0
    nano_usd: int = 0

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(*(ours + times * theirs for ours, theirs in zip(self, other, strict=True)))

    def minus(self, other: "Amount") -> "Amount":
        return self.plus(other, -1)

    def at_least(self, other: "Amount") -> "Amount":
        return Amount(*map(max, self, other))


class Usage(Record):
    """In one convention for every API: cached tokens are part of `input`, and reasoning is part of `output`."""

    input: NonNegativeInt
    output: NonNegativeInt
    cache_read: NonNegativeInt | None = None
    cache_write: NonNegativeInt | None = None
    cache_write_long: NonNegativeInt | None = None  # the part of `cache_write` that is kept for an hour or more
    reasoning: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not (self.cache_write_long or 0) <= (self.cache_write or 0) <= self.input - (self.cache_read or 0):
            raise ValueError("more tokens are cached than were sent")
        return self

    @property
    def total(self) -> int:
        return self.input + self.output

    def plus(self, other: "Usage") -> "Usage":
        sums = {name: (count or 0) + more for name, count in self if (more := getattr(other, name)) is not None}
        return self.model_copy(update=sums)


class Rates(Record):
    """Dollars for a million tokens, in a request whose input is `above` so many."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_long: float


def charge(*items: tuple[int, float]) -> int:
    return sum(ceil(round(tokens * rate * 1000, 3)) for tokens, rate in items)


class Price(Record):
    source: str | None = None
    tiers: list[Rates] = []  # none if the model has no price
    context_tokens: int | None = None
    image_tokens: int | None = None

    def reached(self, input_tokens: int) -> list[Rates]:
        return [tier for tier in self.tiers if not tier.above or input_tokens > tier.above]

    def cost(self, usage: Usage) -> int | None:
        if not self.tiers:
            return None
        rates = self.reached(usage.input)[-1]
        read, written, long = usage.cache_read or 0, usage.cache_write or 0, usage.cache_write_long or 0
        return charge(
            (usage.input - read - written, rates.input),
            (read, rates.cache_read),
            (written - long, rates.cache_write),
            (long, rates.cache_write_long),
            (usage.output, rates.output),
        )

    def worst(self, input_tokens: int, output_tokens: int, long_cache: bool = True) -> int | None:
        """At the dearest rates that a request of up to this size could meet, and with room for rounding."""
        if not (tiers := self.reached(input_tokens)):
            return None
        dearest = max(max(t.input, t.cache_read, t.cache_write, t.cache_write_long * long_cache) for t in tiers)
        cost = charge((input_tokens, dearest), (output_tokens, max(tier.output for tier in tiers)))
        return cost and cost + 3
