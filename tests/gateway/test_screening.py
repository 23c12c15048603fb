"""What a request may hold, how it is rewritten, and its worst case."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.gateway.dialects import CHAT, DIALECTS, MESSAGES, RESPONSES
from orchestrator.gateway.readings import Reading
from orchestrator.gateway.screening import Denied, Terms, screen
from orchestrator.plan.prices import Price, Usage
from orchestrator.plan.providers import Provider
from tests.gateway.rig import PRICE, RATES, forms

LOCAL = Provider(api="openai", base_url="http://127.0.0.1:9/v1", key_env="KEY")
URL = "https://outside.invalid/x"


def screened(dialect, price=PRICE, provider=LOCAL, raw=None, **body):
    terms = Terms(provider, {"m": price}, 1000, lambda _: None)
    return screen(dialect, raw or json.dumps({"model": "m", **body}).encode(), terms, describe=True)


def sent(*args, **body):
    return json.loads(screened(*args, **body).body)


def said(*parts):
    return [{"role": "user", "content": list(parts)}]


@pytest.mark.parametrize(
    ("dialect", "body"),
    [
        *(
            (MESSAGES, {"tools": [{"type": kind, "name": "x"}]})
            for kind in ("web_search_20250305", "code_execution_20250825", "mcp_toolset", "advisor_20260301")
        ),
        *(
            (MESSAGES, {name: "x"})
            for name in ("mcp_servers", "container", "inference_geo", "fallbacks", "thread", "Model")
        ),
        (MESSAGES, {"speed": "fast"}),
        (MESSAGES, {"context_management": {"edits": [{"type": "compact_20260112"}]}}),
        (
            MESSAGES,
            {
                "messages": said(
                    {"type": "tool_result", "content": [{"type": "image", "source": {"type": "url", "url": URL}}]}
                )
            },
        ),
        (MESSAGES, {"messages": said({"type": "document", "source": {"type": "file", "file_id": "f"}})}),
        *(
            (RESPONSES, {"tools": [{"type": kind}]})
            for kind in (
                "web_search",
                "mcp",
                "code_interpreter",
                "shell",
                "file_search",
                "image_generation",
                "tool_search",
            )
        ),
        *(
            (RESPONSES, {name: "x"})
            for name in ("previous_response_id", "conversation", "prompt", "context_management")
        ),
        (
            RESPONSES,
            {
                "input": [
                    {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [{"type": "web_search"}]}]}
                ]
            },
        ),
        (RESPONSES, {"tools": [{"type": "function", "Type": "web_search"}]}),
        (RESPONSES, {"tool_choice": {"type": "web_search_preview"}}),
        (RESPONSES, {"input": said({"type": "input_image", "image_url": URL})}),
        (RESPONSES, {"input": said({"type": "input_file", "file_url": URL})}),
        (RESPONSES, {"input": said({"type": "input_image", "file_id": "f"})}),
        (RESPONSES, {"input": [{"id": "msg_1"}]}),
        (RESPONSES, {"input": [{"type": "item_reference", "id": "msg_1"}]}),
        (RESPONSES, {"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]}),
        (RESPONSES, {"input": [{"type": "message", "id": "msg_1"}]}),
        (RESPONSES, {"prompt_cache_options": {"comparison_response_id": "resp_1"}}),
        (RESPONSES, {"background": True}),
        (RESPONSES, {"service_tier": "priority"}),
        (RESPONSES, {"reasoning": {"mode": "pro"}}),
        *(
            (CHAT, {name: {}})
            for name in ("web_search_options", "prediction", "audio", "plugins", "models", "provider")
        ),
        (CHAT, {"n": 2}),
        (CHAT, {"messages": said({"type": "image_url", "image_url": {"url": URL}})}),
        (CHAT, {"messages": said({"type": "file", "file": {"file_data": URL}})}),
        (CHAT, {"messages": said({"type": "input_audio"})}),
        (CHAT, {"messages": [{"role": "assistant", "audio": {"id": "a"}}]}),
        *((CHAT, {"max_tokens": count}) for count in (-1, 0, 1.5, True, "9")),
    ],
    ids=lambda value: getattr(value, "name", None) or json.dumps(value)[-50:],
)
def test_denied(dialect, body):
    with pytest.raises(Denied):
        screened(dialect, **body)


def test_the_agents_own_data_can_say_anything():
    data = {"type": "web_search", "url": URL, "file_id": "f", "properties": {"type": {"type": "string"}}}
    assert screened(
        MESSAGES, tools=[{"name": "t", "input_schema": data}], messages=said({"type": "tool_use", "input": data})
    )
    assert screened(
        CHAT,
        tools=[{"type": "function", "function": {"parameters": data}}],
        messages=said({"type": "text", "text": URL}),
    )


def test_replies_can_be_sent_back_as_they_came():
    body = {dialect: json.loads(forms(dialect.name)[0]) for dialect in DIALECTS}
    assert screened(MESSAGES, messages=[{"role": "assistant", "content": body[MESSAGES]["content"]}])
    assert screened(RESPONSES, input=body[RESPONSES]["output"])
    assert screened(CHAT, messages=[body[CHAT]["choices"][0]["message"] | {"parsed": {"type": "anything"}}])


def test_a_repeated_key_cannot_smuggle_a_model():
    assert b"dearer" not in screened(CHAT, raw=b'{"model": "dearer", "model": "m"}').body


def test_output_is_clamped_under_the_names_that_the_server_reads():
    assert sent(RESPONSES) == {"model": "m", "max_output_tokens": 1000, "store": False}
    assert sent(RESPONSES, max_output_tokens=16, store=True) == {"model": "m", "max_output_tokens": 16, "store": False}
    assert sent(CHAT, max_completion_tokens=9999) == {"model": "m", "max_tokens": 1000, "max_completion_tokens": 1000}
    assert sent(CHAT, PRICE, Provider(api="openai"), max_tokens=5) == {
        "model": "m",
        "max_completion_tokens": 5,
        "service_tier": "default",
    }
    thinking = {"type": "enabled", "budget_tokens": 31_999}
    assert sent(MESSAGES, max_tokens=32_000, thinking=thinking)["thinking"]["budget_tokens"] == 999


def test_opaque_input_is_bounded_by_the_context_window_or_denied():
    image = said({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}})
    assert screened(CHAT, messages=image).input_tokens == 500_000
    assert 8000 + 4096 < screened(CHAT, Price(image_tokens=8000), messages=image).input_tokens < 13_000
    with pytest.raises(Denied, match="context_tokens"):
        screened(CHAT, Price(), messages=image)


def test_a_long_cache_is_reserved_only_when_asked_for():
    short, long = (screened(MESSAGES, cache_control={"type": "ephemeral", "ttl": ttl}) for ttl in ("5m", "1h"))
    assert long.nano_usd - short.nano_usd == short.input_tokens * 1500


def test_settings_are_recorded_as_sent_and_null_when_not():
    settings = screened(RESPONSES, reasoning={"effort": "high"}, instructions="Be brief").settings
    assert (settings["effort"], settings["temperature"], settings["tools_sha256"]) == ("high", None, None)
    assert (
        settings["system_prompt_sha256"] != screened(RESPONSES, instructions="Be long").settings["system_prompt_sha256"]
    )


@given(st.data(), st.integers(1, 3000), st.integers(0, 3000))
def test_no_usage_within_the_bounds_costs_more_than_the_worst_case(data, most_input, most_output):
    dear = RATES.model_copy(update={"above": 1000, "input": 4.0001, "output": 15.3333, "cache_write_long": 8.7777})
    price, parts = Price(tiers=[RATES, dear]), sorted(data.draw(st.integers(0, most_input)) for _ in range(4))
    long, written, cached, total = parts
    output = data.draw(st.integers(0, most_output))
    usage = Usage(input=total, output=output, cache_read=cached - written, cache_write=written, cache_write_long=long)
    assert price.cost(usage) <= price.worst(most_input, most_output)


NAMES = (
    "type input messages content reasoning thinking tools usage choices delta item response message output id stream"
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["text", "reasoning", "\ud800", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=4),
)


@given(st.sampled_from(DIALECTS), st.dictionaries(st.sampled_from(NAMES.split()), JSON, max_size=2))
def test_any_json_is_passed_or_denied_and_read_without_an_error(dialect, body):
    reading = Reading(dialect)
    reading.take(json.dumps(body).encode(), whole=True)
    assert reading.usage is None
    try:
        assert screened(dialect, **body).output_tokens == 1000
    except Denied as denial:
        assert denial.status in (400, 403)


def read(dialect, *events):
    reading = Reading(dialect)
    for event in events:
        reading.event(b"data: %s\r\n\r\n" % json.dumps(event).encode())
    return reading.usage


def test_messages_counts_are_cumulative_and_leave_cache_and_compaction_out():
    counts = {"input_tokens": 10, "cache_read_input_tokens": 5, "cache_creation_input_tokens": 3, "output_tokens": 1}
    start = {
        "type": "message_start",
        "message": {"usage": counts | {"cache_creation": {"ephemeral_1h_input_tokens": 2}}},
    }
    steps = [
        {"type": "message", "input_tokens": 10, "output_tokens": 9},
        {"type": "compaction", "input_tokens": 100, "output_tokens": 50},
    ]
    middle, last = (
        {"delta": {"stop_reason": stop}, "usage": {"output_tokens": n, "input_tokens": None}}
        for stop, n in ((None, 4), ("end_turn", 9))
    )
    assert read(MESSAGES, start, middle) is None
    assert read(MESSAGES, start, middle, last) == Usage(
        input=18, output=9, cache_read=5, cache_write=3, cache_write_long=2
    )
    assert read(MESSAGES, start, last | {"usage": {"output_tokens": 9, "iterations": steps}}).total == 27 + 150


def test_chat_counts_are_final_only_at_the_end_and_never_zero():
    def chunk(stop, made, total=0, sent=7):
        return {
            "choices": [{"finish_reason": stop}],
            "usage": {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": total},
        }

    assert read(CHAT, chunk(None, 1), chunk(None, 2)) is None
    assert read(CHAT, chunk(None, 1), chunk("stop", 2)) == Usage(input=7, output=2)
    assert read(CHAT, chunk("stop", 2, total=50)).output == 43
    assert read(CHAT, chunk("stop", 0, sent=0)) is None and read(CHAT, chunk("stop", 1, sent=-7)) is None
