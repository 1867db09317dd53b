"""Each column's best test at a node, and the choice among them.

ID3 follows Quinlan (1986) and C4.5 its release 8 (Quinlan 1993, 1996), with the tolerances of Weka's J48.
Stats are those of `criteria`, and the judge's criterion is entropy.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.criteria import WEIGHT, Judge, purity_of, x_log_x
from sapwood.tree.tables import Split

SMALL = 1e-6  # to C4.5, gains and counts that differ by no more than this are equal
NEARLY_AVERAGE = 1e-3  # a gain this far under the average still reaches it
SIDE_SHARE = 0.1  # each side of a cut needs this share of the weight per class...
SIDE_CAP = 25.0  # ...but never more than this, unless the least leaf is larger
MANY_LEVELS = 0.3  # a column with this many levels per row has a gain too easy to count in the average


class Verdict(IntEnum):
    """Whether a column's test can be chosen, or why not."""

    ELIGIBLE = 0
    ONE_VALUE = 1  # the rows all agree on it
    SMALL_BRANCHES = 2  # no two branches would be heavy enough
    COSTLY_CUT = 3  # no cut gains as much as it costs to say which one it is
    BELOW_AVERAGE = 4  # its gain is under the average of the valid tests
    NO_GAIN = 5
    MANY_LEVELS = 6  # it does not count in the average, and no valid test does


ELIGIBLE, ONE_VALUE, SMALL_BRANCHES, COSTLY_CUT, BELOW_AVERAGE = range(5)  # the verdicts that kernels give


class Test(NamedTuple):
    """A feature's candidate, for people to read."""

    split: Split | None
    score: float  # what the learner ranks it by
    verdict: Verdict


CANDIDATE = np.dtype(
    [
        ("verdict", np.int64),
        ("gain", np.float64),  # bits per unit of the node's weight, less the penalty
        ("penalty", np.float64),  # C4.5's price for choosing among many cuts
        ("split_information", np.float64),  # C4.5 only
        ("cut", np.int64),  # on an ordered column, how many of the node's entries take the first branch
    ]
)


@inlined
def branch_purity(judge: Judge, buckets: np.ndarray) -> float:
    """The summed purity of a branch for each of the (buckets, stats), which may be empty."""
    purity = 0.0
    for bucket in range(len(buckets)):
        purity += purity_of(judge, buckets[bucket])
    return purity


@kernel
def multiway_gain(judge: Judge, buckets: np.ndarray, total: np.ndarray) -> float:
    """What those branches gain, in bits times weight."""
    return branch_purity(judge, buckets) - purity_of(judge, total)


@kernel
def choose_by_gain(candidates: np.ndarray, tolerance: float, min_gain: float) -> int:
    """ID3's choice: the first feature of highest gain, or -1. A gain of 0 will do, since XOR begins so."""
    chosen, best = -1, -np.inf
    for feature in range(len(candidates)):
        if candidates[feature].verdict == ELIGIBLE and candidates[feature].gain > best + tolerance:
            chosen, best = feature, candidates[feature].gain
    return chosen if best + tolerance >= min_gain else -1


@kernel
def choose_by_ratio(candidates: np.ndarray, averaged: np.ndarray) -> int:
    """C4.5's choice: the first feature of highest gain ratio among those of at least average gain, or -1.

    Only the features marked ``averaged`` count in the average. Those that fall short of it get that verdict.
    """
    total, n_valid = 0.0, 0
    for feature in range(len(candidates)):
        if candidates[feature].verdict == ELIGIBLE and averaged[feature]:
            total, n_valid = total + candidates[feature].gain, n_valid + 1
    chosen, best = -1, 0.0
    for feature in range(len(candidates) if n_valid else 0):
        test = candidates[feature]
        if test.verdict != ELIGIBLE:
            continue
        if test.gain < total / n_valid - NEARLY_AVERAGE:
            test.verdict = BELOW_AVERAGE
        elif test.split_information > 0 and test.gain / test.split_information > best + SMALL:
            chosen, best = feature, test.gain / test.split_information
    return chosen


def averaged_features(n_levels: np.ndarray, n_rows: float) -> np.ndarray:
    """Which features count in C4.5's average gain: not those of many levels, unless all are such."""
    many = (n_levels > 0) & (n_levels > MANY_LEVELS * n_rows - SMALL)
    return many if many.all() else ~many


@inlined
def least_side(known_weight: float, n_classes: int, min_leaf: float) -> float:
    """The weight that C4.5 wants on each side of a cut."""
    side = SIDE_SHARE * known_weight / n_classes
    return min_leaf if side < min_leaf + SMALL else min(side, SIDE_CAP)


@inlined
def rate(test: Any, gain: float, branch_terms: float, gaps: np.ndarray, weight: float) -> None:
    """Record a valid C4.5 test. ``gain`` is on the known rows, in bits times weight, and ``branch_terms`` is
    the sum of ``w log w`` over the branches' known weights. The gaps count as one more branch."""
    information = x_log_x(weight) - branch_terms - x_log_x(gaps[WEIGHT])
    test.verdict = ELIGIBLE
    test.gain = gain / weight if abs(gain) * (1 - gaps[WEIGHT] / weight) >= SMALL else 0.0
    test.split_information = information / weight if information >= SMALL else 0.0
