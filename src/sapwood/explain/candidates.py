"""What a learner makes of each feature at one node."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.cart.grow import Settings, grow_cart
from sapwood.learn.criteria import CRITERIA, ROWS, SUMS, WEIGHT, Judge, purity_of
from sapwood.learn.judging import chance_gain
from sapwood.tree.tables import Split
from sapwood.tree.tree import split_weights

# Why a candidate cannot win.
SET_ASIDE = "it was set aside as an identifier"
PURE = "all rows have the same target"
ALL_MISSING = "it is missing in all rows"
CONSTANT = "all rows have the same value"
NOT_ALLOWED = "no split of it meets the limits on leaves"
TOO_FEW_ROWS = "too few rows would take its branches"
NO_GAIN = "it gains nothing"
BELOW_AVERAGE = "its gain is below the average"
MANY_LEVELS = "it has too many levels"
NOT_WORTH_A_THRESHOLD = "its gain does not pay for choosing a threshold"
LIKE_CHANCE = "so many levels would gain as much by chance"


class Candidate(NamedTuple):
    """A feature's best split by one learner's search, and the figure that the learner ranks it by."""

    split: Split | None
    score: float
    objection: str = ""


def cart_candidates(here: Examples, settings: Settings) -> list[Candidate]:
    """CART's candidates, scored by the impurity that they remove for each unit of the node's weight."""
    return [_cart_candidate(here, feature, settings) for feature in range(here.X.shape[1])]


def _cart_candidate(here: Examples, feature: int, settings: Settings) -> Candidate:
    whole = _weights(here).sum()
    alone = one_feature(here, feature, known_only=settings.surrogates)
    if not alone.n_rows or not whole:
        return Candidate(None, np.nan, NOT_ALLOWED)
    direction = None if settings.monotonic is None else settings.monotonic[feature : feature + 1]
    limits = {"min_samples_leaf": settings.min_samples_leaf, "monotonic": direction}
    stump = grow_cart(alone, Settings(settings.criterion, max_depth=1, **limits))  # type: ignore[arg-type]
    if stump.n_nodes == 1:
        return Candidate(None, np.nan, NOT_ALLOWED)
    split, x = stump.splits.unpack()[0][0]._replace(feature=feature), alone.X[:, 0]
    branch = np.where(np.isnan(x), stump.missing[0], branches_of(split, x))
    stats = branch_stats(alone, branch, settings.criterion)
    gain = gain_of(settings.criterion, stats)
    if settings.handicap_levels and split.levels:
        total = stats.sum(axis=0)
        impurity = stump.impurity[0] * total[WEIGHT]
        chance = chance_gain(_judge(settings.criterion, stats), total, impurity, len(np.unique(x)))
        if chance >= gain > 0:
            return Candidate(split, (gain - chance) / whole, LIKE_CHANCE)
        gain -= chance
    return Candidate(split, gain / whole)


def one_feature(examples: Examples, feature: int, known_only: bool) -> Examples:
    """A table of one column: of all the rows, or of those that have a value there."""
    schema = replace(examples.schema, columns=(examples.schema.columns[feature],))
    alone = replace(examples, schema=schema, X=np.ascontiguousarray(examples.X[:, [feature]]))
    return alone.take(np.flatnonzero(~np.isnan(alone.X[:, 0]))) if known_only else alone


def branches_of(split: Split, x: np.ndarray) -> np.ndarray:
    """The branch of each value that the split has an answer for."""
    if not split.levels:
        return (x > split.threshold).astype(np.int64)
    return np.take(split.branches, np.searchsorted(split.levels, x), mode="clip")


def branch_stats(examples: Examples, branch: np.ndarray, criterion: str) -> np.ndarray:
    """The stats of each branch, given each row's."""
    weight = _weights(examples)
    stats = np.zeros((branch.max() + 1, SUMS + (examples.n_classes or 1)))
    stats[:, ROWS], stats[:, WEIGHT] = np.bincount(branch), np.bincount(branch, weight)
    if examples.n_classes:
        np.add.at(stats, (branch, SUMS + examples.y), weight)
    else:
        centre = 0 if criterion == "poisson" else np.average(examples.y, weights=weight)
        stats[:, SUMS] = np.bincount(branch, weight * (examples.y - centre))
    return stats


def gain_of(criterion: str, stats: np.ndarray) -> float:
    """The total impurity that is removed by parting the rows into branches with these stats."""
    judge = _judge(criterion, stats)
    return max(sum(purity_of(judge, branch) for branch in stats) - purity_of(judge, stats.sum(axis=0)), 0.0)


def _judge(criterion: str, stats: np.ndarray) -> Judge:
    return Judge(CRITERIA[criterion], stats.shape[1] - SUMS, 1, 0.0)


def _weights(examples: Examples) -> np.ndarray:
    """What each row weighs when impurity is measured."""
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    if not examples.n_classes:
        return weight
    return weight * split_weights(examples.n_classes, examples.class_weight, examples.costs)[examples.y]
