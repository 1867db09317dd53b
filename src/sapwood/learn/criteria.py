"""How good a split is, from the statistics of its sides.

The *stats* of some rows are an additive vector: their number, their weight, and then their *sums*, which are
the weight of each class, or the one weighted sum of the target (for squared error, less a fixed centre).

Every criterion has a *purity*: minus the rows' total impurity, up to a part that no split can change. So

    gain = purity(left) + purity(right) - purity(both)

Purity depends on the sums only through one *term* each, added up. Moving a row across a cut changes one term
on each side, so a scan costs the same for any number of classes.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.logarithm import LN_2, log2

GINI, ENTROPY, SQUARED_ERROR, POISSON, ABSOLUTE_ERROR = range(5)  # those for classes come first
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "squared_error": SQUARED_ERROR, "poisson": POISSON}
CRITERIA["absolute_error"] = ABSOLUTE_ERROR  # no function of sums: see `greedy.absolute_error`
CLASS_CRITERIA = [name for name, code in CRITERIA.items() if code < SQUARED_ERROR]

ROWS, WEIGHT, SUMS = range(3)  # places in a stats vector

# The right side is the total less the left. Below this share of the total, that difference is rounding.
NEGLIGIBLE = 1e-14
SCREEN_MARGIN = 1e-10  # of the weight: far more than rounding can move a score
TIED = 1e-11  # gains within this share of the node's impurity are equal
ROUNDING = 1e-15  # and so are those within a few last digits of the sums that they were computed from


class Scoring(NamedTuple):
    """How the candidates at one node are scored, and which are allowed."""

    criterion: int
    n_sums: int
    min_rows: int  # on each side
    tolerance: float  # a candidate must beat the best by more than this
    direction: int = 0  # 1 if the second side's mean may not be the lower, -1 if it may not be the higher
    lower: float = -np.inf  # with a direction, bounds on both sides' means (for classes, the last class's share)
    upper: float = np.inf
    min_weight: float = -np.inf  # on each side


@inlined
def x_log_x(x: float) -> float:
    return x * log2(x) if x > 0 else 0.0


@inlined
def term(criterion: int, total: float) -> float:
    if criterion == ENTROPY:
        return x_log_x(total)
    if criterion == POISSON:
        return total
    return total * total


@inlined
def purity(criterion: int, terms: float, weight: float) -> float:
    if criterion == ENTROPY:
        return terms - x_log_x(weight)
    if criterion == POISSON:
        return terms * log2(terms / weight) * LN_2 if terms > 0 else 0.0
    return terms / weight


@inlined
def pure(criterion: int, weight: float) -> float:
    """The purity of this much weight in one class."""
    return purity(criterion, term(criterion, weight), weight)


@inlined
def score(criterion: int, left_terms: float, right_terms: float, left_weight: float, weight: float) -> float:
    """The summed purity of a split's two sides."""
    if criterion == POISSON and min(left_terms, right_terms) <= NEGLIGIBLE * (left_terms + right_terms):
        return -np.inf  # a leaf that predicts 0 has infinite deviance on any later count
    right_weight = max(weight - left_weight, NEGLIGIBLE * weight)
    if criterion == GINI:
        right_terms = min(right_terms, right_weight * right_weight)  # true of exact sums; caps a light side's rounding
    if (criterion == GINI) | (criterion == SQUARED_ERROR):  # the same as below, with one division
        return (left_terms * right_weight + right_terms * left_weight) / (left_weight * right_weight)
    return purity(criterion, left_terms, left_weight) + purity(criterion, right_terms, right_weight)


@inlined
def score_of_last(
    criterion: int, of_classes: bool, last: float, weight: float, totals: tuple[float, float, float]
) -> float:
    """`score`, for regression or two classes, from the left side's last sum and weight.

    ``totals`` are the first sum, the last sum and the weight of both sides.
    """
    on_left, on_right = term(criterion, last), term(criterion, totals[1] - last)
    if of_classes:
        on_left += term(criterion, weight - last)
        on_right += term(criterion, totals[0] - (weight - last))
    return score(criterion, on_left, on_right, weight, totals[2])


@inlined
def gini_floor(totals: tuple[float, float, float], entropy_gain: float) -> float:
    """A Gini score that any cut of two classes must reach if it is to gain this much by entropy.

    The gain in nats is at most Pearson's chi-squared, which is the Gini gain over the node's Gini impurity.
    """
    first, last, weight = totals
    impurity = 2 * (first / weight) * (last / weight)
    return weight * (1 - impurity - SCREEN_MARGIN) + LN_2 * entropy_gain * impurity if impurity > 0 else -np.inf


