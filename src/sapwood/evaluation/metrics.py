"""Every score of predictions against outcomes. Definitions are scikit-learn's, and all of them take weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sapwood.tree.target import decide

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # log loss clips here, as scikit-learn's does
HIGHER_IS_BETTER = frozenset({"accuracy", "auc", "gini", "ks", "r2"})


@dataclass(frozen=True, eq=False)
class Predictions:
    """Rows' outcomes beside what a model predicts for them. A score that the rows cannot give is NaN.

    A tree gives many rows the same answer, so ``values`` may have a row for each *group* of rows, such as a leaf.

    >>> leaves = np.array([[0.9, 0.1], [0.3, 0.7]])
    >>> scored = Predictions(np.array([0, 0, 1, 0, 1]), leaves, group=np.array([0, 0, 0, 1, 1]))
    >>> scored.accuracy(), round(scored.auc(), 3)
    (0.6, 0.583)
    """

    y: np.ndarray  # numbers, or positions among the classes, with -1 for a class that the model does not have
    values: np.ndarray  # (groups, classes) probabilities, or (groups, 1) predicted numbers
    weight: np.ndarray | None = None  # per row; None means 1 each
    group: np.ndarray | None = None  # each row's position in `values`; None if each row has its own
    costs: np.ndarray | None = None  # (actual, predicted), by which classes are decided
    event: int | None = None  # the class that AUC, Gini and KS speak of

    def summed(self) -> "Predictions":
        """One weighted row for each class in each group. Scores are the same, and cost next to nothing."""
        n_groups, n_classes = self.values.shape
        if self.group is None or n_groups * (n_classes + 1) > len(self.y):
            return self
        cell = self.group * (n_classes + 1)
        cell += self.y
        cell += 1
        weight = np.bincount(cell, self.weight).astype(np.float64)
        group, y = np.divmod(np.flatnonzero(weight), n_classes + 1)
        return replace(self, y=y - 1, group=group, weight=weight[weight > 0])

    def mean(self, per_row: np.ndarray) -> float:
        return float(np.average(per_row, weights=self.weight))

    def _per_row(self, per_group: np.ndarray) -> np.ndarray:
        return per_group if self.group is None else per_group.take(self.group)

    # Classes

    @cached_property
    def decisions(self) -> np.ndarray:
        """The position of the class that each row is given."""
        return self._per_row(decide(self.values, self.costs))

    @cached_property
    def _probability_of_outcome(self) -> np.ndarray:
        group = np.arange(len(self.y)) if self.group is None else self.group
        return np.where(self.y >= 0, self.values[group, self.y], 0.0)

    def row_costs(self) -> np.ndarray:
        """What each row's decision costs. A mistake costs 1 without costs, and on a class that the model lacks."""
        if self.costs is None:
            return (self.y != self.decisions).astype(np.float64)
        return np.where(self.y >= 0, self.costs[self.y, self.decisions], 1.0)

    def row_log_losses(self) -> np.ndarray:
        return -np.log(np.clip(self._probability_of_outcome, SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))

    def accuracy(self) -> float:
        return self.mean(self.y == self.decisions)

    def cost(self) -> float:
        return self.mean(self.row_costs())

    def log_loss(self) -> float:
        return self.mean(self.row_log_losses())

    def brier(self) -> float:
        """The squared error of the probabilities, summed over the classes, and halved if there are two."""
        squares = self._per_row(np.einsum("ij,ij->i", self.values, self.values))
        total = max(self.mean(1 - 2 * self._probability_of_outcome + squares), 0.0)
        return total / 2 if self.values.shape[1] <= 2 else total

    def auc(self) -> float:
        """The area under the ROC curve, with ties counted half.

        It is that of the event against the rest. With more than two classes and no event, it is the mean of that
        over the classes that occur.
        """
        if self.event is not None or self.values.shape[1] <= 2:
            return _area(*self.roc)
        by_class = np.argsort(self.y, kind="stable")
        starts = np.searchsorted(self.y[by_class], np.arange(self.values.shape[1] + 1))
        present = np.flatnonzero(np.diff(starts)).tolist()
        areas = [_area(*self._roc_of(k, by_class[starts[k] : starts[k + 1]])) for k in present]
        return float(np.mean(areas)) if areas else np.nan

    def gini(self) -> float:
        """The Gini coefficient of credit scoring, also called the accuracy ratio or Somers' D."""
        return 2 * self.auc() - 1

    def ks(self) -> float:
        """The Kolmogorov-Smirnov distance between the probabilities given to events and to other rows."""
        others, events = self.roc
        return float(np.abs(events - others).max())

    @cached_property
    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """The shares of other rows and of events at or above each distinct probability, from (0, 0) to (1, 1)."""
        event = self.values.shape[1] - 1 if self.event is None else self.event
        return self._roc_of(event, np.flatnonzero(self.y == event))

    def _roc_of(self, event: int, event_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(event_rows) in (0, len(self.y)):
            return np.full(2, np.nan), np.full(2, np.nan)
        groups = event_rows if self.group is None else self.group[event_rows]
        events = np.bincount(groups, None if self.weight is None else self.weight[event_rows], len(self.values))
        probability = np.ascontiguousarray(self.values[:, event])
        order = np.argsort(probability)[::-1]
        last_of_ties = np.append(np.flatnonzero(np.diff(probability[order])), len(order) - 1)
        others, events = (np.cumsum(part[order])[last_of_ties] for part in (self._group_weight - events, events))
        return np.append(0.0, others / others[-1]), np.append(0.0, events / events[-1])

    @cached_property
    def _group_weight(self) -> np.ndarray:
        if self.group is None:
            return np.ones(len(self.y)) if self.weight is None else self.weight
        return np.bincount(self.group, self.weight, len(self.values))

    # Numbers

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._per_row(self.values[:, 0])

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.y - self.predicted

    @cached_property
    def _mean_squared_error(self) -> float:
        return self.mean(self.residuals**2)

    def rmse(self) -> float:
        return self._mean_squared_error**0.5

    def mae(self) -> float:
        return self.mean(np.abs(self.residuals))

    def r2(self) -> float:
        """R². If the outcomes do not vary, it is 1 for perfect predictions and otherwise 0."""
        if len(self.y) < 2:
            return np.nan
        if self.y.min() == self.y.max():
            return float(self._mean_squared_error == 0)
        return 1 - self._mean_squared_error / self.mean((self.y - self.mean(self.y)) ** 2)

    def row_poisson_deviances(self) -> np.ndarray:
        """Infinite where 0 is predicted for a row whose count is not 0."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return 2 * (np.where(self.y == 0, 0.0, self.y * np.log(self.y / self.predicted)) - self.residuals)

    def poisson_deviance(self) -> float:
        return self.mean(self.row_poisson_deviances())


def _area(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.trapezoid(y, x))
