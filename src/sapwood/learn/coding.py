"""Columns with few distinct values, kept as small codes instead of being sorted.

A large node counts such a column into a histogram, which takes one pass and needs no partition afterwards. Only
once a node has too few rows for that to pay are its entries made, by a counting sort.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import int64, kernel, subroutine, uint64
from sapwood._threads import parallel_map, spans
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, clear
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.sorting import GAP, HALF, TILE, order_key
from sapwood.tree.routing import Cells, cell

NEVER = 2**62
MOST_CODES = 4095
SLOT_BITS = 14  # a sparse hash table: each collision is a mispredicted branch
GOLDEN = uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
FEATURES_PER_TASK = 16
LEAST_TABLE = 10_000  # rows
LEAST_NODE = 256
ROWS_PER_STAT = 3  # a histogram pays from about this many rows for each of its numbers
STREAMS = 4


class Coded(NamedTuple):
    codes: np.ndarray  # uint16 (coded features, rows): the value's rank, or for a gap the number of values
    place: np.ndarray  # per feature: its row of `codes`
    n_values: np.ndarray  # per feature
    least: np.ndarray  # per feature: the fewest rows for which a histogram is used; NEVER if it is not coded

    @classmethod
    def nothing(cls, n_features: int) -> "Coded":
        never = np.full(n_features, NEVER)
        return cls(np.empty((0, 0), np.uint16), never, never, never)


def code_columns(X: np.ndarray, n_sums: int, threads: int) -> Coded:
    """Code the columns that have few enough values for the size of the table."""
    n_rows, n_features = X.shape
    if n_rows < LEAST_TABLE:
        return Coded.nothing(n_features)
    rows_per_value = ROWS_PER_STAT * (SUMS + n_sums)
    limit = min(MOST_CODES, n_rows // (2 * rows_per_value))
    n_values = _code(X, np.arange(n_features), limit + TILE, limit, threads)[1]  # rules out continuous columns
    features, place = np.flatnonzero(n_values <= limit), np.zeros(n_features, np.int64)
    if not len(features):
        return Coded.nothing(n_features)
    codes, n_values[features] = _code(X, features, n_rows, limit, threads)
    place[features] = np.arange(len(features))
    least = np.where(n_values <= limit, np.maximum(n_values * rows_per_value, LEAST_NODE), NEVER)
    return Coded(codes, place, np.minimum(n_values, limit), least)


def _code(X: np.ndarray, features: np.ndarray, n_rows: int, limit: int, threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The codes of the first rows of some features, and their numbers of values. Counting stops past ``limit``."""
    codes, n_values = np.empty((len(features), n_rows), np.uint16), np.zeros(len(features), np.int64)

    def code(span: tuple[int, int]) -> None:
        own, size = slice(*span), span[1] - span[0]
        slots, keys = (np.zeros((size, 1 << SLOT_BITS), np.uint16), np.empty((size, limit + TILE + 1), np.uint64))
        _number_values(
            Cells.of(X), features[own], limit, np.empty(TILE, np.uint64), slots, keys, n_values[own], codes[own]
        )
        for column, found, count in zip(codes[own], keys, n_values[own], strict=True):
            if count <= limit:
                _recode(column, found[: count + 1].argsort().argsort().astype(np.uint16))

    parallel_map(code, spans(len(features), max(threads, len(features) // FEATURES_PER_TASK)), threads)
    return codes, n_values


@kernel
def _number_values(
    cells: Cells,
    features: np.ndarray,
    limit: int,
    tile: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    n_values: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Number each column's values from 1 in order of appearance, through a hash table. A gap is 0."""
    for first in range(0, codes.shape[1], TILE):
        for i in range(len(features)):
            if n_values[i] > limit:
                continue
            table, found, column, feature = slots[i], keys[i], codes[i], features[i]
            found[0] = order_key(np.nan)
            size = min(TILE, len(column) - first)
            for j in range(size):
                tile[j] = order_key(cell(cells, first + j, feature))
            for j in range(size):
                key, row = tile[j], uint64(first + j)
                slot = (key ^ key >> HALF) * GOLDEN >> uint64(64 - SLOT_BITS)
                while found[table[slot]] != key:  # a gap's search ends at the first empty slot
                    if table[slot] == 0:
                        n_values[i] += 1
                        table[slot], found[n_values[i]] = n_values[i], key
                    else:
                        slot = (slot + uint64(1)) & uint64(len(table) - 1)
                column[row] = table[slot]


@kernel
def _recode(codes: np.ndarray, rank: np.ndarray) -> None:
    for row in range(len(codes)):
        codes[row] = rank[codes[row]]


@subroutine
def count_codes(
    coded: Coded,
    feature: int,
    rows: np.ndarray,
    instances: Instances,
    start: int,
    n_sums: int,
    stats: np.ndarray,
    starts: np.ndarray,
) -> tuple[int, int]:
    """`fill_buckets` for the ``rows`` at the positions from ``start``. Also gives how many are not gaps."""
    codes, gap = coded.codes[coded.place[feature]], coded.n_values[feature]
    labels, amounts, weights = instances.label[start:], instances.amount[start:], instances.weight[start:]
    for code in range(gap + 1):
        clear(stats[code], n_sums)
    counts_alone = len(labels) > 0 and len(weights) == 0
    if counts_alone:
        # Neighbouring rows often share a code, and would wait for each other's sums. Distant ones do not.
        stride = uint64(len(rows) // STREAMS)
        for first in range(stride):
            for stream in range(uint64(STREAMS)):
                i = first + stream * stride
                stats[codes[rows[i]], uint64(SUMS) + labels[i]] += 1.0
        for i in range(stride * uint64(STREAMS), uint64(len(rows))):
            stats[codes[rows[i]], uint64(SUMS) + labels[i]] += 1.0
    else:
        for j in range(len(rows)):
            code, w = codes[rows[j]], weight_at(weights, uint64(j))
            stats[code, ROWS] += 1.0
            stats[code, WEIGHT] += w
            if len(labels):
                stats[code, uint64(SUMS) + labels[j]] += w
            else:
                stats[code, SUMS] += amounts[j]
    n_buckets = n_known = starts[0] = 0
    for code in range(gap + 1):
        bucket, n_known = stats[code], starts[n_buckets]
        if counts_alone:
            for k in range(SUMS, SUMS + n_sums):
                bucket[ROWS] += bucket[k]
            bucket[WEIGHT] = bucket[ROWS]
        if bucket[ROWS]:
            starts[n_buckets + 1] = starts[n_buckets] + int64(bucket[ROWS])
            for k in range(SUMS + n_sums):
                stats[n_buckets, k] = bucket[k]
            n_buckets += 1
    return n_buckets, n_known


@subroutine
def sort_codes(
    coded: Coded, feature: int, rows: np.ndarray, start: int, cursor: np.ndarray, entries: np.ndarray
) -> None:
    """Make the entries of the ``rows`` at the positions from ``start``."""
    codes, gap = coded.codes[coded.place[feature]], coded.n_values[feature]
    for code in range(gap + 1):
        cursor[code] = 0
    for i in range(len(rows)):
        cursor[codes[rows[i]]] += 1
    before = 0
    for code in range(gap + 1):
        cursor[code], before = before, before + cursor[code]
    for i in range(len(rows)):
        own = codes[rows[i]]
        entries[uint64(cursor[own])] = (GAP if own == gap else uint64(own)) << HALF | uint64(start + i)
        cursor[own] += 1
