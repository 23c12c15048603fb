"""An empty Docker Engine in namespaces of its own, which a test may harm or occupy as it likes."""

import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import docker

from benchmarks import lab
from tests.engine.harness import until


def connect(machine):
    """Waits until its Engine answers."""

    def attempt():
        with suppress(docker.errors.DockerException):
            return docker.APIClient(machine.socket)

    return until(attempt, 120)


@contextmanager
def own_engine(first=""):
    with ExitStack() as stack:
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="engine-", dir="/tmp")))  # sockets' paths
        stack.callback(lab.remove_cgroups, place.name)
        stack.callback((machine := lab.Machine(place, "own", "", first)).close)
        connect(machine)
        yield machine
