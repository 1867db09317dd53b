"""Dates and times in their usual spellings. The order of day and month comes from the column, or from the user."""

import calendar
import datetime as dt
import re
import unicodedata
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sapwood.files.cells import Cells
from sapwood.files.notes import Note

EARLIEST_MIDDLE_YEAR = 1940  # a column of two-digit years has its middle in the hundred years from here

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|"
    "oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?([-/.年]|\.? )(\d\d?|{_MONTH})(?:st|nd|rd|th)?(?:[-/.月]|[.,]? )"
    r"(\d{4}|\d\d?)日?"
)
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(z|utc|gmt|([-+]\d\d)(?::?(\d\d))?)?")
_DATE_AND_CLOCK = re.compile(r"(.*?)(?:t|,? +)(\d\d?:.*)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_EPOCH = dt.date(1970, 1, 1).toordinal()


class DateStyle(NamedTuple):
    """What a column's cells may leave open."""

    order: str | None = None  # "day-first", "month-first" or "year-first"
    middle_year: int | None = None  # a two-digit year takes the century that brings it nearest to this


class _Date(NamedTuple):
    fields: tuple[int, int, int]  # from left to right
    order: str | None  # if the cell itself shows it
    short: bool  # the year has two digits
    dotted: bool


class _Clock(NamedTuple):
    microseconds: int | None  # since midnight, less the zone's offset; None if there is no such time
    zoned: bool


@lru_cache(1 << 15)
def _parse_date(text: str) -> _Date | None:
    if (found := _DATE.fullmatch(text)) is None:
        return None
    a, mark, b, c = found.groups()
    year_first = (len(a) == 4 and a.isdigit()) or mark == "年"
    order = "year-first" if year_first else "month-first" if a.isalpha() else "day-first" if b.isalpha() else None
    short = len(a if year_first else c) < 4
    version = short and mark == "." and len(a + b + c) < 6  # such as 1.2.10
    if version or (mark == " " and (a + b).isdigit()) or (len(c) == 1 and not year_first):
        return None
    first, second = (int(field) if field.isdigit() else _MONTHS.index(field[:3]) + 1 for field in (a, b))
    return _Date((first, second, int(c)), order, short, mark == ".")


@lru_cache(1 << 17)
def _parse_clock(text: str) -> _Clock | None:
    if (found := _CLOCK.fullmatch(text)) is None:
        return None
    hour, minute, second, half = int(found[1]), int(found[2]), float(found[3] or 0), found[4]
    if hour >= (13 if half else 24) or minute >= 60 or second >= 60:
        return _Clock(None, False)
    hour = hour % 12 + 12 * (half == "pm") if half else hour
    offset = int(found[6]) * 60 + int(found[6][0] + (found[7] or "0")) if found[6] else 0
    return _Clock(round(((hour * 60 + minute - offset) * 60 + second) * 1e6), found[5] is not None)


def _plain(text: str) -> str:
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).lower()


def _parse(text: str) -> tuple[_Date, _Clock] | None:
    text = _plain(text)
    if ":" in text and (parts := _DATE_AND_CLOCK.fullmatch(text)):
        date, clock = _parse_date(parts[1]), _parse_clock(parts[2])
        return date and clock and (date, clock)
    return (date := _parse_date(text)) and (date, _Clock(0, False))


def _year_month_day(date: _Date, order: str) -> tuple[int, int, int]:
    a, b, c = date.fields
    order = date.order or order
    return (a, b, c) if order == "year-first" else (c, a, b) if order == "month-first" else (c, b, a)


@lru_cache(1 << 15)
def _day(date: _Date, order: str, middle_year: int = 2000) -> int | None:
    """Days since 1970, or None if there is no such day."""
    year, month, day = _year_month_day(date, order)
    if date.short:
        year = middle_year - 50 + (year - middle_year + 50) % 100
    if year < 1000 or not 1 <= month <= 12 or not 1 <= day <= calendar.monthrange(year, month)[1]:
        return None
    return dt.date(year, month, day).toordinal() - _EPOCH


def _possible_orders(dates: set[_Date]) -> list[str]:
    """The orders under which most of the dates that do not show their own are real days."""
    if not (open_dates := [date for date in dates if date.order is None]):
        return []
    orders = ["day-first", "month-first"]
    n_first, n_last = (len({date.fields[k] for date in open_dates}) for k in (0, 2))
    if all(date.short for date in open_dates) and n_first < n_last:  # a table has fewer different years than days
        orders.append("year-first")
    real = [sum(_day(date, order) is not None for date in open_dates) for order in orders]
    best = [order for order, count in zip(orders, real, strict=True) if count == max(real)]
    dotted = all(date.dotted for date in open_dates)  # nobody writes the month first with dots
    return [order for order in best if not (dotted and order == "month-first")] or best


