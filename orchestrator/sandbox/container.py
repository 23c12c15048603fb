"""One container's life, and the processes that its supervisor runs."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from docker.errors import NotFound

from images import framing
from orchestrator.errors import EngineError, ProcessFailed
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.link import Link, Stream
from orchestrator.sandbox.policy import Role

EXIT_GRACE_SECONDS = 2


@dataclass(frozen=True)
class Ending:
    exit_code: int
    oom_killed: bool  # true even if only a child was killed

    @property
    def voluntary(self) -> bool:
        """The supervisor left because it lost the controller, which no agent can bring about."""
        return self.exit_code in (framing.EXIT_STREAM_CLOSED, framing.EXIT_ABANDONED)


class Process:
    """One of our own programs: its diagnostics are gathered, and any status but 0 is an error."""

    def __init__(self, what: str, stdio: Stream, stderr: Stream) -> None:
        self.what, self.stdio = what, stdio
        self._streams = stdio, stderr
        self._stderr = asyncio.ensure_future(stderr.tail(4000))

    async def result(self, most: int = 1 << 20) -> bytes:
        """Close its input, and return the rest of its output once it has succeeded."""
        self.stdio.finish()
        if len(output := await self.stdio.read_up_to(most + 1)) > most:
            raise ProcessFailed(self.what, 1, b"it wrote more than %d bytes" % most)
        if status := await self.stdio.status():
            raise ProcessFailed(self.what, status, await self._stderr)
        self.close()
        return output

    def close(self) -> None:
        for stream in self._streams:
            stream.close()


class Container:
    link: Link

    def __init__(self, engine: Engine, name: str, role: Role, config: dict[str, Any]) -> None:
        self.engine, self.name, self.role = engine, name, role
        self.killed_by_us = False
        self.ending: Ending | None = None
        self._config = config
        self._attachment: Any = None

    async def start(self) -> None:
        api, call = self.engine.api, self.engine.call
        await call("create a container", api.create_container_from_config, self._config, self.name)
        # Attached before it starts: nothing is missed, and it never runs without a controller to lose.
        streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        attachment = await call("attach to a container", api.attach_socket, self.name, streams)
        self.link = Link(attachment._sock if isinstance(attachment, socket.SocketIO) else attachment)  # type: ignore[attr-defined]
        self._attachment = attachment
        await call("start a container", api.start, self.name)

    def spawn(
        self, argv: Sequence[str], directory: str, env: Mapping[str, str], terminal: str = "", aside: bool = False
    ) -> tuple[Stream, Stream]:
        """Standard input and output, and standard error. `terminal` is a size, such as 24x80.

        When a process ends, so do all others, unless it runs `aside`.
        """
        verb = "aside" if aside else "run"
        fields = [verb, directory, terminal, str(len(argv)), *argv, *(f"{k}={v}" for k, v in env.items())]
        stderr = self.link.open(b"stderr")
        return self.link.open(*(field.encode(errors="surrogateescape") for field in fields)), stderr

    def run(self, what: str, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Process:
        return Process(what, *self.spawn(argv, "/", env or {}))

    def disconnect(self) -> None:
        if self._attachment is not None:
            self.link.close()
            self._attachment._response.close()  # the socket closes with its last user
            self._attachment = None

    async def stop(self) -> Ending:
        """Returns only when the Engine has confirmed that nothing in the container is alive."""
        api, call = self.engine.api, self.engine.call
        if self.ending is None:
            self.disconnect()
            exited = asyncio.ensure_future(call("stop a container", api.wait, self.name))
            try:
                if not (await asyncio.wait([exited], timeout=EXIT_GRACE_SECONDS))[0]:
                    self.killed_by_us = True
                    with suppress(EngineError):  # it may just have ended; waiting tells
                        await call("kill a container", api.kill, self.name)
                await exited
            finally:
                exited.cancel()
            state = (await call("inspect a container", api.inspect_container, self.name))["State"]
            if state["Running"]:
                raise EngineError("the Docker Engine reports a stopped container as running")
            self.ending = Ending(state["ExitCode"], state["OOMKilled"])
        return self.ending

    async def remove(self) -> None:
        def remove() -> None:
            with suppress(NotFound):
                self.engine.api.remove_container(self.name, v=True, force=True)

        self.disconnect()
        await self.engine.call("remove a container", remove)
