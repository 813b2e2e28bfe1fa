"""The geometry of charts. `templates/chart_parts.html` draws them as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 400, 200
LEFT, RIGHT, TOP, BOTTOM = 52, 386, 10, 176

Format = Callable[[float], str]
Series = Mapping[str, Mapping[float, float]]
"""By name: y for each x."""


class Tick(NamedTuple):
    at: float
    text: str


class Mark(NamedTuple):
    x: float
    y: float
    says: str
    width: float = 0
    height: float = 0


class Plot(NamedTuple):
    kind: str
    title: str
    caption: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    series: dict[str, list[Mark]]


class Bar(NamedTuple):
    label: str
    note: str
    parts: Sequence[float]


class Bars(NamedTuple):
    title: str
    caption: str
    legend: Sequence[str]
    bars: Sequence[Bar]
    longest: float
    kind: str = "bars"


class Matrix(NamedTuple):
    title: str
    caption: str
    labels: Sequence[str]
    shares: Mapping[tuple[str, str], float]
    kind: str = "matrix"


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[float]
    format: Format

    def place(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.low) / (self.high - self.low), 1)


def from_zero(highest: float, written: Format, *, smallest_step: float = 0) -> Axis:
    """At most five round steps that reach `highest`."""
    least = round(max(highest / 5, smallest_step), 9) or 0.25
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    steps = max(math.ceil(round(highest / step, 6)), 1)
    return Axis(0, step * steps, [step * n for n in range(steps + 1)], written)


def lines(title: str, caption: str, series: Series, x: Axis, y: Axis) -> Plot:
    marks = {
        name: [
            Mark(
                x.place(at, LEFT, RIGHT), y.place(value, BOTTOM, TOP), _says(name, at, value, x, y)
            )
            for at, value in sorted(points.items())
        ]
        for name, points in series.items()
        if points
    }
    return Plot("lines", title, caption, *_ticks(x, y), marks)


def dots(title: str, caption: str, points: Sequence[tuple[float, float, int]], axis: Axis) -> Plot:
    """Each point is x, y and the number of samples behind it."""
    marks = [
        Mark(
            axis.place(x, LEFT, RIGHT),
            axis.place(y, BOTTOM, TOP),
            _says(f"{samples:,} sampled", x, y, axis, axis),
            width=round(min(4 + 4 * math.log10(samples), 18), 1),
        )
        for x, y, samples in points
    ]
    return Plot("dots", title, caption, *_ticks(axis, axis), {"": marks} if marks else {})


def columns(
    title: str, caption: str, series: Series, x: Axis, written: Format, *, smallest_step: float = 1
) -> Plot:
    """Stacked, one for each whole x."""
    totals: dict[float, float] = {}
    stacked: dict[str, list[tuple[float, float, float]]] = {}
    for name, points in series.items():
        for at, value in points.items():
            if value:
                totals[at] = totals.get(at, 0) + value
                stacked.setdefault(name, []).append((at, value, totals[at]))
    y = from_zero(max(totals.values(), default=0), written, smallest_step=smallest_step)
    width = round(min(0.75 * (RIGHT - LEFT) / (x.high - x.low), 40), 1)
    marks = {
        name: [
            Mark(
                x.place(at, LEFT, RIGHT) - width / 2,
                y.place(top, BOTTOM, TOP),
                _says(name, at, value, x, y),
                width,
                y.place(value, 0, BOTTOM - TOP),
            )
            for at, value, top in parts
        ]
        for name, parts in stacked.items()
    }
    return Plot("columns", title, caption, *_ticks(x, y), marks)


def _says(name: str, at: float, value: float, x: Axis, y: Axis) -> str:
    return f"{name}, {x.format(at)}: {y.format(value)}"


def _ticks(x: Axis, y: Axis) -> tuple[list[Tick], list[Tick]]:
    return (
        [Tick(x.place(at, LEFT, RIGHT), x.format(at)) for at in x.ticks],
        [Tick(y.place(at, BOTTOM, TOP), y.format(at)) for at in y.ticks],
    )
