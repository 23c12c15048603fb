"""One trial's way to its provider: its token, its requests and their accounts."""

import asyncio
import json
import secrets
import time
from collections.abc import Mapping
from functools import partial
from itertools import count
from typing import Protocol

from orchestrator.gateway.call import Call
from orchestrator.gateway.dialects import DIALECTS
from orchestrator.gateway.doorway import PORT, Listener
from orchestrator.gateway.purse import Purse, Stop
from orchestrator.gateway.screening import Denied, Screened, Terms, screen
from orchestrator.gateway.upstream import Upstream
from orchestrator.gateway.wire import Exchange, serve
from orchestrator.journal.events import Event, RequestDenied, RequestReserved, RequestSettled
from orchestrator.plan.prices import Price
from orchestrator.remote.connections import Connections

AT_ONCE = 16  # which bounds the memory that one trial's requests can take
JOURNALED_DENIALS = 20
LARGE_BODY = 1 << 18
LAST_REPLY_SECONDS = 5
SILENT_SECONDS = 60


class Books(Protocol):
    def record(self, event: Event) -> None: ...
    async def sync(self) -> None: ...
    async def append(self, trial_id: str, artifact: str, data: bytes) -> None: ...


class Door:
    def __init__(
        self, trial_id: str, prices: Mapping[str, Price], upstream: Upstream, purse: Purse, books: Books
    ) -> None:
        self._trial_id, self._upstream, self._purse, self._books = trial_id, upstream, purse, books
        self._terms = Terms(upstream.provider, prices, purse.budget.max_output_tokens, self._unseal)
        self.api, self.token = upstream.provider.api, f"sk-trial-{secrets.token_hex(24)}"
        self.stop: tuple[str, str] | None = None  # a cause and its detail
        self.stopped = asyncio.Event()
        self.outage: str | None = None  # if the provider failed the last request that it finished with
        self.remark: str | None = None  # the last thing that was denied or went wrong
        self._answered = False
        self._requests = self._denials = 0
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._connections = Connections(partial(self._halt, Stop("controller_error", "the gateway failed")))
        self._calls: dict[Call, asyncio.Future[None]] = {}  # under way, each with the promise of its settlement
        self._sealed: dict[int, int] = {}  # the most tokens in each piece of encrypted reasoning, by its hash

    def attach(self, link: Listener) -> None:
        link.listen(PORT, partial(self._connections.accept, partial(serve, self._handle)))

    @property
    def env(self) -> dict[str, str]:
        """The variables that point an agent here."""
        base = f"http://127.0.0.1:{PORT}" + "/v1" * (self.api == "openai")
        return {f"{self.api.upper()}_BASE_URL": base, f"{self.api.upper()}_API_KEY": self.token}

    def shut(self) -> None:
        """The token dies: nothing more is sent."""
        self._connections.accepting = False

    async def close(self) -> None:
        """Replies under way get a moment to bring their usage."""
        self.shut()
        try:
            if self._calls:
                await asyncio.wait(self._calls.values(), timeout=LAST_REPLY_SECONDS)
            waited = max((time.monotonic() - call.began for call in self._calls), default=0)
            if waited > SILENT_SECONDS and not self._answered and not any(call.reply for call in self._calls):
                self.outage = "the provider answered no request of this trial"
        finally:
            await self._connections.close()

    def _halt(self, stop: Stop) -> None:
        self.stop = self.stop or (stop.cause, str(stop))
        self.stopped.set()

    def _unseal(self, part: str) -> int | None:
        live = (call.most_tokens() for call in list(self._calls) if part in call.reading.sealed)
        return next(live, None) or self._sealed.get(hash(part))

    async def _handle(self, exchange: Exchange) -> None:
        try:
            async with self._turns:
                await self._forward(await self._screen(exchange), exchange)
                await exchange.drain()
        except (Denied, Stop) as refusal:
            if isinstance(refusal, Stop):
                self._halt(refusal)
            self._denials += 1
            self.remark = f"the gateway denied a request: {ascii(str(refusal))[1:-1]}"
            if self._denials <= JOURNALED_DENIALS:
                self._books.record(RequestDenied(trial_id=self._trial_id, reason=self.remark))
            apologise(exchange, getattr(refusal, "status", 403), self.remark)

    async def _screen(self, exchange: Exchange) -> Screened:
        given = (exchange.headers.get("authorization", "").partition(" ")[2], exchange.headers.get("x-api-key", ""))
        if not any(secrets.compare_digest(each.encode(), self.token.encode()) for each in given):
            raise Denied("this is not the trial's own token", 401)
        allowed = {f"/v1{dialect.path}": dialect for dialect in DIALECTS if dialect.api == self.api}
        if exchange.method != "POST" or exchange.path not in allowed:
            raise Denied(f"only POST {' and '.join(allowed)} can be used, and not {exchange.path:.80}")
        arguments = allowed[exchange.path], (body := await exchange.body()), self._terms, not self._requests
        return await asyncio.to_thread(screen, *arguments) if len(body) > LARGE_BODY else screen(*arguments)

    async def _forward(self, request: Screened, exchange: Exchange) -> None:
        for retries in count():
            call = Call(self._upstream, request, exchange, retries)
            if not (reserved := await self._reserve(request)):
                return
            self._calls[call] = asyncio.get_running_loop().create_future()
            try:
                await self._books.sync()
                await call.run()
            finally:
                settled = await self._settle(reserved, call)
            if settled.retry_seconds is None:
                if not call.conclude():
                    apologise(exchange, 502, str(settled.problem))
                return
            await asyncio.sleep(settled.retry_seconds)

    async def _reserve(self, request: Screened) -> RequestReserved | None:
        """Nothing is awaited between finding room and taking it."""
        while self._connections.accepting:
            if self.stop:
                raise Stop(*self.stop)
            reserved = RequestReserved(
                trial_id=self._trial_id,
                request=self._requests + 1,
                model=request.model,
                input_tokens=request.input_tokens,
                output_tokens=request.output_tokens,
                nano_usd=request.nano_usd,
                settings=request.settings,
            )
            why = f" (it reserves the whole context window, for {request.unbounded})" if request.unbounded else ""
            if self._purse.has_room(self._trial_id, reserved.amount, why):
                self._requests += 1
                self._books.record(reserved)
                return reserved
            await self._purse.change()
        return None

    async def _settle(self, reserved: RequestReserved, call: Call) -> RequestSettled:
        fields = call.settlement(self._terms.prices[reserved.model])
        settled = RequestSettled(trial_id=self._trial_id, request=reserved.request, **fields)
        self._sealed |= dict.fromkeys(map(hash, call.reading.sealed), call.most_tokens())
        self._calls.pop(call).set_result(None)
        self._books.record(settled)
        self._purse.notify()
        self._answered |= call.reply is not None
        self.remark = settled.problem or self.remark
        if call.done:
            self.outage = settled.problem if settled.outage else None
        if settled.overrun:
            self.stop = None  # graver than any other reason
            self._halt(Stop("usage_overrun", settled.overrun))
            await self._books.sync()
        raw = {
            "request": reserved.request,
            "status": settled.status,
            "body": b"".join(call.raw).decode(errors="replace"),
        }
        await self._books.append(self._trial_id, "provider.jsonl", json.dumps(raw).encode() + b"\n")
        return settled


def apologise(exchange: Exchange, status: int, message: str) -> None:
    """In a shape that both makers' clients read. Of all statuses, a 403 best stops them from trying again."""
    body = {"type": "error", "error": {"type": "trialyard_gateway", "message": message}}
    headers = {"content-type": "application/json", "x-should-retry": "false"}
    exchange.reply(status, headers, json.dumps(body).encode())
