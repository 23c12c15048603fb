"""One commit to take back, after later ones have changed the same files, once on the very next line."""

from __future__ import annotations

from random import Random
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from images.builder import Repo

FEATURES = ["compression", "hedging", "mirroring", "prefetch", "sampling", "throttling"]
KEYS = ["backlog", "buffers", "deadline", "fanout", "idle", "linger", "retries", "shards", "spill", "threads", "window"]


def build(repo: Repo, rng: Random) -> None:
    early, unwanted, late = rng.sample(FEATURES, 3)
    repo.facts["feature"] = unwanted
    values = rng.sample(range(10, 1000), 40)
    limits, enabled = {key: values.pop() for key in KEYS}, ["core"]
    place = rng.randrange(len(KEYS) - 1)
    changed, neighbour = KEYS[place : place + 2]
    also, *untouched = rng.sample([key for key in KEYS if key not in (changed, neighbour)], 6)

    def texts() -> dict[str, str]:
        settings = "".join(f"{key} = {value}\n" for key, value in limits.items())
        return {"server/limits.conf": settings, "server/features.list": "".join(f"{name}\n" for name in enabled)}

    def change(*keys: str, feature: str = "") -> None:
        limits.update({key: values.pop() for key in keys})
        if feature:
            enabled.append(feature)
            repo.write(f"server/features/{feature}.conf", f"rate = {values.pop()}\n")
        for path, text in texts().items():
            repo.write(path, text)
        repo.commit("Tune the server")  # Oak keeps no message for a commit, so these tell nothing

    repo.write("README.md", "# Server\n\nserver/features.list names the features that are on.\n")
    repo.write("server/fallback.conf", fallback := f"after_failures = {values.pop()}\n")
    change()
    change(changed, untouched.pop(), feature=early)
    for _ in range(rng.randint(0, 1)):
        change(untouched.pop())
    original = {key: limits[key] for key in (changed, also)}
    repo.remove("server/fallback.conf")
    change(changed, also, feature=unwanted)
    change(neighbour)
    change(untouched.pop(), feature=late)
    for _ in range(rng.randint(0, 2)):
        change(untouched.pop())

    repo.switch("benchmarks")
    repo.write("docs/benchmarks.md", f"# Benchmarks\n\n{rng.randint(100, 999)} requests a second.\n")
    repo.commit("Record a benchmark")
    repo.switch("work")
    repo.write("README.md", f"# Server\n\nDraft {rng.randint(2, 99)}: describe each feature.\n")
    repo.write("notes/regression.txt", f"Report {rng.randint(1000, 9999)} blames {unwanted}.\n")

    limits.update(original)
    enabled.remove(unwanted)
    for path, text in texts().items():
        repo.expect(path, text)
    repo.expect("server/fallback.conf", fallback)
    repo.expect_absent(f"server/features/{unwanted}.conf")
