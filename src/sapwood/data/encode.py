"""Tables to float64 matrices: for training, which also describes the columns, and for a fitted schema."""

import datetime as dt
import difflib
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from sapwood._jit import kernel, uint64
from sapwood._threads import parallel_map
from sapwood.data.describe import describe
from sapwood.data.flags import flags_and_missing
from sapwood.data.sources import FEW_ROWS, Coded, Raw, Source, as_coded, open_source, take_rows
from sapwood.data.sparse import by_rows, is_sparse
from sapwood.data.values import encode_moments, encoded_missing_codes, encoder, level_type, microseconds
from sapwood.tree.schema import Column, Kind, Schema

MANY_ROWS = 20_000  # from here, threads pay


class IdentifierWarning(UserWarning):
    """A text column was set aside because nearly all its values differ."""


def encode_training(
    source: Source,
    categorical_features: Any = None,
    rows: np.ndarray | None = None,
    threads: int = 1,
    sparse: bool = False,
) -> tuple[tuple[Column, ...], np.ndarray]:
    """Describe and encode the columns of a table, or of some of its rows. With ``sparse``, a sparse matrix stays so."""
    names = source.names or [f"x{j}" for j in range(source.n_columns)]
    categorical = select_columns(categorical_features, names, "categorical_features")
    if sparse and not categorical and is_sparse(source.native):
        X = source.native if rows is None else source.native[rows]
        missing = np.isnan(X.data)
        flag, had_missing = (
            np.bincount(X.indices[own], minlength=len(names)) for own in ((X.data != 1) & ~missing, missing)
        )
        return tuple(map(_number_column, names, (flag == 0).tolist(), (had_missing > 0).tolist())), X
    if not categorical and (X := source.numbers()) is not None:
        X = X if rows is None else X[rows]
        return tuple(map(_number_column, names, *flags_and_missing(X, threads))), X
    X = np.empty((source.n_rows if rows is None else len(rows), source.n_columns), order="F")

    def read(j: int) -> Column:
        raw = take_rows(source.read(j, names[j], j in categorical), rows)
        if j in categorical and isinstance(raw, np.ndarray) and raw.dtype.kind in "iu":
            raw = _whole_numbers_as_coded(raw)
        column = describe(names[j], raw, j in categorical)
        if column.levels:
            return _encode_levels(column, as_coded(raw), X[:, j])
        X[:, j] = encode_column(column, raw)
        (flag,), (had_missing,) = flags_and_missing(X[:, j, None])
        return replace(column, flag=flag and column.kind is Kind.NUMBER, had_missing=had_missing)

    columns = tuple(parallel_map(read, range(source.n_columns), threads if len(X) > MANY_ROWS else 1))
    warn_of_identifiers(columns)
    return columns, X


def _whole_numbers_as_coded(numbers: np.ndarray) -> Coded:
    """Small whole numbers are their own codes, which saves hashing them."""
    numbers = np.ascontiguousarray(numbers)
    if len(numbers) and (least := int(numbers.min())) >= 0 and (largest := int(numbers.max())) < len(numbers) // 100:
        return Coded(numbers.astype(np.intp, copy=False), [*[None] * least, *range(least, largest + 1)])
    return as_coded(numbers)


def warn_of_identifiers(columns: tuple[Column, ...]) -> None:
    for column in columns:
        if column.kind is Kind.IGNORED:
            warnings.warn(
                f"column {column.name!r} is set aside as an identifier: nearly every value differs. "
                "To use it, name it in categorical_features",
                IdentifierWarning,
                stacklevel=6,
            )


@lru_cache(2**15)
def _number_column(name: str, flag: bool, had_missing: bool) -> Column:
    return Column(name, flag=flag, had_missing=had_missing)


def _encode_levels(column: Column, raw: Coded, out: np.ndarray) -> Column:
    """Fill ``out``, and return the column with what texts and exports need to know of its training values."""
    code_of = np.array([np.nan, *map(encoder(column), raw.values)])
    rows, known = np.zeros(len(code_of), np.int64), ~np.isnan(code_of)
    places = np.ascontiguousarray(raw.codes, np.int64).view()
    places.setflags(write=False)  # read-only and writeable arrays would be two types
    _look_up(places, code_of, out, rows)
    codes = code_of[known].astype(np.intp)
    declared = list(dict.fromkeys(codes.tolist())) if raw.declared else []
    in_order = declared == sorted(declared) or len(declared) != len(column.levels)
    return replace(
        column,
        had_missing=bool(rows[~known].any()),
        level_type=level_type(raw.values) if isinstance(column.levels[0], str) else None,
        level_rows=tuple(np.bincount(codes, rows[known], len(column.levels)).astype(np.int64).tolist()),
        declared=() if in_order else tuple(declared),
    )


