"""Runs steps side by side, where one's error must not leave the others running unseen."""

import asyncio
from collections.abc import Awaitable, Iterable


async def together(steps: Iterable[Awaitable[None]]) -> None:
    """Waits for them all, and then raises the first one's error."""
    for error in filter(None, await asyncio.gather(*steps, return_exceptions=True)):
        raise error
