"""The best tree by trying every tree: slow, and too plain to be wrong."""

from functools import cache
from itertools import combinations

import numpy as np


def all_splits(X, categorical):
    """Every set of rows that one question can send one way."""
    for feature, x in enumerate(X.T):
        gaps, values = np.isnan(x), np.unique(x[~np.isnan(x)])
        if feature in categorical:
            sides = [np.isin(x, subset) for n in range(len(values) + 1) for subset in combinations(values, n)]
        else:
            sides = [x <= value for value in values]
        for side in sides:
            yield frozenset(np.flatnonzero(side).tolist())
            yield frozenset(np.flatnonzero(side | gaps).tolist())


def best_tree(X, leaf_loss, depth, leaves=None, min_rows=1, categorical=()):
    """The least loss, and the fewest leaves that reach it. `leaf_loss` takes a list of rows."""
    splits = set(all_splits(X, categorical))

    @cache
    def loss_by_leaves(rows, depth):
        best = {1: leaf_loss(sorted(rows))}
        for left in {rows & side for side in splits} if depth else ():
            if min(len(left), len(rows) - len(left)) >= min_rows:
                for a, left_loss in loss_by_leaves(left, depth - 1).items():
                    for b, right_loss in loss_by_leaves(rows - left, depth - 1).items():
                        best[a + b] = min(best.get(a + b, np.inf), left_loss + right_loss)
        return best

    by_leaves = loss_by_leaves(frozenset(range(len(X))), depth)
    allowed = {size: loss for size, loss in by_leaves.items() if size <= (leaves or size)}
    least = min(allowed.values())
    return least, min(size for size, loss in allowed.items() if loss <= least + 1e-11)
