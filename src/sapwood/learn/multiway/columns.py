"""The two ways in which ID3 and C4.5 hold a column.

A category with few levels is *counted*: its levels are bytes, row by row, and one pass over a node's rows
fills the histograms of all such columns. It needs no sorting and no partition. Every other column has sorted
entries.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood._threads import parallel_map, spans
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT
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
            for row in range(np.uint64(first), np.uint64(min(first + TILE, stop))):
                x = cell(cells, np.int64(row), feature)
                codes[row, j] = np.int32(x if x < gap else gap)


@inlined
def is_counted(columns: Columns, feature: int) -> bool:
    return columns.counted_before[feature + 1] > columns.counted_before[feature]


@inlined
def count_levels(
    columns: Columns,
    first: int,
    stop: int,
    instances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    histogram: np.ndarray,
) -> None:
    """Fill the (classes, buckets) histogram for those of the features ``first:stop`` that are counted."""
    begin, end = np.uint64(columns.counted_before[first]), np.uint64(columns.counted_before[stop])
    if begin == end:
        return
    for label in range(len(histogram)):
        for bucket in range(columns.first_bucket[begin], columns.first_bucket[end]):
            histogram[label, bucket] = 0.0
    for i in range(len(instances)):
        codes, sums, w = columns.codes[instances[i].row], histogram[labels[i]], weights[i]
        for j in range(begin, end):
            sums[columns.first_bucket[j] + codes[j]] += w


@inlined
def take_buckets(
    columns: Columns, feature: int, histogram: np.ndarray, buckets: np.ndarray, gaps: np.ndarray
) -> int:
    """Copy out the stats of a counted feature's gaps and of its levels that have weight, and count those
    levels.

    Rows are not counted: that entry of the stats says only whether there are any.
    """
    j, n_buckets = columns.counted_before[feature], np.uint64(0)
    last = columns.first_bucket[j + 1] - np.uint64(1)
    for bucket in range(columns.first_bucket[j], last):
        n_buckets += np.uint64(_copy_bucket(histogram, bucket, buckets[n_buckets]))
    _copy_bucket(histogram, last, gaps)
    return np.int64(n_buckets)


@inlined
def _copy_bucket(histogram: np.ndarray, bucket: np.uint64, stats: np.ndarray) -> bool:
    weight = 0.0
    for label in range(len(histogram)):
        stats[SUMS + label] = histogram[label, bucket]
        weight += histogram[label, bucket]
    stats[ROWS], stats[WEIGHT] = weight > 0, weight
    return weight > 0
