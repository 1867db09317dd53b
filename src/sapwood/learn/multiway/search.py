"""The steps of ID3 and C4.5 at one node: open it, find each column's test, and carry out the chosen one."""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.buckets import fill_buckets
from sapwood.learn.criteria import ENTROPY, ROWS, SUMS, WEIGHT, Judge, clear, purity_of, x_log_x
from sapwood.learn.depth_first.grow import Learner
from sapwood.learn.depth_first.stack import (
    BLENDED,
    Stack,
    close_leaf,
    close_split,
    give_key,
    halve,
    has_small_step,
    log_node,
    partition,
    top,
)
from sapwood.learn.judging import tie_tolerance
from sapwood.learn.multiway.candidates import (
    CANDIDATE,
    COSTLY_CUT,
    ELIGIBLE,
    ONE_VALUE,
    SMALL,
    SMALL_BRANCHES,
    branch_purity,
    choose_by_gain,
    choose_by_ratio,
    least_side,
    rate,
)
from sapwood.learn.multiway.columns import Columns, Histogram, count_levels, is_counted, read_histogram
from sapwood.learn.scan import Instances, add_entries, best_cut, scan_buffer, weight_at
from sapwood.learn.sorting import end_of_known, position_of, rank_of
from sapwood.tree.routing import Cells, cell


class Plan(NamedTuple):
    """The table and the parameters, which never change."""

    cells: Cells
    columns: Columns
    labels: np.ndarray  # per row
    n_classes: int
    n_levels: np.ndarray  # per feature; 0 if it is ordered
    weight: np.ndarray  # per row, as splits are scored; empty if all are 1
    sample_weight: np.ndarray  # per row, as nodes are counted; empty if all are 1
    max_depth: int
    c45: bool  # otherwise ID3
    min_gain: float  # ID3's
    min_leaf: float  # C4.5's
    averaged: np.ndarray  # C4.5's `averaged_features`


SUMMARY = np.dtype([("n_sums", np.int64), ("weighted", np.int64), ("tolerance", np.float64)])


class OpenNode(NamedTuple):
    """What the threads that search one node share."""

    instances: Instances
    total: np.ndarray  # stats of the classes present
    slot: np.ndarray  # per class: its place among those present
    summary: np.ndarray  # one SUMMARY
    candidates: np.ndarray  # CANDIDATE, per feature


class Scratch(NamedTuple):
    """One thread's buffers."""

    known: np.ndarray  # stats
    gaps: np.ndarray
    left: np.ndarray
    buckets: np.ndarray  # (levels, stats)
    starts: np.ndarray  # per bucket and one more
    scan: np.ndarray
    histogram: Histogram


def multiway_learner(plan: Plan, n_rows: int) -> Learner:
    width, n_buckets = SUMS + plan.n_classes, int(plan.n_levels.max()) + 1

    def allocate() -> tuple[OpenNode, Scratch]:
        node = OpenNode(
            Instances(np.empty(n_rows, np.uint16), np.empty(0), np.empty(n_rows)),
            np.empty(width),
            np.empty(plan.n_classes, np.uint16),
            np.empty(1, SUMMARY),
            np.zeros(len(plan.n_levels), CANDIDATE),
        )
        buckets, starts = np.empty((n_buckets, width)), np.empty(n_buckets + 1, np.int64)
        histogram = Histogram.allocate(plan.columns, plan.n_classes)
        return node, Scratch(*np.empty((3, width)), buckets, starts, scan_buffer(), histogram)

    return Learner(plan, len(plan.n_levels), width, allocate, open_node, search, settle, run)


@kernel
def run(
    plan: Plan, stack: Stack, node: OpenNode, scratch: Scratch, spill: np.ndarray, large: int, effort: int
) -> None:
    while effort > 0 and has_small_step(stack, large):
        effort -= top(stack).size
        if top(stack).low < top(stack).high:
            partition(stack, halve(stack, plan.weight), spill, np.int64(0), len(stack.entries))
        elif open_node(plan, stack, node):
            search(plan, stack, node, scratch, np.int64(0), len(plan.n_levels))
            settle(plan, stack, node)


