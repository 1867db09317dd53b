"""Telling row counters and ID numbers, which predict a sorted table perfectly, from measurements.

The values decide, with the column's place. The name is asked only where they cannot: whether numbers too far apart
to repeat by chance are IDs, and whether 1, 2, 3 counts the rows or the hours.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from sapwood.data.describe import is_identifier
from sapwood.files.numbers import is_whole

COUNTER, ID_NUMBER = "row counter", "ID number"

FEWEST_ROWS = 5  # to know a counter by its steps alone
UNBROKEN_SHARE = 0.75  # of a counter's steps; the others pass over rows that were deleted
TEXTBOOK_ROWS = 50  # in a longer table, nothing but time steps by one from row to row

# Measurements repeat by chance (the birthday problem). Numbers are handed out, not measured, if chance
# would give this many repeats and they have under this share of that.
EXPECTED_REPEATS = 10
REPEAT_SHARE = 0.02

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr)\.?$|^id[\W_]|^(#|index|key|unnamed: 0)$|[\W_]number$|nr\.$|nummer$)"
    "|[a-z](ID|Id|No|Number)$|[编序学工账帐卡单考]号"
)
_AMOUNT = (
    r"(?i)(^|[\W_])(x\d+|age|dose|size|level|(year|month|week|day|hour|minute|second)s)($|[\W_])"
    "|年龄|[天周月]数|小时|剂量"
)
_STEP = r"(?i)(x|t|time|year|quarter|month|week|day|hour|period)( ?\(.*\))?|时间|年份?|季度|月份?|周次?|天|日"


def find_id_columns(frame: pd.DataFrame, wanted: Collection[str], *, classify: bool) -> dict[str, str]:
    """The columns that only number the rows, and what each is. The user has asked for those ``wanted``."""
    numbers = [name for name in frame if frame[name].dtype.kind in "iuf"]
    reasons = {name: why_not_a_feature(frame[name], name == numbers[0]) for name in numbers if name not in wanted}
    found = {name: why for name, why in reasons.items() if why}
    others = (frame[name] for name in frame if name not in found)
    none_left = not any(pd.api.types.is_numeric_dtype(other) or 1 < other.nunique() < len(other) for other in others)

    def is_measured(name: str) -> bool:
        is_index = name == "column 1" and "column 2" not in frame and frame.shape[1] > 1  # saved without a name
        if is_index or _ID_NAME.search(name):
            return False
        # In front of classes, Day is how textbooks number their rows; X is R's name for its row numbers.
        numbers_rows = name == frame.columns[0] and (classify or (name == "X" and len(frame) > TEXTBOOK_ROWS))
        is_named = re.search(_AMOUNT, name) or (re.fullmatch(_STEP, name) and not numbers_rows)
        return none_left or bool(is_named)

    return {name: why for name, why in found.items() if not is_measured(name)}


def why_not_a_feature(column: pd.Series, leads: bool = True) -> str | None:
    """What a column of numbers is, if it looks as if it only numbers the rows. The table's first such ``leads``."""
    if not is_whole(column.iloc[:100].to_numpy(np.float64, na_value=np.nan)):
        return None
    values = column.dropna().to_numpy()
    n, named = len(values), _ID_NAME.search(str(column.name)) is not None
    if n < (3 if named else FEWEST_ROWS) or not np.isfinite(values).all() or not is_whole(values):
        return None
    ordered, steps = np.sort(values), np.diff(values.astype(np.float64))
    low, high = float(ordered[0]), float(ordered[-1])
    is_short_range = n <= TEXTBOOK_ROWS and low != 1 and low < 1000  # of counts, ages or sizes: rows count from 1
    if not named and (is_short_range or (low >= 1500 and 1800 <= high <= 2100)):  # or of years
        return None
    if ((steps > 0).all() or (steps < 0).all()) and np.mean(np.abs(steps) == 1) >= UNBROKEN_SHARE:
        return COUNTER
    repeats = int(np.count_nonzero(ordered[1:] == ordered[:-1]))
    if named and (repeats == 0 or is_identifier(n - repeats, n)):
        return ID_NUMBER
    is_scale = (steps == steps[0]).all()  # such as every second year
    are_ranks = not leads and low == 1 and high == n
    expected = n * (n - 1) / 2 / (high - low + 1)
    handed_out = expected >= EXPECTED_REPEATS and repeats <= REPEAT_SHARE * min(expected, n)
    return ID_NUMBER if handed_out and not is_scale and not are_ranks else None
