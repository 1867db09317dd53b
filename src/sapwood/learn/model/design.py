"""A table as a model tree sees it: numbers only, and none missing (Wang and Witten 1997).

A missing value becomes the column's mean, or its commonest level. A category's levels are ranked by their mean target,
so it can be cut like a number. An equation's *terms* are the numeric columns themselves, and for every rank
but the lowest a *step*: 1 from that rank upwards, and 0 below it.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined
from sapwood.data.examples import Examples
from sapwood.learn.weights import as_counts
from sapwood.tree.schema import Kind
from sapwood.tree.tables import runs, starts

MOST_RANKS = 64  # more levels share ranks: an equation costs the square of its terms for every row
SAME_VALUE = 1e-13  # a mean this close to a value, for the column's size, is that value but for rounding
MEAN_DECIMALS = 10  # levels whose means agree so far, in units of the target's range, keep their own order


class Design(NamedTuple):
    X: np.ndarray  # (rows, features) in row order: values and ranks
    y: np.ndarray  # times `y_scale`
    weight: np.ndarray  # as counts; empty if all are 1
    y_scale: float  # a power of two that makes the target's range about 1
    weight_scale: float
    fill: np.ndarray  # per feature: the encoded value that stands in for a missing one
    scale: np.ndarray  # per feature: a power of two that brings it to about 1, so that its squares fit a float
    level_start: np.ndarray  # per feature and one more; a numeric feature has no levels
    rank: np.ndarray  # per level
    term_start: np.ndarray  # per feature and one more
    term_feature: np.ndarray  # per term
    term_rank: np.ndarray  # per term: where its step is; 0 for a number


@inlined
def term_value(design: Design, row: int, term: int) -> float:
    feature, rank = design.term_feature[term], design.term_rank[term]
    x = design.X[row, feature]
    return np.float64(x >= rank) if rank else x * design.scale[feature]


def design_of(examples: Examples) -> Design:
    X, columns = np.array(examples.X, order="C"), examples.schema.columns
    weight, weight_scale = as_counts(examples)
    counts = weight if len(weight) else np.ones(examples.n_rows)
    y_scale = float(_to_about_one(np.ptp(examples.y)))
    y, size = examples.y * y_scale, np.fmax(np.fmax.reduce(X), -np.fmin.reduce(X))
    if np.isinf(size).any():
        feature = int(np.isinf(size).argmax())
        row = int(np.isinf(X[:, feature]).argmax())
        raise ValueError(
            f"column {columns[feature].name!r} contains infinity, first at position "
            f"{row if examples.kept is None else examples.kept[row]}, and a linear equation cannot use that. "
            "Replace it by a missing value, or use CARTRegressor"
        )
    scale = _to_about_one(np.nan_to_num(size))
    fill = counts @ (X * scale) / counts.sum() / scale
    ranks = [np.empty(0, np.int64)] * len(columns)
    for feature, column in enumerate(columns):
        if not column.levels and not np.isnan(fill[feature]):
            continue
        x = X[:, feature]
        known = ~np.isnan(x)
        if not known.any():
            fill[feature] = 0.0
        elif column.levels:
            fill[feature] = np.bincount(x[known].astype(np.int64), counts[known]).argmax()
        else:
            fill[feature] = _mean(x[known] * scale[feature], counts[known]) / scale[feature]
        x[~known] = fill[feature]
        if column.levels:
            level = x.astype(np.int64)
            ranks[feature] = _ranks(level, y, counts, len(column.levels), column.kind is Kind.ORDERED)
            x[:] = ranks[feature][level]
    ranked = np.array([len(own) > 0 for own in ranks])
    n_terms = np.array([own.max() if len(own) else 1 for own in ranks])
    levels = starts(list(map(len, ranks))), np.concatenate(ranks)
    terms = starts(n_terms), np.repeat(np.arange(len(columns)), n_terms), runs(ranked * 1, n_terms)
    return Design(X, y, weight, y_scale, weight_scale, fill, scale, *levels, *terms)


def _to_about_one(size: np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, -np.clip(np.frexp(size)[1], -1000, 1000))


def _mean(values: np.ndarray, counts: np.ndarray) -> float:
    """Rounding must not open a cut between the filled cells and the values that equal their mean."""
    mean = np.average(values, weights=counts)
    nearest = values[np.abs(values - mean).argmin()]
    return nearest if abs(nearest - mean) <= SAME_VALUE else mean


def _ranks(level: np.ndarray, y: np.ndarray, counts: np.ndarray, n_levels: int, ordered: bool) -> np.ndarray:
    weight, order = np.bincount(level, counts, n_levels), np.arange(n_levels)
    if not ordered:
        means = np.bincount(level, counts * (y - y.min()), n_levels) / np.where(weight > 0, weight, 1)
        order = means.round(MEAN_DECIMALS).argsort(kind="stable")
    rank = np.empty(n_levels, np.int64)
    rank[order] = np.arange(n_levels)
    if n_levels > MOST_RANKS:  # runs of about equal weight
        middle = weight[order].cumsum() - weight[order] / 2
        rank[order] = np.unique(np.floor(middle / weight.sum() * MOST_RANKS), return_inverse=True)[1]
    return rank
