"""Finding a node's best split."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, kernel, pasted
from sapwood.learn.buckets import Buckets, best_prefix, best_subset, fill_buckets
from sapwood.learn.cart.workspace import GAPS, KNOWN, LEFT, Plan, Scratch, Table, Work
from sapwood.learn.coding import count_codes, sort_codes
from sapwood.learn.criteria import POISSON, ROWS, SUMS, WEIGHT, Judge, add, clear, purity_of
from sapwood.learn.judging import chance_gain, class_impurity_of, tie_tolerance
from sapwood.learn.scan import add_entries, best_cut, weight_at
from sapwood.learn.sorting import end_of_known, rank_of


@inlined
def judge_at(plan: Plan, node: Any, direction: int) -> Judge:
    lower, upper = node.lower - node.centre, node.upper - node.centre
    return Judge(plan.criterion, node.n_sums, plan.min_leaf, node.tolerance, direction, lower, upper)


@kernel
def open_node(plan: Plan, table: Table, work: Work, node: Any, total: np.ndarray, slots: np.ndarray) -> None:
    """Fill in the node's instances, its ``total`` stats and its summary."""
    size = node.end - node.start
    node.open, node.feature, node.gain = False, -1, -np.inf
    if plan.n_classes:
        mixed = _open_classes(plan, table, work, node, total, slots)
    else:
        mixed = _open_numbers(plan, table, work, node, total)
    total[ROWS] = size
    if not mixed or size < plan.min_split or node.depth >= plan.max_depth:
        return
    judge = judge_at(plan, node, np.int64(0))
    purity = purity_of(judge, total)
    node.impurity = class_impurity_of(judge, total, purity) if plan.n_classes else node.impurity - purity
    node.tolerance = tie_tolerance(judge, total, purity, node.impurity, len(work.instances.weight) > 0)
    node.open = node.impurity + node.tolerance >= plan.min_gain


@inlined
def _open_classes(
    plan: Plan, table: Table, work: Work, node: Any, total: np.ndarray, slots: np.ndarray
) -> bool:
    """Only the classes present get a sum, so a deep node costs no more for the classes that it has lost."""
    rows, labels = work.rows[node.start : node.end], work.instances.label[node.start : node.end]
    weights, sums = work.instances.weight[node.start : node.end], total[SUMS:]
    clear(total, plan.n_classes)
    first = last = 0.0
    for i in range(len(rows)):
        labels[i] = label = np.uint16(table.labels[rows[i]])
        w = weight_at(table.weight, np.uint64(rows[i])) * weight_at(table.cost, np.uint64(label))
        if len(weights):
            weights[i] = w
        if plan.n_classes == 2:
            first, last = first + w * (label ^ 1), last + w * label
        else:
            sums[label] += w
    sums[0] += first
    sums[plan.n_classes - 1] += last
    node.n_sums, last = 0, sums[plan.n_classes - 1]
    for k in range(plan.n_classes):
        slots[k] = node.n_sums if sums[k] > 0 else 0
        if sums[k] > 0:
            total[WEIGHT] += sums[k]
            sums[node.n_sums] = sums[k]
            node.n_sums += 1
    if 1 < node.n_sums < plan.n_classes:
        for i in range(len(rows)):
            labels[i] = slots[labels[i]]
    node.mean, node.centre = last / total[WEIGHT], 0.0
    return node.n_sums > 1


@inlined
def _open_numbers(plan: Plan, table: Table, work: Work, node: Any, total: np.ndarray) -> bool:
    """The target is centred at every node, so a small spread far from zero loses no digits."""
    rows, amounts = work.rows[node.start : node.end], work.instances.amount[node.start : node.end]
    weights = work.instances.weight[node.start : node.end]
    anchor, mixed, weight, offset = table.targets[rows[0]], False, 0.0, 0.0
    for i in range(len(rows)):
        amounts[i] = y = table.targets[rows[i]]
        w = weight_at(table.weight, np.uint64(rows[i]))
        if len(weights):
            weights[i] = w
        mixed |= y != anchor
        weight, offset = weight + w, offset + w * (y - anchor)
    node.n_sums, node.mean = 1, anchor + offset / weight
    centre = node.centre = 0.0 if plan.criterion == POISSON else node.mean
    summed = purest = 0.0
    for i in range(len(rows)):
        y = amounts[i] - centre
        amounts[i] = amount = weight_at(weights, np.uint64(i)) * y
        summed += amount
        purest += amount * (y if plan.criterion != POISSON else np.log(y) if y > 0 else 0.0)
    total[WEIGHT], total[SUMS], node.impurity = weight, summed, purest
    return mixed


