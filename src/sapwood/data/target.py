"""Checking and encoding the target, the weights and the costs."""

import warnings
from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.sources import Coded, raw_column, unmasked
from sapwood.data.values import NUMBERS, is_missing
from sapwood.tree.target import default_event

MAX_CLASSES = 10_000
LARGEST_TARGET = 1e140  # squared errors of values beyond this, or of a spread below its inverse, do not fit a float


def open_target(y: Any, n_rows: int, weight: np.ndarray | None = None) -> tuple[np.ndarray | Coded, str]:
    """The target as one column with no missing value, and its name.

    Rows of ``weight`` 0 will be dropped, so a NaN is let pass there: it is the rate of no events in no exposure.
    """
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if isinstance(y, str):
        raise TypeError(f"y must be the target's values, not its name: pass X[{y!r}], and X without that column")
    if hasattr(y, "toarray"):
        raise TypeError("a sparse target is not supported: pass one dense column")
    if isinstance(y, pd.Series | pd.Categorical) or type(y).__module__.startswith(("polars.series", "pyarrow")):
        column = y
    else:
        column = unmasked(y) if isinstance(y, np.ma.MaskedArray) else np.asarray(y)
        if column.dtype.kind == "U" and isinstance(y, list | tuple) and any(map(is_missing, y)):
            column = np.asarray(y, object)
    if len(shape := getattr(column, "shape", (n_rows,))) != 1:
        return open_target(_only_column(y, shape), n_rows, weight)
    if len(column) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(column)}: their lengths must be equal")
    name = "y" if getattr(y, "name", None) in (None, "") else str(y.name)
    raw = column if isinstance(column, np.ndarray) and column.dtype.kind == "U" else raw_column(column)
    if isinstance(raw, pd.DatetimeIndex):
        raw = raw.to_numpy()
    if weight is not None and isinstance(raw, np.ndarray) and raw.dtype.kind == "f" and not weight.all():
        raw = np.where(np.isnan(raw) & (weight == 0), raw[weight.argmax()], raw)
    missing = raw.codes < 0 if isinstance(raw, Coded) else pd.isna(raw) if raw.dtype.kind not in "iubU" else None
    if missing is not None and missing.any():
        raise ValueError(
            f"the target {name!r} is missing (NaN) in {missing.sum()} row(s), first at position {missing.argmax()}. "
            "Drop those rows"
        )
    if isinstance(raw, np.ndarray) and raw.dtype.kind == "f" and np.isinf(raw).any():
        raise ValueError(f"the target {name!r} contains infinity, first at position {np.isinf(raw).argmax()}")
    return raw, name


