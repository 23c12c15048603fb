"""Draws plots as SVG. A plot of rows is a table with a drawing in each, so that its labels wrap and stay text."""

from collections.abc import Iterable
from itertools import cycle
from math import ceil, floor, log10

from orchestrator.analysis.document import Bars, Curves, Forest, escaped

PALETTE = ("#2a78c8", "#d9730d", "#8f5fc9", "#159c9c", "#c2508f", "#857a1c", "#6b7686", "#a8553a")
MEANINGS = {
    "success": "#1f9469",
    "judged": "#2a78c8",
    "measured": "#2a78c8",
    "unknown": "#bcc3cd",
    "failure": "#d1493f",
    "timeout": "#e8a020",
    "infrastructure failure": "#8f5fc9",
    "interrupted": "#c2508f",
    "skipped": "#6b7686",
    "running": "#8dbdec",
    "unstarted": "#bcc3cd",
}
RULE = 'stroke="currentColor" stroke-opacity=".14"'
MARK = 'stroke="currentColor" stroke-opacity=".6" stroke-dasharray="3 3"'


class Scale:
    """Maps values to places between two ends, and picks round values to label."""

    def __init__(self, values: Iterable[float], start: float, end: float, log: bool = False) -> None:
        self._start, self._end, self._log = start, end, log
        known = list(values) or [1]
        low, high = min(known), max(known)
        if log:
            steps = [m * 10.0**e for e in range(floor(log10(low)) - 1, ceil(log10(high)) + 2) for m in (1, 2, 5)]
            first, last = max(s for s in steps if s <= low), min(s for s in steps if s >= high and s > low)
            self.ticks = [step for step in steps if first <= step <= last]
        else:
            high = high if high > low else low + 1
            power = 10.0 ** floor(log10((high - low) / 5))
            step = next(m * power for m in (1, 2, 2.5, 5, 10, 20) if m * power * 5 >= high - low)
            self.ticks = [n * step for n in range(floor(round(low / step, 6)), ceil(round(high / step, 6)) + 1)]

    def __call__(self, value: float) -> str:
        low, at, high = (log10(v) if self._log else v for v in (self.ticks[0], value, self.ticks[-1]))
        return f"{self._start + (self._end - self._start) * (at - low) / (high - low):.2f}"


def label(tick: float) -> str:
    size, suffix = next(((n, s) for n, s in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if abs(tick) >= n), (1, ""))
    return f"{tick / size:.6g}{suffix}"


def colours(names: Iterable[str]) -> dict[str, str]:
    spare = cycle(PALETTE)
    return {name: MEANINGS.get(name) or next(spare) for name in dict.fromkeys(names)}


def figure(kind: str, title: str, key: dict[str, str], rows: list[tuple[str, str, str]]) -> str:
    """Rows whose labels agree up to a colon stand together."""
    swatches = "".join(
        f'<span><svg width="10" height="10"><rect width="10" height="10" rx="2" fill="{colour}"/></svg> '
        f"{escaped(name)}</span>"
        for name, colour in key.items()
        if name
    )
    lines, above = [], ""
    kind += " wordy" * any(len(name) > 36 for name, *_ in rows)
    for name, drawing, text in rows:
        group = name.rpartition(": ")[0]
        if group and above and group != above:
            lines.append('<tr class="gap"><td colspan="3">')
        lines.append(
            f'<tr><th scope="row">{escaped(name)}<td><svg aria-hidden="true">{drawing}</svg><td>{escaped(text)}'
        )
        above = group
    caption = f"<figcaption><b>{escaped(title)}</b>{swatches}</figcaption>"
    return f'<figure class="{kind}">{caption}<table>{"".join(lines)}</table></figure>'


def stroke(start: str, end: str, colour: str, width: int) -> str:
    return f'<line x1="{start}%" x2="{end}%" y1="50%" y2="50%" stroke="{colour}" stroke-width="{width}"/>'