@pasted
def search_columns(
    plan: Plan,
    table: Table,
    work: Work,
    scratch: Scratch,
    buckets: Buckets | None,
    node: Any,
    total: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """Improve the node's best split with the features ``first:stop``.

    ``buckets`` is None where no column needs a histogram, and that code is then not compiled.
    """
    n_sums, size, rows = node.n_sums, node.end - node.start, work.rows[node.start : node.end]
    known, gaps, left = scratch.stats[KNOWN], scratch.stats[GAPS], scratch.stats[LEFT]
    node_purity = purity_of(judge_at(plan, node, np.int64(0)), total)
    for feature in range(first, stop):
        if node.gain + node.tolerance >= node.impurity:
            return  # a perfect split: the rest could only tie
        judge = judge_at(plan, node, table.direction[feature])
        entries, n_buckets = work.entries[feature, node.start : node.end], 0
        if buckets is not None and size >= table.coded.least[feature]:
            n_buckets, n_known = count_codes(
                table.coded, feature, rows, work.instances, node.start, n_sums, buckets.stats, scratch.starts
            )
            if n_buckets == 1:
                continue
        else:
            if buckets is not None and node.parent_size >= table.coded.least[feature]:
                sort_codes(table.coded, feature, rows, node.start, scratch.starts, entries)
            if rank_of(entries[0]) == rank_of(entries[size - 1]):
                continue
            n_known = end_of_known(entries, np.int64(0), size)
            if buckets is not None and (table.n_levels[feature] or judge.direction):
                n_buckets = fill_buckets(buckets.stats, scratch.starts, n_sums, entries, work.instances)

        scored, n_scored, purity = total, size, node_purity
        if n_known < size:
            clear(gaps, n_sums)
            if buckets is not None and n_buckets:
                add(gaps, buckets.stats[n_buckets - 1], n_sums, 1.0)
            else:
                add_entries(gaps, n_sums, entries[n_known:], work.instances)
            if not plan.learn_gaps:
                clear(known, n_sums)
                add(known, total, n_sums, 1.0)
                add(known, gaps, n_sums, -1.0)
                scored, n_scored, purity, n_buckets = (
                    known,
                    n_known,
                    purity_of(judge, known),
                    max(n_buckets - 1, 0),
                )
        if buckets is not None and table.n_levels[feature]:
            _try_subsets(plan, work, judge, buckets, n_buckets, scored, purity, node, feature)
            continue

        # Gaps sort last, so the first scan sends them to the second branch, and its last cut parts them from
        # all known values. The second scan starts with them in the first branch.
        for gap_branch in range(1, -1 if n_scored > n_known else 0, -1):
            clear(left, n_sums)
            moved = 0 if gap_branch else size - n_known
            if moved:
                add(left, gaps, n_sums, 1.0)
            rival = node.feature == feature  # an equal score on a lower threshold then wins
            floor = purity + node.gain + (-node.tolerance if rival else node.tolerance)
            if buckets is not None and n_buckets:
                order = buckets.order[: n_buckets - 1 - (moved > 0)]
                for bucket in range(len(order)):
                    order[bucket] = bucket
                score, place = best_prefix(judge, buckets.stats, order, left, scored, floor)
                cut = scratch.starts[place + 1]
            else:
                lowest, beyond = plan.min_leaf - 1 - moved, min(n_known, n_scored - moved - plan.min_leaf)
                score, place = best_cut(
                    judge, entries, lowest, beyond, work.instances, left, scored, scratch.scan, floor
                )
                cut = place + 1
            if place >= 0 and (not rival or cut < node.cut or score - purity > node.gain + node.tolerance):
                node.gain, node.feature, node.cut, node.gap_branch = score - purity, feature, cut, gap_branch


@pasted
def _try_subsets(
    plan: Plan,
    work: Work,
    judge: Judge,
    buckets: Buckets,
    n_buckets: int,
    total: np.ndarray,
    purity: float,
    node: Any,
    feature: int,
) -> None:
    """Gaps, if they count, are one more level."""
    handicap = chance_gain(judge, total, node.impurity, n_buckets) if plan.handicap_levels else 0.0
    least = max(node.gain, 0.0) if handicap else node.gain
    score = best_subset(judge, buckets, n_buckets, total, purity + handicap + least + node.tolerance)
    if score > -np.inf:
        node.gain, node.feature, node.cut = score - purity - handicap, feature, n_buckets
        for bucket in range(n_buckets):
            work.sides[feature, node.start + bucket] = buckets.side[bucket]
