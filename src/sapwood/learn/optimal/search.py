"""The whole search: from the greedy tree, by ever wider lookahead, to a proof."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.learn.engine.table import Table as GreedyTable
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.grow import grow
from sapwood.learn.optimal.clock import Clock, TimeUp, now
from sapwood.learn.optimal.convert import cost_of, goes_right, solution_of, tree_of
from sapwood.learn.optimal.lookahead import Lookahead, width_for
from sapwood.learn.optimal.plans import FIRST, Best, Limits, Plan, Solution, count_leaves, is_lossless
from sapwood.learn.optimal.proof import Proof, Solver, work_of
from sapwood.learn.optimal.table import Table, rows_of, table_of
from sapwood.tree.tree import Tree

GROWTH = 3  # each round does this many times the work of the last
WIDEST = 64  # wider lookahead would take as long as a proof
# A proof's turn, in visits to its node for each unit of effort. At depth three it is the quickest way to the
# best tree; deeper, lookahead finds more in the same time.
PROOF_VISITS = 32
DEEP_PROOF_VISITS = 4
SHRINKING_WORK = 20_000_000  # a deep tree without loss could only get smaller: its turns end at this size
FIRST_SAMPLE = 5_000  # rows; a table with several times as many is first searched in growing samples
SAMPLE_GROWTH = 4
SAMPLE_EFFORT = 9
SHARED_ENTRIES = 4_000  # on a smaller table, threads mostly wait for each other

Step = tuple[int, int, int]  # on the way to a node: a column, a cut and a branch
_Problem = tuple[tuple[Step, ...], Limits]


def optimal_tree(
    examples: Examples, entries: np.ndarray, limits: Limits, min_rows: int, clock: Clock, threads: int
) -> tuple[Tree, bool]:
    """The best tree found in time, and whether no better one exists. ``entries`` is from `sort_columns`."""
    criterion = examples.schema.target.usual_criterion
    most_leaves = limits.leaves if limits.leaves < 2**limits.depth else None
    greedy = grow(
        CartSettings(criterion, limits.depth, most_leaves, 2, min_rows),
        GreedyTable(examples, threads),
        threads,
        last=True,
    )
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
    return tree_of(table, search.best.known.plan), proved


class _Node(NamedTuple):
    """A subtree of the best tree."""

    path: tuple[Step, ...]
    plan: Plan
    entries: np.ndarray


class _Search:
    def __init__(self, table: Table, limits: Limits, start: Solution, clock: Clock, threads: int) -> None:
        self.table, self.limits, self.clock, self.threads = table, limits, clock, threads
        self.solver, self.best = Solver(table), self._holding(start)
        self.proofs: dict[_Problem, Proof] = {}  # of the subtrees met in this round
        self.earlier_proofs: dict[_Problem, Proof] = {}  # and in the last

    def _holding(self, solution: Solution) -> Best:
        return Best(self.table.objective.tolerance, np.inf, solution)

    @property
    def lossless(self) -> bool:
        return is_lossless(self.table.objective, self.best.known)

    def run(self) -> None:
        """Return when no tree can have less loss than the best."""
        entries, depth = self.table.entries, self.limits.depth
        if depth == 0 or self.best.known.cost < 2 * self.table.objective.price:
            return
        self._search_samples()
        if depth <= 2:
            self._look_ahead(entries, self.limits, self.best, 1)
            self._prove_shallow()
            return
        proof, effort = Proof(self.solver, entries, self.limits, self.best), 1
        while not proof.closed:
            if self.lossless and depth > 3 and _turn(entries, depth, effort) > SHRINKING_WORK:
                return
            if self._improve(effort):
                proof.advance(_turn(entries, depth, effort), self.clock, self.threads)
            effort *= GROWTH

    def _search_samples(self) -> None:
        samples = [self.table]
        while samples[-1].entries.shape[1] >= SAMPLE_GROWTH * FIRST_SAMPLE:
            self.clock.check()
            samples.append(samples[-1].sample(SAMPLE_GROWTH))
        for sample in samples[:0:-1]:
            width = width_for(SAMPLE_EFFORT, self.limits.depth)
            lookahead = Lookahead(Solver(sample), width, self.clock, rough=True)
            front = lookahead.start(sample.entries, self.limits, by_size=False)
            plan = lookahead.extend(front, sample.entries, self.limits.depth, self.threads).best.plan
            self.best.suggest(self._costed(plan))

    def _costed(self, plan: Plan) -> Solution:
        return Solution(cost_of(self.table, plan, np.arange(self.table.examples.n_rows)), plan)

    def _prove_shallow(self) -> None:
        entries, ceiling = self.table.entries, self.best.bar(FIRST)

        def prove(span: tuple[int, int]) -> Solution | None:
            roots, floors = np.arange(*span), self.solver.no_floors()
            return self.solver.shallow(entries, self.limits.leaves, roots, ceiling, floors, self.clock)

        for found in parallel_map(prove, spans(len(entries), self.threads), self.threads):
            if found is not None and found.plan is not None:
                self.best.offer(found, (found.plan.column, found.plan.cut, 0))

    def _improve(self, effort: int) -> bool:
        """Look ahead from the root, and polish both what that finds and the best tree. The new tree cannot be
        judged before: it would seldom beat a polished one. Are the best tree's subtrees all proved?"""
        self.earlier_proofs, self.proofs = self.proofs, {}
        rival = self._holding(self._costed(None) if self.limits.depth > 3 else self.best.known)
        try:
            self._look_ahead(self.table.entries, self.limits, rival, effort)
            self._polish(rival, effort)
        finally:
            self.best.suggest(rival.known)
        return self._polish(self.best, effort)

    def _polish(self, tree: Best, effort: int) -> bool:
        """Solve the subtrees again, from those of depth three upwards. Are they all proved?

        A subtree's proof gets a turn only when those below it are closed: until then it has no chance.
        """
        closed = True
        for level in range(self.limits.depth - 3, 0, -1):
            closed_below = closed
            for node in self._nodes(tree.known.plan, level):
                closed &= self._solve_again(tree, node, effort, closed_below)
        return closed

    def _nodes(self, root: Plan, level: int) -> Iterator[_Node]:
        waiting = [_Node((), root, self.table.entries)]
        while waiting:
            path, plan, entries = node = waiting.pop()
            if len(path) == level:
                yield node
            elif plan is not None:
                self.clock.check()
                for branch, side in enumerate(self.table.divide(entries, plan.column, plan.cut)):
                    waiting.append(_Node((*path, (plan.column, plan.cut, branch)), plan.child(branch), side))

    def _solve_again(self, tree: Best, node: _Node, effort: int, prove: bool) -> bool:
        whole = tree.known
        spare_leaves = self.limits.leaves - count_leaves(whole.plan)
        limits = Limits.of(self.limits.depth - len(node.path), count_leaves(node.plan) + spare_leaves)
        before = Solution(cost_of(self.table, node.plan, rows_of(node.entries[0])), node.plan)
        if limits.depth < 3 or (is_lossless(self.table.objective, before) and not self.lossless):
            return True
        problem = node.path, limits
        had_turn = problem in self.proofs
        proof = self.proofs.get(problem) or self.earlier_proofs.get(problem)
        self.proofs[problem] = proof = proof or Proof(self.solver, node.entries, limits, self._holding(before))
        proof.best.suggest(before)
        try:
            if not proof.closed and not had_turn:
                self._look_ahead(node.entries, limits, proof.best, effort)
                if prove:
                    proof.advance(_turn(node.entries, limits.depth, effort), self.clock, self.threads)
        finally:
            after = proof.best.known
            tree.suggest(Solution(whole.cost - before.cost + after.cost, _grafted(whole.plan, node.path, after.plan)))
        return proof.closed

    def _look_ahead(self, entries: np.ndarray, limits: Limits, best: Best, effort: int) -> None:
        width = width_for(effort, limits.depth)
        if width > WIDEST:
            return
        lookahead = Lookahead(self.solver, width, self.clock, shrink=self.lossless)
        front = lookahead.start(entries, limits, by_size=False)
        front.add(count_leaves(best.known.plan), best.known)
        try:
            lookahead.extend(front, entries, limits.depth, self.threads)
        finally:
            best.suggest(front.best)


def _turn(entries: np.ndarray, depth: int, effort: int) -> int:
    """The work that a proof may do in one round."""
    return effort * (PROOF_VISITS if depth == 3 else DEEP_PROOF_VISITS) * work_of(entries)


def _grafted(plan: Plan, path: tuple[Step, ...], subtree: Plan) -> Plan:
    if plan is None or not path:
        return subtree
    branch = path[0][2]
    below = _grafted(plan.child(branch), path[1:], subtree)
    return plan._replace(right=below) if branch else plan._replace(left=below)
