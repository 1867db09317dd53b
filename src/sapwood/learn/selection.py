"""Choosing a tree's size, and its shrinkage, on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.learn.folds import Fold, Part
from sapwood.learn.held_out import LossCurve, Losses, loss_curve, loss_name, loss_unit
from sapwood.learn.pruning import Path, pruning_path, with_alphas
from sapwood.learn.sample_size import with_effective_rows
from sapwood.learn.shrinkage import shrunk
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

# Grows a tree on a part of the table (None: all of it) with the given number of threads.
Grower = Callable[[Part | None, int], Tree]

LEAST_ROWS = 30  # fewer cannot be cross-validated to any purpose
LARGE_TABLE = 1_000_000  # cells and class counts; from here the threads share one fold at a time, to save memory
HIGHEST_ALPHA = float(np.finfo(np.float64).max) / 2  # prunes all but forced splits, whose alpha is infinite

# The rule "auto" charges for each doubling of the leaves. All were tuned on tables listed in benchmarks/tables.py.
CHANCE_CHARGE = 1.5  # always: this much log likelihood, which turns down most trees on pure noise
READABLE_LEAVES = 12
GAIN_CHARGE = 0.04  # beyond those: a standard error, or this share of the best tree's gain over the root if less


class Pruned(NamedTuple):
    """A grown tree, with its alphas and the chosen shrinkage, and the table that says which subtree to keep."""

    grown: Tree
    table: PruningTable

    @property
    def loss(self) -> float:
        return float(self.table.loss[self.table.chosen])


@dataclass(frozen=True)
class Selection:
    """How the size is chosen: the estimators' ``prune_risk`` and ``prune_rule``, and the pulls to choose among."""

    risk: str = "impurity"
    rule: str = "min"
    pulls: tuple[float, ...] = (0.0,)

    def loss_name(self, tree: Tree) -> str:
        return loss_name(tree, self.risk, shrinks=any(self.pulls))

    def cross_validate(self, grow: Grower, sampling: Sampling, folds: Sequence[Fold], threads: int) -> Pruned:
        """Grow a tree without each fold, and one on all rows. A subtree of that is judged by the folds' subtrees at
        the geometric mean of the alphas between which it is the best."""
        large = sampling.examples.X.size + sampling.examples.n_rows * sampling.examples.n_classes >= LARGE_TABLE

        def test(index: int) -> LossCurve:
            train, held_out = folds[index]
            tree = self._prepared(grow(train, threads if large else 1), sampling, train)
            return self.loss_curve(tree, sampling.examples.take(*held_out))

        # The folds come first, so that two grown trees are never in memory together.
        curves = parallel_map(test, range(len(folds)), 1 if large else threads)
        tree = self._prepared(grow(None, threads), sampling)
        path = pruning_path(tree)
        alphas = np.append(np.sqrt(path.alpha[:-1]) * np.sqrt(path.alpha[1:]), HIGHEST_ALPHA)
        unit = loss_unit(tree, self.loss_name(tree))
        losses = reduce(Losses.__add__, (curve.at(alphas, unit) for curve in curves))
        losses = losses._replace(rows=losses.rows * sampling.effective_size / tree.rows[0])
        return self.choose(tree, path, losses, "cross-validation", sampling.effective_size)

    def validate(self, grow: Grower, sampling: Sampling, held_out: Examples, threads: int) -> Pruned:
        """Grow one tree, and choose among its subtrees on a validation set."""
        tree = self._prepared(grow(None, threads), sampling)
        path = pruning_path(tree)
        return self.choose(tree, path, self.losses(tree, held_out, path.alpha), "validation set")

    def _prepared(self, tree: Tree, sampling: Sampling, part: Part | None = None) -> Tree:
        return with_alphas(with_effective_rows(tree, sampling, part) if any(self.pulls) else tree, self.risk)

    def loss_curve(self, tree: Tree, held_out: Examples) -> LossCurve:
        name = self.loss_name(tree)
        unit = loss_unit(tree, name, held_out.y)
        return loss_curve(tree, held_out, name, unit, self.pulls)

    def losses(self, tree: Tree, held_out: Examples, alphas: np.ndarray) -> Losses:
        """The (pulls, alphas) losses of ``tree.pruned(alpha)``, as multiples of its `loss_unit`."""
        return self.loss_curve(tree, held_out).at(alphas, loss_unit(tree, self.loss_name(tree)))

    def choose(self, tree: Tree, path: Path, losses: Losses, method: str, n_rows: float = 0) -> Pruned:
        """Of equally good subtrees the smallest is taken, and of equally good pulls the weakest.

        ``n_rows`` is the size of the table, if the losses come from only some of its folds.
        """
        name = self.loss_name(tree)
        loss, error = (figure * loss_unit(tree, name) for figure in losses.mean_and_error())
        least, tie = loss.min(axis=0), TIE * loss[0, -1]
        best = np.flatnonzero(least <= least.min() + tie)[-1]
        best_error = error[loss[:, best].argmin(), best]
        if self.rule == "auto":
            chance = CHANCE_CHARGE * _loss_per_nat(name, least[best], best_error, losses.rows) / max(losses.rows, 1)
            if (
                tree.schema.target.exposure is not None
            ):  # counts vary at least as Poisson's do: a nat is a deviance of 2
                chance = max(chance, CHANCE_CHARGE * 2 / (losses.weight or 1))
            on_all_rows = best_error * np.sqrt(losses.rows / max(n_rows, losses.rows, 1))
            length = max(chance, min(on_all_rows, GAIN_CHARGE * (least[-1] - least[best])))
            doublings = np.log2(path.leaves)
            least = least + chance * doublings + (length - chance) * np.maximum(doublings - np.log2(READABLE_LEAVES), 0)
        chosen = int(np.flatnonzero(least <= least.min() + tie + (best_error if self.rule == "1se" else 0))[-1])
        pull = int(np.argmax(loss[:, chosen] <= loss[:, chosen].min() + tie))
        table = PruningTable(*path, loss[pull], error[pull], chosen, name, method)
        return Pruned(shrunk(tree, self.pulls[pull]), table)


def _loss_per_nat(name: str, loss: float, error: float, n_rows: float) -> float:
    """How much summed loss equals one unit of log likelihood. For normal errors it is twice their variance.

    A long tail inflates the variance far more than the luck of a split, so it is divided out by the kurtosis.
    """
    if name == "log loss":
        return 1.0
    return 2 * loss * min(1.0, 2 * (loss / error) ** 2 / max(n_rows, 1)) if error else 0.0


def untested(tree: Tree, prune_risk: str, alpha: float | None = None) -> PruningTable:
    """The table of a tree that was kept as grown, or pruned at a given ``alpha``."""
    path = pruning_path(tree)
    unknown = np.full(len(path.alpha), np.nan)
    table = PruningTable(*path, unknown, unknown, None, loss_name(tree, prune_risk), "none")
    if alpha is None:
        return table
    return replace(table, chosen=int(np.searchsorted(path.alpha, alpha * (1 + TIE), "right")) - 1, method="ccp_alpha")
