"""Surrogate splits: those on other features that best imitate the primary (Breiman et al. 1984, section 5.3)."""

from typing import Any

import numpy as np

from sapwood._jit import boolean, inlined, int64, subroutine, uint64
from sapwood.learn.cart.record import BY_SURROGATE, UNDECIDED, log_level, log_split, value_at
from sapwood.learn.cart.workspace import MAX_SURROGATES, Log, Table, Work
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import end_of_known, position_of, rank_of
from sapwood.learn.thresholds import midpoint
from sapwood.tree.ties import TIE

LEAST_ROWS = 2  # on each side of a surrogate's threshold


@subroutine
def add_surrogates(table: Table, work: Work, node: Any, majority: float, agreement: np.ndarray, log: Log) -> None:
    """Log the best surrogates, and let them decide the undecided positions.

    A surrogate's *agreement* is the weight that it sends the same way as the primary. It must exceed
    ``majority``, the weight of the primary's heavier branch.
    """
    tolerance = TIE * majority
    for feature in range(len(agreement)):
        agreement[feature] = 0.0
        if feature != node.feature and table.direction[feature] == 0:  # a stand-in could break a constraint
            agreement[feature] = _imitate(table, work, node, feature, tolerance, log, boolean(False))
    for _ in range(MAX_SURROGATES):
        best, floor = -1, majority + tolerance
        for feature in range(len(agreement)):
            if agreement[feature] > floor:
                best, floor = feature, agreement[feature] + tolerance
        if best < 0:
            return
        agreement[best] = 0.0
        _imitate(table, work, node, best, tolerance, log, boolean(True))


@subroutine
def _imitate(table: Table, work: Work, node: Any, feature: int, tolerance: float, log: Log, adopt: bool) -> float:
    """The agreement of the best split on this feature. With ``adopt``, also log and apply it."""
    entries = work.entries[feature, node.start : node.end]
    if rank_of(entries[0]) == rank_of(entries[-1]):
        return 0.0
    entries = entries[: end_of_known(entries, int64(0), len(entries))]
    n_rows, first, second = _weigh(table, work, entries)
    if table.n_levels[feature]:
        if adopt:
            log_split(log, node, feature, np.nan, boolean(False))
        return _imitate_by_levels(table, work, entries, feature, second >= first, tolerance, log, adopt)
    best, below, above, flipped = 0.0, -1, -1, False
    seen, previous, lead = 0, -1, 0.0  # lead: how much more of the weight so far took the first branch
    for i in range(len(entries)):
        position = position_of(entries[i])
        if work.place[position] > 1:
            continue
        if LEAST_ROWS <= seen <= n_rows - LEAST_ROWS and rank_of(entries[i]) != rank_of(entries[previous]):
            straight, crossed = second + lead, first - lead
            if max(straight, crossed) > best + tolerance:
                best, below, above, flipped = max(straight, crossed), previous, i, crossed > straight
        lead += weight_at(table.weight, uint64(work.rows[position])) * (1.0 - 2.0 * work.place[position])
        seen, previous = seen + 1, i
    if adopt:
        threshold = midpoint(
            value_at(table, work, entries[below], feature), value_at(table, work, entries[above], feature)
        )
        log_split(log, node, feature, threshold, flipped)
        for i in range(len(entries)):
            if work.place[position_of(entries[i])] == UNDECIDED:
                beyond = value_at(table, work, entries[i], feature) > threshold
                work.place[position_of(entries[i])] = BY_SURROGATE + (beyond != flipped)
    return best


@inlined
def _imitate_by_levels(
    table: Table, work: Work, entries: np.ndarray, feature: int, on_tie: bool, tolerance: float, log: Log, adopt: bool
) -> float:
    """Each level goes where most of its weight went."""
    agreement, start = 0.0, 0
    while start < len(entries):
        stop = start + 1
        while stop < len(entries) and rank_of(entries[stop]) == rank_of(entries[start]):
            stop += 1
        n_rows, first, second = _weigh(table, work, entries[start:stop])
        agreement += max(first, second)
        if adopt and n_rows:
            branch = int64(on_tie if abs(first - second) <= tolerance else second > first)
            log_level(log, value_at(table, work, entries[start], feature), branch)
            for i in range(start, stop):
                if work.place[position_of(entries[i])] == UNDECIDED:
                    work.place[position_of(entries[i])] = BY_SURROGATE + branch
        start = stop
    return agreement


@subroutine
def _weigh(table: Table, work: Work, entries: np.ndarray) -> tuple[int, float, float]:
    """Of these entries, how many the primary decided, and the weight that it sent down each branch."""
    n_rows, first, second = 0, 0.0, 0.0
    for i in range(len(entries)):
        position = position_of(entries[i])
        branch, w = work.place[position], weight_at(table.weight, uint64(work.rows[position]))
        n_rows, first, second = n_rows + (branch <= 1), first + w * (branch == 0), second + w * (branch == 1)
    return n_rows, first, second
