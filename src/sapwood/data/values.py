"""What one cell means in a column. Faster paths for whole columns give the same numbers."""

import datetime as dt
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from sapwood.tree.schema import Column, Kind, Level

NUMBERS = (int, float, Real, Decimal, np.bool_)
MOMENTS = (dt.date, np.datetime64, pd.Period)
DURATIONS = (dt.timedelta, np.timedelta64)
MICROSECONDS_PER_DAY = 86_400_000_000
MIDNIGHT = " 00:00:00"

_LEVEL_TYPES: dict[str, Any] = {
    "datetime": (dt.date, np.datetime64),
    "time": dt.time,
    "duration": DURATIONS,
    "bytes": bytes,
}


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or bool(value != value)


def as_level(value: Any) -> Level:
    """The value as text, a boolean or a number, which is all that a model file or a database can hold."""
    if isinstance(value, DURATIONS):  # each library spells its own differently
        return str(pd.Timedelta(value).to_pytimedelta())
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value))
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a missing value turns a column of codes into floats
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if type(value) in (str, bool, int, float) else str(value)


def level_type(values: Iterable[Any]) -> str | None:
    """What `Column.level_type` is for the levels that `as_level` makes of these values."""
    types = {type(value) for value in values if not is_missing(value)}
    fitting = (name for name, kinds in _LEVEL_TYPES.items() if all(issubclass(own, kinds) for own in types))
    return next(fitting, None) if types else None


def encoder(column: Column) -> Callable[[Any], float]:
    """The function from a cell of this column to its encoded number."""
    known = _level_code if column.kind in (Kind.CATEGORY, Kind.ORDERED) else _ordered_value
    if column.missing_codes and known is _ordered_value:
        known = _value_unless_missing_code
    return lambda value: np.nan if is_missing(value) else known(column, value)


def encoded_missing_codes(column: Column) -> list[float]:
    """The encoded numbers that stand for a missing value. A column of levels has none: `Column.codes` omits them."""
    found = set()
    for code in () if column.levels or column.kind in (Kind.CATEGORY, Kind.IGNORED) else column.missing_codes:
        with suppress(ValueError):  # a code such as "?" is no number and no date
            found.add(float(code) if column.kind is Kind.NUMBER else _ordered_value(column, code))
    return sorted(number for number in found if number == number)


def _value_unless_missing_code(column: Column, value: Any) -> float:
    if isinstance(value, str):
        if value.strip() in column.missing_codes:
            return np.nan
        if column.kind is Kind.NUMBER:
            with suppress(ValueError):  # beside a code such as "?", the numbers are text too
                value = float(value)
    encoded = _ordered_value(column, value)
    return np.nan if encoded in encoded_missing_codes(column) else encoded


def _level_code(column: Column, value: Any) -> float:
    level = as_level(value)
    if isinstance(value, dt.date) and level not in column.codes:  # a date and its midnight are one level
        level = str(value).removesuffix(MIDNIGHT) if isinstance(value, dt.datetime) else f"{value}{MIDNIGHT}"
    return column.codes.get(level, column.codes.get(str(level), np.nan))


def _ordered_value(column: Column, value: Any) -> float:
    if column.kind is Kind.NUMBER:
        if isinstance(value, NUMBERS):
            return float(value)
        what = "the text" if isinstance(value, str) else f"the {type(value).__name__}"
        raise ValueError(f"column {column.name!r} holds numbers, but here it has {what} {value!r}")
    try:
        if column.kind is Kind.TIME:
            clock = dt.time.fromisoformat(value) if isinstance(value, str) else value
            return ((clock.hour * 60 + clock.minute) * 60 + clock.second) * 1e6 + clock.microsecond
        if column.kind is Kind.DURATION and isinstance(value, (str, *DURATIONS)):
            return float(microseconds(np.array([pd.Timedelta(value).to_timedelta64()]))[0])
        if column.kind is not Kind.DURATION and isinstance(value, (str, *MOMENTS)):
            moment = dt.datetime.fromisoformat(value) if isinstance(value, str) else value
            return float(encode_moments(column, as_moments([moment]))[0])
    except (ValueError, AttributeError):
        pass
    raise ValueError(f"column {column.name!r} holds {column.kind}s, but here it has {value!r}")


def as_moments(values: list[Any]) -> pd.DatetimeIndex:
    """A period counts as its start, and moments of different zones are taken to UTC."""
    values = [value.start_time if isinstance(value, pd.Period) else value for value in values]
    if len(zones := {str(getattr(value, "tzinfo", None)) for value in values}) > 1:
        return pd.to_datetime(values, utc=True)
    return pd.DatetimeIndex(values, dtype="M8[us]" if zones == {"None"} else None)  # pandas 2 would end in 2262


def microseconds(times: np.ndarray) -> np.ndarray:
    """Datetimes or timedeltas of any unit as whole microseconds, with NaN for NaT."""
    return np.where(np.isnat(times), np.nan, times.astype(f"{times.dtype.kind}8[us]").view(np.int64))


def encode_moments(column: Column, moments: pd.DatetimeIndex) -> np.ndarray:
    """Moments without a zone are read in the column's zone; a column without one reads the wall clock."""
    if column.time_zone is not None:
        if moments.tz is None:
            in_summer = np.ones(len(moments), bool)
            moments = moments.tz_localize(column.time_zone, ambiguous=in_summer, nonexistent="shift_forward")
        moments = moments.tz_convert("UTC")
    encoded = microseconds(moments.tz_localize(None).to_numpy())
    return np.floor(encoded / MICROSECONDS_PER_DAY) if column.kind is Kind.DATE else encoded
