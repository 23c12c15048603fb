"""Brings a local fault on the processes of the VCS that are running, and lifts it when they have ended."""

import os
import signal
import time

WORKSPACE = "/workspace"
MOST_SECONDS = 60


def runs(pid: str) -> bool:
    try:
        return os.readlink(f"/proc/{pid}/exe").startswith(("/opt/trialyard/git/", "/opt/trialyard/oak/"))
    except OSError:
        return False


def fill_disk() -> None:
    """With a file that has no name, and so goes when this process does."""
    disk = os.statvfs(WORKSPACE)
    if room := disk.f_bavail * disk.f_frsize:
        os.posix_fallocate(os.open(WORKSPACE, os.O_TMPFILE | os.O_WRONLY), 0, room)


def set_modes(modes: dict[str, int], mask: int) -> None:
    for path, mode in modes.items():
        try:
            os.chmod(path, mode & mask)
        except OSError:
            pass


def main(fault: str) -> None:
    if not (victims := [pid for pid in os.listdir("/proc") if pid.isdigit() and runs(pid)]):
        return
    modes = {}
    if fault == "local_interruption":
        for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none lives to clean up after another
            for pid in filter(runs, victims):
                os.kill(int(pid), number)
    elif fault == "disk_full":
        fill_disk()
    else:
        modes = {folder: os.stat(folder).st_mode for folder, _, _ in os.walk(WORKSPACE)}
        set_modes(modes, 0o7555)
    try:
        os.write(1, b"in force\n")
        deadline = time.monotonic() + MOST_SECONDS
        while any(map(runs, victims)) and time.monotonic() < deadline:
            time.sleep(0.001)
    finally:
        set_modes(modes, 0o7777)
