"""What passes through the gateway, and what it is charged."""

import asyncio
import json
import os
import ssl
import subprocess
import time
from email.utils import formatdate

import aiohttp
import pytest
from aiohttp import web

from orchestrator.gateway import call, door
from orchestrator.plan.prices import Amount, Usage
from tests.gateway.rig import KEY, PATHS, USAGE, Socket, forms, ok, rigged, stream, sync
from tests.unit.helpers import contents, json_lines

COST = 50 * 2000 + 40 * 500 + 10 * 2500 + 20 * 10_000  # of USAGE, in billionths of a dollar
every_api = pytest.mark.parametrize("api", PATHS)


def refusal(status, message="no", **headers):
    return web.json_response({"error": {"message": message}}, status=status, headers=headers)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


@every_api
@pytest.mark.parametrize("streamed", [False, True])
@sync
async def test_a_reply_passes_unchanged_and_is_metered_once(tmp_path, api, streamed):
    body, frames = forms(api)
    sent = b"".join(frames) if streamed else body
    crumbs = [sent[start : start + 7] for start in range(0, len(sent), 7)]
    async with rigged(tmp_path, lambda r: stream(r, crumbs) if streamed else web.Response(body=body), api) as rig:
        options = {"stream_options": {"include_usage": True}} if api == "chat" and streamed else {}
        assert await rig.ask(api, stream=streamed, **options) == (200, sent)
        row = await rig.row()
    assert (row.tokens, row.turns, row.tool_calls, row.usd, row.live) == (120, 1, 1, COST / 1e9, True)
    assert row.metering.resolved_models == {"m": ["m-2026"]} and rig.charged == Amount(1, 120, COST)
    assert json_lines(tmp_path / "trials" / row.trial_id / "provider.jsonl")[0]["body"] == sent.decode()
    (request,) = rig.requests
    assert request.url.path == PATHS[api] and KEY in str(request.headers) and rig.door.token not in str(request.headers)


@sync
async def test_an_event_arrives_before_the_next_is_written(tmp_path):
    (first, *rest), heard = forms("responses")[1], asyncio.Event()
    async with rigged(tmp_path, lambda request: stream(request, [first, heard.wait(), *rest])) as rig:
        reply = await rig.post(stream=True)
        assert await reply.content.readexactly(len(first)) == first
        heard.set()
        assert await reply.read() == b"".join(rest)


@sync
async def test_chat_usage_is_asked_for_and_hidden_from_an_agent_that_did_not_ask(tmp_path):
    frames = forms("chat")[1]
    async with rigged(tmp_path, lambda request: stream(request, frames)) as rig:
        assert await rig.ask("chat", stream=True) == (200, b"".join([*frames[:2], frames[3]]))
        assert rig.requests[0].body["stream_options"] == {"include_usage": True} and (await rig.row()).tokens == 120


@sync
async def test_the_reservation_is_on_disk_before_the_request_is_sent(tmp_path, monkeypatch):
    synced = []
    async with rigged(tmp_path, lambda _: synced.append("sent") or ok()) as rig:
        monkeypatch.setattr(
            os, "fsync", lambda _: time.sleep(0.1) or synced.append(len(rig.events("request_reserved")))
        )
        await rig.ask()
        assert synced == [1, "sent"]


@every_api
@pytest.mark.parametrize("cut", [False, True])
@sync
async def test_a_stream_with_no_end_keeps_its_reservation_and_measures_nothing(tmp_path, api, cut):
    async with rigged(tmp_path, lambda request: stream(request, forms(api)[1][:1], cut), api) as rig:
        (result,) = await asyncio.gather(rig.ask(api, stream=True), return_exceptions=True)
        row = await rig.row()
    assert isinstance(result, aiohttp.ClientPayloadError) == cut and len(rig.requests) == 1
    assert (row.tokens, row.turns, row.tool_calls, row.usd, row.metering.observed) == (None,) * 5
    assert row.metering.charged_tokens == rig.events("request_reserved")[0]["input_tokens"] + 1000
    assert row.metering.unaccounted == 1 and rig.door.outage


