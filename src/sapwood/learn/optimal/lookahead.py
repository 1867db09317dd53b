"""Good trees quickly: at each node a few promising cuts are tried, each with all that can follow it.

The *width* is how many. A width of one is about greedy growth, except that the last two levels are chosen
together, over all thresholds of the promising columns.
"""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from sapwood._jit import kernel
from sapwood._threads import parallel_map
from sapwood.learn.criteria import ENTROPY, SQUARED_ERROR, SUMS, Judge, clear
from sapwood.learn.optimal.clock import Clock
from sapwood.learn.optimal.objective import leaf_cost
from sapwood.learn.optimal.plans import Limits, Plan, Question, Solution, count_leaves, is_lossless
from sapwood.learn.optimal.proof import Solver
from sapwood.learn.optimal.table import place_after, rank_at
from sapwood.learn.scan import Instances, add_entries, best_cut, scan_buffer
from sapwood.learn.sorting import rank_of

ROOTS_PER_WIDTH = 4  # columns tried at the root of the last two levels; several share each pass
BATCH = 4  # cuts that are tried side by side, before the best tree is looked at again
SHIFTS = (16, 4, 64, 256)  # a variation moves a cut by the node's rows over one of these

Cut = tuple[int, int]  # a column, and the last rank on the left


class Front:
    """The best trees found for some rows: of each size that pays, or just the best of all."""

    def __init__(self, most_leaves: int, by_size: bool, tolerance: float) -> None:
        self.most_leaves, self.by_size, self.tolerance = most_leaves, by_size, tolerance
        self.trees: dict[int, Solution] = {}  # by their leaves

    def add(self, leaves: int, solution: Solution) -> None:
        if leaves > self.most_leaves:
            return
        rivals = [tree.cost for size, tree in self.trees.items() if size <= leaves or not self.by_size]
        if solution.cost < min(rivals, default=np.inf) - self.tolerance:
            kept = {
                size: tree
                for size, tree in self.trees.items()
                if self.by_size and (size < leaves or tree.cost < solution.cost)
            }
            self.trees = {**kept, leaves: solution}

    def within(self, leaves: int) -> Solution:
        """The best tree of at most this size."""
        return self.trees[max(size for size in self.trees if size <= leaves)]

    @property
    def best(self) -> Solution:
        return self.within(self.most_leaves)


