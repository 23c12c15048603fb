"""The subject's real server, in a container that has no network and a volume of its own."""

import asyncio
import secrets
import shlex
from contextlib import closing, suppress

import h11

from oracles.records import PORT, REMOTE
from orchestrator.errors import ProcessFailed, StreamLost
from orchestrator.plan.plan import FrozenSubject
from orchestrator.remote.peer import Peer
from orchestrator.remote.protocols import PROTOCOLS
from orchestrator.sandbox.container import Container

MAX_LISTING = 8 << 20
POLL_SECONDS = 0.003


class Server:
    def __init__(self, container: Container, name: str, subject: FrozenSubject) -> None:
        self.container, self.protocol, self._subject = container, PROTOCOLS[name], subject
        self.token = f"vcs-trial-{secrets.token_hex(24)}"
        self.crashes = 0
        self._reviving = asyncio.Lock()

    @property
    def login(self) -> str:
        """A line of shell that stores the credential where the VCS looks for it."""
        return shlex.join(["vcs_login", REMOTE, self.token])

    async def start(self) -> dict[str, str]:
        """Returns once it answers, with its branches."""
        self._process = self.container.run("the server", self._subject.serve, {"OAK_SERVE_TOKEN": self.token})
        self._log = asyncio.ensure_future(self._process.stdio.tail(0))
        while self._process.stdio.channel.status is None:
            with suppress(ConnectionRefusedError):
                return await self.heads()
            await asyncio.sleep(POLL_SECONDS)
        await self._process.result()
        raise ProcessFailed("the server", 1, b"it ended at once")

    async def revive(self) -> None:
        """As a service would be, so that an agent is not left without one. Its memory limit can end it."""
        async with self._reviving:
            if self._process.stdio.channel.status is not None:
                self.crashes += 1
                await self.restart()

    async def restart(self) -> dict[str, str]:
        """Killed, so that the new process knows only what the old one had stored."""
        self.container.link.open(b"kill").close()
        await self._process.stdio.status()
        await self._log
        self._process.close()
        return await self.start()

    def connect(self) -> Peer:
        return Peer(self.container.link.open(b"connect", b"%d" % PORT), h11.CLIENT)

    async def heads(self) -> dict[str, str]:
        """The branches that it serves, and none if its answer is not a listing."""
        server = self.connect()
        headers = [("host", f"127.0.0.1:{PORT}"), ("authorization", f"Bearer {self.token}")]
        with closing(server.stream):
            try:
                await server.send(h11.Request(method="GET", target=self.protocol.listing, headers=headers))
                await server.response()
                return self.protocol.heads(await server.opening(MAX_LISTING))
            except (h11.ProtocolError, StreamLost, ValueError, LookupError, TypeError) as error:
                if self.container.link.lost:
                    raise StreamLost(self.container.link.lost) from error
                if server.stream.channel.closed:
                    raise ConnectionRefusedError from error
                return {}
