"""The criterion of least absolute error, whose leaves are weighted medians.

Absolute error is no function of sums, so it has a search of its own. The target is carried along as one more sorted
column. A column's rows are added one by one to a Fenwick tree over the target's order, which gives their median and
error in O(log n); once from each end. A category's levels are put in order of their medians, and then cut.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from sapwood._jit import inlined, int64, kernel, subroutine, uint64
from sapwood.learn.criteria import ROUNDING, TIED, WEIGHT, Scoring
from sapwood.learn.engine.stack import Stack
from sapwood.learn.engine.table import Columns, bucket_at
from sapwood.learn.greedy.histogram import NodeColumn
from sapwood.learn.greedy.node import ELIGIBLE, MedianBuffers, Node
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.sorting import HALF, position_of, rank_of
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

ERROR, MEDIAN, N_ROWS, SIDE_WEIGHT = range(4)  # the figures of one side of a cut


def median_buffers(n_rows: int, n_buckets: int) -> MedianBuffers:
    per_bucket = np.empty(n_buckets, np.int64), np.empty(n_buckets), np.empty(n_buckets, np.int64)
    return MedianBuffers(np.empty((n_rows + 1, 2)), np.empty(n_rows, np.uint64), np.empty((2, n_rows, 4)), *per_bucket)


@inlined
def rank_targets(targets: np.ndarray, stack: Stack, node: Node, mixed: bool) -> None:
    """Note each position's place in the order of the target, and the node's absolute error as its impurity."""
    block, summary, rows = stack.current[0], node.summary[0], stack.rows[stack.current[0].start :]
    by_target, passed, median, error = stack.entries[len(stack.entries) - 1, block.start :], 0.0, 0.0, 0.0
    for i in range(block.size):
        position = position_of(by_target[i]) if mixed else uint64(i)  # a constant column's entries are not kept up
        node.target_rank[position], node.by_target[i], node.ordered_target[i] = i, position, targets[rows[position]]
        median = node.ordered_target[i] if passed < node.total[WEIGHT] / 2 else median
        passed += weight_at(node.instances.weight, position)
    for i in range(block.size):
        node.ordered_target[i] -= median
        error += weight_at(node.instances.weight, uint64(node.by_target[i])) * abs(node.ordered_target[i])
    summary.impurity, summary.tolerance = error, error * (TIED + ROUNDING * np.sqrt(block.size))


@inlined
def try_medians(
    columns: Columns,
    stack: Stack,
    node: Node,
    scoring: Scoring,
    column: NodeColumn,
    learn_missing: bool,
    given: int,
    buffers: MedianBuffers | None,
    candidate: Any,
) -> None:
    """Fill in a column's candidate, as `search` does for the other criteria."""
    if buffers is None:
        return
    is_category, entries, n_known = columns.layout[column.feature].n_levels > 0, column.entries, column.n_known
    has_missing = column.n_known < column.n_items
    if len(column.buckets):
        n_ordered = (column.n_items if learn_missing else column.n_known) if is_category else 0
        entries = buffers.entries[: stack.current[0].size]
        _sort_by_bucket(columns, stack, node, column, n_ordered, buffers)
        n_known = len(entries)
        while n_known and rank_of(entries[n_known - 1]) >= uint64(max(n_ordered, column.n_known)):
            n_known -= 1
    entries = entries if learn_missing else entries[:n_known]
    size, left, right = len(entries), buffers.sides[0], buffers.sides[1]
    targets = node.instances, node.target_rank, node.ordered_target
    for missing_first in range(1 + (has_missing and n_known < size)):
        moved = (size - n_known) * missing_first
        _pass(entries, size - moved, int64(1), targets, buffers.tree, left)
        _pass(entries, 2 * size - moved - 1, int64(-1), targets, buffers.tree, right)
        for i in range(min(n_known, size - moved - 1)):
            first, second = left[moved + i], right[size - moved - i - 2]
            cut = int64(rank_of(entries[i])) + 1 if len(column.buckets) else i + 1
            if rank_of(entries[i]) == rank_of(entries[i + 1]) or (given >= 0 and (cut != given or i + 1 == n_known)):
                continue
            n_rows, weight = min(first[N_ROWS], second[N_ROWS]), min(first[SIDE_WEIGHT], second[SIDE_WEIGHT])
            if n_rows < scoring.min_rows or weight < scoring.min_weight:
                continue
            gain = left[size - 1, ERROR] - first[ERROR] - second[ERROR]
            margin = -scoring.tolerance if cut < candidate.cut else scoring.tolerance  # of equals, the lowest cut wins
            allowed = (second[MEDIAN] - first[MEDIAN]) * scoring.direction >= 0
            if allowed and (candidate.verdict != ELIGIBLE or gain > candidate.gain + margin):
                candidate.verdict, candidate.gain = ELIGIBLE, gain
                candidate.cut, candidate.missing = cut, 1 - missing_first
    if is_category and candidate.verdict == ELIGIBLE:
        side = node.histogram.side[candidate.first_bucket :]
        for i in range(column.n_items):
            side[i] = buffers.rank[column.numbers[i]] >= candidate.cut
        candidate.missing = side[column.n_items - 1] != side[0]


