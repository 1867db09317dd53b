"""What a tree predicts: one of some classes, or a number. Whatever differs between the two is a method here.

An encoded target ``y`` holds positions in ``classes``, or the numbers themselves. A node's *value* is a row of
``n_outputs`` floats: the class probabilities, or the predicted number alone.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sapwood.tree.ties import TIE

_AFFIRMATIVE = frozenset({"true", "1", "1.0", "yes", "y", "是"})


class Target(ABC):
    """The column to predict."""

    name: str
    task: ClassVar[str]  # "classification" or "regression"
    classes: np.ndarray | None  # sorted labels, in their own type; None for a number

    @staticmethod
    def of(name: str, classes: np.ndarray | None) -> "Target":
        return NumberTarget(name) if classes is None else ClassTarget(name, classes)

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


@dataclass(frozen=True, eq=False)
class ClassTarget(Target):
    name: str
    classes: np.ndarray
    event: int | None = None  # the position of the class that outputs speak of

    task: ClassVar[str] = "classification"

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


@dataclass(frozen=True, eq=False)
class NumberTarget(Target):
    name: str = "y"
    exposure: str | None = None  # if the number is a rate: the column by which the counts were divided

    task: ClassVar[str] = "regression"
    classes = None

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
