"""Giving a split on a category a branch for every level, also those that none of its rows had."""

import numpy as np

from sapwood.learn.tally import Shape, Tally
from sapwood.tree.tables import runs, starts
from sapwood.tree.tree import STOP

# Columns of thousands of levels can make nearly all of a tree empty branches. A tree has none if they would
# number more than this, and so many more for each node that has rows. A level without a branch counts as missing.
EMPTY_BRANCHES = 100_000
EMPTY_PER_NODE = 4


def with_empty_branches(shape: Shape, counted: Tally, n_levels: np.ndarray) -> tuple[Shape, Tally]:
    """``shape`` has one split a node, with a branch for each listed level and then perhaps for missing values."""
    splits, inner = shape.splits, np.flatnonzero(shape.n_children)
    n_listed, n_wanted = np.diff(splits.level_start), n_levels[splits.feature]
    n_empty = n_wanted - n_listed
    if not 0 < n_empty.sum() <= EMPTY_BRANCHES + EMPTY_PER_NODE * len(shape.n_children):
        return shape, counted
    n_children, missing = shape.n_children.copy(), shape.missing.copy()
    n_children[inner] += n_empty
    missing[inner] += n_empty * (missing[inner] >= 0)
    # Each child's new branch: its level, or else as far from the last branch as before.
    first_child = starts(shape.n_children[inner])[:-1]
    branch = runs(n_empty, shape.n_children[inner])
    branch[runs(first_child, n_listed)] = splits.level
    place = np.append(0, 1 + np.repeat(starts(n_children[inner])[:-1], shape.n_children[inner]) + branch)

    def spread(values: np.ndarray, at_empty: float = 0) -> np.ndarray:
        placed = np.full((len(place) + n_empty.sum(), *values.shape[1:]), at_empty, values.dtype)
        placed[place] = values
        return placed

    n_children, level = spread(n_children), runs(np.zeros_like(n_wanted), n_wanted).astype(np.int32)
    splits = splits._replace(start=starts(n_children > 0), level_start=starts(n_wanted), level=level, branch=level)
    shape = Shape(n_children, splits, spread(missing, STOP), spread(shape.missing_seen))
    return shape, Tally(spread(counted.rows), spread(counted.weight), spread(counted.sums), counted.error)