@inlined
def _sort_by_bucket(
    columns: Columns, stack: Stack, node: Node, column: NodeColumn, n_ordered: int, buffers: MedianBuffers
) -> None:
    """Make the entries of a counted column. Its first ``n_ordered`` buckets are ranked by their medians."""
    block, rank, lacking, cursor = stack.current[0], buffers.rank, buffers.lacking, buffers.cursor
    rows, bucket = stack.rows[block.start : block.start + block.size], buffers.sides[0, :, 0]
    for i in range(column.n_items):
        own = column.numbers[i]
        rank[own], lacking[own], cursor[i] = -1 if i < n_ordered else i, column.buckets[i, WEIGHT] / 2, 0
    n_ranked = 0
    for i in range(block.size):  # by ascending target, so the buckets pass half of their weight in order of median
        position = uint64(node.by_target[i])
        bucket[position] = own = bucket_at(columns, int64(rows[position]), column.feature)
        lacking[own] -= weight_at(node.instances.weight, position) * (1 + TIE)
        if rank[own] < 0 and lacking[own] <= 0:
            rank[own], n_ranked = n_ranked, n_ranked + 1
    for i in range(block.size):
        own = int64(bucket[i])
        if rank[own] < 0:  # its weight, found by subtraction, was all rounding
            rank[own], n_ranked = n_ranked, n_ranked + 1
        cursor[rank[own]] += 1
    before = 0
    for i in range(column.n_items):
        cursor[i], before = before, before + cursor[i]
    for i in range(block.size):
        own = rank[int64(bucket[i])]
        buffers.entries[cursor[own]] = uint64(own) << HALF | uint64(i)
        cursor[own] += 1


@subroutine
def _pass(
    entries: np.ndarray,
    start: int,
    step: int,
    targets: tuple[Instances, np.ndarray, np.ndarray],
    tree: np.ndarray,
    figures: np.ndarray,
) -> None:
    """Go once round the entries from ``start``, and note the figures of the rows passed so far.

    ``tree`` becomes a Fenwick tree of their weights and weighted targets, by the target's order.
    """
    instances, target_rank, ordered_target = targets
    size, top, n_rows, weight, total = uint64(0), uint64(1), 0.0, 0.0, 0.0
    for i in range(len(entries)):
        size = max(size, uint64(target_rank[position_of(entries[i])]) + uint64(1))
    while top + top <= size:
        top += top
    for j in range(size + uint64(1)):
        tree[j, 0] = tree[j, 1] = 0.0
    for i in range(len(entries)):
        position = position_of(entries[(start + i * step) % len(entries)])
        place, w = uint64(target_rank[position]) + uint64(1), weight_at(instances.weight, position)
        amount = w * ordered_target[target_rank[position]]
        n_rows, weight, total = n_rows + weight_at(instances.copies, position), weight + w, total + amount
        while place <= size:
            tree[place, 0], tree[place, 1] = tree[place, 0] + w, tree[place, 1] + amount
            place += place & uint64(0) - place
        place, stride, below, summed = uint64(0), top, 0.0, 0.0  # of the rows below the median
        while stride:
            further = min(place + stride, size)
            taken = (place + stride < size) & (below + tree[further, 0] < weight / 2)
            below, summed = below + tree[further, 0] * taken, summed + tree[further, 1] * taken
            place, stride = place + stride * uint64(taken), stride >> uint64(1)
        median = ordered_target[place]
        figures[i, ERROR] = total - 2 * summed + median * (2 * below - weight)
        figures[i, MEDIAN], figures[i, N_ROWS], figures[i, SIDE_WEIGHT] = median, n_rows, weight


def with_medians(tree: Tree, reached: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Tree:
    """A tree of means, with the medians and the mean absolute errors of these rows, which end at ``reached``."""
    order = y.argsort(kind="stable")
    weight = np.ones(len(y)) if weight is None else weight[order]
    passed, low, high, error = np.zeros((4, tree.n_nodes))
    _find_medians(
        tree.parent, tree.weight / 2, reached[order].astype(np.int64), y[order], weight, passed, low, high, error
    )
    filled = tree.weight > 0
    median = np.where(filled, low / 2 + high / 2, tree.value[:, 0])
    impurity = error / np.where(filled, tree.weight, 1)
    return replace(tree, value=median[:, None], mean=tree.observed[:, 0], impurity=impurity)


@kernel
def _find_medians(
    parent: np.ndarray,
    half: np.ndarray,
    reached: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    passed: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    error: np.ndarray,
) -> None:
    """``y`` ascends. A node's ``low`` and ``high`` medians differ where the weight is halved between two rows."""
    for row in range(len(y)):
        node = reached[row]
        while node >= 0:
            low[node] = y[row] if passed[node] < half[node] * (1 - TIE) else low[node]
            high[node] = y[row] if passed[node] <= half[node] * (1 + TIE) else high[node]
            passed[node], node = passed[node] + weight[row], parent[node]
    for row in range(len(y)):
        node = reached[row]
        while node >= 0:
            error[node], node = error[node] + weight[row] * abs(y[row] - low[node]), parent[node]
