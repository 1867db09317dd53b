"""How values, names and figures are written."""

import datetime as dt
import re
from functools import lru_cache
from math import exp, floor, isfinite, log, log10

import numpy as np
import pandas as pd

from sapwood.tree.schema import Column, Kind

# Characters that a terminal would obey or an XML parser refuse. Tabs and newlines are neither.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

# Levels that could be taken for two levels, for none, or for a missing value.
AMBIGUOUS = re.compile(r"^$|^\s|\s$|[,、{}]|^(missing|缺失)$|( or missing|或缺失)$")

MOST_DECIMALS = 5  # of a percentage
LARGEST_PLAIN = 1e15  # beyond this a number is written with an exponent


def plain(values: np.ndarray) -> list:
    """An array's values as Python objects. NumPy alone would turn fine-grained dates into integers."""
    return (pd.Series(values) if values.dtype.kind in "mM" else values).tolist()


def literal(text: object) -> str:
    """A user's text as it is, but with unprintable characters written as escapes."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def level(value: object) -> str:
    """A level or a class, quoted only if it could be misread."""
    text = literal(value)
    return f'"{text}"' if AMBIGUOUS.search(text) else text


def exact(number: float) -> str:
    """The shortest text that reads back as this very number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def rounded(number: float, digits: int = 4) -> str:
    """A figure to so many significant digits, but never rounded left of the point."""
    if not 1e-4 <= abs(number) < LARGEST_PLAIN:
        return f"{number + 0.0:.{digits}g}"
    text = f"{number:,.{max(0, digits - 1 - floor(log10(abs(number))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


@lru_cache(4096)
def count(rows: float) -> str:
    """A number of rows, which weights and blends can make fractional."""
    return f"{rows:,.1f}".removesuffix(".0") if rows >= 1 else f"{rows:.2g}"


def percent(share: float) -> str:
    """A share that reads 0% or 100% only if it is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:.0%}"


def rate(share: float) -> str:
    """A rate with one decimal, and with as many more as show two digits of a rare or nearly certain one."""
    if not 0 < share < 1:
        return f"{share:.0%}"
    decimals = max(1, -1 - floor(log10(min(share, 1 - share))))
    if decimals > MOST_DECIMALS:
        return "<0.0001%" if share < 0.5 else ">99.9999%"
    return f"{100 * share:.{decimals}f}".rstrip("0").rstrip(".") + "%"


def lift(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio < 10 else rounded(ratio, 3)


def p_value(log_p: float) -> str:
    """A p-value from its natural logarithm, which can stand for one too small for a float."""
    if log_p >= log(1e-4):
        return rounded(exp(log_p), 2)
    if not isfinite(log_p):
        return "0"
    exponent, fraction = divmod(log_p / log(10), 1)
    digits, carry = f"{10**fraction:.1e}".split("e")
    return f"{digits}e{int(exponent) + int(carry)}"


def decoded(column: Column, number: float) -> str:
    """The value that an encoded number stands for. Dates and times are whole units, so it is rounded down."""
    if column.kind is Kind.NUMBER or not isfinite(number):
        return exact(number)
    units = floor(number)
    if column.levels:
        return level(column.levels[units])
    if column.kind is Kind.DATE:
        return str(np.datetime64(units, "D"))
    if column.kind is Kind.TIME:
        return (dt.datetime.min + dt.timedelta(microseconds=units)).time().isoformat()
    if column.kind is Kind.DURATION:
        length = str(dt.timedelta(microseconds=abs(units))).removesuffix(", 0:00:00").replace(",", "")
        return "-" * (units < 0) + length
    return pd.Timestamp(units, unit="us", tz=column.time_zone).isoformat(" ")
