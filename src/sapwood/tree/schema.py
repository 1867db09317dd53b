"""What a tree knows of its table: the columns, how each is encoded, and the target.

Every cell is encoded as one float64. NaN stands for a missing value and for a level that training never saw.
"""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from typing import Any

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
    time_zone: str | None = None
    # How the training file was read. Every route to a prediction applies these rules before anything else.
    missing_codes: tuple[Level, ...] = ()  # values that stand for a missing one, such as -999
    spellings: tuple[tuple[str, str], ...] = ()  # (a text that was met, the level that it was merged into)
    level_type: str | None = None  # what text levels were made from: "datetime", "time", "duration" or "bytes"
    # What training saw, for texts and pictures alone.
    flag: bool = field(default=False, compare=False)  # a number column that held only 0 and 1
    had_missing: bool = field(default=False, compare=False)
    level_rows: tuple[int, ...] = field(default=(), compare=False)  # the rows of each level
    declared: tuple[int, ...] = field(default=(), compare=False)  # a category's positions, in the user's own order

    def __post_init__(self) -> None:
        if type(self.kind) is not Kind:
            self.__dict__["kind"] = Kind(self.kind)

    def __reduce__(self) -> tuple[Any, ...]:
        """Through the constructor, since skops stores a `Kind` as plain text."""
        return Column, tuple(getattr(self, own.name) for own in fields(self))

    @cached_property
    def codes(self) -> dict[Level, int]:
        """The position of the level that each value is read as. A number or a boolean is also found by its text."""
        codes: dict[Level, int] = {}
        for code, level in enumerate(self.levels):
            if not isinstance(level, str):
                codes[str(level)] = codes[str(level).lower()] = codes[str(level).upper()] = code
            codes[level] = code
        codes |= {text: codes[level] for text, level in self.spellings if level in codes and text not in codes}
        missing = {codes.get(value) for value in self.missing_codes}
        return {value: code for value, code in codes.items() if code not in missing} if missing else codes


@dataclass(frozen=True, eq=False)
class Schema:
    """The features in the order of the encoded table, and the target."""

    columns: tuple[Column, ...]
    named: bool = True  # False if the table had no names: columns are then x0, x1, ... and match by position
    target: Target = field(default_factory=NumberTarget)
    weight: str | None = None  # the file's column that held the training rows' weights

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
    def with_missing_codes(self) -> list[int]:
        """The features in which some values stand for a missing one."""
        return [feature for feature, column in enumerate(self.columns) if column.missing_codes]

    @cached_property
    def only_numbers(self) -> bool:
        return all(column.kind is Kind.NUMBER for column in self.columns)
