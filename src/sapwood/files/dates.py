"""Dates and times in their usual spellings. The order of day and month comes from the column, or from the user."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sapwood.files.cells import Cells, Shapes, joined
from sapwood.files.notes import Note

EARLIEST_MIDDLE_YEAR = 1940  # a column of two-digit years has its middle in the hundred years from here

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|"
    "oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d*)?)? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+](?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?"
)
_TIME = re.compile(_CLOCK, re.ASCII | re.IGNORECASE)
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?"
    rf"(?P<mark>[-/.年]|\.? |(?=[a-z]{{3}}\d))(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?"  # SAS has no marks: 31JAN2024
    rf"(?:[-/.月]|[.,]? |(?<=\d[a-z]{{3}}))(?P<c>\d{{4}}|\d\d?)日?(?:(?:[t:]|,? +){_CLOCK})?",
    re.ASCII | re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_PLACE_VALUES = 10 ** np.arange(5, -1, -1)
_FIELDS = ("a", "b", "c", "hour", "minute", "second", "fraction", "zone_hour", "zone_minute")
_DAY_FIRST, _MONTH_FIRST, _YEAR_FIRST = ORDERS = ("day-first", "month-first", "year-first")


class DateStyle(NamedTuple):
    """What a column's cells may leave open."""

    order: str | None = None  # "day-first", "month-first" or "year-first"
    middle_year: int | None = None  # a two-digit year takes the century that brings it nearest to this


