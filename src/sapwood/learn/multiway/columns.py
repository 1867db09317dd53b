"""The two ways in which ID3 and C4.5 hold a column.

A category with few levels is *counted*: its levels are bytes, row by row, and one pass over a node's rows
fills the histograms of all such columns. It needs no sorting and no partition. Every other column has sorted
entries.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, subroutine, uint64
from sapwood._threads import parallel_map, spans
from sapwood.learn.criteria import ENTROPY, ROWS, SUMS, WEIGHT, purity, term
from sapwood.learn.sorting import CELLS_PER_TASK, TILE, sort_columns
from sapwood.tree.routing import Cells, cell
from sapwood.tree.tables import starts

FEW_LEVELS = 32  # every node pays for every level of a counted column, present or not


class Columns(NamedTuple):
    codes: np.ndarray  # uint8 (rows, counted features): the level, or for a gap the number of levels
    counted_before: np.ndarray  # per feature and one more; the other features before it are sorted
    first_bucket: np.ndarray  # uint64, per counted feature and one more


def prepare_columns(X: np.ndarray, n_levels: np.ndarray, threads: int = 1) -> tuple[Columns, np.ndarray]:
    """The counted columns, and the entries of the others."""
    counted = (n_levels > 0) & (n_levels <= FEW_LEVELS)
    features = np.flatnonzero(counted)
    codes = np.empty((len(X), len(features)), np.uint8)
    tasks = spans(len(X), codes.size // CELLS_PER_TASK) if len(features) else []
    parallel_map(lambda span: _write_codes(Cells.of(X), features, n_levels, *span, codes), tasks, threads)
    columns = Columns(codes, starts(counted), starts(n_levels[features] + 1).astype(np.uint64))
    if counted.all():
        return columns, np.empty((0, len(X)), np.uint64)
    return columns, sort_columns(X.T[~counted].T if len(features) else X, threads)


@kernel
def _write_codes(
    cells: Cells, features: np.ndarray, n_levels: np.ndarray, start: int, stop: int, codes: np.ndarray
) -> None:
    for first in range(start, stop, TILE):
        for j in range(len(features)):
            feature, gap = features[j], np.float64(n_levels[features[j]])
            for row in range(uint64(first), uint64(min(first + TILE, stop))):
                x = cell(cells, int64(row), feature)
                codes[row, j] = np.int32(x if x < gap else gap)


@inlined
def is_counted(columns: Columns, feature: int) -> bool:
    return columns.counted_before[feature + 1] > columns.counted_before[feature]


@inlined
def sorted_place(columns: Columns, feature: int) -> int:
    """Which row of the entries holds a feature that is not counted."""
    return feature - columns.counted_before[feature]


class Histogram(NamedTuple):
    """A node's rows, by the buckets of all counted features: each one's levels, and then its gaps."""

    sums: np.ndarray  # (classes, buckets)
    weight: np.ndarray
    purity: np.ndarray

    @classmethod
    def allocate(cls, columns: Columns, n_classes: int) -> "Histogram":
        return cls(np.empty((n_classes, columns.first_bucket[-1])), *np.empty((2, columns.first_bucket[-1])))


@subroutine
def count_levels(
    columns: Columns,
    first: int,
    stop: int,
    instances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    n_sums: int,
    histogram: Histogram,
) -> None:
    """Fill the histogram for those of the features ``first:stop`` that are counted.

    In a small node the logarithms cost most, so they are taken here, for all columns in loops that vectorise.
    """
    begin, end = uint64(columns.counted_before[first]), uint64(columns.counted_before[stop])
    if begin == end:
        return
    span = slice(columns.first_bucket[begin], columns.first_bucket[end])
    weight, terms = histogram.weight[span], histogram.purity[span]
    _zero(weight)
    _zero(terms)
    for label in range(n_sums):
        _zero(histogram.sums[label, span])
    for i in range(len(instances)):
        codes, sums, w = columns.codes[instances[i].row], histogram.sums[labels[i]], weights[i]
        for j in range(begin, end):
            sums[columns.first_bucket[j] + codes[j]] += w
    for label in range(n_sums):
        sums = histogram.sums[label, span]
        for bucket in range(len(sums)):
            weight[bucket] += sums[bucket]
            terms[bucket] += term(int64(ENTROPY), sums[bucket])
    for bucket in range(len(terms)):
        terms[bucket] = purity(int64(ENTROPY), terms[bucket], weight[bucket])


@inlined
def _zero(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = 0.0


@inlined
def read_histogram(
    columns: Columns, feature: int, histogram: Histogram, n_sums: int, gaps: np.ndarray
) -> tuple[int, int, int, float]:
    """A counted feature's range of level buckets, how many of them have weight, and their summed purity.

    Its ``gaps`` are filled in too, though as to rows those stats say only whether there are any.
    """
    j = columns.counted_before[feature]
    start, gap = columns.first_bucket[j], columns.first_bucket[j + 1] - uint64(1)
    n_present, summed = 0, 0.0
    for bucket in range(start, gap):
        n_present, summed = n_present + (histogram.weight[bucket] > 0), summed + histogram.purity[bucket]
    gaps[ROWS], gaps[WEIGHT] = histogram.weight[gap] > 0, histogram.weight[gap]
    for label in range(n_sums):
        gaps[SUMS + label] = histogram.sums[label, gap]
    return int64(start), int64(gap), n_present, summed
