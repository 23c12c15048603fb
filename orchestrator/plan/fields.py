"""The kinds of value that a manifest's tables share."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from orchestrator.plan.records import Record

VARIABLE = r"^[A-Za-z_][A-Za-z0-9_]*$"

AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$", max_length=64)]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$", max_length=30_000)]
Variable = Annotated[str, StringConstraints(pattern=VARIABLE)]
Seconds = Annotated[float, Field(gt=0, le=366 * 86_400)]
Megabytes = Annotated[int, Field(ge=1, le=1 << 20)]


class Settings(Record, validate_default=True):
    """A default hashes as it would had the user written it out."""