class Lookahead:
    """What it finds depends on the rows and the width alone."""

    def __init__(self, solver: Solver, width: int, clock: Clock, shrink: bool = True) -> None:
        """Without ``shrink``, the first subtree that has no loss is taken, though a smaller one may exist."""
        self.solver, self.table, self.width, self.clock = solver, solver.table, width, clock
        self.shrink = shrink

    def start(self, entries: np.ndarray, limits: Limits, by_size: bool) -> Front:
        """A front that holds the single leaf. Under a limit on leaves, every size must be kept."""
        objective = self.table.objective
        front = Front(limits.leaves, by_size or limits.leaves < 2**limits.depth, objective.tolerance)
        front.add(1, Solution(leaf_cost(objective, entries[0]), None))
        return front

    def extend(
        self, front: Front, entries: np.ndarray, depth: int, threads: int = 1, ceiling: float = np.inf
    ) -> Front:
        """Add better trees to a front, which keeps them if the time runs out. Trees that cost as much as
        ``ceiling`` are of no interest."""
        objective = self.table.objective
        self.clock.check()
        if depth == 0 or front.best.cost < 2 * objective.price or entries.shape[1] < 2 * objective.min_rows:
            return front
        if depth <= 2:
            return self._extend_shallow(front, entries, Limits.of(depth, front.most_leaves), ceiling)
        limits = Limits.of(depth - 1, front.most_leaves - 1)

        def try_cut(cut: Cut) -> list[Front]:
            room, sides = np.inf if front.by_size else front.best.cost, []
            for side in self.table.divide(entries, *cut):
                sides.append(self.start(side, limits, front.by_size))
                if room > 0:
                    room -= self.extend(sides[-1], side, limits.depth, threads, room).best.cost
            return sides

        promising, tried = self._with_middles(entries, self._promising(entries)), set[Cut]()
        while len(tried) < self.width and (self.shrink or not is_lossless(objective, front.best)):
            varied = self._variations(entries, front.best.plan) if 2 * len(tried) >= self.width else ()
            untried = (cut for cut in dict.fromkeys([*varied, *promising]) if cut not in tried)
            if not (batch := list(islice(untried, min(BATCH, (self.width + 1) // 2, self.width - len(tried))))):
                break
            for cut, (left, right) in zip(batch, parallel_map(try_cut, batch, threads), strict=True):
                _join(front, cut, left, right)
            tried.update(batch)
        return front

    def _extend_shallow(self, front: Front, entries: np.ndarray, limits: Limits, ceiling: float) -> Front:
        roots, most = np.arange(len(entries)), ROOTS_PER_WIDTH * self.width
        if len(roots) > most:
            roots = np.array([column for column, _ in self._promising(entries)[:most]], np.int64)
        floors, leaves = self.solver.no_floors(), limits.leaves
        # Downwards, because a floor for more leaves also holds for fewer.
        while leaves > 1 and (found := self.solver.shallow(entries, leaves, roots, ceiling, floors, self.clock)):
            front.add(size := count_leaves(found.plan), found)
            leaves = size - 1 if front.by_size else 0
        return front

    def _promising(self, entries: np.ndarray) -> list[Cut]:
        """Each feature's purest cut, the purest first."""
        objective = self.table.objective
        n_sums, criterion = objective.n_classes or 1, ENTROPY if objective.n_classes else SQUARED_ERROR
        judge = Judge(criterion, n_sums, objective.min_rows, objective.tolerance)
        score, cut = np.empty(len(entries)), np.empty(len(entries), np.int64)
        _purest_cuts(
            judge, entries, objective.instances, np.empty((2, SUMS + n_sums)), scan_buffer(), score, cut
        )
        order = np.argsort(-np.rint(score / objective.tolerance), kind="stable")
        order = order[np.sort(np.unique(self.table.feature[order], return_index=True)[1])]
        return [(column, int(cut[column])) for column in order.tolist() if cut[column] >= 0]

    def _with_middles(self, entries: np.ndarray, purest: list[Cut]) -> list[Cut]:
        """Greedy cuts are often lopsided, and leave one side more depth than it can use. So among them go cuts
        through the middle of the same columns, and after them cuts through the quarters."""
        purest, n_rows = purest[: self.width], entries.shape[1]
        middles, *quarters = (
            list(self._allowed(entries, [(column, n_rows * part // 4) for column, _ in purest])) for part in (2, 1, 3)
        )
        ranked = [*enumerate(purest), *((2 * i + 1.5, cut) for i, cut in enumerate(middles))]
        return list(dict.fromkeys(chain((cut for _, cut in sorted(ranked)), *quarters)))

    def _allowed(self, entries: np.ndarray, places: list[tuple[int, int]]) -> Iterator[Cut]:
        """The cuts at or just after these places of these columns, if they leave enough rows on each side."""
        n_rows, least = entries.shape[1], self.table.objective.min_rows
        for column, place in places:
            if 0 < place < n_rows:
                cut = rank_at(entries[column], place - 1)
                if least <= place_after(entries[column], cut) <= n_rows - least:
                    yield column, cut

    def _variations(self, entries: np.ndarray, plan: Plan) -> Iterator[Cut]:
        """Cuts that could head a tree much like this one: its lower cuts, and its own moved a little."""
        if plan is None:
            return
        n_rows = entries.shape[1]
        children = [child for child in (plan.left, plan.right) if child is not None]
        grandchildren = [
            below for child in children for below in (child.left, child.right) if below is not None
        ]
        place = place_after(entries[plan.column], plan.cut)
        shifted = [
            (plan.column, place + sign * max(n_rows // part, 1)) for part in SHIFTS for sign in (-1, 1)
        ]
        lower = [(q.column, place_after(entries[q.column], q.cut)) for q in children + grandchildren]
        near = [(plan.column, place), *lower[: len(children)], *shifted[:2]]
        yield from self._allowed(entries, near + lower[len(children) :] + shifted[2:])


def _join(front: Front, cut: Cut, left: Front, right: Front) -> None:
    for left_leaves, (left_cost, left_plan) in left.trees.items():
        for right_leaves, (right_cost, right_plan) in right.trees.items():
            plan = Question(*cut, left_plan, right_plan)
            front.add(left_leaves + right_leaves, Solution(left_cost + right_cost, plan))


@kernel
def _purest_cuts(
    judge: Judge,
    entries: np.ndarray,
    instances: Instances,
    stats: np.ndarray,
    buffer: np.ndarray,
    score: np.ndarray,
    cut: np.ndarray,
) -> None:
    """Each column's best score and cut as greedy growth sees it; the cut is -1 if it has none."""
    total, left = stats[0], stats[1]
    clear(total, judge.n_sums)
    add_entries(total, judge.n_sums, entries[0], instances)
    first, stop = judge.min_rows - 1, entries.shape[1] - judge.min_rows
    for column in range(len(entries)):
        clear(left, judge.n_sums)
        score[column], place = best_cut(
            judge, entries[column], first, stop, instances, left, total, buffer, -np.inf
        )
        cut[column] = np.int64(rank_of(entries[column, place])) if place >= 0 else -1
