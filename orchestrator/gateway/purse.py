"""Admission against the plan's caps: of whole trials, and of single requests."""

import asyncio
from collections.abc import Collection

from orchestrator.journal.spending import Spending
from orchestrator.plan.prices import Amount
from orchestrator.plan.providers import Budget

EXCUSING_SHARE = 1 / 3  # of a trial's charges. One 429 must not excuse an agent that runs away


class Stop(Exception):
    """The trial gets no more from its provider."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause


class Purse:
    def __init__(self, budget: Budget, spending: Spending) -> None:
        self.budget, self.spending = budget, spending
        self._changed = asyncio.Event()

    def funds_trial(self, least: Amount, running: Collection[str]) -> bool:
        """Whether one more whole trial fits, beside all that the running ones may still use.

        A whole trial is its cap. In a unit that has none, it is the dearest trial so far, with room for the
        `least` that a request reserves.
        """
        estimate = self.spending.dearest_trial.plus(least._replace(requests=0)).at_least(least)
        whole = Amount(*(cap or guess for cap, guess in zip(self.budget.per_trial, estimate, strict=True)))
        used = [self.spending.trials[trial_id].charged for trial_id in running]
        left = (sum(most - each[unit] for each in used if each[unit] < most) for unit, most in enumerate(whole))
        total = self.spending.campaign.charged.plus(whole).plus(Amount(*left))
        return not (self.spending.overrun or self.budget.passed(total, ""))

    def has_room(self, trial_id: str, need: Amount, why: str = "") -> bool:
        """False if there may be room once requests in flight have settled. Raises if there cannot be."""
        budget, trial, campaign = self.budget, self.spending.trials[trial_id], self.spending.campaign
        if overrun := self.spending.overrun:
            raise Stop("usage_overrun", f"the campaign is halted, as in trial {overrun.trial_id} {overrun.overrun}")
        ours, everyone = trial.charged.plus(need), campaign.charged.plus(need)
        if cap := budget.passed(ours.minus(trial.in_flight), "_per_trial", ""):
            detail = f"the worst case of another request would pass {cap} = {getattr(budget, cap)}{why}"
            unit = list(budget.caps("")).index(cap.removesuffix("_per_trial"))
            own = ours.minus(trial.in_flight).minus(trial.wasted)
            if trial.wasted[unit] >= EXCUSING_SHARE * trial.charged[unit] and not budget.passed(own, "_per_trial", ""):
                raise Stop("provider_outage", f"{detail}, as much of it went on requests that the provider failed")
            raise Stop("spending_limit", detail)
        if cap := budget.passed(everyone.minus(campaign.in_flight), ""):
            raise Stop(
                "budget_exhausted", f"the campaign reached {cap} = {getattr(budget, cap)} during this trial{why}"
            )
        return not budget.passed(ours, "_per_trial") and not budget.passed(everyone, "")

    async def change(self) -> None:
        await self._changed.wait()

    def notify(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
