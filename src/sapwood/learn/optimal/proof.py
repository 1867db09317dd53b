"""The best tree of any depth, by branch and bound.

This is the search of `depth_two` one level up: trying a cut now means finding the best subtree of each side.
What is learnt of a side is a floor for each column that the subtree could start with. A side nearer the
middle of an interval has more rows and inherits these floors, so most columns need not be tried again.
"""

import heapq
import itertools
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map
from sapwood.learn.optimal.clock import Clock, Spent
from sapwood.learn.optimal.depth_two import EXACT, Work, best_of_depth_two
from sapwood.learn.optimal.objective import leaf_cost
from sapwood.learn.optimal.plans import Best, Limits, Question, Solution
from sapwood.learn.optimal.table import Table, place_after, rank_at

CALL_WORK = 5_000  # a kernel reads about this many entries in the time that Python takes to call it

# Intervals that are halved side by side, against the same best tree. These do not follow the number of
# threads, or the course of the search would.
CONVOY = 16
DEEP_CONVOY = 4  # beyond depth three, where each takes long


def work_of(entries: np.ndarray) -> int:
    """The work of one visit to a node."""
    return entries.size + CALL_WORK


class Solver:
    """Finds the best subtree for any selection of a table's rows, on any thread."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._work: dict[int, Work] = {}

    def no_floors(self) -> np.ndarray:
        return np.full(len(self.table.entries), self.table.objective.price)

    def best(
        self, entries: np.ndarray, limits: Limits, ceiling: float, floors: np.ndarray, clock: Clock
    ) -> Solution | None:
        """The best tree, if it costs less than ``ceiling``. ``floors`` is as in `best_of_depth_two`."""
        if floors.min() >= ceiling:
            return None
        clock.check(work_of(entries))
        if limits.depth == 0:
            floors[:] = cost = leaf_cost(self.table.objective, entries[0])
            return Solution(cost, None) if cost < ceiling else None
        if limits.depth <= 2:
            return self.shallow(entries, limits.leaves, floors.argsort(), ceiling, floors, clock)
        # A cut that parts a larger set of rows may leave these on one side, under a shallower tree.
        shallow_floors = floors.copy()
        shallow = self.best(entries, Limits.of(limits.depth - 1, limits.leaves - 1), ceiling, shallow_floors, clock)
        best = Best(self.table.objective.tolerance, ceiling, shallow)
        proof = Proof(self, entries, limits, best, floors)
        proof.close(clock)
        np.maximum(floors, np.minimum(proof.lowest, shallow_floors.min()), out=floors)
        return best.solution

    def shallow(
        self,
        entries: np.ndarray,
        leaves: int,
        roots: np.ndarray,
        ceiling: float,
        floors: np.ndarray,
        clock: Clock,
        rounds: int = EXACT,
    ) -> Solution | None:
        """`best_of_depth_two`, in this thread's buffers."""
        objective = self.table.objective
        if (thread := threading.get_ident()) not in self._work:
            self._work[thread] = Work.allocate(objective, len(entries))
        work = self._work[thread]
        return best_of_depth_two(objective, entries, leaves, roots, ceiling, floors, work, clock, rounds)


class Interval(NamedTuple):
    """The cuts of a column that leave more than ``low`` and fewer than ``high`` entries on the left."""

    halvings: int  # wide intervals go first, so that good trees anywhere turn up early
    promise: float  # then those next to a good cut: this is its floor
    serial: int
    column: int
    low: int
    high: int
    left_limits: Limits
    right_limits: Limits
    left_floors: np.ndarray  # for the first ``low`` entries
    right_floors: np.ndarray  # for the entries from ``high`` on


class Trial(NamedTuple):
    """What was learnt at one cut. A side's tree is None if it is too dear to matter."""

    cut: int
    place: int
    left: Solution | None
    right: Solution | None
    left_floors: np.ndarray
    right_floors: np.ndarray


