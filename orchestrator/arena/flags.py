"""The declaration that the flags of `ingest` make, alone or over a case's folder."""

import re
from pathlib import Path
from typing import Any

from orchestrator.arena.declaration import Declaration, find_declared, load_declaration
from orchestrator.errors import Refusal
from orchestrator.tasks.documents import validated

SETTING = ("image", "dockerfile", "packages", "requirements")


def declare(given: dict[str, Any]) -> Declaration:
    flags = dict(given)
    folder, repository, commit = (flags.pop(key, None) for key in ("declaration", "repository", "base"))
    archive, sha256, reference_sha256 = (flags.pop(key, None) for key in ("archive", "sha256", "reference_sha256"))
    if bool(repository) != bool(commit) or bool(archive) != bool(sha256) or (repository and archive):
        raise Refusal("give --repository with --base, or else --archive with --sha256")
    if repository or archive:
        flags["base"] = {"git": repository, "commit": commit} if repository else place(archive, sha256)
    if reference := flags.get("reference"):
        is_commit = repository and re.fullmatch("[0-9a-fA-F]{7,64}", reference) and not Path(reference).exists()
        flags["reference"] = (
            {"git": repository, "commit": reference} if is_commit else place(reference, reference_sha256)
        )
    if setting := {key: flags.pop(key) for key in SETTING if key in flags}:
        flags["environment"] = setting
    if "env" in flags:
        if not all("=" in pair for pair in flags["env"]):
            raise Refusal("--env takes NAME=VALUE")
        flags["env"] = dict(pair.split("=", 1) for pair in flags["env"])
    declared = validated(flags, Declaration, "this case").located(Path.cwd())
    return declared.over(load_declaration(find_declared(folder, Path()))) if folder else declared


def place(where: str, sha256: str | None) -> dict[str, str | None]:
    return {"url" if "://" in where else "path": where, "sha256": sha256}
