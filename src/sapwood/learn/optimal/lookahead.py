"""Good trees quickly: at each node a few promising cuts are tried, each with all that can follow it.

The *width* is how many. A width of one is about greedy growth, except that the last two levels are chosen
together.
"""

from itertools import islice

import numpy as np

from sapwood._jit import kernel
from sapwood._threads import parallel_map
from sapwood.learn.criteria import ENTROPY, SQUARED_ERROR, SUMS, Scoring, clear
from sapwood.learn.optimal.clock import Clock
from sapwood.learn.optimal.objective import leaf_cost
from sapwood.learn.optimal.plans import Limits, Plan, Question, Solution, count_leaves, is_lossless
from sapwood.learn.optimal.proof import Solver
from sapwood.learn.optimal.table import place_after, rank_at, rows_of
from sapwood.learn.scan import Instances, add_entries, best_cut, scan_buffer
from sapwood.learn.sorting import rank_of
from sapwood.tree.ties import TIE

ROOTS_PER_WIDTH = 4  # columns tried at the root of the last two levels; several share each pass
BATCH = 4  # cuts that are tried side by side, before the best tree is looked at again
SHIFTS = 1 / np.array([-16, 16, -4, 4, -64, 64, -256, 256])  # of the weight: how far variations move a cut

Cut = tuple[int, int]  # a column, and the last rank on the left