@sync
async def test_a_reply_that_is_too_long_is_cut_off_and_keeps_its_reservation(tmp_path, monkeypatch):
    (first, *rest), begun = forms("responses")[1], asyncio.Event()
    monkeypatch.setattr("orchestrator.gateway.upstream.MAX_REPLY", len(first))
    async with rigged(tmp_path, lambda request: stream(request, [first, begun.wait(), *rest])) as rig:
        async with await rig.post(stream=True) as reply:
            begun.set()
            with pytest.raises(aiohttp.ClientPayloadError):
                await reply.read()
        row = await rig.row()
    assert "reply is over" in rig.door.outage
    assert row.metering.charged_tokens == rig.events("request_reserved")[0]["input_tokens"] + 1000


@sync
async def test_a_reply_that_is_too_long_is_not_paid_for_again(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.gateway.upstream.MAX_REPLY", 10)
    async with rigged(tmp_path, lambda _: ok()) as rig, await rig.post() as reply:
        assert (reply.status, reply.reason, len(rig.requests)) == (502, "Bad Gateway", 1)


@sync
async def test_an_agent_that_hangs_up_is_still_metered(tmp_path):
    first, *rest = forms("responses")[1]
    async with rigged(tmp_path, lambda request: stream(request, [first, asyncio.sleep(0.2), *rest])) as rig:
        (await rig.post(stream=True)).close()
        assert (await rig.row()).tokens == 120


@pytest.mark.parametrize("retry_after", ["1", "date"])
@sync
async def test_429_and_5xx_are_retried_as_late_as_asked(tmp_path, retry_after):
    later = formatdate(time.time() + 2, usegmt=True) if retry_after == "date" else retry_after
    async with rigged(tmp_path, in_turn(refusal(429, **{"retry-after": later}), refusal(503), ok())) as rig:
        assert (await rig.ask())[0] == 200
        row, settled, reserved = await rig.row(), rig.events("request_settled"), rig.events("request_reserved")
    assert [(e["status"], e["result"]) for e in settled] == [(429, "refused"), (503, "refused"), (200, "measured")]
    assert reserved[1]["at"] - settled[0]["at"] >= settled[0]["retry_seconds"] - 0.01 > 0.7
    assert (row.tokens, row.turns, rig.charged, rig.door.outage) == (120, 1, Amount(3, 120, COST), None)


@pytest.mark.parametrize(
    ("status", "message", "headers", "tries", "outage"),
    [
        (500, "down", {}, 2, True),
        (429, "later", {"retry-after": "3600"}, 1, True),
        (429, "never", {"x-should-retry": "false"}, 1, True),
        (401, "bad key", {}, 1, True),
        (429, "Request too large for m", {}, 2, False),
        (400, "Your credit balance is too low", {}, 1, True),
        (400, "Your organization must be verified to stream this model", {}, 1, True),
        (400, "invalid value: Your credit balance is too low", {}, 1, False),
    ],
)
@sync
async def test_refusals_are_released_and_passed_on(tmp_path, monkeypatch, status, message, headers, tries, outage):
    monkeypatch.setattr(call, "RETRIES", 1)
    async with rigged(tmp_path, lambda _: refusal(status, message, **headers)) as rig:
        got, body = await rig.ask()
        assert (got, json.loads(body)["error"]["message"]) == (status, message)
        assert (rig.charged, bool(rig.door.outage), (await rig.row()).live) == (Amount(tries), outage, False)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda: refusal(401, "Wrong key."), "401: Wrong key. (check the key in KEY)"),
        (lambda: refusal(404), "404: no (check base_url, and the model's name)"),
        (lambda: web.Response(text="<h1>Welcome</h1>", content_type="text/html"), "a web page (check base_url)"),
        (lambda: refusal(403, "Your input was flagged"), "403: Your input was flagged"),
    ],
)
@sync
async def test_a_mistake_in_the_settings_is_given_its_remedy(tmp_path, answer, advice):
    async with rigged(tmp_path, lambda _: answer()) as rig:
        await rig.ask()
        assert rig.door.remark.endswith(advice)


