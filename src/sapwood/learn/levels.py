"""The guard against categories of many levels, which fit the training rows well by chance alone.

By chance, each level removes a row's worth of variance from the training rows, and adds as much to new ones
(Mallows' Cp). So a split on many levels is charged twice that variance for each.
"""

from dataclasses import replace

import numpy as np

from sapwood._jit import kernel
from sapwood.data.examples import Examples
from sapwood.data.sampling import sampling_of
from sapwood.learn.criteria import ENTROPY, GINI, ROWS, SUMS, WEIGHT, Scoring, purity_of

FREE_LEVELS = 8  # a category with this many levels has about as much luck as a continuous column
MANY_LEVELS = 32  # the textbook learners are left as they are on columns of up to this many
LARGE_LEVEL = 500  # rows, on average: chance gains next to nothing on such levels, so copies are not looked for


@kernel
def chance_gain(scoring: Scoring, total: np.ndarray, impurity: float, n_levels: int) -> float:
    """The charge on a two-way split of so many levels. Among many classes, it can use one direction's variance only."""
    variance = impurity / total[WEIGHT]
    if scoring.criterion == GINI:
        variance = min(variance, purity_of(scoring, total) / total[WEIGHT])
    elif scoring.criterion == ENTROPY:
        variance = min(variance, 1.0)
    return 2 * max(n_levels - FREE_LEVELS, 0) * variance * total[WEIGHT] / total[ROWS]


@kernel
def beyond_chance(buckets: np.ndarray, n_sums: int, total: np.ndarray, n_rows: float, variance: float) -> float:
    """The share of the gain of a branch for each bucket that is left after the charge; at most 0 if none is.

    The share is worked out on squared errors, for classes on Gini impurity, where chance has a known size whatever the
    levels' sizes. ``variance`` is that of a numeric target.
    """
    explained = whole = 0.0
    for k in range(SUMS, SUMS + n_sums):
        whole += total[k] * total[k] / total[WEIGHT]
        for bucket in range(len(buckets)):
            explained += np.square(buckets[bucket, k]) / buckets[bucket, WEIGHT] if buckets[bucket, WEIGHT] > 0 else 0.0
    if n_sums > 1:
        variance = 1 - whole / total[WEIGHT]
    charge = 2 * (len(buckets) - 1) * variance * total[WEIGHT] / n_rows
    return 1 - charge / (explained - whole) if explained > whole else 0.0


def rows_per_draw(examples: Examples) -> float:
    """How many rows tell as much about a level as one independent row does: more than 1 if rows have copies."""
    most_levels = examples.schema.n_levels.max()
    if most_levels <= MANY_LEVELS or examples.copies is not None or examples.n_rows > LARGE_LEVEL * most_levels:
        return 1.0
    draw = sampling_of(replace(examples, weight=None)).draw
    return 1.0 if draw is None else float(np.bincount(draw)[draw].mean())


def without_chance_columns(examples: Examples, find_copies: bool = False) -> Examples:
    """The examples with each category of many levels made constant, unless it gains more than chance would.

    This is the guard for learners that order a column's levels once, on the whole table. With ``find_copies``, neither
    the copies of a row nor weights that are not counts are evidence for a level.
    """
    many = np.flatnonzero(examples.schema.n_levels > MANY_LEVELS).tolist()
    n_rows = sampling_of(examples).without_copies().effective_size if many and find_copies else examples.n_copies
    useless = [feature for feature in many if _share_beyond_chance(examples, feature, n_rows) <= 0]
    if not useless:
        return examples
    X = examples.X.copy(order="K")
    X[:, useless] = 0
    return replace(examples, X=X)


def _share_beyond_chance(examples: Examples, feature: int, n_rows: float) -> float:
    level = np.unique(examples.X[:, feature], return_inverse=True)[1]
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight / examples.weight.max()
    y, variance = examples.y, 0.0
    if not examples.n_classes:
        y = (y - np.average(y, weights=weight)) / (np.ptp(y) or 1.0)
        variance = float(np.average(y * y, weights=weight))
    sums = examples.schema.target.sums(level, int(level.max()) + 1, y, weight)
    buckets = np.column_stack([np.bincount(level, examples.copies), np.bincount(level, weight), sums])
    return beyond_chance(buckets, sums.shape[1], buckets.sum(axis=0), float(n_rows), variance)
