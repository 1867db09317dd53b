"""NumPy, pandas, polars and Arrow tables, seen through one small interface."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from sapwood.data.sparse import by_rows, dense, is_sparse

FEW_ROWS = 8  # up to here, going cell by cell beats taking a frame's columns apart


class Coded(NamedTuple):
    """A column as positions in a list of its distinct values; -1 is a missing value."""

    codes: np.ndarray
    values: list[Any]
    declared: bool = False  # the user made it a categorical
    ordered: bool = False


# A column as it was given: an array of numbers, booleans or timedeltas, moments, or anything else.
Raw: TypeAlias = np.ndarray | pd.DatetimeIndex | Coded


@dataclass
class Source:
    """A table that has not been encoded yet."""

    n_rows: int
    n_columns: int
    names: list[str] | None
    column: Callable[[int], Raw]
    native: Any
    rows: Callable[[], Any] | None = None  # each row's own values

    def read(self, place: int, name: str, as_levels: bool) -> Raw:
        """One column, with its ``name`` in any error."""
        if not as_levels and isinstance(self.native, np.ndarray) and self.native.dtype.kind == "U":
            with suppress(ValueError):  # NumPy turns every number of a table with text into text
                return self.native[:, place].astype(np.float64)
        try:
            return self.column(place)
        except TypeError as error:
            raise TypeError(f"column {name!r}: {error}") from None

    def numbers(self) -> np.ndarray | None:
        """The table as one float64 matrix, if it holds plain numbers alone; where possible, not a copy."""
        table: Any = dense(self.native)
        if isinstance(table, pd.DataFrame):
            if all(isinstance(kind, np.dtype) and kind.kind in "fiu" for kind in set(table.dtypes.values)):
                table = table.to_numpy(np.float64)
        elif _is_polars(table) and all(kind.is_float() or kind.is_integer() for kind in table.dtypes):
            table = np.array(table.rows(), np.float64) if 0 < self.n_rows <= FEW_ROWS else table.to_numpy()
        if not isinstance(table, np.ndarray) or table.dtype.kind not in "fiu":
            return None
        return np.asarray(table, np.float64, order="F" if table.flags.f_contiguous else "C")


def _is_polars(X: Any) -> bool:
    return hasattr(type(X), "iter_rows")


def open_source(X: Any) -> Source:
    if is_sparse(X) and X.ndim == 2:
        rows = by_rows(X)
        whole = cache(lambda: dense(rows))
        return Source(X.shape[0], X.shape[1], None, lambda j: whole()[:, j], rows)
    if isinstance(X, Mapping):  # columns by name, or the cells of one row
        X = pd.DataFrame(X if any(map(pd.api.types.is_list_like, X.values())) else [X])
    elif isinstance(X, list) and X and isinstance(X[0], Mapping):
        X = pd.DataFrame(X)
    if isinstance(X, pd.DataFrame):
        counted = X.columns.dtype.kind == "i" and X.columns.equals(pd.RangeIndex(X.shape[1]))
        names = None if counted else _unique([str(name) for name in X.columns.tolist()])
        return Source(len(X), X.shape[1], names, lambda j: raw_column(X.iloc[:, j]), X, lambda: X.to_numpy(object))
    if _is_polars(X):
        return Source(len(X), X.width, X.columns, lambda j: raw_column(X.to_series(j)), X, X.rows)
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "schema"):
        table = pa.table(X)
        return Source(
            len(table), table.num_columns, _unique(table.column_names), lambda j: raw_column(table.column(j)), table
        )
    array = _as_array(dense(X))
    if array.dtype.names:
        return open_source(pd.DataFrame(array))
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, but it has {array.ndim} dimension(s). Reshape your data: "
            "array.reshape(-1, 1) for one column, or array.reshape(1, -1) for one row"
        )
    return Source(len(array), array.shape[1], None, lambda j: raw_column(array[:, j]), array)


def _as_array(X: Any) -> np.ndarray:
    if type(X) is np.ndarray:
        return X
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"X must be a table, not a file's name: use sapwood.read_table({str(X)!r})")
    if hasattr(X, "collect") or hasattr(X, "__dask_graph__"):
        raise TypeError(f"X is a lazy {type(X).__name__}: collect or compute it first")
    if isinstance(X, np.ma.MaskedArray):
        return unmasked(X)
    array = np.asarray(X)
    return np.asarray(X, object) if array.dtype.kind == "U" else array  # keep numbers beside text as numbers


def unmasked(array: np.ma.MaskedArray) -> np.ndarray:
    """The array with NaN where it is masked."""
    if not array.mask.any():
        return array.data
    return np.where(array.mask, np.nan, array.data if array.dtype.kind in "fiu" else array.data.astype(object))


def _unique(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"duplicate column names: {', '.join(map(repr, repeated))}. Give each its own name")
    return names


def raw_column(column: Any) -> Raw:
    """One column of any library in the form that is quickest to encode."""
    if isinstance(column, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return _from_pandas(column)
    if hasattr(column, "to_arrow"):
        beyond_arrow = str(column.dtype) in ("Object", "Int128", "UInt128")
        column = np.fromiter(column, object, len(column)) if beyond_arrow else column.to_arrow()
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return _from_arrow(column)
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder())
    if column.dtype.kind in "fiubm":
        return column
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column)
    try:
        codes, values = pd.factorize(column.astype(object, copy=False))
    except TypeError as error:
        raise TypeError(f"each cell of the argument must be a string, a number or a date ({error})") from None
    return Coded(codes, values.tolist())


def _from_pandas(column: Any) -> Raw:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return Coded(pd.Categorical(column).codes, dtype.categories.tolist(), True, bool(dtype.ordered))
    if isinstance(dtype, pd.DatetimeTZDtype):
        return pd.DatetimeIndex(column)
    if isinstance(dtype, pd.PeriodDtype):
        codes, periods = pd.factorize(column)
        return Coded(codes, list(periods))
    if isinstance(dtype, np.dtype | pd.SparseDtype | pd.IntervalDtype):
        return raw_column(np.asarray(column))
    return _from_arrow(pa.array(column))


def _from_arrow(column: pa.Array | pa.ChunkedArray) -> Raw:
    kind = column.type
    if pa.types.is_timestamp(kind):
        return pd.DatetimeIndex(column.to_pandas())
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)  # rounds correctly
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_duration(kind):
        array = column.to_numpy(zero_copy_only=False)
        # A missing value turns integers into floats, which would merge long codes.
        if not (pa.types.is_integer(kind) and column.null_count and (abs(array) >= 2**53).any()):
            return array
    if pa.types.is_nested(kind):
        raise TypeError(f"each cell of the argument must be a string, a number or a date, not a {kind}")
    declared = pa.types.is_dictionary(kind)
    coded = column if declared else column.dictionary_encode()
    if isinstance(coded, pa.ChunkedArray):
        coded = coded.combine_chunks()
    codes = coded.indices.cast(pa.int32()).fill_null(-1).to_numpy()
    return Coded(codes, coded.dictionary.to_pylist(), declared, declared and kind.ordered)


def take_rows(column: Raw, rows: np.ndarray | None) -> Raw:
    if rows is None:
        return column
    return column._replace(codes=column.codes[rows]) if isinstance(column, Coded) else column[rows]


def as_coded(column: Raw) -> Coded:
    if isinstance(column, Coded):
        return column
    codes, values = pd.factorize(column)
    return Coded(codes, list(values))
