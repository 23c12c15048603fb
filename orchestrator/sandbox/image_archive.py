"""A file of our images: it appears only once it is whole, and loading it moves no tag but ours."""

import io
import json
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.errors import Refusal
from orchestrator.sandbox import transfer
from orchestrator.sandbox.engine import Engine
from orchestrator.sandbox.recipes import PREFIX


def tags_in(path: Path) -> list[str]:
    """Refuses an archive that is cut short, or that has another's tag."""
    try:
        with tarfile.open(path, "r:") as archive:
            manifest = json.load(archive.extractfile("manifest.json") or io.BytesIO())
        tags = [tag for image in manifest for tag in image["RepoTags"] or ()]
        if not tags or not all(tag.startswith(PREFIX) for tag in tags):
            raise ValueError("its images are not Trialyard's")
    except (tarfile.TarError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f"{path} is not a whole archive from `trialyard images save` ({error}); save it anew") from error
    return sorted(tags)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` if all goes well. A bad place is refused before any slow work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".writing-", dir=path.parent)
    except OSError as error:
        raise Refusal(f"cannot write in {path.parent}: {error.strerror}; name a file in another folder") from error
    with scratch:
        yield (draft := Path(scratch.name, path.name))
        draft.replace(path)


def load(engine: Engine, path: Path) -> list[str]:
    tags = tags_in(path)
    with path.open("rb") as file:
        transfer.load(engine, tags, file)
    return tags