@kernel
def open_node(plan: Plan, stack: Stack, node: OpenNode) -> bool:
    """Only the classes present get a sum, so a deep node costs no more for the classes that it has lost.

    To ID3, a node is pure if its other classes weigh under a millionth of it and under half an average row.
    """
    block, summary, total = top(stack), node.summary[0], node.total
    counted, labels, weights = stack.stats[log_node(stack)], node.instances.label, node.instances.weight
    instances = stack.instances[block.start :]
    clear(counted, plan.n_classes)
    clear(total, plan.n_classes)
    n_rows, weighted = 0.0, False
    for i in range(block.size):
        row, part = np.uint64(instances[i].row), instances[i].part
        labels[i] = label = np.uint16(plan.labels[row])
        weights[i] = w = part * weight_at(plan.weight, row)
        total[np.uint64(SUMS) + label] += w
        counted[np.uint64(SUMS) + label] += part * weight_at(plan.sample_weight, row)
        n_rows, weighted = n_rows + part, weighted | (w != 1)
    counted[ROWS], total[ROWS] = n_rows, block.size
    n_sums, majority = 0, 0.0
    for k in range(plan.n_classes):
        counted[WEIGHT] += counted[SUMS + k]
        present = total[SUMS + k]
        node.slot[k] = n_sums if present > 0 else 0
        if present > 0:
            total[WEIGHT] += present
            total[SUMS + n_sums] = present
            n_sums, majority = n_sums + 1, max(majority, present)
    if plan.c45:
        settled = total[WEIGHT] < max(2 * plan.min_leaf - SMALL, majority + SMALL)
    else:
        settled = (total[WEIGHT] - majority) * max(1 / SMALL, 2.0 * block.size) <= total[WEIGHT]
    if settled or n_sums < 2 or block.depth >= plan.max_depth:
        close_leaf(stack)
        return False
    if n_sums < plan.n_classes:
        for i in range(block.size):
            labels[i] = node.slot[labels[i]]
    summary.n_sums, summary.weighted, summary.tolerance = n_sums, weighted, SMALL * total[WEIGHT]
    if not plan.c45:
        judge = _judge(node)
        purity = purity_of(judge, total)
        summary.tolerance = tie_tolerance(judge, total, purity, -purity, weighted)
    return True


@inlined
def _judge(node: OpenNode) -> Judge:
    summary = node.summary[0]
    return Judge(ENTROPY, summary.n_sums, 1, summary.tolerance, 0, -np.inf, np.inf)


@kernel
def search(plan: Plan, stack: Stack, node: OpenNode, scratch: Scratch, first: int, stop: int) -> None:
    block, judge, total, gaps, columns = top(stack), _judge(node), node.total, scratch.gaps, plan.columns
    label, amount, weight = node.instances
    instances = Instances(label, amount, weight[: block.size * node.summary[0].weighted])
    span = slice(block.start, block.start + block.size)
    count_levels(columns, first, stop, stack.instances[span], label, weight, judge.n_sums, scratch.histogram)
    node_purity = purity_of(judge, total)
    perfect = False  # ID3 has a test that leaves nothing to gain, so the rest could only tie
    for feature in range(first, stop):
        test = node.candidates[feature]
        test.verdict, test.gain, test.penalty, test.split_information, test.cut = ONE_VALUE, 0.0, 0.0, 0.0, 0
        if perfect:
            continue
        if is_counted(columns, feature):
            start, end, n_present, after = read_histogram(
                columns, feature, scratch.histogram, judge.n_sums, gaps
            )
            if n_present + gaps[ROWS] < 2:
                continue
            if plan.c45 and n_present > 1:
                gain = after - _set_known(judge, total, scratch)
                _rate_levels(plan, scratch.histogram.weight[start:end], gain, gaps, total[WEIGHT], test)
        else:
            entries = stack.entries[feature - columns.counted_before[feature], span]
            if rank_of(entries[0]) == rank_of(entries[block.size - 1]):
                continue
            n_known = end_of_known(entries, np.int64(0), block.size)
            clear(gaps, judge.n_sums)
            if n_known < block.size:
                add_entries(gaps, judge.n_sums, entries[n_known:], instances)
            entries, before = entries[:n_known], _set_known(judge, total, scratch)
            if plan.n_levels[feature]:
                n_present = fill_buckets(scratch.buckets, scratch.starts, judge.n_sums, entries, instances)
                after = branch_purity(judge, scratch.buckets[:n_present])
                if plan.c45 and n_present > 1:
                    _rate_levels(
                        plan, scratch.buckets[:n_present, WEIGHT], after - before, gaps, total[WEIGHT], test
                    )
            else:
                after = before + _try_cuts(
                    plan, judge, entries, instances, scratch, before, total[WEIGHT], test
                )
        if not plan.c45:
            after += purity_of(judge, gaps) if gaps[ROWS] else 0.0  # they are a branch of their own
            test.verdict, test.gain = ELIGIBLE, (after - node_purity) / total[WEIGHT]
            perfect = after > -judge.tolerance


@inlined
def _set_known(judge: Judge, total: np.ndarray, scratch: Scratch) -> float:
    """Take the gaps from the total, and return the purity of the rest."""
    for k in range(SUMS + judge.n_sums):
        scratch.known[k] = max(total[k] - scratch.gaps[k], 0.0)
    return purity_of(judge, scratch.known)


@inlined
def _rate_levels(
    plan: Plan, branches: np.ndarray, gain: float, gaps: np.ndarray, weight: float, test: Any
) -> None:
    """C4.5's test of a category, given the known weight of each of its ``branches``."""
    n_heavy, branch_terms = 0, 0.0
    for branch in branches:
        n_heavy, branch_terms = n_heavy + (branch > plan.min_leaf - SMALL), branch_terms + x_log_x(branch)
    rate(test, gain, branch_terms, gaps, weight)
    if n_heavy < 2:
        test.verdict = SMALL_BRANCHES


