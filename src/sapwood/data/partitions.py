"""Describing a table that comes in partitions, from small surveys of them that merge.

The merged survey keeps just enough of each column for `describe` to say what it would of the whole.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sapwood.data.describe import IDENTIFIER_ROWS, describe
from sapwood.data.sources import Coded, Raw, as_coded, raw_column
from sapwood.data.target import check_weights, encode_labels, encode_numbers, open_target
from sapwood.data.values import MICROSECONDS_PER_DAY, level_type, microseconds
from sapwood.tree.schema import Column, Kind

MAX_LEVELS = 2**16 - 1  # a bucket's code has 16 bits, and missing values take one code
HASHES = 2.0**64


class Partition(NamedTuple):
    """Some rows, as the user gave them."""

    X: pd.DataFrame
    y: pd.Series
    weight: pd.Series | None = None
    groups: pd.Series | None = None
    weightless_y: pd.Series | None = None  # the targets of the rows that `weighty` left out

    def weighty(self) -> "Partition":
        """Without the rows of weight 0."""
        for name, column in (("y", self.y), ("sample_weight", self.weight), ("groups", self.groups)):
            if column is not None and len(column) != len(self.X):
                raise ValueError(
                    f"X has {len(self.X)} rows but {name} has {len(column)}: take both from one Dask frame"
                )
        if self.weight is None:
            return self
        kept = self.weight.ne(0).to_numpy(bool, na_value=True)
        if kept.any():
            check_weights(self.weight, len(kept))
        if kept.all():
            return self
        groups = None if self.groups is None else self.groups[kept]
        return Partition(self.X[kept], self.y[kept], self.weight[kept], groups, self.y[~kept].dropna())

    def weights(self) -> np.ndarray:
        return np.ones(len(self.X)) if self.weight is None else self.weight.to_numpy(np.float64)


@dataclass(frozen=True, eq=False)
class Digest:
    """What decides a column's description."""

    values: list[Any]  # the distinct ones; of numbers and times, only a few that show their kind
    n_known: int
    complete: bool = True  # False if `values` only show the kind
    share: float = 1.0  # too many values are thinned to those whose hash is in this lowest share
    declared: bool = False
    order: tuple[Any, ...] | None = None  # the levels of an ordered categorical

    @classmethod
    def of(cls, raw: Raw, categorical: bool) -> "Digest":
        if isinstance(raw, Coded) and raw.ordered and not categorical:
            return cls([], 0, order=tuple(raw.values))
        if not (categorical or isinstance(raw, Coded) or raw.dtype.kind == "b"):
            return cls(_witnesses(raw), 0, complete=False)
        coded = as_coded(raw)
        counts = np.bincount(coded.codes.astype(np.intp) + 1, minlength=len(coded.values) + 1)[1:]
        values = [coded.values[code] for code in np.flatnonzero(counts).tolist()]
        return cls(values, int(counts.sum()), declared=coded.declared)._thinned()

    @classmethod
    def merge(cls, name: Hashable, digests: Sequence["Digest"]) -> "Digest":
        if len({digest.order for digest in digests}) > 1:
            raise ValueError(
                f"the ordered column {name!r} has different categories in different partitions: "
                "give it one CategoricalDtype"
            )
        values = list(dict.fromkeys(chain.from_iterable(digest.values for digest in digests)))
        return cls(
            values,
            sum(digest.n_known for digest in digests),
            all(digest.complete for digest in digests if digest.values) if values else digests[0].complete,
            min(digest.share for digest in digests),
            any(digest.declared for digest in digests),
            digests[0].order,
        )._thinned()

    def _thinned(self) -> "Digest":
        if len(self.values) <= MAX_LEVELS and self.share == 1:
            return self
        values = np.fromiter(self.values, object, len(self.values))
        hashes = pd.util.hash_array(values, categorize=False) / HASHES
        share = self.share
        if len(values) > MAX_LEVELS:
            share = min(share, np.partition(hashes, MAX_LEVELS)[MAX_LEVELS])
        return replace(self, values=values[hashes < share].tolist(), share=share)

    def column(self, name: str, categorical: bool, empty: Raw) -> Column:
        """``empty`` has the column's type and no rows."""
        if self.order is not None:
            return _typed(describe(name, Coded(np.empty(0, np.intp), list(self.order), True, True)), self.order)
        if not self.values:
            return describe(name, empty, categorical)
        # Stand-in rows with the same share of distinct values, as far as that can mark an identifier.
        n_values = len(self.values)
        n_rows = int(np.clip(self.n_known * self.share, n_values, 2 * n_values + IDENTIFIER_ROWS))
        column = describe(name, Coded(np.arange(n_rows) % n_values, self.values, self.declared), categorical)
        if not self.complete and column.kind in (Kind.CATEGORY, Kind.IGNORED):
            raise ValueError(f"column {name!r} has different types in different partitions: give it one")
        if self.share < 1 and column.kind is Kind.CATEGORY:
            raise ValueError(
                f"column {name!r} has more than {MAX_LEVELS:,} levels, which is the limit on Dask: "
                "drop it, or group its rare levels"
            )
        return _typed(column, self.values)


