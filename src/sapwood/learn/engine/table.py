"""A table prepared once for growing any number of trees.

A column is either *sorted* (see `sorting`), which suits many distinct numbers, or *counted* (see `coding`), which
suits categories, few distinct numbers and columns that mostly hold one value.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, uint64
from sapwood.data.examples import Examples
from sapwood.data.repeats import number_records, row_hashes
from sapwood.data.sparse import is_sparse
from sapwood.learn import levels
from sapwood.learn.engine.coding import Codes, choose_counted, code_columns, code_sparse, describe_sample, spread_rows
from sapwood.learn.sorting import HALF, MISSING, select_rows, sort_columns
from sapwood.learn.tally import tally
from sapwood.learn.thresholds import count_steps, midpoint, multiple
from sapwood.tree.routing import Cells

LEAST_MERGED = 10_000  # rows
WORTH_MERGING = 0.5  # the share of the rows that may be left
WELL_FILLED = 0.15  # the share of a sparse column's cells that are stored

COLUMN = np.dtype(
    [
        ("n_levels", np.int64),  # 0 if it is ordered
        ("sorted", np.int64),  # its row of the entries; -1 if it is counted
        ("in_cells", np.int64),  # if it is sorted, its column in `Columns.cells`
        ("first_bucket", np.int64),
        ("stop_bucket", np.int64),
        ("commonest", np.int64),  # the bucket that no row lists; -1 if there is none
        ("of_missing", np.int64),  # the bucket of missing values; -1 if there is none
        ("rounded", np.int64),  # whether it holds numbers of steps, in place of values
    ]
)


class Columns(NamedTuple):
    """What kernels read of a `Table`."""

    cells: Cells
    layout: np.ndarray  # COLUMN, per feature
    sorted_features: np.ndarray
    codes: Codes
    by_bucket: np.ndarray  # see `Codes.by_bucket`
    cells_per_row: int  # in the lists of the codes, on average and rounded up


class Table:
    """Examples with their columns sorted or coded. Threads may grow trees on it at the same time.

    ``round_to`` gives some features a step, whose multiples are their only cuts. Such a column is replaced by the
    number of steps to the next multiple at or above each value, so the search needs no rule for it.
    ``rows_per_draw`` is that of `levels`, and is worked out when needed if it is not given.
    """

    def __init__(
        self,
        examples: Examples,
        threads: int = 1,
        round_to: Mapping[int, float] | None = None,
        rows_per_draw: float | None = None,
    ) -> None:
        self.examples, self.threads, self.round_to = examples, threads, dict(round_to or {})
        self._rows_per_draw = rows_per_draw
        self.X = examples.X.copy() if self.round_to else examples.X
        for feature, step in self.round_to.items():
            cells, own = (self.X.data, self.X.indices == feature) if is_sparse(self.X) else (self.X, np.s_[:, feature])
            cells[own] = count_steps(cells[own], step)
        if self.round_to and is_sparse(self.X):
            self.X.eliminate_zeros()

    @cached_property
    def rows_per_draw(self) -> float:
        return self._rows_per_draw or levels.rows_per_draw(self.examples)

    @cached_property
    def merged(self) -> "Merged | None":
        """The table with one row for all that have the same features and class, if that leaves far fewer."""
        examples, n_rows = self.examples, self.examples.n_rows
        if n_rows < LEAST_MERGED:
            return None
        y, rows = examples.schema.target.strata(examples.y), spread_rows(n_rows)
        sample = number_records(row_hashes(self.X[rows]), y[rows])[0]
        if describe_sample(sample[None].astype(np.float64))[0][0] > n_rows * WORTH_MERGING:
            return None
        record, first_row = number_records(row_hashes(self.X, self.threads), y)
        if len(first_row) > n_rows * WORTH_MERGING:
            return None
        return Merged(Table(examples.take(first_row), self.threads, self.round_to, self.rows_per_draw), record)

    @cached_property
    def columns(self) -> Columns:
        X, n_levels = self.X, self.examples.schema.n_levels
        if is_sparse(X):  # only its well-filled columns of other values than 1 are made dense, to be sorted
            counted = np.bincount(X.indices[X.data != 1], minlength=len(n_levels)) <= WELL_FILLED * X.shape[0]
            commonest, codes = np.where(counted, 0, np.nan), code_sparse(X, counted)
            X, in_cells = X[:, np.flatnonzero(~counted)].toarray(), (~counted).cumsum() - 1
        else:
            counted, commonest = choose_counted(X, n_levels, self.examples.schema.target.n_outputs)
            codes, in_cells = code_columns(X, counted, commonest, self.threads), np.arange(len(counted))
        self._cells, sorted_features = X, np.flatnonzero(~counted)
        layout = np.zeros(len(n_levels), COLUMN)
        bounds = codes.feature.searchsorted(np.arange(len(n_levels) + 1))
        layout["n_levels"], layout["first_bucket"], layout["stop_bucket"] = n_levels, bounds[:-1], bounds[1:]
        layout["sorted"], layout["commonest"], layout["in_cells"] = -1, -1, in_cells
        layout["sorted"][sorted_features] = np.arange(len(sorted_features))
        left_out = np.flatnonzero(codes.value == commonest[codes.feature])
        layout["commonest"][codes.feature[left_out]] = left_out
        layout["of_missing"] = np.where(counted & np.isnan(codes.value[bounds[1:] - 1]), bounds[1:] - 1, -1)
        layout["rounded"][list(self.round_to)] = True
        span = codes.row_span[:: self.examples.n_rows // 100 + 1]
        cells_per_row = int((span[:, 1] - span[:, 0]).sum()) // max(len(span), 1) + 1
        return Columns(Cells.of(X), layout, sorted_features, codes, codes.by_bucket(), cells_per_row)

    @cached_property
    def _entries(self) -> np.ndarray:
        features = self.columns.layout["in_cells"][self.columns.sorted_features]
        return sort_columns(self._cells, self.threads, features)

    def entries(self, rows: np.ndarray | None, threads: int, last: bool) -> np.ndarray:
        """The sorted columns of some rows, to be overwritten. For the ``last`` tree the table gives up its own."""
        entries = self._entries
        if rows is not None:
            return select_rows(entries, rows, threads)
        return vars(self).pop("_entries") if last else entries.copy()

    def entries_to_read(self, rows: np.ndarray | None, threads: int) -> np.ndarray:
        """The same for a search that parts no rows, and so needs no copy."""
        return self._entries if rows is None else self.entries(rows, threads, last=False)

    @cached_property
    def has_missing(self) -> bool:
        return bool((self.columns.layout["of_missing"] >= 0).any() or (self._entries[:, -1] >> HALF == MISSING).any())

    def values(self, feature: int) -> np.ndarray:
        """A column's values in ascending order, not always without repeats."""
        column = self.columns.layout[feature]
        counted = self.columns.codes.value[column["first_bucket"] : column["stop_bucket"]]
        return counted if column["sorted"] < 0 else np.sort(self._cells[:, column["in_cells"]])

    def in_own_units(self, feature: np.ndarray, threshold: np.ndarray) -> np.ndarray:
        """Thresholds on these features as cuts of the examples' values."""
        for rounded, step in self.round_to.items():
            threshold = np.where(feature == rounded, multiple(threshold, step), threshold)
        return threshold


