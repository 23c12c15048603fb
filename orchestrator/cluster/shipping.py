"""Exports the images that nodes lack from the controller's Engine, once for all nodes that lack the same."""

import asyncio
from pathlib import Path

from orchestrator.plan.records import digest
from orchestrator.sandbox import transfer
from orchestrator.sandbox.engine import Engine

PIECE_BYTES = 4 << 20


class Archives:
    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine, self._folder = engine, folder
        self._exports: dict[Path, asyncio.Task[None]] = {}

    async def piece(self, images: tuple[str, ...], offset: int) -> bytes:
        path = self._folder / digest(images)
        if path not in self._exports:
            self._exports[path] = asyncio.create_task(asyncio.to_thread(transfer.save, self._engine, images, path))
        await self._exports[path]
        with path.open("rb") as file:
            file.seek(offset)
            return await asyncio.to_thread(file.read, PIECE_BYTES)
