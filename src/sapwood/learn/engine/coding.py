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
from sapwood.learn.sorting import CELLS_PER_TASK, HALF, order_key
from sapwood.tree.routing import Cells, cell

LEAST_TABLE = 4000  # rows; the numbers of a smaller table are all sorted
SAMPLE_ROWS = 1024
MOST_STATS = 16_000  # in one column's histogram
ROWS_PER_STAT = 6  # a histogram pays from about this many rows of the table for each of its numbers
COMMON = 0.25  # a value with this share of its column is worth leaving out
SPARSE = 0.5  # stats to fill per row; a column whose uncommon cells take no more is counted, however many values it has
GOLDEN = uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


class Codes(NamedTuple):
    """A table's counted columns. Every other feature has one bucket, which no row is in."""

    feature: np.ndarray  # int32, per bucket
    value: np.ndarray  # per bucket
    row_span: np.ndarray  # (rows, 2): where each row's list starts and stops in `cells`
    cells: np.ndarray  # uint32 buckets


def choose_counted(X: np.ndarray, n_levels: np.ndarray, n_sums: int) -> tuple[np.ndarray, np.ndarray]:
    """Per feature, whether to count it, and the commonest value to leave out (NaN for none).

    Categories are always counted. The rest is judged on a sample, and a wrong guess costs only time.
    """
    commonest = np.full(len(n_levels), np.nan)
    if len(X) < LEAST_TABLE:
        return n_levels > 0, commonest
    rows = (np.arange(min(SAMPLE_ROWS, len(X) // 8)) * (np.sqrt(1.25) - 0.5) % 1 * len(X)).astype(np.int64)
    sample = X[rows].T.copy()  # steps of the golden ratio fall in with no period of the table
    sample.sort()
    n_values, share = np.empty((2, len(n_levels)))
    _describe_sample(sample, n_values, commonest, share)
    few_values = n_values * (SUMS + n_sums) <= min(MOST_STATS, len(X) / ROWS_PER_STAT)
    counted = (n_levels > 0) | few_values | ((1 - share) * (SUMS + n_sums) <= SPARSE)
    return counted, np.where(counted & (share >= COMMON), commonest, np.nan)


@kernel
def _describe_sample(sample: np.ndarray, n_values: np.ndarray, commonest: np.ndarray, share: np.ndarray) -> None:
    """From each sorted row of ``sample``: Chao's (1984) estimate of the column's number of values, its commonest known
    value, and that value's share."""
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
        return Codes(np.arange(len(counted), dtype=np.int32), commonest, np.empty((0, 2), np.int64), _NO_CELLS)
    cells, left_out = Cells.of(X), commonest[features]
    row_span, codes = np.empty((len(X), 2), np.int64), np.empty(len(X) * len(features), np.uint32)
    tasks = spans(len(X), min(threads, codes.size // CELLS_PER_TASK))

    def number(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        room, n_found = min(4 * MOST_STATS // SUMS, (span[1] - span[0]) * len(features)) + len(features), -1
        while n_found < 0:
            slots = np.zeros(2 << room.bit_length(), np.uint32)
            found = _Found(slots, np.empty(room + 1, np.int32), np.empty(room + 1), np.empty_like(features))
            n_found, room = _number_values(cells, features, left_out, *span, found, row_span, codes), 8 * room
        return found.feature[1 : n_found + 1], found.value[1 : n_found + 1]

    listed = np.flatnonzero(~counted | ~np.isnan(commonest))
    parts = [*parallel_map(number, tasks, threads), (listed, commonest[listed])]
    feature, value, bucket = _number_in_order(*map(np.concatenate, zip(*parts, strict=True)))
    first = np.cumsum([0] + [len(part[0]) for part in parts])

    def renumber(task: int) -> None:
        start, stop = tasks[task]
        _renumber(codes[row_span[start, 0] : row_span[stop - 1, 1]], bucket[first[task] : first[task + 1]])

    parallel_map(renumber, range(len(tasks)), threads)
    return Codes(feature, value, row_span, codes)


_NO_CELLS = np.empty(0, np.uint32)


def code_sparse(X: Any) -> Codes:
    """The codes of a SciPy matrix in canonical CSR form. Every column is counted, and its zeros are left out."""
    n_features = X.shape[1]
    feature, value, bucket = _number_in_order(
        np.append(X.indices, np.arange(n_features)), np.append(X.data, np.zeros(n_features))
    )
    return Codes(feature, value, np.column_stack([X.indptr[:-1], X.indptr[1:]]).astype(np.int64), bucket[: X.nnz])


def _number_in_order(feature: np.ndarray, value: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of a feature and a value, in order, and the place of each given pair among them."""
    values, rank = np.unique(value, return_inverse=True)
    pairs, bucket = np.unique(feature.astype(np.int64) << 32 | rank, return_inverse=True)
    return (pairs >> 32).astype(np.int32), values[pairs & 0xFFFFFFFF], bucket.astype(np.uint32)


class _Found(NamedTuple):
    """A hash table of pairs of a feature and a value, numbered from 1."""

    slots: np.ndarray  # each holds a pair's number, or 0
    feature: np.ndarray
    value: np.ndarray
    uncommon: np.ndarray  # a buffer: the features in which one row differs from the commonest value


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
    found: _Found,
    row_span: np.ndarray,
    codes: np.ndarray,
) -> int:
    """List the rows ``start:stop`` by the numbers of their pairs. Returns how many pairs there are, or -1 if there is
    no room for them."""
    slots, uncommon, last_slot = found.slots, found.uncommon, uint64(len(found.slots) - 1)
    n_found, n_codes = 0, uint64(start * len(features))
    for row in range(start, stop):
        if n_found + len(features) >= len(found.value):
            return -1
        n_uncommon = uint64(0)
        for j in range(len(features)):
            uncommon[n_uncommon] = features[j]
            n_uncommon += uint64(cell(cells, row, features[j]) != commonest[j])
        row_span[row, 0] = n_codes
        for i in range(n_uncommon):
            feature = uncommon[i]
            x = cell(cells, row, feature)
            key = order_key(x)
            slot = mix(key + uint64(feature)) >> HALF & last_slot
            while slots[slot] and (found.feature[slots[slot]] != feature or order_key(found.value[slots[slot]]) != key):
                slot = (slot + uint64(1)) & last_slot
            if not slots[slot]:
                n_found += 1
                slots[slot], found.feature[n_found], found.value[n_found] = n_found, feature, x
            codes[n_codes] = int64(slots[slot]) - 1
            n_codes += uint64(1)
        row_span[row, 1] = n_codes
    return n_found


@kernel
def _renumber(codes: np.ndarray, bucket: np.ndarray) -> None:
    for i in range(len(codes)):
        codes[i] = bucket[codes[i]]
