"""Choosing the number of leaves on held-out rows.

The best small tree is seldom a subtree of the best large one, so nothing is pruned. Each fold finds a good
tree of every size by lookahead, and the size that does best on the rows held out is then solved for.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.learn.held_out import Losses
from sapwood.learn.optimal.clock import Clock, TimeUp
from sapwood.learn.optimal.lookahead import Lookahead
from sapwood.learn.optimal.convert import tree_of
from sapwood.learn.optimal.plans import Limits
from sapwood.learn.optimal.proof import Solver
from sapwood.learn.optimal.table import table_of
from sapwood.learn.selection import Fold
from sapwood.learn.sorting import select_rows
from sapwood.tree.predict import apply
from sapwood.tree.tree import TIE, Tree


class Sizes(NamedTuple):
    """The held-out loss per unit of weight for one leaf, two leaves, and so on."""

    loss: np.ndarray
    loss_se: np.ndarray
    leaves: int  # the size chosen
    finished: bool  # whether every fold was done in time


def choose_size(
    examples: Examples,
    entries: np.ndarray,
    folds: Sequence[Fold],
    limits: Limits,
    min_rows: int,
    clock: Clock,
    threads: int,
) -> Sizes | None:
    """None if the time ran out before any fold was done."""
    done: list[Losses | None] = [None] * len(folds)

    def test(index: int) -> None:
        clock.check()
        train, held_out = folds[index]
        table = table_of(examples.take(train), select_rows(entries, train), min_rows)
        lookahead = Lookahead(Solver(table), 4, clock)
        front = lookahead.extend(
            lookahead.start(table.entries, limits, by_size=True), table.entries, limits.depth
        )
        tested, sizes = examples.take(held_out), sorted(front.trees)
        weight = np.ones(len(held_out)) if tested.weight is None else tested.weight
        losses = np.array([_row_losses(tree_of(table, front.trees[size].plan), tested) for size in sizes])
        found = np.searchsorted(sizes, np.arange(1, limits.leaves + 1), "right") - 1
        done[index] = Losses((losses @ weight)[found], (losses**2 @ weight)[found], weight.sum(), len(weight))

    with suppress(TimeUp):
        parallel_map(test, range(len(folds)), threads)
    if not (tested := [losses for losses in done if losses is not None]):
        return None
    loss, error = reduce(Losses.__add__, tested).mean_and_error()
    return Sizes(
        loss, error, 1 + int(np.argmax(loss <= loss.min() + TIE * loss[0])), len(tested) == len(folds)
    )


def _row_losses(tree: Tree, rows: Examples) -> np.ndarray:
    reached = apply(tree, rows.X)
    if not rows.n_classes:
        return (tree.value[reached, 0] - rows.y) ** 2
    decision = tree.decision[reached]
    loss = 1.0 * (decision != rows.y) if rows.costs is None else rows.costs[rows.y, decision]
    return loss if rows.class_weight is None else loss * rows.class_weight[rows.y]
