"""`Examples`: a checked, encoded table with its target, which is all that a learner sees."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sapwood.data.encode import encode, encode_training
from sapwood.data.sources import Coded, Source, as_coded, open_source, take_rows
from sapwood.data.target import (
    check_weights,
    encode_labels,
    encode_numbers,
    exposure_name,
    open_target,
    warn_of_other_order,
)
from sapwood.data.values import as_level
from sapwood.tree.schema import Schema
from sapwood.tree.target import NumberTarget, Target

MAX_ROWS = 2**31 - 1
FEW_CLASSES = 8  # comparing an array with each of so many is faster than hashing it


@dataclass(frozen=True, eq=False)
class Examples:
    schema: Schema
    # A float64 array in either memory order or, for the learners that ask for it, a matrix from `sparse.by_rows`.
    X: Any  # it may be the user's own: never write to it
    y: np.ndarray  # int32 positions in schema.classes, or float64
    weight: np.ndarray | None = None  # positive sample weights; None means 1 each
    class_weight: np.ndarray | None = None
    costs: np.ndarray | None = None
    kept: np.ndarray | None = None  # which of the user's rows these are, if some had weight 0
    n_dropped: int = 0  # how many had
    copies: np.ndarray | None = None  # int64: how many identical rows each stands for; `weight` includes it

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def n_given(self) -> int:
        """The rows of the user's table."""
        return self.n_rows + self.n_dropped

    @property
    def n_copies(self) -> int:
        """The rows that these stand for."""
        return self.n_rows if self.copies is None else int(self.copies.sum())

    def class_totals(self) -> np.ndarray:
        """Each class's weight; empty for a number."""
        return np.bincount(self.y, self.weight, self.n_classes) if self.n_classes else np.empty(0)

    @property
    def n_classes(self) -> int:
        """0 for regression."""
        return 0 if self.schema.classes is None else len(self.schema.classes)

    def targets_of(self, rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        """The ``y``, weights and copies of some rows (None for all)."""
        own = slice(None) if rows is None else rows
        weight, copies = (None if given is None else given[own] for given in (self.weight, self.copies))
        return self.y[own], weight, copies

    def take(self, rows: np.ndarray, copies: np.ndarray | None = None) -> "Examples":
        """Some of the rows and, if ``copies`` is given, only so many copies of each."""
        weight = None if self.weight is None else self.weight[rows]
        if self.copies is not None:
            copies = self.copies[rows] if copies is None else copies
            weight = weight / self.copies[rows] * copies
        return replace(self, X=self.X[rows], y=self.y[rows], weight=weight, kept=None, n_dropped=0, copies=copies)


def training_examples(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    classify: bool,
    categorical_features: Any = None,
    regressor: str = "CARTRegressor",
    threads: int = 1,
    sparse: bool = False,
) -> Examples:
    """Check and encode what the user gave to ``fit``. Rows of weight 0 are dropped, but their classes stay."""
    source = open_source(X)
    _check_size(source)
    weight = check_weights(sample_weight, source.n_rows)
    target, name = open_target(y, source.n_rows, weight)
    warn_of_other_order(X, y=y, sample_weight=sample_weight)
    weight, kept = _positive(weight)
    if classify:
        classes, encoded = encode_labels(target, name, regressor)
        encoded = encoded if kept is None else encoded[kept]
    else:
        classes, encoded = None, encode_numbers(take_rows(target, kept), name)
    columns, matrix = encode_training(source, categorical_features, kept, threads, sparse)
    schema = Schema(columns, source.names is not None, Target.of(name, classes))
    return Examples(schema, matrix, encoded, weight, kept=kept, n_dropped=source.n_rows - len(encoded))


def examples_for(
    schema: Schema, X: Any, y: Any, sample_weight: Any = None, threads: int = 1, sparse: bool = False
) -> Examples:
    """Encode labelled rows for a fitted tree. A class that it has never seen becomes -1."""
    matrix = encode(X, schema, threads=threads, sparse=sparse)
    if not matrix.shape[0]:
        raise ValueError("the table has no rows")
    weight = check_weights(sample_weight, matrix.shape[0])
    target, name = open_target(y, matrix.shape[0], weight)
    if schema.classes is None:
        encoded = encode_numbers(target, name)
    else:
        encoded = _class_positions(target, schema.classes)
        if encoded.max() < 0:
            raise ValueError(
                f"the target {name!r} has labels such as {as_level(as_coded(target).values[0])!r}, "
                f"and none of the model's classes {schema.classes[:20].tolist()}"
            )
    weight, kept = _positive(weight)
    if kept is None:
        return Examples(schema, matrix, encoded, weight)
    return Examples(schema, matrix[kept], encoded[kept], weight, kept=kept, n_dropped=matrix.shape[0] - len(kept))


def with_exposure(examples: Examples, sample_weight: Any) -> Examples:
    """The examples of a Poisson tree, with the target marked as a rate if its weights are exposures."""
    target = NumberTarget(examples.schema.target.name, exposure_name(examples.y, examples.weight, sample_weight))
    return replace(examples, schema=replace(examples.schema, target=target))


def row_weights(schema: Schema, X: Any, sample_weight: Any) -> Any:
    """The weights given, or else the table's column that the command line weighted the training rows by.

    A Series' name is no such column: ``1 / table["p"]`` and ``table["days"] / 365`` keep theirs.
    """
    if sample_weight is not None:
        return sample_weight
    if schema.weight is not None and schema.weight in (open_source(X).names or ()):
        return X[schema.weight]
    if schema.target.exposure is not None:
        warnings.warn(
            "the model gives a rate, but these rows have no exposure, so each counts as 1: pass it as sample_weight",
            stacklevel=4,
        )
    return None


def _class_positions(target: np.ndarray | Coded, classes: np.ndarray) -> np.ndarray:
    """Each label's position among the classes, or -1."""
    kinds = "U" if isinstance(classes[0], str) else "biuf" if classes.dtype.kind in "biuf" else ""
    if isinstance(target, np.ndarray) and target.dtype.kind in kinds and len(classes) <= FEW_CLASSES:
        positions = np.full(len(target), -1, np.int8)
        for k, label in enumerate(classes):
            positions += (target == label) * np.int8(k + 1)
        return positions.astype(np.int32)
    labels, position = as_coded(target), {label: k for k, label in enumerate(classes)}
    return np.array([position.get(label, -1) for label in labels.values], np.int32)[labels.codes]


def right_answers(predicted: np.ndarray, y: Any) -> np.ndarray:
    """Whether each predicted label is the row's own. ``y`` is read as it is in training."""
    target, name = open_target(y, len(predicted))
    labels, actual = encode_labels(target, name, "a regressor")
    if isinstance(labels[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"the target {name!r} has labels such as {labels.tolist()[0]!r}, but "
            f"the model has ones such as {predicted[:1].tolist()[0]!r}"
        )
    return labels.take(actual) == predicted


def _positive(weight: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    if weight is None or weight.all():
        return weight, None
    return weight[weight > 0], np.flatnonzero(weight)


def _check_size(source: Source) -> None:
    shape = (source.n_rows, source.n_columns)
    if source.n_rows == 0:
        raise ValueError(f"X has no rows: 0 sample(s) (shape={shape}) while a minimum of 1 is required.")
    if source.n_columns == 0:
        raise ValueError(f"X has no columns: 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if source.n_rows > MAX_ROWS:
        raise ValueError(f"X has {source.n_rows:,} rows, and one machine's limit is {MAX_ROWS:,}: use Dask")
