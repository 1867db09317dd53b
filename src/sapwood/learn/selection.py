"""Choosing a tree's size."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.learn.held_out import LossCurve, Losses, held_out_losses, loss_curve, loss_name
from sapwood.learn.pruning import Path, pruning_path, with_alphas
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

# Grows a tree on the given rows (None: all) with the given number of threads.
Grower = Callable[[np.ndarray | None, int], Tree]
Fold = tuple[np.ndarray, np.ndarray]  # the rows to grow on, and the rows to test on

LEAST_ROWS = 30  # fewer cannot be cross-validated to any purpose
LARGE_TABLE = 1_000_000  # cells; from here the threads share one fold at a time, which saves memory


class ShuffledFolds(Sequence[Fold]):
    """Folds of nearly equal size that share out each class as evenly as it can be, however small it is."""

    def __init__(self, examples: Examples, n_folds: int, random: np.random.RandomState) -> None:
        order = random.permutation(examples.n_rows)
        if examples.n_classes:
            order = order[examples.y.astype(np.uint16)[order].argsort(kind="stable")]
        self.n_folds = min(n_folds, examples.n_rows)
        self.fold = np.empty(examples.n_rows, np.int32)
        self.fold[order] = np.arange(examples.n_rows) % self.n_folds

    def __len__(self) -> int:
        return self.n_folds

    def __getitem__(self, index: int) -> Fold:  # type: ignore[override]
        if index >= self.n_folds:
            raise IndexError(index)
        return np.flatnonzero(self.fold != index), np.flatnonzero(self.fold == index)


def measure_folds(
    grow: Grower, examples: Examples, folds: Sequence[Fold], prune_risk: str, threads: int
) -> list[LossCurve]:
    """Grow a tree without each fold, and measure all its subtrees on that fold."""
    large = examples.X.size >= LARGE_TABLE
    unit = 1.0 if examples.n_classes else float(np.ptp(examples.y)) ** 2 or 1.0

    def test(index: int) -> LossCurve:
        train, held_out = folds[index]
        grown = with_alphas(grow(train, threads if large else 1), prune_risk)
        return loss_curve(grown, examples.take(held_out), prune_risk, unit)

    return parallel_map(test, range(len(folds)), 1 if large else threads)


def cross_validate(tree: Tree, curves: list[LossCurve], prune_risk: str, rule: str) -> PruningTable:
    """Choose among the subtrees of ``tree``. Each is judged by the folds' subtrees at the geometric mean of the
    alphas between which it is the best."""
    path = pruning_path(tree)
    alphas = np.append(np.sqrt(path.alpha[:-1]) * np.sqrt(path.alpha[1:]), np.inf)
    unit = loss_unit(tree)
    losses = reduce(Losses.__add__, (curve.at(alphas, unit) for curve in curves))
    return choose(tree, path, losses, prune_risk, rule, "cross-validation")


def validate(tree: Tree, held_out: Examples, prune_risk: str, rule: str) -> PruningTable:
    """Choose among the subtrees of ``tree`` on a validation set."""
    path = pruning_path(tree)
    losses = held_out_losses(tree, held_out, path.alpha, prune_risk, loss_unit(tree))
    return choose(tree, path, losses, prune_risk, rule, "validation set")


def loss_unit(tree: Tree) -> float:
    """Squared errors are summed as multiples of this, so that their own squares fit a float."""
    if tree.counts is not None:
        return 1.0
    return max(float(np.ptp(tree.value)) ** 2, float(tree.impurity[0])) or 1.0  # a lone leaf has no range


def choose(tree: Tree, path: Path, losses: Losses, prune_risk: str, rule: str, method: str) -> PruningTable:
    """The smallest subtree whose loss is the least, or under the rule "1se" within a standard error of it."""
    loss, error = (figure * loss_unit(tree) for figure in losses.mean_and_error())
    tied = loss.min() + TIE * loss[-1]
    bar = tied + (error[np.flatnonzero(loss <= tied)[-1]] if rule == "1se" else 0)
    return PruningTable(*path, loss, error, int(np.flatnonzero(loss <= bar)[-1]), loss_name(tree, prune_risk), method)


def untested(tree: Tree, prune_risk: str, alpha: float | None = None) -> PruningTable:
    """The table of a tree that was kept as grown, or pruned at a given ``alpha``."""
    path = pruning_path(tree)
    unknown = np.full(len(path.alpha), np.nan)
    chosen = None if alpha is None else int(np.searchsorted(path.alpha, alpha * (1 + TIE), "right")) - 1
    return PruningTable(
        *path, unknown, unknown, chosen, loss_name(tree, prune_risk), "none" if alpha is None else "ccp_alpha"
    )
