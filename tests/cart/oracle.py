"""CART done the slow, obvious way."""

from itertools import combinations

import numpy as np

from sapwood.tree.predict import apply, paths


def impurity(criterion, y, w):
    """The total impurity of some rows."""
    if criterion in ("gini", "entropy"):
        p = np.bincount(y, w) / w.sum()
        p = p[p > 0]
        return w.sum() * (1 - p @ p if criterion == "gini" else -p @ np.log2(p))
    mean = np.average(y, weights=w)
    if criterion == "squared_error":
        return w @ (y - mean) ** 2
    return w[y > 0] @ (y[y > 0] * np.log(y[y > 0] / mean)) if mean > 0 else np.inf


def candidates(x, categorical, learn):
    """Every division of one column, lowest threshold first: (first branch, rows scored)."""
    gap = np.isnan(x)
    values = np.unique(x[~gap])
    if categorical:
        subsets = (s for size in range(1, len(values) + 1) for s in combinations(values, size))
        firsts = (np.isin(x, subset) for subset in subsets)
    else:
        firsts = (x <= value for value in values)
    for first in firsts:
        yield first, np.ones_like(gap) if learn else ~gap
        if learn and gap.any():
            yield first | gap, np.ones_like(gap)


def gain(criterion, y, w, first, scored):
    parts = [impurity(criterion, y[rows], w[rows]) for rows in (scored, first & scored, ~first & scored)]
    return -np.inf if np.isinf(parts).any() else parts[0] - parts[1] - parts[2]


def best_split(criterion, X, y, w, n_levels, min_leaf=1, learn=True):
    """The gain, feature and first branch of the first best split, or None."""
    best = None
    for feature in range(X.shape[1]):
        for first, scored in candidates(X[:, feature], n_levels[feature], learn):
            if min((first & scored).sum(), (~first & scored).sum()) >= min_leaf:
                value = gain(criterion, y, w, first, scored)
                if value > (best[0] + 1e-9 if best else -np.inf):
                    best = value, feature, first
    return best


def members(tree, X):
    """A (nodes, rows) mask of the rows that pass through each node."""
    start, nodes = paths(tree, apply(tree, X))
    mask = np.zeros((tree.n_nodes, len(X)), bool)
    mask[nodes, np.repeat(np.arange(len(X)), np.diff(start))] = True
    return mask


def best_subtree(tree, alpha, node=0):
    """The least cost below a node, and the leaves of the smallest subtree that has it."""
    as_leaf = tree.risk[node] + alpha, [node]
    if tree.n_children[node] == 0:
        return as_leaf
    below = [best_subtree(tree, alpha, child) for child in tree.children(node)]
    cost = sum(cost for cost, _ in below)
    return (cost, [leaf for _, leaves in below for leaf in leaves]) if cost < as_leaf[0] - 1e-13 else as_leaf
