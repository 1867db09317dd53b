"""A table as CHAID sees it: every cell a category, and every row with what it counts for in a test."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from sapwood._jit import int64, kernel, uint64
from sapwood._threads import parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.learn import outliers
from sapwood.learn.chaid.merging import MOST_CATEGORIES
from sapwood.learn.chaid.significance import ROWS, SQUARED_WEIGHT, SUMS, TINY, WEIGHT
from sapwood.learn.selection import LEAST_ROWS
from sapwood.learn.sorting import CELLS_PER_TASK, TILE
from sapwood.learn.thresholds import count_steps, multiple
from sapwood.tree.routing import Cells, cell
from sapwood.tree.schema import Kind
from sapwood.tree.tables import starts

MOST_PARTS = 32  # into which threads cut a node's rows
LIGHTEST = 1e-100  # of the heaviest row's weight: the square of less could be 0


class Categories:
    """A column's categories are its levels, or the bands of its values, and last the missing value.

    ``codes`` has each cell's category. The stats of all columns' categories share one array, in which those of column
    ``j`` are ``start[j]:start[j + 1]``, or ``columns[j]``.
    """

    weight: np.ndarray  # per row
    squared_weight: np.ndarray

    def __init__(self, sampling: Sampling, n_intervals: int, round_to: Mapping[int, float], threads: int) -> None:
        self.examples = examples = with_wild_targets_capped(sampling)
        self.threads, self.ordered = threads, np.array([c.kind is not Kind.CATEGORY for c in examples.schema.columns])
        self.weighted = examples.weight is not None or sampling.draw is not None or sampling.design_effect != 1
        self.rows = np.ones(examples.n_rows) if examples.copies is None else examples.copies.astype(np.float64)
        self.weight, self.squared_weight = _weights(sampling) if self.weighted else (self.rows, self.rows)
        rank_weight = self.weight * (sampling.n_draws / self.weight.sum()) if self.weighted else None

        def cuts_of(feature: int) -> np.ndarray:
            x, column = examples.X[:, feature], examples.schema.columns[feature]
            if column.kind is Kind.CATEGORY:
                return np.empty(0)
            if column.kind is Kind.ORDERED:
                few = len(column.levels) <= MOST_CATEGORIES
                return np.arange(len(column.levels) - 1.0) if few else band_cuts(x, rank_weight, MOST_CATEGORIES)
            if step := round_to.get(feature):
                return multiple(band_cuts(count_steps(x, step), rank_weight, n_intervals), step)
            return band_cuts(x, rank_weight, n_intervals)

        self.cuts = parallel_map(cuts_of, range(len(self.ordered)), threads if examples.X.size > CELLS_PER_TASK else 1)
        n_cuts = np.array(list(map(len, self.cuts)))
        self.start = starts(np.where(self.ordered, n_cuts + 1, examples.schema.n_levels) + 1)
        self.columns = [slice(*span) for span in pairwise(self.start.tolist())]
        self.codes = np.empty(examples.X.shape, np.uint8 if np.diff(self.start).max() <= 256 else np.uint32)
        layout = Cells.of(examples.X), self.start, self.ordered, np.concatenate(self.cuts), starts(n_cuts)
        tile = 2, min(TILE, examples.n_rows)
        self._in_parts(lambda part: _code(*layout, part.start, part.stop, np.empty(tile), self.codes), examples.n_rows)

    def stats(self, rows: np.ndarray, parts: np.ndarray | None = None) -> np.ndarray:
        """The stats of each category among some rows, or ``parts`` of them."""
        n_classes, y = self.examples.n_classes, self.examples.y[rows]
        weighted = self.weighted or parts is not None
        share = 1.0 if parts is None else parts
        weight = self.weight[rows] * share if weighted else np.ones(len(rows))
        amounts: list[tuple[np.ndarray | int, np.ndarray]]  # where in the stats each row adds, and what
        if n_classes:
            amounts = [(SUMS + y, weight)]
        else:
            y = _standardised(y)
            amounts = [(WEIGHT, weight), (SUMS, weight * y), (SUMS + 1, weight * y * y)]
        if weighted:
            amounts += [(ROWS, self.rows[rows] * share), (SQUARED_WEIGHT, self.squared_weight[rows] * share)]

        def add_up(part: slice) -> np.ndarray:
            stats = np.zeros((self.start[-1], SUMS + (n_classes or 2)))
            for place, amount in amounts:
                places = np.full(part.stop - part.start, place, np.int32) if isinstance(place, int) else place[part]
                _add_up(self.codes, self.start, rows[part], places, amount[part], stats)
            return stats

        stats = reduce(np.add, self._in_parts(add_up, len(rows)))
        if n_classes:
            stats[:, WEIGHT] = stats[:, SUMS:].sum(axis=1)
        if not weighted:
            stats[:, ROWS] = stats[:, SQUARED_WEIGHT] = stats[:, WEIGHT]
        return stats

    def skewness(self, rows: np.ndarray, total: np.ndarray) -> np.ndarray:
        """Among some rows, whose stats are ``total``, the skewness of each class's indicator or of the number.

        Unequal weights add to it.
        """
        weight, factor = None, 1.0
        if self.weighted:
            weight = self.weight[rows]
            of_draw = self.squared_weight[rows] / weight
            factor = np.average(of_draw**2, weights=weight) / np.average(of_draw, weights=weight) ** 2
        if self.examples.n_classes:
            rate = total[SUMS:] / total[WEIGHT]
            variance = np.maximum(rate * (1 - rate), 0)
            third = variance * (1 - 2 * rate)
        else:
            y = _standardised(self.examples.y[rows]) - total[SUMS] / total[WEIGHT]
            third, variance = (np.average(power, weights=weight, keepdims=True) for power in (y * y * y, y * y))
        return factor * third / np.maximum(variance**1.5, TINY)

    def count(self, rows: np.ndarray) -> float:
        """How many of the user's rows these stand for."""
        return len(rows) if self.examples.copies is None else self.rows[rows].sum()

    def _in_parts(self, task: Callable[[slice], Any], n_rows: int) -> list:
        """The parts do not depend on the threads, so neither does the rounding of sums."""
        n_parts = min(n_rows * len(self.ordered) // (4 * CELLS_PER_TASK), MOST_PARTS)
        return parallel_map(task, [slice(*span) for span in spans(n_rows, n_parts)], self.threads)


def band_cuts(x: np.ndarray, weight: np.ndarray | None, n_intervals: int) -> np.ndarray:
    """The largest value of each band but the last. A value's band is ``floor(midrank * n_intervals / (N + 1))``.

    >>> band_cuts(np.array([0.0] * 99 + [1.0]), None, 10)  # the deciles are all 0
    array([0.])
    """
    counts: np.ndarray
    if weight is None:
        values, counts = np.unique(x, return_counts=True)
    else:
        place, values = pd.factorize(x, sort=True, use_na_sentinel=False)
        counts = np.bincount(place, weight)
    known = ~np.isnan(values)
    values, counts = values[known], counts[known]
    midrank = np.cumsum(counts) - (counts - 1) / 2
    band = np.floor(np.round(midrank * n_intervals / (counts.sum() + 1), 10))
    return values[:-1][np.diff(band) > 0] + 0.0


@kernel
def _code(
    cells: Cells,
    start: np.ndarray,
    ordered: np.ndarray,
    cuts: np.ndarray,
    cut_start: np.ndarray,
    first_row: int,
    stop_row: int,
    buffers: np.ndarray,
    codes: np.ndarray,
) -> None:
    """A tile of cells meets one cut at a time, so that the processor compares several at once."""
    for tile in range(first_row, stop_row, TILE):
        n_rows = min(TILE, stop_row - tile)
        x, category = buffers[0, :n_rows], buffers[1, :n_rows]
        for feature in range(len(ordered)):
            for i in range(len(x)):
                x[i] = cell(cells, tile + i, feature)
                category[i] = 0.0 if ordered[feature] else x[i]
            for cut in cuts[cut_start[feature] : cut_start[feature + 1]]:
                for i in range(len(x)):
                    category[i] += x[i] > cut
            missing = start[feature + 1] - start[feature] - 1
            for i in range(len(x)):
                codes[uint64(tile + i), feature] = missing if np.isnan(x[i]) else int64(category[i])


@kernel
def _add_up(
    codes: np.ndarray, start: np.ndarray, rows: np.ndarray, places: np.ndarray, amounts: np.ndarray, stats: np.ndarray
) -> None:
    """Add each row's amount, at its place, to the stats of all its categories."""
    for i in range(len(rows)):
        own, place, amount = codes[uint64(rows[i])], uint64(places[i]), amounts[i]
        for feature in range(len(own)):
            stats[uint64(start[feature]) + uint64(own[feature]), place] += amount


def _standardised(y: np.ndarray) -> np.ndarray:
    """Moved to near 0 and scaled to about 1, so that squares keep their digits. Equal numbers become exactly 0."""
    y = y - y[np.abs(y - y.mean()).argmin()]
    return np.ldexp(y, -np.frexp(np.abs(y).max())[1])


def _weights(sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight, and its part of the sum of the squared weights of the independent draws."""
    examples = sampling.examples
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    if examples.copies is not None:
        return weight, weight * sampling.design_effect
    weight = np.maximum(weight / weight.max(), LIGHTEST)
    of_draw = weight if sampling.draw is None else np.bincount(sampling.draw, weight)[sampling.draw]
    return weight, weight * of_draw * sampling.design_effect


def with_wild_targets_capped(sampling: Sampling) -> Examples:
    """Where a few wild values make up most of the target's variance, no F test could find anything."""
    examples = sampling.examples
    if sampling.n_draws < LEAST_ROWS or (limits := outliers.fences_of(examples, sampling.n_draws)) is None:
        return examples
    capped = examples.y.clip(*limits)
    before, after = (np.cov(y, aweights=examples.copies, ddof=0) for y in (examples.y, capped))
    return replace(examples, y=capped) if 2 * after < before else examples
