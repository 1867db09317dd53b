"""The rules of a tree, the state of the node that is being searched, and that node's totals."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sapwood._jit import inlined, pasted, uint64
from sapwood.data.examples import Examples
from sapwood.learn.criteria import (
    POISSON,
    ROWS,
    SUMS,
    WEIGHT,
    Scoring,
    class_impurity_of,
    clear,
    purity_of,
    tie_tolerance,
)
from sapwood.learn.engine.driver import UNLIMITED
from sapwood.learn.engine.log import Grown, Log
from sapwood.learn.engine.stack import BLENDED, Stack
from sapwood.learn.engine.table import Table
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.weights import relative_weights
from sapwood.tree.tree import Tree

CART, ID3, C45 = range(3)

# Where a split sends the rows that lack its feature. In the last two cases it is scored on the other rows.
BEST_SIDE, OWN_BRANCH, BY_SURROGATES, EVERY_BRANCH = range(4)

# Whether a column's candidate can be chosen, or why not.
NO_SPLIT, ELIGIBLE, SMALL_BRANCHES, COSTLY_CUT, BELOW_AVERAGE, NO_GAIN, NOT_AVERAGED, LIKE_CHANCE = range(8)

FEATURE = np.dtype(
    [
        ("barred", np.bool_),  # no split may ask about it
        ("charged", np.bool_),  # for its many levels
        ("direction", np.int8),  # its monotonic constraint
        ("may_imitate", np.bool_),  # it may be a surrogate
        ("averaged", np.bool_),  # it counts in C4.5's average gain
    ]
)

FORCED_SPLIT = np.dtype([("feature", np.int64), ("cut", np.float64)])  # the cut is NaN if it is to be searched for

CANDIDATE = np.dtype(
    [
        ("feature", np.int64),
        ("first_bucket", np.int64),  # its part of the node's histogram; none if the column is sorted
        ("stop_bucket", np.int64),
        ("first_cell", np.int64),  # its run of the narrowed cells, if its buckets are filled only when needed
        ("stop_cell", np.int64),
        ("verdict", np.int64),
        ("gain", np.float64),  # the total impurity removed, less any charge
        ("split_information", np.float64),  # C4.5's, times the node's weight
        ("cut", np.int64),  # how many entries or buckets of an ordered column take the first branch
        ("missing", np.int64),  # the side that missing values do best on
    ]
)

SUMMARY = np.dtype(
    [
        ("n_sums", np.int64),  # 1, or the classes present
        ("chosen", np.int64),  # the place of a candidate
        ("centre", np.float64),  # what was taken from a numeric target before summing it
        ("purity", np.float64),
        ("impurity", np.float64),  # the total, so also the most that a split can gain
        ("tolerance", np.float64),
    ]
)


class Rules(NamedTuple):
    """A learner's settings, in the kernels' units."""

    learner: int
    criterion: int
    missing: int
    features: np.ndarray  # FEATURE
    max_depth: int = UNLIMITED
    min_rows_split: int = 2
    min_rows: int = 1  # in a leaf
    min_weight: float = 0.0  # in a leaf
    min_gain: float = 0.0
    max_features: int = UNLIMITED
    forced: np.ndarray = np.empty(0, FORCED_SPLIT)  # for each level from the root
    rows_per_draw: float = 1.0  # see `levels`
    every_column: bool = False  # search even the columns that cannot beat an earlier one
    divides: bool = True  # if not, a split is only logged, and its rows are given no branch


class Sample(NamedTuple):
    """The target and the weights, by row of the table. An empty array of weights or copies means 1 each."""

    n_classes: int  # 0 for regression
    labels: np.ndarray
    targets: np.ndarray
    weight: np.ndarray  # as splits are scored
    weight_without_costs: np.ndarray  # as surrogates are scored
    copies: np.ndarray
    within: np.ndarray  # the impurity of the numbers that a merged row is the mean of; empty if there are none


class Settings(ABC):
    """What a learner tells `grow.grow`."""

    criterion: str
    score_name: ClassVar[str]  # what it ranks candidates by

    def weights(self, examples: Examples) -> np.ndarray:
        """`Sample.weight`."""
        return relative_weights(examples, with_costs=True)

    @abstractmethod
    def rules(self, table: Table, examples: Examples, total_weight: float) -> Rules: ...

    def start(self, root: np.void) -> int | None:
        """Fill in what the root's block hands down, and return the most leaves that the tree may have."""
        return None

    def thresholds(self, table: Table, feature: np.ndarray, threshold: np.ndarray, above: np.ndarray) -> np.ndarray:
        """The thresholds that the tree shows for these logged splits."""
        return table.in_own_units(feature, threshold)

    @abstractmethod
    def finish(self, grown: Grown, examples: Examples, rows: np.ndarray | None) -> Tree:
        """The tree for the nodes that were grown on some ``rows`` of the examples (None for all)."""


