"""What all stored records share: no unknown fields, no changes, one hash."""

import json
from difflib import get_close_matches
from hashlib import sha256
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

MAX_LISTED = 40


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def digest(value: Any) -> str:
    """SHA-256 of JSON data, whatever the order of its keys."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def suggest(word: str, known: list[str]) -> str:
    close = get_close_matches(word.lower(), known, n=1)
    more = f" and {len(known) - MAX_LISTED} more" * (len(known) > MAX_LISTED)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(sorted(known)[:MAX_LISTED])}{more}"


def keys_at(model: Any, path: tuple[int | str, ...]) -> list[str]:
    """The keys of the table at a path, which may lead through lists, dicts and optional fields."""
    for step in path:
        if step in getattr(model, "model_fields", ()):
            model = model.model_fields[step].annotation
            while get_args(model):
                model = [argument for argument in get_args(model) if argument is not type(None)][-1]
    return list(getattr(model, "model_fields", ()))


def explain(error: ValidationError, model: type[Record]) -> str:
    """One line for each problem, naming the key as the user wrote it."""
    lines = []
    for problem in error.errors()[:10]:
        where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"]).lstrip(".")
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            key = str(problem["loc"][-1])
            message = f"unknown key; {suggest(key, keys_at(model, problem['loc'][:-1]))}"
            homes = {"at the top, above the first table": list(model.model_fields)}
            homes |= {f"in {name}": keys_at(model, (name,)) for name in model.model_fields}
            home = next((home for home, keys in homes.items() if key in keys), None)
            if home and not (isinstance(problem["input"], dict) and "did you mean" in message):
                message = f"belongs in another table: put it {home}"
        elif problem["type"] == "list_type" and isinstance(problem["input"], dict):
            message = f"is a list of tables; in TOML, begin each with [[{where}]]"
        elif problem["type"] == "missing":
            message = "is required"
        elif isinstance(problem["input"], str | int | float) and "providers" not in problem["loc"]:  # it may be a key
            message += f" (found {problem['input']!r:.60})"
        lines.append(f"{where}: {message}" if where else message)
    return "\n".join(lines)
