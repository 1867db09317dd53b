"""Carrying out the chosen candidate: logging its split, and giving every row its branch."""

from typing import Any

import numpy as np

from sapwood._jit import boolean, inlined, int64, pasted, uint64
from sapwood.learn.engine.log import Log, close_split, log_level, log_split
from sapwood.learn.engine.stack import BLENDED, Stack, give_key
from sapwood.learn.engine.table import Columns, bucket_at, threshold_between
from sapwood.learn.greedy.cart import forced_cut, hand_down
from sapwood.learn.greedy.histogram import NodeColumn, read_column, value_at
from sapwood.learn.greedy.node import BEST_SIDE, BY_SURROGATES, CART, EVERY_BRANCH, OWN_BRANCH, Node, Rules, Sample
from sapwood.learn.greedy.surrogates import UNDECIDED, add_surrogates
from sapwood.tree.tree import BLEND, STOP


@pasted
def divide(columns: Columns, sample: Sample, rules: Rules, stack: Stack, log: Log, node: Node) -> None:
    block, summary = stack.current[0], node.summary[0]
    candidate = node.candidates[summary.chosen]
    column, gain = read_column(columns, stack, node, candidate), candidate.gain
    if columns.layout[column.feature].n_levels:
        n_children = _log_levels(columns, rules, stack, log, node, column, candidate)
    else:
        n_children = _log_threshold(columns, rules, stack, log, node, column, candidate)

    # Where a two-way split saw no missing value, its `missing` is settled once the tree's weights are known.
    has_missing, missing, missing_key = column.n_known < column.n_items, int64(STOP), int64(UNDECIDED)
    if rules.missing == EVERY_BRANCH:
        missing, missing_key, block.blended = BLEND, BLENDED, has_missing
    elif has_missing and rules.missing == BEST_SIDE:
        missing = missing_key = candidate.missing
    elif has_missing and rules.missing == OWN_BRANCH:
        missing = missing_key = n_children
        n_children += 1
    if not rules.divides:
        close_split(stack, log, n_children, missing, has_missing, boolean(False))
        return
    _give_keys(columns, stack, node, column, candidate.cut, missing_key)
    if rules.missing == BY_SURROGATES:
        missing = add_surrogates(columns, sample, rules, stack, log, node, column.feature)

    forced = block.n_forced < len(rules.forced)
    hand_down(sample, rules, stack, summary, column.feature)
    perfect = (
        len(node.instances.amount) + len(node.instances.weight) == 0 and gain >= summary.impurity - summary.tolerance
    )
    block.final = block.depth + 1 >= rules.max_depth or (perfect and rules.learner == CART and not forced)
    block.gain, block.tolerance = np.finfo(np.float64).max if forced else gain, summary.tolerance
    close_split(stack, log, n_children, missing, has_missing, forced)


@inlined
def _log_threshold(
    columns: Columns, rules: Rules, stack: Stack, log: Log, node: Node, column: NodeColumn, candidate: Any
) -> int:
    """Log a cut and note each bucket's branch. Returns the number of branches that it has, besides one for missing
    values alone. A cut after all known values asks whether the value is there."""
    threshold, above, cut = np.inf, np.nan, candidate.cut
    if cut < column.n_known:
        above, threshold = value_at(columns, stack, column, cut), forced_cut(rules, stack.current[0])
        if np.isnan(threshold):
            threshold = threshold_between(columns, column.feature, value_at(columns, stack, column, cut - 1), above)
    log_split(log, column.feature, threshold, above, boolean(False))
    for i in range(len(column.numbers)):
        node.histogram.branch[column.numbers[i]] = i >= cut
    return 2 if cut < column.n_known or rules.learner == CART else 1


@inlined
def _log_levels(
    columns: Columns, rules: Rules, stack: Stack, log: Log, node: Node, column: NodeColumn, candidate: Any
) -> int:
    """The same for a category. Its first level takes the first branch."""
    side = node.histogram.side[candidate.first_bucket :]
    log_split(log, column.feature, np.float64(np.nan), np.float64(np.nan), boolean(False))
    for i in range(column.n_known):
        node.histogram.branch[column.numbers[i]] = branch = int64(side[i] != side[0]) if rules.learner == CART else i
        log_level(log, value_at(columns, stack, column, i), branch)
    return 2 if rules.learner == CART else column.n_known


@inlined
def _give_keys(columns: Columns, stack: Stack, node: Node, column: NodeColumn, cut: int, missing_key: int) -> None:
    block, branch = stack.current[0], node.histogram.branch
    rows, keys = stack.rows[block.start : block.start + block.size], stack.keys[block.start :]
    if len(column.entries):
        give_key(keys, column.entries[:cut], int64(0))
        give_key(keys, column.entries[cut : column.n_known], int64(1))
        give_key(keys, column.entries[column.n_known :], missing_key)
        return
    if column.n_known < column.n_items:
        branch[column.numbers[column.n_known]] = missing_key
    layout, start = columns.layout[column.feature], columns.codes.rank_start[column.feature]
    own, before_first, commonest = columns.codes.ranks[start:], layout.first_bucket - 1, layout.commonest
    for i in range(len(rows) if start else 0):  # first the loads alone, so that their cache misses overlap
        keys[i] = own[rows[i]]
    for i in range(len(rows) if start else 0):
        keys[i] = branch[uint64(commonest + (keys[i] > 0) * (before_first + int64(keys[i]) - commonest))]
    for i in range(0 if start else len(rows)):
        keys[i] = branch[uint64(bucket_at(columns, int64(rows[i]), column.feature))]
