"""Errors that users see. Each message names the cause and, where there is one, the remedy."""


class Refusal(Exception):
    """Invalid input, or a command that must not go ahead. The command exits 2."""


class JournalError(Refusal):
    """The journal is damaged, contradicts itself or cannot be written."""


class EngineError(Refusal):
    """The Docker Engine is missing, refused a call or did not answer in time."""


class StreamLost(Exception):
    """The stream to a container ended before its work did."""


class ProcessFailed(Exception):
    """One of our own programs failed inside a container."""

    def __init__(self, what: str, status: int, stderr: bytes) -> None:
        ending = f"was killed by signal {-status}" if status < 0 else f"exited {status}"
        super().__init__(f"{what} {ending}: {stderr.decode(errors='replace').strip()[-2000:]}")
        self.status = status
