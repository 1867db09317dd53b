"""Labels, levels and parameters in JSON.

Text, booleans, finite numbers, None and lists are themselves. Anything else is an object with one key, which
names its type: ``{"date": "2024-02-29"}``.
"""

import datetime as dt
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

# The dtypes that labels may have. A width is never read from a file: it could ask for any amount of memory.
_LABEL_DTYPE = re.compile(
    r"str|bytes|object|bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[[A-Za-z]{1,2}\]"
)


class _Tag(NamedTuple):
    type: Any
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


# The first that fits is used, so a subclass comes before its base.
_TAGS = {
    "float": _Tag(float, repr, float),
    "bytes": _Tag(bytes, bytes.hex, bytes.fromhex),
    "timestamp": _Tag(pd.Timestamp, pd.Timestamp.isoformat, pd.Timestamp),
    "datetime": _Tag(dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": _Tag(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": _Tag(dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": _Tag(dt.timedelta, lambda v: [v.days, v.seconds, v.microseconds], lambda v: dt.timedelta(*v)),
    "interval": _Tag(pd.Interval, lambda v: [v.left, v.right, v.closed], lambda v: pd.Interval(*v)),
    "tuple": _Tag(tuple, list, tuple),
    "dict": _Tag(Mapping, lambda v: [list(pair) for pair in v.items()], dict),
}


def to_json(value: Any) -> Any:
    """The value's JSON form; TypeError if it has none."""
    if isinstance(value, np.ndarray | np.generic | pd.Index):
        value = value.tolist()
    if value is None or type(value) in (str, bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, list):
        return [to_json(item) for item in value]
    for name, tag in _TAGS.items():
        if isinstance(value, tag.type):
            return {name: to_json(tag.write(value))}
    raise TypeError(f"a model file cannot hold the {type(value).__name__} {value!r}")


def from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return [from_json(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    try:
        [(name, content)] = saved.items()
        return _TAGS[name].read(from_json(content))
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"{saved!r:.80} is not a value") from None


def labels_to_json(classes: np.ndarray) -> tuple[list[Any], str]:
    """The labels, and the name of their dtype."""
    kind = classes.dtype.kind
    labels = classes.astype(str) if kind == "M" else classes.astype(np.int64) if kind == "m" else classes
    return to_json(labels), {"U": "str", "S": "bytes"}.get(kind, classes.dtype.name)


def labels_from_json(saved: list[Any], dtype: str) -> np.ndarray:
    if not _LABEL_DTYPE.fullmatch(dtype):
        raise ValueError(f"{dtype!r:.80} is not a type of label")
    labels = from_json(saved)
    try:
        classes = np.fromiter(labels, object, len(labels)).astype(dtype)
        sound = labels_to_json(classes)[0] == saved and len(set(labels)) == len(labels) > 0
    except (TypeError, ValueError, OverflowError):
        sound = False
    if not sound or None in labels:
        raise ValueError(f"the classes are not distinct labels of type {dtype}")
    return classes
