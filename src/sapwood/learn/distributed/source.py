"""The user's Dask collections, seen as one list of `Partition`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import pandas as pd
from dask.delayed import Delayed

from sapwood.data.partitions import Partition


@dataclass(frozen=True, eq=False)
class Partitioned:
    X: dd.DataFrame
    y: dd.Series
    weight: dd.Series | None = None
    groups: dd.Series | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "Partitioned":
        X, optional = as_frame(X), {"sample_weight": sample_weight, "groups": groups}
        others = (None if column is None else _as_series(column, name, X) for name, column in optional.items())
        return cls(X, _as_series(y, "y", X), *others)

    def map(self, function: Callable[..., Any], **arguments: Any) -> list[Delayed]:
        """``function(number, partition, **arguments)`` for each partition.

        It is all one Dask expression, so a file is read once for X, y and the weights, only the columns in
        use are read, and the raw rows are gone when the task ends.
        """
        call = partial(_call, partial(function, **arguments))
        options = {"enforce_metadata": False, "align_dataframes": False, "clear_divisions": True}
        # Tuning would join the partitions of a narrow read, which then no longer pair with the others.
        with dask.config.set({"optimization.tune.active": False}):
            return dd.map_partitions(
                call, self.X, self.y, self.weight, self.groups, meta=self.X._meta, **options
            ).to_delayed()


def _call(function: Callable[..., Any], X: pd.DataFrame, *columns: Any, partition_info: Any = None) -> Any:
    """Bad input is reported with its partition, since positions count from the start of that."""
    number = partition_info["number"]
    try:
        return function(number, Partition(X, *columns).weighty())
    except (ValueError, TypeError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"partition {number}: {error}") from None


def as_frame(X: Any) -> dd.DataFrame:
    if isinstance(X, da.Array) and X.ndim == 2:
        return dd.from_dask_array(X.rechunk({1: -1}))
    if not isinstance(X, dd.DataFrame):
        raise TypeError(f"X must be a Dask DataFrame or a 2-D Dask array, not a Dask {type(X).__name__}")
    return X


def _as_series(column: Any, name: str, X: dd.DataFrame) -> dd.Series:
    if isinstance(column, da.Array) and column.ndim == 1:
        column = dd.from_dask_array(column)
    elif isinstance(column, dd.DataFrame) and len(column.columns) == 1:
        column = column[column.columns[0]]
    if not isinstance(column, dd.Series):
        kind = f"{type(column).__module__.partition('.')[0]}.{type(column).__name__}"
        raise TypeError(f"X is a Dask frame, so {name} must be one Dask column, not {kind}")
    if column.npartitions != X.npartitions:
        raise ValueError(
            f"X has {X.npartitions} partitions but {name} has {column.npartitions}: take both from one Dask frame"
        )
    return column
