"""Whether some groups of rows differ in the target, and what it costs to have chosen the groups.

A group is a row of *stats*: its rows, its weight, the sum of its squared weights, and then the weight of each class or
the weighted sums of the number and of its square. In a test it counts by Kish's effective size, (Σw)² / Σw², which
without weights is its number of rows.
"""

from functools import lru_cache
from math import comb, factorial, log
from typing import NamedTuple

import numpy as np

from sapwood._jit import kernel, subroutine
from sapwood.learn.chaid.tails import log_chi_squared_tail, log_f_tail

ROWS, WEIGHT, SQUARED_WEIGHT, SUMS = range(4)
ROUNDING = 1e-13  # a sum of squared deviations under this share of the plain sum of squares is 0
LEAST_EXPECTED = 2.0  # at Cochran's (1954) limit of 1, noise was still split a little too often
TINY = 1e-300


class Test(NamedTuple):
    """A chi-squared test, or an F test."""

    statistic: float
    freedom: float  # of an F test: between the groups
    freedom_within: float  # NaN in a chi-squared test
    log_p: float


@kernel
def compare_groups(stats: np.ndarray, n_classes: int) -> Test:
    """The test that suits the target, which is a number if there are no classes. Empty groups are left out."""
    return _chi_squared_test(stats, n_classes) if n_classes else _f_test(stats)


@subroutine
def _chi_squared_test(stats: np.ndarray, n_classes: int) -> Test:
    """Pearson's, with no continuity correction."""
    n_groups, size = 0, 0.0
    for g in range(len(stats)):
        n_groups, size = n_groups + (stats[g, WEIGHT] > 0), size + stats[g, WEIGHT] * _rows_per_weight(stats, g)
    n_present, statistic = 0, 0.0
    for k in range(SUMS, SUMS + n_classes):
        in_class = 0.0
        for g in range(len(stats)):
            in_class += stats[g, k] * _rows_per_weight(stats, g)
        n_present += in_class > 0
        for g in range(len(stats)):
            if in_class > 0 and stats[g, WEIGHT] > 0:
                expected = stats[g, WEIGHT] * (in_class / size)
                statistic += np.square(stats[g, k] - expected) / expected * _rows_per_weight(stats, g)
    freedom = np.float64((n_groups - 1) * (n_present - 1))
    return Test(statistic, freedom, np.nan, log_chi_squared_tail(statistic, freedom) if freedom > 0 else 0.0)


@subroutine
def _f_test(stats: np.ndarray) -> Test:
    """The one-way analysis of variance. Groups of one row each cannot be told apart, whatever their values."""
    n_groups, size, total, squares = 0, 0.0, 0.0, 0.0
    for g in range(len(stats)):
        scale = _rows_per_weight(stats, g)
        n_groups, size = n_groups + (stats[g, WEIGHT] > 0), size + stats[g, WEIGHT] * scale
        total, squares = total + stats[g, SUMS] * scale, squares + stats[g, SUMS + 1] * scale
    between = within = 0.0
    for g in range(len(stats)):
        if stats[g, WEIGHT] > 0:
            mean, scale = stats[g, SUMS] / stats[g, WEIGHT], _rows_per_weight(stats, g)
            between += np.square(mean - total / size) * stats[g, WEIGHT] * scale
            within += (stats[g, SUMS + 1] - mean * stats[g, SUMS]) * scale
    freedom, freedom_within = np.float64(n_groups - 1), size - n_groups
    if n_groups < 2 or freedom_within < 0.5 or between <= ROUNDING * ROUNDING * squares:
        return Test(0.0, freedom, max(freedom_within, 0.0), 0.0)
    if within <= ROUNDING * squares:
        statistic = np.inf if between > ROUNDING * squares else 0.0
    else:
        statistic = (between / freedom) / (within / freedom_within)
    return Test(statistic, freedom, freedom_within, log_f_tail(statistic, freedom, freedom_within))


@subroutine
def _rows_per_weight(stats: np.ndarray, g: int) -> float:
    return stats[g, WEIGHT] / stats[g, SQUARED_WEIGHT] if stats[g, WEIGHT] > 0 else 0.0


def log_p_allowing_for_skew(stats: np.ndarray, test: Test, skewness: np.ndarray) -> float:
    """The p of some groups, with less belief in those that a few rare rows could have carried so far.

    Both tests take each group's rate or mean to be normal. Where under `LEAST_EXPECTED` rows of a class are expected,
    or a number is as skewed as that, it has a long tail on one side. A deviation to that side is counted as a Poisson
    count's would be, by its likelihood ratio. ``skewness`` is that of one row, for each class or for the number.
    """
    size = stats[:, [WEIGHT]] * (stats[:, [WEIGHT]] / stats[:, [SQUARED_WEIGHT]])
    values = stats[:, SUMS:] / stats[:, [WEIGHT]]
    mean = (size * values).sum(axis=0) / size.sum()
    of_classes = np.isnan(test.freedom_within)
    variance = mean * (1 - mean) if of_classes else mean[1] - mean[0] ** 2
    deviation = (values - mean)[:, : len(skewness)] / np.sqrt(np.maximum(variance, TINY))
    term = size * np.square(deviation) * (1 - mean if of_classes else 1)  # its part of the statistic
    excess = np.where(size < LEAST_EXPECTED * np.square(skewness), skewness * deviation, 0)
    believed, skewed = np.ones_like(term), excess > 1e-3
    believed[skewed] = 2 * ((1 + excess[skewed]) * np.log1p(excess[skewed]) - excess[skewed]) / excess[skewed] ** 2
    statistic = test.statistic * float(np.average(believed, weights=term + TINY))
    if of_classes:
        return log_chi_squared_tail(statistic, test.freedom)
    return log_f_tail(statistic, test.freedom, test.freedom_within)


@lru_cache(1024)
def log_bonferroni(c: int, r: int, ordered: bool, floating: bool) -> float:
    """The logarithm of the number of ways to make ``r`` groups of ``c`` categories, a floating one included."""
    if floating:
        return log(comb(c - 2, r - 2) + r * comb(c - 2, r - 1))
    if ordered:
        return log(comb(c - 1, r - 1))
    return log(sum((-1) ** i * comb(r, i) * (r - i) ** c for i in range(r)) // factorial(r))  # Stirling's number
