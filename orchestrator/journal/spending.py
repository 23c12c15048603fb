"""The fold's accounts: what each trial, and the campaign, has been charged, and what was measured."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from orchestrator.journal.events import RequestReserved, RequestSettled
from orchestrator.journal.row import Metering
from orchestrator.plan.prices import NANO, Amount, Usage

NOTHING = Amount()


@dataclass(slots=True)
class Account:
    """Sums are kept as plain numbers, as reading a journal adds to them for every request."""

    open: dict[tuple[str, int], RequestReserved] = field(default_factory=dict)
    requests: int = 0  # these three are charged for good: measured use, and reservations that were kept
    tokens: int = 0
    nano_usd: int = 0
    wasted: Amount = NOTHING  # charged for requests that the provider failed
    results: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    used: dict[str, int] = field(default_factory=dict)  # by the fields of Usage
    measured_nano_usd: int | None = 0  # None once a model with no price has answered
    tool_calls: int = 0
    scripted: bool = False
    models: dict[str, list[str]] = field(default_factory=dict)  # requested, and what the provider said answered
    first: RequestReserved | None = None

    @property
    def in_flight(self) -> Amount:
        events = self.open.values()  # hundreds, on a cluster
        tokens = sum(event.input_tokens + event.output_tokens for event in events)
        return Amount(len(events), tokens, sum(event.nano_usd or 0 for event in events))

    @property
    def charged(self) -> Amount:
        settled = Amount(self.requests, self.tokens, self.nano_usd)
        return settled.plus(self.in_flight) if self.open else settled

    @property
    def usage(self) -> Usage | None:
        return Usage.model_construct(None, **self.used) if self.used else None

    @property
    def unaccounted(self) -> int:
        return self.results["unknown"] + len(self.open)

    def charge(self, amount: tuple[int, int, int]) -> None:
        self.requests += amount[0]
        self.tokens += amount[1]
        self.nano_usd += amount[2]


class Spending:
    def __init__(self) -> None:
        self.campaign = Account()
        self.trials: defaultdict[str, Account] = defaultdict(Account)
        self.dearest_trial = NOTHING
        self.overrun: RequestSettled | None = None

    def reserve(self, event: RequestReserved) -> None:
        key = event.trial_id, event.request
        for account in self.campaign, self.trials[key[0]]:
            account.open[key] = event
            if account.first is None:
                account.first = event

    def settle(self, event: RequestSettled) -> None:
        key, usage, nano_usd, model = (event.trial_id, event.request), event.usage, event.nano_usd, event.model
        reserved, result = self.campaign.open[key], event.result
        if usage is not None:
            charge = 1, usage.input + usage.output, (reserved.nano_usd or 0) if nano_usd is None else nano_usd
        else:
            charge = reserved.amount if result == "unknown" else (int(result == "refused"), 0, 0)
        for account in self.campaign, self.trials[key[0]]:
            del account.open[key]
            account.charge(charge)
            account.results[result] += 1
            account.scripted |= event.scripted
            if usage is not None:
                used, known = account.used, account.measured_nano_usd
                for name, count in vars(usage).items():
                    if count is not None:
                        used[name] = used.get(name, 0) + count
                account.measured_nano_usd = None if known is None or nano_usd is None else known + nano_usd
                account.tool_calls += event.tool_calls
            if event.outage:
                account.wasted = account.wasted.plus(Amount(*charge))
            if model and model not in (resolved := account.models.setdefault(reserved.model, [])):
                resolved.append(model)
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
