"""Runs the drill's probe in a container."""

import json
from typing import Any

from orchestrator.sandbox.container import Container
from orchestrator.sandbox.policy import PYTHON
from orchestrator.sandbox.recipes import IMAGES


async def attempt(container: Container, orders: dict[str, Any], env: dict[str, str] | None = None) -> bytes:
    process = container.run("the probe", [*PYTHON, "-c", (IMAGES / "probe.py").read_text(encoding="utf-8")], env)
    await process.stdio.write(json.dumps(orders).encode())
    return await process.result()
