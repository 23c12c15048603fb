"""Runs a batch of jobs, a few at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


async def in_turns(work: Callable[[Job], Awaitable[Result]], jobs: Iterable[Job], at_once: int) -> list[Result]:
    """Results are in the jobs' order. The first error cancels the rest, and is raised as it is."""
    turns = asyncio.Semaphore(at_once)

    async def take_turn(job: Job) -> Result:
        async with turns:
            return await work(job)

    try:
        async with asyncio.TaskGroup() as group:
            running = [group.create_task(take_turn(job)) for job in jobs]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in running]
