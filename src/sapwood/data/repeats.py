"""Whether identical rows are independent draws, or copies of one.

Rows with the same features form a *pattern*. In a table that was stacked, bootstrapped or oversampled, a pattern's rows
are copies: held out from each other, they would reward a tree for remembering them. In a table of codes and flags they
may be different people who gave the same answers. The sign of such draws is that identical rows disagree about the
target, or that so few patterns are possible that rows must repeat.

A table of codes can have both. Keeping a rare pattern in one fold costs little: a tree learns it from its neighbours.
But a tree must be tested on the common patterns that it has met, so those are shared among the folds.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood._threads import parallel_map, spans
from sapwood.data.sparse import dense
from sapwood.tree.routing import Cells, cell

# Disagreement is the chance that two rows differ in the target, as a share of that chance in the whole table.
SOME_DISAGREEMENT = 0.05  # copies have none at all
MUCH_DISAGREEMENT = 0.5
COMMON_PATTERN = 30  # rows; a bootstrap seldom makes so many of a few draws
FEW_TO_DEAL = 64  # patterns
PATTERNS_PER_LEVEL = 4  # with no more, a pattern that is held out often takes its level with it
FILLED_SHARE = 0.25  # of all combinations of the columns' values
FEW_VALUES = 32  # a numeric column with no more is a code
FEW_PATTERNS, OFTEN = 300, 10  # so few patterns, each met so often, are a lookup table

CELLS_PER_TASK = 100_000
_MULTIPLIER = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = uint64(32)


def row_hashes(X: Any, threads: int = 1) -> np.ndarray:
    """A uint64 for each row of an encoded table: the same for identical rows, and otherwise all but surely not.

    It is a sum over the row's cells, in which a 0 counts for nothing, so a sparse matrix has its dense table's.
    """
    hashes = np.zeros(X.shape[0], np.uint64)
    multipliers = pd.util.hash_array(np.arange(1, X.shape[1] + 1)) | np.uint64(1)
    if isinstance(X, np.ndarray):
        tasks, cells = spans(len(X), min(threads, X.size // CELLS_PER_TASK)), Cells.of(X)
        parallel_map(lambda span: _hash_rows(cells, multipliers, *span, hashes), tasks, threads)
    else:
        _hash_stored(X.indptr.astype(np.int64), multipliers[X.indices], X.data, hashes)
    return hashes


@inlined
def _scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> _HALF) * _MULTIPLIER
    return bits ^ bits >> _HALF


@inlined
def _hash_cell(x: float, multiplier: np.uint64) -> np.uint64:
    bits = uint64(1) if np.isnan(x) else np.float64(x + 0.0).view(np.uint64)  # one NaN, and one zero
    return _scrambled((bits ^ bits >> _HALF) * multiplier)


@kernel
def _hash_rows(cells: Cells, multipliers: np.ndarray, start: int, stop: int, hashes: np.ndarray) -> None:
    """Either way the inner loop runs along memory, which makes it three times as fast."""
    if cells.row_step == 1:
        for feature in range(len(multipliers)):
            column, own = cells.values[feature * cells.column_step + start :], hashes[start:stop]
            for row in range(len(own)):
                own[row] += _hash_cell(column[row], multipliers[feature])
        return
    for row in range(start, stop):
        total = uint64(0)
        for feature in range(len(multipliers)):
            total += _hash_cell(cell(cells, row, feature), multipliers[feature])
        hashes[row] = total


@kernel
def _hash_stored(start: np.ndarray, multipliers: np.ndarray, value: np.ndarray, hashes: np.ndarray) -> None:
    for row in range(len(hashes)):
        for i in range(start[row], start[row + 1]):
            hashes[row] += _hash_cell(value[i], multipliers[i])


def number_records(hashes: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct pairs of a row's hash and its target as they appear. Each row's number, and each number's
    first row."""
    record, first_row = np.empty(len(y), np.int64), np.empty(len(y), np.int64)
    slots = np.zeros(2 << len(y).bit_length(), np.uint32)
    n_records = _number_records(hashes, y.astype(np.float64), slots, np.empty(len(y), np.uint64), record, first_row)
    return record, first_row[:n_records].copy()


