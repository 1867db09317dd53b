"""Telling row counters and ID numbers, which predict a sorted table perfectly, from measurements."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from sapwood.data.describe import is_identifier

FEWEST_ROWS = 5  # to know a counter by its steps alone
UNBROKEN_SHARE = 0.75  # of a counter's steps; the others pass over rows that were deleted
TEXTBOOK_ROWS = 50  # in a longer table, a first column called X holds the row names that R wrote

# Measurements repeat by chance (the birthday problem). Numbers are handed out, not measured, if chance
# would give this many repeats and they have under this share of that.
EXPECTED_REPEATS = 10
REPEAT_SHARE = 0.02

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|key|index|idx|row|serial|code)\.?$|^(id|unnamed)[\W_])"
    r"|(?i:^(rownames|#|number|column 1)$)"
    r"|[a-z](ID|Id|No|Number)$|(?i:([\W_]number|nr\.?|nummer)$)|考号|[编序学工账帐卡单]号|编码"
)

# Only its name tells age = 18, 19, 20, ... from a counter. A step of time can be either.
_MEASURE_NAME = re.compile(
    r"(?i)(^|[\W_])(x\d+|age|years|months|weeks|days|hours|minutes|seconds|temp|temperature|dose|height|weight|length"
    r"|width|depth|distance|speed|size|experience)($|[\W_])|年龄|工龄|年限|[天周月]数|时长|小时|温度|剂量|身高|体重|距离|速度"
)
_AXIS_NAME = re.compile(
    r"(?i)(x|t|time|year|quarter|month|week|day|hour|minute|second|period)( ?\(.*\))?|时间|年份?|季度|月份?|周次?|天|日"
)


def find_counters(frame: pd.DataFrame, wanted: Collection[str], *, classify: bool) -> dict[str, str]:
    """The columns that only number the rows, and what each is. The user has asked for those ``wanted``."""

    def is_meant(name: str) -> bool:
        if _is_id_name(name):
            return False
        if frame.shape[1] == 1 or _MEASURE_NAME.search(name):
            return True
        # In front of classes, Day is how textbooks number their rows.
        numbers_rows = name == frame.columns[0] and (classify or (name in ("x", "X") and len(frame) > TEXTBOOK_ROWS))
        return _AXIS_NAME.fullmatch(name) is not None and not numbers_rows

    doubted = (name for name in frame if name not in wanted and not is_meant(name))
    return {name: why for name in doubted if (why := why_not_a_feature(frame[name]))}


def _is_id_name(name: str) -> bool:
    return _ID_NAME.search(name) is not None


def why_not_a_feature(column: pd.Series) -> str | None:
    """What the column is, if it only numbers the rows."""
    if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
        return None
    if (column.iloc[:100] % 1 > 0).any():
        return None
    values = column.dropna().to_numpy()
    n = len(values)
    id_name = _is_id_name(str(column.name))
    if n < (2 if id_name else FEWEST_ROWS) or not np.isfinite(values).all() or (values != np.floor(values)).any():
        return None
    ordered = np.sort(values).astype(np.float64)
    repeats = int(np.count_nonzero(np.diff(ordered) == 0))
    if ordered[0] >= 1800 and ordered[-1] <= 2100 and not id_name:
        return None  # one row a year
    steps = np.diff(values.astype(np.float64))
    if ((steps > 0).all() or (steps < 0).all()) and np.mean(np.abs(steps) == 1) >= UNBROKEN_SHARE:
        return "row counter"
    expected = n * (n - 1) / 2 / (ordered[-1] - ordered[0] + 1)
    handed_out = expected >= EXPECTED_REPEATS and repeats <= REPEAT_SHARE * min(expected, n)
    named = id_name and (repeats == 0 or is_identifier(n - repeats, n))
    return "ID number" if handed_out or named else None
