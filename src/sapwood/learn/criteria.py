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

GINI, ENTROPY, SQUARED_ERROR, POISSON = range(4)  # those for classes come first
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "squared_error": SQUARED_ERROR, "poisson": POISSON}
CLASS_CRITERIA = [name for name, code in CRITERIA.items() if code < SQUARED_ERROR]

ROWS, WEIGHT, SUMS = range(3)  # places in a stats vector

# The right side is the total less the left. Below this share of the total, that difference is rounding.
NEGLIGIBLE = 1e-14


class Judge(NamedTuple):
    """How the candidates at one node are scored, and which are allowed."""

    criterion: int
    n_sums: int
    min_rows: int  # on each side
    tolerance: float  # a candidate must beat the best by more than this
    direction: int = 0  # 1 if the second side's mean may not be the lower, -1 if it may not be the higher
    lower: float = -np.inf  # with a direction, bounds on both sides' means (for classes, the last class's share)
    upper: float = np.inf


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


@kernel
def purity_of(judge: Judge, stats: np.ndarray) -> float:
    """The purity of any one group of rows. Summed over branches, it scores a multiway split."""
    if stats[WEIGHT] <= 0:
        return 0.0
    terms = 0.0
    for k in range(SUMS, SUMS + judge.n_sums):
        terms += term(judge.criterion, stats[k])
    return purity(judge.criterion, terms, stats[WEIGHT])


@inlined
def score_of(judge: Judge, left: np.ndarray, total: np.ndarray) -> float:
    """The score of parting ``left`` from the rest of ``total``, or -inf if that is not allowed."""
    if min(left[ROWS], total[ROWS] - left[ROWS]) < judge.min_rows or left[WEIGHT] <= 0:
        return -np.inf
    if judge.direction:
        last = SUMS + judge.n_sums - 1
        first_mean = left[last] / left[WEIGHT]
        second_mean = (total[last] - left[last]) / (total[WEIGHT] - left[WEIGHT])
        if (second_mean - first_mean) * judge.direction < 0:
            return -np.inf
        if min(first_mean, second_mean) < judge.lower or max(first_mean, second_mean) > judge.upper:
            return -np.inf
    left_terms = right_terms = 0.0
    for k in range(SUMS, SUMS + judge.n_sums):
        left_terms += term(judge.criterion, left[k])
        right_terms += term(judge.criterion, total[k] - left[k])
    return score(judge.criterion, left_terms, right_terms, left[WEIGHT], total[WEIGHT])


@inlined
def clear(stats: np.ndarray, n_sums: int) -> None:
    for k in range(SUMS + n_sums):
        stats[k] = 0.0


@inlined
def add(stats: np.ndarray, other: np.ndarray, n_sums: int, sign: float) -> None:
    for k in range(SUMS + n_sums):
        stats[k] += sign * other[k]
