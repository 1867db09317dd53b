"""The loss on held-out rows of every subtree in a pruning sequence at once."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood.data.examples import Examples
from sapwood.learn.pruning import along_path
from sapwood.learn.tally import class_shares
from sapwood.tree.predict import apply
from sapwood.tree.tree import Tree, split_weights


class Losses(NamedTuple):
    """Sums over held-out rows, so those of several folds or machines add up."""

    total: np.ndarray  # of weight times loss, per alpha
    squares: np.ndarray  # of weight times loss squared, per alpha
    weight: float
    rows: int

    def __add__(self, other: "Losses") -> "Losses":  # type: ignore[override]
        return Losses(
            self.total + other.total, self.squares + other.squares, self.weight + other.weight, self.rows + other.rows
        )

    def mean_and_error(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean loss per alpha, and its standard error."""
        mean = np.maximum(self.total, 0) / (self.weight or 1)
        return mean, np.sqrt(np.maximum(self.squares / (self.weight or 1) - mean**2, 0) / max(self.rows, 1))


def loss_name(tree: Tree, prune_risk: str) -> str:
    if tree.counts is None:
        return "squared error"
    if prune_risk == "impurity":
        return "Brier score"
    return "error rate" if tree.costs is None else "cost"


class LossCurve(NamedTuple):
    """One tree's `Losses` as a step function of alpha. It is much smaller than the tree."""

    at_root: np.ndarray  # the two sums for the root alone, as multiples of `unit`
    alpha: np.ndarray  # of each split that changes them
    changes: np.ndarray  # (2, such splits)
    unit: float
    weight: float
    rows: int

    def at(self, alphas: np.ndarray, unit: float) -> Losses:
        """The losses of the subtrees for these ascending alphas, as multiples of ``unit``."""
        total, squares = along_path(self.alpha, alphas, self.at_root, self.changes)
        ratio = self.unit / unit
        return Losses(total * ratio, squares * ratio**2, self.weight, self.rows)


def loss_curve(tree: Tree, held_out: Examples, prune_risk: str, unit: float) -> LossCurve:
    """Rows of a class that the tree never saw are left out: every subtree is wrong about them."""
    assert tree.alpha is not None
    y, reached = held_out.y, apply(replace(tree), held_out.X)  # the copy takes its routing tables with it
    weight = np.ones(len(y)) if held_out.weight is None else held_out.weight
    if tree.counts is not None:
        costs = tree.costs if prune_risk == "impurity" else None
        weight = np.where(y >= 0, weight * split_weights(tree.counts.shape[1], tree.class_weight, costs)[y], 0.0)
    changes, at_root = np.zeros((2, tree.n_nodes)), np.zeros(2)
    rows = _Rows(reached, y.astype(np.float64), weight)
    _add_losses(tree.parent, _answers(tree, prune_risk), rows, unit, changes, at_root)
    nodes = np.flatnonzero(changes.any(axis=0))
    return LossCurve(at_root, tree.alpha[nodes], changes[:, nodes], unit, weight.sum(), int(np.count_nonzero(weight)))


def held_out_losses(tree: Tree, held_out: Examples, alphas: np.ndarray, prune_risk: str, unit: float) -> Losses:
    """The losses of ``tree.pruned(alpha)`` for each of the ascending alphas, as multiples of ``unit``."""
    return loss_curve(tree, held_out, prune_risk, unit).at(alphas, unit)


class _Rows(NamedTuple):
    reached: np.ndarray
    y: np.ndarray
    weight: np.ndarray


class _Answers(NamedTuple):
    value: np.ndarray  # (nodes, outputs): a mean, class shares, or the class decided on
    costs: np.ndarray  # empty unless decisions are scored
    norm: np.ndarray  # each node's summed squared shares; empty unless shares are scored


def _answers(tree: Tree, prune_risk: str) -> _Answers:
    value, costs, norm = tree.value, np.empty((0, 0)), np.empty(0)
    if tree.counts is not None and prune_risk == "error":
        value = tree.decision[:, None].astype(np.float64)
        costs = 1 - np.eye(tree.counts.shape[1]) if tree.costs is None else tree.costs.copy()
    elif tree.counts is not None:
        if tree.costs is not None:  # the shares that the splits were chosen for
            value = class_shares(value, split_weights(tree.counts.shape[1], None, tree.costs))
        norm = np.einsum("ij,ij->i", value, value)
    value.setflags(write=False)
    return _Answers(value, costs, norm)


@inlined
def _loss(answers: _Answers, node: int, y: float) -> float:
    if len(answers.costs):
        return answers.costs[int64(y), int64(answers.value[node, 0])]
    if len(answers.norm):
        return 1 - 2 * answers.value[node, int64(y)] + answers.norm[node]
    return np.square(y - answers.value[node, 0])


@kernel
def _add_losses(
    parent: np.ndarray, answers: _Answers, rows: _Rows, unit: float, changes: np.ndarray, at_root: np.ndarray
) -> None:
    """Walk each row up from where it ended, noting at every split how it changed the row's loss."""
    for row in range(len(rows.y)):
        node, y, w = rows.reached[row], rows.y[row], rows.weight[row]
        loss = _loss(answers, node, y) / unit
        while node:
            node, after = parent[node], loss
            loss = _loss(answers, node, y) / unit
            changes[0, node] += w * (after - loss)
            changes[1, node] += w * (after * after - loss * loss)
        at_root[0] += w * loss
        at_root[1] += w * loss * loss
