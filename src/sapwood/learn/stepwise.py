"""Pruning node by node on a validation set, as textbooks teach it.

At each step the whole tree is scored with and without one node's split, by accuracy or by a number's own criterion. The
split stays only if the score is strictly better with it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.learn.held_out import loss_curve, loss_unit
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

METHODS = {"reduced_error": "reduced error", "early": "early stopping"}


class Step(NamedTuple):
    node: int  # its number in the grown tree
    feature: str
    score_before: float
    score_after: float  # if the node's split is made, or taken away
    decision: str


def prune_stepwise(tree: Tree, held_out: Examples, method: str) -> tuple[Tree, pd.DataFrame]:
    """The pruned tree, and the table of steps. ``method`` is a key of `METHODS`."""
    scores = _Scores(tree, held_out)
    inner = tree.n_children > 0
    steps = list((_reduced_error if method == "reduced_error" else _early_stopping)(tree, scores, inner))
    for node in np.flatnonzero(inner)[1:]:
        inner[node] = inner[tree.parent[node]]
    return tree.collapsed(inner), pd.DataFrame(steps, columns=Step._fields)


class _Scores:
    """The validation loss of the root alone, and what each split adds to it while its children are leaves."""

    def __init__(self, tree: Tree, held_out: Examples) -> None:
        name = tree.schema.target.pruning_loss(tree.criterion, "error", tree.costs is not None, shrinks=False)
        unit = loss_unit(tree, name, held_out.y)
        curve = loss_curve(tree, held_out, name, unit)
        unseen = np.count_nonzero(held_out.y < 0) if held_out.n_classes else 0  # classes that are always missed
        weight = (curve.weight + unseen) or 1.0
        self.at_root = (curve.at_root[0, 0] + unseen) * unit / weight
        self.change = np.zeros(tree.n_nodes)
        self.change[curve.nodes] = curve.changes[0, 0] * unit / weight
        self.tie, self.is_accuracy = TIE * self.at_root, name == "error rate"

    def shown(self, loss: float) -> float:
        return float(1 - loss if self.is_accuracy else max(loss, 0.0))


def _reduced_error(tree: Tree, scores: _Scores, inner: np.ndarray) -> Iterator[Step]:
    """From the deepest nodes up (Quinlan 1987). Nodes that become leaves are unmarked in ``inner``."""
    below = scores.change.copy()  # what the splits that are left at and under each node add to the loss
    loss, nodes = scores.at_root + below.sum(), np.flatnonzero(inner & tree.by_learner)
    for node in nodes[np.argsort(-tree.depth[nodes], kind="stable")].tolist():
        below[node] += below[tree.children(node)].sum()
        inner[node] = below[node] < -scores.tie
        pair = scores.shown(loss), scores.shown(loss - below[node])
        yield Step(node, tree.schema.names[tree.feature[node]], *pair, "keep" if inner[node] else "prune")
        if not inner[node]:
            loss, below[node] = loss - below[node], 0.0


def _early_stopping(tree: Tree, scores: _Scores, inner: np.ndarray) -> Iterator[Step]:
    """From the root down. A greedy split does not depend on others, so this is the tree that would have grown."""
    loss = scores.at_root
    for node in np.flatnonzero(inner).tolist():
        if node and not inner[tree.parent[node]]:
            inner[node] = False
            continue
        after = loss + scores.change[node]
        inner[node] = after < loss - scores.tie or not tree.by_learner[node]
        pair = scores.shown(loss), scores.shown(after)
        yield Step(node, tree.schema.names[tree.feature[node]], *pair, "split" if inner[node] else "stop")
        loss = after if inner[node] else loss
