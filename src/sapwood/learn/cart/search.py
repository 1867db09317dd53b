"""Finding a node's best split."""

from typing import Any

import numpy as np

from sapwood._jit import int64, pasted
from sapwood.learn.buckets import Buckets, best_prefix, best_subset, fill_buckets
from sapwood.learn.cart.opening import judge_at
from sapwood.learn.cart.workspace import GAPS, KNOWN, LEFT, Plan, Scratch, Table, Work
from sapwood.learn.coding import count_codes, sort_codes
from sapwood.learn.criteria import ROWS, SUMS, Judge, add, clear, purity_of
from sapwood.learn.judging import chance_gain
from sapwood.learn.scan import add_entries, best_cut
from sapwood.learn.sorting import end_of_known, rank_of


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
    size, gaps, known = node.end - node.start, scratch.stats[GAPS], scratch.stats[KNOWN]
    node_purity = purity_of(judge_at(plan, node, int64(0)), total)
    for feature in range(first, stop):
        if node.gain + node.tolerance >= node.impurity:
            return  # a perfect split: the rest could only tie
        judge = judge_at(plan, node, table.direction[feature])
        n_known, n_buckets = _read_column(table, work, scratch, buckets, node, feature)
        if n_known == 0:
            continue
        scored, purity = total, node_purity
        if n_known < size and not plan.learn_gaps:
            for k in range(SUMS + node.n_sums):
                known[k] = total[k] - gaps[k]
            scored, purity, n_buckets = known, purity_of(judge, known), max(n_buckets - 1, 0)
        if buckets is not None and table.n_levels[feature]:
            _try_subsets(plan, work, judge, buckets, n_buckets, scored, purity, node, feature)
        else:
            _try_thresholds(work, scratch, judge, buckets, n_buckets, n_known, scored, purity, node, feature)


@pasted
def _read_column(
    table: Table, work: Work, scratch: Scratch, buckets: Buckets | None, node: Any, feature: int
) -> tuple[int, int]:
    """Make ready the node's entries or its histogram, and the stats of its gaps.

    Returns how many rows have a value (0 if all are alike), and the number of buckets (0 to scan the entries).
    """
    entries, rows = work.entries[feature, node.start : node.end], work.rows[node.start : node.end]
    size, n_sums, n_buckets = len(rows), node.n_sums, 0
    if buckets is not None and size >= table.coded.least[feature]:
        n_buckets, n_known = count_codes(
            table.coded, feature, rows, work.instances, node.start, n_sums, buckets.stats, scratch.starts
        )
        if n_buckets == 1:
            return 0, 0
    else:
        if buckets is not None and node.parent_size >= table.coded.least[feature]:
            sort_codes(table.coded, feature, rows, node.start, scratch.starts, entries)
        if rank_of(entries[0]) == rank_of(entries[size - 1]):
            return 0, 0
        n_known = end_of_known(entries, int64(0), size)
        if buckets is not None and (table.n_levels[feature] or table.direction[feature]):
            n_buckets = fill_buckets(buckets.stats, scratch.starts, n_sums, entries, work.instances)
    if n_known < size:
        clear(scratch.stats[GAPS], n_sums)
        if buckets is not None and n_buckets:
            add(scratch.stats[GAPS], buckets.stats[n_buckets - 1], n_sums, 1.0)
        else:
            add_entries(scratch.stats[GAPS], n_sums, entries[n_known:], work.instances)
    return n_known, n_buckets


@pasted
def _try_thresholds(
    work: Work,
    scratch: Scratch,
    judge: Judge,
    buckets: Buckets | None,
    n_buckets: int,
    n_known: int,
    total: np.ndarray,
    purity: float,
    node: Any,
    feature: int,
) -> None:
    """Gaps sort last, so the first scan sends them to the second branch, and its last cut parts them from all
    known values. If they count, a second scan starts with them in the first branch."""
    entries, left, n_rows = (work.entries[feature, node.start : node.end], scratch.stats[LEFT], int64(total[ROWS]))
    for gap_branch in range(1, -1 if n_rows > n_known else 0, -1):
        clear(left, node.n_sums)
        moved = 0 if gap_branch else n_rows - n_known
        if moved:
            add(left, scratch.stats[GAPS], node.n_sums, 1.0)
        rival = node.feature == feature  # an equal score on a lower threshold then wins
        floor = purity + node.gain + (-node.tolerance if rival else node.tolerance)
        if buckets is not None and n_buckets:
            order = buckets.order[: n_buckets - 1 - (moved > 0)]
            for bucket in range(len(order)):
                order[bucket] = bucket
            score, place = best_prefix(judge, buckets.stats, order, left, total, floor)
            cut = scratch.starts[place + 1]
        else:
            first, stop = judge.min_rows - 1 - moved, min(n_known, n_rows - moved - judge.min_rows)
            score, place = best_cut(judge, entries, first, stop, work.instances, left, total, scratch.scan, floor)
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
