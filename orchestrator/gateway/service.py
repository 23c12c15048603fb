"""The gateway of one sitting: its providers, its purse, and a door for each running trial."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from orchestrator.gateway.door import Books, Door
from orchestrator.gateway.purse import Purse
from orchestrator.gateway.upstream import Access, Upstream
from orchestrator.journal.fold import State
from orchestrator.journal.spending import Account
from orchestrator.plan.plan import key
from orchestrator.plan.prices import Amount
from orchestrator.plan.schedule import Trial


class Gateway:
    def __init__(self, state: State, books: Books, access: Mapping[str, Access], least: Mapping[str, Amount]) -> None:
        """`least` is the smallest first request of each agent that has a provider."""
        self._state, self._books, self._least = state, books, least
        self._upstreams = {name: Upstream(each) for name, each in access.items()}
        self.purse = Purse(state.plan.manifest.budget, state.spending)
        self.running: set[str] = set()
        self._accounts: defaultdict[str, list[Account]] = defaultdict(list)  # of this sitting's trials, by agent

    async def close(self) -> None:
        for upstream in self._upstreams.values():
            await upstream.close()

    def funds(self, trial: Trial) -> bool:
        return trial.agent not in self._least or self.purse.funds_trial(self._least[trial.agent], self.running)

    def turned_away(self, trial: Trial) -> bool:
        """The provider refused or failed it, and has served its agent nothing in this sitting: a setting is wrong."""
        account = self._state.spending.trials.get(trial.trial_id)
        accounts = self._accounts[trial.agent]
        if not account or any(each.used or (each.models and each.requests > each.wasted.requests) for each in accounts):
            return False
        refused = account.results["refused"] and not any(each.open for each in accounts)  # else it may be one prompt
        return bool(refused or account.results["unsent"] or account.wasted.requests)

    @contextmanager
    def door(self, trial: Trial) -> Iterator[Door | None]:
        """Holds a whole trial's funds, from now until its row is written."""
        plan = self._state.plan
        agent = plan.manifest.named_agents[trial.agent]
        if not agent.provider:
            yield None
            return
        prices = {model: plan.prices[key(agent.provider, model)] for model in agent.models}
        self.running.add(trial.trial_id)
        self._accounts[trial.agent].append(self._state.spending.trials[trial.trial_id])
        try:
            yield Door(trial.trial_id, prices, self._upstreams[agent.provider], self.purse, self._books)
        finally:
            self.running.discard(trial.trial_id)
            self.purse.notify()
