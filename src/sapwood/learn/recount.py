"""A tree's questions, with the counts and values of other rows."""

from dataclasses import replace

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.tally import Shape, Tally, assemble, tally
from sapwood.tree.reach import endings
from sapwood.tree.tree import BLEND, STOP, Tree


def recounted(tree: Tree, examples: Examples) -> Tree:
    """The tree whose nodes hold the plain rates or means of these rows, which must all be of known classes.

    What describes the questions is kept. What was estimated from the old rows is not: shrinkage, equations, quantiles,
    risks and alphas. A node that no row reaches answers as its parent does.
    """
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    rows, nodes, part = endings(tree, examples.X, weight)

    def count(weight: np.ndarray) -> Tally:
        return tally(tree.n_children, nodes, examples.y[rows], weight, examples.n_classes, tree.criterion)

    counted = count(weight[rows] * part)
    if tree.blends:
        counted = counted._replace(rows=count(part).weight)
    missing = np.where((tree.missing == BLEND) & (counted.weight == 0), STOP, tree.missing)
    shape = Shape(tree.n_children, tree.splits, missing, _missing_seen(tree, examples.X, rows, nodes))
    examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs)
    fresh = assemble(examples, shape, counted, tree.criterion)
    kept = ("chosen_by", "statistic", "degrees_of_freedom", "log_p", "monotone", "round_to", "float32")
    return replace(fresh, **{name: getattr(tree, name) for name in kept})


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
