"""The whole search: from the greedy tree, by ever wider lookahead, to a proof."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.learn.cart.grow import Settings, grow_cart
from sapwood.learn.optimal.clock import Clock, TimeUp, now
from sapwood.learn.optimal.convert import cost_of, goes_right, solution_of, tree_of
from sapwood.learn.optimal.lookahead import Lookahead
from sapwood.learn.optimal.plans import FIRST, Best, Limits, Plan, Solution, count_leaves
from sapwood.learn.optimal.proof import Proof, Solver, work_of
from sapwood.learn.optimal.table import Table, rows_of, table_of
from sapwood.tree.tree import Tree

GROWTH = 3  # each round does this many times the work of the last
WIDEST = 64  # wider lookahead would take as long as a proof
PROOF_WORK = 12  # a proof's turn, in visits to its node for each unit of effort; about as long as lookahead's
SHRINKING_WORK = 50_000_000  # about a second: spent on a deep tree without loss, to find a smaller one
SHARED_ENTRIES = 4_000  # on a smaller table, threads mostly wait for each other

Step = tuple[int, int, int]  # on the way to a node: a column, a cut and a branch


def optimal_tree(
    examples: Examples, entries: np.ndarray, limits: Limits, min_rows: int, clock: Clock, threads: int
) -> tuple[Tree, bool]:
    """The best tree found in time, and whether no better one exists. ``entries`` is from `sort_columns`."""
    criterion = "gini" if examples.n_classes else "squared_error"
    most_leaves = limits.leaves if limits.leaves < 2**limits.depth else None
    greedy = grow_cart(examples, Settings(criterion, limits.depth, most_leaves, 2, min_rows), threads, None, entries)
    subsets = [
        (feature, goes_right(greedy, node, examples.X[:, feature]))
        for node, feature in enumerate(greedy.feature.tolist())
        if feature >= 0 and examples.schema.n_levels[feature]
    ]
    table = table_of(examples, entries, min_rows, subsets)
    began = now()
    start = solution_of(table, greedy)
    clock = clock.sooner(now() - began)  # the way back to a Tree takes about as long
    search = _Search(table, limits, start, clock, threads if table.entries.size >= SHARED_ENTRIES else 1)
    proved = False
    with suppress(TimeUp):
        search.run()
        proved = table.complete or limits.depth == 0 or search.lossless
    return tree_of(table, search.solution.plan), proved


class _Node(NamedTuple):
    """A subtree of the best tree."""

    path: tuple[Step, ...]
    plan: Plan
    entries: np.ndarray


class _Search:
    def __init__(self, table: Table, limits: Limits, start: Solution, clock: Clock, threads: int) -> None:
        self.table, self.limits, self.clock, self.threads = table, limits, clock, threads
        self.solver, self.best = Solver(table), Best(table.objective.tolerance, np.inf, start)
        self.proofs: dict[tuple[tuple[Step, ...], Limits], Proof] = {}  # of the best tree's subtrees

    @property
    def solution(self) -> Solution:
        assert self.best.solution is not None
        return self.best.solution

    @property
    def lossless(self) -> bool:
        (cost, plan), objective = self.solution, self.table.objective
        return cost < count_leaves(plan) * objective.price + objective.tolerance

    def run(self) -> None:
        """Return when no tree can have less loss than the best."""
        if self.limits.depth == 0 or self.solution.cost < 2 * self.table.objective.price:
            return
        effort = 1
        if self.limits.depth <= 2:
            self._look_ahead(_Node((), self.solution.plan, self.table.entries), self.limits, self.best, effort)
            self._prove_shallow()
            return
        while not self._round(effort):
            effort *= GROWTH
            spent = effort * PROOF_WORK * work_of(self.table.entries)
            if self.lossless and self.limits.depth > 3 and spent > SHRINKING_WORK:
                return

    def _prove_shallow(self) -> None:
        entries, ceiling = self.table.entries, self.best.bar(FIRST)

        def prove(span: tuple[int, int]) -> Solution | None:
            roots, floors = np.arange(*span), self.solver.no_floors()
            return self.solver.shallow(entries, self.limits.leaves, roots, ceiling, floors, self.clock)

        for found in parallel_map(prove, spans(len(entries), self.threads), self.threads):
            if found is not None and found.plan is not None:
                self.best.offer(found, (found.plan.column, found.plan.cut, 0))

    def _round(self, effort: int) -> bool:
        """Solve each subtree of the best tree again, from those of depth three to the whole. Is that proved?

        A subtree's proof gets a turn only when those below it are closed: until then it has no chance.
        """
        earlier, self.proofs, closed_below = self.proofs, {}, True
        for level in range(self.limits.depth - 3, -1, -1):
            closed = True
            for node in self._nodes(level):
                spare = self.limits.leaves - count_leaves(self.solution.plan)
                limits = Limits.of(self.limits.depth - level, count_leaves(node.plan) + spare)
                if level and limits.depth < 3:
                    continue
                proof = earlier.get((node.path, limits)) or self._new_proof(node, limits)
                self.proofs[node.path, limits] = proof
                self._improve(node, limits, proof, effort, closed_below)
                closed &= proof.closed
            closed_below &= closed
        return closed

    def _nodes(self, level: int) -> Iterator[_Node]:
        waiting = [_Node((), self.solution.plan, self.table.entries)]
        while waiting:
            path, plan, entries = node = waiting.pop()
            if len(path) == level:
                yield node
            elif plan is not None:
                self.clock.check()
                for branch, side in enumerate(self.table.divide(entries, plan.column, plan.cut)):
                    waiting.append(_Node((*path, (plan.column, plan.cut, branch)), plan.child(branch), side))

    def _new_proof(self, node: _Node, limits: Limits) -> Proof:
        best = Best(self.table.objective.tolerance, np.inf, None) if node.path else self.best
        return Proof(self.solver, node.entries, limits, best)

    def _improve(self, node: _Node, limits: Limits, proof: Proof, effort: int, prove: bool) -> None:
        whole = self.solution
        before = cost_of(self.table, node.plan, rows_of(node.entries[0])) if node.path else whole.cost
        proof.best.suggest(Solution(before, node.plan))
        try:
            if not proof.closed:
                self._look_ahead(node, limits, proof.best, effort)
            if prove:
                turn = effort * PROOF_WORK * work_of(node.entries)
                proof.advance(turn * (8 if limits.depth == 3 else 1), self.clock, self.threads)
        finally:
            if node.path and (after := proof.best.solution) is not None:
                plan = _grafted(whole.plan, node.path, after.plan)
                self.best.suggest(Solution(whole.cost - before + after.cost, plan))

    def _look_ahead(self, node: _Node, limits: Limits, best: Best, effort: int) -> None:
        width = round(effort ** (1 / max(limits.depth - 2, 1)))  # reads the node's rows about `effort` times
        if width > WIDEST or best.solution is None:
            return
        lookahead = Lookahead(self.solver, width, self.clock)
        front = lookahead.start(node.entries, limits, by_size=False)
        front.add(count_leaves(best.solution.plan), best.solution)
        try:
            lookahead.extend(front, node.entries, limits.depth, self.threads)
        finally:
            best.suggest(front.best)


def _grafted(plan: Plan, path: tuple[Step, ...], subtree: Plan) -> Plan:
    if plan is None or not path:
        return subtree
    branch = path[0][2]
    below = _grafted(plan.child(branch), path[1:], subtree)
    return plan._replace(right=below) if branch else plan._replace(left=below)