def _middle_year(dates: set[_Date], order: str) -> int:
    """The middle of the full years if there are any, or else of the shortest span that holds the two-digit ones."""
    if full := sorted(_year_month_day(date, order)[0] for date in dates if not date.short):
        return full[len(full) // 2]
    years = np.unique([_year_month_day(date, order)[0] for date in dates])
    steps = np.diff(years, prepend=years[-1] - 100)
    middle = int(years[steps.argmax()] + (101 - steps.max()) // 2)
    return EARLIEST_MIDDLE_YEAR + (middle - EARLIEST_MIDDLE_YEAR) % 100


def read_dates(
    cells: Cells, given_order: str | None, usual: DateStyle, *, required: bool
) -> tuple[pa.Array, DateStyle] | None:
    """The moment for each distinct cell, and how they were read. None if the column holds something else, and may.

    The ``given_order`` holds whatever the column shows. The ``usual`` order holds if the column shows none.
    """
    if not required and not cells.any_is(_parse):
        return None
    if cells.known and _ISO.fullmatch(next(iter(cells.known.values()))):
        with suppress(pa.ArrowInvalid):
            iso = pa.array(map(cells.known.get, range(len(cells.values))), pa.string()).cast(pa.timestamp("us"))
            middle = iso.drop_null().sort()[len(cells.known) // 2].as_py().year
            return iso, DateStyle(usual.order, usual.middle_year or middle)
    parsed = {k: found for k, text in cells.known.items() if (found := _parse(text))}
    dates = {date for date, _ in parsed.values()}
    orders = _possible_orders(dates)
    shown = orders[0] if orders else "day-first"
    if not required and 2 * sum(_day(date, shown) is not None for date, _ in parsed.values()) <= len(cells.known):
        return None
    order = given_order or (usual.order if usual.order in orders else shown)
    middle = usual.middle_year or (_middle_year(dates, order) if dates else 2000)
    days = {date: _day(date, order, middle) for date in dates}
    moments: list[int | None] = [None] * len(cells.values)
    for k, (date, clock) in parsed.items():
        if (day := days[date]) is not None and clock.microseconds is not None:
            moments[k] = day * 86_400_000_000 + clock.microseconds
    for k in cells.known:
        if moments[k] is None:
            cells.refuse_stray(k, f"{order} date" if orders else "date")
    settled = len(orders) == 1 or order in (given_order, usual.order)
    if orders and settled:
        cells.notes.append(Note(order.replace("-", " ")))
    for k, (date, _) in {} if settled else parsed.items():
        if any(_day(date, other, middle) != days[date] for other in orders):
            options = " or ".join(f"`dates={order!r}`" for order in orders)
            cells.refuse(k, f"can be read as more than one day, like the rest of the column. Pass {options}")
    if short := [day for date, day in days.items() if date.short and day is not None]:
        first, last = (dt.date.fromordinal(day + _EPOCH).year for day in (min(short), max(short)))
        cells.notes.append(Note("two-digit years are read as {} to {}", first, last))
    style = DateStyle(order if orders and settled else usual.order, middle)
    return pa.array(moments, pa.timestamp("us", _zone(cells, parsed))), style


def _zone(cells: Cells, parsed: dict[int, tuple[_Date, _Clock]]) -> str | None:
    local = [k for k, (_, clock) in parsed.items() if not clock.zoned]
    if len(local) == len(parsed):
        return None
    if local:
        cells.refuse(local[0], "has no time zone, but others in the column have one. Give all a zone, or none")
    cells.notes.append(Note("in {}", "UTC"))
    return "UTC"


def read_times(cells: Cells, *, required: bool) -> pa.Array | None:
    """The time of day for each distinct cell. None if the column holds something else, and may."""
    if not required and not cells.any_is(lambda text: _parse_clock(_plain(text))):
        return None
    clocks = {k: clock for k, text in cells.known.items() if (clock := _parse_clock(_plain(text))) and not clock.zoned}
    times = {k: clock.microseconds for k, clock in clocks.items() if clock.microseconds is not None}
    if not required and (len(times) < len(clocks) or 2 * len(times) <= len(cells.known)):  # 25:30 is a duration
        return None
    for k in cells.known.keys() - times.keys():
        cells.refuse_stray(k, "time of day")
    return pa.array(map(times.get, range(len(cells.values))), pa.time64("us"))
