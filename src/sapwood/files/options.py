"""What is known of a file before it is read: what the user says, and what a fitted model remembers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec

from sapwood.files.dates import DateStyle
from sapwood.files.names import split_list
from sapwood.files.units import Unit
from sapwood.tree.schema import Column, Kind

CHOICES = {"decimal": (".", ","), "dates": ("day-first", "month-first", "year-first"), "case": ("merge", "keep")}
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass
class Options:
    """The keywords of `read_table`, which describes them."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    names: Sequence[str] = ()
    decimal: str | None = None
    dates: str | None = None
    case: str | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    ordered: Any = ()  # becomes a dict from a column to its levels, which are empty for the natural order

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"`{name}` must be {' or '.join(map(repr, choices))}, not {value!r}")
        self.names = split_list(self.names) if isinstance(self.names, str) else _texts(self.names)
        self.missing, self.categorical, self.numeric = map(_texts, (self.missing, self.categorical, self.numeric))
        if not isinstance(self.ordered, Mapping):
            entries = (entry.replace("＝", "=").partition("=") for entry in _texts(self.ordered))
            self.ordered = {name: split_list(levels) for name, _, levels in entries}
        self.ordered = {name: _texts(levels) for name, levels in self.ordered.items()}
        if self.separator is not None:
            self.separator = SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode()) != 1 or self.separator in '"\r\n':
                raise ValueError(f"`separator` must be one ASCII character, 'tab' or 'space', not {self.separator!r}")
        if self.header is not None and self.header < 0:
            raise ValueError(f"`header` must be a line number, or 0 for none, not {self.header}")


def _texts(values: Any) -> list[str]:
    return [] if values is None else [str(values)] if isinstance(values, str | int | float) else list(map(str, values))


class Conventions(msgspec.Struct, omit_defaults=True):
    """How a model's training file was written. Saved as ``metadata_["reading"]``, for the next file to follow."""

    missing: list[str] = []
    case: Literal["merge", "keep"] | None = None
    dates: Literal["day-first", "month-first", "year-first"] | None = None  # of the columns that `date_styles` lacks
    date_styles: dict[str, DateStyle] = {}
    units: dict[str, Unit] = msgspec.field(default={}, name="scales")
    names: list[str] = []  # all the columns of a file that had no header
    class_spellings: tuple[tuple[str, str], ...] = ()  # like `Column.spellings`, for the target


@dataclass
class Expected:
    """What a fitted model expects of a file. For a training file, nothing."""

    columns: Sequence[Column] = ()
    target: Column | None = None
    conventions: Conventions = field(default_factory=Conventions)

    @cached_property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.kind is not Kind.IGNORED]

    @cached_property
    def levels(self) -> set[str]:
        """The texts that mark a row as data."""
        return {str(level) for column in (*self.columns, self.target) if column for level in column.levels}