def limit(value: int | None) -> int:
    return UNLIMITED if value is None else int(min(value, UNLIMITED))


class Histogram(NamedTuple):
    """A node's rows by the buckets of the counted columns."""

    stats: np.ndarray  # (buckets, stats): those of the buckets that have rows, in order
    bucket: np.ndarray  # each one's number in the table
    side: np.ndarray  # uint8: its side in the best subset of its column's levels
    # By the table's numbers:
    branch: np.ndarray  # int32: while a split is carried out, each bucket's branch
    sums: np.ndarray  # the stats while they are counted, flat. This and the next two are all 0 between nodes
    marks: np.ndarray  # uint32: a bit for each bucket that has rows
    marked_groups: np.ndarray  # bool: for each group of `marks`, whether it has any


class Narrowed(NamedTuple):
    """`Columns.by_bucket`, less the rows outside one block."""

    by_row: np.ndarray
    by_position: np.ndarray  # the same cells, as the block's entries
    extent: np.ndarray  # the block's start and stop, and the number of its cells
    position: np.ndarray  # uint32, per row of the table: a buffer, all ABSENT between nodes


class Node(NamedTuple):
    """What the threads that search one node share."""

    instances: Instances
    branches: Instances  # for surrogates: the same rows, with the branch that each took as its class
    total: np.ndarray  # stats
    slots: np.ndarray  # per class: its place among those present
    summary: np.ndarray  # one SUMMARY
    candidates: np.ndarray  # CANDIDATE, for each column in which the rows differ
    histogram: Histogram
    narrowed: Narrowed
    no_entries: np.ndarray  # what a counted column has
    # For absolute error: the positions by ascending target, each position's place there, and the centred targets.
    by_target: np.ndarray
    target_rank: np.ndarray
    ordered_target: np.ndarray


class MedianBuffers(NamedTuple):
    """One thread's buffers for absolute error."""

    tree: np.ndarray
    entries: np.ndarray  # made for a counted column
    sides: np.ndarray  # (2, rows, figures): of the first so many rows, from each end
    rank: np.ndarray  # per bucket
    lacking: np.ndarray  # per bucket: the weight still to pass before its median
    cursor: np.ndarray


@inlined
def plain_scoring(rules: Rules, summary: Any) -> Scoring:
    """A node's scoring, without limits on the sides."""
    return Scoring(rules.criterion, summary.n_sums, 1, summary.tolerance, 0, -np.inf, np.inf, -np.inf)


@pasted
def add_up(sample: Sample, rules: Rules, stack: Stack, log: Log, node: Node) -> bool:
    """Fill in the current node's instances, total and summary. Do its rows differ in their target?"""
    block, summary, total = stack.current[0], node.summary[0], node.total
    rows = stack.rows[block.start : block.start + block.size]
    n_rows = _gather_weights(sample, stack, rows, node.instances)
    if sample.n_classes:
        _add_classes(sample, rows, node.instances, total)
        if len(stack.parts):
            _log_stats(stack, node.instances.copies, total, log.stats[log.filled[0].n_nodes])
        mixed = _drop_absent_classes(sample.n_classes, node.instances.label[: len(rows)], node.slots, summary, total)
    else:
        mixed = _add_numbers(sample, rules.criterion == POISSON, rows, node.instances, summary, total)
    total[ROWS] = n_rows
    if mixed or len(rules.forced):
        scoring = plain_scoring(rules, summary)
        summary.purity = purity = purity_of(scoring, total)
        summary.impurity = class_impurity_of(scoring, total, purity) if sample.n_classes else summary.impurity - purity
        summary.tolerance = tie_tolerance(scoring, total, purity, summary.impurity, len(node.instances.weight) > 0)
    return mixed


