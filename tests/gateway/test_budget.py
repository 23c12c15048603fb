"""Providers and budgets in a manifest, their prices, and the admission of whole trials."""

import json
from unittest.mock import Mock

import genai_prices
import pytest
from pydantic import ValidationError

from orchestrator.campaign.costs import ceiling, require_room
from orchestrator.campaign.gate import take_keys
from orchestrator.campaign.host import Host
from orchestrator.campaign.pricing import find_prices
from orchestrator.errors import JournalError, Refusal
from orchestrator.gateway.purse import Purse, Stop
from orchestrator.gateway.service import Gateway
from orchestrator.journal.events import RequestReserved, RequestSettled
from orchestrator.plan.manifest import Manifest
from orchestrator.plan.prices import Amount, Usage
from orchestrator.plan.providers import Provider
from orchestrator.tasks.documents import read_record
from tests.gateway.rig import PRICE
from tests.unit.helpers import finished, fold, make_manifest, make_plan, started

PASTED = "sk-made-up-0123456789"


def settings(model="m", kind="command", provider=None, **budget):
    agents = [{"kind": kind, "provider": "p", "model": model}]
    return {"agents": agents, "providers": {"p": provider or {"api": "openai"}}, "budget": budget}


def planned(**budget):
    return make_plan(repetitions=2, **settings(**budget)).model_copy(update={"prices": {"p/m": PRICE}})


def spent(trial, tokens, settled=True):
    ids = {"trial_id": trial.trial_id, "request": 1}
    reserved = RequestReserved(**ids, model="m", input_tokens=tokens, output_tokens=0, nano_usd=tokens)
    measured = RequestSettled(**ids, result="measured", usage=Usage(input=tokens, output=0), nano_usd=tokens)
    return [started(trial), reserved, *[measured] * settled]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"base_url": "http://models.invalid/v1"}, "unencrypted"),
        ({"base_url": "http://127.0.0.1.invalid/v1"}, "unencrypted"),
        ({"base_url": "http://127.0.0.1/v1", "proxy": "http://proxy.invalid"}, "unencrypted"),
        ({"base_url": "https://user:word@models.invalid"}, "no password"),
        ({"base_url": "models.invalid"}, "https://"),
        ({"headers": {"Authorization": "Bearer x"}}, "stored in the plan"),
        ({"models": {"m": {"input": 1}}}, "both input and output"),
    ],
)
def test_a_bad_provider(table, message):
    with pytest.raises(ValidationError, match=message):
        Provider.model_validate({"api": "openai", "key_env": "KEY", **table})


@pytest.mark.parametrize("name", ["gsk_" + "MadeUp0123" * 4, "AIza" + "MadeUp0123_" * 3])
def test_a_key_that_could_be_a_variables_name_is_refused_unless_it_is_one(name):
    manifest = make_manifest(**settings(provider={"api": "openai", "key_env": name}))
    with pytest.raises(Refusal, match="looks like a key") as refusal:
        take_keys(manifest, Host({}, None, None))
    assert "MadeUp" not in str(refusal.value)
    assert take_keys(manifest, Host({name: "a-made-up-key"}, None, None)) == {name: b"a-made-up-key"}


@pytest.mark.parametrize(
    "table",
    [
        {"headers": PASTED},
        {"query": PASTED},
        {"auth_header": f"Bearer {PASTED}"},
        {"headers": {"X-Goog-Api-Key": PASTED}},
        {"query": {"key": PASTED}},
    ],
)
def test_a_key_elsewhere_in_a_providers_table_is_neither_repeated_nor_stored(tmp_path, table):
    rest = {"workflows": ["publish"], "subjects": ["git"]}
    (path := tmp_path / "manifest.json").write_text(json.dumps(rest | settings(provider={"api": "openai", **table})))
    with pytest.raises(Refusal, match="provider") as refusal:
        take_keys(read_record(path, Manifest), Host({}, None, None))
    assert PASTED not in str(refusal.value)


