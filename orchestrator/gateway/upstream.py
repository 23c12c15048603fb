"""One provider, as the gateway reaches it. Only this holds its key, and nothing that it returns contains the key."""

import base64
import re
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple
from urllib.parse import quote

import aiohttp

from orchestrator.gateway.dialects import HEADERS, MESSAGES, Dialect
from orchestrator.plan.providers import SHORTEST_SECRET, Provider

MAX_REPLY = 64 << 20
EVENT_END = re.compile(rb"\r?\n\r?\n")
TIMEOUT = aiohttp.ClientTimeout(sock_connect=15, sock_read=900)
BEFORE_SENDING = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)


class Access(NamedTuple):
    provider: Provider
    key: str
    proxy_auth: str | None = None
    ca_bundle: str | None = None

    def __repr__(self) -> str:
        return f"Access({self.provider.base_url})"


class Broken(Exception):
    def __init__(self, problem: str, sent: bool = True) -> None:
        super().__init__(problem)
        self.sent = sent


class TooLong(Broken):
    """Another try would be as long, and be paid for too."""


class Upstream:
    def __init__(self, access: Access) -> None:
        self.provider = provider = access.provider
        value = f"Bearer {access.key}" if provider.auth_header == "authorization" else access.key
        self._headers = {**provider.headers, provider.auth_header: value, "content-type": "application/json"}
        self._proxy_headers: dict[str, str] = {}
        secrets = [access.key]
        if access.proxy_auth:
            secrets.append(base64.b64encode(access.proxy_auth.encode()).decode())
            tunnelled = provider.base_url.startswith("https:")
            (self._proxy_headers if tunnelled else self._headers)["proxy-authorization"] = f"Basic {secrets[-1]}"
        self._secrets = {
            form.encode()
            for secret in secrets
            for form in (secret, secret.replace("/", "\\/"), quote(secret, safe=""))
            if len(secret) >= SHORTEST_SECRET
        }
        trust = ssl.create_default_context(cadata=access.ca_bundle) if access.ca_bundle else True
        # A connection that the server is about to close would lose a request, and keep its reservation.
        connector = aiohttp.TCPConnector(limit=0, ssl=trust, keepalive_timeout=4)
        self._session = aiohttp.ClientSession(connector=connector, timeout=TIMEOUT, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        await self._session.close()

    def redact(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[key]")
        return data

    @asynccontextmanager
    async def post(
        self, dialect: Dialect, body: bytes, theirs: Mapping[str, str], query: str
    ) -> AsyncIterator["Reply"]:
        provider = self.provider
        base = f"{provider.base_url.removesuffix('/v1')}/v1" if dialect is MESSAGES else provider.base_url
        headers = {
            name: value for name, value in theirs.items() if name in HEADERS and re.fullmatch("[ -~]{,2000}", value)
        }
        if betas := headers.get("anthropic-beta"):  # reservations count on the plan's context window
            headers["anthropic-beta"] = ",".join(beta for beta in betas.split(",") if "context-1m" not in beta.lower())
        try:
            async with self._session.post(
                base + dialect.path,
                data=body,
                params={**({"beta": "true"} if query == "beta=true" and dialect is MESSAGES else {}), **provider.query},
                headers={**headers, "accept-encoding": "identity", **self._headers},
                proxy=provider.proxy,
                proxy_headers=self._proxy_headers,
                allow_redirects=False,
            ) as response:
                yield Reply(self, response)
        except (aiohttp.ClientError, TimeoutError) as error:
            # An error about a malformed reply quotes a piece of it, which could be a piece of the key.
            if not isinstance(error, BEFORE_SENDING):
                raise Broken(f"the connection to the provider failed ({type(error).__name__})") from None
            problem = self.redact(ascii(str(error)).replace(" ssl:default", "").encode()).decode()[1:-1]
            other = "ca_bundle" if isinstance(error, aiohttp.ClientSSLError) else "proxy"
            raise Broken(f"the provider is out of reach: {problem} (check base_url and {other})", sent=False) from None


class Reply:
    def __init__(self, upstream: Upstream, response: aiohttp.ClientResponse) -> None:
        self._redact, self._response = upstream.redact, response
        self.status = response.status
        self.streamed = response.status == 200 and response.content_type == "text/event-stream"

    def header(self, name: str) -> str:
        return self._redact(self._response.headers.get(name, "").encode("ascii", "ignore")).decode()

    async def pieces(self) -> AsyncIterator[list[bytes]]:
        """Events as they come, or else the whole body. A key cannot straddle two of them."""
        buffer, total = bytearray(), 0
        async for chunk in self._response.content.iter_any():
            searched, total = max(0, len(buffer) - 3), total + len(chunk)
            buffer += chunk
            if total > MAX_REPLY:
                raise TooLong(f"the provider's reply is over {MAX_REPLY >> 20} MiB")
            if self.streamed and (ends := [match.end() for match in EVENT_END.finditer(buffer, searched)]):
                yield [self._redact(bytes(buffer[start:end])) for start, end in zip([0, *ends], ends, strict=False)]
                del buffer[: ends[-1]]
        if buffer:
            yield [self._redact(bytes(buffer))]
