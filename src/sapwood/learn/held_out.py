"""The loss on held-out rows of every subtree in a pruning sequence at once."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood.data.examples import Examples
from sapwood.data.repeats import number_records
from sapwood.learn.pruning import along_path
from sapwood.learn.shrinkage import shrunk_values
from sapwood.learn.tally import class_shares
from sapwood.tree.predict import apply
from sapwood.tree.target import decide
from sapwood.tree.tree import Tree, split_weights

BY_CLASS, SQUARED, ABSOLUTE, DEVIANCE = range(4)  # how a kernel finds a row's loss
_NUMBER_LOSSES = {"squared error": SQUARED, "absolute error": ABSOLUTE, "Poisson deviance": DEVIANCE}
TINY = float(np.finfo(np.float64).eps)  # stands in for a probability, or a share of the usual rate, of 0


class Losses(NamedTuple):
    """Sums over held-out rows, so those of several folds or machines add up."""

    total: np.ndarray  # of weight times loss
    squares: np.ndarray  # of `Target.variance_weights` times loss squared
    weight: float
    rows: float

    def __add__(self, other: "Losses") -> "Losses":  # type: ignore[override]
        return Losses(*map(operator.add, self, other))

    def mean_and_error(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean loss, and its standard error."""
        mean = np.maximum(self.total, 0) / (self.weight or 1)
        return mean, np.sqrt(np.maximum(self.squares / (self.weight or 1) - mean**2, 0) / max(self.rows, 1))


def loss_name(tree: Tree, prune_risk: str, shrinks: bool = False) -> str:
    return tree.schema.target.pruning_loss(tree.criterion, prune_risk, tree.costs is not None, shrinks)


def loss_unit(tree: Tree, loss: str, y: np.ndarray | None = None) -> float:
    """Losses are summed as multiples of this, so that their squares fit a float at any scale of the target."""
    if loss not in _NUMBER_LOSSES:
        return 1.0
    spread = max(float(np.ptp(tree.value)), 0.0 if y is None else float(np.abs(y - tree.value[0]).max(initial=0)))
    return max(spread**2 if loss == "squared error" else spread, float(tree.impurity[0])) or 1.0


class LossCurve(NamedTuple):
    """One tree's `Losses` under each pull, as step functions of alpha. It is much smaller than the tree."""

    at_root: np.ndarray  # (2, pulls): the two sums for the root alone, as multiples of `unit`
    nodes: np.ndarray  # the splits that change them
    alpha: np.ndarray  # of each such split
    changes: np.ndarray  # (2, pulls, such splits)
    unit: float
    weight: float
    rows: float

    def at(self, alphas: np.ndarray, unit: float) -> Losses:
        """The (pulls, alphas) losses of the subtrees for these ascending alphas, as multiples of ``unit``."""
        sums = along_path(self.alpha, alphas, self.at_root.ravel(), chain(*self.changes))
        total, squares = np.reshape(sums, (2, -1, len(alphas)))
        ratio = self.unit / unit
        return Losses(total * ratio, squares * ratio**2, self.weight, self.rows)


def loss_curve(tree: Tree, held_out: Examples, loss: str, unit: float, pulls: Sequence[float] = (0.0,)) -> LossCurve:
    """Rows of a class that the tree never saw are left out: every subtree is wrong about them."""
    assert tree.alpha is not None
    y, reached = held_out.y, apply(replace(tree), held_out.X)  # the copy takes its routing tables with it
    weight = np.ones(len(y)) if held_out.weight is None else held_out.weight
    if tree.counts is not None:
        costs = None if loss == "cost" else tree.costs
        weight = np.where(y >= 0, weight * split_weights(tree.counts.shape[1], tree.class_weight, costs)[y], 0.0)
    n_rows = int(np.count_nonzero(weight)) if held_out.copies is None else held_out.n_copies
    record, first = number_records(reached.view(np.uint64), y)  # rows of one leaf and target have the same losses
    weights = (np.bincount(record, own) for own in (weight, tree.schema.target.variance_weights(weight)))
    rows = _HeldOutRows(reached[first], y[first].astype(np.float64), *weights)
    at_root, changes = np.zeros((len(pulls), 2)), np.zeros((len(pulls), tree.n_nodes, 2))
    for pull, own_root, own_changes in zip(pulls, at_root, changes, strict=True):
        table = _loss_table(tree, shrunk_values(tree, pull), loss)
        table.setflags(write=False)
        _add_losses(tree.parent, _NUMBER_LOSSES.get(loss, BY_CLASS), table, rows, unit, own_changes, own_root)
        del table  # with many classes, it is as large as the tree
    nodes = np.flatnonzero(changes.any(axis=0).any(axis=1))
    by_node = changes[:, nodes].transpose(2, 0, 1)
    return LossCurve(at_root.T, nodes, tree.alpha[nodes], by_node, unit, weight.sum(), n_rows)


def _loss_table(tree: Tree, values: np.ndarray, loss: str) -> np.ndarray:
    """(nodes, classes): each node's loss on a row of each class. For a number, (nodes, 1): its prediction.

    Writeable ``values`` may be overwritten.
    """
    if loss in _NUMBER_LOSSES:
        return np.maximum(values, TINY * values[0]) if loss == "Poisson deviance" else values
    if loss in ("error rate", "cost"):
        decision = decide(values, tree.costs)
        if tree.costs is None:
            return (decision[:, None] != np.arange(values.shape[1])).astype(np.float64)
        return np.ascontiguousarray(tree.costs.T[decision])
    if tree.costs is not None:  # the shares that the splits were chosen for
        values = class_shares(values, split_weights(values.shape[1], None, tree.costs))
    if loss == "Brier score":
        return 1 - 2 * values + np.einsum("ij,ij->i", values, values)[:, None]
    sign = np.where(values[0] > 0, -1.0, 0.0)
    table = np.maximum(values, TINY, out=values if values.flags.writeable else None)
    np.log(table, out=table)
    table *= sign
    return table


class _HeldOutRows(NamedTuple):
    reached: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    variance_weight: np.ndarray


@inlined
def _loss(kind: int, table: np.ndarray, node: int, y: float) -> float:
    if kind == BY_CLASS:
        return table[node, int64(y)]
    error = y - table[node, 0]
    if kind == DEVIANCE:
        return 2 * ((y * np.log(y / table[node, 0]) if y > 0 and table[node, 0] > 0 else 0.0) - error)
    return error * error if kind == SQUARED else abs(error)


@kernel
def _add_losses(
    parent: np.ndarray,
    kind: int,
    table: np.ndarray,
    rows: _HeldOutRows,
    unit: float,
    changes: np.ndarray,
    at_root: np.ndarray,
) -> None:
    """Walk each row up from where it ended, noting at every split how it changed the row's loss and its square."""
    for row in range(len(rows.y)):
        node, y, w, v = rows.reached[row], rows.y[row], rows.weight[row], rows.variance_weight[row]
        loss = _loss(kind, table, node, y) / unit
        while node:
            node, after = parent[node], loss
            loss = _loss(kind, table, node, y) / unit
            changes[node, 0] += w * (after - loss)
            changes[node, 1] += v * (after * after - loss * loss)
        at_root[0] += w * loss
        at_root[1] += v * loss * loss