def _only_column(y: Any, shape: tuple[int, ...]) -> Any:
    from sklearn.exceptions import DataConversionWarning

    if len(shape) != 2 or shape[1] != 1:
        raise ValueError(
            f"y must be one column, but has shape {shape}: multi-output targets are not supported. "
            "For a tree on each, use scikit-learn's MultiOutputClassifier or MultiOutputRegressor"
        )
    warnings.warn("A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 5)
    names = getattr(y, "column_names", None) or getattr(y, "columns", None)
    return np.asarray(y)[:, 0] if names is None else y[names[0]]


def encode_labels(raw: np.ndarray | Coded, name: str, regressor: str) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    if isinstance(raw, Coded):
        codes, values = raw.codes, _label_array(raw.values, name)
    elif raw.dtype.kind in "iu" and raw.min() >= 0 and raw.max() < 256:
        codes, values = raw, np.arange(int(raw.max()) + 1).astype(raw.dtype)
    else:
        codes, values = pd.factorize(raw)
    present = np.flatnonzero(np.bincount(codes.astype(np.intp, copy=False), minlength=len(values)))
    present = present[np.argsort(values[present])]
    classes = values[present]
    if classes.dtype.kind == "f" and (fractions := classes[classes != np.floor(classes)]).size:
        raise ValueError(
            f"Unknown label type: continuous. The target {name!r} has values such as {fractions[0]}, which are "
            f"not classes. To predict a number, use {regressor}"
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"the target {name!r} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. "
            f"To predict a number, use {regressor}"
        )
    position = np.zeros(len(values), np.int32)
    position[present] = np.arange(len(present))
    return classes, position.take(codes)


def _label_array(values: list[Any], name: str) -> np.ndarray:
    if all(isinstance(value, NUMBERS) for value in values):
        return np.array(values)
    try:
        sorted(values)
    except TypeError:
        kinds = sorted({type(value).__name__ for value in values})
        if len(kinds) == 1:
            raise ValueError(f"the target {name!r} has {kinds[0]} labels, which cannot be sorted: use text") from None
        raise ValueError(
            f"the target {name!r} mixes labels of type {' and '.join(kinds)}: give them one type"
        ) from None
    return np.fromiter(values, object, len(values))


def encode_numbers(raw: np.ndarray | Coded, name: str) -> np.ndarray:
    values = raw.values if isinstance(raw, Coded) else [] if raw.dtype.kind in "fiub" else pd.Series(raw[:1]).tolist()
    for value in values:
        if not isinstance(value, NUMBERS):
            raise ValueError(
                f"a regressor needs numbers, but the target {name!r} has {value!r}. For classes, use a classifier"
            )
    y = np.array(raw.values, np.float64)[raw.codes] if isinstance(raw, Coded) else np.array(raw, np.float64)
    low, high = y.min(), y.max()
    if max(-low, high) > LARGEST_TARGET or 0 < high - low < 1 / LARGEST_TARGET:
        raise ValueError(f"the target {name!r} runs from {low} to {high}, too extreme to square: rescale it")
    return y


def check_counts(name: str, low: float, high: float) -> None:
    if low < 0 or high == 0:
        raise ValueError(
            f"criterion='poisson' needs counts, none negative and not all 0, but the target {name!r} "
            f"runs from {low} to {high}"
        )


def exposure_name(y: np.ndarray, weight: np.ndarray | None, sample_weight: Any) -> str | None:
    """What to call the weights if they are exposures: the targets are not counts, but times the weights they are."""
    if weight is None or (_are_whole(y) and _are_whole(weight)) or not _are_whole(y * weight):
        return None
    name = getattr(sample_weight, "name", None)
    return name if isinstance(name, str) and name else "units"


def _are_whole(numbers: np.ndarray) -> bool:
    return np.allclose(numbers, numbers.round(), rtol=1e-6, atol=0)  # as near as a float32 rate comes


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    try:
        weight = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold numbers: {error}") from None
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {n_rows} rows")
    for problem, rows in (("negative", weight < 0), ("missing or infinite", ~np.isfinite(weight))):
        if rows.any():
            raise ValueError(f"sample_weight is {problem} at position {rows.argmax()}: {weight[rows.argmax()]}")
    if not weight.any():
        raise ValueError("every sample_weight is zero, so there is nothing to learn from")
    return weight


def encode_groups(groups: Any, n_rows: int, kept: np.ndarray | None) -> np.ndarray | None:
    """The group of each of the ``kept`` rows, numbered from 0. A row that names no group is one of its own."""
    if groups is None:
        return None
    if isinstance(groups, str):
        raise TypeError(f"groups must be a column's values, not its name: pass X[{groups!r}], and X without it")
    if (values := np.asarray(groups)).shape != (n_rows,):
        raise ValueError(f"groups has shape {values.shape}, but X has {n_rows} rows")
    codes = pd.factorize(values if kept is None else values[kept])[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def warn_of_other_order(X: Any, **columns: Any) -> None:
    """Rows are matched by position, so pandas columns that have the table's labels in another order are suspect."""
    for name, column in columns.items():
        if not (isinstance(X, pd.DataFrame) and isinstance(column, pd.Series)) or X.index.equals(column.index):
            continue
        if X.index.isin(column.index).all() and column.index.isin(X.index).all():
            warnings.warn(
                f"{name} has the index of X in another order, but rows are matched by position. "
                f"If that is not meant, pass {name}.loc[X.index]",
                stacklevel=5,
            )


def class_weights(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray | None:
    """Per class, from a mapping or ``"balanced"``; ``totals`` is each class's sample weight."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf))
    position = _positions(classes)
    _check_named(list(class_weight), position, "class_weight")
    weights = np.array([_amount(class_weight.get(label, 1.0), "class_weight") for label in position])
    if not weights[totals > 0].any():
        raise ValueError("every class_weight is zero, so there is nothing to learn from")
    return weights


def cost_matrix(costs: Mapping[Any, float] | None, classes: np.ndarray) -> np.ndarray | None:
    """(actual, predicted) costs. A mistake that is not listed costs 1, and a right answer nothing."""
    if costs is None:
        return None
    position = _positions(classes)
    matrix = 1 - np.eye(len(classes))
    for pair in costs:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"the keys of costs are (actual, predicted) pairs, but one is {pair!r}")
    _check_named([label for pair in costs for label in pair], position, "costs")
    for (actual, predicted), cost in costs.items():
        amount = _amount(cost, "costs")
        if actual in position and predicted in position:
            matrix[position[actual], position[predicted]] = amount
    if len(classes) > 1 and not matrix.any():
        raise ValueError("every cost is zero, so there is nothing to learn from")
    return matrix


def event_position(event: Any, classes: np.ndarray, totals: np.ndarray) -> int | None:
    """Where the class named ``event`` stands; by default, the class that `default_event` picks."""
    if event is None:
        return default_event(classes, totals)
    position = _positions(classes)
    if not isinstance(event, Hashable) or event not in position:
        raise ValueError(f"event names the class {event!r}, but the classes are {list(position)[:20]}")
    return position[event]


def _positions(classes: np.ndarray) -> dict[Any, int]:
    return {label: k for k, label in enumerate(classes.tolist())}


def _check_named(labels: list[Any], position: dict[Any, int], parameter: str) -> None:
    """A label that is no class is a slip, unless every class is named too: a fold can lack a rare class."""
    if strangers := [label for label in labels if label not in position]:
        message = f"{parameter} names the class {strangers[0]!r}, but the classes are {list(position)[:20]}"
        if not position.keys() <= set(labels):
            raise ValueError(message)
        warnings.warn(f"{message}, so that is left out", stacklevel=2)


def _amount(value: Any, parameter: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{parameter} must hold finite numbers that are not negative, but has {value!r}")
    return float(value)
