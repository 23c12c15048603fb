"""Reads Git's refs, however they are stored. Each maps to an object's name, or to `ref: ` and another ref."""

import io
import os
import re

from oracles.snapshot import MAX_REF_BYTES, MAX_REFS, Allowance, Corrupt, plain_file, plain_folder, read_file

REFTABLE_HEAD = "ref: refs/heads/.invalid"  # what Git leaves in the file HEAD when the real one is in a table
NAME = re.compile("[0-9a-f]{40}|[0-9a-f]{64}")


def read_refs(root: str) -> dict[str, str]:
    head = read_ref(f"{root}/HEAD")
    if head == REFTABLE_HEAD and os.path.lexists(f"{root}/reftable"):
        from oracles.reftable import read_stack

        return read_stack(plain_folder(f"{root}/reftable"))
    refs, count = {}, Allowance(MAX_REFS, "refs")
    for line in io.BytesIO(read_file(f"{root}/packed-refs", listing=True) or b""):
        if line[:1] not in b"#^\n":
            count.spend(1)
            name, _, ref = os.fsdecode(line.rstrip(b"\n")).partition(" ")
            refs[ref] = name
    folders = [plain_folder(f"{root}/refs")]
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name.endswith(".lock"):
                    continue
                count.spend(1)
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                else:
                    refs[entry.path[len(root) + 1 :]] = read_ref(entry.path)
    return {**refs, "HEAD": head}


def read_ref(path: str) -> str:
    """Under `core.preferSymlinkRefs` a symbolic ref is a link. Its target is read as text, and not followed."""
    if os.path.islink(path) and (target := os.readlink(path)).startswith("refs/"):
        return f"ref: {target}"
    if not plain_file(path):
        return ""
    with open(path, "rb") as file:
        if len(content := file.read(MAX_REF_BYTES + 1)) > MAX_REF_BYTES:
            raise Corrupt(f"{path} is too long to be a ref")
    return os.fsdecode(content.strip())


def resolve(refs: dict[str, str], ref: str) -> str | None:
    value = f"ref: {ref}"
    for _ in range(6):
        if value.startswith("ref: "):
            if value[5:] not in refs:
                return None
            value = refs[value[5:]]
    if not NAME.fullmatch(value):
        raise Corrupt(f"{ref} does not name an object")
    return value
