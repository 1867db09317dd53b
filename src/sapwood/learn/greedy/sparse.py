"""Searching a node of a table with very many buckets, such as a sparse matrix of amounts.

Filling all those buckets would miss the cache at every cell, and nearly all in vain. So the listed cells are kept as
sorted entries, a run for each column, and a column's buckets are filled only if a scan of its run shows that it may
beat the columns before it. Trees on such tables peel off a few rows at a time: a thread narrows its cells down as it
follows the larger branches, and leaves the small ones to `histogram`.
"""

from typing import Any

import numpy as np

from sapwood._jit import boolean, inlined, int64, subroutine, uint64
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, Scoring, clear, copy, pure, purity_of, score_of, subtract
from sapwood.learn.engine.stack import ABSENT, Stack
from sapwood.learn.engine.table import Columns
from sapwood.learn.greedy.histogram import collect, row_stats, start_candidate, varies
from sapwood.learn.greedy.node import Histogram, Narrowed, Node
from sapwood.learn.scan import Instances, add_entries, best_cut
from sapwood.learn.sorting import POSITION, position_of, rank_of

WORTH_NARROWING = 60  # it pays to pass over so many cells in order for each one of the node's


def new_narrowed(columns: Columns) -> Narrowed:
    n_cells, n_rows = len(columns.by_bucket), len(columns.codes.row_span)
    position = np.full(n_rows if n_cells else 0, ABSENT, np.uint32)
    return Narrowed(np.empty(n_cells, np.uint64), np.empty(n_cells, np.uint64), np.zeros(3, np.int64), position)


@inlined
def narrow(columns: Columns, stack: Stack, narrowed: Narrowed) -> bool:
    """Keep the cells of the current node's rows, if that is worth while."""
    block, extent, position = stack.current[0], narrowed.extent, narrowed.position
    nested = len(stack.parts) == 0 and extent[0] <= block.start and block.start + block.size <= extent[1]
    cells = narrowed.by_row[: extent[2]] if nested else columns.by_bucket
    if not 0 < len(cells) <= WORTH_NARROWING * block.size * columns.cells_per_row - len(columns.layout):
        return False
    rows, n_kept = stack.rows[block.start : block.start + block.size], uint64(0)
    for i in range(len(rows)):
        position[rows[i]] = i
    for entry in cells:
        own = uint64(position[position_of(entry)])
        narrowed.by_row[n_kept], narrowed.by_position[n_kept] = entry, entry & ~POSITION | own
        n_kept += uint64(own != ABSENT)
    for row in rows:
        position[row] = ABSENT
    extent[0], extent[1], extent[2] = block.start, block.start + block.size, n_kept
    return True


@inlined
def list_runs(columns: Columns, stack: Stack, node: Node) -> int:
    """`histogram.list_columns`, after `narrow`. A counted column's candidate gets its run in place of buckets."""
    cells, stop, n_columns = node.narrowed.by_position[: node.narrowed.extent[2]], uint64(0), int64(0)
    for feature in range(len(columns.layout)):
        column, first = columns.layout[feature], stop
        while stop < len(cells) and rank_of(cells[stop]) < uint64(column.stop_bucket):
            stop += uint64(1)
        if column.sorted >= 0:
            differs = varies(stack, column.sorted)
        elif int64(stop - first) == stack.current[0].size:
            differs = rank_of(cells[first]) != rank_of(cells[stop - uint64(1)])
        else:
            differs = first < stop
        candidate = node.candidates[n_columns]
        start_candidate(candidate, int64(feature), int64(0), int64(0))
        candidate.first_cell, candidate.stop_cell, n_columns = first, stop, n_columns + differs
    return n_columns


@inlined
def may_beat(
    scoring: Scoring, column: Any, run: np.ndarray, instances: Instances, total: np.ndarray, scratch: Any, bar: float
) -> bool:
    """Could a split of the column with this run score above ``bar``? Only plain cuts are ruled out."""
    if bar == -np.inf or column.n_levels or int64(rank_of(run[len(run) - 1])) == column.of_missing:
        return True
    n_below, n_sums, own, left = 0, scoring.n_sums, scratch.known, scratch.left
    while n_below < len(run) and int64(rank_of(run[n_below])) < column.commonest:
        n_below += 1
    for above in range(int64(n_below == 0), 1 + (n_below < len(run))):  # the cells on each side of the commonest value
        part = run[n_below:] if above else run[:n_below]
        clear(own, n_sums)
        add_entries(own, n_sums, part, instances)
        copy(left, total, n_sums)
        subtract(left, own, n_sums)
        if n_sums > 1 and purity_of(scoring, left) + pure(scoring.criterion, own[WEIGHT]) <= bar:
            continue  # even a branch for each of these rows would not do
        if score_of(scoring, own, total) > bar:
            return True
        if not above:
            clear(left, n_sums)
        stop = len(part) - (scoring.min_rows if above and not len(instances.copies) else 1)
        if best_cut(scoring, part, int64(0), stop, instances, left, total, scratch.scan, bar)[1] >= 0:
            return True
    return False


@subroutine
def fill_buckets(
    column: Any,
    run: np.ndarray,
    instances: Instances,
    total: np.ndarray,
    n_sums: int,
    histogram: Histogram,
    candidate: Any,
) -> None:
    """Give a candidate the buckets of its run. They take the column's own places, so threads may share the node."""
    marked, n_marked = histogram.bucket[len(histogram.branch) + column.first_bucket :], 0
    for entry in run:
        n_marked += n_marked == 0 or marked[n_marked - 1] != int64(rank_of(entry))
        marked[n_marked - 1], stats = rank_of(entry), histogram.sums[int64(rank_of(entry)) * (SUMS + n_sums) :]
        place, amount, copies, weight = row_stats(instances, position_of(entry))
        stats[ROWS], stats[WEIGHT], stats[place] = stats[ROWS] + copies, stats[WEIGHT] + weight, stats[place] + amount
    candidate.first_bucket = first = column.first_bucket
    candidate.stop_bucket = collect(
        histogram, marked[:n_marked], column.commonest, total, n_sums, boolean(False), first
    )
