"""The steps of ID3 and C4.5 at one node: open it, search it, and carry out the chosen test."""

import numpy as np

from sapwood._jit import int64, kernel, uint64
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, clear, purity_of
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
from sapwood.learn.multiway.candidates import CANDIDATE, SMALL, choose_by_gain, choose_by_ratio
from sapwood.learn.multiway.columns import Histogram, is_counted, sorted_place
from sapwood.learn.multiway.search import search
from sapwood.learn.multiway.workspace import SUMMARY, OpenNode, Plan, Scratch, judge_at
from sapwood.learn.scan import Instances, scan_buffer, weight_at
from sapwood.learn.sorting import end_of_known, position_of
from sapwood.tree.routing import cell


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
        known, gaps, left = np.empty((3, width))
        return node, Scratch(known, gaps, left, buckets, starts, scan_buffer(), histogram)

    return Learner(plan, len(plan.n_levels), width, allocate, open_node, search, settle, run)


@kernel
def run(plan: Plan, stack: Stack, node: OpenNode, scratch: Scratch, spill: np.ndarray, large: int, effort: int) -> None:
    while effort > 0 and has_small_step(stack, large):
        effort -= top(stack).size
        if top(stack).low < top(stack).high:
            partition(stack, halve(stack, plan.weight), spill, int64(0), len(stack.entries))
        elif open_node(plan, stack, node):
            search(plan, stack, node, scratch, int64(0), len(plan.n_levels))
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
        row, part = uint64(instances[i].row), instances[i].part
        labels[i] = label = np.uint16(plan.labels[row])
        weights[i] = w = part * weight_at(plan.weight, row)
        total[uint64(SUMS) + label] += w
        counted[uint64(SUMS) + label] += part * weight_at(plan.sample_weight, row)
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
        judge = judge_at(node)
        purity = purity_of(judge, total)
        summary.tolerance = tie_tolerance(judge, total, purity, -purity, weighted)
    return True


@kernel
def settle(plan: Plan, stack: Stack, node: OpenNode) -> None:
    """A key is a level, or the side of a cut. ID3 gives gaps the key after the last that there could be."""
    if plan.c45:
        feature = choose_by_ratio(node.candidates, plan.averaged)
    else:
        feature = choose_by_gain(node.candidates, node.summary[0].tolerance / node.total[WEIGHT], plan.min_gain)
    if feature < 0:
        close_leaf(stack)
        return
    block, columns, n_levels = top(stack), plan.columns, plan.n_levels[feature]
    instances, place = (stack.instances[block.start : block.start + block.size], columns.counted_before[feature])
    below = above = np.nan
    if is_counted(columns, feature):
        gap_key = n_levels
        for i in range(len(instances)):
            instances[i].key = columns.codes[instances[i].row, place]
    elif n_levels:
        gap_key = n_levels
        for i in range(len(instances)):
            level = cell(plan.cells, int64(instances[i].row), feature)
            instances[i].key = gap_key if np.isnan(level) else int64(level)
    else:
        entries = stack.entries[sorted_place(columns, feature), block.start : block.start + block.size]
        n_known, cut = end_of_known(entries, int64(0), block.size), node.candidates[feature].cut
        gap_key = 1 + (cut < n_known)
        give_key(stack, entries[:cut], int64(0))
        give_key(stack, entries[cut:n_known], int64(1))
        give_key(stack, entries[n_known:], gap_key)
        if cut < n_known:
            below = cell(plan.cells, int64(instances[position_of(entries[cut - 1])].row), feature)
            above = cell(plan.cells, int64(instances[position_of(entries[cut])].row), feature)
    low, high, n_gaps = gap_key, int64(0), 0
    for i in range(len(instances)):
        key = int64(instances[i].key)
        low, n_gaps = min(low, key), n_gaps + (key == gap_key)
        instances[i].key = BLENDED if plan.c45 & (key == gap_key) else key
        high = max(high, instances[i].key)
    split = close_split(stack, feature, low, high, n_gaps if plan.c45 else 0)
    split.below, split.above, split.gaps = below, above, n_gaps > 0
