"""The best tree of any depth, by branch and bound.

This is the search of `depth_two` one level up: trying a cut now means finding the best subtree of each side.
What is learnt of a side is a floor for each column that the subtree could start with. A side nearer the
middle of an interval has more rows and inherits these floors, so most columns need not be tried again.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map
from sapwood.learn.optimal.clock import Clock
from sapwood.learn.optimal.depth_two import Work, best_of_depth_two
from sapwood.learn.optimal.objective import leaf_cost
from sapwood.learn.optimal.plans import Question, Solution
from sapwood.learn.optimal.table import Table, place_after, rank_at


class Limits(NamedTuple):
    depth: int
    leaves: int

    @classmethod
    def of(cls, depth: int, leaves: int) -> "Limits":
        """Each limit, as far as the other lets a tree reach it."""
        depth = min(depth, leaves - 1)
        return cls(depth, min(leaves, 2**depth))

    def below(self) -> Iterator[tuple["Limits", "Limits"]]:
        """The ways to share the limits between a root's two sides."""
        most = min(2 ** (self.depth - 1), self.leaves - 1)
        for left in range(self.leaves - most, most + 1):
            yield Limits.of(self.depth - 1, left), Limits.of(self.depth - 1, self.leaves - left)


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
        clock.check()
        if floors.min() >= ceiling:
            return None
        if limits.depth == 0:
            floors[:] = cost = leaf_cost(self.table.objective, entries[0])
            return Solution(cost, None) if cost < ceiling else None
        if limits.depth <= 2:
            return self.shallow(entries, limits.leaves, floors.argsort(), ceiling, floors, clock)
        # A cut that parts a larger set of rows may leave these on one side, under a shallower tree.
        shallow_floors = floors.copy()
        shallow = self.best(
            entries, Limits.of(limits.depth - 1, limits.leaves - 1), ceiling, shallow_floors, clock
        )
        best = Best(self.table, ceiling, shallow)
        proof = Proof(self, entries, limits, best, floors)
        proof.close(clock, threads=1)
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
    ) -> Solution | None:
        """`best_of_depth_two`, in this thread's buffers."""
        objective = self.table.objective
        if (thread := threading.get_ident()) not in self._work:
            self._work[thread] = Work.allocate(objective, len(entries))
        return best_of_depth_two(
            objective, entries, leaves, roots, ceiling, floors, self._work[thread], clock
        )


# What decides between trees of equal cost: the root's column, its cut, and the leaves allowed on its left.
Precedence = tuple[int, int, float]


class Best:
    """The best tree so far. Ties are settled by `Precedence`, so the order of discovery does not matter."""

    def __init__(self, table: Table, ceiling: float, known: Solution | None) -> None:
        self.ceiling, self.tolerance = ceiling, table.objective.tolerance
        self._held: tuple[Solution | None, Precedence] = None, (-1, 0, 0)
        self._lock = threading.Lock()
        if known is not None:
            self.suggest(known)

    @property
    def solution(self) -> Solution | None:
        return self._held[0]

    def bar(self, precedence: Precedence) -> float:
        """The cost that a tree must stay below to take over."""
        solution, held = self._held
        if solution is None:
            return self.ceiling
        return min(self.ceiling, solution.cost + (self.tolerance if precedence < held else -self.tolerance))

    def offer(self, solution: Solution, precedence: Precedence) -> None:
        with self._lock:
            if solution.cost < self.bar(precedence):
                self._held = solution, precedence

    def suggest(self, solution: Solution) -> None:
        """Offer a tree whose subtrees are not known to be the first of the best: it yields to one whose are."""
        root = solution.plan
        self.offer(solution, (-1, 0, 0) if root is None else (root.column, root.cut, np.inf))


class Interval(NamedTuple):
    """The cuts of a column that leave more than ``low`` and fewer than ``high`` entries on the left."""

    column: int
    low: int
    high: int
    left_limits: Limits
    right_limits: Limits
    left_floors: np.ndarray  # for the first ``low`` entries
    right_floors: np.ndarray  # for the entries from ``high`` on
    promise: float  # the floor of the cut that made it: the lowest are tried first


class Proof:
    """The cuts at one node that could still beat the best tree. When time runs out, it can be taken up again."""

    def __init__(
        self,
        solver: Solver,
        entries: np.ndarray,
        limits: Limits,
        best: Best,
        floors: np.ndarray | None = None,
    ) -> None:
        """``floors`` are those inherited by a node inside the tree; then `lowest` is wanted too."""
        self.solver, self.entries, self.best = solver, entries, best
        nothing = solver.no_floors()
        self.floors = nothing if floors is None else floors
        self.lowest = np.full(
            len(entries), np.inf
        )  # per column: the least floor of what was tried or ruled out
        margin = solver.table.objective.min_rows - 1 if floors is None else 0
        ends = margin, entries.shape[1] - margin
        self.waiting = [
            Interval(column, *ends, *sides, nothing, nothing, self.floors[column])
            for column in range(len(entries))
            for sides in limits.below()
            if ends[0] < ends[1]
        ]

    def close(self, clock: Clock, threads: int) -> None:
        """Halve all intervals, round after round, so that good trees anywhere turn up early."""
        while self.waiting:
            self.waiting.sort(key=lambda interval: interval.promise)
            remains = [[interval] for interval in self.waiting]

            def halve(index: int, remains: list[list[Interval]] = remains) -> None:
                remains[index] = self._halve(remains[index][0], clock)

            try:
                parallel_map(halve, range(len(remains)), threads)
            finally:
                self.waiting = [interval for parts in remains for interval in parts]

    def _halve(self, interval: Interval, clock: Clock) -> list[Interval]:
        """Try the middle cut. What is left on either side of it?"""
        column, low, high, left_limits, right_limits, left_floors, right_floors, _ = interval
        solver, order = self.solver, self.entries[column]
        first, last = rank_at(order, low), rank_at(order, high - 1)
        if first == last:
            return []
        bar = self.best.bar((column, first, left_limits.leaves))
        least_left, least_right = left_floors.min(), right_floors.min()
        if (floor := max(least_left + least_right, self.floors[column])) >= bar:
            self.lowest[column] = min(self.lowest[column], floor)
            return []
        cut = rank_at(order, (low + high - 1) // 2)
        if cut == last:
            cut = rank_at(order, place_after(order, last - 1) - 1)
        clock.check()
        left_entries, right_entries = solver.table.divide(self.entries, column, cut)
        place, new_left, new_right = left_entries.shape[1], left_floors.copy(), right_floors.copy()
        # A floor above these ceilings would rule out no more of the interval.
        left = solver.best(left_entries, left_limits, bar - least_right, new_left, clock)
        right = solver.best(right_entries, right_limits, bar - least_left, new_right, clock)
        if (
            left is not None
            and right is not None
            and min(place, len(order) - place) >= solver.table.objective.min_rows
        ):
            found = Solution(left.cost + right.cost, Question(column, cut, left.plan, right.plan))
            self.best.offer(found, (column, cut, left_limits.leaves))
        floor = new_left.min() + new_right.min()
        self.lowest[column] = min(self.lowest[column], floor)
        return [
            Interval(column, low, place, left_limits, right_limits, left_floors, new_right, floor),
            Interval(column, place, high, left_limits, right_limits, new_left, right_floors, floor),
        ]