@kernel
def _number_records(
    hashes: np.ndarray, y: np.ndarray, slots: np.ndarray, keys: np.ndarray, record: np.ndarray, first_row: np.ndarray
) -> int:
    """``slots`` is a hash table of records, counted from 1."""
    n_records, last_slot = 0, uint64(len(slots) - 1)
    for row in range(len(y)):
        key = hashes[row] + _hash_cell(y[row], _MULTIPLIER)
        slot = (key ^ key >> _HALF) * _MULTIPLIER >> _HALF & last_slot
        while slots[slot] and keys[slots[slot] - np.uint32(1)] != key:
            slot = (slot + uint64(1)) & last_slot
        if not slots[slot]:
            keys[n_records], first_row[n_records], slots[slot] = key, row, n_records + 1
            n_records += 1
        record[row] = int64(slots[slot]) - 1
    return n_records


class Repeats(NamedTuple):
    """A table's rows, grouped by their features into patterns, and by their target too into *records*."""

    record: np.ndarray  # per row, numbered in order of appearance
    first_row: np.ndarray  # per record
    pattern: np.ndarray  # per record, numbered in order of appearance
    outcome: np.ndarray  # per record: the same number for the same target
    size: np.ndarray  # per record: its rows, or the counts that they stand for

    @classmethod
    def of(cls, hashes: np.ndarray, y: np.ndarray, counts: np.ndarray | None = None) -> "Repeats":
        record, first_row = number_records(hashes, y)
        outcome = y[first_row] if y.dtype.kind == "i" else pd.factorize(y[first_row])[0]
        pattern = pd.factorize(hashes[first_row])[0]
        return cls(record, first_row, pattern, outcome, np.bincount(record, counts).astype(np.float64))

    @property
    def agree(self) -> bool:
        """Whether identical rows always have the same target."""
        return len(self.size) == self.pattern.max() + 1

    @property
    def disagree(self) -> bool:
        """Whether identical rows differ in the target too often for all of them to be copies."""
        size = np.bincount(self.pattern, self.size)
        return bool(self._disagreement() @ size > SOME_DISAGREEMENT * size[size > 1].sum())

    def are_draws(self, X: Any, n_levels: np.ndarray, rows: bool = True) -> bool:
        """Whether every pattern's rows may be shared among the folds.

        Unless the sizes count ``rows`` they may be survey weights, so that large ones prove nothing.
        """
        size = np.bincount(self.pattern, self.size)
        if size.max() <= 1:
            return False
        if self.disagree:
            few = len(size) <= max(FEW_TO_DEAL, PATTERNS_PER_LEVEL * n_levels.max())
            return not rows or few or bool(np.median(size) >= COMMON_PATTERN)
        n_patterns = len(size)
        if rows and n_patterns <= FEW_PATTERNS and np.median(size) >= OFTEN and np.ptp(size) > 0:
            return True
        return _fills_grid(X, self.first_row, n_levels, n_patterns)

    def common_patterns(self) -> np.ndarray:
        """Per pattern, whether it shows by itself that its rows are draws: it has many, and they disagree, or have the
        usual target. Many rows of an unusual target alone may have been oversampled."""
        usual = self.outcome == np.bincount(self.outcome).argmax()
        size, usual_size = (np.bincount(self.pattern, rows) for rows in (self.size, self.size * usual))
        return (usual_size >= COMMON_PATTERN) | ((size >= COMMON_PATTERN) & (self._disagreement() > MUCH_DISAGREEMENT))

    def _disagreement(self) -> np.ndarray:
        size, squares = np.bincount(self.pattern, self.size), np.bincount(self.pattern, self.size**2)
        within = (size**2 - squares) / np.maximum(size * (size - 1), 1)
        overall = 1 - np.square(np.bincount(self.outcome, self.size) / size.sum()).sum()
        return within / (overall or 1)


def first_places(numbers: np.ndarray, n_distinct: int) -> np.ndarray:
    """Where each of the numbers from 0 to ``n_distinct - 1`` first stands."""
    places = np.full(n_distinct, len(numbers))
    np.minimum.at(places, numbers, np.arange(len(numbers)))
    return places


def _fills_grid(X: np.ndarray, rows: np.ndarray, n_levels: np.ndarray, n_patterns: int) -> bool:
    """Whether the columns are codes, and a good share of their combinations occurs."""
    combinations = 1
    for feature in range(X.shape[1]):
        n_values = len(pd.unique(dense(X[:, feature : feature + 1])[rows, 0]))
        combinations *= n_values
        measures = not n_levels[feature] and n_values > max(FEW_VALUES, len(rows) / 2)
        if measures or combinations * FILLED_SHARE > n_patterns:
            return False
    return True
