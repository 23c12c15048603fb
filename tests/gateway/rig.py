"""A real door, journal and HTTP client on loopback, before a provider that the test writes. No containers."""

import asyncio
import functools
import inspect
import json
from contextlib import AsyncExitStack, asynccontextmanager, closing
from types import SimpleNamespace

import aiohttp
from aiohttp import web

from orchestrator.campaign.ledger import Ledger
from orchestrator.errors import StreamLost
from orchestrator.gateway.service import Gateway
from orchestrator.gateway.upstream import Access
from orchestrator.plan.prices import Amount, Price, Rates, Usage
from orchestrator.scripted import replies
from orchestrator.scripted.script import Move
from tests.unit.helpers import json_lines, make_plan, open_campaign

KEY = "sk-made/up-0123456789"
RATES = Rates(above=0, input=2, output=10, cache_read=0.5, cache_write=2.5, cache_write_long=4)
PRICE = Price(tiers=[RATES], context_tokens=500_000)
USAGE = Usage(input=100, output=20, cache_read=40, cache_write=10, reasoning=5)
PATHS = {"messages": "/v1/messages", "responses": "/v1/responses", "chat": "/v1/chat/completions"}


def sync(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 30))

    return run


def forms(api, usage=USAGE, model="m-2026"):
    """A reply as one body and as events, with nothing to say that it is scripted."""
    whole, events = replies.WRITERS[api](model, Move(1, "bash", {"command": "ls"}), usage)
    body, *frames = (
        each.replace(b"scripted-", b"id-") for each in (json.dumps(whole).encode(), *replies.frames(events))
    )
    return body, frames


def ok(api="responses", **options):
    return web.Response(body=forms(api, **options)[0], content_type="application/json")


async def stream(request, frames, cut=False):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for frame in frames:
        await (response.write(frame) if isinstance(frame, bytes) else frame)
    if cut:
        request.transport.close()
    return response


class Socket:
    """Stands in for a channel of a trial's stream."""

    def __init__(self, reader, writer):
        self.reader, self.writer, self.close = reader, writer, writer.close

    async def read(self):
        try:
            return await self.reader.read(1 << 18)
        except OSError as error:
            raise StreamLost from error

    async def write(self, data):
        self.writer.write(data)


class Rig:
    def __init__(self):
        self.requests = []

    async def post(self, api="responses", path=None, token=None, headers=None, method="POST", data=None, **body):
        headers = {"authorization": f"Bearer {token or self.door.token}", **(headers or {})}
        data = data or json.dumps({"model": "m", **body})
        return await self.client.request(method, self.url + (path or PATHS[api]), data=data, headers=headers)

    async def ask(self, *args, **options):
        async with await self.post(*args, **options) as reply:
            return reply.status, await reply.read()

    def events(self, kind):
        return [event for event in json_lines(self.campaign.folder / "events.jsonl") if event["event"] == kind]

    async def row(self):
        await self.door.close()
        await self.ledger.finish(self.attempt, {"cause": "no_change"})
        return self.attempt.row

    @property
    def charged(self):
        return self.campaign.state.spending.campaign.charged


@asynccontextmanager
async def rigged(folder, answer, api="responses", budget=None, provider=None, access=None, tls=None):
    rig, loop = Rig(), asyncio.get_running_loop()

    async def handle(request):
        rig.requests.append(
            SimpleNamespace(url=request.url, headers=request.headers, body=json.loads(await request.content.read()))
        )
        return await reply if inspect.isawaitable(reply := answer(request)) else reply

    upstream = await loop.create_server(web.Server(handle), "127.0.0.1", 0, ssl=tls)
    rig.provider_url = f"http{'s' * bool(tls)}://127.0.0.1:{upstream.sockets[0].getsockname()[1]}"
    table = {
        "api": "anthropic" if api == "messages" else "openai",
        "base_url": f"{rig.provider_url}/v1",
        "key_env": "KEY",
    }
    table |= provider(rig.provider_url) if callable(provider) else provider or {}
    agent = {"kind": "command", "command": ["true"], "provider": "p", "model": "m"}
    plan = make_plan(agents=[agent], providers={"p": table}, budget={"max_output_tokens": 1000, **(budget or {})})
    rig.campaign = open_campaign(folder, plan.model_copy(update={"prices": {"p/m": PRICE}}))
    rig.attempt = next(iter(rig.campaign.state.attempts.values()))
    with closing(Ledger(rig.campaign, lambda _: None)) as rig.ledger:
        reach = {"p": Access(plan.manifest.providers["p"], KEY, **(access or {}))}
        gateway = Gateway(rig.campaign.state, rig.ledger, reach, {"command": Amount(1)})
        with gateway.door(rig.attempt.trial) as rig.door:
            await rig.ledger.start(rig.attempt)
            link = SimpleNamespace(listen=lambda _, accept: setattr(link, "accept", accept))
            rig.door.attach(link)
            front = await asyncio.start_server(lambda *ends: link.accept(Socket(*ends)), "127.0.0.1", 0)
            rig.url = f"http://127.0.0.1:{front.sockets[0].getsockname()[1]}"
            async with AsyncExitStack() as stack:
                stack.callback(upstream.close)
                stack.callback(front.close)
                stack.push_async_callback(gateway.close)
                stack.push_async_callback(rig.door.close)
                async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as rig.client:
                    yield rig
