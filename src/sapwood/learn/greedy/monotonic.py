"""Keeping a tree's answers monotonic, whatever subtree of it is later chosen."""

from dataclasses import replace

import numpy as np

from sapwood._jit import kernel
from sapwood.tree.tree import Tree


def clip_to_constraints(tree: Tree, direction: np.ndarray) -> Tree:
    """Below a split on a constrained feature, no answer may cross the midpoint of the two children's."""
    mean = tree.value[:, -1].copy()
    _clip(tree.n_children, tree.first_child, direction[tree.feature], np.empty((tree.n_nodes, 2)), mean)
    if tree.counts is not None:
        return replace(tree, value=np.column_stack([1 - mean, mean])[:, -tree.value.shape[1] :])
    return replace(tree, value=mean[:, None], mean=tree.observed[:, 0])


@kernel
def _clip(
    n_children: np.ndarray, first_child: np.ndarray, direction: np.ndarray, bounds: np.ndarray, mean: np.ndarray
) -> None:
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    for node in range(len(mean)):
        first = first_child[node]
        for child in range(first, first + n_children[node]):
            bounds[child, 0], bounds[child, 1] = bounds[node, 0], bounds[node, 1]
            mean[child] = min(max(mean[child], bounds[node, 0]), bounds[node, 1])
        if n_children[node] and direction[node]:
            low, high = (first, first + 1) if direction[node] > 0 else (first + 1, first)
            bounds[low, 1] = bounds[high, 0] = middle = (mean[low] + mean[high]) / 2
            mean[low], mean[high] = min(mean[low], middle), max(mean[high], middle)
