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

GINI, ENTROPY, SQUARED_ERROR, POISSON = range(4)
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "squared_error": SQUARED_ERROR, "poisson": POISSON}

ROWS, WEIGHT, SUMS = range(3)  # places in a stats vector

# The right side is the total less the left. Below this share of the total, that difference is rounding.
NEGLIGIBLE = 1e-14

NO_TABLE = np.empty(0)


class Judge(NamedTuple):
    """How the candidates at one node are scored, and which are allowed."""

    criterion: int
    n_sums: int
    min_rows: int  # on each side
    tolerance: float  # a candidate must beat the best by more than this
    table: np.ndarray = NO_TABLE  # `entropy_table`, if every weight is 1
    direction: int = 0  # 1 if the second side's mean may not be the lower, -1 if it may not be the higher
    lower: float = -np.inf  # bounds on both sides' means (for classes, the last class's share)
    upper: float = np.inf


def entropy_table(n_rows: int) -> np.ndarray:
    """``n log2 n`` for every count up to ``n_rows``."""
    counts = np.arange(n_rows + 1.0)
    counts[0] = 1
    return counts * np.log2(counts)


@inlined
def x_log_x(table: np.ndarray, x: float) -> float:
    if len(table):
        return table[np.uint64(np.int64(x))]
    return x * np.log2(x) if x > 0 else 0.0


@inlined
def term(criterion: int, table: np.ndarray, total: float) -> float:
    if criterion == ENTROPY:
        return x_log_x(table, total)
    if criterion == POISSON:
        return total
    return total * total


@inlined
def purity(criterion: int, table: np.ndarray, terms: float, weight: float) -> float:
    if criterion == ENTROPY:
        return terms - x_log_x(table, weight)
    if criterion == POISSON:
        return terms * np.log(terms / weight) if terms > 0 else 0.0
    if criterion == GINI:
        return min(terms / weight, weight)  # true of exact sums; it caps the rounding on a very light side
    return terms / weight


@inlined
def score(
    criterion: int,
    table: np.ndarray,
    left_terms: float,
    right_terms: float,
    left_weight: float,
    weight: float,
) -> float:
    """The summed purity of a split's two sides."""
    if criterion == POISSON and min(left_terms, right_terms) <= NEGLIGIBLE * (left_terms + right_terms):
        return -np.inf  # a leaf that predicts 0 has infinite deviance on any later count
    right_weight = max(weight - left_weight, NEGLIGIBLE * weight)
    return purity(criterion, table, left_terms, left_weight) + purity(
        criterion, table, right_terms, right_weight
    )


@kernel
def purity_of(judge: Judge, stats: np.ndarray) -> float:
    """The purity of any one group of rows. Summed over branches, it scores a multiway split."""
    if stats[WEIGHT] <= 0:
        return 0.0
    terms = 0.0
    for k in range(SUMS, SUMS + judge.n_sums):
        terms += term(judge.criterion, judge.table, stats[k])
    return purity(judge.criterion, judge.table, terms, stats[WEIGHT])


@inlined
def score_of(judge: Judge, left: np.ndarray, total: np.ndarray) -> float:
    """The score of parting ``left`` from the rest of ``total``, or -inf if that is not allowed."""
    if min(left[ROWS], total[ROWS] - left[ROWS]) < judge.min_rows or left[WEIGHT] <= 0:
        return -np.inf
    if judge.direction or judge.lower > -np.inf or judge.upper < np.inf:
        last = SUMS + judge.n_sums - 1
        first_mean = left[last] / left[WEIGHT]
        second_mean = (total[last] - left[last]) / (total[WEIGHT] - left[WEIGHT])
        if (second_mean - first_mean) * judge.direction < 0:
            return -np.inf
        if min(first_mean, second_mean) < judge.lower or max(first_mean, second_mean) > judge.upper:
            return -np.inf
    left_terms = right_terms = 0.0
    for k in range(SUMS, SUMS + judge.n_sums):
        left_terms += term(judge.criterion, judge.table, left[k])
        right_terms += term(judge.criterion, judge.table, total[k] - left[k])
    return score(judge.criterion, judge.table, left_terms, right_terms, left[WEIGHT], total[WEIGHT])


@inlined
def clear(stats: np.ndarray, n_sums: int) -> None:
    for k in range(SUMS + n_sums):
        stats[k] = 0.0


@inlined
def add(stats: np.ndarray, other: np.ndarray, n_sums: int, sign: float) -> None:
    for k in range(SUMS + n_sums):
        stats[k] += sign * other[k]