def _typed(column: Column, values: Sequence[Any]) -> Column:
    """With what its text levels were made from."""
    is_text = column.levels and isinstance(column.levels[0], str)
    return replace(column, level_type=level_type(values)) if is_text else column


def _witnesses(raw: np.ndarray | pd.DatetimeIndex) -> list[Any]:
    """A known value: if there is one with a time of day, that."""
    chosen = ~pd.isna(raw)
    if isinstance(raw, pd.DatetimeIndex) and (timed := microseconds(raw.values) % MICROSECONDS_PER_DAY > 0).any():
        chosen = timed
    return [raw[chosen.argmax()]] if chosen.any() else []


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of some partitions before they are encoded."""

    rows: dict[int, int]  # by partition; those without rows are left out
    digests: dict[Hashable, Digest]
    target: str
    values: np.ndarray  # the classes, or the least and the greatest target
    totals: np.ndarray  # each class's sample weight; empty for regression
    weights: np.ndarray  # the least and the greatest sample weight
    middle: float  # a typical value of a numeric target

    @property
    def n_rows(self) -> int:
        return sum(self.rows.values())


def worth_surveying(empty: pd.DataFrame, categorical: set[Hashable]) -> list[Hashable]:
    """The columns whose type does not already say that they are numbers. ``empty`` has the types."""
    return [label for label, kind in empty.dtypes.items() if label in categorical or kind.kind not in "fiu"]


def survey(number: int, partition: Partition, categorical: set[Hashable], classify: bool) -> Survey | None:
    """Check and survey one partition. None if it has no rows."""
    X, y, weight = partition.X, partition.y, partition.weights()
    if classify and partition.weightless_y is not None:  # a class stays one even if all its rows weigh nothing
        y = pd.concat([y, partition.weightless_y.drop_duplicates()])
    if not len(y):
        return None
    target, name = open_target(y, len(y))
    if classify:
        values, labels = encode_labels(target, name, "CARTRegressor")
        totals, middle = np.bincount(labels[: len(X)], weight, len(values)), 0.0
    else:
        numbers = encode_numbers(target, name)
        values, totals, middle = _extremes(numbers), np.empty(0), float(numbers.mean())
    digests = {label: Digest.of(_column(X, label), label in categorical) for label in X.columns}
    return Survey({number: len(X)} if len(X) else {}, digests, name, values, totals, _extremes(weight), middle)


def _column(X: pd.DataFrame, label: Hashable) -> Raw:
    try:
        return raw_column(X[label])
    except TypeError as error:
        raise TypeError(f"column {label!r}: {error}") from None


def merge_surveys(parts: Sequence[Survey | None]) -> Survey | None:
    surveys = [part for part in parts if part is not None]
    if not surveys:
        return None
    first, values = surveys[0], np.concatenate([part.values for part in surveys])
    totals = np.concatenate([part.totals for part in surveys])
    if len(totals):
        values, labels = encode_labels(raw_column(values), first.target, "CARTRegressor")
        totals = np.bincount(labels, totals)
    else:
        values = _extremes(encode_numbers(values, first.target))
    return Survey(
        {number: n_rows for part in surveys for number, n_rows in part.rows.items()},
        {name: Digest.merge(name, [part.digests[name] for part in surveys]) for name in first.digests},
        first.target,
        values,
        totals,
        _extremes(np.concatenate([part.weights for part in surveys])),
        float(np.mean([part.middle for part in surveys])),
    )


def _extremes(values: np.ndarray) -> np.ndarray:
    return np.array([values.min(), values.max()]) if len(values) else values


def describe_surveyed(
    found: Survey, empty: pd.DataFrame, names: list[str], categorical: set[Hashable]
) -> tuple[Column, ...]:
    """The columns of the whole table."""
    if not found.n_rows:
        raise ValueError("every sample_weight is zero, so there is nothing to learn from")
    return tuple(
        found.digests[label].column(name, label in categorical, _column(empty, label))
        if label in found.digests
        else Column(name)
        for label, name in zip(empty.columns, names, strict=True)
    )
