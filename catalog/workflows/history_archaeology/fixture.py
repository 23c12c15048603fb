"""A value that was set, withdrawn and set again, in a file that has since moved. Which commit began it?"""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

KEYS = ["batch_size", "cache_entries", "max_inflight", "pool_size", "queue_depth", "retry_budget"]
SERVICES = ["archiver", "exporter", "gateway", "indexer", "notifier", "scheduler"]


def build(repo: Repo, rng: Random) -> None:
    key, *others = rng.sample(KEYS, 4)
    service, *neighbours = rng.sample(SERVICES, 3)
    bad, *values = rng.sample(range(100, 1000), 40)  # all of one length, so that none begins with another
    repo.facts.update(service=service, key=key, value=bad)
    settings = {name: {k: values.pop() for k in sorted([key, *others])} for name in (service, *neighbours)}
    folder = "conf"

    def change(name: str, setting: str, value: int) -> str:
        settings[name][setting] = value
        write(name)
        return repo.commit("Tune the settings")  # Oak keeps no message for a commit, so these tell nothing

    def write(name: str) -> None:
        repo.write(f"{folder}/{name}.conf", "".join(f"{k} = {value}\n" for k, value in settings[name].items()))

    def wander() -> None:
        for _ in range(rng.randint(1, 2)):
            change(rng.choice(sorted(settings)), rng.choice(others), values.pop())

    repo.write("README.md", "# Settings\n\nOne file for each service.\n")
    for name in settings:
        write(name)
    repo.commit("Add the settings")
    change(neighbours[0], key, bad)
    wander()
    change(service, key, before := values.pop())
    wander()
    first = change(service, key, bad)
    wander()
    change(service, key, after := values.pop())
    for name in settings:
        repo.remove(f"{folder}/{name}.conf")
    folder = "services"
    for name in settings:
        write(name)
    repo.commit("Move the settings")
    change(service, key, bad)
    wander()

    repo.switch("load-test")
    change(service, key, values.pop())
    repo.switch("work")
    repo.write("README.md", f"# Settings\n\nOne file for each service. Review {rng.randint(2, 99)} is under way.\n")
    repo.write("notes/incident.txt", f"Incident {rng.randint(1000, 9999)}: the {service} ran out of memory.\n")
    repo.expect_answer("ANSWER.txt", commit=first, before=before, after=after)
