"""What is kept and counted of an agent's output and VCS calls, over each container that it works in."""

from collections.abc import Awaitable, Callable
from typing import Any

from orchestrator.agents import Cli
from orchestrator.trial import calls
from orchestrator.trial.output import Capture


class Takings:
    def __init__(self, keep: Callable[[str, bytes], Awaitable[None]], core: list[str], cli: Cli | None) -> None:
        self._keep, self._core, self._cli = keep, core, cli
        self._captures: list[Capture] = []
        self._log = b""

    async def add(self, stdout: Capture, stderr: Capture, log: bytes) -> dict[str, Any]:
        """The row's fields, so far."""
        self._captures += stdout, stderr
        self._log += log
        await self._keep("vcs-calls", log.replace(b"\x1f", b" ").replace(b"\n", b"\\n").replace(b"\0", b"\n"))
        fields: dict[str, Any] = {
            "output_bytes": sum(capture.total for capture in self._captures),
            "output_truncated": any(capture.truncated for capture in self._captures),
            "vcs_calls": calls.tally(self._log, self._core, self._cli.own_calls if self._cli else ()),
        }
        if self._cli:
            totals = [self._cli.reported_tokens(capture.last) for capture in self._captures[::2]]
            fields["cli_tokens"] = None if None in totals else sum(filter(None, totals))
        return fields
