"""The geometry of a line chart, which the report's template draws as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 420, 210
LEFT, RIGHT, TOP, BOTTOM = 44, 18, 10, 38

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    lines: dict[str, Points]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    """Each one's place, in pixels like the lines' points, and its label."""


def ticks(low: float, high: float) -> list[float]:
    """A few round numbers that span the range.

    >>> ticks(0, 87)
    [0, 20, 40, 60, 80, 100]
    """
    span = high - low or abs(high) or 1
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(n * power for n in (1, 2, 5, 10) if n * power >= span / 5)
    first = math.floor(low / step)
    return [n * step for n in range(first, max(math.ceil(high / step), first + 1) + 1)]


def chart(title: str, x_label: str, series: Mapping[str, Points]) -> Chart:
    series = {name: [p for p in own if math.isfinite(p[1])] for name, own in series.items()}
    xs, ys = zip(*([point for own in series.values() for point in own] or [(0, 0)]), strict=True)
    across, up = ticks(0, max(xs)), ticks(min(ys), max(ys))

    def x(value: float) -> float:
        return round(LEFT + value / across[-1] * (WIDTH - LEFT - RIGHT), 1)

    def y(value: float) -> float:
        return round(TOP + (up[-1] - value) / (up[-1] - up[0]) * (HEIGHT - TOP - BOTTOM), 1)

    lines = {name: [(x(a), y(b)) for a, b in own] for name, own in series.items() if own}
    return Chart(
        title,
        x_label,
        {**lines},
        [(x(t), f"{t:,g}") for t in across],
        [(y(t), f"{t:g}") for t in up],
    )
