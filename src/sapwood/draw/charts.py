"""Small charts of the rows at a node, with the cut marked."""

from typing import Any, NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.cards import NOTHING, Card, Cards, class_bar
from sapwood.draw.colours import INK, MUTED, OTHER, RULE, SCALE
from sapwood.draw.scene import Box, Dots, Line, Shape
from sapwood.explain import spelling
from sapwood.explain.reach import Arrivals
from sapwood.tree.schema import Kind

WIDTH, HEIGHT, TOP = 150, 46, 5
BASE = TOP + HEIGHT
LEAF_WIDTH, LEAF_HEIGHT = 84, 22
BINS = 30
FINEST_GRID = 1e-6  # of the range of a chart; closer values differ only by rounding
MOST_DOTS = 400
MOST_LEVELS = 8
LEVEL_HEIGHT = 12
WIDEST_LEVEL, WIDEST_TICK = 84, 60
MEAN = "#d55e00"
FENCE = 1.5  # values further than this many times the middle 80% from it are outliers


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest value that is no outlier. There must be a finite one."""
    values = values[np.isfinite(values)] / 4  # so that no difference overflows
    for sample in (values, np.unique(values)):  # the second serves where most values are equal
        low, high = np.quantile(sample, 0.1, method="higher"), np.quantile(sample, 0.9, method="lower")
        if low < high:
            values = values[np.abs(values - np.clip(values, low, high)) <= FENCE * (high - low)]
            break
    return float(values.min()) * 4, float(values.max()) * 4


def _position(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """From 0 to 1, with outliers at the ends."""
    if low == high:
        return 0.5 + np.sign(values - low) / 2
    return (np.clip(values, low, high) / 2 - low / 2) / (high / 2 - low / 2)


def _some(n_rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False)


class Sample(NamedTuple):
    """The rows at a node that have a value of its feature."""

    place: np.ndarray  # of that value, from 0 to 1
    first: np.ndarray  # whether the row takes the first branch
    y: np.ndarray  # its shade, or its target
    part: np.ndarray


class Axis(NamedTuple):
    """The places at the two ends of a chart, and where in the card it starts."""

    start: float
    stop: float
    left: float = -WIDTH / 2

    def x(self, place: Any) -> Any:
        return self.left + (WIDTH / 2 - self.left) * (place - self.start) / (self.stop - self.start)


class Charts:
    """Makes the charts of one picture."""

    def __init__(self, cards: Cards, examples: Examples) -> None:
        self.wording, self.tree, self.palette = cards.wording, cards.tree, cards.palette
        self.examples = examples
        self.pen = cards.small._replace(size=9)
        self.shades = [*self.palette.shades, OTHER]  # the last is for classes that the model does not know
        if not self.palette.shades:
            self.target_range = usual_range(examples.y)

    def chart(self, node: int, here: Arrivals, own: np.ndarray | None = None) -> Card:
        """The chart for a node. ``own`` is the encoded row that is highlighted, if it comes here."""
        y, feature = self.examples.y[here.rows], self.tree.feature[node]
        if feature < 0:
            return NOTHING if self.palette.shades or not len(y) else self._target(y, here.part)
        x = self.examples.X[here.rows, feature]
        if not np.isfinite(x).any():
            return NOTHING
        known = ~np.isnan(x)
        if self.palette.shades:
            y = np.where(y < 0, len(self.shades) - 1, self.palette.shade_of[y])
        if self.wording.columns[feature].levels:
            return self._by_level(node, x[known].astype(np.int64), y[known], here.part[known])
        own_value = np.nan if own is None else own[feature]
        return self._by_value(node, x[known], y[known], here.part[known], own_value)

    def _by_value(self, node: int, x: np.ndarray, y: np.ndarray, part: np.ndarray, own: float) -> Card:
        """A histogram by class, or the target against the feature."""
        feature, threshold = self.tree.feature[node], self.tree.threshold[node]
        low, high = usual_range(x)
        cut, own_place = _position(np.array([threshold, own]), low, high)
        sample = Sample(_position(x, low, high), x <= threshold, y, part)
        shapes, axis = self._histogram(sample, cut) if self.palette.shades else self._scatter(sample, cut)
        shapes.append(Line("ML", [(axis.left, BASE), (WIDTH / 2, BASE)], stroke=RULE))
        if threshold < np.inf:
            ends = [(axis.x(cut), TOP - 2), (axis.x(cut), BASE + 3)]
            shapes.append(Line("ML", ends, stroke=INK, line=1.2, dashed=True))
        if not np.isnan(own):
            at = axis.x(own_place)
            shapes.append(Line("MLL", [(at, BASE - 4), (at - 4, BASE + 3), (at + 4, BASE + 3)], INK))
        lowest = "≤ " * bool(x.min() < low) + self._tick(feature, low)
        highest = "≥ " * bool(x.max() > high) + self._tick(feature, high)
        shapes += [self.pen.write(lowest, axis.left, BASE + 2), self.pen.write(highest, WIDTH / 2, BASE + 2, 1)]
        return Card(WIDTH, BASE + 2 + self.pen.height, shapes)

    def _tick(self, feature: int, value: float) -> str:
        text = self.wording.figure(feature, value)
        if self.wording.columns[feature].kind is Kind.DATETIME:
            text = text.split()[0]
        return self._short(text, WIDEST_TICK)

    def _target_tick(self, value: float) -> str:
        return self._short(spelling.rounded(value, 3), LEAF_WIDTH / 2 - 2)

    def _short(self, text: str, width: float) -> str:
        return self.pen.wrap(text, width, 1)[0]

    def _histogram(self, sample: Sample, cut: float) -> tuple[list[Shape], Axis]:
        """Stacked bars, none of which mixes the two sides of the cut."""
        # Values on a grid, as whole numbers are, get bins of whole grid steps: others would look like a comb.
        grid = max(np.diff(np.unique(sample.place)).min(initial=1), FINEST_GRID)
        step = np.ceil(1 / BINS / grid - FINEST_GRID) * grid
        below = sample.place[sample.first].max(initial=0)
        edge = below + (np.floor((cut - below) / grid - FINEST_GRID).clip(0) + 0.5) * grid
        bins = np.floor((sample.place - edge) / step).astype(np.int64)
        bins = np.where(sample.first, np.minimum(bins, -1), np.maximum(bins, 0))
        lowest, highest = min(bins.min(), 0), max(bins.max(), -1)
        counts = np.zeros((highest - lowest + 1, len(self.shades)))
        np.add.at(counts, (bins - lowest, sample.y), sample.part)
        heights = counts * (HEIGHT / counts.sum(axis=1).max())
        tops, width = BASE - heights.cumsum(axis=1), WIDTH / len(counts)
        lefts = width * (np.arange(len(counts)) + 0.07) - WIDTH / 2
        bars: list[Shape] = [
            Box(lefts[at], tops[at, shade], width * 0.86, heights[at, shade], self.shades[shade])
            for at, shade in np.argwhere(counts).tolist()
        ]
        return bars, Axis(edge + lowest * step, edge + (highest + 1) * step)

    def _scatter(self, sample: Sample, cut: float) -> tuple[list[Shape], Axis]:
        """The target against the feature, with its mean on each side of the cut."""
        low, high = usual_range(sample.y)
        ticks = [self._target_tick(end) for end in (high, low)]
        axis = Axis(-0.03, 1.03, max(map(self.pen.width, ticks)) + 3 - WIDTH / 2)

        def height(y: np.ndarray) -> np.ndarray:
            return BASE - 2 - (HEIGHT - 2) * _position(y, low, high)

        shown = _some(len(sample.y), MOST_DOTS)
        shapes: list[Shape] = [_dots(axis.x(sample.place[shown]), height(sample.y[shown]))]
        for side, end in ((sample.first, 0), (~sample.first, 1)):
            if side.any():
                mean = float(height(np.average(sample.y[side], weights=sample.part[side])))
                shapes.append(Line("ML", [(axis.x(end), mean), (axis.x(cut), mean)], stroke=MEAN, line=1.75))
        tops = TOP - 4, BASE - self.pen.height
        shapes += [self.pen.write(text, axis.left - 3, y, 1) for text, y in zip(ticks, tops, strict=True)]
        return shapes, axis

    def _by_level(self, node: int, codes: np.ndarray, y: np.ndarray, part: np.ndarray) -> Card:
        """A line for each of the commonest levels, grouped by branch."""
        column, totals = self.wording.columns[self.tree.feature[node]], np.bincount(codes, part)
        present = np.count_nonzero(totals)
        commonest = np.argsort(-totals, kind="stable")[: min(present, MOST_LEVELS)].tolist()
        shown = sorted(zip(self._branches(node, commonest), commonest, strict=True))
        names = [self._short(spelling.level(column.levels[code]), WIDEST_LEVEL) for _, code in shown]
        room = max(map(self.pen.width, names)) + 5
        width = max(WIDTH, room + 90)
        left, length, top = room - width / 2, width - room, float(TOP)
        shapes: list[Shape] = []
        for place, (branch, code) in enumerate(shown):
            if place and branch != shown[place - 1][0]:
                ends = [(-width / 2, top + 2), (width / 2, top + 2)]
                shapes.append(Line("ML", ends, stroke=MUTED, line=0.8, dashed=True))
                top += 4
            own = codes == code
            if self.palette.shades:
                shapes += self._bar(y[own], part[own], left, top, length * totals[code] / totals.max())
            else:
                shapes += self._strip(y[own], part[own], left, top, length)
            shapes.append(self.pen.write(names[place], left - 5, top, 1))
            top += LEVEL_HEIGHT
        if rarer := present - len(shown):
            shapes.append(self.pen.write(self.wording.say("{:,} rarer levels", rarer), 0, top, 0.5))
            top += LEVEL_HEIGHT
        return Card(width, top + 3, shapes)

    def _branches(self, node: int, codes: list[int]) -> list[int]:
        split = self.wording.splits(node)[0]
        if not split.levels:
            return [code > split.threshold for code in codes]
        listed = dict(zip(split.levels, split.branches, strict=True))
        return [listed.get(code, self.tree.missing[node]) for code in codes]

    def _bar(self, y: np.ndarray, part: np.ndarray, left: float, top: float, length: float) -> list[Shape]:
        """One level's classes."""
        totals = np.bincount(y, part).tolist()
        counts = [(self.shades[shade], count) for shade, count in enumerate(totals) if count]
        return class_bar(counts, left, top + 2, length, LEVEL_HEIGHT - 4)

    def _strip(self, y: np.ndarray, part: np.ndarray, left: float, top: float, length: float) -> list[Shape]:
        """One level's targets along a line, with their mean."""
        places = left + length * _position(y[_some(len(y), MOST_DOTS // 4)], *self.target_range)
        mean = left + length * _position(np.average(y, weights=part), *self.target_range)
        dots = _dots(places, top + np.random.default_rng(0).uniform(3, LEVEL_HEIGHT - 3, len(places)))
        return [dots, Line("ML", [(mean, top + 1), (mean, top + LEVEL_HEIGHT - 1)], stroke=MEAN, line=1.75)]

    def _target(self, y: np.ndarray, part: np.ndarray) -> Card:
        """The spread of the target in a leaf, on the same axis in every leaf."""
        counts = np.histogram(_position(y, *self.target_range), 16, (0, 1), weights=part)[0]
        width, base = LEAF_WIDTH / len(counts), LEAF_HEIGHT + 2
        shapes: list[Shape] = [
            Box(-LEAF_WIDTH / 2 + width * at, base - height, width - 0.6, height, SCALE[3])
            for at, height in enumerate(counts * (LEAF_HEIGHT / counts.max()))
            if height
        ]
        shapes.append(Line("ML", [(-LEAF_WIDTH / 2, base), (LEAF_WIDTH / 2, base)], stroke=RULE))
        for side, end in enumerate(self.target_range):
            shapes.append(self.pen.write(self._target_tick(end), (side - 0.5) * LEAF_WIDTH, base, side))
        return Card(LEAF_WIDTH, base + self.pen.height, shapes)


def _dots(x: np.ndarray, y: np.ndarray) -> Dots:
    return Dots(list(zip(x.tolist(), y.tolist(), strict=True)), 1.4, SCALE[3], 0.45)