class _Fields:
    """The numbers in a column's distinct cells, and what the cells show about their meaning. Each is an array."""

    def __init__(self, cells: Cells, pattern: re.Pattern[str]) -> None:
        shapes, n = Shapes(cells.text, b"0123456789"), len(cells.text)
        self.date = np.zeros((3, n), np.int64)  # from left to right
        self.order = np.full(n, -1)  # a position in ORDERS, if the cell itself shows it
        self.microseconds = np.zeros(n, np.int64)  # since midnight, less the zone's offset
        self.matched, self.short_year, self.dotted, self.zoned, self.real_time = np.zeros((5, n), bool)
        for k, shape in enumerate(shapes.shapes):
            if found := _match(pattern, shape):
                which = shapes.index == k
                characters = np.frombuffer(joined(shapes.select(which)), np.uint8).reshape(which.sum(), -1)
                self._fill(which, found, {name: _field(found, name, characters) for name in _FIELDS})
        self.matched &= cells.known

    def _fill(self, which: np.ndarray, found: re.Match[str], fields: dict[str, np.ndarray | int]) -> None:
        self.matched[which] = True
        if found.re is _DATE:
            a, b, year_first = found["a"], found["b"], _starts_with_year(found)
            self.order[which] = 2 if year_first else 1 if a.isalpha() else 0 if b.isalpha() else -1
            self.short_year[which], self.dotted[which] = len(a if year_first else found["c"]) < 4, found["mark"] == "."
            for row, name in zip(self.date, "abc", strict=True):
                row[which] = fields[name]
        hour, minute, second, half = fields["hour"], fields["minute"], fields["second"], (found["half"] or "").lower()
        self.real_time[which] = (hour < (13 if half else 24)) & (minute < 60) & (second < 60)
        if found["hour"]:
            hour = hour % 12 + 12 * (half == "pm") if half else hour
            offset = (fields["zone_hour"] * 60 + fields["zone_minute"]) * (-1 if "-" in (found["zone"] or "") else 1)
            fraction = fields["fraction"] * 10 ** (6 - len(found["fraction"] or ""))
            self.microseconds[which] = ((hour * 60 + minute - offset) * 60 + second) * 10**6 + fraction
            self.zoned[which] = found["zone"] is not None

    def year_month_day(self, order: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """If the cells that do not show their order have this one."""
        (a, b, c), orders = self.date, np.where(self.order < 0, ORDERS.index(order), self.order)
        return (
            np.where(orders == 2, a, c),
            np.where(orders == 1, a, b),
            np.where(orders == 0, a, np.where(orders == 1, b, c)),
        )

    def days(self, order: str, middle_year: int = 2000) -> np.ndarray:
        """The dates, with NaT where there is no such day."""
        year, month, day = self.year_month_day(order)
        year = np.where(self.short_year, middle_year - 50 + (year - middle_year + 50) % 100, year)
        months = ((year - 1970) * 12 + month - 1).view("M8[M]")
        days = months.astype("M8[D]") + (day - 1).view("m8[D]")
        real = self.matched & (year >= 1000) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
        return np.where(real, days, np.datetime64("NaT", "D"))


@lru_cache(1 << 12)
def _match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    found = pattern.fullmatch(text)
    if found is None or pattern is _TIME:
        return found
    a, b, c, mark = found.group("a", "b", "c", "mark")
    version = mark == "." and len(a + b + c) < 6 and len(c) < 4  # such as 1.2.10
    no_date = version or (mark == " " and (a + b).isdigit()) or (len(c) == 1 and not _starts_with_year(found))
    return None if no_date else found


def _starts_with_year(found: re.Match[str]) -> bool:
    return (len(found["a"]) == 4 and found["a"].isdigit()) or found["mark"] == "年"


def _field(found: re.Match[str], name: str, characters: np.ndarray) -> np.ndarray | int:
    """One field of cells that have the same shape. ``characters`` has a row of bytes for each."""
    if name not in found.re.groupindex or not (text := found[name]):
        return 0
    if text.isalpha():
        return _MONTHS.index(text[:3].lower()) + 1
    start = len(found.string[: found.start(name)].encode())
    return (characters[:, start : start + len(text)] - ord("0")) @ _PLACE_VALUES[-len(text) :]


def _possible_orders(fields: _Fields) -> list[str]:
    """The orders under which most dates that do not show their own have a possible day and month."""
    if not (undecided := fields.matched & (fields.order < 0)).any():
        return []
    orders = [_DAY_FIRST, _MONTH_FIRST]
    if fields.short_year[undecided].all():
        n_first, _, n_last = (len(np.unique(field)) for field in fields.date[:, undecided])
        orders += [_YEAR_FIRST] if n_first < n_last else []  # a table has fewer different years than days
    a, b, c = fields.date[:, undecided]
    days_and_months = {_DAY_FIRST: (a, b), _MONTH_FIRST: (b, a), _YEAR_FIRST: (c, b)}
    real = [
        np.count_nonzero((day > 0) & (day <= 31) & (month > 0) & (month <= 12))
        for day, month in map(days_and_months.__getitem__, orders)
    ]
    best = [order for order, count in zip(orders, real, strict=True) if count == max(real)]
    dotted = fields.dotted[undecided].all()  # nobody writes the month first with dots
    return [order for order in best if not (dotted and order == _MONTH_FIRST)] or best


def _middle_year(fields: _Fields, order: str) -> int:
    """The middle of the full years if there are any, or else of the shortest span that holds the two-digit ones."""
    year = fields.year_month_day(order)[0]
    if len(full := year[fields.matched & ~fields.short_year]):
        return _middle_of(full)
    if not len(years := np.unique(year[fields.matched])):
        return 2000
    steps = np.diff(years, prepend=years[-1] - 100)
    middle = int(years[steps.argmax()] + (101 - steps.max()) // 2)
    return EARLIEST_MIDDLE_YEAR + (middle - EARLIEST_MIDDLE_YEAR) % 100


def _middle_of(years: np.ndarray) -> int:
    first, last = int(years.min(initial=9999)), int(years.max(initial=0))
    return (first + last + 1) // 2 if 0 <= last - first < 100 else 2000


def read_dates(
    cells: Cells, given_order: str | None, usual: DateStyle, *, required: bool
) -> tuple[pa.Array, DateStyle] | None:
    """The moment for each distinct cell, and how they were read. None if the column holds something else, and may.

    The ``given_order`` holds whatever the column shows. The ``usual`` order holds if the column shows none.
    """
    if not required and not any(map(_DATE.fullmatch, cells.trial)):
        return None
    if all(map(_ISO.fullmatch, cells.trial)) and not cells.missing.any():
        with suppress(pa.ArrowInvalid):  # the quick way
            moments = cells.text.cast(pa.timestamp("us"))
            years = moments.to_numpy().astype("M8[Y]").astype(int) + 1970
            return moments, DateStyle(usual.order, usual.middle_year or _middle_of(years))
    fields = _Fields(cells, _DATE)
    orders = _possible_orders(fields)
    shown = orders[0] if orders else _DAY_FIRST
    order = given_order or (usual.order if usual.order in orders else shown)
    middle = usual.middle_year or _middle_year(fields, order)
    days = fields.days(order, middle)
    if (
        not required
        and 2 * np.count_nonzero(~np.isnat(days if order == shown else fields.days(shown))) <= cells.known.sum()
    ):
        return None
    cells.refuse_strays(cells.known & (np.isnat(days) | ~fields.real_time), f"{order} date" if orders else "date")
    settled = bool(orders) and (len(orders) == 1 or order in (given_order, usual.order))
    if settled:
        cells.notes.append(Note(order.replace("-", " ")))
    for other in [] if settled else orders[1:]:
        if (differ := cells.known & (fields.days(other, middle) != days)).any():
            options = " or ".join(f"`dates={order!r}`" for order in orders)
            cells.refuse(differ, f"can be read as more than one day, like the rest of the column. Pass {options}")
    if len(short := days[cells.known & fields.short_year].astype("M8[Y]")):
        cells.notes.append(Note("two-digit years are read as {} to {}", str(short.min()), str(short.max())))
    if zoned := fields.zoned.any():
        if (local := cells.known & ~fields.zoned).any():
            cells.refuse(local, "has no time zone, but others in the column have one. Give all a zone, or none")
        cells.notes.append(Note("in {}", "UTC"))
    moments = pa.array(days + fields.microseconds.view("m8[us]"), pa.timestamp("us", "UTC" if zoned else None))
    return moments, DateStyle(order if settled else usual.order, middle)


def read_times(cells: Cells, *, required: bool) -> pa.Array | None:
    """The time of day for each distinct cell. None if the column holds something else, and may."""
    if not required and not any(map(_TIME.fullmatch, cells.trial)):
        return None
    fields = _Fields(cells, _TIME)
    written = fields.matched & ~fields.zoned
    real = written & fields.real_time
    if not required and ((written & ~real).any() or 2 * real.sum() <= cells.known.sum()):  # 25:30 is a duration
        return None
    cells.refuse_strays(cells.known & ~real, "time of day")
    return pa.array(fields.microseconds, pa.time64("us"), mask=~real)
