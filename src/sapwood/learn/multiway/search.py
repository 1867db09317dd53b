"""Finding each column's test at a node of ID3 or C4.5."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood.learn.buckets import fill_buckets
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, Judge, clear, purity_of, x_log_x
from sapwood.learn.depth_first.stack import Stack, top
from sapwood.learn.multiway.candidates import (
    COSTLY_CUT,
    ELIGIBLE,
    ONE_VALUE,
    SMALL,
    SMALL_BRANCHES,
    branch_purity,
    least_side,
    rate,
)
from sapwood.learn.multiway.columns import count_levels, is_counted, read_histogram, sorted_place
from sapwood.learn.multiway.workspace import OpenNode, Plan, Scratch, judge_at
from sapwood.learn.scan import Instances, add_entries, best_cut, weight_at
from sapwood.learn.sorting import end_of_known, position_of, rank_of


@kernel
def search(plan: Plan, stack: Stack, node: OpenNode, scratch: Scratch, first: int, stop: int) -> None:
    """Fill in the candidates of the features ``first:stop``.

    Each way of trying a column rates C4.5's test, leaves the column's gaps in the scratch, and returns the
    summed purity of the branches of the known rows; or -inf if the rows all agree on it.
    """
    block, judge, total, columns = top(stack), judge_at(node), node.total, plan.columns
    label, amount, weight = node.instances
    instances = Instances(label, amount, weight[: block.size * node.summary[0].weighted])
    span = slice(block.start, block.start + block.size)
    count_levels(columns, first, stop, stack.instances[span], label, weight, judge.n_sums, scratch.histogram)
    before = purity_of(judge, total)
    perfect = False  # ID3 has a test that leaves nothing to gain, so the rest could only tie
    for feature in range(first, stop):
        test = node.candidates[feature]
        test.verdict, test.gain, test.penalty, test.split_information, test.cut = ONE_VALUE, 0.0, 0.0, 0.0, 0
        if perfect:
            continue
        if is_counted(columns, feature):
            after = _try_counted(plan, judge, feature, scratch, total, test)
        else:
            entries = stack.entries[sorted_place(columns, feature), span]
            after = _try_sorted(plan, judge, feature, entries, instances, scratch, total, test)
        if not plan.c45 and after > -np.inf:
            after += purity_of(judge, scratch.gaps)  # they are a branch of their own
            test.verdict, test.gain = ELIGIBLE, (after - before) / total[WEIGHT]
            perfect = after > -judge.tolerance


@inlined
def _try_counted(plan: Plan, judge: Judge, feature: int, scratch: Scratch, total: np.ndarray, test: Any) -> float:
    histogram, gaps = scratch.histogram, scratch.gaps
    start, stop, n_present, after = read_histogram(plan.columns, feature, histogram, judge.n_sums, gaps)
    if plan.c45 and n_present > 1:
        gain = after - _set_known(judge, total, scratch)
        _rate_levels(plan, histogram.weight[start:stop], gain, gaps, total[WEIGHT], test)
    return after if n_present + gaps[ROWS] > 1 else -np.inf


@inlined
def _try_sorted(
    plan: Plan,
    judge: Judge,
    feature: int,
    entries: np.ndarray,
    instances: Instances,
    scratch: Scratch,
    total: np.ndarray,
    test: Any,
) -> float:
    if rank_of(entries[0]) == rank_of(entries[len(entries) - 1]):
        return -np.inf
    n_known, gaps, weight = end_of_known(entries, int64(0), len(entries)), scratch.gaps, total[WEIGHT]
    clear(gaps, judge.n_sums)
    if n_known < len(entries):
        add_entries(gaps, judge.n_sums, entries[n_known:], instances)
    known, before = entries[:n_known], _set_known(judge, total, scratch)
    if not plan.n_levels[feature]:
        return before + _try_cuts(plan, judge, known, instances, scratch, before, weight, test)
    buckets = scratch.buckets[: fill_buckets(scratch.buckets, scratch.starts, judge.n_sums, known, instances)]
    after = branch_purity(judge, buckets)
    if plan.c45 and len(buckets) > 1:
        _rate_levels(plan, buckets[:, WEIGHT], after - before, gaps, weight, test)
    return after


@inlined
def _set_known(judge: Judge, total: np.ndarray, scratch: Scratch) -> float:
    """Take the gaps from the total, and return the purity of the rest."""
    for k in range(SUMS + judge.n_sums):
        scratch.known[k] = max(total[k] - scratch.gaps[k], 0.0)
    return purity_of(judge, scratch.known)


@inlined
def _rate_levels(plan: Plan, branches: np.ndarray, gain: float, gaps: np.ndarray, weight: float, test: Any) -> None:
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
        first = _fewest_weighing(side, entries, instances.weight, int64(0), int64(1)) - 1
        stop = len(entries) - _fewest_weighing(side, entries, instances.weight, stop, int64(-1))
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
