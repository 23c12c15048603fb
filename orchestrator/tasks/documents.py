"""Reads the files that users write: manifests, task settings, prompts and scripts."""

import json
import tomllib
from pathlib import Path
from textwrap import indent
from typing import Any, TypeVar

from pydantic import ValidationError

from orchestrator.errors import Refusal
from orchestrator.plan.records import Record, explain

R = TypeVar("R", bound=Record)
MAX_BYTES = 1 << 20


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    if not path.is_file():
        raise Refusal(f"{path} is missing or is not a file")
    if path.stat().st_size > limit:
        raise Refusal(f"{path} is larger than the limit of {limit} bytes; shorten it")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise Refusal(f"{path} holds a NUL byte; save it as UTF-8 text")
    return text


def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key} is given twice")
        table[key] = value
    return table


def validated(data: object, model: type[R], what: object) -> R:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Refusal(f"{what} is not valid:\n{indent(explain(error, model), '  ')}") from error


def read_record(path: Path, model: type[R], limit: int = MAX_BYTES) -> R:
    text, is_json = read_text(path, limit), path.suffix.lower() == ".json"
    try:
        return validated(json.loads(text, object_pairs_hook=unique) if is_json else tomllib.loads(text), model, path)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid {'JSON' if is_json else 'TOML'}: {error}") from error