@inlined
def _try_cuts(
    plan: Plan,
    judge: Judge,
    entries: np.ndarray,
    instances: Instances,
    scratch: Scratch,
    purity: float,
    weight: float,
    test: Any,
) -> float:
    """The gain of the best cut of the known rows, which have this ``purity``. C4.5 rates the test too.

    If no cut gains anything and there are gaps, ID3 leaves all known rows in the first branch.
    """
    known, first, stop = scratch.known, 0, len(entries) - 1
    test.cut = len(entries)
    if rank_of(entries[0]) == rank_of(entries[stop]):
        return 0.0
    n_cuts = 0
    if plan.c45:
        side = least_side(known[WEIGHT], plan.n_classes, plan.min_leaf) - SMALL
        first = _fewest_weighing(side, entries, instances.weight, np.int64(0), np.int64(1)) - 1
        stop = len(entries) - _fewest_weighing(side, entries, instances.weight, stop, np.int64(-1))
        allowed = entries[first : max(first, stop + 1)]
        for i in range(len(allowed) - 1):
            n_cuts += rank_of(allowed[i]) != rank_of(allowed[i + 1])
        test.verdict = COSTLY_CUT if n_cuts else SMALL_BRANCHES
        if not n_cuts:
            return 0.0
    floor = purity + judge.tolerance if plan.c45 or scratch.gaps[ROWS] else -np.inf
    clear(scratch.left, judge.n_sums)
    score, place = best_cut(judge, entries, first, stop, instances, scratch.left, known, scratch.scan, floor)
    if place < 0:
        return 0.0
    test.cut = place + 1
    if plan.c45:
        test.penalty = np.log2(n_cuts) / weight
        test.gain = (score - purity) / weight - test.penalty
        if test.gain >= SMALL:
            below = _weigh(entries[: test.cut], instances.weight)
            branch_terms = x_log_x(below) + x_log_x(known[WEIGHT] - below)
            rate(test, score - purity, branch_terms, scratch.gaps, weight)
            test.gain -= test.penalty
    return score - purity


@inlined
def _fewest_weighing(least: float, entries: np.ndarray, weight: np.ndarray, start: int, step: int) -> int:
    """How many entries from one end weigh more than ``least``; all of them if none do."""
    summed = 0.0
    for count in range(len(entries)):
        summed += weight_at(weight, position_of(entries[start + count * step]))
        if summed > least:
            return count + 1
    return len(entries)


@inlined
def _weigh(entries: np.ndarray, weight: np.ndarray) -> float:
    summed = 0.0 if len(weight) else np.float64(len(entries))
    for i in range(len(entries) if len(weight) else 0):
        summed += weight[position_of(entries[i])]
    return summed


@kernel
def settle(plan: Plan, stack: Stack, node: OpenNode) -> None:
    """A key is a level, or the side of a cut. ID3 gives gaps the key after the last that there could be."""
    if plan.c45:
        feature = choose_by_ratio(node.candidates, plan.averaged)
    else:
        feature = choose_by_gain(
            node.candidates, node.summary[0].tolerance / node.total[WEIGHT], plan.min_gain
        )
    if feature < 0:
        close_leaf(stack)
        return
    block, columns, n_levels = top(stack), plan.columns, plan.n_levels[feature]
    instances, place = (
        stack.instances[block.start : block.start + block.size],
        columns.counted_before[feature],
    )
    below = above = np.nan
    if is_counted(columns, feature):
        gap_key = n_levels
        for i in range(len(instances)):
            instances[i].key = columns.codes[instances[i].row, place]
    elif n_levels:
        gap_key = n_levels
        for i in range(len(instances)):
            level = cell(plan.cells, np.int64(instances[i].row), feature)
            instances[i].key = gap_key if np.isnan(level) else np.int64(level)
    else:
        entries = stack.entries[feature - place, block.start : block.start + block.size]
        n_known, cut = end_of_known(entries, np.int64(0), block.size), node.candidates[feature].cut
        gap_key = 1 + (cut < n_known)
        give_key(stack, entries[:cut], np.int64(0))
        give_key(stack, entries[cut:n_known], np.int64(1))
        give_key(stack, entries[n_known:], gap_key)
        if cut < n_known:
            below = cell(plan.cells, np.int64(instances[position_of(entries[cut - 1])].row), feature)
            above = cell(plan.cells, np.int64(instances[position_of(entries[cut])].row), feature)
    low, high, n_gaps = gap_key, 0, 0
    for i in range(len(instances)):
        key = np.int64(instances[i].key)
        low, n_gaps = min(low, key), n_gaps + (key == gap_key)
        instances[i].key = key = BLENDED if plan.c45 & (key == gap_key) else key
        high = max(high, key)
    split = close_split(stack, feature, low, high, n_gaps if plan.c45 else 0)
    split.below, split.above, split.gaps = below, above, n_gaps > 0
