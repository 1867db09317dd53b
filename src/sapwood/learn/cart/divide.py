"""Carrying out a node's best split."""

from typing import Any

import numpy as np

from sapwood._jit import boolean, inlined, int64, kernel, subroutine, uint64
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart.opening import open_node
from sapwood.learn.cart.record import UNDECIDED, log_level, log_split, mark, value_at
from sapwood.learn.cart.surrogates import add_surrogates
from sapwood.learn.cart.workspace import LEFT, N_SPLITS, SPLITS_LEFT, Log, Plan, Scratch, Table, Work
from sapwood.learn.coding import Coded, sort_codes
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import POSITION, end_of_known, position_of, rank_of
from sapwood.learn.thresholds import midpoint
from sapwood.tree.ties import TIE


@kernel
def divide(
    plan: Plan,
    table: Table,
    work: Work,
    scratch: Scratch,
    buckets: Buckets | None,
    agreement: np.ndarray | None,
    spill: np.ndarray,
    log: Log,
    family: np.ndarray,
) -> None:
    """Split ``family[2]``, and open its children as ``family[0]`` and ``family[1]``.

    The columns are left for `partition`. ``agreement`` is None unless surrogates are wanted.
    """
    node = family[2]
    entries = work.entries[node.feature, node.start : node.end]
    if buckets is not None and len(entries) >= table.coded.least[node.feature]:
        sort_codes(table.coded, node.feature, work.rows[node.start : node.end], node.start, scratch.starts, entries)
    n_known = end_of_known(entries, int64(0), len(entries))
    primary = log.splits[log.counters[N_SPLITS]]
    if buckets is not None and table.n_levels[node.feature]:
        _mark_by_levels(table, work, node, n_known, log)
    else:
        _mark_by_threshold(table, work, node, n_known, log)
    learned = plan.learn_gaps and n_known < len(entries)
    mark(work.place, entries[n_known:], node.gap_branch if learned else int64(UNDECIDED))
    first, second = _weigh_branches(table, work, node)
    primary.primary, primary.missing_seen = True, n_known < len(entries)
    primary.missing = node.gap_branch if learned else second > first * (1 + TIE)
    if agreement is not None:
        add_surrogates(table, work, node, max(first, second), agreement, log)
    primary.middle = middle = _renumber(work, node, int64(primary.missing), spill)
    log.counters[SPLITS_LEFT] -= 1

    for branch in range(2):
        child = family[branch]
        child.start, child.end = (middle, node.end) if branch else (node.start, middle)
        child.depth, child.parent_size = node.depth + 1, len(entries)
        child.lower, child.upper = node.lower, node.upper
        open_node(plan, table, work, child, scratch.stats[branch], scratch.stats[LEFT])
        child.open &= log.counters[SPLITS_LEFT] > 0
    direction = table.direction[node.feature]
    if direction:
        low, high = (family[0], family[1]) if direction > 0 else (family[1], family[0])
        low.upper = high.lower = (low.mean + high.mean) / 2


@inlined
def _mark_by_threshold(table: Table, work: Work, node: Any, n_known: int, log: Log) -> None:
    entries, threshold = work.entries[node.feature, node.start : node.end], np.inf
    if node.cut < n_known:
        below = value_at(table, work, entries[node.cut - 1], node.feature)
        threshold = midpoint(below, value_at(table, work, entries[node.cut], node.feature))
    log_split(log, node, node.feature, threshold, boolean(False))
    mark(work.place, entries[: node.cut], int64(0))
    mark(work.place, entries[node.cut : n_known], int64(1))


@inlined
def _mark_by_levels(table: Table, work: Work, node: Any, n_known: int, log: Log) -> None:
    """The first level takes the first branch."""
    entries, sides = work.entries[node.feature, node.start : node.end], work.sides[node.feature, node.start :]
    log_split(log, node, node.feature, np.nan, boolean(False))
    bucket = branch = -1
    for i in range(n_known):
        if i == 0 or rank_of(entries[i]) != rank_of(entries[i - 1]):
            bucket += 1
            branch = int64(sides[bucket] != sides[0])
            log_level(log, value_at(table, work, entries[i], node.feature), branch)
        work.place[position_of(entries[i])] = branch
    node.gap_branch = sides[node.cut - 1] != sides[0]


@inlined
def _weigh_branches(table: Table, work: Work, node: Any) -> tuple[float, float]:
    rows, marks = work.rows[node.start : node.end], work.place[node.start : node.end]
    first = second = 0.0
    for i in range(len(rows)):
        w = weight_at(table.weight, uint64(rows[i]))
        first, second = first + w * (marks[i] == 0), second + w * (marks[i] == 1)
    return first, second


@inlined
def _renumber(work: Work, node: Any, fallback: int, spill: np.ndarray) -> int:
    """Turn marks into new positions and move the rows there. Returns where the second child starts."""
    rows, place, moved = (work.rows[node.start : node.end], work.place[node.start : node.end], spill[node.start :])
    n_second = 0
    for i in range(len(rows)):
        place[i] = branch = fallback if place[i] == UNDECIDED else place[i] & 1
        n_second += branch
        moved[i] = rows[i]
    first, second = 0, len(rows) - n_second
    for i in range(len(rows)):
        branch = int64(place[i])
        offset = first + ((second - first) & -branch)
        first, second = first + 1 - branch, second + branch
        rows[uint64(offset)], place[i] = moved[i], node.start + offset
    return node.end - n_second


@subroutine
def partition(
    coded: Coded, work: Work, spill: np.ndarray, start: int, middle: int, end: int, first: int, stop: int
) -> None:
    """Give the features ``first:stop`` the new positions, keeping each child's entries sorted.

    Every entry is written to both children and one cursor moves on, so there is no branch to mispredict.
    """
    second, place = spill[start:end], work.place
    for feature in range(first, stop):
        entries = work.entries[feature, start:end]
        if len(entries) >= coded.least[feature] or rank_of(entries[0]) == rank_of(entries[end - start - 1]):
            continue  # it has no entries yet, or is constant and no node below will look further
        n_first = n_second = uint64(0)
        for i in range(len(entries)):
            position = place[position_of(entries[i])]
            entries[n_first] = second[n_second] = entries[i] & ~POSITION | uint64(position)
            goes_first = uint64(position < np.uint32(middle))
            n_first, n_second = n_first + goes_first, n_second + uint64(1) - goes_first
        tail = entries[middle - start :]
        for j in range(len(tail)):
            tail[j] = second[j]