def width_for(effort: int, depth: int) -> int:
    """The width at which lookahead reads the rows about ``effort`` times as often as at a width of one."""
    return round(effort ** (1 / max(depth - 2, 1)))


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

    def __init__(self, solver: Solver, width: int, clock: Clock, shrink: bool = True, rough: bool = False) -> None:
        """Without ``shrink``, the first subtree that has no loss is taken, though a smaller one may exist.
        If ``rough``, the last two levels try few thresholds at any width."""
        self.solver, self.table, self.width, self.clock = solver, solver.table, width, clock
        self.shrink = shrink
        # Of `best_of_depth_two`; each tries about five times as many cuts.
        self.rounds = 2 if rough or width == 1 else 3 if width <= 4 else 4

    def start(self, entries: np.ndarray, limits: Limits, by_size: bool) -> Front:
        """A front that holds the single leaf. Under a limit on leaves, every size must be kept."""
        objective = self.table.objective
        front = Front(limits.leaves, by_size or limits.leaves < 2**limits.depth, objective.tolerance)
        front.add(1, Solution(leaf_cost(objective, entries[0]), None))
        return front

    def extend(self, front: Front, entries: np.ndarray, depth: int, threads: int = 1, ceiling: float = np.inf) -> Front:
        """Add better trees to a front, which keeps them if the time runs out. Trees that cost as much as
        ``ceiling`` are of no interest."""
        objective = self.table.objective
        self.clock.check()
        if depth == 0 or front.best.cost < 2 * objective.price or objective.n_rows(entries[0]) < 2 * objective.min_rows:
            return front
        if depth <= 2:
            self._add_shallow(front, entries, depth, ROOTS_PER_WIDTH * self.width, ceiling)
            return front
        # The best tree of depth two sees what no single cut shows, and is the best of its small size.
        shallow = self._add_shallow(front, entries, 2, ROOTS_PER_WIDTH * self.width**2, np.inf)
        limits = Limits.of(depth - 1, front.most_leaves - 1)

        def try_cut(cut: Cut) -> list[Front]:
            room, sides = np.inf if front.by_size else front.best.cost, []
            for side in self.table.divide(entries, *cut):
                sides.append(self.start(side, limits, front.by_size))
                if room > 0:
                    room -= self.extend(sides[-1], side, limits.depth, threads, room).best.cost
            return sides

        promising, tried = self._with_middles(entries, self._promising(entries)), set[Cut]()
        if shallow is not None:
            promising.insert(1, (shallow.column, shallow.cut))
        while len(tried) < self.width and (self.shrink or not is_lossless(objective, front.best)):
            varied = self._variations(entries, front.best.plan) if 2 * len(tried) >= self.width else ()
            untried = (cut for cut in dict.fromkeys([*varied, *promising]) if cut not in tried)
            batch = list(islice(untried, min(BATCH, (self.width + 1) // 2, self.width - len(tried))))
            if not batch:
                break
            for cut, (left, right) in zip(batch, parallel_map(try_cut, batch, threads), strict=True):
                _join(front, cut, left, right)
            tried.update(batch)
        return front

    def _add_shallow(self, front: Front, entries: np.ndarray, depth: int, n_roots: int, ceiling: float) -> Plan:
        """Add the best trees of depth two at most that start on a promising column. Which is best?."""
        roots = np.arange(len(entries))
        if len(roots) > n_roots:
            roots = np.array([column for column, _ in self._promising(entries)[:n_roots]], np.int64)
        floors, leaves, best = self.solver.no_floors(), Limits.of(depth, front.most_leaves).leaves, None
        # Downwards, because a floor for more leaves also holds for fewer.
        while leaves > 1:
            found = self.solver.shallow(entries, leaves, roots, ceiling, floors, self.clock, self.rounds)
            if found is None:
                break
            front.add(size := count_leaves(found.plan), found)
            leaves, best = size - 1 if front.by_size else 0, best or found.plan
        return best

    def _promising(self, entries: np.ndarray) -> list[Cut]:
        """Each feature's purest cut, the purest first."""
        objective = self.table.objective
        n_sums, criterion = objective.n_classes or 1, ENTROPY if objective.n_classes else SQUARED_ERROR
        scoring = Scoring(criterion, n_sums, objective.min_entries, TIE * objective.scale)
        score, cut = np.empty(len(entries)), np.empty(len(entries), np.int64)
        _purest_cuts(scoring, entries, objective.instances, np.empty((2, SUMS + n_sums)), scan_buffer(), score, cut)
        order = np.argsort(-np.rint(score / scoring.tolerance), kind="stable")
        order = order[np.sort(np.unique(self.table.feature[order], return_index=True)[1])]
        return [(column, int(cut[column])) for column in order.tolist() if cut[column] >= 0]

    def _with_middles(self, entries: np.ndarray, purest: list[Cut]) -> list[Cut]:
        """Greedy cuts are often lopsided, and leave one side more depth than it can use. So among them go
        cuts through the middle of the same columns, and after them cuts through the quarters."""
        ranked: list[tuple[float, Cut]] = list(enumerate(purest[: self.width]))
        for i, (column, _) in enumerate(purest[: self.width]):
            middle, *quarters = self._cuts_at(entries, column, np.array([0.5, 0.25, 0.75]))
            ranked += [(2 * i + 1.5, middle), *((2 * self.width + i, cut) for cut in quarters)]
        return [cut for _, cut in sorted(ranked) if self._allowed(entries, cut)]

    def _variations(self, entries: np.ndarray, plan: Plan) -> list[Cut]:
        """Cuts that could head a tree much like this one: its own, its lower ones, and its own shifted."""
        if plan is None:
            return []
        children = [child for child in (plan.left, plan.right) if child]
        grandchildren = [below for child in children for below in (child.left, child.right) if below]
        near = [(question.column, question.cut) for question in (plan, *children)]
        far = [(question.column, question.cut) for question in grandchildren]
        shifted = self._cuts_at(entries, plan.column, SHIFTS, plan.cut)
        return [cut for cut in near + shifted[:2] + far + shifted[2:] if self._allowed(entries, cut)]

    def _cuts_at(self, entries: np.ndarray, column: int, shares: np.ndarray, after: int | None = None) -> list[Cut]:
        """The cuts at these shares of the weight, counted from the start or from a rank. Weight, not rows, so
        that whole weights do what repeated rows do."""
        order = entries[column]
        weight = self.table.objective.instances.weight[rows_of(order)].cumsum()
        start = 0 if after is None else weight[place_after(order, after) - 1]
        places = np.minimum(weight.searchsorted(start + (shares - TIE) * weight[-1]), len(order) - 1)
        return [(column, rank_at(order, place)) for place in places.tolist()]

    def _allowed(self, entries: np.ndarray, cut: Cut) -> bool:
        return self.table.objective.allows(entries[cut[0]], place_after(entries[cut[0]], cut[1]))


def _join(front: Front, cut: Cut, left: Front, right: Front) -> None:
    for left_leaves, (left_cost, left_plan) in left.trees.items():
        for right_leaves, (right_cost, right_plan) in right.trees.items():
            plan = Question(*cut, left_plan, right_plan)
            front.add(left_leaves + right_leaves, Solution(left_cost + right_cost, plan))


@kernel
def _purest_cuts(
    scoring: Scoring,
    entries: np.ndarray,
    instances: Instances,
    stats: np.ndarray,
    buffer: np.ndarray,
    score: np.ndarray,
    cut: np.ndarray,
) -> None:
    """Each column's best score and cut by entropy or squared error; the cut is -1 if it has none."""
    total, left = stats[0], stats[1]
    clear(total, scoring.n_sums)
    add_entries(total, scoring.n_sums, entries[0], instances)
    first, stop = scoring.min_rows - 1, entries.shape[1] - scoring.min_rows
    for column in range(len(entries)):
        clear(left, scoring.n_sums)
        score[column], place = best_cut(scoring, entries[column], first, stop, instances, left, total, buffer, -np.inf)
        cut[column] = np.int64(rank_of(entries[column, place])) if place >= 0 else -1
