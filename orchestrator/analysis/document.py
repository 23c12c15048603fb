"""A document as plain blocks, and its Markdown and JSON forms. Text in a block is never markup."""

import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

# Control characters, lone surrogates, and the marks that reorder text on screen.
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!@]|(?<![^\W_])_|_(?![^\W_])|(?<=:)/(?=/)")


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Verbatim:
    text: str
    diff: bool = False


@dataclass(frozen=True)
class Bars:
    """One stacked bar for each label, whose parts are named."""

    title: str
    rows: Sequence[tuple[str, Mapping[str, int]]]

    @property
    def parts(self) -> list[str]:
        named = dict.fromkeys(name for _, counts in self.rows for name in counts)
        return [name for name in named if any(counts.get(name) for _, counts in self.rows)]


@dataclass(frozen=True)
class Estimate:
    label: str
    value: float | None
    interval: tuple[float, float] | None
    text: str  # the same figures, as they are to be read
    series: str = ""  # estimates of one series share a colour


@dataclass(frozen=True)
class Forest:
    """Estimates and their intervals on one axis, with a line at each of `marks`."""

    title: str
    axis: str
    rows: Sequence[Estimate]
    marks: Sequence[float] = (0,)
    amounts: bool = False  # drawn as bars from zero, and not as points


@dataclass(frozen=True)
class Curves:
    """Named lines through (x, y) points. Only HTML shows it, so give its figures in a table too."""

    title: str
    x: str
    y: str
    series: Mapping[str, Sequence[tuple[float, float]]]
    marks: Sequence[float] = ()  # levels of y
    log_x: bool = False


Block = Heading | Table | Verbatim | Bars | Forest | Curves | str


def plotless(blocks: Iterable[Block]) -> Iterator[Heading | Table | Verbatim | str]:
    """Where nothing can be drawn, a plot is the table of its figures."""
    for block in blocks:
        match block:
            case Bars(title, rows, parts=parts):
                yield Table([title, *parts], [[label, *(str(c.get(p, 0)) for p in parts)] for label, c in rows])
            case Forest(title, axis, estimates):
                yield Table([title, axis], [[each.label, each.text] for each in estimates])
            case Heading() | Table() | Verbatim() | str():
                yield block


def harmless(text: str) -> str:
    """Shows what a terminal would otherwise obey."""
    return UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def escaped(text: str) -> str:
    """For HTML and SVG, between tags or in quotes."""
    return html.escape(harmless(text))


def as_json(data: object) -> str:
    return json.dumps(data, default=vars, indent=2)


def inline(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", harmless(text).replace("\n", " "))


def markdown(blocks: Iterable[Block]) -> str:
    parts: list[str] = []
    for block in plotless(blocks):
        match block:
            case Heading(text):
                parts.append(f"{'##' if parts else '#'} {inline(text)}")
            case Table(header, rows):
                lines = [" | ".join(map(inline, row)) for row in (header, ["---"] * len(header), *rows)]
                parts.append("\n".join(f"| {line} |" for line in lines))
            case Verbatim(text):
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
                parts.append(f"{fence}\n{harmless(text).rstrip()}\n{fence}")
            case str():
                parts.append(inline(block))
    return "\n\n".join(parts) + "\n"
