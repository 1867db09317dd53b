"""A file's cells, before anything is known of their meaning. Every format is opened as one of these."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import pyarrow as pa

from sapwood.files.notes import Note

MAX_COLUMNS = 100_000


@dataclass
class Grid:
    header: list[str]  # as written
    blocks: Callable[[bool], Iterator[pa.Table]]  # the rows below it: streamed if True, else perhaps at once
    place: Callable[[int], str]  # where a row stands in the file, such as "line 7"; may be slow
    sample: list[list[str]] = field(default_factory=list)  # the first rows, if the cells are text
    typed: bool = False  # the format itself says which rows are data
    nominal: frozenset[int] = frozenset()  # the columns that the file declares to be categories
    case: str | None = None  # "keep" if the file declares its levels, so that no spelling is a slip
    separator: str = ","
    decimal: str | None = "."  # the decimal mark, if the format or the first rows show it
    for_excel: bool = False  # not plain UTF-8, so a CSV made from it needs a byte-order mark
    notes: list[Note] = field(default_factory=list)


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"the table has {width:,} columns, and the limit is {MAX_COLUMNS:,}")


def text_table(rows: list[list[str]], width: int) -> pa.Table:
    """Rows of equal length as a table of text, whose columns are known by position."""
    columns = list(zip(*rows, strict=True)) or [()] * width
    return pa.table({str(j): pa.array(column, pa.string()) for j, column in enumerate(columns)})
