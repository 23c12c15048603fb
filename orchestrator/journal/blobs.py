"""Content stored once, compressed, under the SHA-256 of its plain bytes."""

from hashlib import sha256
from pathlib import Path

import zstandard

from oracles.records import Omissions, Witnessed
from orchestrator.errors import Refusal
from orchestrator.journal import durable
from orchestrator.plan.records import Record


class StoredState(Record):
    """A workspace: a tar stream, kept as parts. The host never unpacks one."""

    parts: list[str]
    omitted: Omissions
    others: dict[str, str] = {}  # the states of the server and the recipient, by role
    witnessed: Witnessed | None = None


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, data: bytes) -> str:
        digest = sha256(data).hexdigest()
        if not self._path(digest).exists():
            durable.replace(self._path(digest), zstandard.compress(data, 1))
        return digest

    def get(self, digest: str) -> bytes:
        path = self._path(digest)
        try:
            data = zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes())
        except (FileNotFoundError, zstandard.ZstdError) as error:
            raise Refusal(f"{path} is missing or damaged; restore it from a copy of the campaign") from error
        if sha256(data).hexdigest() != digest:
            raise Refusal(f"{path} does not match its hash; restore it from a copy of the campaign")
        return data

    def state(self, digest: str) -> StoredState:
        return StoredState.model_validate_json(self.get(digest))

    def _path(self, digest: str) -> Path:
        return self.folder / f"{digest}.zst"
