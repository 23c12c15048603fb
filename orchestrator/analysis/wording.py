"""How every page writes a figure, and names a condition."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from orchestrator.analysis.findings import Interval
from orchestrator.plan.schedule import Trial


class HasFactors(Protocol):
    @property
    def factors(self) -> dict[str, str]: ...


Factored = TypeVar("Factored", bound=HasFactors)


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "unknown"
    return f"{value:{sign},.0f}" if abs(value) >= 100 else f"{value:{sign}z.3g}"


def interval(bounds: Interval | None, sign: str = "") -> str:
    return f"{number(bounds[0], sign)} to {number(bounds[1], sign)}" if bounds else "none"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'s' * (n != 1)}"


def words(name: str) -> str:
    return name.replace("_", " ")


def aside(text: str | None) -> str:
    return f" ({text})" if text else ""


def label(factors: dict[str, str]) -> str:
    """Every factor that is not at its default."""
    defaults = Trial.model_fields
    return ", ".join(f"{words(name)} {value}" for name, value in factors.items() if value != defaults[name].default)


def named(every: Sequence[Factored]) -> list[tuple[str, Factored]]:
    """Each with a short name: its workflow if it has one, and only those other factors that tell it from the rest."""
    differing = {name for each in every for name, value in each.factors.items() if value != every[0].factors[name]}

    def short(factors: dict[str, str]) -> str:
        return ", ".join(
            value if name == "workflow" else f"{words(name)} {value}"
            for name, value in factors.items()
            if name == "workflow" or name in differing
        )

    return [(short(each.factors), each) for each in every]