@sync
async def test_a_request_that_was_never_sent_costs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(call, "RETRIES", 1)
    async with rigged(tmp_path, None, provider={"base_url": "http://127.0.0.1:9/v1"}) as rig:
        assert (await rig.ask())[0] == 502
        assert [e["result"] for e in rig.events("request_settled")] == ["unsent"] * 2
        assert rig.charged == Amount() and "check base_url" in rig.door.outage


@pytest.mark.parametrize("first", [lambda _: refusal(504), lambda request: request.transport.close() or ok()])
@sync
async def test_a_request_that_may_have_run_is_charged_and_tried_again(tmp_path, first):
    answers = iter([first, lambda _: ok()])
    async with rigged(tmp_path, lambda request: next(answers)(request)) as rig:
        assert (await rig.ask())[0] == 200
        assert rig.charged.tokens > 1000 + 120 and (await rig.row()).tokens is None


@sync
async def test_a_redirect_is_not_followed(tmp_path):
    async with rigged(tmp_path, lambda _: refusal(307, location="/elsewhere")) as rig:
        assert (await rig.ask())[0] == 502 and len(rig.requests) == 1


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"token": "sk-trial-another"}, 401),
        ({"path": "/v1/files"}, 403),
        ({"path": "/v1/messages"}, 403),
        ({"path": "/v1/responses/../files"}, 403),
        ({"method": "DELETE"}, 403),
        ({"model": "dearer"}, 403),
        ({"data": b"[1"}, 400),
        ({"data": bytes(17 << 20)}, 413),
        ({"input": "," * 1_000_000}, 413),
    ],
    ids=lambda value: str(value)[:30],
)
@pytest.mark.filterwarnings("ignore:Sending a large body")
@sync
async def test_what_is_denied_never_reaches_the_provider(tmp_path, request_, status):
    async with rigged(tmp_path, lambda _: ok()) as rig:
        assert (await rig.ask(**request_))[0] == status
        assert not rig.requests and len(rig.events("request_denied")) == 1
        assert (await rig.ask())[0] == 200


@sync
async def test_denials_cannot_fill_the_journal(tmp_path):
    async with rigged(tmp_path, None) as rig:
        await asyncio.gather(*(rig.ask(model="other") for _ in range(99)))
        assert len(rig.events("request_denied")) == door.JOURNALED_DENIALS


@sync
async def test_the_token_dies_with_its_trial(tmp_path):
    async with rigged(tmp_path, lambda _: ok()) as rig:
        await rig.ask()
        rig.door.shut()
        with pytest.raises(aiohttp.ClientError):
            await rig.ask()
        assert len(rig.requests) == 1


@pytest.mark.parametrize("streamed", [False, True])
@sync
async def test_an_echoed_key_goes_no_further(tmp_path, streamed):
    spellings = " ".join(KEY.replace("/", slash) for slash in ("/", "%2F", "\\/"))
    text = b'data: {"error": {"message": "%s"}}\n\n' % spellings.encode()
    crumbs = [each for byte in text for each in (bytes([byte]), asyncio.sleep(0.001))] if streamed else []
    echo = web.Response(body=text[6:], status=401, headers={"x-key": KEY, "retry-after": KEY})
    async with rigged(tmp_path, lambda request: stream(request, crumbs) if streamed else echo) as rig:
        reply = await rig.post()
        seen = f"{reply.headers} {await reply.read()}"
        await rig.row()
    assert seen.count("[key]") == 3 and "0123456789" not in seen + str(contents(tmp_path))


@sync
async def test_parallel_requests_wait_for_room_and_stop_at_the_cap(tmp_path):
    async def slowly(_):
        await asyncio.sleep(0.01)
        return ok(usage=Usage(input=4000, output=1000))

    async with rigged(tmp_path, slowly, budget={"max_tokens_per_trial": 52_000}) as rig:
        statuses = [status for status, _ in await asyncio.gather(*(rig.ask() for _ in range(50)))]
    assert (statuses.count(200), statuses.count(403), len(rig.requests)) == (10, 40, 10)
    assert rig.door.stop[0] == "spending_limit" and "max_tokens_per_trial" in rig.door.stop[1]


