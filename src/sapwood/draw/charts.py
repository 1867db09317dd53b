"""Small charts of the rows at a node, with the cut marked."""

from typing import Any, NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.cards import NOTHING, Card, Cards, class_bar
from sapwood.draw.colours import INK, MUTED, OTHER, RULE, SCALE, tint
from sapwood.draw.scene import Box, Dots, Line, Shape
from sapwood.explain import spelling
from sapwood.tree.reach import Arrivals
from sapwood.tree.schema import Kind

WIDTH, HEIGHT, TOP = 150, 46, 5
BASE = TOP + HEIGHT
LEAF_WIDTH, LEAF_HEIGHT = 104, 22
BINS = 30
FINEST_GRID = 1e-6  # of the range of a chart; closer values differ only by rounding
MOST_DOTS = 400
MOST_LEVELS = 8
LEVEL_HEIGHT = 12
WIDEST_LEVEL, WIDEST_TICK, WIDEST_RATE = 84, 56, 38
MEAN, GREY_BAR = "#d55e00", tint(RULE, 0.3)
RATE_GROUPS, FEWEST_FOR_RATE = 8, 30  # a chart's rates are of so many groups of rows, at most, of at least this size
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


def _marked(values: np.ndarray, low: float, high: float, lowest: str, highest: str) -> tuple[str, str]:
    """The texts at the ends of an axis, each with a sign if outliers are gathered there."""
    return "≤ " * bool(values.min() < low) + lowest, "≥ " * bool(values.max() > high) + highest


