"""Finding the row that names the columns, below any title and above any row of units."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from sapwood.files.cells import MISSING_WORDS, is_figure, is_word, tidy
from sapwood.files.names import folded_name
from sapwood.files.notes import Note
from sapwood.files.options import Expected

HEAD_ROWS = 200  # the header is looked for among these
BODY_ROWS = 30  # below it, these show which columns hold figures

_YEAR = r"(19|20)\d\d(\D\d\d?){0,2}"
_BRACKETED = r"[(\[（].*[)\]）]"


class Header(NamedTuple):
    names: list[str] | None  # one for each column, of which some may be empty; None if the table has no header
    start: int  # the first row of data
    notes: list[Note]


def find_header(rows: list[list[str]], width: int, given: int | None, expected: Expected) -> Header:
    """The header of a table of ``width`` columns, from its first rows. ``given`` counts from 1; 0 is none."""
    cells = [[*map(tidy, row[:width]), *[""] * (width - len(row))] for row in rows]
    if not any(map(any, cells)):
        raise ValueError("the file is empty")
    if given is not None and given > len(rows):
        raise ValueError(f"`header={given}` is past the end of the file")
    at = given - 1 if given else None if given == 0 else _row_with_the_models_names(cells, expected)
    if given == 0 or (at is None and expected.conventions.names):
        return Header(None, 0, [])
    at = _row_of_names(cells) if at is None else at
    names, start, notes = [*rows[at][:width], *[""] * (width - len(rows[at]))], at + 1, []
    if len(rows[at]) == width - 1 and any(row[-1] for row in cells[start:]):
        names = ["", *rows[at]]  # R writes no name above its row names
    if above := sum(map(any, cells[:at])):
        template = "skipped {} lines above the header" if above > 1 else "skipped {} line above the header"
        notes.append(Note(template, above))
    if given is None and at > 0 and sum(map(bool, cells[at - 1])) > 1 and len(rows[at - 1]) == width:
        names = [name if name.strip() else upper for name, upper in zip(names, cells[at - 1], strict=True)]
    if start < len(cells) and _is_second_header(cells[start], cells[start + 1 :][:BODY_ROWS], expected):
        pairs = list(zip(names, cells[start], strict=True))
        grouped = any(lower and not name.strip() for name, lower in pairs[1:])  # a name spans several columns
        names = [lower if lower and (grouped or not name.strip()) else name for name, lower in pairs]
        notes.append(Note("the header has a second line, such as {!r}", next(filter(None, cells[start]))))
        start += 1
    return Header(names, start, notes)


def _row_with_the_models_names(cells: list[list[str]], expected: Expected) -> int | None:
    needed = {folded_name(column.name) for column in expected.features}
    return next((i for i, row in enumerate(cells) if needed <= set(map(folded_name, row))), None) if needed else None


def _row_of_names(cells: list[list[str]]) -> int:
    """Of the rows above the data, the first of the fullest. A name is no figure, and is alone in its column."""
    counts = [Counter(column) for column in zip(*set(map(tuple, cells)), strict=True)]
    n_filled = [sum(map(bool, row[1:])) + any(row) for row in cells]  # the first column often has no name

    def is_title(i: int) -> bool:
        return 2 * n_filled[i] <= most_filled or (cells[i][0].endswith((":", "：")) and n_filled[i] <= 2)

    def is_data(i: int) -> bool:
        filled = [(cell, count) for cell, count in zip(cells[i], counts, strict=True) if cell]
        return 2 * sum(count[cell] == 1 and not is_figure(cell) for cell, count in filled) <= len(filled)

    def merit(i: int) -> tuple[int, bool]:
        n_names = len({cell for cell in cells[i] if cell and not is_figure(cell)}) + (not cells[i][0])
        return n_names, all(n_filled[i + 1 : first_data])  # an empty row sets a title apart

    most_filled = max(sum(map(bool, row)) for row in cells)
    full = [i for i in range(len(cells)) if not is_title(i)]
    if not full:
        return next(i for i, n in enumerate(n_filled) if n)
    first_data = next(filter(is_data, full), len(cells))
    if above := [i for i in full if i < first_data][:BODY_ROWS]:
        return max(above, key=merit) if first_data < len(cells) else above[0]
    if _are_numbered_names(cells[first_data]):
        return first_data
    shown = ", ".join(filter(None, cells[first_data]))[:60]
    raise ValueError(
        f"line {first_data + 1} ({shown}) looks like data, and no line above it names the columns. Pass `header=0` "
        f"or `names` if the file has no names, or `header={first_data + 1}` if these are the names"
    )


def _are_numbered_names(row: list[str]) -> bool:
    """Whether the figures of a row are years or dates in order, or the 0, 1, 2 of a table without names."""
    figures = [cell for cell in row if is_figure(cell)]
    if len(figures) > 1 and figures == [str(j) for j in range(len(figures))]:
        return True
    in_order = len(figures) > 1 and all(a < b for a, b in pairwise(figures))
    return in_order and all(re.fullmatch(_YEAR, cell) for cell in figures)


def _is_second_header(row: list[str], body: list[list[str]], expected: Expected) -> bool:
    """Whether a row holds units or names: it has words above columns of figures, and nothing that data has."""
    if any(is_figure(cell) or cell in expected.levels for cell in row):
        return False
    if re.fullmatch(r"[-=:]+", "".join(row)):  # a rule under the names
        return True
    over_figures, over_text = [], []
    for j, cell in enumerate(row):
        if is_word(cell):
            below = {other[j] for other in body if other[j].lower() not in MISSING_WORDS}
            if cell in below:
                return False
            if below and all(map(is_figure, below)):
                over_figures.append((cell, below))
            elif not re.fullmatch(_BRACKETED, cell):
                over_text.append(cell)
    # Above a few small numbers, a word may be one more level, as "ground" is among floors.
    strays = [cell for cell, below in over_figures if re.fullmatch(_BRACKETED, cell) or max(map(len, below)) > 1]
    return len(over_figures) > bool(over_text) and (bool(strays) or not all(row))
