"""Working out what kind of column each one is."""

import datetime as dt
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sapwood.data.sources import Coded, Raw, as_coded
from sapwood.data.values import (
    DURATIONS,
    MICROSECONDS_PER_DAY,
    MOMENTS,
    NUMBERS,
    as_level,
    as_moments,
    is_missing,
    microseconds,
)
from sapwood.tree.schema import Column, Kind, Level

# Text is an identifier if there are more rows than this, and at least this share of them differ.
IDENTIFIER_ROWS = 10
IDENTIFIER_SHARE = 0.9

# Up to this many different numbers beside text are levels ("1", 2, "3+"); more are a spoilt number column.
NUMBERS_AMONG_TEXT = 20

FIRST_ROWS = 2000  # usually show every level, which saves reading the rest


def describe(name: str, raw: Raw, categorical: bool = False) -> Column:
    """The description of a training column. ``categorical`` means that the user named it as a category."""
    if isinstance(raw, Coded) and raw.ordered and not categorical:
        return Column(name, Kind.ORDERED, tuple(map(as_level, raw.values)))
    if categorical or (isinstance(raw, np.ndarray) and raw.dtype.kind == "b"):
        return Column(name, Kind.CATEGORY, sorted_levels(_present(as_coded(raw))))
    if isinstance(raw, Coded):
        return _describe_objects(name, raw)
    if isinstance(raw, pd.DatetimeIndex):
        return _describe_moments(name, raw)
    if raw.dtype.kind == "m":
        return Column(name, Kind.DURATION)
    return Column(name)


def sorted_levels(values: list[Any]) -> tuple[Level, ...]:
    levels = set(map(as_level, values))
    if any(isinstance(level, str) for level in levels):
        return tuple(sorted(set(map(str, levels))))
    return tuple(sorted(levels))  # type: ignore[type-var]


def is_identifier(n_distinct: int, n_known: int) -> bool:
    return n_known > IDENTIFIER_ROWS and n_distinct >= IDENTIFIER_SHARE * n_known


def _present(raw: Coded) -> list[Any]:
    seen, known = np.zeros(len(raw.values) + 1, bool), np.array([not is_missing(value) for value in raw.values], bool)
    seen[raw.codes[:FIRST_ROWS]] = True
    if not seen[:-1][known].all():
        seen[raw.codes] = True
    return list(compress(raw.values, (seen[:-1] & known).tolist()))


def _describe_objects(name: str, raw: Coded) -> Column:
    values = _present(raw)
    types = set(map(type, values))

    def all_are(*kinds: type) -> bool:
        return not raw.declared and all(issubclass(found, kinds) for found in types)

    if not values:
        return Column(name, Kind.CATEGORY)
    if all_are(*DURATIONS):
        return Column(name, Kind.DURATION)
    if all_are(*NUMBERS) and not all_are(bool, np.bool_):
        return describe(name, np.array(values, np.float64))
    if all_are(*MOMENTS):
        return _describe_moments(name, as_moments(values))
    if all_are(dt.time):
        return Column(name, Kind.TIME)
    if str in types and len(types) > 1 and not raw.declared:
        _refuse_spoilt_numbers(name, values)
    levels = sorted_levels(values)
    if isinstance(levels[0], str) and is_identifier(len(levels), int(np.count_nonzero(raw.codes >= 0))):
        return Column(name, Kind.IGNORED)
    return Column(name, Kind.CATEGORY, levels)


def _refuse_spoilt_numbers(name: str, values: list[Any]) -> None:
    texts = [value for value in values if isinstance(value, str)]
    if len(values) - len(texts) > max(NUMBERS_AMONG_TEXT, len(texts)):
        raise ValueError(
            f"column {name!r} mixes numbers or dates with text such as {texts[0]!r}. Replace the text by a "
            "missing value, or name the column in categorical_features"
        )


def _describe_moments(name: str, moments: pd.DatetimeIndex) -> Column:
    if moments.tz is not None:
        return Column(name, Kind.DATETIME, time_zone=_zone_name(moments.tz))
    has_clock = (microseconds(moments.values) % MICROSECONDS_PER_DAY > 0).any()
    return Column(name, Kind.DATETIME if has_clock else Kind.DATE)


def _zone_name(zone: dt.tzinfo) -> str:
    """A name that means the same on every machine. A zone without one, such as "local time", is taken as UTC."""
    if (offset := zone.utcoffset(None)) is not None:
        return str(dt.timezone(offset))
    try:
        return pa.timestamp("us", zone).tz.rpartition("zoneinfo/")[2]  # dateutil names a zone by its file
    except (AttributeError, TypeError, ValueError):
        return "UTC"