@sync
async def test_room_for_one_at_a_time_serves_them_all(tmp_path):
    async with rigged(tmp_path, lambda _: ok(), budget={"max_tokens_per_trial": 9000}) as rig:
        assert {status for status, _ in await asyncio.gather(*(rig.ask() for _ in range(20)))} == {200}


@sync
async def test_a_cap_used_up_by_the_providers_faults_is_not_the_agents_failure(tmp_path):
    async with rigged(tmp_path, lambda _: refusal(504), budget={"max_tokens_per_trial": 9000}) as rig:
        assert (await rig.ask())[0] == 403 and rig.door.stop[0] == "provider_outage"


@sync
async def test_one_429_does_not_excuse_a_runaway(tmp_path):
    answers = in_turn(refusal(429), *(ok() for _ in range(9)))
    async with rigged(tmp_path, answers, budget={"max_requests_per_trial": 10}) as rig:
        assert [(await rig.ask())[0] for _ in range(10)] == [200] * 9 + [403] and rig.door.stop[0] == "spending_limit"


@pytest.mark.parametrize(
    "reply",
    [
        lambda: ok(usage=Usage(input=100, output=1001)),
        lambda: ok(usage=Usage(input=9000, output=1)),
        lambda: web.json_response({**json.loads(forms("responses")[0]), "service_tier": "priority"}),
        lambda: web.json_response({"usage": {"input_tokens": 1, "output_tokens": 1, "inference_geo": "us"}}),
    ],
)
@sync
async def test_usage_beyond_the_reservation_halts_the_campaign(tmp_path, reply):
    async with rigged(tmp_path, lambda _: reply()) as rig:
        assert [((await rig.ask())[0], rig.door.stopped.is_set()) for _ in range(2)] == [(200, True), (403, True)]
    assert rig.door.stop[0] == "usage_overrun" and rig.campaign.state.spending.overrun and rig.charged.nano_usd


@pytest.mark.parametrize("begun", [False, True])
@sync
async def test_only_a_provider_that_never_answers_is_blamed_for_a_wait(tmp_path, monkeypatch, begun):
    monkeypatch.setattr(door, "LAST_REPLY_SECONDS", 0.2)
    monkeypatch.setattr(door, "SILENT_SECONDS", 0.1)
    async with rigged(
        tmp_path, lambda r: stream(r, [b": hello\n\n", asyncio.sleep(9)]) if begun else asyncio.sleep(9)
    ) as rig:
        asking = asyncio.gather(rig.ask(), return_exceptions=True)
        while not rig.requests:
            await asyncio.sleep(0.01)
        assert (await rig.row()).metering.unaccounted == 1 and bool(rig.door.outage) != begun
        await asking


@sync
async def test_an_agent_that_stops_reading_does_not_hold_up_the_usage(tmp_path, monkeypatch):
    monkeypatch.setattr(Socket, "write", lambda *_: asyncio.sleep(99))
    first, *rest = forms("responses")[1]
    async with rigged(tmp_path, lambda request: stream(request, [first, asyncio.sleep(0.1), *rest])) as rig:
        asking = asyncio.gather(rig.ask(), return_exceptions=True)
        while not rig.events("request_settled"):
            await asyncio.sleep(0.01)
        assert (await rig.row()).tokens == 120
        await asking


@sync
async def test_only_our_own_encrypted_reasoning_is_cheap_to_send_back(tmp_path):
    async with rigged(tmp_path, lambda _: ok()) as rig:
        thought = json.loads((await rig.ask())[1])["output"][0]
        for items in ([thought], [thought] * 3, [thought | {"encrypted_content": "foreign"}]):
            await rig.ask(input=items)
    bare, once, thrice, foreign = (event["input_tokens"] for event in rig.events("request_reserved"))
    assert USAGE.output < once - bare < 200 and thrice - once > 2 * USAGE.output and foreign == 500_000


