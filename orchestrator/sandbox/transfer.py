"""Moves images from one Engine to another, ids and all, in the format of `docker save`."""

from collections.abc import Collection
from pathlib import Path
from typing import IO

from orchestrator.errors import EngineError
from orchestrator.sandbox.engine import Engine, asking

SILENT_SECONDS = 1800  # an Engine says nothing while it copies gigabytes of layers


def address(engine: Engine, verb: str) -> str:
    return f"{engine.api.base_url}/v{engine.api.api_version}/images/{verb}"


def save(engine: Engine, images: Collection[str], path: Path) -> None:
    """Layers that they share are written once, which docker-py's own call for one image cannot do."""
    url, query = address(engine, "get"), {"names": sorted(images)}
    with asking("save images"), engine.api.get(url, params=query, stream=True, timeout=SILENT_SECONDS) as reply:
        if not reply.ok:
            raise EngineError(f"the Docker Engine could not save images: {reply.text.strip()}")
        with path.open("wb") as file:
            file.writelines(reply.iter_content(1 << 20))


def load(engine: Engine, images: Collection[str], archive: IO[bytes]) -> None:
    with asking("load images"):
        reply = engine.api.post(address(engine, "load"), params={"quiet": "1"}, data=archive, timeout=SILENT_SECONDS)
    if not reply.ok or '"errorDetail"' in reply.text or not all(map(engine.image, images)):
        raise EngineError(
            f"the Docker Engine could not load the images, and said {reply.text.strip()[-500:]}. It needs an undamaged "
            "archive, disk space, and the same kind of image store (classic or containerd) as the Engine that saved it."
        )
