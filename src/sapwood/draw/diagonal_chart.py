"""A square chart that is read against its diagonal, as data. Matplotlib, the report and Excel each paint it."""

from typing import NamedTuple

import numpy as np

from sapwood.explain import spelling


class Series(NamedTuple):
    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str
    joined: bool = True  # a line; otherwise points
    labels: tuple[str, ...] = ()  # beside the points
    low: np.ndarray | None = None  # the points' intervals, which may run off the chart
    high: np.ndarray | None = None


class DiagonalChart(NamedTuple):
    title: str
    x_title: str
    y_title: str
    diagonal: str  # what the diagonal stands for
    series: list[Series]
    percent: bool

    def ticks(self) -> np.ndarray:
        """Round numbers that take in every point. Both axes run from the first to the last."""
        values = np.concatenate([axis for series in self.series for axis in (series.x, series.y)])
        values = values if len(values) else np.zeros(1)
        low, high = 0.0 if self.percent else values.min(), values.max()
        span = high - low if high - low > 1e-12 * abs(high) else abs(high) or 1.0
        n_steps = 5 if self.percent else 3  # amounts have long labels
        steps = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(span / n_steps))
        step = steps[np.argmax(steps * n_steps >= span * (1 - 1e-9))]
        first = np.floor(low / step + 1e-9)
        return step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1)

    def tick_text(self, tick: float) -> str:
        return f"{spelling.rounded(100 * tick, 10)}%" if self.percent else spelling.rounded(tick, 10)
