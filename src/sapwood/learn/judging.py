"""How large a gain must be to count: beyond rounding, and beyond chance."""

import numpy as np

from sapwood._jit import kernel
from sapwood.learn.criteria import ENTROPY, GINI, POISSON, ROWS, SQUARED_ERROR, SUMS, WEIGHT, Judge, pure, purity_of

TIED = 1e-11  # gains within this share of the node's impurity are equal
ROUNDING = 1e-15  # and so are those within a few last digits of the sums that they were computed from

FREE_LEVELS = 8  # a category with this many levels has about as much luck as a continuous column


@kernel
def class_impurity_of(judge: Judge, total: np.ndarray, purity: float) -> float:
    """A node's total impurity: how far its purity falls short of that of the same weight in one class."""
    return pure(judge.criterion, total[WEIGHT]) - purity


@kernel
def tie_tolerance(judge: Judge, total: np.ndarray, purity: float, impurity: float, weighted: bool) -> float:
    """The `Judge.tolerance` of a node. It scales with the target and the weights, so they change no tie."""
    size = abs(purity)
    if judge.criterion != SQUARED_ERROR:  # whose sum is centred
        size += total[SUMS] if judge.criterion == POISSON else total[WEIGHT]
    exact_sums = judge.criterion == GINI and not weighted
    return TIED * impurity + ROUNDING * size * (2.0 if exact_sums else 16.0 + np.sqrt(total[ROWS]))


@kernel
def chance_gain(judge: Judge, total: np.ndarray, impurity: float, n_levels: int) -> float:
    """By how much a split on this many levels flatters itself.

    By chance alone, each level removes a row's worth of variance from the training rows, and adds as much to
    new ones (Mallows' Cp). Among many classes, a two-way split can use the variance in one direction only.
    """
    variance = impurity / total[WEIGHT]
    if judge.criterion == GINI:
        variance = min(variance, purity_of(judge, total) / total[WEIGHT])
    elif judge.criterion == ENTROPY:
        variance = min(variance, 1.0)
    return 2 * max(n_levels - FREE_LEVELS, 0) * variance * total[WEIGHT] / total[ROWS]
