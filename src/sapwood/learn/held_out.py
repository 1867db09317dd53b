"""The loss on held-out rows of every subtree in a pruning sequence at once."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.data.examples import Examples
from sapwood.learn.pruning import along_path
from sapwood.tree.predict import apply
from sapwood.tree.tree import Tree, split_weights


class Losses(NamedTuple):
    """Sums over held-out rows, so those of several folds or machines add up."""

    total: np.ndarray  # of weight times loss, per alpha
    squares: np.ndarray  # of weight times loss squared, per alpha
    weight: float
    rows: int

    def __add__(self, other: "Losses") -> "Losses":  # type: ignore[override]
        return Losses(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]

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


def held_out_losses(
    tree: Tree, held_out: Examples, alphas: np.ndarray, prune_risk: str, unit: float = 1.0
) -> Losses:
    """The losses of ``tree.pruned(alpha)`` for each of the ascending alphas, as multiples of ``unit``.

    Rows of a class that the tree never saw are left out: every subtree is wrong about them.
    """
    y, reached = held_out.y, apply(tree, held_out.X)
    weight = np.ones(len(y)) if held_out.weight is None else held_out.weight
    answer, costs, norm = tree.value, np.empty((0, 0)), np.empty(0)
    if tree.counts is not None:
        n_classes, brier = tree.counts.shape[1], prune_risk == "impurity"
        factor = split_weights(n_classes, tree.class_weight, tree.costs if brier else None)
        weight = np.where(y >= 0, weight * factor[y], 0.0)
        if not brier:
            answer, costs = (
                tree.decision[:, None],
                1 - np.eye(n_classes) if tree.costs is None else tree.costs,
            )
        else:
            if tree.costs is not None:  # the shares that the splits were chosen for
                answer = answer * split_weights(n_classes, None, tree.costs)
                answer = answer / np.maximum(answer.sum(axis=1, keepdims=True), np.finfo(float).tiny)
            norm = np.einsum("ij,ij->i", answer, answer)
    answer = answer.astype(np.float64, copy=False).view()
    answer.setflags(write=False)
    changes, at_root = np.zeros((2, tree.n_nodes)), np.zeros(2)
    rows = _Rows(reached, y.astype(np.float64), weight)
    _add_losses(tree.parent, _Answers(answer, np.array(costs), norm), rows, unit, changes, at_root)
    total, squares = along_path(tree, alphas, at_root, changes)
    return Losses(total, squares, float(weight.sum()), int(np.count_nonzero(weight)))


class _Rows(NamedTuple):
    reached: np.ndarray
    y: np.ndarray
    weight: np.ndarray


class _Answers(NamedTuple):
    value: np.ndarray  # (nodes, outputs): a mean, class shares, or the class decided on
    costs: np.ndarray  # empty unless decisions are scored
    norm: np.ndarray  # each node's summed squared shares; empty unless shares are scored


@inlined
def _loss(answers: _Answers, node: int, y: float) -> float:
    if len(answers.costs):
        return answers.costs[np.int64(y), np.int64(answers.value[node, 0])]
    if len(answers.norm):
        return 1 - 2 * answers.value[node, np.int64(y)] + answers.norm[node]
    return (y - answers.value[node, 0]) ** 2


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