@inlined
def _gather_weights(sample: Sample, stack: Stack, rows: np.ndarray, instances: Instances) -> float:
    """Returns the number of rows, with their copies."""
    block, weights, copies = stack.current[0], instances.weight, instances.copies
    if len(stack.parts):
        parts, keys = stack.parts[block.start :], stack.keys[block.start :]
        for i in range(len(rows)):
            parts[i] *= block.share if keys[i] == BLENDED else 1.0
            weights[i] = parts[i] * weight_at(sample.weight, uint64(rows[i]))
    elif len(weights):
        for i in range(len(rows)):
            weights[i] = sample.weight[rows[i]]
    n_rows = np.float64(0 if len(copies) else len(rows))
    for i in range(len(rows) if len(copies) else 0):
        copies[i] = sample.copies[rows[i]]
        n_rows += copies[i]
    return n_rows


@inlined
def _add_classes(sample: Sample, rows: np.ndarray, instances: Instances, total: np.ndarray) -> None:
    sums, first, last = total[SUMS:], 0.0, 0.0
    clear(total, sample.n_classes)
    for i in range(len(rows)):
        instances.label[i] = label = np.uint16(sample.labels[rows[i]])
        w = weight_at(instances.weight, uint64(i))
        if sample.n_classes == 2:  # two sums stay in registers
            first, last = first + w * (label ^ 1), last + w * label
        else:
            sums[label] += w
    sums[0] += first
    sums[sample.n_classes - 1] += last
    for k in range(sample.n_classes):
        total[WEIGHT] += sums[k]


@inlined
def _log_stats(stack: Stack, copies: np.ndarray, total: np.ndarray, logged: np.ndarray) -> None:
    block = stack.current[0]
    for k in range(len(logged)):
        logged[k] = total[k]
    for i in range(block.size):
        logged[ROWS] += stack.parts[block.start + i] * weight_at(copies, uint64(i))


@inlined
def _drop_absent_classes(
    n_classes: int, labels: np.ndarray, slots: np.ndarray, summary: Any, total: np.ndarray
) -> bool:
    """Only the classes present keep a sum, so a deep node costs nothing for the others. Are there several?"""
    sums, n_present = total[SUMS:], 0
    for k in range(n_classes):
        slots[k] = n_present if sums[k] > 0 else 0
        if sums[k] > 0:
            sums[n_present] = sums[k]
            n_present += 1
    if n_present < n_classes:
        for i in range(len(labels)):
            labels[i] = slots[labels[i]]
    if n_present < 2:
        sums[1] = 0.0
    summary.n_sums, summary.centre = max(n_present, 2), 0.0
    return n_present > 1


@inlined
def _add_numbers(
    sample: Sample, poisson: bool, rows: np.ndarray, instances: Instances, summary: Any, total: np.ndarray
) -> bool:
    """The target is centred at every node, so a small spread far from zero loses no digits.

    The summary's ``impurity`` is left as the summed purity of the rows, each taken alone.
    """
    amounts, anchor, mixed, weight, offset = instances.amount, sample.targets[rows[0]], False, 0.0, 0.0
    for i in range(len(rows)):
        amounts[i] = y = sample.targets[rows[i]]
        w = weight_at(instances.weight, uint64(i))
        mixed |= y != anchor
        weight, offset = weight + w, offset + w * (y - anchor)
    centre, summed, purest = 0.0 if poisson else anchor + offset / weight, 0.0, 0.0
    for i in range(len(rows)):
        y = amounts[i] - centre
        amounts[i] = amount = weight_at(instances.weight, uint64(i)) * y
        summed += amount
        purest += amount * (y if not poisson else np.log(y) if y > 0 else 0.0)
    for i in range(len(rows) if len(sample.within) else 0):
        purest += weight_at(instances.weight, uint64(i)) * sample.within[rows[i]]
        mixed |= sample.within[rows[i]] > 0
    summary.n_sums, summary.centre, summary.impurity, total[WEIGHT], total[SUMS] = 1, centre, purest, weight, summed
    return mixed


@inlined
def best_candidate(candidates: np.ndarray, tolerance: float) -> int:
    """The place of the first eligible candidate of highest gain, or -1."""
    chosen, floor = -1, -np.inf
    for k in range(len(candidates)):
        if candidates[k].verdict == ELIGIBLE and candidates[k].gain > floor:
            chosen, floor = k, candidates[k].gain + tolerance
    return chosen
