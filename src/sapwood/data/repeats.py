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

from sapwood._jit import inlined, kernel, uint64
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

ROWS_PER_BLOCK = 256  # their cells stay in the nearest cache while each column is read
_MULTIPLIER = uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
_HALF = uint64(32)


def row_hashes(X: np.ndarray) -> np.ndarray:
    """A uint64 for each row of an encoded table: the same for identical rows, and otherwise all but surely not."""
    hashes = np.zeros(len(X), np.uint64)
    _hash_rows(Cells.of(X), X.shape[1], hashes)
    return hashes


@inlined
def _scrambled(bits: np.uint64) -> np.uint64:
    bits = (bits ^ bits >> _HALF) * _MULTIPLIER
    return bits ^ bits >> _HALF


@kernel
def _hash_rows(cells: Cells, n_features: int, hashes: np.ndarray) -> None:
    for first in range(0, len(hashes), ROWS_PER_BLOCK):
        for feature in range(n_features):
            for row in range(first, min(first + ROWS_PER_BLOCK, len(hashes))):
                x = cell(cells, row, feature)
                bits = uint64(1) if np.isnan(x) else np.float64(x + 0.0).view(np.uint64)  # one NaN, and one zero
                hashes[uint64(row)] = _scrambled(hashes[uint64(row)] + _scrambled(bits) + _MULTIPLIER)


class Repeats(NamedTuple):
    """A table's rows, grouped by their features into patterns, and by their target too into *records*."""

    record: np.ndarray  # per row, numbered in order of appearance
    first_row: np.ndarray  # per record
    pattern: np.ndarray  # per record, numbered in order of appearance
    outcome: np.ndarray  # per record: the same number for the same target
    size: np.ndarray  # per record: its rows, or the counts that they stand for

    @classmethod
    def of(cls, hashes: np.ndarray, y: np.ndarray, counts: np.ndarray | None = None) -> "Repeats":
        outcome = y if y.dtype.kind == "i" else pd.factorize(y)[0]
        record, keys = pd.factorize(hashes + outcome.astype(np.uint64) * _MULTIPLIER)
        first_row = first_places(record, len(keys))
        pattern = pd.factorize(hashes[first_row])[0]
        return cls(record, first_row, pattern, outcome[first_row], np.bincount(record, counts).astype(np.float64))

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
        n_values = len(pd.unique(X[rows, feature]))
        combinations *= n_values
        measures = not n_levels[feature] and n_values > max(FEW_VALUES, len(rows) / 2)
        if measures or combinations * FILLED_SHARE > n_patterns:
            return False
    return True
