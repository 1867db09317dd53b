"""The target across one column's values, at one node."""

from typing import Any

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.editor.questions import own_value
from sapwood.tree.reach import Arrivals
from sapwood.tree.schema import Column
from sapwood.tree.target import Target


def profile(examples: Examples, here: Arrivals, feature: int, n_bins: int) -> pd.DataFrame:
    """See `Editor.profile`."""
    column, x = examples.schema.columns[feature], examples.X[:, feature][here.rows]
    missing = np.isnan(x)
    if column.levels:
        labels: dict[str, list[Any]] = {"level": list(column.levels)}
        bins = np.where(missing, len(column.levels), x).astype(np.int64)
    else:
        labels, high = _ranges(column, np.sort(x[~missing]), n_bins)
        bins = high.searchsorted(x)  # NaN comes after them all
    size = len(next(iter(labels.values()))) + 1
    table = pd.DataFrame({name: pd.Series([*own, None], dtype=object) for name, own in labels.items()})
    table["missing"] = np.arange(size) == size - 1
    table["rows"], table["weight"], sums = binned(examples, here, bins, size)
    table = table[used := table["weight"].to_numpy() > 0].reset_index(drop=True)
    return table.assign(**target_columns(examples.schema.target, sums[used] / table[["weight"]].to_numpy()))


def binned(examples: Examples, here: Arrivals, bins: np.ndarray, n_bins: int) -> tuple[np.ndarray, ...]:
    """Each bin's rows, weight and `Target.sums`, given the bin of each row at a node."""
    weight = here.part if examples.weight is None else here.part * examples.weight[here.rows]
    rows = here.part if examples.copies is None else here.part * examples.copies[here.rows]
    sums = examples.schema.target.sums(bins, n_bins, examples.y[here.rows], weight)
    return np.bincount(bins, rows, n_bins), np.bincount(bins, weight, n_bins), sums


def _ranges(column: Column, ascending: np.ndarray, n_bins: int) -> tuple[dict[str, list[Any]], np.ndarray]:
    """Bins of about equal rows, or one for each value if there are so few: their ends, and the encoded upper ones."""
    high = ascending[np.append(ascending[1:] != ascending[:-1], True)[: len(ascending)]]
    if len(high) > n_bins:
        high = np.unique(ascending[np.arange(1, n_bins + 1) * len(ascending) // n_bins - 1])
    low = ascending[np.append(0, ascending.searchsorted(high[:-1], "right"))[: len(high)]]
    return {name: [own_value(column, x) for x in ends] for name, ends in (("low", low), ("high", high))}, high


def target_columns(target: Target, values: np.ndarray) -> dict[str, np.ndarray]:
    """Observed values as columns of a table: ``mean``, or the event's ``rate`` and a ``share_`` for each class."""
    if target.classes is None:
        return {"mean": values[:, 0]}
    rate = {} if target.ranked_output is None else {"rate": values[:, target.ranked_output]}
    return rate | {f"share_{label}": values[:, k] for k, label in enumerate(target.classes.tolist())}
