"""Moves images from one Engine to another, ids and all. A large one takes long, so there is no deadline."""

from collections.abc import Collection
from pathlib import Path
from typing import IO

from orchestrator.errors import EngineError
from orchestrator.sandbox.engine import Engine, asking


def save(engine: Engine, images: Collection[str], path: Path) -> None:
    """Layers that they share are written once, which docker-py's own call for one image cannot do."""
    url = f"{engine.api.base_url}/v{engine.api.api_version}/images/get"
    with asking("export images"), engine.api.get(url, params={"names": list(images)}, stream=True) as reply:
        reply.raise_for_status()
        with path.open("wb") as file:
            file.writelines(reply.iter_content(1 << 20))


def load(engine: Engine, images: Collection[str], archive: IO[bytes]) -> None:
    url = f"{engine.api.base_url}/v{engine.api.api_version}/images/load"
    with asking("load images"):
        said = engine.api.post(url, params={"quiet": "1"}, data=archive).text.strip()
    for image in images:
        if not engine.image(image):
            raise EngineError(
                f"the Docker Engine lacks {image} after loading it, and said {said[-300:]}. It needs disk space, "
                "and the same kind of image store (classic or containerd) as the Engine that planned the campaign."
            )