def test_other_headers_and_parameters_pass():
    table = {"api": "openai", "headers": {"x-max-token": "500"}, "query": {"api-version": "2025-04-01-preview"}}
    assert take_keys(make_manifest(**settings(provider=table)), Host({}, None, None)) == {}


@pytest.mark.parametrize("outage", [True, False])
def test_a_stream_that_named_its_model_and_failed_served_nothing(outage):
    state = fold(plan := planned(), [])
    gateway, (first, second) = Gateway(state, None, {}, {}), plan.schedule[:2]
    gateway._upstreams["p"] = Mock()
    with gateway.door(first), gateway.door(second):
        for trial, failed in (first, outage), (second, True):
            ended = RequestSettled(trial_id=trial.trial_id, request=1, result="unknown", model="m", outage=failed)
            for event in [*spent(trial, 1, False), ended]:
                state.apply(event)
    assert gateway.turned_away(second) == outage


@pytest.mark.parametrize(("other", "stops"), [(None, True), ("open", False), ("served", False)])
def test_one_refused_request_stops_a_run_only_if_no_other_may_be_served(other, stops):
    plan = planned()
    first, second = plan.schedule[:2]
    state = fold(plan, [])
    gateway = Gateway(state, None, {}, {})
    gateway._upstreams["p"] = Mock()
    events = [*spent(first, 1, False), RequestSettled(trial_id=first.trial_id, request=1, result="refused")]
    with gateway.door(first), gateway.door(second):
        for event in events + (spent(second, 1, other == "served") if other else []):
            state.apply(event)
    assert gateway.turned_away(first) == stops


def test_a_makers_key_goes_by_default_to_its_maker_alone():
    assert (Provider(api="Anthropic").key_env, Provider(api="anthropic").auth_header) == (
        "ANTHROPIC_API_KEY",
        "x-api-key",
    )
    assert Provider(api="openai", base_url="http://models.invalid", key_env="KEY", allow_plain_http=True)
    with pytest.raises(ValidationError, match="give key_env"):
        Provider(api="openai", base_url="https://models.invalid")


def test_only_a_loopback_port_is_no_part_of_identity():
    def identity(url):
        return Provider(api="openai", base_url=url, key_env="KEY").identity

    assert identity("http://127.0.0.1:1/v1") == identity("http://127.0.0.1:2/v1/") != identity("http://127.0.0.1:1/v2")
    assert identity("https://models.invalid:1") != identity("https://models.invalid:2")


@pytest.mark.parametrize("tokens", [1000, 272_000, 272_001])
@pytest.mark.parametrize(
    ("api", "model"), [("openai", "gpt-5.5"), ("openai", "gpt-6.2-sol"), ("anthropic", "claude-opus-5-6")]
)
def test_frozen_prices_agree_with_their_source(api, model, tokens):
    deployment = {"api": api, "models": {"ours": {"priced_as": model}}}
    price = find_prices(make_manifest(**settings("ours", provider=deployment)))["p/ours"]
    usage = genai_prices.Usage(input_tokens=tokens, output_tokens=77, cache_read_tokens=300, cache_write_tokens=200)
    expected = genai_prices.calc_price(usage, model, provider_id=api).total_price
    assert price.cost(Usage(input=tokens, output=77, cache_read=300, cache_write=200)) == expected * 10**9


def test_a_dollar_cap_needs_a_price():
    assert not find_prices(make_manifest(**settings("unheard-of", max_tokens=99)))["p/unheard-of"].tiers
    with pytest.raises(Refusal, match="no known price"):
        find_prices(make_manifest(**settings("unheard-of", max_usd_per_trial=1)))
    regional = {"api": "openai", "base_url": "https://eu.api.openai.com/v1", "key_env": "KEY"}
    with pytest.raises(Refusal, match="no known price"):
        find_prices(make_manifest(**settings("gpt-5.5", provider=regional, max_usd=1)))
    ours = {"api": "openai", "models": {"unheard-of": {"input": 1, "output": 2}}}
    price = find_prices(make_manifest(**settings("unheard-of", provider=ours, max_usd=1)))["p/unheard-of"]
    assert price.cost(Usage(input=10, output=5, cache_read=4)) == 20_000


