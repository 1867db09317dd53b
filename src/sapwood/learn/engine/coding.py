"""Coding the columns that are counted into histograms instead of being sorted.

Each distinct value of such a column is a *bucket*. Buckets are numbered across the table, by feature and then by
value, with a feature's missing value last. A row is kept as the ascending list of its cells' buckets, less the cells
that hold their column's *commonest* value, whose statistics are found by subtraction. So flags, one-hot columns
and sparse matrices cost only what their other cells do.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood._threads import parallel_map, spans
from sapwood.learn.criteria import SUMS
from sapwood.learn.sorting import CELLS_PER_TASK, HALF, position_of, rank_of, sort_columns
from sapwood.tree.routing import Cells, cell, lowest_bit
from sapwood.tree.tables import runs, starts

LEAST_TABLE = 4000  # rows; the numbers of a smaller table are all sorted
SAMPLE_ROWS = 1024
MOST_STATS = 16_000  # in one column's histogram
ROWS_PER_STAT = 6  # a histogram pays from about this many rows of the table for each of its numbers
COMMON = 0.25  # a value with this share of its column is worth leaving out
SPARSE = 0.5  # stats to fill per row; a column whose uncommon cells take no more is counted, however many values it has
MANY_BUCKETS = 20_000  # so many outgrow the processor's cache, and are better filled in their own order
GOLDEN = uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


class Codes(NamedTuple):
    """A table's counted columns. Every other feature has one bucket, which no row is in."""

    feature: np.ndarray  # int32, per bucket
    value: np.ndarray  # per bucket
    row_span: np.ndarray  # (rows, 2): where each row's list starts and stops in `cells`
    cells: np.ndarray  # uint32 buckets
    # To split a node quickly, columns are also kept whole, as uint16: 0 for the commonest value, else 1 + its rank.
    ranks: np.ndarray
    rank_start: np.ndarray  # per feature; 0 if it has none

    def by_bucket(self) -> np.ndarray:
        """All listed cells as ascending ``bucket << 32 | row``, if the buckets are many. Otherwise nothing."""
        if len(self.feature) < MANY_BUCKETS or not len(self.row_span):
            return np.empty(0, np.uint64)
        start, length = self.row_span[:, 0], np.diff(self.row_span)[:, 0]
        rows = np.arange(len(start), dtype=np.uint64).repeat(length)
        return np.sort(self.cells[runs(start, length)].astype(np.uint64) << HALF | rows)


def choose_counted(X: np.ndarray, n_levels: np.ndarray, n_sums: int) -> tuple[np.ndarray, np.ndarray]:
    """Per feature, whether to count it, and the commonest value to leave out (NaN for none).

    Categories are always counted. The rest is judged on a sample, and a wrong guess costs only time.
    """
    if len(X) < LEAST_TABLE:
        return n_levels > 0, np.full(len(n_levels), np.nan)
    n_values, commonest, share = describe_sample(X[spread_rows(len(X))].T)
    few_values = n_values * (SUMS + n_sums) <= min(MOST_STATS, len(X) / ROWS_PER_STAT)
    counted = (n_levels > 0) | few_values | ((1 - share) * (SUMS + n_sums) <= SPARSE)
    return counted, np.where(counted & (share >= COMMON), commonest, np.nan)