@kernel
def _look_up(places: np.ndarray, code_of: np.ndarray, out: np.ndarray, rows: np.ndarray) -> None:
    """Encode and count each cell. The first of ``code_of`` and of ``rows`` is for the missing value, -1."""
    for row in range(len(places)):
        place = uint64(places[row] + 1)
        out[row] = code_of[place]
        rows[place] += 1


def encode(
    X: Any, schema: Schema, owner: str = "the model", threads: int = 1, narrow: bool = False, sparse: bool = False
) -> np.ndarray:
    """Encode a table for a fitted tree, by its reading rules. Named columns are matched by name, others by position.

    With ``narrow``, a float32 array is not widened here: routing does that cell by cell. With ``sparse``, a sparse
    matrix that needs no encoding stays sparse.
    """
    plain = schema.only_numbers and not schema.with_missing_codes
    if sparse and plain and is_sparse(X) and X.shape[1:] == (len(schema.columns),):
        return by_rows(X)
    encoded = _encode_table(X, schema, owner, threads, narrow)
    if schema.with_missing_codes:
        encoded = encoded.copy("K")  # it may be the caller's own array
        for feature in schema.with_missing_codes:
            cells = encoded[:, feature]
            cells[np.isin(cells, encoded_missing_codes(schema.columns[feature]))] = np.nan
    return encoded


def _encode_table(X: Any, schema: Schema, owner: str, threads: int, narrow: bool) -> np.ndarray:
    laid_out = type(X) is np.ndarray and schema.only_numbers and X.shape[1:] == (len(schema.columns),)
    if (
        laid_out
        and (X.dtype.char == "d" or (narrow and X.dtype.char == "f" and len(X) > MANY_ROWS))
        and X.dtype.isnative
    ):
        return X
    source = _labelled(open_source(X), schema)
    laid_out = schema.only_numbers and source.n_columns == len(schema.columns) and source.names in (None, schema.names)
    if laid_out and (numbers := source.numbers()) is not None:
        return numbers
    places = _match(source, schema, owner)
    if source.rows is not None and 0 < source.n_rows <= FEW_ROWS:
        return np.array([_encode_cells(row, places, schema) for row in source.rows()])
    encoded = np.empty((source.n_rows, len(places)), order="F")

    def read(j: int) -> None:
        column, place = schema.columns[j], places[j]
        encoded[:, j] = np.nan if place is None else encode_column(column, _read(source, place, column))

    parallel_map(read, range(len(places)), threads if source.n_rows > MANY_ROWS else 1)
    return encoded


def row_cells(row: Any, schema: Schema) -> list[Any]:
    """One row's own values in the schema's order, from a one-row table, a Series, a mapping or an array."""
    if isinstance(row, pd.Series):
        row = row.to_numpy() if row.index.equals(pd.RangeIndex(len(row))) else row.to_dict()
    if isinstance(row, Mapping):
        row = pd.DataFrame([list(row.values())], columns=list(row), dtype=object)
    elif not hasattr(row, "columns") and np.ndim(row) == 1 and not getattr(getattr(row, "dtype", None), "names", None):
        row = row[None, :] if isinstance(row, np.ndarray) else [row]
    source = _labelled(open_source(row), schema)
    if source.n_rows != 1:
        raise ValueError(f"expected one row, but got {source.n_rows}")
    pairs = zip(_match(source, schema, "the model"), schema.columns, strict=True)
    cells = [None if place is None else as_coded(_read(source, place, column)) for place, column in pairs]
    return [None if cell is None or cell.codes[0] < 0 else cell.values[cell.codes[0]] for cell in cells]


def encode_row(cells: list[Any], schema: Schema) -> np.ndarray:
    """Encode what `row_cells` gave."""
    places = [None if column.kind is Kind.IGNORED else j for j, column in enumerate(schema.columns)]
    return np.array(_encode_cells(cells, places, schema))


