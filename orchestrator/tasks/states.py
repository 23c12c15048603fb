"""Puts a stored workspace into a container."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from oracles.records import WORKSPACE, Omissions
from orchestrator.errors import StreamLost
from orchestrator.journal.blobs import StoredState
from orchestrator.sandbox.container import Container
from orchestrator.sandbox.policy import BIN

NOTHING = StoredState(parts=[], omitted=Omissions(0, ()))


class Store(Protocol):
    async def fetch(self, digest: str) -> bytes: ...
    async def store(self, data: bytes) -> str: ...


async def load_state(store: Store, digest: str) -> StoredState:
    return StoredState.model_validate_json(await store.fetch(digest))


async def restore(container: Container, store: Store, state: StoredState, then: str, env: Mapping[str, str]) -> None:
    """Unpack a state into the container's workspace, and run a line of shell after it."""
    script = f"{BIN}/tar -xpf - -C {WORKSPACE} --ignore-zeros --warning=none\n" * bool(state.parts) + then
    process = container.run("restoring the workspace", [f"{BIN}/sh", "-ec", script], env)
    with suppress(StreamLost):  # the result says why
        for part in state.parts:
            await process.stdio.write(await store.fetch(part))
    await process.result()
