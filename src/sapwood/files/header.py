"""Finding the row that names the columns, below any title and above any row of units."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from sapwood.files.cells import GAP_WORDS, is_figure, tidy
from sapwood.files.notes import Note

HEAD_ROWS = 200  # the header is looked for among these

_YEAR = r"(19|20)\d\d(\D\d\d?){0,2}"
_BRACKETED = r"[(\[（].*[)\]）]"


class Header(NamedTuple):
    names: list[str]  # one for each column; some may be empty
    start: int  # the first row of data
    notes: list[Note]


def find_header(rows: list[list[str]], width: int, given: int | None) -> Header:
    """The header of a table of ``width`` columns, from its first rows. ``given`` counts from 1; 0 is none."""
    cells = [[*map(tidy, row[:width]), *[""] * (width - len(row))] for row in rows]
    if not any(map(any, cells)):
        raise ValueError("the file is empty")
    if given == 0:
        return Header([""] * width, 0, [])
    if given is not None and given > len(rows):
        raise ValueError(f"`header={given}` is past the end of the file")
    at = _Head(cells).header() if given is None else given - 1
    names, start, notes = [*rows[at][:width], *[""] * (width - len(rows[at]))], at + 1, []
    if len(rows[at]) == width - 1 and any(row[-1] for row in cells[start:]):
        names = ["", *rows[at]]  # R writes no name above its row names
    if above := sum(map(any, cells[:at])):
        notes.append(
            Note("skipped {} lines above the header" if above > 1 else "skipped {} line above the header", above)
        )
    if given is None and at > 0 and sum(map(bool, cells[at - 1])) > 1 and len(rows[at - 1]) == width:
        names = [name if name.strip() else upper for name, upper in zip(names, cells[at - 1], strict=True)]
    if start < len(cells) and _is_second_header(cells[start], cells[start + 1 :]):
        pairs = list(zip(names, cells[start], strict=True))
        grouped = any(lower and not name.strip() for name, lower in pairs[1:])  # a name spans several columns
        names = [lower if lower and (grouped or not name.strip()) else name for name, lower in pairs]
        notes.append(Note("the header has a second line, such as {!r}", next(filter(None, cells[start]))))
        start += 1
    return Header(names, start, notes)


class _Head:
    """A name is a cell that is no figure and does not come back further down its column."""

    def __init__(self, cells: list[list[str]]) -> None:
        self.cells = cells
        self.counts = [Counter(column) for column in zip(*set(map(tuple, cells)), strict=True)]
        self.used = max(sum(map(bool, row)) for row in cells)

    def header(self) -> int:
        """Of the rows above the data, the one with most names."""
        full = [i for i, row in enumerate(self.cells) if self._is_full(row)]
        first_data = next((i for i in full if self._is_data(self.cells[i])), len(self.cells))
        if above := [i for i in full if i < first_data]:
            return max(above, key=self._merit)
        if not full or _are_numbered_names(self.cells[first_data]):
            return first_data if full else next(i for i, row in enumerate(self.cells) if any(row))
        shown = ", ".join(filter(None, self.cells[first_data]))[:60]
        raise ValueError(
            f"line {first_data + 1} ({shown}) looks like data, and no line above it names the columns. Pass "
            f"`header=0` if the file has no names, or `header={first_data + 1}` if these are the names"
        )

    def _is_full(self, row: list[str]) -> bool:
        """False for a title, or a line such as "Exported:, 1 May"."""
        filled = sum(map(bool, row[1:])) + any(row)  # the first column often has no name
        remark = row[0].endswith((":", "：")) and filled <= 2
        return 2 * filled > self.used and not remark

    def _names(self, row: list[str]) -> list[str]:
        pairs = zip(row, self.counts, strict=True)
        return [cell for cell, count in pairs if cell and count[cell] == 1 and not is_figure(cell)]

    def _is_data(self, row: list[str]) -> bool:
        return 2 * len(self._names(row)) <= sum(map(bool, row))

    def _merit(self, i: int) -> tuple[int, bool]:
        row, below = self.cells[i], self.cells[i + 1 : i + 2]
        return len(set(self._names(row))) + (not row[0]), any(map(any, below))


def _are_numbered_names(row: list[str]) -> bool:
    """Whether the figures of a row are years or dates in order, or the 0, 1, 2 of a table without names."""
    figures = [cell for cell in row if is_figure(cell)]
    if len(figures) > 1 and figures == [str(j) for j in range(len(figures))]:
        return True
    in_order = len(figures) > 1 and all(a < b for a, b in pairwise(figures))
    return in_order and all(re.fullmatch(_YEAR, cell) for cell in figures)


def _is_second_header(row: list[str], body: list[list[str]]) -> bool:
    """Whether the row has words, and no figure, above the columns that hold figures."""
    over_figures: list[str] = []
    over_text: list[str] = []
    for cell, column in zip(row, zip(*body, strict=True), strict=False):
        if cell and cell.lower() not in GAP_WORDS:
            known = [other for other in column if other and other.lower() not in GAP_WORDS]
            if is_figure(cell) or cell in known:
                return False
            (over_figures if known and all(map(is_figure, known)) else over_text).append(cell)
    if not over_figures and not over_text:
        return set(row) - {""} == {"-"}  # a row of units that says "none"
    only_units = all(re.fullmatch(_BRACKETED, cell) for cell in over_text)
    return len(over_figures) >= (1 if only_units else 2)