class Proof:
    """The cuts at one node that could still beat its best tree."""

    def __init__(
        self, solver: Solver, entries: np.ndarray, limits: Limits, best: Best, floors: np.ndarray | None = None
    ) -> None:
        """``floors`` are those that the node inherits, if it is to hand on its own."""
        self.solver, self.entries, self.best = solver, entries, best
        self.objective, self.convoy = solver.table.objective, CONVOY if limits.depth <= 3 else DEEP_CONVOY
        nothing, self._serial = solver.no_floors(), itertools.count()
        self.floors = nothing if floors is None else floors
        self.lowest = np.full(len(entries), np.inf)  # per column: the least floor of what was tried or ruled out
        margin = self.objective.min_entries - 1 if floors is None else 0  # floors must cover forbidden cuts too
        low, high = margin, entries.shape[1] - margin
        self._waiting = [
            Interval(0, self.floors[column], next(self._serial), column, low, high, *sides, nothing, nothing)
            for column in range(len(entries) if low < high else 0)
            for sides in limits.below()
        ]
        heapq.heapify(self._waiting)

    @property
    def closed(self) -> bool:
        return not self._waiting

    def close(self, clock: Clock) -> None:
        for interval in self._open_intervals():
            self._halve(interval, self._try_middle(interval, clock))

    def advance(self, work: float, clock: Clock, threads: int) -> None:
        """Go on for about this much work, or until a cut needs more than its share of that."""
        share = work / self.convoy
        while work > 0 and (convoy := list(itertools.islice(self._open_intervals(), self.convoy))):
            work -= self._attempt(convoy, share, clock, threads)

    def _attempt(self, convoy: list[Interval], share: float, clock: Clock, threads: int) -> float:
        """Halve these intervals. The work done; infinite if one of them had to be put back."""
        trials: list[Trial | None] = [None] * len(convoy)
        clocks = [clock.allowing(share) for _ in convoy]

        def attempt(i: int) -> None:
            with suppress(Spent):
                trials[i] = self._try_middle(convoy[i], clocks[i])

        try:
            parallel_map(attempt, range(len(convoy)), threads)
        finally:
            for interval, trial in zip(convoy, trials, strict=True):
                if trial is None:
                    heapq.heappush(self._waiting, interval)
                else:
                    self._halve(interval, trial)
        return sum(own.spent for own in clocks) if all(trials) else np.inf

    def _open_intervals(self) -> Iterator[Interval]:
        """Take intervals from the queue, dropping those that have no cut or cannot win."""
        while self._waiting:
            interval = heapq.heappop(self._waiting)
            column, order = interval.column, self.entries[interval.column]
            if rank_at(order, interval.low) == rank_at(order, interval.high - 1):
                continue
            floor = max(interval.left_floors.min() + interval.right_floors.min(), self.floors[column])
            if floor < self._bar(interval):
                yield interval
            else:
                self.lowest[column] = min(self.lowest[column], floor)

    def _bar(self, interval: Interval) -> float:
        first_cut = rank_at(self.entries[interval.column], interval.low)
        return self.best.bar((interval.column, first_cut, interval.left_limits.leaves))

    def _try_middle(self, interval: Interval, clock: Clock) -> Trial:
        solver, order, bar = self.solver, self.entries[interval.column], self._bar(interval)
        cut = rank_at(order, (interval.low + interval.high - 1) // 2)
        if cut == rank_at(order, interval.high - 1):
            cut = rank_at(order, place_after(order, cut - 1) - 1)
        clock.check()
        left, right = solver.table.divide(self.entries, interval.column, cut)
        left_floors, right_floors = interval.left_floors.copy(), interval.right_floors.copy()
        # A floor above these ceilings would rule out no more of the interval.
        left_ceiling, right_ceiling = bar - right_floors.min(), bar - left_floors.min()
        left_tree = solver.best(left, interval.left_limits, left_ceiling, left_floors, clock)
        right_tree = solver.best(right, interval.right_limits, right_ceiling, right_floors, clock)
        return Trial(cut, left.shape[1], left_tree, right_tree, left_floors, right_floors)

    def _halve(self, interval: Interval, trial: Trial) -> None:
        column, left, right = interval.column, trial.left, trial.right
        if left and right and self.objective.allows(self.entries[column], trial.place):
            found = Solution(left.cost + right.cost, Question(column, trial.cut, left.plan, right.plan))
            self.best.offer(found, (column, trial.cut, interval.left_limits.leaves))
        floor = trial.left_floors.min() + trial.right_floors.min()
        self.lowest[column] = min(self.lowest[column], floor)
        half = interval._replace(halvings=interval.halvings + 1, promise=floor)
        lower = half._replace(serial=next(self._serial), high=trial.place, right_floors=trial.right_floors)
        upper = half._replace(serial=next(self._serial), low=trial.place, left_floors=trial.left_floors)
        heapq.heappush(self._waiting, lower)
        heapq.heappush(self._waiting, upper)
