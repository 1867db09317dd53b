"""Choosing the number of leaves on held-out rows.

The best small tree is seldom a subtree of the best large one, so nothing is pruned. Instead, lookahead finds
a good tree of each size without the rows that test it, and the size that does best is then solved for.

Classes are scored by the Brier score. The error rate would not do: on pure noise it is alike for every size.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.learn.folds import Fold
from sapwood.learn.held_out import Losses, loss_curve, loss_name
from sapwood.learn.optimal.clock import Clock, TimeUp
from sapwood.learn.optimal.convert import tree_of
from sapwood.learn.optimal.lookahead import Lookahead, width_for
from sapwood.learn.optimal.plans import Limits
from sapwood.learn.optimal.proof import Solver
from sapwood.learn.optimal.table import Table, table_of
from sapwood.learn.pruning import with_alphas
from sapwood.learn.selection import LARGE_TABLE
from sapwood.learn.sorting import select_rows
from sapwood.tree.ties import TIE

EFFORT = 6  # of each fold's lookahead
SIZE_STEP = 1.1  # between the sizes that are tested; small ones are all tested
MARGIN = 0.2  # standard errors by which a larger size must win; a whole one costs accuracy
MOST_ROWS = 100_000  # a fold with more to learn from takes a sample


class Sizes(NamedTuple):
    """The sizes that were tested, ascending, with their held-out loss per unit of weight."""

    leaves: np.ndarray
    loss: np.ndarray
    loss_se: np.ndarray
    chosen: np.ndarray  # true for one


class Sizer:
    """Tests sizes until its clock runs out. Each method gives None if no test was done by then."""

    def __init__(self, examples: Examples, entries: np.ndarray, limits: Limits, min_rows: int, clock: Clock) -> None:
        self.examples, self.entries, self.limits = examples, entries, limits
        self.min_rows, self.clock = min_rows, clock
        self.unit = 1.0 if examples.n_classes else float(np.ptp(examples.y)) ** 2 or 1.0
        self.cut_short = False
        self.leaves = [1]
        while self.leaves[-1] < limits.leaves:
            self.leaves.append(min(int(self.leaves[-1] * SIZE_STEP) + 1, limits.leaves))

    def cross_validate(self, folds: Sequence[Fold], threads: int) -> Sizes | None:
        def test(index: int) -> Losses:
            self.clock.check()
            train, held_out = folds[index]
            step = -(-len(train.rows) // MOST_ROWS)
            sample = np.sort(np.random.default_rng(0).permutation(len(train.rows))[::step])
            rows, copies = train.rows[sample], None if train.copies is None else train.copies[sample]
            min_rows = -(-self.min_rows // step)
            table = table_of(self.examples.take(rows, copies), select_rows(self.entries, rows), min_rows)
            return self._losses(table, self.examples.take(*held_out), max(threads // together, 1))

        n_folds = len(folds)
        together = min(threads, n_folds, 2 if self.entries.size >= LARGE_TABLE else threads)
        return self._choose(test, n_folds, together)

    def validate(self, held_out: Examples, threads: int) -> Sizes | None:
        table = table_of(self.examples, self.entries, self.min_rows)
        return self._choose(lambda _: self._losses(table, held_out, threads), 1, 1)

    def _choose(self, test: Callable[[int], Losses], n_tests: int, threads: int) -> Sizes | None:
        """The smallest size whose loss is about the least."""
        done: dict[int, Losses] = {}
        with suppress(TimeUp):
            parallel_map(lambda index: done.update({index: test(index)}), range(n_tests), threads)
        self.cut_short = len(done) < n_tests
        if not done:
            return None
        loss, error = reduce(Losses.__add__, map(done.__getitem__, sorted(done))).mean_and_error()
        bar = loss.min() + MARGIN * error[loss.argmin()] + TIE * loss[0]
        chosen = np.arange(len(loss)) == np.argmax(loss <= bar)
        return Sizes(np.array(self.leaves), loss * self.unit, error * self.unit, chosen)

    def _losses(self, table: Table, held_out: Examples, threads: int) -> Losses:
        lookahead = Lookahead(Solver(table), width_for(EFFORT, self.limits.depth), self.clock)
        front = lookahead.start(table.entries, self.limits, by_size=True)
        lookahead.extend(front, table.entries, self.limits.depth, threads)
        plans, by_plan = [front.within(leaves).plan for leaves in self.leaves], {}
        for plan in set(plans):
            self.clock.check()
            tree = with_alphas(tree_of(table, plan), "impurity")
            curve = loss_curve(tree, held_out, loss_name(tree, "impurity"), self.unit)
            by_plan[plan] = curve.at(np.zeros(1), self.unit)
        totals, squares, weights, rows = zip(*map(by_plan.__getitem__, plans), strict=True)
        return Losses(np.ravel(totals), np.ravel(squares), weights[0], rows[0])