def bars(plot: Bars) -> str:
    key, longest = colours(plot.parts), max([1, *(sum(counts.values()) for _, counts in plot.rows)])
    rows = []
    for name, counts in plot.rows:
        parts, drawing, done = {part: counts[part] for part in key if counts.get(part)}, "", 0
        for part, count in parts.items():
            drawing += stroke(f"{100 * done / longest:.3f}", f"{100 * (done + count) / longest:.3f}", key[part], 15)
            done += count
        rows.append((name, drawing, ", ".join(f"{count:,} {part}" for part, count in parts.items()) or "none"))
    return figure("bars", plot.title, key, rows)


def forest(plot: Forest) -> str:
    values = [value for row in plot.rows for value in (row.value, *(row.interval or ())) if value is not None]
    x, key = Scale([*values, *plot.marks], 4, 96), colours(row.series for row in plot.rows)
    grid = "".join(
        f'<line x1="{x(value)}%" x2="{x(value)}%" y2="100%" {style}/>'
        for style, levels in ((RULE, x.ticks), (MARK, plot.marks))
        for value in levels
    )
    rows = []
    for row in plot.rows:
        drawing, colour = grid, key[row.series]
        if row.interval:
            drawing += stroke(x(row.interval[0]), x(row.interval[1]), colour, 3)
        if row.value is not None and plot.amounts:
            drawing += stroke(x(0), x(row.value), colour, 13)
        elif row.value is not None:
            drawing += f'<circle cx="{x(row.value)}%" cy="50%" r="5" fill="{colour}"/>'
        rows.append((row.label, drawing, row.text))
    axis = "".join(f'<text x="{x(tick)}%" y="50%" dy="4" text-anchor="middle">{label(tick)}</text>' for tick in x.ticks)
    return figure("amounts" if plot.amounts else "forest", plot.title, key, [*rows, ("", axis, plot.axis)])


def curves(plot: Curves) -> str:
    """A whole SVG document, which can be saved as a file."""
    points, key = [point for line in plot.series.values() for point in line], colours(plot.series)
    x = Scale((point[0] for point in points), 64, 560, plot.log_x)
    y = Scale([0, *plot.marks, *(point[1] for point in points)], 290, 40)
    height = max(340, 50 + 20 * len(key))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="curves" role="img" viewBox="0 0 800 {height}" '
        f'font-family="sans-serif" font-size="12" fill="currentColor"><title>{escaped(plot.title)}</title>',
        f'<text y="18" font-size="14" font-weight="bold">{escaped(plot.title)}</text>',
        f'<text x="312" y="330" text-anchor="middle">{escaped(plot.x)}</text>',
        f'<text transform="translate(12 165) rotate(-90)" text-anchor="middle">{escaped(plot.y)}</text>',
        *(f'<path d="M{x(tick)} 40V290" {RULE}/>' for tick in x.ticks),
        *(f'<path d="M64 {y(tick)}H560" {RULE}/>' for tick in y.ticks),
        *(f'<path d="M64 {y(level)}H560" {MARK}/>' for level in plot.marks),
        *(f'<text x="{x(tick)}" y="308" text-anchor="middle">{label(tick)}</text>' for tick in x.ticks),
        *(f'<text x="56" y="{y(tick)}" dy="4" text-anchor="end">{label(tick)}</text>' for tick in y.ticks),
    ]
    for place, (name, line) in enumerate(plot.series.items()):
        through, level = " ".join(f"{x(across)},{y(up)}" for across, up in line), 46 + 20 * place
        parts += [
            f'<polyline points="{through}" fill="none" stroke="{key[name]}" stroke-width="2"/>',
            *(f'<circle cx="{x(a)}" cy="{y(b)}" r="3" fill="{key[name]}"/>' for a, b in line if len(line) <= 30),
            f'<path d="M578 {level}h16" stroke="{key[name]}" stroke-width="3"/>',
            f'<text x="600" y="{level + 4}">{escaped(name)}</text>',
        ]
    return "".join(parts) + "</svg>"
