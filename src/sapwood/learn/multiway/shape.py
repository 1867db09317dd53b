"""From the nodes that rows reached to a tree with a branch for every level."""

import numpy as np

from sapwood.learn.criteria import ROWS, SUMS, WEIGHT
from sapwood.learn.depth_first.grow import Grown
from sapwood.learn.tally import Shape, Tally
from sapwood.tree.tables import Split, Splits, runs, starts
from sapwood.tree.tree import BLEND, STOP

# Columns of thousands of levels can make nearly all of a tree empty branches. A tree has none if they would
# number more than this, and so many more for each node that has rows. A level without a branch counts as
# missing.
EMPTY_BRANCHES = 100_000
EMPTY_PER_NODE = 4


def multiway_shape(grown: Grown, n_levels: np.ndarray, threshold: np.ndarray, blend: bool) -> tuple[Shape, Tally]:
    """The tree's questions and counts. ``threshold`` is per grown node, and NaN on a category.

    Gaps are blended, or else have the last branch of each split that saw some.
    """
    nodes, inner = grown.nodes, grown.n_children > 0
    own_branch = nodes["gaps"] & (not blend)
    n_listed = np.where(inner, n_levels[nodes["feature"]], 0)
    on_levels = n_listed > 0
    n_children = np.where(on_levels, n_listed + own_branch, grown.n_children)
    parent, key = np.repeat(np.arange(len(nodes)), grown.n_children), nodes["key"][1:]
    if n_children.sum() - len(parent) <= EMPTY_BRANCHES + EMPTY_PER_NODE * len(nodes):
        place = np.append(0, starts(n_children)[parent] + 1 + key)
        level = branch = runs(np.zeros(len(nodes), np.int64), n_listed).astype(np.int32)
    else:
        place, n_children = np.arange(len(nodes)), grown.n_children
        level = key[key < n_listed[parent]]
        n_listed = np.where(on_levels, n_children - own_branch, 0)
        branch = runs(np.zeros(len(nodes), np.int64), n_listed).astype(np.int32)

    def spread(values: np.ndarray, at_empty: float = 0) -> np.ndarray:
        placed = np.full((1 + n_children.sum(), *values.shape[1:]), at_empty, values.dtype)
        placed[place] = values
        return placed

    features = nodes["feature"][inner]
    flipped = np.zeros(len(features), np.bool_)
    splits = Splits(starts(spread(inner)), features, threshold[inner], flipped, starts(n_listed[inner]), level, branch)
    missing = np.where(inner & blend, BLEND, np.where(own_branch, n_children - 1, STOP)).astype(np.int32)
    shape = Shape(spread(n_children.astype(np.int32)), splits, spread(missing, STOP), spread(nodes["gaps"]))
    return shape, tally_of(spread(grown.stats))


def branch_per_level(feature: int, n_levels: int) -> Split:
    levels = list(range(n_levels))
    return Split(feature, levels=levels, branches=levels)


def tally_of(stats: np.ndarray) -> Tally:
    """A (nodes, stats) matrix of classes as a `Tally`."""
    return Tally(stats[:, ROWS].copy(), stats[:, WEIGHT].copy(), stats[:, SUMS:].copy(), np.empty(0))
