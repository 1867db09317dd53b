"""What a tree costs: its training loss, and a tiny price for each leaf, so that of equals the smaller wins.

Each row's loss is at least 0. More rows therefore never cost less, and every bound rests on that.
"""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.data.examples import Examples
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT
from sapwood.learn.scan import Instances, weight_at
from sapwood.learn.sorting import POSITION, position_of
from sapwood.tree.ties import TIE

SQUARES = SUMS + 1  # in regression's stats: the weighted sum of the squared target
LEAF_PRICE = 4  # in tolerances: enough that rounding never outweighs a leaf
# Of the scale: how far two sums of the same terms can differ, and how much more for each inexact term.
# No wider, or one wild target would make all else look like a tie.
ROUNDING = 1e-14
ROUNDING_PER_ROW = 5e-16
LARGEST_COUNT = 2**31 - 1


class Objective(NamedTuple):
    """The target in the form that the kernels read.

    A row of a class loses its weight, less the share of it that is *credited* to the predicted class. So a
    class's sum is the credit for predicting it, and a leaf loses its weight less its largest sum.
    """

    instances: Instances  # by row; the weights are never empty
    credit: np.ndarray  # (actual, predicted) shares; empty if only the right class earns any
    n_classes: int  # 0 for regression
    counted: bool  # whether all sums are whole numbers that fit 32 bits
    min_rows: int  # in a leaf
    scale: float  # the total weight, or the total squared error
    tolerance: float  # costs this close are equal
    price: float  # of a leaf

    @property
    def n_stats(self) -> int:
        return SUMS + (self.n_classes or 2)

    def n_rows(self, entries: np.ndarray) -> float:
        """The rows of some entries, with their copies."""
        copies = self.instances.copies
        return float(copies[entries & POSITION].sum()) if len(copies) else len(entries)

    def allows(self, column: np.ndarray, place: int) -> bool:
        """Does a cut after so many of a column's entries leave enough rows on each side?"""
        return min(self.n_rows(column[:place]), self.n_rows(column[place:])) >= self.min_rows

    @property
    def min_entries(self) -> int:
        """So many entries are needed for a leaf, and if rows have no copies they are enough."""
        return 1 if len(self.instances.copies) else self.min_rows


def objective_of(examples: Examples, min_rows: int) -> Objective:
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    credit, copies = np.empty((0, 0)), np.empty(0) if examples.copies is None else examples.copies.astype(np.float64)
    if examples.n_classes:
        at_stake, credit = _stakes(examples)
        weight, counted = _rescaled(weight / weight.max() * at_stake[examples.y])
        instances, scale = Instances(examples.y.astype(np.uint16), np.empty(0), weight, copies), weight.sum()
    else:
        weight, counted = _rescaled(weight)[0], False
        y = examples.y - np.average(examples.y, weights=weight)
        y /= np.abs(y).max() or 1.0
        instances, scale = Instances(np.empty(0, np.uint16), weight * y, weight, copies), (weight * y * y).sum()
    scale, counted = float(scale or 1.0), counted and not credit.size
    tolerance = scale * min(ROUNDING + (0 if counted else ROUNDING_PER_ROW * examples.n_rows), TIE)
    price = LEAF_PRICE * tolerance
    return Objective(instances, credit, examples.n_classes, counted, min_rows, scale, tolerance, price)


def _stakes(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """What a row of each class can lose, and `Objective.credit`."""
    at_stake = np.ones(examples.n_classes) if examples.class_weight is None else examples.class_weight
    if examples.costs is None:
        return at_stake, np.empty((0, 0))
    avoidable = examples.costs - examples.costs.min(axis=1, keepdims=True)
    worst = avoidable.max(axis=1, keepdims=True)
    credit = 1 - np.divide(avoidable, worst, out=1 - np.eye(len(worst)), where=worst > 0)
    return at_stake * worst[:, 0], np.empty((0, 0)) if (credit == np.eye(len(worst))).all() else credit


def _rescaled(weight: np.ndarray) -> tuple[np.ndarray, bool]:
    """Weights in proportion to these: counts if they are multiples of the lightest, otherwise at most 1."""
    if not weight.any():
        return weight, True
    weight = weight / weight.max()
    lightest = weight[weight > 0].min()
    if weight.sum() < lightest * LARGEST_COUNT:
        counts = np.rint(weight / lightest)
        if np.allclose(counts * lightest, weight, rtol=TIE / 1000, atol=0):
            return counts, True
    return np.maximum(weight, np.finfo(float).tiny), False


@inlined
def add_row(objective: Objective, stats: np.ndarray, group: int, row: np.uint64, sign: float) -> None:
    """Add a row to one group of a (stats, groups) matrix."""
    instances = objective.instances
    weight = sign * instances.weight[row]
    stats[ROWS, group] += sign * weight_at(instances.copies, row)
    stats[WEIGHT, group] += weight
    if objective.n_classes == 0:
        stats[SUMS, group] += sign * instances.amount[row]
        stats[SQUARES, group] += np.square(instances.amount[row]) / weight
    elif len(objective.credit) == 0:
        stats[SUMS + instances.label[row], group] += weight
    else:
        for predicted in range(objective.n_classes):
            stats[SUMS + predicted, group] += weight * objective.credit[instances.label[row], predicted]


@inlined
def leaf_loss(objective: Objective, stats: np.ndarray, group: int) -> float:
    """The loss of one group of a (stats, groups) matrix, as a leaf."""
    weight = stats[WEIGHT, group]
    if objective.n_classes == 0:
        return max(stats[SQUARES, group] - np.square(stats[SUMS, group]) / weight, 0.0) if weight > 0 else 0.0
    most = 0.0
    for predicted in range(objective.n_classes):
        most = max(most, stats[SUMS + predicted, group])
    return weight - most


def leaf_cost(objective: Objective, entries: np.ndarray) -> float:
    """What the rows of these entries cost as one leaf."""
    return _sum_leaf(objective, entries, np.zeros((objective.n_stats, 1))) + objective.price


@kernel
def _sum_leaf(objective: Objective, entries: np.ndarray, stats: np.ndarray) -> float:
    for i in range(len(entries)):
        add_row(objective, stats, 0, position_of(entries[i]), 1.0)
    return leaf_loss(objective, stats, 0)
