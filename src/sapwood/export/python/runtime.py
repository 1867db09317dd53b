"""The functions that an exported module may need. Their source is copied into it.

They use the standard library alone, and must read a cell as `sapwood.data.values` does.
"""

import datetime
import math
import zoneinfo
from typing import Any


def _cell(row: Any, name: str) -> Any:
    """The row's value as a plain Python object; None for None, NaN, NaT and pandas' NA."""
    value = row[name]
    if type(value).__name__ == "NAType" or value != value:
        return None
    if hasattr(value, "dtype"):  # a NumPy scalar
        kind = value.dtype.kind
        return (value.astype(kind + "8[us]") if kind in "Mm" else value).item()
    return value


def _number(row: Any, name: str) -> float:
    """NaN if it is missing, so that every comparison is false."""
    value = _cell(row, name)
    if isinstance(value, (str, bytes)):
        raise ValueError(f"column {name!r} holds numbers, but here it has the text {value!r}")
    return math.nan if value is None else float(value)


def _level(row: Any, name: str, spellings: dict, otherwise: Any = None) -> Any:
    """What the value stands for, or `otherwise` if it is missing or training never saw it."""
    value = _cell(row, name)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    elif isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, datetime.timedelta):
        value = datetime.timedelta(value.days, value.seconds, value.microseconds)
    elif isinstance(value, datetime.date) and str(value) not in spellings:  # a date is its midnight
        value = str(value).removesuffix(" 00:00:00") if hasattr(value, "hour") else f"{value} 00:00:00"
    return otherwise if value is None else spellings.get(value, spellings.get(str(value), otherwise))


def _moment(row: Any, name: str, unit: str, zone: Any = None) -> float:
    """Whole days or microseconds since 1970: in UTC if the column has a zone, else by the wall clock."""
    value = _cell(row, name)
    if value is None:
        return math.nan
    value = getattr(value, "start_time", value)  # of a pandas period
    try:
        moment = datetime.datetime.fromisoformat(value if isinstance(value, str) else value.isoformat())
    except (AttributeError, ValueError):
        raise ValueError(f"column {name!r} holds dates, but here it has {value!r}") from None
    since = moment.replace(tzinfo=None) - datetime.datetime(1970, 1, 1)
    if zone is not None:
        since -= _offset(moment, zone)
    return float(since // datetime.timedelta(**{unit: 1}))


def _offset(moment: Any, zone: Any) -> Any:
    """How far the moment's clock is ahead of UTC. `zone`, a name or seconds, serves if it has none."""
    if moment.tzinfo is not None:
        return moment.utcoffset()
    if not isinstance(zone, str):
        return datetime.timedelta(seconds=zone)
    local = moment.replace(tzinfo=zoneinfo.ZoneInfo(zone))
    before, after = local.utcoffset(), local.replace(fold=1).utcoffset()
    if before >= after:
        return before
    next_hour = moment.replace(minute=0, second=0, microsecond=0) + datetime.timedelta(hours=1)
    return after + (moment - next_hour)  # the clocks skipped this time: it counts as the next whole hour


def _clock(row: Any, name: str) -> float:
    """Microseconds since midnight."""
    value = _cell(row, name)
    if value is None:
        return math.nan
    try:
        clock = datetime.time.fromisoformat(value) if isinstance(value, str) else value
        return ((clock.hour * 60 + clock.minute) * 60 + clock.second) * 1e6 + clock.microsecond
    except (AttributeError, ValueError):
        raise ValueError(f"column {name!r} holds times, but here it has {value!r}") from None


def _duration(row: Any, name: str) -> float:
    """Microseconds."""
    value = _cell(row, name)
    if value is not None and not isinstance(value, datetime.timedelta):
        raise ValueError(f"column {name!r} holds timedeltas, but here it has {value!r}")
    return math.nan if value is None else float(value // datetime.timedelta(microseconds=1))


def _without_texts(row: Any, name: str, codes: list, as_number: bool) -> dict:
    """A row with this cell alone, which is None if it is one of the texts that stand for a missing value."""
    value = _cell(row, name)
    if isinstance(value, str):
        value = None if value.strip() in codes else float(value) if as_number else value
    return {name: value}


def _unless_among(value: float, codes: list) -> float:
    """NaN in place of the numbers that stand for a missing value."""
    return math.nan if value in codes else value


def _filled(value: float, fill: float) -> float:
    return fill if math.isnan(value) else value


def _first(*tests: Any, otherwise: int) -> int:
    """The branch of the first test that holds. Those after the split's own are its surrogates."""
    return next((branch for holds, branch in tests if holds), otherwise)


def _blend(start: Any, x: dict, tie: float) -> tuple:
    """The heaviest leaf and the mixed values.

    A node gives its answer, or the next node, or (share, node) pairs if it cannot place the row.
    """
    waiting, heaviest, leaf, mixed = [(1.0, start)], 0.0, None, None
    while waiting:
        part, answer = waiting.pop()
        while callable(answer):
            answer = answer(x)
        if isinstance(answer, list):
            waiting += [(part * share, child) for share, child in reversed(answer)]
            continue
        values = answer[2] if len(answer) > 2 else answer[1:]
        mixed = [part * value + (mixed[k] if mixed else 0.0) for k, value in enumerate(values)]
        if part > heaviest * (1 + tie):
            heaviest, leaf = part, answer[0]
    return leaf, mixed


def _decide(probabilities: list, costs: Any, tie: float) -> int:
    """The first class of least expected cost; without costs, the first of the likeliest."""
    if costs is None:
        enough = max(probabilities) - tie
        return next(k for k, probability in enumerate(probabilities) if probability >= enough)
    expected = [sum(p * costs[i][k] for i, p in enumerate(probabilities)) for k in range(len(costs))]
    low_enough = min(expected) * (1 + tie)
    return next(k for k, cost in enumerate(expected) if cost <= low_enough)