@pytest.mark.parametrize("typo", ["gpt5.5", "openai/gpt-5.5"])
def test_a_misspelt_model_gets_a_suggestion(typo):
    with pytest.raises(Refusal, match=r"Did you mean gpt-5\.5\? If not, give"):
        find_prices(make_manifest(**settings(typo, max_usd=1)))


@pytest.mark.parametrize(
    "cap", [{"max_usd": 0.1}, {"max_tokens_per_trial": 20_000}, {"kind": "codex", "max_tokens": 50_000}]
)
def test_a_cap_too_small_for_one_request(cap):
    with pytest.raises(Refusal, match="too small for one request"):
        require_room(make_manifest(**settings(**cap)), {"p/m": PRICE})


def test_a_trial_starts_only_if_all_of_its_cap_is_left_beside_those_running():
    plan = planned(max_tokens=250, max_tokens_per_trial=100)
    first, second, third, _ = plan.schedule
    state = fold(plan, spent(first, 60))
    purse = Purse(plan.manifest.budget, state.spending)
    assert purse.funds_trial(Amount(), [first.trial_id]) and not purse.funds_trial(
        Amount(), [first.trial_id, second.trial_id]
    )
    for event in (finished(first), *spent(second, 90), finished(second)):
        state.apply(event)
    assert purse.funds_trial(Amount(), [])
    for event in (*spent(third, 1), finished(third)):
        state.apply(event)
    assert not purse.funds_trial(Amount(), [])


def test_with_no_cap_of_its_own_a_trial_is_as_dear_as_the_dearest():
    plan = planned(max_tokens=100)
    first, second, *_ = plan.schedule
    purse = Purse(plan.manifest.budget, fold(plan, [*spent(first, 60), finished(first)]).spending)
    assert not purse.funds_trial(Amount(1, 10), [])
    for tokens, cause in ((50, "budget_exhausted"), (101, "spending_limit")):
        with pytest.raises(Stop) as stop:
            purse.has_room(second.trial_id, Amount(1, tokens))
        assert stop.value.cause == cause


def test_what_a_dead_controller_left_open_stays_charged():
    plan = planned(max_tokens=100)
    first = plan.schedule[0]
    account = fold(plan, [*spent(first, 60, settled=False), finished(first, "controller_lost")]).spending.campaign
    assert (account.charged.tokens, account.in_flight, account.usage, account.unaccounted) == (60, Amount(), None, 1)


def test_a_start_that_the_journal_lost_is_charged_a_whole_trial():
    state = fold(plan := planned(max_tokens_per_trial=100), [])
    state.reserve([plan.schedule[0].trial_id])
    assert state.spending.campaign.charged.tokens == 100


def test_requests_out_of_turn_are_contradictions():
    start, reserved, settled = spent((plan := planned()).schedule[0], 1)
    for history in ([reserved], [start, settled], [start, reserved, reserved], [start, reserved, settled, settled]):
        with pytest.raises(JournalError, match="out of turn"):
            fold(plan, history)


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ({"max_usd": 5, "max_usd_per_trial": 1}, "at most $3.00,"),
        ({"max_usd": 2, "max_usd_per_trial": 1}, "at most $2.00,"),
        ({"max_tokens_per_trial": 100_000}, "at most $3.00 and 300,000 tokens"),
        ({"max_requests": 9}, "at most 9 requests. No cap bounds"),
    ],
)
def test_the_most_that_a_run_can_cost(budget, words):
    assert words in ceiling(fold(planned(**budget), []), 3)
