"""Dates and times in their usual spellings. Day and month are never guessed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.cells import Cells, among, flags, matching
from sapwood.files.notes import Note

CENTURY_TURNS_AT = 50  # a two-digit year from here on is 19xx

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|"
    "oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>(?:[ap]m)?)"
    r" ?(?P<zone>(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)"
)
_DATE = (
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/.年]|\.? )"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/.月]|[.,]? )(?P<c>\d{{4}}|\d\d?)日?"
)

ORDER_WORDS = {"day-first": "day first", "month-first": "month first", "year-first": "year first"}


class _Parts(NamedTuple):
    """Each cell's three date fields as written, from left to right, and what is known of their order."""

    fields: np.ndarray  # (3, cells); NaN if the cell is no date
    order: np.ndarray  # "day-first", "month-first", "year-first", or "" where the cell does not tell
    short: np.ndarray  # the year has two digits
    dotted: np.ndarray
    clock: dict[str, pa.Array]


def _extract(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(pc.utf8_lower(pc.utf8_normalize(text, "NFKC")), f"^{pattern}$")
    return {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}


def _number(text: pa.Array) -> np.ndarray:
    """Digits or a month's name as a number; NaN if empty."""
    month = pc.add(pc.index_in(pc.utf8_slice_codeunits(text, 0, 3), pa.array(_MONTHS)), 1)
    digits = pc.if_else(pc.or_(pc.is_valid(month), pc.equal(text, "")), None, text)
    return pc.coalesce(digits.cast(pa.float64()), month.cast(pa.float64())).to_numpy(zero_copy_only=False)


def _split(text: pa.Array) -> _Parts:
    found = _extract(text, f"{_DATE}(?:(?:t|,? +){_CLOCK})?")
    a, b, c = found["a"], found["b"], found["c"]
    long_a, long_c = matching(a, r"\d{4}"), matching(c, r"\d{4}")
    named_a, named_b = flags(pc.ascii_is_alpha(a)), flags(pc.ascii_is_alpha(b))
    known = [long_a | among(found["mark"], ["年"]), named_a, named_b]
    order = np.select(known, ["year-first", "month-first", "day-first"], "")
    fields = np.array([_number(a), _number(b), _number(c)])
    short, dotted = ~long_a & ~long_c, among(found["mark"], ["."])
    spaced = among(found["mark"], [" "]) & ~named_a & ~named_b
    version = short & dotted & ~matching(text, r"\d\d\.\d\d\.\d\d.*")  # such as 1.2.10
    fields[:, spaced | version | (~long_a & matching(c, r"\d") & (order != "year-first"))] = np.nan
    return _Parts(fields, order, short, dotted, found)


def _days(parts: _Parts, order: str) -> np.ndarray:
    """The dates, if the cells that do not tell their order have this one; NaT where there is no such day."""
    a, b, c = parts.fields
    orders = np.where(parts.order == "", order, parts.order)
    year_first, month_first = orders == "year-first", orders == "month-first"
    year, month = np.where(year_first, a, c), np.where(month_first, a, b)
    day = np.select([year_first, month_first], [c, b], a)
    year = year + parts.short * np.where(year < CENTURY_TURNS_AT, 2000, 1900)
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (year >= 1000)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).view("M8[M]")
    days = months.astype("M8[D]") + np.where(valid, day - 1, 0).astype(np.int64).view("m8[D]")
    return np.where(valid & (days.astype("M8[M]") == months), days, np.datetime64("NaT", "D"))


def _fitting_orders(parts: _Parts) -> list[str]:
    """The orders under which most of the cells that do not tell their own are real days."""
    untold = (parts.order == "") & ~np.isnan(parts.fields[0])
    if not untold.any():
        return []
    orders = ["day-first", "month-first"]
    a, _, c = (len(np.unique(field[untold])) for field in parts.fields)
    if parts.short[untold].all() and a < c:  # a table has fewer different years than days
        orders.append("year-first")
    real = [np.count_nonzero(~np.isnat(_days(parts, order)[untold])) for order in orders]
    fitting = [order for order, count in zip(orders, real, strict=True) if count == max(real)]
    dotted = parts.dotted[untold].all()  # nobody writes the month first with dots
    return [order for order in fitting if not (dotted and order == "month-first")] or fitting


