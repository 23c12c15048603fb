"""Locks on folders, which the kernel releases when their holder dies, and which leave no file behind."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from orchestrator.errors import Refusal


@contextmanager
def opened(folder: Path) -> Iterator[int]:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def has_controller(folder: Path) -> bool:
    with opened(folder) as fd:
        return not try_lock(fd, fcntl.LOCK_SH)


@contextmanager
def campaign_lock(folder: Path) -> Iterator[None]:
    with opened(folder) as fd:
        for _ in range(10):  # `has_controller` holds it for an instant
            if try_lock(fd, fcntl.LOCK_EX):
                yield
                return
            time.sleep(0.02)
    raise Refusal(f"another controller is working on {folder}; wait for it to end, or stop it")


@contextmanager
def measurement_lock(
    path: Path, exclusive: bool, step: Callable[[str], AbstractContextManager[object]]
) -> Iterator[float]:
    """Waits for its turn on the Engine, and gives the seconds that it waited."""
    with suppress(FileExistsError):
        path.mkdir()
        path.chmod(0o755)  # for other users, whatever the umask
    mode, began = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH, time.monotonic()
    with opened(path) as fd:
        if not try_lock(fd, mode):
            with step(f"Waiting for another campaign to leave the Engine (lock {path})"):
                fcntl.flock(fd, mode)
        yield round(time.monotonic() - began, 3)
