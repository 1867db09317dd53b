"""CART's parameters that name columns, read against a table's schema."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.encode import select_columns
from sapwood.data.values import encoder
from sapwood.tree.schema import Kind, Schema

DIRECTIONS = {"up": 1, "down": -1}


def _feature(key: Any, schema: Schema, parameter: str) -> int:
    if not isinstance(key, str | Integral):
        raise ValueError(f"{parameter} names columns by their names or positions, but has {key!r}")
    (feature,) = select_columns([key], schema.names, parameter)
    return feature


def _event_sign(schema: Schema) -> int:
    """1 if "up" means what 1 does: that the number, or the second class's probability, rises."""
    return -1 if schema.target.event == 0 else 1


def directions(constraints: Any, schema: Schema) -> np.ndarray | None:
    """``monotonic_cst`` as 1, 0 or -1 per feature, or None if it constrains nothing."""
    if constraints is None:
        return None
    if isinstance(constraints, pd.Series):
        constraints = constraints.to_dict()
    if not isinstance(constraints, Mapping):
        constraints = dict(enumerate(constraints))
        if len(constraints) != len(schema.columns):
            raise ValueError(f"monotonic_cst has {len(constraints)} entries, but X has {len(schema.columns)} columns")
    found = np.zeros(len(schema.columns), np.int64)
    for key, direction in constraints.items():
        name = schema.names[feature := _feature(key, schema, "monotonic_cst")]
        if direction not in (*DIRECTIONS, -1, 0, 1):
            raise ValueError(
                f"monotonic_cst must be 'up', 'down', -1, 0 or 1, but is {direction!r} for column {name!r}"
            )
        if direction and schema.n_levels[feature]:
            raise ValueError(f"column {name!r} has no order, so it cannot be monotonic: make it an ordered categorical")
        found[feature] = DIRECTIONS[direction] * _event_sign(schema) if isinstance(direction, str) else direction
    if found.any() and schema.target.n_outputs > 2:
        raise ValueError(
            f"monotonic_cst needs two classes or a numeric target, but there are {schema.target.n_outputs}"
        )
    return found if found.any() else None


def directions_in_words(found: np.ndarray | None, schema: Schema) -> dict[str, str]:
    """For each constrained column, which way the event or the number may move with it."""
    if found is None:
        return {}
    return {schema.names[j]: "up" if found[j] == _event_sign(schema) else "down" for j in np.flatnonzero(found)}


def round_steps(round_to: Mapping[Any, float] | None, schema: Schema) -> dict[int, float]:
    """``round_to``, by feature."""
    steps: dict[int, float] = {}
    for key, step in (round_to or {}).items():
        column = schema.columns[feature := _feature(key, schema, "round_to")]
        if column.kind is not Kind.NUMBER:
            raise ValueError(f"round_to is for columns of numbers, but {column.name!r} is of the kind {column.kind}")
        if not isinstance(step, Real) or not 0 < float(step) < np.inf:
            raise ValueError(f"round_to must be a number above 0, but is {step!r} for column {column.name!r}")
        steps[feature] = float(step)
    return steps


def forced_splits(first_splits: Any, schema: Schema) -> list[tuple[int, float | None]]:
    """``first_splits`` as features, each with its encoded cut if one is given."""
    found = []
    for entry in () if first_splits is None else first_splits:
        key, cut = entry if isinstance(entry, tuple | list) and len(entry) == 2 else (entry, None)
        column = schema.columns[feature := _feature(key, schema, "first_splits")]
        if column.kind is Kind.IGNORED:
            raise ValueError(
                f"first_splits names {column.name!r}, which was set aside: name it in categorical_features"
            )
        if cut is not None and column.kind is Kind.CATEGORY:
            raise ValueError(
                f"column {column.name!r} has no order, so first_splits can give it no cut. Name the column alone, or "
                "group its levels with edit()"
            )
        if cut is not None and not np.isfinite(encoded := encoder(column)(cut)):
            raise ValueError(f"first_splits cuts {column.name!r} at {cut!r}, which is not a value that it can have")
        found.append((feature, None if cut is None else float(encoded)))
    return found


def count_features(max_features: Any, n_features: int) -> int | None:
    """``max_features`` as a count, by scikit-learn's rules."""
    if max_features is None or isinstance(max_features, Integral):
        return None if max_features is None else int(max_features)
    if isinstance(max_features, str):
        return max(1, int(np.sqrt(n_features) if max_features == "sqrt" else np.log2(n_features)))
    return max(1, int(max_features * n_features))
