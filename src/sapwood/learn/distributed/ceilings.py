"""The most that a cut inside a bucket could score, from the bucket's stats alone.

Such a cut adds some part of the bucket to the rows on its left. A split's score is convex in the left side's
stats, so over any polytope that holds all those parts it is greatest at a corner.
"""

import numpy as np

from sapwood._jit import inlined, subroutine
from sapwood.learn.criteria import NEGLIGIBLE, POISSON, SUMS, WEIGHT, Scoring, purity, term

CANCELLATION = 1e-12  # of a sum of squares: the most that rounding takes from the squared error found from it


@inlined
def _purity(scoring: Scoring, terms: float, weight: float, whole: float) -> float:
    return purity(scoring.criterion, terms, weight) if weight > NEGLIGIBLE * whole else 0.0


@subroutine
def class_ceiling(scoring: Scoring, left: np.ndarray, bucket: np.ndarray, total: np.ndarray) -> float:
    """The box of class weights has 2^classes corners. But any part of the bucket is an average, by its class
    shares, of parts of equally heavy buckets of one class each, and those are best left in one piece."""
    criterion, weight, whole = scoring.criterion, bucket[WEIGHT], total[WEIGHT]
    left_weight, right_weight = left[WEIGHT], max(whole - left[WEIGHT] - weight, 0.0)
    left_terms = right_terms = 0.0
    for k in range(SUMS, SUMS + scoring.n_sums):
        left_terms += term(criterion, left[k])
        right_terms += term(criterion, total[k] - left[k] - bucket[k])
    left_alone = _purity(scoring, left_terms, left_weight, whole)
    right_alone = _purity(scoring, right_terms, right_weight, whole)
    ceiling = 0.0 if weight > 0 else left_alone + right_alone
    for k in range(SUMS, SUMS + scoring.n_sums):
        if bucket[k] > 0:
            right = total[k] - left[k] - bucket[k]
            more_left = left_terms - term(criterion, left[k]) + term(criterion, left[k] + weight)
            more_right = right_terms - term(criterion, right) + term(criterion, right + weight)
            to_left = _purity(scoring, more_left, left_weight + weight, whole) + right_alone
            to_right = left_alone + _purity(scoring, more_right, right_weight + weight, whole)
            ceiling += bucket[k] / weight * max(to_left, to_right)
    return ceiling


@subroutine
def number_ceiling(scoring: Scoring, left: np.ndarray, bucket: np.ndarray, squares: float, total: np.ndarray) -> float:
    """By Cauchy and Schwarz, a part's sum is within ``reach`` of its weight times the bucket's mean. That
    makes a parallelogram. Where a corner of it is no possible side, nothing is ruled out."""
    criterion, whole = scoring.criterion, total[WEIGHT]
    error = max(squares - np.square(bucket[SUMS]) / bucket[WEIGHT], 0.0) + CANCELLATION * squares
    reach, ceiling = np.sqrt(bucket[WEIGHT]) * np.sqrt(error) / 2, -np.inf
    for corner in range(4):
        taken, sign = corner >> 1, 1 - 2 * (corner & 1)
        weight, summed = (left[WEIGHT] + taken * bucket[WEIGHT], left[SUMS] + taken * bucket[SUMS] + sign * reach)
        rest = total[SUMS] - summed
        if min(weight, whole - weight) <= NEGLIGIBLE * whole or (criterion == POISSON and min(summed, rest) < 0):
            return np.inf
        first = purity(criterion, term(criterion, summed), weight)
        ceiling = max(ceiling, first + purity(criterion, term(criterion, rest), whole - weight))
    return ceiling
