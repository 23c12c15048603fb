"""The floor: the Engine calls that a contained trial needs, and nothing else.

Usage: python -m benchmarks.bare IMAGE TRIALS PARALLEL FOLDER. Two containers under Trialyard's policy share
a tmpfs volume; the second runs `git` to check the commit; two records are synced.
"""

import json
import os
import secrets
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import docker

from benchmarks.job import CHECK, SOLVE


def trial(api: Any, image: str, folder: Path) -> int:
    policy, name = json.loads((folder / "policy.json").read_text()), f"bare-{secrets.token_hex(6)}"

    def create(role: str, script: str) -> str:
        config = {**policy[role], "Image": image, "Entrypoint": ["sh", "-c", script], "Cmd": [], "Labels": {}}
        config["HostConfig"]["Mounts"][0]["Source"] = name
        return str(api.create_container_from_config(config)["Id"])

    with (folder / "journal").open("ab", buffering=0) as journal:
        journal.write(b"started\n")
        os.fsync(journal.fileno())
        evaluator = create("evaluator", f"read go; {CHECK}")
        stream = api.attach_socket(evaluator, {"stdin": 1, "stream": 1})
        api.start(evaluator)
        api.start(agent := create("agent", SOLVE))
        api.wait(agent)
        os.write(stream.fileno(), b"go\n")
        status = int(api.wait(evaluator)["StatusCode"])
        stream.close()
        api.remove_container(agent)
        api.remove_container(evaluator)
        api.remove_volume(name)
        journal.write(b"finished\n")
        os.fsync(journal.fileno())
    return status


if __name__ == "__main__":
    engine = docker.from_env().api
    engine.trust_env = False
    with ThreadPoolExecutor(int(sys.argv[3])) as pool:
        statuses = list(pool.map(lambda _: trial(engine, sys.argv[1], Path(sys.argv[4])), range(int(sys.argv[2]))))
    sys.exit(any(statuses))
