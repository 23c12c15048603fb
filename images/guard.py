"""Runs a plain oracle as `python3 ORACLE CANDIDATE` would, and marks its output if the oracle itself ended the run.

The mark comes on standard input. Candidate code that the oracle imports, and that exits early, leaves the output
unmarked. Code in the same process can defeat this if it tries; only the protected form rules that out.
This runs on the case's own Python, which may be as old as 3.6.
"""

import os
import runpy
import sys
import traceback
from types import FrameType
from typing import Iterable, NoReturn, Tuple  # noqa: UP035

WRITABLE = ("/workspace/", "/tmp/", "/home/", "/dev/")


def main() -> None:
    mark, out, pid, leave = sys.stdin.buffer.read(), os.dup(1), os.getpid(), os._exit
    sys.argv = sys.argv[1:]
    sys.path[0] = os.path.dirname(sys.argv[0])
    beside = sys.path[0] + "/"

    def trusted(frame: FrameType) -> bool:
        file = frame.f_code.co_filename
        in_image = file.startswith(("/", "<frozen ")) and not file.startswith(WRITABLE)
        return in_image or file.startswith(beside) or frame.f_globals is globals()

    def vouch(frames: Iterable[Tuple[FrameType, int]]) -> None:  # noqa: UP006
        if all(trusted(frame) for frame, _ in frames) and os.getpid() == pid:
            if not sys.stdout.closed:
                sys.stdout.flush()
            os.write(out, mark)

    def leave_at_once(status: int) -> NoReturn:
        stack = list(traceback.walk_stack(sys._getframe()))
        if any(frame.f_code is main.__code__ for frame, _ in stack):  # so not in a thread, nor in an exit hook
            vouch(stack)
        leave(status)

    os._exit = leave_at_once
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        vouch(traceback.walk_tb(ending.__traceback__))
        raise
    vouch([])


if __name__ == "__main__":
    main()
