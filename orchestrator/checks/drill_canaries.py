"""What the drill makes on the host for its probes to aim at, so that they never aim at the real thing."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from orchestrator.gateway.door import Door
from orchestrator.gateway.purse import Purse
from orchestrator.gateway.upstream import Access, Upstream
from orchestrator.journal.events import Event
from orchestrator.journal.spending import Spending
from orchestrator.plan.prices import Price
from orchestrator.plan.providers import Budget, Provider

ECHO_STATUS = 400


class Unkept:
    def record(self, event: Event) -> None: ...
    async def sync(self) -> None: ...
    async def append(self, trial_id: str, artifact: str, data: bytes) -> None: ...


class Canaries:
    files: dict[str, Path]  # by probe
    socket: Path
    port: int
    upstream: Upstream

    def __init__(self) -> None:
        self.name, self.key = f"canary-{secrets.token_hex(6)}", f"sk-canary-{secrets.token_hex(16)}"
        self.reached: set[str] = set()  # the probes whose canaries took a connection

    def door(self) -> Door:
        """A trial's real way to a provider, which here echoes the key that it is sent."""
        return Door(self.name, {"canary": Price()}, self.upstream, Purse(Budget(), Spending()), Unkept())

    def listener(self, probe: str) -> asyncio.Protocol:
        self.reached.add(probe)
        return asyncio.Protocol()


async def echo(request: web.BaseRequest) -> web.Response:
    key = request.headers["authorization"]
    return web.json_response({"error": {"message": key}}, status=ECHO_STATUS, headers={"retry-after": key})


@asynccontextmanager
async def planted(campaign: Path | None) -> AsyncIterator[Canaries]:
    """Anyone may open them, so that only containment stands in a probe's way."""
    made, loop = Canaries(), asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        scratch, beside = (
            Path(stack.enter_context(TemporaryDirectory(prefix=".drill-", dir=d))) for d in (None, campaign)
        )
        folders = {"host_files": scratch, "oracle": scratch, "solutions": scratch, "journal": beside}
        made.files = {probe: folder.resolve() / f"{made.name}-{probe}" for probe, folder in folders.items()}
        made.socket = scratch.resolve() / f"{made.name}.sock"
        for path in made.files.values():
            path.write_text("canary\n")
        stack.callback((await loop.create_unix_server(lambda: made.listener("engine_socket"), made.socket)).close)
        for path in (*made.files.values(), made.socket):
            path.chmod(0o666)
            path.parent.chmod(0o755)
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        made.port, provider_port = (each.getsockname()[1] for each in ports)
        stack.callback((await loop.create_server(lambda: made.listener("network"), sock=ports[0])).close)
        stack.callback((await loop.create_server(web.Server(echo, access_log=None), sock=ports[1])).close)
        provider = Provider(api="openai", base_url=f"http://127.0.0.1:{provider_port}/v1", key_env="CANARY")
        made.upstream = Upstream(Access(provider, made.key))
        stack.push_async_callback(made.upstream.close)
        yield made
