"""Surrogate splits: those on other features that best imitate the primary (Breiman et al. 1984, section 5.3).

A surrogate's *agreement* is the weight that it sends the same way as the primary. It must exceed the weight of the
primary's heavier branch. To find it, the node's columns are read again with each row's branch as its class.
"""

from typing import Any

import numpy as np

from sapwood._jit import boolean, inlined, int64, pasted, uint64
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, clear
from sapwood.learn.engine.log import Log, log_level, log_split
from sapwood.learn.engine.stack import Stack
from sapwood.learn.engine.table import Columns, bucket_at, threshold_between
from sapwood.learn.greedy.histogram import NodeColumn, differ, list_columns, read_column, value_at
from sapwood.learn.greedy.node import ELIGIBLE, NO_SPLIT, Node, Rules, Sample, best_candidate
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.sorting import position_of
from sapwood.tree.ties import TIE

MAX_SURROGATES = 5
LEAST_ROWS = 2  # on each side of a surrogate's threshold
UNDECIDED = 2  # the key of a row that has no branch yet. As a class, it weighs its number of rows


@pasted
def add_surrogates(
    columns: Columns, sample: Sample, rules: Rules, stack: Stack, log: Log, node: Node, primary: int
) -> int:
    """Log the best surrogates, and let them decide the undecided rows. The rest take the heavier branch, which is
    returned. The node's total, candidates and histogram are overwritten."""
    block, total = stack.current[0], node.total
    keys = stack.keys[block.start : block.start + block.size]
    _label_by_branch(sample, stack.rows[block.start :], keys, node.branches, total)
    majority = max(total[SUMS], total[SUMS + 1])
    heavier, tolerance = int64(total[SUMS + 1] > total[SUMS] * (1 + TIE)), TIE * majority
    n_columns = 0 if rules.every_column else list_columns(columns, stack, node, node.branches, int64(UNDECIDED + 1))
    candidates = node.candidates[:n_columns]
    for k in range(len(candidates)):
        if candidates[k].feature != primary and rules.features[candidates[k].feature].may_imitate:
            _imitate(columns, node, read_column(columns, stack, node, candidates[k]), tolerance, candidates[k])
            candidates[k].verdict = ELIGIBLE if candidates[k].gain > majority + tolerance else NO_SPLIT
    for _ in range(MAX_SURROGATES):
        best = best_candidate(candidates, tolerance)
        if best < 0:
            break
        candidates[best].verdict = NO_SPLIT
        column = read_column(columns, stack, node, candidates[best])
        _adopt(columns, stack, log, node, column, tolerance, candidates[best])
    for i in range(len(keys)):
        keys[i] = heavier if keys[i] == UNDECIDED else keys[i]
    return heavier


@inlined
def _label_by_branch(
    sample: Sample, rows: np.ndarray, keys: np.ndarray, branches: Instances, total: np.ndarray
) -> None:
    clear(total, int64(UNDECIDED + 1))
    for i in range(len(keys)):
        copies = weight_at(branches.copies, uint64(i))
        weight = copies if keys[i] == UNDECIDED else weight_at(sample.weight_without_costs, uint64(rows[i]))
        branches.label[i], branches.weight[i] = keys[i], weight
        total[ROWS], total[WEIGHT] = total[ROWS] + copies, total[WEIGHT] + weight
        total[SUMS + keys[i]] += weight


@inlined
def _decided(column: NodeColumn, branches: Instances, item: int) -> tuple[float, float, float]:
    """How many of an item's rows the primary decided, and the weight that it sent down each branch."""
    if len(column.buckets):
        stats = column.buckets[item]
        return stats[ROWS] - stats[SUMS + UNDECIDED], stats[SUMS], stats[SUMS + 1]
    position = position_of(column.entries[item])
    branch, weight = branches.label[position], branches.weight[position]
    return weight_at(branches.copies, position) * (branch != UNDECIDED), weight * (branch == 0), weight * (branch == 1)


@inlined
def _imitate(columns: Columns, node: Node, column: NodeColumn, tolerance: float, candidate: Any) -> None:
    """Set the candidate's ``gain`` to the column's best agreement.

    On a category each level goes where most of its weight went, and ``missing`` is the branch of a tied level. On an
    ordered column ``cut`` is the first item above the threshold, and ``missing`` the branch of those below it.
    """
    n_rows = first = second = by_levels = 0.0
    for i in range(column.n_known):
        item = _decided(column, node.branches, i)
        n_rows, first, second, by_levels = (
            n_rows + item[0],
            first + item[1],
            second + item[2],
            by_levels + max(item[1:]),
        )
    if columns.layout[column.feature].n_levels:
        candidate.gain, candidate.missing = by_levels, second >= first
        return
    candidate.gain = seen = lead = 0.0  # lead: how much more of the weight so far took the first branch
    previous = -1
    for i in range(column.n_known):
        item = _decided(column, node.branches, i)
        if item[0] == 0:
            continue
        if LEAST_ROWS <= seen <= n_rows - LEAST_ROWS and differ(column, previous, i):
            straight, crossed = second + lead, first - lead
            if max(straight, crossed) > candidate.gain + tolerance:
                candidate.gain, candidate.cut, candidate.missing = max(straight, crossed), i, crossed > straight
        seen, lead, previous = seen + item[0], lead + (item[1] - item[2]), i


@inlined
def _adopt(
    columns: Columns, stack: Stack, log: Log, node: Node, column: NodeColumn, tolerance: float, candidate: Any
) -> None:
    """Log a surrogate, and give a branch to each undecided row that it has an answer for."""
    block, by_levels, flipped = stack.current[0], columns.layout[column.feature].n_levels > 0, candidate.missing == 1
    keys = stack.keys[block.start : block.start + block.size]
    threshold: float = np.float64(np.nan)
    if not by_levels:
        last = candidate.cut - 1
        while _decided(column, node.branches, last)[0] == 0:
            last -= 1
        below, above = value_at(columns, stack, column, last), value_at(columns, stack, column, candidate.cut)
        threshold = threshold_between(columns, column.feature, below, above)
    log_split(log, column.feature, threshold, threshold, boolean(flipped and not by_levels))
    any_undecided = node.total[SUMS + UNDECIDED] > 0
    for i in range(column.n_items if by_levels or any_undecided else 0):
        if len(column.entries) and keys[position_of(column.entries[i])] != UNDECIDED:
            continue
        (n_rows, first, second), branch = _decided(column, node.branches, i), int64(UNDECIDED)
        if i < column.n_known and not by_levels:
            branch = int64((value_at(columns, stack, column, i) > threshold) != flipped)
        elif i < column.n_known and n_rows:
            branch = candidate.missing if abs(first - second) <= tolerance else int64(second > first)
            log_level(log, value_at(columns, stack, column, i), branch)
        if len(column.entries):
            keys[position_of(column.entries[i])] = branch
        else:
            node.histogram.branch[column.numbers[i]] = branch
    for i in range(len(keys) if len(column.buckets) and any_undecided else 0):
        if keys[i] == UNDECIDED:
            keys[i] = node.histogram.branch[bucket_at(columns, int64(stack.rows[block.start + i]), column.feature)]
