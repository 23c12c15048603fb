"""The fold's accounts: what each trial, and the campaign, has been charged, and what was measured."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from orchestrator.journal.events import Metering, RequestReserved, RequestSettled
from orchestrator.plan.prices import NANO, Amount, Usage


@dataclass
class Account:
    charged: Amount = field(default_factory=Amount)  # measured use, and reservations that are open or were kept
    in_flight: Amount = field(default_factory=Amount)
    wasted: Amount = field(default_factory=Amount)  # charged for requests that the provider failed
    open: dict[tuple[str, int], RequestReserved] = field(default_factory=dict)
    results: Counter[str] = field(default_factory=Counter)
    usage: Usage | None = None
    measured_nano_usd: int | None = 0  # None once a model with no price has answered
    tool_calls: int = 0
    scripted: bool = False
    models: dict[str, list[str]] = field(default_factory=dict)  # requested, and what the provider said answered
    first: RequestReserved | None = None

    @property
    def unaccounted(self) -> int:
        return self.results["unknown"] + len(self.open)

    def reserve(self, event: RequestReserved) -> None:
        self.first = self.first or event
        self.open[event.trial_id, event.request] = event
        self.charged, self.in_flight = self.charged.plus(event.amount), self.in_flight.plus(event.amount)

    def settle(self, event: RequestSettled) -> None:
        reserved = self.open.pop((event.trial_id, event.request))
        charge = {"unsent": Amount(), "refused": Amount(1), "unknown": reserved.amount}.get(event.result, Amount())
        if event.usage:
            charge = Amount(
                1, event.usage.total, reserved.amount.nano_usd if event.nano_usd is None else event.nano_usd
            )
            self.usage = self.usage.plus(event.usage) if self.usage else event.usage
            known = self.measured_nano_usd
            self.measured_nano_usd = None if known is None or event.nano_usd is None else known + event.nano_usd
            self.tool_calls += event.tool_calls
        self.in_flight = self.in_flight.minus(reserved.amount)
        self.charged = self.charged.minus(reserved.amount).plus(charge)
        self.wasted = self.wasted.plus(charge, event.outage)
        self.results[event.result] += 1
        self.scripted |= event.scripted
        if event.model and event.model not in (resolved := self.models.setdefault(reserved.model, [])):
            resolved.append(event.model)


class Spending:
    def __init__(self) -> None:
        self.campaign = Account()
        self.trials: defaultdict[str, Account] = defaultdict(Account)
        self.dearest_trial = Amount()
        self.overrun: RequestSettled | None = None

    def reserve(self, event: RequestReserved) -> None:
        self.campaign.reserve(event)
        self.trials[event.trial_id].reserve(event)

    def settle(self, event: RequestSettled) -> None:
        self.campaign.settle(event)
        self.trials[event.trial_id].settle(event)
        if event.overrun:
            self.overrun = self.overrun or event

    def close(self, trial_id: str) -> None:
        """Usage can no longer come for what a dead controller left open."""
        if account := self.trials.get(trial_id):
            for _, request in list(account.open):
                self.settle(RequestSettled(trial_id=trial_id, request=request, result="unknown"))
            self.dearest_trial = self.dearest_trial.at_least(account.charged)

    def row_fields(self, trial_id: str, cli_tokens: int | None) -> dict[str, Any]:
        """Totals are given only if every request is accounted for."""
        account = self.trials[trial_id]
        whole, tokens = not account.unaccounted, account.usage.total if account.usage else 0
        metering = Metering(
            requests=account.charged.requests,
            measured=account.results["measured"],
            refused=account.results["refused"],
            unaccounted=account.unaccounted,
            observed=account.usage,
            charged_tokens=account.charged.tokens,
            charged_usd=account.charged.nano_usd / NANO
            if account.first and account.first.nano_usd is not None
            else None,
            resolved_models=account.models,
            model_drift=any(len(self.campaign.models[requested]) > 1 for requested in account.models),
            cli_tokens=cli_tokens,
            cli_disagrees=cli_tokens != tokens if whole and cli_tokens is not None else None,
            settings=account.first.settings if account.first else {},
        )
        fields = {"metering": metering, "live": bool(account.usage or account.models) and not account.scripted}
        return fields | {
            "tokens": tokens if whole else None,
            "token_source": ("scripted" if account.scripted else "provider") if whole else None,
            "turns": metering.measured if whole else None,
            "tool_calls": account.tool_calls if whole else None,
            "usd": nano / NANO if whole and (nano := account.measured_nano_usd) is not None else None,
        }
