"""A file's header and cells, before they are interpreted. Every format is opened as a `Grid`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from sapwood.files.notes import Note
from sapwood.tree.schema import Level

MAX_COLUMNS = 100_000


@dataclass
class Grid:
    header: list[str]  # as written; empty where a column has no name
    blocks: Callable[[bool], Iterator[pa.Table]]  # the rows below it: streamed if True, else perhaps at once
    place: Callable[[int], str] = lambda row: f"row {row + 1}"  # where a row stands in the file; may be slow
    notes: list[Note] = field(default_factory=list)

    # What a format with types declares.
    typed: bool = False  # every row is data, and every cell is what it says
    target: str | None = None  # the column that is predicted by convention
    weight: str | None = None  # the column of row weights
    missing_codes: dict[str, tuple[Level, ...]] = field(default_factory=dict)  # already replaced in the cells
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)  # likewise, from code to label

    # How a text file is written.
    has_header: bool = True
    lines_above: int = 0  # the lines before the first row of data
    separator: str = ","
    decimal: str | None = "."  # the mark that goes with this separator and these first rows; None if in doubt
    for_excel: bool = False  # not plain UTF-8, so a CSV made from it needs a byte-order mark


def check_width(width: int) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"the table has {width:,} columns, and the limit is {MAX_COLUMNS:,}")


def text_table(rows: Sequence[Sequence[str | None]], width: int) -> pa.Table:
    """Rows of equal length as a table of text, whose columns are known by position."""
    columns = list(zip(*rows, strict=True)) or [()] * width
    return pa.table({str(j): pa.array(column, pa.string()) for j, column in enumerate(columns)})