@pytest.mark.parametrize("mark", ["header", "id"])
@sync
async def test_one_scripted_reply_makes_a_trial_not_live_and_drift_shows(tmp_path, mark):
    body = forms("responses", model="m-2027")[0]
    marked = (
        web.Response(body=body.replace(b"id-", b"scripted-"))
        if mark == "id"
        else web.Response(body=body, headers={"x-trialyard-scripted": "1"})
    )
    async with rigged(tmp_path, in_turn(ok(), marked, ok())) as rig:
        for _ in range(3):
            await rig.ask()
        row = await rig.row()
    assert (row.live, row.token_source, row.metering.model_drift) == (False, "scripted", True)


@sync
async def test_azure_style_settings_and_only_known_headers_reach_the_provider(tmp_path):
    table = {"auth_header": "API-Key", "headers": {"X-Title": "pilot"}, "query": {"api-version": "preview"}}
    async with rigged(tmp_path, lambda _: ok(), provider=table) as rig:
        await rig.ask(
            path="/v1/responses?model=dearer",
            headers={"openai-project": "theirs", "anthropic-beta": "x, context-1m-2025-08-07"},
        )
    (request,) = rig.requests
    assert dict(request.url.query) == {"api-version": "preview"}
    wanted = ("api-key", "x-title", "anthropic-beta", "authorization", "openai-project")
    assert [request.headers.get(name) for name in wanted] == [KEY, "pilot", "x", None, None]


@sync
async def test_a_proxy_with_a_password(tmp_path):
    def through(url):
        return {"proxy": url, "base_url": "http://127.0.0.1:9/v1"}

    async with rigged(tmp_path, lambda _: ok(), provider=through, access={"proxy_auth": "user:made-up"}) as rig:
        assert (await rig.ask())[0] == 200
    assert rig.requests[0].url.port == 9 and rig.requests[0].headers["proxy-authorization"] == "Basic dXNlcjptYWRlLXVw"


@pytest.fixture
def tls(tmp_path):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    return tls


@sync
async def test_a_proxy_tunnels_tls_and_each_end_sees_only_its_own_secret(tmp_path, tls):
    async def pipe(reader, writer):
        while data := await reader.read(1 << 16):
            heard.extend(data)
            writer.write(data)

    async def tunnel(reader, writer):
        heard.extend(head := await reader.readuntil(b"\r\n\r\n"))
        far = await asyncio.open_connection("127.0.0.1", int(head.split()[1].split(b":")[1]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far[1]), pipe(far[0], writer), return_exceptions=True)

    heard, proxy = bytearray(), await asyncio.start_server(tunnel, "127.0.0.1", 0)
    table = {"proxy": f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"}
    access = {"ca_bundle": (tmp_path / "cert").read_text(), "proxy_auth": "user:made-up"}
    async with rigged(tmp_path, lambda _: ok(), provider=table, access=access, tls=tls) as rig:
        assert (await rig.ask())[0] == 200
    proxy.close()
    assert b"dXNlcjptYWRlLXVw" in heard and KEY.encode() not in heard
    assert "proxy-authorization" not in rig.requests[0].headers


@pytest.mark.parametrize("trusted", [True, False])
@sync
async def test_tls_is_verified_against_the_ca_bundle(tmp_path, monkeypatch, tls, trusted):
    monkeypatch.setattr(call, "RETRIES", 0)
    access = {"ca_bundle": (tmp_path / "cert").read_text() if trusted else None}
    async with rigged(tmp_path, lambda _: ok(), access=access, tls=tls) as rig:
        assert ((await rig.ask())[0], rig.charged.requests) == ((200, 1) if trusted else (502, 0))
        assert trusted or "ca_bundle" in rig.door.outage


@sync
async def test_an_error_of_our_own_stops_the_trial_and_is_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(door, "screen", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        async with rigged(tmp_path, None) as rig:
            await asyncio.gather(rig.ask(), rig.door.stopped.wait(), return_exceptions=True)
    assert rig.door.stop[0] == "controller_error"
