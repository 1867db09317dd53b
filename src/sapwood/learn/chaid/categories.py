"""A table as CHAID sees it: every cell a category, and every row with what it counts for in a test."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from sapwood._jit import kernel, uint64
from sapwood._threads import parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.data.repeats import row_hashes
from sapwood.data.sampling import Sampling
from sapwood.learn import outliers
from sapwood.learn.chaid.merging import MOST_CATEGORIES
from sapwood.learn.chaid.significance import ROWS, SQUARED_WEIGHT, SUMS, WEIGHT
from sapwood.learn.selection import LEAST_ROWS
from sapwood.learn.sorting import CELLS_PER_TASK
from sapwood.learn.thresholds import count_steps, multiple
from sapwood.tree.schema import Kind
from sapwood.tree.tables import starts

CROSS_TABLE = 64  # distinct rows of features; the counts of so few may well be round numbers
LIGHTEST = 1e-100  # of the heaviest row's weight: the square of less could be 0


class Categories:
    """Each column's categories are its levels, or the bands of its numbers, and last the missing value."""

    def __init__(self, sampling: Sampling, n_intervals: int, round_to: Mapping[int, float], threads: int) -> None:
        self.examples = examples = with_wild_targets_capped(sampling)
        self.threads, self.n_levels = threads, examples.schema.n_levels
        self.rows = np.ones(examples.n_rows) if examples.copies is None else examples.copies.astype(np.float64)
        self.weight, self.squared_weight = _weights(sampling)
        self.codes = np.empty(examples.X.shape[::-1], np.uint32)  # (features, rows)
        rank_weight = None if examples.weight is None else self.weight * (self.rows.sum() / self.weight.sum())

        def code(feature: int) -> np.ndarray:
            x, column = np.ascontiguousarray(examples.X[:, feature]), examples.schema.columns[feature]
            if column.kind is Kind.CATEGORY:
                self.codes[feature] = np.fmin(x, len(column.levels))
                return np.empty(0)
            if column.kind is Kind.ORDERED and len(column.levels) <= MOST_CATEGORIES:
                cuts = np.arange(len(column.levels) - 1.0)
            elif step := round_to.get(feature):
                cuts = multiple(band_cuts(count_steps(x, step), rank_weight, n_intervals), step)
            else:
                cuts = band_cuts(x, rank_weight, n_intervals)
            _code_bands(x, cuts, self.codes[feature])
            return cuts

        self.cuts = parallel_map(code, range(len(self.codes)), self._threads_for(self.codes.size))
        self.start = starts([(n or len(cuts) + 1) + 1 for n, cuts in zip(self.n_levels, self.cuts, strict=True)])

    def stats(self, rows: np.ndarray, parts: np.ndarray | None = None) -> list[np.ndarray]:
        """For each feature, the stats of each of its categories among some rows, or ``parts`` of them."""
        n_classes, y = self.examples.n_classes, self.examples.y[rows]
        amounts = np.array([self.rows[rows], self.weight[rows], self.squared_weight[rows]])
        amounts *= 1 if parts is None else parts
        if n_classes:
            labels, numbers = y, np.empty(0)
        else:  # near 0 and of size 1, so that its squares keep their digits
            y = y - np.partition(y, len(y) // 2)[len(y) // 2]
            labels, numbers = np.empty(0, np.int32), np.ldexp(y, -np.frexp(np.abs(y).max())[1])
        stats = np.zeros((self.start[-1], SUMS + (n_classes or 2) + 1))

        def add_up(span: tuple[int, int]) -> None:
            _add_up(self.codes[slice(*span)], self.start[span[0] :], rows, amounts, labels, numbers, stats)

        threads = self._threads_for(len(rows) * len(self.codes))
        parallel_map(add_up, spans(len(self.codes), threads), threads)
        return np.split(stats, self.start[1:-1])

    def _threads_for(self, n_cells: int) -> int:
        return self.threads if n_cells >= CELLS_PER_TASK else 1


def band_cuts(x: np.ndarray, weight: np.ndarray | None, n_intervals: int) -> np.ndarray:
    """The largest value of each band but the last. A value's band is ``floor(midrank * n_intervals / (N + 1))``.

    >>> band_cuts(np.array([0.0] * 99 + [1.0]), None, 10)  # the deciles are all 0
    array([0.])
    """
    known = ~np.isnan(x)
    if weight is None:
        values, counts = np.unique(x[known], return_counts=True)
    else:
        values, place = np.unique(x[known], return_inverse=True)
        counts = np.bincount(place, weight[known])
    midrank = np.cumsum(counts) - (counts - 1) / 2
    band = np.floor(np.round(midrank * n_intervals / (counts.sum() + 1), 10))
    return values[:-1][np.diff(band) > 0] + 0.0


@kernel
def _code_bands(x: np.ndarray, cuts: np.ndarray, codes: np.ndarray) -> None:
    for row in range(len(x)):
        codes[row] = len(cuts) + 1 if np.isnan(x[row]) else 0
    for cut in cuts:
        for row in range(len(x)):
            codes[row] += x[row] > cut


@kernel
def _add_up(
    codes: np.ndarray,
    start: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    labels: np.ndarray,
    numbers: np.ndarray,
    stats: np.ndarray,
) -> None:
    """``amounts`` has the rows, weight and squared weight of each of the ``rows``. One of the two targets is empty."""
    for feature in range(len(codes)):
        column, own = codes[feature], stats[start[feature] :]
        for i in range(len(rows)):
            category, weight = own[column[uint64(rows[i])]], amounts[1, i]
            category[ROWS] += amounts[0, i]
            category[WEIGHT] += weight
            category[SQUARED_WEIGHT] += amounts[2, i]
            if len(labels):
                category[uint64(SUMS + labels[i])] += weight
            else:
                category[SUMS] += weight * numbers[i]
                category[SUMS + 1] += weight * numbers[i] * numbers[i]


def _weights(sampling: Sampling) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight, and its part of the sum of the squared weights of the independent draws."""
    examples = sampling.examples
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    if examples.copies is not None:
        return weight, weight * sampling.design_effect
    weight = np.maximum(weight / weight.max(), LIGHTEST)
    of_draw = weight if sampling.draw is None else np.bincount(sampling.draw, weight)[sampling.draw]
    return weight, weight * of_draw * sampling.design_effect


def with_round_counts_trusted(sampling: Sampling) -> Sampling:
    """A small cross table whose counts are all multiples of 10 looks stacked, but is far more often a textbook's."""
    if sampling.draw is None:
        return sampling
    n_patterns = len(pd.unique(row_hashes(sampling.examples.X)))
    return replace(sampling, draw=None) if n_patterns <= min(CROSS_TABLE, sampling.n_draws / 1.5) else sampling


def with_wild_targets_capped(sampling: Sampling) -> Examples:
    """Where a few wild values make up most of the target's variance, no F test could find anything."""
    examples = sampling.examples
    if examples.n_classes or sampling.n_draws < LEAST_ROWS:
        return examples
    limits = outliers.fences(outliers.extremes(examples.y, examples.copies), sampling.n_draws)
    if limits is None:
        return examples
    capped = examples.y.clip(*limits)
    before, after = (np.cov(y, aweights=examples.copies, ddof=0) for y in (examples.y, capped))
    return replace(examples, y=capped) if 2 * after < before else examples
