"""Moves our images between an Engine and a tar file, in the format of `docker save`."""

import io
import json
import tarfile
import tempfile
from collections.abc import Collection
from pathlib import Path

from orchestrator.errors import EngineError, Refusal
from orchestrator.sandbox.engine import Engine, asking

SECONDS = 1800  # an Engine says nothing while it copies gigabytes of layers


def address(engine: Engine, verb: str) -> str:
    return f"{engine.api.base_url}/v{engine.api.api_version}/images/{verb}"


def tags_in(path: Path) -> list[str]:
    """Refuses an archive that is cut short, or whose loading would move a tag that is not ours."""
    try:
        with tarfile.open(path, "r:") as archive:
            manifest = json.load(archive.extractfile("manifest.json") or io.BytesIO())
        tags = [tag for image in manifest for tag in image["RepoTags"]]
        if not tags or not all(tag.startswith("trialyard/") for tag in tags):
            raise ValueError("its images are not Trialyard's")
    except (tarfile.TarError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f"{path} is not a whole archive from `trialyard images save` ({error}); save it anew") from error
    return sorted(tags)


def save(engine: Engine, tags: Collection[str], path: Path) -> list[str]:
    """The file appears only once it is whole. docker-py saves one image at a time, which would repeat their layers."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        with asking(f"save its images to {path}"), draft.open("wb") as file:
            reply = engine.api.get(address(engine, "get"), params={"names": sorted(tags)}, stream=True, timeout=SECONDS)
            if not reply.ok:
                raise EngineError(f"the Docker Engine could not save its images: {reply.text.strip()}")
            file.writelines(reply.iter_content(1 << 20))
        saved = tags_in(draft)
        draft.replace(path)
    return saved


def load(engine: Engine, path: Path) -> list[str]:
    tags = tags_in(path)
    with path.open("rb") as file, asking(f"load {path}"):
        reply = engine.api.post(address(engine, "load"), data=file, timeout=SECONDS)
    if not reply.ok or '"errorDetail"' in reply.text:
        raise EngineError(f"the Docker Engine could not load {path}: {reply.text.strip()[-500:]}. Save it anew.")
    return tags
