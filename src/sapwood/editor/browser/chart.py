"""The target across the values of one column, at one node: the chart on which a person places cuts."""

from itertools import pairwise
from math import ceil, log10
from typing import NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.colours import EVENT, SCALE, Palette
from sapwood.editor.profile import binned
from sapwood.editor.questions import own_value
from sapwood.explain import spelling
from sapwood.explain.wording import Wording
from sapwood.tree.reach import Arrivals
from sapwood.tree.schema import Kind

MOST_BARS = 24
STOPS_PER_BAR = 8  # places to which a cut can be dragged
ROWS_PER_BAR = 30  # on average; the bars of fewer would show little but noise
FEWEST_BARS = 8
FEW_ROWS = 10
SAMPLE_ROWS = 20_000  # enough to place the stops
TICK_ROOM = 2  # percent of the chart's width for each character of a label
MOST_LEVELS = 100  # that are listed, the commonest first


class Piece(NamedTuple):
    """A stretch of a bar. Both figures are percentages of the chart's scale."""

    start: float
    length: float
    colour: str


class Bar(NamedTuple):
    name: str
    outcome: str
    rows: str
    pieces: list[Piece]
    size: float  # its weight, as a percentage of the largest bar's
    width: int = 1  # in stops
    level: int = -1


class Chart:
    """One column's chart, on the training rows that are ``here``.

    A ``small`` one has no labels, so it lists fewer levels, and a bar of few rows runs off its scale.

    Attributes
    ----------
    bars : list of Bar
        Of levels, or of ranges of about equal numbers of rows. Missing values are in ``missing``.
    stops : ndarray
        Round cuts, evenly spaced on the chart. The bars end at some of them. Empty for a category.
    """

    def __init__(self, wording: Wording, examples: Examples, here: Arrivals, feature: int, small: bool = False) -> None:
        self.wording, self.feature, self.column = wording, feature, wording.columns[feature]
        self.palette = Palette(wording, np.zeros(1, np.int64))
        x, self.stops = examples.X[:, feature][here.rows], np.empty(0)
        self.by_level = self.column.kind is Kind.CATEGORY
        if self.by_level:
            n_bins, bins = len(self.column.levels), np.nan_to_num(x, nan=len(self.column.levels)).astype(np.int64)
        else:
            self.stops, ends = _stops(x[:: 1 + len(x) // SAMPLE_ROWS], whole=self.column.kind is not Kind.NUMBER)
            n_bins, bins = len(ends) + 1, np.searchsorted(np.append(self.stops[ends], np.inf), x)  # NaN sorts last
        self._rows, self._weight, sums = binned(examples, here, bins, n_bins + 1)
        self._values = sums / np.where(self._weight > 0, self._weight, 1)[:, None]
        self._overall = sums.sum(axis=0) / (self._weight.sum() or 1)
        self._output = examples.schema.target.ranked_output or 0
        levels = self._listed_levels(MOST_BARS if small else MOST_LEVELS) if self.by_level else []
        drawn = [*(levels if self.by_level else range(n_bins)), n_bins]
        scaled = self._rows[drawn] > (min(FEW_ROWS, self._rows.max() / 2) if small else 0)
        outcomes = np.append(self._values[drawn, self._output][scaled], self._overall[self._output])
        self._low = 0.0 if wording.classes else float(outcomes.min())
        self._high = 1.0 if self.palette.by_class else float(outcomes.max())
        self.bars = self._level_bars(levels) if self.by_level else self._range_bars(ends)
        self.missing = self._bar(n_bins, wording.say("missing")) if self._rows[-1] else None
        self.n_unlisted = int(np.count_nonzero(self._rows[:-1])) - len(levels) if self.by_level else 0

    @property
    def average(self) -> float | None:
        """Where the node's own rate or mean lies on the scale."""
        return None if self.palette.by_class else self._on_scale(self._overall[self._output])

    def scale_ends(self) -> list[str]:
        return [self._spelt(self._high), self._spelt(self._low)]

    def legend(self) -> list[tuple[str, str]]:
        """Each class's name and colour, if the bars are stacks of classes."""
        coloured = self.palette.coloured if self.palette.by_class else []
        return [(self.wording.classes[k], self.palette.shades[self.palette.shade_of[k]]) for k in coloured]

    def stop_texts(self) -> list[str]:
        return [cut_text(self.wording, self.feature, stop) for stop in self.stops.tolist()]

    def ticks(self) -> list[tuple[float, str]]:
        """A few of the bars' ends: each one's place, as a percentage of the chart's width, and its value."""
        texts, found = self.stop_texts(), list[tuple[float, str]]()
        room = TICK_ROOM * (max(map(len, texts), default=0) + 2)
        for end in np.cumsum([bar.width for bar in self.bars[:-1]], dtype=int).tolist():
            if (place := round(100 * end / (len(texts) + 1), 2)) >= (found[-1][0] + room if found else 0):
                found.append((place, texts[end - 1]))
        return found

    def _listed_levels(self, most: int) -> list[int]:
        """In the order of their rates or means, so that good groups are neighbours; or else in their own."""
        commonest = np.argsort(-self._rows[:-1], kind="stable")[:most]
        levels = sorted(commonest[self._rows[commonest] > 0].tolist(), key=self.wording.ranks(self.feature).__getitem__)
        if self.wording.classes and self.wording.event is None:
            return levels
        return sorted(levels, key=lambda level: -self._values[level, self._output])

    def _level_bars(self, levels: list[int]) -> list[Bar]:
        name = self.wording.level_name
        return [self._bar(level, name(self.column.levels[level]))._replace(level=level) for level in levels]

    def _range_bars(self, ends: np.ndarray) -> list[Bar]:
        cuts = [cut_text(self.wording, self.feature, cut) for cut in self.stops[ends].tolist()]
        names = [f"{low} < · ≤ {high}" for low, high in pairwise(cuts)]
        names = [f"≤ {cuts[0]}", *names, f"> {cuts[-1]}"] if cuts else [""]
        widths = np.diff([-1, *ends, len(self.stops)]).tolist()
        return [self._bar(k, name)._replace(width=widths[k]) for k, name in enumerate(names)]

    def _bar(self, k: int, name: str) -> Bar:
        value, size = self._values[k], round(100 * self._weight[k] / (self._weight.max() or 1), 1)
        if not self._rows[k]:
            return Bar(name, "", self.wording.rows(0), [], 0)
        outcome = self._spelt(value[self._output])
        if self.palette.by_class:
            shares = 100 * np.bincount(self.palette.shade_of, value)
            stack = zip((shares.cumsum() - shares).round(1), shares.round(1), self.palette.shades, strict=True)
            pieces = [Piece(*piece) for piece in stack if piece[1]]
            shown = int(value.argmax()) if self.wording.event is None else self.wording.event
            outcome = self.wording.rate_of(shown, value[shown])
        elif self.wording.classes:
            pieces = [Piece(0, self._on_scale(value[self._output]), EVENT)]
        else:  # a mean has no natural zero, so its bar starts at the node's mean
            low, high = sorted(map(self._on_scale, (value[0], self._overall[0])))
            pieces = [Piece(low, round(high - low, 1), SCALE[3] if value[0] > self._overall[0] else SCALE[1])]
        return Bar(name, outcome, self.wording.rows(self._rows[k]), pieces, size)

    def _on_scale(self, value: float) -> float:
        return round(100 * min(max((value - self._low) / (self._high - self._low or 1), 0), 1), 1)

    def _spelt(self, value: float) -> str:
        return spelling.rate(value) if self.wording.classes else self.wording.amount(value)


def cut_text(wording: Wording, feature: int, cut: float) -> str:
    """A cut as a person would type it."""
    column = wording.columns[feature]
    return spelling.exact(cut) if column.kind is Kind.NUMBER else str(own_value(column, cut))


def _stops(x: np.ndarray, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """Round cuts between the values, and the positions among them of those at which a bar ends."""
    x = np.sort(x[np.isfinite(x)])
    values, n_bars = np.unique(x), int(np.clip(len(x) // ROWS_PER_BAR, FEWEST_BARS, MOST_BARS))
    if len(values) <= n_bars:
        return values[:-1], np.arange(max(len(values) - 1, 0))
    n_stops = MOST_BARS * STOPS_PER_BAR
    marks = values if len(values) <= n_stops else np.unique(x[np.linspace(0, len(x) - 1, n_stops).astype(int)])
    ranges = pairwise(marks.tolist())
    stops = marks[:-1] if whole else np.array([_roundest(low, high) for low, high in ranges])
    ends, start, least = list[int](), 0, len(x) / n_bars
    for place, n_below in enumerate(np.searchsorted(x, stops, "right").tolist()):
        if n_below - start >= least or (not ends and place == len(stops) - 1):
            ends.append(place)
            start = n_below
    return stops, np.array(ends)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from ``low`` up to, but not including, ``high``."""
    first = -ceil(log10(max(abs(low), abs(high))))
    for decimals in range(first, min(first + 16, 300)):
        if low <= (number := round(ceil(low * 10.0**decimals) / 10.0**decimals, decimals)) < high:
            return number
    return low