def date_order(text: pa.Array) -> str | None:
    """The order of day and month that these cells show, if they show one."""
    orders = _fitting_orders(_split(text))
    return orders[0] if len(orders) == 1 else None


def read_dates(
    cells: Cells, given: str | None, usual: str | None, notes: list[Note], *, required: bool
) -> tuple[pa.Array, str | None] | None:
    """The moment for each distinct cell, and the order used; None if the column holds something else.

    The ``given`` order holds whatever the column shows. The ``usual`` one holds if the column shows none.
    """
    parts = _split(cells.values)
    orders = _fitting_orders(parts)
    order = given or (usual if usual in orders else orders[0] if orders else None)
    days = _days(parts, order or "day-first")
    moments = days + _time_of_day(parts.clock)
    strays = np.isnat(moments) & ~cells.gap_words
    real = ~np.isnat(_days(parts, orders[0])) if given and orders else ~np.isnat(moments)
    if not required and real.sum() <= (~real & ~cells.gap_words).sum():
        return None
    if strays.any():
        cells.refuse_stray(strays, f"{order} date" if orders else "date")
    if len(orders) > 1 and order not in (given, usual):
        differ = np.any([_days(parts, other) != days for other in orders], axis=0) & ~np.isnat(days)
        if differ.any():
            options = " or ".join(f"`dates={order!r}`" for order in orders)
            cells.refuse(differ, f"can be read as more than one day, like the rest of the column. Pass {options}")
        order = None
    elif orders:
        notes.append(Note(ORDER_WORDS[str(order)]))
    return _zoned(cells, moments, parts.clock["zone"]), order if orders else None


def _time_of_day(clock: dict[str, pa.Array]) -> np.ndarray:
    hour, minute, second = (np.nan_to_num(_number(clock[part])) for part in ("hour", "minute", "second"))
    am, pm = among(clock["half"], ["am"]), among(clock["half"], ["pm"])
    valid = (hour < np.where(am | pm, 13, 24)) & (minute < 60) & (second < 60)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    microseconds = np.rint((hour * 3600 + minute * 60 + second) * 1e6).astype(np.int64).view("m8[us]")
    return np.where(valid, microseconds, np.timedelta64("NaT", "us"))


def _zoned(cells: Cells, moments: np.ndarray, zone: pa.Array) -> pa.Array:
    bare = among(zone, [""])
    if bare.all():
        return pa.array(moments)
    if (lacking := bare & ~np.isnat(moments)).any():
        cells.refuse(lacking, "has no time zone, but others in the column have one. Give all a zone, or none")
    zones = pc.replace_substring_regex(zone, "^(z|utc|gmt|)$", "+00").dictionary_encode()
    offsets = [pd.Timestamp(f"2000-01-01T00:00{name}").utcoffset() for name in zones.dictionary.to_pylist()]
    return pa.array(moments - np.array(offsets, "m8[us]")[zones.indices.to_numpy()], pa.timestamp("us", "UTC"))


def read_times(cells: Cells, *, required: bool) -> pa.Array | None:
    """The time of day for each distinct cell, or None if the column holds something else."""
    clock = _extract(cells.values, _CLOCK)
    written = ~among(clock["hour"], [""]) & among(clock["zone"], [""])
    times = _time_of_day(clock)
    real = written & ~np.isnat(times)
    strays = ~real & ~cells.gap_words
    if not required and (real.sum() <= strays.sum() or (written & ~real).any()):
        return None
    if strays.any():
        cells.refuse_stray(strays, "time of day")
    return pa.array(times.view(np.int64), pa.time64("us"), mask=~real)
