"""What the exports spell alike: labels, times, long sums and new names."""

import datetime as dt
from typing import Any

import numpy as np

from sapwood.tree.schema import Kind

# How a time is given as a number.
UNITS = {
    Kind.DATE: "days since 1970-01-01",
    Kind.DATETIME: "microseconds since 1970-01-01",
    Kind.TIME: "microseconds since midnight",
    Kind.DURATION: "microseconds",
}

# Parsers recurse once for each term, so a longer equation is added up in groups.
LONGEST_EQUATION = 200


def plain_labels(classes: np.ndarray) -> list[Any]:
    """The labels as values of the standard library. Any other, an interval say, becomes text."""

    def plain(label: Any) -> Any:
        label = label.item() if isinstance(label, np.generic) else label
        if type(label) in (dt.datetime, dt.time) and label.tzinfo is None:
            return label
        return label if type(label) in (str, bytes, bool, int, float, dt.date, dt.timedelta) else str(label)

    if classes.dtype.kind in "Mm" and np.datetime_data(classes.dtype)[0] == "ns":
        classes = classes.astype(f"{classes.dtype.kind}8[us]")
    return [plain(label) for label in classes.tolist()]


def grouped(items: list[str], separator: str, longest: int, group: str = "({})") -> tuple[str, int]:
    """The items joined, at most ``longest`` to a group, and how deep the groups nest."""
    depth = 0
    while len(items) > longest:
        runs = (items[start : start + longest] for start in range(0, len(items), longest))
        items = [group.format(separator.join(run)) if len(run) > 1 else run[0] for run in runs]
        depth += 1
    return separator.join(items), depth


def unused_name(name: str, taken: set[str]) -> str:
    """The name, numbered if it is among ``taken``, which are casefolded and now include the result."""
    found, number = name, len(taken)
    while found.casefold() in taken:
        found, number = f"{name}_{number}", number + 1
    taken.add(found.casefold())
    return found
