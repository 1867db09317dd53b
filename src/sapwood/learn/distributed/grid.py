"""Giving each cell a 16-bit *code*: its level, or its place among its column's quantiles.

The grid only decides how much work the search is. The tree is the same on any grid.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import kernel
from sapwood.learn.distributed.blocks import Block

MISSING_CODE = 2**16 - 1
MOST_CODES = 2**15  # of an ordered column; so halving codes never brings one level with `MISSING_CODE`
FEW_VALUES = 256  # a column with no more has a bucket for each value in every node
BATCH = 256  # cells that are searched in step, so that the processor overlaps them


class Grid(NamedTuple):
    """A value's code is the number of its column's edges that lie below it."""

    edges: np.ndarray  # (features, edges), ascending, with NaN before the first and after the last
    n_codes: np.ndarray  # per feature
    fixed: np.ndarray  # per feature: whether its codes are never joined into wider buckets


def buckets_for(n_rows: float) -> int:
    """The first power of two from the root of ``n_rows``.

    What one bucket can hide is then about what chance gains, so even in pure noise few need a closer look.
    """
    return int(np.clip(2 ** np.ceil(np.log2(n_rows) / 2), 16, MOST_CODES))


def make_grid(rows: np.ndarray, n_levels: np.ndarray, n_codes: int) -> Grid:
    """The grid for a sample of the rows."""
    edges = np.full((len(n_levels), max(n_codes, 2 * FEW_VALUES + 1) + 1), np.nan)
    grid = Grid(edges, n_levels.copy(), n_levels > 0)
    for feature in np.flatnonzero(n_levels == 0):
        values = np.sort(rows[~np.isnan(rows[:, feature]), feature])
        grid.fixed[feature] = few = len(distinct := np.unique(values)) <= FEW_VALUES
        chosen = distinct.repeat(2) if few else values[np.arange(1, n_codes) * len(values) // n_codes]
        grid.n_codes[feature] = len(chosen) + 1
        edges[feature, 1 : len(chosen) + 1] = _set_apart(chosen)
    return grid


def _set_apart(edges: np.ndarray) -> np.ndarray:
    """Move the first half of each run of equal edges to just below their value.

    A common value's code is then in the middle of its run, and it is alone in its bucket.
    """
    middle = (edges.searchsorted(edges, "left") + edges.searchsorted(edges, "right")) // 2
    return np.where(np.arange(len(edges)) < middle, _just_below(edges), edges)


def _just_below(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", under="ignore"):
        return np.nextafter(values, -np.inf)


def sole_values(grid: Grid, features: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """For each range of codes of an ordered feature, the only value that it can hold, or else NaN."""
    below, top = grid.edges[features, first], grid.edges[features, last + 1]
    return np.where(below >= _just_below(top), top, np.nan)


def code_of(grid: Grid, feature: int, value: float) -> int:
    return int(grid.edges[feature, 1 : grid.n_codes[feature]].searchsorted(value))


def encode_codes(block: Block, grid: Grid, n_levels: np.ndarray) -> np.ndarray:
    """The block's (features, rows) codes."""
    codes = np.empty(block.X.shape[::-1], np.uint16)
    for feature, n_codes in enumerate(grid.n_codes.tolist()):
        column = np.ascontiguousarray(block.X[:, feature]).view()
        column.setflags(write=False)
        if n_levels[feature]:
            codes[feature] = np.nan_to_num(column, nan=MISSING_CODE)
        else:
            padded = np.full(1 << (n_codes - 1).bit_length(), np.inf)
            padded[: n_codes - 1] = grid.edges[feature, 1:n_codes]
            _count_edges_below(padded, column, np.empty(BATCH, np.uint64), codes[feature])
    return codes


@kernel
def _count_edges_below(edges: np.ndarray, column: np.ndarray, found: np.ndarray, codes: np.ndarray) -> None:
    """A binary search without branches. There are a power of two edges, and the last is infinite."""
    one = np.uint64(1)
    for start in range(0, len(column), BATCH):
        values = column[start : start + BATCH]
        for i in range(len(values)):
            found[i] = 0
        step = np.uint64(len(edges)) >> one
        while step:
            for i in range(len(values)):
                found[i] += step * np.uint64(edges[found[i] + step - one] < values[i])
            step >>= one
        for i in range(len(values)):
            codes[start + i] = MISSING_CODE if np.isnan(values[i]) else found[i]
