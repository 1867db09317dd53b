"""The best tree of depth two.

The cuts of a column that are still in question form *intervals*. Any cut inside one has on its left at least
the rows left of the interval, and on its right at least those right of it. What these two sets cost is
therefore a floor under all its cuts. Each pass spreads the lanes over the intervals whose floor is below the
best tree so far, and so divides them.

A leaf that is too small may be allowed once it has more rows. Floors therefore ignore the least leaf size.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel, subroutine
from sapwood.learn.criteria import ROWS
from sapwood.learn.optimal.clock import Clock
from sapwood.learn.optimal.lanes import ALLOWED, AS_LEAF, BITS, CUTS, RELAXED, Lanes, open_lanes, try_column
from sapwood.learn.optimal.objective import Objective, add_row, leaf_loss
from sapwood.learn.optimal.plans import Question, Solution
from sapwood.learn.sorting import position_of, rank_of

SPARE = CUTS - 1  # this cut has no rows on its left, so its right lane is the whole node
CUTS_PER_INTERVAL = 4  # at least: fewer would waste fewer lanes, but marking an interval's rows takes time too
ENTRIES_PER_CALL = 1_000_000  # a few milliseconds
EXACT = 64  # more rounds than any column can take
MOST_WAITING = 2 * CUTS * 33  # besides whole columns: one pass's intervals for each halving

# Place p cuts off the first p entries of a column; an interval holds the places strictly between its ends.
# The costs are those of the rows outside it, as one leaf and as at most two. Its parts get one round fewer.
_COSTS = [(name, np.float64) for name in ("left_leaf", "left", "right_leaf", "right")]
INTERVAL = np.dtype([("column", np.int64), ("low", np.int64), ("high", np.int64), ("rounds", np.int64), *_COSTS])

# The best tree so far: its root, then each side's stump. A column of -1 is a leaf.
_TREE = ["column", "place", "left_column", "left_cut", "right_column", "right_cut"]
_POSITION = ["leaves", "n_waiting", "n_open", "next_column"]
PROGRESS = np.dtype(
    [("cost", np.float64), ("ceiling", np.float64), ("shallow", np.float64)]
    + [(name, np.int64) for name in _TREE + _POSITION]
)


class Work(NamedTuple):
    """All that a search must remember between calls."""

    progress: np.ndarray  # one PROGRESS
    waiting: np.ndarray  # a stack of INTERVALs
    open: np.ndarray  # the INTERVALs of this pass
    first_cut: np.ndarray  # per open interval, and one more
    place: np.ndarray  # per cut
    lowest: np.ndarray  # per column: the least floor of what has been tried or ruled out
    lanes: Lanes

    @classmethod
    def allocate(cls, objective: Objective, n_columns: int) -> "Work":
        return cls(
            np.empty(1, PROGRESS),
            np.empty(n_columns + MOST_WAITING, INTERVAL),
            np.empty(CUTS, INTERVAL),
            np.empty(CUTS + 1, np.int64),
            np.empty(CUTS, np.int64),
            np.empty(n_columns),
            Lanes.allocate(objective),
        )


def best_of_depth_two(
    objective: Objective,
    entries: np.ndarray,
    leaves: int,
    roots: np.ndarray,
    ceiling: float,
    floors: np.ndarray,
    work: Work,
    clock: Clock,
    rounds: int = EXACT,
) -> Solution | None:
    """The best tree of at most 2, 3 or 4 ``leaves`` with its root on one of the columns ``roots``, which are
    tried in this order; None unless it costs less than ``ceiling``.

    ``floors`` holds, for each column, a cost that no tree with its root there can beat on these rows or on
    any that include them. It is raised to what the search has shown.

    With few ``rounds`` the tree is only a good one: a column is divided that often, and further only next to
    the best cut. That bounds the work where the floors rule little out.
    """
    started, steps = False, 1 + ENTRIES_PER_CALL // (entries.shape[1] * (1 + len(objective.credit)))
    while not _advance(objective, entries, leaves, roots, rounds, ceiling, floors, work, started, steps):
        started = True
        clock.check()
    cost, _, _, column, place, left_column, left_cut, right_column, right_cut, *_ = work.progress.item()
    if cost == np.inf:
        return None
    if column < 0:
        return Solution(cost, None)
    left = Question(left_column, left_cut) if left_column >= 0 else None
    right = Question(right_column, right_cut) if right_column >= 0 else None
    return Solution(cost, Question(column, entries.item(column, place - 1) >> 32, left, right))


@kernel
def _advance(
    objective: Objective,
    entries: np.ndarray,
    leaves: int,
    roots: np.ndarray,
    rounds: int,
    ceiling: float,
    floors: np.ndarray,
    work: Work,
    started: bool,
    steps: int,
) -> bool:
    """Take some steps, each of which reads about one column. Is it finished?"""
    now, (n_columns, n_rows) = work.progress[0], entries.shape
    if not started:
        _start(objective, n_rows, leaves, roots, rounds, ceiling, work)
    for _ in range(steps):
        if now.next_column < 0:
            _open_pass(objective, entries, floors, work)
            if now.n_open == 0 and now.shallow < np.inf:
                _finish(objective, entries, roots, floors, work)
                return True
            open_lanes(objective, entries[0], work.lanes)
            now.next_column = 0 if leaves > 2 else n_columns
        elif now.next_column < n_columns:
            if _can_cut(entries[now.next_column], 0, n_rows):
                try_column(objective, entries[now.next_column], now.next_column, work.lanes)
            now.next_column += 1
        else:
            _keep_best(objective, work)
            _divide_intervals(objective, entries, floors, work)
            now.next_column = -1
    return False


@inlined
def _start(
    objective: Objective, n_rows: int, leaves: int, roots: np.ndarray, rounds: int, ceiling: float, work: Work
) -> None:
    now = work.progress[0]
    now.cost, now.ceiling, now.shallow, now.column = np.inf, ceiling, np.inf, -1
    now.leaves, now.n_waiting, now.next_column = leaves, len(roots), -1
    for i in range(len(roots)):
        whole = work.waiting[len(roots) - 1 - i]
        whole.column, whole.low, whole.high, whole.rounds = roots[i], 0, n_rows, rounds
        whole.left_leaf = whole.left = whole.right_leaf = whole.right = objective.price
        work.lowest[roots[i]] = np.inf


@inlined
def _can_cut(column: np.ndarray, low: int, high: int) -> bool:
    return rank_of(column[low]) != rank_of(column[high - 1])


@inlined
def _together(leaves: int, left_leaf: float, left: float, right_leaf: float, right: float) -> float:
    """The cost of two sides. Three leaves allow one stump; with two, none was looked for."""
    return min(left_leaf + right, left + right_leaf) if leaves == 3 else left + right


@inlined
def _bar(objective: Objective, now: Any, column: int, place: int) -> float:
    """The cost to stay below. A tie goes to the first column, then to the lowest place."""
    earlier = column < now.column or (column == now.column and place < now.place)
    return min(now.ceiling, now.cost + (objective.tolerance if earlier else -objective.tolerance))


@inlined
def _rule_out(objective: Objective, interval: Any, floors: np.ndarray, work: Work) -> bool:
    now, column = work.progress[0], interval.column
    floor = _together(now.leaves, interval.left_leaf, interval.left, interval.right_leaf, interval.right)
    floor = max(floor, floors[column])
    by_best = column == now.column and interval.low <= now.place <= interval.high
    if floor < _bar(objective, now, column, interval.low) and (interval.rounds > 0 or by_best):
        return False
    work.lowest[column] = min(work.lowest[column], floor)
    return True


@subroutine
def _open_pass(objective: Objective, entries: np.ndarray, floors: np.ndarray, work: Work) -> None:
    """Take intervals from the stack until the cuts run out, and give each row its lanes."""
    now, lanes, n_rows = work.progress[0], work.lanes, entries.shape[1]
    for i in range(n_rows):
        lanes.member[position_of(entries[0, i])] = 0
    now.n_open = used = work.first_cut[0] = 0
    while now.n_waiting and used < SPARE:
        share = min(max((SPARE - used) // now.n_waiting, CUTS_PER_INTERVAL), SPARE - used)
        now.n_waiting -= 1
        interval = work.waiting[now.n_waiting]
        column = entries[interval.column]
        if _can_cut(column, interval.low, interval.high) and not _rule_out(objective, interval, floors, work):
            first, used = used, used + _choose_places(column, interval, work.place[used : used + share])
            _mark_rows(column, work.place, first, used, lanes.member)
            work.open[now.n_open] = interval
            now.n_open += 1
            work.first_cut[now.n_open] = used
    for cut in range(CUTS):
        lanes.stats[ROWS, cut] = work.place[cut] if cut < used else 0
        lanes.stats[ROWS, CUTS + cut] = n_rows - lanes.stats[ROWS, cut]


@inlined
def _choose_places(column: np.ndarray, interval: Any, places: np.ndarray) -> int:
    """Fill ``places`` with evenly spread cuts of the interval, or with all if there are fewer. How many?"""
    inside, n_cuts = column[interval.low : interval.high], 0
    for i in range(len(inside) - 1):
        n_cuts += rank_of(inside[i]) != rank_of(inside[i + 1])
    wanted, seen, place = min(len(places), n_cuts), 0, np.uint64(0)
    for chosen in range(wanted):
        target = (chosen + 1) * (n_cuts + 1) // (wanted + 1)
        while seen < target:
            seen += rank_of(inside[place]) != rank_of(inside[place + np.uint64(1)])
            place += np.uint64(1)
        places[chosen] = interval.low + np.int64(place)
    return wanted


@inlined
def _mark_rows(column: np.ndarray, place: np.ndarray, first: int, stop: int, member: np.ndarray) -> None:
    """Set the bits of the cuts ``first:stop``, whose places ascend, in the rows on their left."""
    for cut in range(first, stop):
        bits = BITS[stop] - BITS[cut]  # this cut and the later ones
        between = column[place[cut - 1] if cut > first else 0 : place[cut]]
        for i in range(len(between)):
            member[position_of(between[i])] |= bits


@inlined
def _keep_best(objective: Objective, work: Work) -> None:
    now, lanes, cost = work.progress[0], work.lanes, work.lanes.cost
    now.shallow = cost[RELAXED, CUTS + SPARE]
    if cost[AS_LEAF, CUTS + SPARE] < min(now.ceiling, now.cost):
        now.cost, now.column = cost[AS_LEAF, CUTS + SPARE], -1
    for i in range(now.n_open):
        column = work.open[i].column
        for left in range(work.first_cut[i], work.first_cut[i + 1]):
            right = CUTS + left
            left_leaf, right_leaf = cost[AS_LEAF, left], cost[AS_LEAF, right]
            relaxed = _together(now.leaves, left_leaf, cost[RELAXED, left], right_leaf, cost[RELAXED, right])
            work.lowest[column] = min(work.lowest[column], relaxed)
            total = _together(now.leaves, left_leaf, cost[ALLOWED, left], right_leaf, cost[ALLOWED, right])
            allowed = min(lanes.stats[ROWS, left], lanes.stats[ROWS, right]) >= objective.min_rows
            if allowed and total < _bar(objective, now, column, work.place[left]):
                now.cost, now.column, now.place = total, column, work.place[left]
                now.left_column, now.right_column = lanes.column[left], lanes.column[right]
                if now.leaves == 3 and left_leaf + cost[ALLOWED, right] < total + objective.tolerance:
                    now.left_column = -1
                elif now.leaves == 3:
                    now.right_column = -1


@inlined
def _divide_intervals(objective: Objective, entries: np.ndarray, floors: np.ndarray, work: Work) -> None:
    """Stack what lies between the cuts of this pass, in the order in which its intervals were stacked."""
    now, cost = work.progress[0], work.lanes.cost
    for i in range(now.n_open - 1, -1, -1):
        first, stop = work.first_cut[i], work.first_cut[i + 1]
        for cut in range(stop, first - 1, -1):  # the part below this cut
            work.waiting[now.n_waiting] = work.open[i]
            part = work.waiting[now.n_waiting]
            part.rounds -= 1
            if cut > first:
                part.low = work.place[cut - 1]
                part.left_leaf, part.left = cost[AS_LEAF, cut - 1], cost[RELAXED, cut - 1]
            if cut < stop:
                part.high = work.place[cut]
                part.right_leaf, part.right = cost[AS_LEAF, CUTS + cut], cost[RELAXED, CUTS + cut]
            can_cut = _can_cut(entries[part.column], part.low, part.high)
            if can_cut and not _rule_out(objective, part, floors, work):
                now.n_waiting += 1


@inlined
def _finish(objective: Objective, entries: np.ndarray, roots: np.ndarray, floors: np.ndarray, work: Work) -> None:
    """Raise the floors, and find the cuts of the best tree's stumps: the lanes gave only their columns."""
    now, lanes = work.progress[0], work.lanes
    for i in range(len(roots)):
        # A cut that parts a larger set of rows may leave these on one side, under a shallower tree.
        floors[roots[i]] = max(floors[roots[i]], min(work.lowest[roots[i]], now.shallow))
    if now.column < 0:
        return
    root = entries[now.column]
    for i in range(len(root)):
        lanes.member[position_of(root[i])] = i >= now.place
    if now.left_column >= 0:
        now.left_cut = _best_stump(objective, entries[now.left_column], 0, lanes)
    if now.right_column >= 0:
        now.right_cut = _best_stump(objective, entries[now.right_column], 1, lanes)


@subroutine
def _best_stump(objective: Objective, column: np.ndarray, side: int, lanes: Lanes) -> int:
    """The last rank left of the first best cut, among the rows that ``lanes.member`` puts on this side."""
    stats, before, after = lanes.stats, 0, 1
    for stat in range(len(stats)):
        stats[stat, before] = stats[stat, after] = 0.0
    for i in range(len(column)):
        if lanes.member[position_of(column[i])] == side:
            add_row(objective, stats, after, position_of(column[i]), 1.0)
    least, cut, previous = np.inf, -1, -1
    for i in range(len(column)):
        row, rank = position_of(column[i]), int(np.int64(rank_of(column[i])))
        if lanes.member[row] != side:
            continue
        if rank != previous and min(stats[ROWS, before], stats[ROWS, after]) >= objective.min_rows:
            loss = leaf_loss(objective, stats, before) + leaf_loss(objective, stats, after)
            if loss < least - objective.tolerance:
                least, cut = loss, previous
        add_row(objective, stats, before, row, 1.0)
        add_row(objective, stats, after, row, -1.0)
        previous = rank
    return cut