def spread_rows(n_rows: int) -> np.ndarray:
    """A sample of the rows. Steps of the golden ratio fall in with no period of the table."""
    return (np.arange(min(SAMPLE_ROWS, n_rows // 8)) * (np.sqrt(1.25) - 0.5) % 1 * n_rows).astype(np.int64)


def describe_sample(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of the sample's (columns, rows): Chao's (1984) estimate of the number of values in the whole column,
    its commonest known value, and that value's share."""
    n_values, commonest, share = np.full((3, len(columns)), np.nan)
    _describe_sorted(np.sort(np.ascontiguousarray(columns)), n_values, commonest, share)
    return n_values, commonest, share


@kernel
def _describe_sorted(sample: np.ndarray, n_values: np.ndarray, commonest: np.ndarray, share: np.ndarray) -> None:
    for feature in range(len(sample)):
        x, start, seen, once, twice, longest = sample[feature], 0, 0, 0, 0, 0
        for stop in range(1, len(x) + 1):
            if (stop == len(x) or x[stop] != x[start]) and not np.isnan(x[start]):
                if stop - start > longest:
                    longest, commonest[feature] = stop - start, x[start]
                seen, once, twice = seen + 1, once + (stop - start == 1), twice + (stop - start == 2)
                start = stop
        n_values[feature], share[feature] = seen + once * (once - 1) / (2 * twice + 2), longest / len(x)


def code_columns(X: np.ndarray, counted: np.ndarray, commonest: np.ndarray, threads: int) -> Codes:
    """Each thread numbers the values that its rows hold as it meets them; then all are renumbered in order."""
    features = np.flatnonzero(counted)
    if not len(features):
        return _without_ranks(np.arange(len(counted), dtype=np.int32), commonest, np.empty((0, 2), np.int64), _NO_CELLS)
    cells, left_out = Cells.of(X), commonest[features]
    row_span, codes = np.empty((len(X), 2), np.int64), np.empty(len(X) * len(features), np.uint32)
    tasks = spans(len(X), min(threads, codes.size // CELLS_PER_TASK))

    def number(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        room, n_found = min(MOST_STATS, (span[1] - span[0]) * len(features) // 8) + len(features), -1
        while n_found < 0:
            slots, found = np.zeros((2 << room.bit_length(), 2), np.uint64), np.empty(room, np.int64)
            n_found, room = _number_values(cells, features, left_out, *span, slots, found, row_span, codes), 8 * room
        bits, tag = slots[found[:n_found]].T
        return (tag >> HALF).astype(np.int64), bits.copy().view(np.float64)

    listed = np.flatnonzero(~counted | ~np.isnan(commonest))
    parts = [*parallel_map(number, tasks, threads), (listed, commonest[listed])]
    feature, value, bucket = _number_in_order(*map(np.concatenate, zip(*parts, strict=True)))
    # Columns of too many values write their ranks to one more column, which is never read.
    first_bucket = feature.searchsorted(np.arange(len(counted) + 1))
    fits = counted & (np.diff(first_bucket) < 2**16)
    rank_start = np.where(fits, fits.cumsum(), 0) * len(X)
    ranks = np.zeros((1 + np.count_nonzero(fits)) * len(X), np.uint16)
    rank = np.column_stack([rank_start[feature[bucket]], (bucket - first_bucket[feature[bucket]] + 1) % 2**16])
    first = starts([len(part[0]) for part in parts])

    def renumber(task: int) -> None:
        _renumber(codes, row_span, *tasks[task], bucket[first[task] :], rank[first[task] :], ranks)

    parallel_map(renumber, range(len(tasks)), threads)
    return Codes(feature, value, row_span, codes, ranks, rank_start)


def _without_ranks(feature: np.ndarray, value: np.ndarray, row_span: np.ndarray, cells: np.ndarray) -> Codes:
    return Codes(feature, value, row_span, cells, np.empty(0, np.uint16), np.zeros(feature[-1] + 1, np.int64))


_NO_CELLS = np.empty(0, np.uint32)


def code_sparse(X: Any, counted: np.ndarray) -> Codes:
    """The codes of a matrix from `sparse.by_rows`. Its zeros are left out."""
    if not counted.all():
        X = X.copy()
        X.data[~counted[X.indices]] = 0
        X.eliminate_zeros()
    start = X.indptr.astype(np.int64)
    feature, value, bucket = _number_in_order(
        np.append(X.indices, np.arange(len(counted))), np.append(X.data, np.zeros(len(counted)))
    )
    return _without_ranks(feature, value, np.column_stack([start[:-1], start[1:]]), bucket)


def _number_in_order(feature: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of a feature and a value, in order, and the place of each given pair among them."""
    feature, by_value = feature.astype(np.int64, copy=False), sort_columns(value[:, None])[0]
    first, bucket = np.empty(len(value), np.int64), np.empty(len(value), np.uint32)
    n_buckets = _number_pairs(feature, by_value, starts(np.bincount(feature)), np.empty_like(by_value), first, bucket)
    return feature.take(first[:n_buckets]).astype(np.int32), value.take(first[:n_buckets]), bucket


@kernel
def _number_pairs(
    feature: np.ndarray,
    by_value: np.ndarray,
    cursor: np.ndarray,
    in_order: np.ndarray,
    first: np.ndarray,
    bucket: np.ndarray,
) -> int:
    """Deal the entries ``by_value`` to their features, and number them. ``first`` gets one pair of each number."""
    for entry in by_value:
        own = uint64(feature[position_of(entry)])
        in_order[uint64(cursor[own])], cursor[own] = entry, cursor[own] + 1
    n_buckets = start = 0
    for stop in cursor:
        for i in range(start, stop):
            n_buckets += i == start or rank_of(in_order[i]) != rank_of(in_order[i - 1])
            first[n_buckets - 1], bucket[position_of(in_order[i])] = position_of(in_order[i]), n_buckets - 1
        start = stop
    return n_buckets


@inlined
def mix(key: np.uint64) -> np.uint64:
    """A hash whose high half depends on every bit of the key."""
    return (key ^ key >> HALF) * GOLDEN


@kernel
def _number_values(
    cells: Cells,
    features: np.ndarray,
    commonest: np.ndarray,
    start: int,
    stop: int,
    slots: np.ndarray,
    found: np.ndarray,
    row_span: np.ndarray,
    codes: np.ndarray,
) -> int:
    """List the rows ``start:stop`` by numbers for their pairs of a feature and a value.

    ``slots`` is a hash table of a value's bits, and then ``feature << 32 | number``. Numbers count from 1, and
    ``found`` gets each one's slot. Returns how many there are, or -1 if there is no room for them.
    """
    n_found, n_codes, last_slot = 0, uint64(start * len(features)), uint64(len(slots) - 1)
    for row in range(start, stop):
        if n_found + len(features) > len(found):
            return -1
        row_span[row, 0] = n_codes
        for first in range(0, len(features), 32):
            uncommon = int64(0)
            for j in range(uint64(first), uint64(min(first + 32, len(features)))):
                uncommon |= int64(cell(cells, row, features[j]) != commonest[j]) << (int64(j) - first)
            while uncommon:
                feature, uncommon = uint64(features[uint64(first + lowest_bit(uncommon))]), uncommon & uncommon - 1
                bits = np.float64(cell(cells, row, int64(feature))).view(np.uint64)
                slot = mix(bits + feature) >> HALF & last_slot
                while slots[slot, 1] and (slots[slot, 0] != bits or rank_of(slots[slot, 1]) != feature):
                    slot = (slot + uint64(1)) & last_slot
                if not slots[slot, 1]:
                    found[n_found], n_found = slot, n_found + 1
                    slots[slot, 0], slots[slot, 1] = bits, feature << HALF | uint64(n_found)
                codes[n_codes], n_codes = position_of(slots[slot, 1]) - uint64(1), n_codes + uint64(1)
        row_span[row, 1] = n_codes
    return n_found


@kernel
def _renumber(
    codes: np.ndarray,
    row_span: np.ndarray,
    start: int,
    stop: int,
    bucket: np.ndarray,
    rank: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """Turn a thread's numbers into buckets. Per number, ``rank`` has its column's start and what to write there."""
    for row in range(start, stop):
        for i in range(uint64(row_span[row, 0]), uint64(row_span[row, 1])):
            number = codes[i]
            codes[i], ranks[uint64(rank[number, 0] + row)] = bucket[number], rank[number, 1]
