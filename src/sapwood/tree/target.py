"""What a tree predicts: one of some classes, or a number. Whatever differs between the two is a method here.

An encoded target ``y`` holds positions in ``classes``, or the numbers themselves. A node's *value* is a row of
``n_outputs`` floats: the class probabilities, or the predicted number alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sapwood.tree.ties import TIE

UNEVEN_SHARE = 1 / 3  # of the rarer class: below it, always answering the other is about as accurate as a useful tree
LEAST_EVENTS = 10  # with fewer, some folds would have none to rank

_AFFIRMATIVE = frozenset({"true", "1", "1.0", "yes", "y", "是"})


class Target(ABC):
    """The column to predict."""

    name: str
    task: ClassVar[str]  # "classification" or "regression"
    usual_criterion: ClassVar[str]  # the textbook's impurity
    classes: np.ndarray | None  # sorted labels, in their own type; None for a number
    event: int | None  # the position of the class that outputs speak of, if there is one
    exposure: str | None  # if the target is a rate: the column by which the counts were divided

    @staticmethod
    def of(name: str, classes: np.ndarray | None) -> "Target":
        return NumberTarget(name) if classes is None else ClassTarget(name, classes)

    def variance_weights(self, weight: np.ndarray) -> np.ndarray:
        """What each row's squared error or loss counts for in a standard error.

        A rate is the wilder the shorter its exposure, so there it is the rows' counts whose spread matters.
        """
        return weight if self.exposure is None else weight * (weight / weight.mean())

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The length of a node's value."""

    @property
    @abstractmethod
    def probability_names(self) -> list[str]:
        """The columns that an output table may have besides ``prediction``."""

    @property
    @abstractmethod
    def ranked_output(self) -> int | None:
        """The place in a value by which rows are ranked: the event's, or the number's. None if there is no event."""

    @abstractmethod
    def sums(self, group: np.ndarray, n_groups: int, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """(groups, outputs): the weight of each class in each group of rows, or the weighted sum of the number.

        Divided by the group's weight, that is its observed value.
        """

    @abstractmethod
    def predictions(self, values: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
        """For each row of values, the label to answer or the number."""

    @abstractmethod
    def decoded(self, y: np.ndarray) -> np.ndarray:
        """The targets as the user gave them."""

    @abstractmethod
    def centred(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """The targets as they are best summed: a number less its mean, so that no digits are lost."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """For each row, a small number from 0: folds and resamples keep the shares of these."""

    @abstractmethod
    def baseline(self, value: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
        """The (1, outputs) value of the best answer that asks no question, given all the rows' observed value."""

    @abstractmethod
    def pruning_loss(self, criterion: str, prune_risk: str, has_costs: bool, shrinks: bool) -> str:
        """The name of the loss by which held-out rows choose a tree's size."""

    @abstractmethod
    def metrics(self, criterion: str, has_costs: bool, value: np.ndarray, n_rows: float) -> list[str]:
        """The scores to report, of which the first leads, for a table of this size and observed value."""


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    name: str
    classes: np.ndarray
    event: int | None = None

    task: ClassVar[str] = "classification"
    usual_criterion: ClassVar[str] = "gini"
    exposure = None

    @property
    def n_outputs(self) -> int:
        return len(self.classes)

    @property
    def probability_names(self) -> list[str]:
        return [f"probability_{label}" for label in self.classes.tolist()]

    @property
    def ranked_output(self) -> int | None:
        return self.event

    def sums(self, group: np.ndarray, n_groups: int, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        cells = np.bincount(group * self.n_outputs + y, weight, n_groups * self.n_outputs)
        return cells.reshape(n_groups, -1).astype(np.float64, copy=False)

    def predictions(self, values: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
        return self.classes.take(decide(values, costs))

    def decoded(self, y: np.ndarray) -> np.ndarray:
        return self.classes[y]

    def centred(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        return y

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y.astype(np.uint16)

    def baseline(self, value: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
        """Certainty of the commonest class, or of the cheapest among those that have rows."""
        present = np.flatnonzero(value)
        (best,) = decide(value[None, present], None if costs is None else costs[np.ix_(present, present)])
        return np.eye(1, self.n_outputs, present[best])

    def pruning_loss(self, criterion: str, prune_risk: str, has_costs: bool, shrinks: bool) -> str:
        """Log loss sees a rare class, which the Brier score does not, but it needs shrunk probabilities."""
        if prune_risk == "impurity":
            return "log loss" if shrinks else "Brier score"
        return "cost" if has_costs else "error rate"

    def metrics(self, criterion: str, has_costs: bool, value: np.ndarray, n_rows: float) -> list[str]:
        first = "cost" if has_costs else "accuracy"
        if self.n_outputs != 2 or round(value.min() * n_rows) < LEAST_EVENTS:
            return [first]
        return ["auc", first] if not has_costs and value.min() < UNEVEN_SHARE else [first, "auc"]


@dataclass(frozen=True, eq=False)
class NumberTarget(Target):
    name: str = "y"
    exposure: str | None = None

    task: ClassVar[str] = "regression"
    usual_criterion: ClassVar[str] = "squared_error"
    classes = event = None

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def probability_names(self) -> list[str]:
        return []

    @property
    def ranked_output(self) -> int:
        return 0

    def sums(self, group: np.ndarray, n_groups: int, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        return np.bincount(group, y if weight is None else weight * y, n_groups)[:, None]

    def predictions(self, values: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
        return values[:, 0]

    def decoded(self, y: np.ndarray) -> np.ndarray:
        return y

    def centred(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        return y - np.average(y, weights=weight)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), np.uint16)

    def baseline(self, value: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
        return value[None, :]

    def pruning_loss(self, criterion: str, prune_risk: str, has_costs: bool, shrinks: bool) -> str:
        return {"poisson": "Poisson deviance", "absolute_error": "absolute error"}.get(criterion, "squared error")

    def metrics(self, criterion: str, has_costs: bool, value: np.ndarray, n_rows: float) -> list[str]:
        return [{"poisson": "poisson_deviance", "absolute_error": "mae"}.get(criterion, "rmse")]


def default_event(classes: np.ndarray, counts: np.ndarray) -> int | None:
    """The position of the class that outputs speak of, unless the user names one. ``counts`` is each class's weight.

    Of two classes it is True, 1 or yes if that is one of them, else the rarer, else the second. More have no event.
    """
    if len(classes) != 2:
        return None
    affirmative = [str(label).strip().casefold() in _AFFIRMATIVE for label in classes.tolist()]
    return affirmative.index(True) if sum(affirmative) == 1 else int(counts[1] <= counts[0])


def decide(probabilities: np.ndarray, costs: np.ndarray | None = None) -> np.ndarray:
    """Per row of probabilities, the first class of least expected cost: without costs, the likeliest."""
    if costs is None:
        return np.argmax(probabilities >= probabilities.max(axis=1, keepdims=True) - TIE, axis=1)
    expected = probabilities @ costs
    return np.argmax(expected <= expected.min(axis=1, keepdims=True) * (1 + TIE), axis=1)