def _means(group: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Per group; 0 for one with no rows."""
    totals = np.bincount(group, weight)
    return np.bincount(group, weight * values) / np.where(totals > 0, totals, 1)


def _some(n_rows: int, most: int) -> np.ndarray:
    return np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False)


class Sample(NamedTuple):
    """The rows at a node that have a value of its feature."""

    place: np.ndarray  # of that value, from 0 to 1
    branch: np.ndarray
    y: np.ndarray  # its shade, or its target
    weight: np.ndarray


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
        self.style = cards.small._replace(size=9)
        self.shades = [*self.palette.shades, OTHER]  # the last is for classes that the model does not know
        if not self.palette.shades:
            self.target_range = usual_range(examples.y)

    def chart(self, node: int, here: Arrivals, own: np.ndarray | None = None) -> Card:
        """The chart for a node. ``own`` is the encoded row that is highlighted, if it comes here."""
        y, feature = self.examples.y[here.rows], self.tree.feature[node]
        weight = here.part if self.examples.weight is None else here.part * self.examples.weight[here.rows]
        if feature < 0:
            return NOTHING if self.palette.shades or not len(y) else self._target(y, weight)
        x = self.examples.X[here.rows, feature]
        if not np.isfinite(x).any():
            return NOTHING
        known = ~np.isnan(x)
        if self.palette.shades:
            y = np.where(y < 0, 0 if self.wording.by_rate else len(self.shades) - 1, self.palette.shade_of[y])
        if self.wording.columns[feature].levels:
            return self._by_level(node, x[known].astype(np.int64), y[known], weight[known])
        own_value = np.nan if own is None else own[feature]
        return self._by_value(node, x[known], y[known], weight[known], own_value)

    def _by_value(self, node: int, x: np.ndarray, y: np.ndarray, weight: np.ndarray, own: float) -> Card:
        """A histogram by class, the event's rate over a histogram, or the target against the feature."""
        split = self.wording.splits(node)[0]
        low, high = usual_range(x)
        cuts = _position(np.array([cut for cut in split.cuts if cut < np.inf]), low, high)
        sample = Sample(_position(x, low, high), np.searchsorted(split.cuts, x), y, weight)
        chart = self._rates if self.wording.by_rate else self._histogram if self.palette.shades else self._scatter
        shapes, axis = chart(sample, cuts)
        shapes.append(Line("ML", [(axis.left, BASE), (WIDTH / 2, BASE)], stroke=RULE))
        for at in axis.x(cuts).tolist():
            shapes.append(Line("ML", [(at, TOP - 2), (at, BASE + 3)], stroke=INK, line=1.2, dashed=True))
        if not np.isnan(own):
            at = axis.x(_position(np.array(own), low, high))
            shapes.append(Line("MLL", [(at, BASE - 4), (at - 4, BASE + 3), (at + 4, BASE + 3)], INK))
        lowest, highest = _marked(x, low, high, self._tick(split.feature, low), self._tick(split.feature, high))
        shapes += [self.style.write(lowest, axis.left, BASE + 2), self.style.write(highest, WIDTH / 2, BASE + 2, 1)]
        return Card(WIDTH, BASE + 2 + self.style.height, shapes)

    def _tick(self, feature: int, value: float) -> str:
        flag = feature in self.wording.flags and value in (0, 1)
        text = self.wording.level_name(bool(value)) if flag else self.wording.figure(feature, value)
        if self.wording.columns[feature].kind is Kind.DATETIME:
            text = text.split()[0]
        return self._short(text, WIDEST_TICK)

    def _target_ticks(self, y: np.ndarray, low: float, high: float) -> tuple[str, str]:
        return _marked(y, low, high, *(self._short(spelling.rounded(end, 3), WIDEST_TICK) for end in (low, high)))

    def _short(self, text: str, width: float) -> str:
        return self.style.wrap(text, width, 1)[0]

    def _histogram(self, sample: Sample, cuts: np.ndarray, left: float = -WIDTH / 2) -> tuple[list[Shape], Axis]:
        """Stacked bars, none of which mixes the two sides of the first cut."""
        first, cut = sample.branch == 0, cuts[0] if len(cuts) else 1.0
        # Values on a grid, as whole numbers are, get bins of whole grid steps: others would look like a comb.
        grid = max(np.diff(np.unique(sample.place)).min(initial=1), FINEST_GRID)
        step = np.ceil(1 / BINS / grid - FINEST_GRID) * grid
        below = sample.place[first].max(initial=0)
        edge = below + (np.floor((cut - below) / grid - FINEST_GRID).clip(0) + 0.5) * grid
        bins = np.floor((sample.place - edge) / step).astype(np.int64)
        bins = np.where(first, np.minimum(bins, -1), np.maximum(bins, 0))
        lowest, highest = min(bins.min(), 0), max(bins.max(), -1)
        counts = np.zeros((highest - lowest + 1, len(self.shades)))
        np.add.at(counts, (bins - lowest, sample.y), sample.weight)
        heights = counts * (HEIGHT / counts.sum(axis=1).max())
        tops, width = BASE - heights.cumsum(axis=1), (WIDTH / 2 - left) / len(counts)
        lefts = left + width * (np.arange(len(counts)) + 0.07)
        bars: list[Shape] = [
            Box(lefts[at], tops[at, shade], width * 0.86, heights[at, shade], self.shades[shade])
            for at, shade in np.argwhere(counts).tolist()
        ]
        return bars, Axis(edge + lowest * step, edge + (highest + 1) * step, left)

    def _rates(self, sample: Sample, cuts: np.ndarray) -> tuple[list[Shape], Axis]:
        """The event's rate in groups of about equal size, none of which crosses a cut, over all rows' histogram."""
        n_groups = min(RATE_GROUPS, max(len(sample.y) // FEWEST_FOR_RATE, 1))
        bounds = np.quantile(sample.place, np.arange(1, n_groups) / n_groups)
        group = np.unique(np.searchsorted(bounds, sample.place) + n_groups * sample.branch, return_inverse=True)[1]
        places, rates = (_means(group, values, sample.weight) for values in (sample.place, sample.y))
        ticks = "0%", spelling.rate(rates.max())
        bars, axis = self._histogram(sample._replace(y=np.zeros_like(sample.y)), cuts, self._left_of(ticks))
        shapes = [bar._replace(fill=GREY_BAR) for bar in bars]
        heights = BASE - 1 - (HEIGHT - 3) * rates / (rates.max() or 1)
        points, colour = list(zip(axis.x(places).tolist(), heights.tolist(), strict=True)), self.shades[1]
        shapes += [Line("M" + "L" * (len(points) - 1), points, stroke=colour, line=1.5), Dots(points, 2, colour)]
        return shapes + self._upright_axis(ticks, axis), axis

    def _scatter(self, sample: Sample, cuts: np.ndarray) -> tuple[list[Shape], Axis]:
        """The target against the feature, with its mean in each branch."""
        low, high = usual_range(sample.y)
        ticks = self._target_ticks(sample.y, low, high)
        axis = Axis(-0.03, 1.03, self._left_of(ticks))

        def height(y: np.ndarray) -> np.ndarray:
            return BASE - 2 - (HEIGHT - 2) * _position(y, low, high)

        shown = _some(len(sample.y), MOST_DOTS)
        shapes: list[Shape] = [_dots(axis.x(sample.place[shown]), height(sample.y[shown]))]
        ends, means = axis.x(np.array([0, *cuts, 1])), _means(sample.branch, sample.y, sample.weight)
        for branch in np.unique(sample.branch):
            mean = float(height(means[branch]))
            shapes.append(Line("ML", [(ends[branch], mean), (ends[branch + 1], mean)], stroke=MEAN, line=1.75))
        return shapes + self._upright_axis(ticks, axis), axis

    def _left_of(self, ticks: tuple[str, str]) -> float:
        return max(map(self.style.width, ticks)) + 3 - WIDTH / 2

    def _upright_axis(self, ticks: tuple[str, str], axis: Axis) -> list[Shape]:
        tops = BASE - self.style.height, TOP - 4
        return [self.style.write(text, axis.left - 3, y, 1) for text, y in zip(ticks, tops, strict=True)]

    def _by_level(self, node: int, codes: np.ndarray, y: np.ndarray, weight: np.ndarray) -> Card:
        """A line for each of the commonest levels, grouped by branch."""
        column, totals = self.wording.columns[self.tree.feature[node]], np.bincount(codes, weight)
        present = np.count_nonzero(totals)
        commonest = np.argsort(-totals, kind="stable")[: min(present, MOST_LEVELS)].tolist()
        shown = self._grouped(node, commonest)
        names = [self._short(self.wording.level_name(column.levels[code]), WIDEST_LEVEL) for _, code in shown]
        room = max(map(self.style.width, names)) + 5
        width = max(WIDTH, room + LEAF_WIDTH)
        left, length, top = room - width / 2, width - room, float(TOP)
        rates = _means(codes, y, weight)
        shapes: list[Shape] = []
        for place, (branch, code) in enumerate(shown):
            if place and branch != shown[place - 1][0]:
                ends = [(-width / 2, top + 2), (width / 2, top + 2)]
                shapes.append(Line("ML", ends, stroke=MUTED, line=0.8, dashed=True))
                top += 4
            own = codes == code
            if self.wording.by_rate:
                relative = rates[code] / (rates[commonest].max() or 1)
                shapes += self._rate_bar(rates[code], left, top, (length - WIDEST_RATE) * relative)
            elif self.palette.shades:
                shapes += self._bar(y[own], weight[own], left, top, length * totals[code] / totals.max())
            else:
                shapes += self._strip(y[own], weight[own], left, top, length)
            shapes.append(self.style.write(names[place], left - 5, top, 1))
            top += LEVEL_HEIGHT
        if not self.palette.shades:
            ticks = self._target_ticks(y, *self.target_range)
            shapes += [self.style.write(tick, left + side * length, top, side) for side, tick in enumerate(ticks)]
            top += LEVEL_HEIGHT
        if rarer := present - len(shown):
            say = self.wording.say
            text = say("1 rarer level") if rarer == 1 else say("{:,} rarer levels", rarer)
            shapes.append(self.style.write(text, 0, top, 0.5))
            top += LEVEL_HEIGHT
        return Card(width, top + 3, shapes)

    def _grouped(self, node: int, codes: list[int]) -> list[tuple[int, int]]:
        """These levels in reading order, each after the place of its branch."""
        branches = self.wording.branches(node, {})
        taken = np.argmax([branch.asked.holds(np.array(codes, float)) for branch in branches], axis=0).tolist()
        rank = self.wording.ranks(self.tree.feature[node])
        return sorted(zip(taken, codes, strict=True), key=lambda pair: (pair[0], rank[pair[1]]))

    def _rate_bar(self, rate: float, left: float, top: float, length: float) -> list[Shape]:
        """One level's rate of the event."""
        bar = Box(left, top + 2, length, LEVEL_HEIGHT - 4, self.shades[1])
        return [bar, self.style.write(spelling.rate(rate), left + length + 3, top)]

    def _bar(self, y: np.ndarray, weight: np.ndarray, left: float, top: float, length: float) -> list[Shape]:
        """One level's classes."""
        totals = np.bincount(y, weight).tolist()
        counts = [(self.shades[shade], count) for shade, count in enumerate(totals) if count]
        return class_bar(counts, left, top + 2, length, LEVEL_HEIGHT - 4)

    def _strip(self, y: np.ndarray, weight: np.ndarray, left: float, top: float, length: float) -> list[Shape]:
        """One level's targets along a line, with their mean."""
        places = left + length * _position(y[_some(len(y), MOST_DOTS // 4)], *self.target_range)
        mean = left + length * _position(np.average(y, weights=weight), *self.target_range)
        dots = _dots(places, top + np.random.default_rng(0).uniform(3, LEVEL_HEIGHT - 3, len(places)))
        return [dots, Line("ML", [(mean, top + 1), (mean, top + LEVEL_HEIGHT - 1)], stroke=MEAN, line=1.75)]

    def _target(self, y: np.ndarray, weight: np.ndarray) -> Card:
        """The spread of the target in a leaf, on the same axis in every leaf."""
        counts = np.histogram(_position(y, *self.target_range), 16, (0, 1), weights=weight)[0]
        width, base = LEAF_WIDTH / len(counts), LEAF_HEIGHT + 2
        shapes: list[Shape] = [
            Box(-LEAF_WIDTH / 2 + width * at, base - height, width - 0.6, height, SCALE[3])
            for at, height in enumerate(counts * (LEAF_HEIGHT / counts.max()))
            if height
        ]
        shapes.append(Line("ML", [(-LEAF_WIDTH / 2, base), (LEAF_WIDTH / 2, base)], stroke=RULE))
        for side, tick in enumerate(self._target_ticks(y, *self.target_range)):
            shapes.append(self.style.write(tick, (side - 0.5) * LEAF_WIDTH, base, side))
        return Card(LEAF_WIDTH, base + self.style.height, shapes)


def _dots(x: np.ndarray, y: np.ndarray) -> Dots:
    return Dots(list(zip(x.tolist(), y.tolist(), strict=True)), 1.4, SCALE[3], 0.45)
