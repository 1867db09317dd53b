"""From the design's terms and ranks back to the user's columns, units and levels."""

from typing import NamedTuple

import numpy as np

from sapwood.learn.model.design import Design
from sapwood.learn.model.node_models import Models
from sapwood.tree.schema import Schema
from sapwood.tree.tables import Equations, Splits, runs, starts
from sapwood.tree.tree import Tree

MOST_LISTED = 100_000_000  # levels that a tree's splits, or its equations, may name in all


class Reach(NamedTuple):
    """Per node and feature, the lowest and highest rank that its path allows. Other levels need no
    mention."""

    low: np.ndarray
    high: np.ndarray


def generations(tree: Tree) -> list[slice]:
    """The nodes of each depth below the root."""
    start = starts(np.bincount(tree.depth)).tolist()
    return list(map(slice, start[1:-1], start[2:]))


def reach_of(draft: Tree, design: Design) -> Reach:
    """``draft`` cuts the design's table, and a category just above a rank."""
    reach = Reach(*np.zeros((2, draft.n_nodes, design.X.shape[1]), np.int8))
    reach.high[:] = np.diff(design.term_start)
    for nodes in generations(draft) if len(design.rank) else ():
        parent = draft.parent[nodes]
        reach.low[nodes], reach.high[nodes] = reach.low[parent], reach.high[parent]
        # Two branches a node, numbered breadth first: first branches are odd.
        first = np.arange(nodes.start, nodes.stop, 2)
        first = first[np.diff(design.level_start)[draft.feature[parent[::2]]] > 0]
        feature, rank = draft.feature[draft.parent[first]], np.floor(draft.threshold[draft.parent[first]])
        reach.high[first, feature], reach.low[first + 1, feature] = rank, rank + 1
    return reach


def users_splits(draft: Tree, design: Design, reach: Reach) -> tuple[Splits, np.ndarray]:
    """The draft's splits as questions about the encoded table, and the branch that each node's missing values take."""
    inner = np.flatnonzero(draft.n_children)
    feature, cut = draft.feature[inner], draft.threshold[inner]
    ranked, unordered = np.diff(design.level_start)[feature] > 0, draft.schema.n_levels[feature] > 0
    low, high = reach.low[inner, feature], reach.high[inner, feature]
    level_start, level = _levels(design, draft.schema, feature, low, np.where(unordered, high + 1, low))
    owner = np.repeat(np.arange(len(inner)), np.diff(level_start))
    branch = design.rank[design.level_start[feature[owner]] + level] > cut[owner]
    fill, threshold, ranked_feature = design.fill[feature], cut.copy(), feature[ranked]
    fill[ranked] = design.rank[design.level_start[ranked_feature] + fill[ranked].astype(np.int64)]
    threshold[ranked] = _count_below(design, ranked_feature, np.floor(cut[ranked]).astype(np.int64) + 1) - 0.5
    threshold[unordered] = np.nan
    missing = np.array(draft.missing)
    missing[inner] = fill > cut
    splits = draft.splits._replace(
        threshold=threshold, level_start=level_start, level=level, branch=branch.astype(np.int32)
    )
    return splits, missing


def dense(models: Models, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms that these nodes use, and for each node their coefficients and then the intercept."""
    lengths = np.diff(models.start)[nodes]
    places, owner = runs(models.start[nodes], lengths), np.repeat(np.arange(len(nodes)), lengths)
    used = models.coefficient[places] != 0
    terms, column = np.unique(models.term[places[used]], return_inverse=True)
    matrix = np.zeros((len(nodes), len(terms) + 1))
    matrix[owner[used], column], matrix[:, -1] = models.coefficient[places[used]], models.intercept[nodes]
    return terms, matrix


def users_equations(terms: np.ndarray, matrix: np.ndarray, design: Design, schema: Schema, reach: Reach) -> Equations:
    """What `dense` gave, in the user's units. A category's steps are added up, so each level is in one
    term."""
    feature, rank = design.term_feature[terms], design.term_rank[terms]
    slopes, intercept = matrix[:, :-1] / design.y_scale, matrix[:, -1] / design.y_scale
    slopes[:, rank == 0] *= design.scale[feature[rank == 0]]
    used = slopes != 0
    for own in np.unique(feature[rank > 0]).tolist():
        steps = slice(*feature.searchsorted([own, own + 1]))
        always = rank[steps] <= reach.low[:, [own]]
        intercept += (slopes[:, steps] * always).sum(axis=1)
        used[:, steps] &= ~always & (rank[steps] <= reach.high[:, [own]])
        slopes[:, steps] = (slopes[:, steps] * used[:, steps]).cumsum(axis=1)
    node, column = np.nonzero(used)
    feature, rank = feature[column], rank[column]
    beyond = np.where(rank > 0, reach.high[node, feature] + 1, 0)
    followed = np.flatnonzero((node[:-1] == node[1:]) & (feature[:-1] == feature[1:]))
    beyond[followed] = rank[followed + 1]
    levels = _levels(design, schema, feature, rank, beyond)
    start = starts(used.sum(axis=1))
    return Equations(design.fill, intercept, start, feature.astype(np.int32), slopes[used], *levels)


def _level_keys(design: Design) -> np.ndarray:
    """Per level, a number that sorts by feature and then by rank."""
    return np.repeat(np.arange(len(design.fill)), np.diff(design.level_start)) << 32 | design.rank


def _count_below(design: Design, feature: np.ndarray, rank: np.ndarray) -> np.ndarray:
    """How many of each feature's levels have a lower rank."""
    wanted = feature.astype(np.int64) << 32 | rank
    return np.sort(_level_keys(design)).searchsorted(wanted) - design.level_start[feature]


def _levels(
    design: Design, schema: Schema, feature: np.ndarray, low: np.ndarray, beyond: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Per feature given, its levels of ranks ``low:beyond``, ascending: the starts, and the levels."""
    skipped = _count_below(design, feature, low)
    lengths = _count_below(design, feature, beyond) - skipped
    if lengths.sum() > MOST_LISTED:
        column = schema.columns[np.bincount(feature, lengths).argmax()]
        raise ValueError(
            f"column {column.name!r} has {len(column.levels):,} levels, and this tree would name levels "
            f"{lengths.sum():,} times; the limit is {MOST_LISTED:,}. Lower max_depth, or merge levels"
        )
    by_rank = runs(np.zeros(len(design.fill), np.int64), np.diff(design.level_start))
    by_rank = by_rank[_level_keys(design).argsort()]
    keys = by_rank[runs(design.level_start[feature] + skipped, lengths)]
    keys |= np.repeat(np.arange(len(feature)) << 32, lengths)
    keys.sort()
    return starts(lengths), keys.astype(np.int32)
