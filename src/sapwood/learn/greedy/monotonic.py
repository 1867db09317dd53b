"""Keeping a tree's answers monotonic, whatever subtree of it is later chosen."""

from dataclasses import replace

import numpy as np

from sapwood._jit import kernel
from sapwood.tree.tables import owners
from sapwood.tree.tree import Tree


def clip_to_constraints(tree: Tree, direction: np.ndarray) -> Tree:
    """Below a split on a constrained feature, no answer may cross the midpoint of two neighbouring bands'."""
    # The learner also keeps in order the two sides of a split that only parts missing values from the rest.
    bands = direction[tree.feature] * np.where((tree.threshold == np.inf) & tree.by_learner, 2, count_bands(tree))
    mean = tree.value[:, -1].copy()
    _clip(tree.n_children, tree.first_child, bands, tree.weight, np.empty((tree.n_nodes, 2)), mean)
    if tree.counts is not None:
        return replace(tree, value=np.column_stack([1 - mean, mean])[:, -tree.value.shape[1] :])
    return replace(tree, value=mean[:, None], mean=tree.observed[:, 0])


def count_bands(tree: Tree) -> np.ndarray:
    """Per node, how many of its first branches are ranges of an ordered column."""
    later_cuts = np.bincount(owners(tree.splits.start)[tree.splits.later_cut_split], minlength=tree.n_nodes)
    return np.where(tree.threshold < np.inf, 2 + later_cuts, 0)


@kernel
def _clip(
    n_children: np.ndarray,
    first_child: np.ndarray,
    bands: np.ndarray,
    weight: np.ndarray,
    bounds: np.ndarray,
    mean: np.ndarray,
) -> None:
    """``bands`` counts the branches that must be in order, and is negative if their answers must fall."""
    bounds[0, 0], bounds[0, 1] = -np.inf, np.inf
    for node in range(len(mean)):
        first, n_bands = first_child[node], abs(bands[node])
        for child in range(first, first + n_children[node]):
            bounds[child, 0], bounds[child, 1] = bounds[node, 0], bounds[node, 1]
            mean[child] = min(max(mean[child], bounds[node, 0]), bounds[node, 1])
        lowest, step = (first, 1) if bands[node] > 0 else (first + n_bands - 1, -1)
        stop = lowest + step * n_bands
        for child in range(lowest + step, stop, step):  # a band without rows follows its neighbour
            mean[child] = mean[child] if weight[child] > 0 else mean[child - step]
        for child in range(stop - 2 * step, lowest - step, -step):
            mean[child] = mean[child] if weight[child] > 0 else mean[child + step]
        for child in range(lowest + step, stop, step):
            middle = max((mean[child - step] + mean[child]) / 2, bounds[child - step, 0])
            bounds[child - step, 1] = bounds[child, 0] = middle
        for child in range(lowest, stop, step):
            mean[child] = min(max(mean[child], bounds[child, 0]), bounds[child, 1])
