"""One try at one request: sends it, passes the reply on, and says what it came to."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from orchestrator.gateway.readings import SCRIPTED_HEADER, Reading
from orchestrator.gateway.screening import Screened
from orchestrator.gateway.upstream import Broken, Reply, TooLong, Upstream
from orchestrator.gateway.wire import Exchange
from orchestrator.plan.prices import OWN_RATES, Price

RETRIES = 4
LONGEST_WAIT_SECONDS = 60
BLAMES_THE_REQUEST = (400, 409, 413, 414, 415, 422, 431)
MAY_HAVE_RUN = (504, 524)  # something in between gave up waiting for the model
# What providers say with a 400 about the account, and not about the request.
ACCOUNTS_FAULT = re.compile(
    "Your credit balance is too low|You have reached your specified|"
    "Your organization must be verified|This organization has been disabled"
)
# What providers say of a request, under statuses that otherwise mean the account or the service.
AGENTS_FAULT = re.compile("^Request too large|was flagged|requires moderation|support image input")
AGENTS_ERRORS = re.compile("invalid_request|invalid_prompt|invalid_image|context_length|policy|content_filter")
ADVICE = {
    401: " (check the key in {})",
    403: " (check what the key in {} may use)",
    404: " (check base_url, and the model's name)",
    **dict.fromkeys((301, 302, 307, 308, 405), " (check base_url)"),
}


class Call:
    def __init__(self, upstream: Upstream, request: Screened, exchange: Exchange, retries: int) -> None:
        self._upstream, self.request, self._exchange, self._retries = upstream, request, exchange, retries
        self.reading = Reading(request.dialect)
        self.raw: list[bytes] = []
        self.reply: Reply | None = None
        self.broken: Broken | None = None
        self.sent = self.done = False
        self.began = time.monotonic()

    async def run(self) -> None:
        """An agent that hangs up or stops reading does not end this: the usage comes last."""
        exchange, request = self._exchange, self.request
        self.sent = True
        try:
            async with self._upstream.post(request.dialect, request.body, exchange.headers, exchange.query) as reply:
                self.reply = reply
                async for pieces in reply.pieces():
                    begun = bool(self.raw)
                    self.raw += pieces
                    if not reply.streamed:
                        self.reading.take(pieces[0], whole=True)
                        continue
                    kept = [piece for piece in pieces if not (self.reading.event(piece) and request.hide_usage)]
                    if not begun:
                        exchange.begin(200, {"content-type": "text/event-stream"})
                    exchange.send(b"".join(kept))
        except Broken as error:
            self.broken, self.sent = error, error.sent
        self.done = True

    @property
    def streaming(self) -> bool:
        """The agent has had its first byte."""
        return bool(self.reply and self.reply.streamed and self.raw)

    def most_tokens(self) -> int:
        usage = self.reading.usage
        return usage.output if usage else self.request.output_tokens

    def trouble(self) -> tuple[str | None, bool]:
        """What went wrong, and whether that is an outage."""
        reading, status = self.reading, self.reply and self.reply.status
        error = reading.error or {}
        message = ascii(error.get("message") or b"".join(self.raw[:1])[:300].decode("latin-1"))[1:-1][:500]
        if status and status != 200:
            blamed = status in BLAMES_THE_REQUEST
            outage = bool(ACCOUNTS_FAULT.match(message)) if blamed else not AGENTS_FAULT.search(message)
            advice = ADVICE.get(status, "").format(self._upstream.provider.key_env) if outage else ""
            return f"the provider answered {status}: {message}{advice}", outage
        if reading.error:
            kind = f"{error.get('type')}{error.get('code')}"
            return f"the provider reported: {message}", not AGENTS_ERRORS.search(kind)
        if reading.ended:
            return None, False
        if not self.done:
            return "the trial ended before the reply did", False
        if self.reply and self.reply.header("content-type").startswith("text/html"):
            return "the provider answered with a web page (check base_url)", True
        return str(self.broken or "the provider's reply was cut short or malformed"), True

    def retry_seconds(self) -> float | None:
        reply, backoff = self.reply, 0.5 * 2.0**self._retries
        if not self.done or self.streaming or self._retries >= RETRIES or isinstance(self.broken, TooLong):
            return None
        if reply is None or reply.status == 200:
            return backoff if self.broken else None
        passing = reply.status == 429 or reply.status >= 500
        unpaid = (self.reading.error or {}).get("code") == "insufficient_quota"
        if not passing or unpaid or reply.header("x-should-retry") == "false":
            return None
        wait = max(backoff, asked_to_wait(reply.header("retry-after")))
        return wait if wait <= LONGEST_WAIT_SECONDS else None

    def settlement(self, price: Price) -> dict[str, Any]:
        reading, request, reply = self.reading, self.request, self.reply
        usage, (problem, outage) = reading.usage, self.trouble()
        refused = reply and reply.status >= 300 and reply.status not in MAY_HAVE_RUN
        cost, overrun = usage and price.cost(usage), None
        surcharge = reading.surcharge or ("US-only" if reading.in_us and price.source != OWN_RATES else None)
        if usage and (usage.input > request.input_tokens or usage.output > request.output_tokens):
            overrun = (
                f"a request used {usage.input} input and {usage.output} output tokens, against "
                f"{request.input_tokens} and {request.output_tokens} reserved"
            )
        elif cost and cost > (request.nano_usd or 0):
            overrun = "a request cost more than was reserved for it"
        elif surcharge and price.tiers:
            overrun = f"a request was served at the {surcharge} tier, which the plan has no price for"
        return {
            "result": "measured" if usage else "refused" if refused else "unknown" if self.sent else "unsent",
            "status": reply and reply.status,
            "usage": usage,
            "nano_usd": None if surcharge else cost,
            "model": reading.model,
            "tool_calls": len(reading.calls),
            "scripted": reading.scripted or bool(reply and reply.header(SCRIPTED_HEADER)),
            "problem": problem,
            "outage": outage,
            "retry_seconds": self.retry_seconds(),
            "overrun": overrun,
        }

    def conclude(self) -> bool:
        """Gives the agent the end of the reply. False if there is no reply to give."""
        reply = self.reply
        if self.streaming:
            if not self.broken:
                self._exchange.end()
        elif reply and not self.broken and (reply.status == 200 or 400 <= reply.status < 600):
            wait = round(asked_to_wait(reply.header("retry-after")))
            headers = {"content-type": "application/json", **({"retry-after": str(wait)} if wait else {})}
            self._exchange.reply(reply.status, headers, b"".join(self.raw))
        else:
            return False
        return True


def asked_to_wait(retry_after: str) -> float:
    if re.fullmatch(r"\d{1,9}(\.\d+)?", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0
