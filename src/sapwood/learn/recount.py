"""A tree's questions, with the counts and values of other rows."""

from dataclasses import replace

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.greedy.absolute_error import with_medians
from sapwood.learn.tally import Shape, assemble, tally
from sapwood.tree.reach import Arrivals, endings
from sapwood.tree.tree import BLEND, STOP, Tree


def recounted(
    tree: Tree, examples: Examples, start: Arrivals | None = None, draw_weight: np.ndarray | None = None
) -> Tree:
    """The tree whose nodes hold the plain rates, means or medians of these rows, which must be of known classes.

    What describes the questions is kept, and so is a cap on wild targets. What was estimated from the old rows is not:
    shrinkage, equations, quantiles, risks and alphas. A node that no row reaches answers as its parent does.

    Only the rows in ``start`` are counted, if it is given. ``draw_weight`` is, for each row, the weight of the
    independent draw that it belongs to; the nodes then get Kish's effective size.
    """
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    rows, nodes, part = endings(tree, examples.X, weight, start)
    y, weight, copies = examples.y[rows], weight[rows] * part, part
    if examples.copies is not None:
        copies = part * examples.copies[rows]
    examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs)
    missing_seen = _missing_seen(tree, examples.X, rows, nodes)

    def counted_on(y: np.ndarray) -> Tree:
        counted = tally(tree.n_children, nodes, y, weight, examples.n_classes, tree.criterion, copies)
        placed = np.bincount(tree.parent[1:], counted.weight[1:], tree.n_nodes) > 0
        missing = np.where((tree.missing == BLEND) & ~placed, STOP, tree.missing)
        return assemble(examples, Shape(tree.n_children, tree.splits, missing, missing_seen), counted, tree.criterion)

    fresh = counted_on(y)
    if tree.capped is not None:
        fresh = replace(counted_on(y.clip(*tree.capped)), mean=fresh.value[:, 0], capped=tree.capped)
    if tree.criterion == "absolute_error":
        fresh = _with_parents_values(with_medians(fresh, nodes, y, weight))
    if draw_weight is not None:
        typical = tally(tree.n_children, nodes, draw_weight[rows], weight, 0, "squared_error").sums[:, 0]
        fresh = replace(fresh, effective_rows=fresh.weight / np.where(typical > 0, typical, 1))
    kept = ("chosen_by", "statistic", "degrees_of_freedom", "log_p", "monotone", "round_to", "float32")
    return replace(fresh, **{name: getattr(tree, name) for name in kept})


def _with_parents_values(tree: Tree) -> Tree:
    """In the nodes that have no rows."""
    value = tree.value.copy()
    for node in np.flatnonzero(tree.weight == 0):
        value[node] = value[tree.parent[node]]
    return replace(tree, value=value)


def _missing_seen(tree: Tree, X: np.ndarray, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """Per node, whether one of its rows lacks the feature that it asks about. ``rows`` end at ``nodes``."""
    seen = np.zeros(tree.n_nodes, bool)
    for feature in np.unique(tree.feature[tree.feature >= 0]):
        visited = np.zeros(tree.n_nodes, bool)
        visited[nodes[np.isnan(X[:, feature])[rows]]] = True
        level = np.flatnonzero(visited)
        while len(level := np.unique(tree.parent[level[level > 0]])):
            visited[level] = True
        seen |= visited & (tree.feature == feature)
    return seen