@kernel
def purity_of(scoring: Scoring, stats: np.ndarray) -> float:
    """The purity of any one group of rows."""
    if stats[WEIGHT] <= 0:
        return 0.0
    terms = 0.0
    for k in range(SUMS, SUMS + scoring.n_sums):
        terms += term(scoring.criterion, stats[k])
    return purity(scoring.criterion, terms, stats[WEIGHT])


@kernel
def purity_of_branches(scoring: Scoring, buckets: np.ndarray) -> float:
    """The score of a split with a branch for each of the (buckets, stats)."""
    score = 0.0
    for bucket in range(len(buckets)):
        score += purity_of(scoring, buckets[bucket])
    return score


@kernel
def class_impurity_of(scoring: Scoring, total: np.ndarray, purity: float) -> float:
    """A node's total impurity: how far its purity falls short of that of the same weight in one class."""
    return pure(scoring.criterion, total[WEIGHT]) - purity


@kernel
def tie_tolerance(scoring: Scoring, total: np.ndarray, purity: float, impurity: float, weighted: bool) -> float:
    """The `Scoring.tolerance` of a node. It scales with the target and the weights, so they change no tie."""
    size = abs(purity)
    if scoring.criterion != SQUARED_ERROR:  # whose sum is centred
        size += total[SUMS] if scoring.criterion == POISSON else total[WEIGHT]
    exact_sums = scoring.criterion == GINI and not weighted
    return TIED * impurity + ROUNDING * size * (2.0 if exact_sums else 16.0 + np.sqrt(total[ROWS]))


@inlined
def breaks_constraint(scoring: Scoring, left_sum: float, left_weight: float, total: np.ndarray) -> bool:
    """Do the means of a split's sides go against a monotonic constraint? ``left_sum`` is the last of its sums."""
    first = left_sum / left_weight
    second = (total[SUMS + scoring.n_sums - 1] - left_sum) / (total[WEIGHT] - left_weight)
    outside = min(first, second) < scoring.lower or max(first, second) > scoring.upper
    return outside or (second - first) * scoring.direction < 0


@inlined
def score_of(scoring: Scoring, left: np.ndarray, total: np.ndarray) -> float:
    """The score of parting ``left`` from the rest of ``total``, or -inf if that is not allowed."""
    if min(left[ROWS], total[ROWS] - left[ROWS]) < scoring.min_rows or left[WEIGHT] <= 0:
        return -np.inf
    if min(left[WEIGHT], total[WEIGHT] - left[WEIGHT]) < scoring.min_weight:
        return -np.inf
    if scoring.direction and breaks_constraint(scoring, left[SUMS + scoring.n_sums - 1], left[WEIGHT], total):
        return -np.inf
    left_terms = right_terms = 0.0
    for k in range(SUMS, SUMS + scoring.n_sums):
        left_terms += term(scoring.criterion, left[k])
        right_terms += term(scoring.criterion, total[k] - left[k])
    return score(scoring.criterion, left_terms, right_terms, left[WEIGHT], total[WEIGHT])


# The operations on stats are written out for the first four numbers, which are all that most nodes have.


@inlined
def clear(stats: np.ndarray, n_sums: int) -> None:
    stats[ROWS] = stats[WEIGHT] = stats[SUMS] = stats[SUMS + (n_sums > 1)] = 0.0
    for k in range(SUMS + 2, SUMS + n_sums):
        stats[k] = 0.0


@inlined
def copy(stats: np.ndarray, other: np.ndarray, n_sums: int) -> None:
    stats[ROWS], stats[WEIGHT], stats[SUMS] = other[ROWS], other[WEIGHT], other[SUMS]
    stats[SUMS + (n_sums > 1)] = other[SUMS + (n_sums > 1)]
    for k in range(SUMS + 2, SUMS + n_sums):
        stats[k] = other[k]


@inlined
def subtract(rest: np.ndarray, part: np.ndarray, n_sums: int) -> None:
    """Take ``part`` from ``rest``. Rounding makes no weight negative."""
    rest[ROWS], rest[WEIGHT] = rest[ROWS] - part[ROWS], max(rest[WEIGHT] - part[WEIGHT], 0.0)
    if n_sums == 1:
        rest[SUMS] -= part[SUMS]
        return
    rest[SUMS], rest[SUMS + 1] = max(rest[SUMS] - part[SUMS], 0.0), max(rest[SUMS + 1] - part[SUMS + 1], 0.0)
    for k in range(SUMS + 2, SUMS + n_sums):
        rest[k] = max(rest[k] - part[k], 0.0)


@inlined
def add(stats: np.ndarray, other: np.ndarray, n_sums: int, sign: float) -> None:
    for k in range(SUMS + n_sums):
        stats[k] += sign * other[k]
