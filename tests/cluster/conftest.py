import subprocess

import docker
import pytest

from benchmarks import lab
from tests.engine.harness import COMMAND, ENV, trialyard


class Cluster:
    """The controller runs on the head's network, with an Engine on this host as the source of images."""

    def __init__(self, head, other):
        self.head, self.other, self.machines = head, other, (head, other)
        self.env = ENV | lab.ENV
        self.command = [*head.network, *COMMAND]
        self.engines = {machine.name: docker.APIClient(machine.socket) for machine in self.machines}

    def run(self, yard, *args, env=None, prefix=None, **options):
        args = "run", "--campaign-dir", yard.folder, "--ray", lab.HEAD, *args
        command = [*prefix, *COMMAND] if prefix else self.command
        return trialyard(*args, env=self.env | (env or {}), command=command, **options)

    def start(self, yard, *args, env=None):
        argv = [*self.command, "run", "--campaign-dir", yard.folder, "--ray", lab.HEAD, *args]
        with (yard.manifest.parent / "log").open("ab") as log, (yard.manifest.parent / "result").open("wb") as out:
            return subprocess.Popen(argv, env=self.env | (env or {}), stdin=subprocess.DEVNULL, stdout=out, stderr=log)

    def running(self, *names):
        return [container for name in names or self.engines for container in self.engines[name].containers()]

    def leftovers(self):
        apis = self.engines.values()
        return [each for api in apis for each in api.containers(all=True) + (api.volumes()["Volumes"] or [])]


@pytest.fixture(scope="package")
def machines():
    with lab.lab() as machines:
        yield machines


@pytest.fixture
def cluster(machines, on_second_engine):
    if not machines[1].ray:
        machines[1].start_ray()
    return Cluster(*machines)
