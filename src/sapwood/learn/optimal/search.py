"""The whole search: from the greedy tree, by ever wider lookahead, to a proof."""

from contextlib import suppress

import numpy as np

from sapwood._threads import parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.learn.cart.grow import Settings, grow_cart
from sapwood.learn.optimal.clock import Clock, TimeUp, now
from sapwood.learn.optimal.lookahead import Lookahead
from sapwood.learn.optimal.plans import (
    Plan,
    Question,
    Solution,
    cost_of,
    count_leaves,
    goes_right,
    solution_of,
    tree_of,
)
from sapwood.learn.optimal.proof import Best, Limits, Proof, Solver
from sapwood.learn.optimal.table import Table, rows_of, table_of
from sapwood.tree.tree import Tree

GROWTH = 3  # each round of lookahead may try this many times more cuts than the last
WIDEST = 64  # wider lookahead would take as long as a proof
SHARED_ENTRIES = 20_000  # on a smaller table, threads mostly wait for each other


def optimal_tree(
    examples: Examples, entries: np.ndarray, limits: Limits, min_rows: int, clock: Clock, threads: int
) -> tuple[Tree, bool]:
    """The best tree found in time, and whether no better one exists. ``entries`` is from `sort_columns`."""
    criterion = "gini" if examples.n_classes else "squared_error"
    most_leaves = limits.leaves if limits.leaves < 2**limits.depth else None
    greedy = grow_cart(
        examples, Settings(criterion, limits.depth, most_leaves, 2, min_rows), threads, None, entries
    )
    subsets = [
        (feature, goes_right(greedy, node, examples.X[:, feature]))
        for node, feature in enumerate(greedy.feature.tolist())
        if feature >= 0 and examples.schema.n_levels[feature]
    ]
    table = table_of(examples, entries, min_rows, subsets)
    prepared = now()
    search = _Search(
        table, limits, solution_of(table, greedy), threads if table.entries.size >= SHARED_ENTRIES else 1
    )
    proved = False
    with suppress(TimeUp):
        search.run(
            clock.within(clock.left - 2 * (now() - prepared))
        )  # making the Tree takes about as long again
        proved = True
    return tree_of(table, search.solution.plan), proved and table.complete or limits.depth == 0


class _Search:
    def __init__(self, table: Table, limits: Limits, start: Solution, threads: int) -> None:
        self.table, self.limits, self.threads = table, limits, threads
        self.solver, self.best = Solver(table), Best(table, np.inf, start)

    @property
    def solution(self) -> Solution:
        assert self.best.solution is not None
        return self.best.solution

    def run(self, clock: Clock) -> None:
        """Return when the best tree is proved. How the time is shared cannot change that tree."""
        depth = self.limits.depth
        if self.solution.cost < 2 * self.table.objective.price or depth == 0:
            return
        if depth <= 2:
            self._improve(1, clock)
            self._prove_shallow(clock)
            return
        proof, effort = Proof(self.solver, self.table.entries, self.limits, self.best), 1
        while _width(effort, depth) <= WIDEST:
            began = now()
            self._improve(effort, clock)
            with suppress(TimeUp):
                return proof.close(clock.within((now() - began) * (8 if depth == 3 else 0.5)), self.threads)
            effort *= GROWTH
        proof.close(clock, self.threads)

    def _prove_shallow(self, clock: Clock) -> None:
        entries = self.table.entries

        def prove(span: tuple[int, int]) -> None:
            ceiling, floors = self.best.bar((-1, 0, 0)), self.solver.no_floors()
            found = self.solver.shallow(entries, self.limits.leaves, np.arange(*span), ceiling, floors, clock)
            if found is not None and found.plan is not None:
                self.best.offer(found, (found.plan.column, found.plan.cut, 0))

        parallel_map(prove, spans(len(entries), self.threads), self.threads)

    def _improve(self, effort: int, clock: Clock) -> None:
        """Solve each subtree of the best tree again, from the lowest to the whole."""
        for level in range(max(self.limits.depth - 3, 0), -1, -1):
            self._improve_level(
                level, Lookahead(self.solver, _width(effort, self.limits.depth - level), clock)
            )

    def _improve_level(self, level: int, lookahead: Lookahead) -> None:
        nodes: list[tuple[tuple[int, ...], Plan, np.ndarray]] = [((), self.solution.plan, self.table.entries)]
        for _ in range(level):
            nodes = [
                ((*path, branch), (plan.left, plan.right)[branch], side)
                for path, plan, entries in nodes
                if plan is not None
                for branch, side in enumerate(self.table.divide(entries, plan.column, plan.cut))
            ]
        for path, plan, entries in nodes:
            whole, leaves = self.solution, count_leaves(plan)
            limits = Limits.of(
                self.limits.depth - level, self.limits.leaves - count_leaves(whole.plan) + leaves
            )
            before = cost_of(self.table, plan, rows_of(entries[0])) if path else whole.cost
            front = lookahead.start(entries, limits, by_size=False)
            front.add(leaves, Solution(before, plan))
            try:
                lookahead.extend(front, entries, limits.depth, self.threads)
            finally:
                after = front.best
                self.best.suggest(
                    Solution(whole.cost - before + after.cost, _grafted(whole.plan, path, after.plan))
                )


def _width(effort: int, depth: int) -> int:
    """The width at which lookahead of this depth reads the table about ``effort`` times."""
    return max(round(effort ** (1 / max(depth - 2, 1))), 1)


def _grafted(plan: Plan, path: tuple[int, ...], subtree: Plan) -> Plan:
    if not path:
        return subtree
    assert plan is not None
    children = [plan.left, plan.right]
    children[path[0]] = _grafted(children[path[0]], path[1:], subtree)
    return Question(plan.column, plan.cut, *children)
