"""Telling row counters and ID numbers, which predict a sorted table perfectly, from measurements."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from sapwood.data.describe import is_identifier
from sapwood.files.numbers import is_whole

FEWEST_ROWS = 5  # to know a counter by its steps alone
UNBROKEN_SHARE = 0.75  # of a counter's steps; the others pass over rows that were deleted
TEXTBOOK_ROWS = 50  # in a longer table, nothing that was measured steps by one from row to row

# Measurements repeat by chance (the birthday problem). Numbers are handed out, not measured, if chance
# would give this many repeats and they have under this share of that.
EXPECTED_REPEATS = 10
REPEAT_SHARE = 0.02

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr)\.?$|^id[\W_]|^(#|index|key)$|[\W_]number$|nr\.$|nummer$)|[a-z](ID|Id|No|Number)$|[编序学工账帐卡单考]号"
)

# Where the values cannot tell 1, 2, 3 hours from rows 1, 2, 3, the name does. A step of time can be either.
_MEASURE_NAME = re.compile(
    r"(?i)(^|[\W_])(x\d+|age|years|months|weeks|days|hours|minutes|seconds|dose|size|level)($|[\W_])|年龄|[天周月]数|小时|剂量"
)
_TIME_NAME = re.compile(
    r"(?i)(x|t|time|year|quarter|month|week|day|hour|period)( ?\(.*\))?|时间|年份?|季度|月份?|周次?|天|日"
)


def find_id_columns(frame: pd.DataFrame, wanted: Collection[str], *, classify: bool) -> dict[str, str]:
    """The columns that only number the rows, and what each is. The user has asked for those ``wanted``."""
    found = {name: why for name in frame if name not in wanted and (why := why_not_a_feature(frame[name]))}
    if not found:
        return found
    others = (frame[name] for name in frame if name not in found)
    none_left = not any(pd.api.types.is_numeric_dtype(other) or 1 < other.nunique() < len(other) for other in others)

    first_number = next(name for name in frame if frame[name].dtype.kind in "iuf")

    def is_measured(name: str) -> bool:
        column = frame[name].dropna()
        is_index = name == "Unnamed: 0" or (name == "column 1" and "column 2" not in frame and frame.shape[1] > 1)
        if is_index or _ID_NAME.search(name):  # an index is saved without a name
            return False
        if none_left or _MEASURE_NAME.search(name):
            return True
        if found[name] == "ID number":  # or ranks, which differ in every row too, but stand among the measurements
            return name != first_number and not (column.is_monotonic_increasing or column.is_monotonic_decreasing)
        if column.min() == 0 and len(column) <= TEXTBOOK_ROWS:  # a count, as people number rows from 1
            return True
        # In front of classes, Day is how textbooks number their rows; X is R's name for its row numbers.
        numbers_rows = name == frame.columns[0] and (classify or (name == "X" and len(frame) > TEXTBOOK_ROWS))
        return _TIME_NAME.fullmatch(name) is not None and not numbers_rows

    return {name: why for name, why in found.items() if not is_measured(name)}


def why_not_a_feature(column: pd.Series) -> str | None:
    """What the column is, if its values look as if they only number the rows."""
    if column.dtype.kind not in "iuf" or not is_whole(column.iloc[:100].to_numpy(np.float64, na_value=np.nan)):
        return None
    values = column.dropna().to_numpy()
    n, named = len(values), _ID_NAME.search(str(column.name)) is not None
    if n < (2 if named else FEWEST_ROWS) or not np.isfinite(values).all() or not is_whole(values):
        return None
    ordered = np.sort(values)
    low, high = float(ordered[0]), float(ordered[-1])
    # A short run that does not begin at 0 or 1 is a range of ages or sizes; a long one may be of years.
    if not named and ((low not in (0, 1) and n <= TEXTBOOK_ROWS and low < 1000) or 1800 <= low <= high <= 2100):
        return None
    steps = np.diff(values.astype(np.float64))
    if ((steps > 0).all() or (steps < 0).all()) and np.mean(np.abs(steps) == 1) >= UNBROKEN_SHARE:
        return "row counter"
    if not named and (steps == steps[0]).all():  # a scale, such as every second year
        return None
    repeats = int(np.count_nonzero(ordered[1:] == ordered[:-1]))
    expected = n * (n - 1) / 2 / (high - low + 1)
    handed_out = expected >= EXPECTED_REPEATS and repeats <= REPEAT_SHARE * min(expected, n)
    return "ID number" if handed_out or (named and (repeats == 0 or is_identifier(n - repeats, n))) else None
