"""What a tree knows of its table: the columns, how each is encoded, and the target.

Every cell is encoded as one float64. NaN stands for a missing value and for a level that training never saw.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from sapwood.tree.target import NumberTarget, Target

Level = str | bool | int | float


class Kind(StrEnum):
    """The kinds of column, each with what its encoded number means."""

    NUMBER = "number"  # itself
    CATEGORY = "category"  # position in `levels`, which are sorted; a boolean has the levels False and True
    ORDERED = "ordered"  # position in `levels`, which are in the user's order; split by threshold
    DATE = "date"  # whole days since 1970-01-01; a time of day is dropped
    DATETIME = "datetime"  # whole microseconds since 1970-01-01, in UTC if there is a time zone
    TIME = "time"  # whole microseconds since midnight
    DURATION = "duration"  # whole microseconds
    IGNORED = "ignored"  # set aside: always NaN, and not needed to predict


@dataclass(frozen=True)
class Column:
    """One feature."""

    name: str
    kind: Kind = Kind.NUMBER
    levels: tuple[Level, ...] = ()
    whole: bool = False  # a number column whose training values were all whole numbers
    time_zone: str | None = None
    # How the training file was read. Every route to a prediction applies these rules before anything else.
    missing_codes: tuple[Level, ...] = ()  # values that stand for a missing one, such as -999
    spellings: tuple[tuple[str, str], ...] = ()  # (a text that was met, the level that it was merged into)

    @cached_property
    def codes(self) -> dict[Level, int]:
        """Each level's position. A number or a boolean is also found by the way it is spelt."""
        codes: dict[Level, int] = {}
        for code, level in enumerate(self.levels):
            if not isinstance(level, str):
                codes[str(level)] = codes[str(level).lower()] = codes[str(level).upper()] = code
            codes[level] = code
        return codes


@dataclass(frozen=True, eq=False)
class Schema:
    """The features in the order of the encoded table, and the target."""

    columns: tuple[Column, ...]
    named: bool = True  # False if the table had no names: columns are then x0, x1, ... and match by position
    target: Target = field(default_factory=NumberTarget)
    weight: str | None = None  # the column that held the training rows' weights, if it had a name

    @property
    def classes(self) -> np.ndarray | None:
        return self.target.classes

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def n_levels(self) -> np.ndarray:
        """Per feature, its number of levels if it is split by sets of levels, otherwise 0."""
        return np.array([len(c.levels) if c.kind is Kind.CATEGORY else 0 for c in self.columns], np.int64)

    @cached_property
    def only_numbers(self) -> bool:
        return all(column.kind is Kind.NUMBER for column in self.columns)