class Merged(NamedTuple):
    table: Table
    record: np.ndarray  # for each of the original rows, its row in that table

    def examples(self, examples: Examples, rows: np.ndarray | None, criterion: str) -> tuple[Examples, np.ndarray]:
        """What some ``rows`` of the original examples add up to: merged examples, and the impurity within each.

        A split's gain depends on a numeric target's sums alone, so each merged row has their mean.
        """
        record, (y, weight, copies) = self.record if rows is None else self.record[rows], examples.targets_of(rows)
        merged = self.table.examples
        if merged.n_classes:
            copies = np.bincount(record, copies, merged.n_rows).astype(np.int64)
            weight = copies.astype(np.float64) if weight is None else np.bincount(record, weight, merged.n_rows)
            return replace(merged, weight=weight, copies=copies), np.empty(0)
        copies, weight, mean, error = tally(np.zeros(merged.n_rows), record, y, weight, 0, criterion, copies)
        merged = replace(merged, y=mean[:, 0], weight=weight, copies=copies.astype(np.int64))
        return merged, error / np.where(weight > 0, weight, 1)


@inlined
def bucket_at(columns: Columns, row: int, feature: int) -> int:
    """The bucket of a cell of a counted column."""
    column, start = columns.layout[feature], columns.codes.rank_start[feature]
    first, stop, bucket = column.first_bucket, column.stop_bucket, column.commonest
    if start:
        rank = int64(columns.codes.ranks[uint64(start + row)])
        return first + rank - 1 if rank else bucket
    cells, span = columns.codes.cells, columns.codes.row_span[row]
    nearest = np.uint32(2**32 - 1)  # the cells before the column wrap round
    for i in range(uint64(span[0]), uint64(span[1])):
        nearest = min(nearest, np.uint32(int64(cells[i]) - first & 2**32 - 1))
    return first + int64(nearest) if first + int64(nearest) < stop else bucket


@inlined
def threshold_between(columns: Columns, feature: int, below: float, above: float) -> float:
    """A threshold that parts two neighbouring values: midway, or in a rounded column the middle one of the steps."""
    middle = midpoint(below, above)
    return max(np.ceil(middle) - 1, below) if columns.layout[feature].rounded else middle
