"""Opening a node: its totals, and what each of its rows adds to them."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood.learn.cart.workspace import Plan, Table, Work
from sapwood.learn.criteria import POISSON, ROWS, SUMS, WEIGHT, Judge, clear, purity_of
from sapwood.learn.judging import class_impurity_of, tie_tolerance
from sapwood.learn.scan import weight_at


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
    judge = judge_at(plan, node, int64(0))
    purity = purity_of(judge, total)
    node.impurity = class_impurity_of(judge, total, purity) if plan.n_classes else node.impurity - purity
    node.tolerance = tie_tolerance(judge, total, purity, node.impurity, len(work.instances.weight) > 0)
    node.open = node.impurity + node.tolerance >= plan.min_gain


@inlined
def _open_classes(plan: Plan, table: Table, work: Work, node: Any, total: np.ndarray, slots: np.ndarray) -> bool:
    """Only the classes present get a sum, so a deep node costs no more for the classes that it has lost."""
    rows, labels = work.rows[node.start : node.end], work.instances.label[node.start : node.end]
    weights, sums = work.instances.weight[node.start : node.end], total[SUMS:]
    clear(total, plan.n_classes)
    first = last = 0.0
    for i in range(len(rows)):
        labels[i] = label = np.uint16(table.labels[rows[i]])
        w = weight_at(table.weight, uint64(rows[i])) * weight_at(table.cost, uint64(label))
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
        w = weight_at(table.weight, uint64(rows[i]))
        if len(weights):
            weights[i] = w
        mixed |= y != anchor
        weight, offset = weight + w, offset + w * (y - anchor)
    node.n_sums, node.mean = 1, anchor + offset / weight
    centre = node.centre = 0.0 if plan.criterion == POISSON else node.mean
    summed = purest = 0.0
    for i in range(len(rows)):
        y = amounts[i] - centre
        amounts[i] = amount = weight_at(weights, uint64(i)) * y
        summed += amount
        purest += amount * (y if plan.criterion != POISSON else np.log(y) if y > 0 else 0.0)
    total[WEIGHT], total[SUMS], node.impurity = weight, summed, purest
    return mixed