def _encode_cells(cells: Any, places: list[int | None], schema: Schema) -> list[float]:
    pairs = zip(schema.columns, places, strict=True)
    return [np.nan if place is None else encoder(column)(cells[place]) for column, place in pairs]


def encode_column(column: Column, raw: Raw) -> np.ndarray | float:
    if column.kind is Kind.IGNORED:
        return np.nan
    if isinstance(raw, np.ndarray):
        if column.kind is Kind.NUMBER and raw.dtype.kind != "m":
            return raw
        if column.kind is Kind.DURATION and raw.dtype.kind == "m":
            return microseconds(raw)
    if isinstance(raw, pd.DatetimeIndex) and column.kind in (Kind.DATE, Kind.DATETIME):
        return encode_moments(column, raw)
    coded = as_coded(raw)
    if column.kind is Kind.DATE and set(map(type, coded.values)) == {dt.date}:
        return np.append(encode_moments(column, pd.DatetimeIndex(coded.values)), np.nan).take(coded.codes)
    return np.array([*map(encoder(column), coded.values), np.nan]).take(coded.codes)


def _read(source: Source, place: int, column: Column) -> Raw:
    return source.read(place, column.name, column.kind is not Kind.NUMBER)


def _labelled(source: Source, schema: Schema) -> Source:
    """The labels 0, 1, 2, ... of a pandas frame are usually mere positions, but not once they have been moved."""
    if not isinstance(source.native, pd.DataFrame) or (source.names is not None) == schema.named:
        return source
    counted = list(map(str, range(source.n_columns)))
    if source.names is None:
        return replace(source, names=counted) if set(schema.names) <= set(counted) else source
    if source.names != counted and set(source.names) == set(counted):
        raise ValueError(
            f"the columns are numbered out of order ({', '.join(source.names[:10])}), and the model knows its own "
            "only by position. Pass X.sort_index(axis=1) to go by their numbers, or X.to_numpy() to go by their order"
        )
    return source


def _match(source: Source, schema: Schema, owner: str) -> list[int | None]:
    """Where each of the schema's columns stands in the source; None for those that were set aside."""
    needed = [column.name for column in schema.columns if column.kind is not Kind.IGNORED]
    if source.names is not None and (schema.named or set(needed) <= set(source.names)):
        names = source.names
    elif source.n_columns in (len(schema.columns), len(needed)):
        names = schema.names if source.n_columns == len(schema.columns) else needed
    else:
        raise ValueError(
            f"X has {source.n_columns} features, but {owner} is expecting {len(schema.columns)} features as input"
        )
    place = {name: j for j, name in enumerate(names)}
    if lacking := [name for name in needed if name not in place]:
        listed = ", ".join(map(repr, lacking[:10])) + (", ..." if len(lacking) > 10 else "")
        hint = suggestion(lacking[0], sorted(set(names) - set(needed)))
        raise ValueError(f"the table lacks the column{'s' * (len(lacking) > 1)} {listed} that {owner} needs{hint}")
    return [None if column.kind is Kind.IGNORED else place[column.name] for column in schema.columns]


def select_columns(selection: Any, names: list[str], parameter: str) -> set[int]:
    """The positions that a list of names, a list of positions or a boolean mask stands for."""
    if selection is None or (isinstance(selection, str) and selection == "from_dtype"):
        return set()  # scikit-learn's "from_dtype" asks for what is done anyway
    items = list(selection) if pd.api.types.is_list_like(selection) else [selection]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise ValueError(f"{parameter} is a mask of {len(items)} entries, but X has {len(names)} columns")
        return {j for j, chosen in enumerate(items) if chosen}
    positions = set()
    for item in items:
        if isinstance(item, Integral) and -len(names) <= int(item) < len(names):
            positions.add(int(item) % len(names))
        elif item in names:
            positions.add(names.index(str(item)))
        else:
            raise ValueError(f"{parameter} names {item!r}, which is not a column{suggestion(str(item), names)}")
    return positions


def suggestion(name: str, names: list[str]) -> str:
    """`` (did you mean ...?)`` if one of the names is close, otherwise nothing."""
    folded = {other.casefold(): other for other in names}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    return f" (did you mean {folded[close[0]]!r}?)" if close else ""
