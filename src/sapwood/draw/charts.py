"""Small charts of the rows at a node, with the cut marked."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.cards import NOTHING, Card, Cards, class_bar
from sapwood.draw.colours import INK, MUTED, OTHER, RULE, SCALE
from sapwood.draw.scene import Box, Dots, Line, Shape
from sapwood.explain import spelling
from sapwood.explain.reach import Arrivals
from sapwood.tree.schema import Kind

WIDTH, HEIGHT, TOP = 150, 46, 5
LEAF_WIDTH, LEAF_HEIGHT = 84, 22
BINS = 26
MOST_DOTS = 400
MOST_LEVELS = 8
LEVEL_HEIGHT = 12
WIDEST_LEVEL = 84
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


def _sample(n_rows: int, most: int) -> np.ndarray:
    return (
        np.arange(n_rows) if n_rows <= most else np.random.default_rng(0).choice(n_rows, most, replace=False)
    )


class Charts:
    """Makes the charts of one picture."""

    def __init__(self, cards: Cards, examples: Examples) -> None:
        self.wording, self.tree, self.palette, self.examples = (
            cards.wording,
            cards.tree,
            cards.palette,
            examples,
        )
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
        return self._by_value(
            node, x[known], y[known], here.part[known], np.nan if own is None else own[feature]
        )

    def _by_value(self, node: int, x: np.ndarray, y: np.ndarray, part: np.ndarray, own: float) -> Card:
        feature, threshold = self.tree.feature[node], self.tree.threshold[node]
        low, high = usual_range(x)
        cut, own_place = _position(np.array([threshold, own]), low, high)
        place, first = _position(x, low, high), x <= threshold
        whole = feature in self.wording.whole or self.wording.columns[feature].kind is Kind.DATE
        if self.palette.shades:
            step = (
                np.ceil((high - low) / BINS) / (high - low) if whole and 0 < high - low < np.inf else 1 / BINS
            )
            if whole and low <= threshold < high:
                cut = _position(np.floor(threshold) + 0.5, low, high)
            shapes, start, stop = self._histogram(place, first, y, part, cut, step)
        else:
            start, stop = -0.03, 1.03
            shapes = self._scatter(*((at - start) / (stop - start) for at in (place, cut)), first, y, part)
        cut, own_place = (WIDTH * ((at - start) / (stop - start) - 0.5) for at in (cut, own_place))
        base = TOP + HEIGHT
        shapes.append(Line("ML", [(-WIDTH / 2, base), (WIDTH / 2, base)], stroke=RULE))
        if threshold < np.inf:
            shapes.append(Line("ML", [(cut, TOP - 2), (cut, base + 3)], stroke=INK, line=1.2, dashed=True))
        if not np.isnan(own):
            shapes.append(
                Line(
                    "MLL", [(own_place, base - 4), (own_place - 4, base + 3), (own_place + 4, base + 3)], INK
                )
            )
        ends = (
            "≤ " * bool(x.min() < low) + self._tick(feature, low),
            "≥ " * bool(x.max() > high) + self._tick(feature, high),
        )
        shapes += [
            self.pen.write(text, (side - 0.5) * WIDTH, base + 2, side) for side, text in enumerate(ends)
        ]
        return Card(WIDTH, base + 2 + self.pen.height, shapes)

    def _tick(self, feature: int, value: float) -> str:
        text = self.wording.figure(feature, value)
        return (
            text.split()[0]
            if self.wording.columns[feature].kind is Kind.DATETIME
            else self.pen.wrap(text, 62, 1)[0]
        )

    def _histogram(
        self, place: np.ndarray, first: np.ndarray, y: np.ndarray, part: np.ndarray, cut: float, step: float
    ) -> tuple[list[Shape], float, float]:
        """Stacked bars with an edge at the cut, and the positions at which they start and stop."""
        bins = np.floor((place - cut) / step).astype(np.int64)
        bins = np.where(first, np.minimum(bins, -1), np.maximum(bins, 0))
        lowest, n_bins = min(bins.min(), 0), max(bins.max(), -1) - min(bins.min(), 0) + 1
        counts = np.zeros((n_bins, len(self.shades)))
        np.add.at(counts, (bins - lowest, y), part)
        heights = counts * (HEIGHT / counts.sum(axis=1).max())
        tops, width = TOP + HEIGHT - heights.cumsum(axis=1), WIDTH / n_bins
        bars: list[Shape] = [
            Box(
                -WIDTH / 2 + width * (at + 0.07),
                tops[at, shade],
                width * 0.86,
                heights[at, shade],
                self.shades[shade],
            )
            for at, shade in np.argwhere(counts).tolist()
        ]
        return bars, cut + lowest * step, cut + (lowest + n_bins) * step

    def _scatter(
        self, place: np.ndarray, cut: float, first: np.ndarray, y: np.ndarray, part: np.ndarray
    ) -> list[Shape]:
        """The target against the feature, with its mean on each side of the cut."""
        shown = _sample(len(y), MOST_DOTS)
        heights = TOP + (HEIGHT - 2) * (1 - _position(y[shown], *self.target_range))
        shapes: list[Shape] = [_dots(WIDTH * (place[shown] - 0.5), heights)]
        for side, edge in ((first, 0), (~first, 1)):
            if side.any():
                mean = _position(np.average(y[side], weights=part[side]), *self.target_range)
                ends = [(WIDTH * (at - 0.5), TOP + (HEIGHT - 2) * (1 - mean)) for at in (edge, cut)]
                shapes.append(Line("ML", ends, stroke=MEAN, line=1.75))
        return shapes

    def _by_level(self, node: int, codes: np.ndarray, y: np.ndarray, part: np.ndarray) -> Card:
        """A line for each of the commonest levels, grouped by branch."""
        column, totals = self.wording.columns[self.tree.feature[node]], np.bincount(codes, part)
        present, split = np.flatnonzero(totals), self.wording.splits(node)[0]
        listed = dict(zip(split.levels, split.branches, strict=True))
        branch = {
            code: listed.get(code, self.tree.missing[node]) if listed else code > split.threshold
            for code in present
        }
        shown = sorted(
            sorted(present, key=lambda code: -totals[code])[:MOST_LEVELS],
            key=lambda code: (branch[code], code),
        )
        names = [self.pen.wrap(spelling.level(column.levels[code]), WIDEST_LEVEL, 1)[0] for code in shown]
        room = max(map(self.pen.width, names)) + 5
        width = max(WIDTH, room + 90)
        left, length, top = room - width / 2, width - room, float(TOP)
        shapes: list[Shape] = []
        for place, (code, name) in enumerate(zip(shown, names, strict=True)):
            if place and branch[code] != branch[shown[place - 1]]:
                shapes.append(
                    Line(
                        "ML",
                        [(-width / 2, top + 2), (width / 2, top + 2)],
                        stroke=MUTED,
                        line=0.8,
                        dashed=True,
                    )
                )
                top += 4
            own = codes == code
            if self.palette.shades:
                counts = list(zip(self.shades, np.bincount(y[own], part[own]).tolist(), strict=False))
                counts = [(shade, count) for shade, count in counts if count]
                shapes += class_bar(
                    counts, left, top + 2, length * totals[code] / totals.max(), LEVEL_HEIGHT - 4
                )
            else:
                shapes += self._strip(y[own], part[own], left, top, length)
            shapes.append(self.pen.write(name, left - 5, top, 1))
            top += LEVEL_HEIGHT
        if len(present) > len(shown):
            shapes.append(
                self.pen.write(self.wording.say("{:,} rarer levels", len(present) - len(shown)), 0, top, 0.5)
            )
            top += LEVEL_HEIGHT
        return Card(width, top + 3, shapes)

    def _strip(self, y: np.ndarray, part: np.ndarray, left: float, top: float, length: float) -> list[Shape]:
        """One level's targets along a line, with their mean."""
        places = left + length * _position(y[_sample(len(y), MOST_DOTS // 4)], *self.target_range)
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
            shapes.append(
                self.pen.write(
                    self.pen.wrap(spelling.rounded(end, 3), 40, 1)[0], (side - 0.5) * LEAF_WIDTH, base, side
                )
            )
        return Card(LEAF_WIDTH, base + self.pen.height, shapes)


def _dots(x: np.ndarray, y: np.ndarray) -> Dots:
    return Dots(list(zip(x.tolist(), y.tolist(), strict=True)), 1.4, SCALE[3], 0.45)
