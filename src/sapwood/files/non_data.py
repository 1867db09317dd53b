"""Rows of a table that are not data: empty rows, the header again, and footnotes. Totals have their own module."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.cells import is_word, tidy, trimmed
from sapwood.files.totals import is_total_word, row_cells

FOOT_ROWS = 10  # footnotes are looked for in this many rows at the end


def reads_like_a_note(cell: str) -> bool:
    """Whether a cell is marked as a comment, has a colon, or is a sentence."""
    return is_word(cell) and (bool(re.search(r"^(```|[#*(（|]|-{3})|[:：。]", cell)) or len(cell.split(maxsplit=3)) > 3)


def find_non_data(block: pa.Table, header: list[str], levels: Collection[str], is_last: bool) -> dict[int, str]:
    """What each row of a block of text is, if it is not data. A cell in ``levels`` is no footnote."""
    found = dict.fromkeys(_rows_equal_to(block, [""] * len(header)), "empty rows")
    if sum(map(bool, header)) > 1:
        found |= dict.fromkeys(_rows_equal_to(block, header), "repeats of the header")
    if is_last and len(header) > 1:
        foot = [row for row in range(len(block))[: -FOOT_ROWS - len(found) - 1 : -1] if row not in found]
        for row in foot[:FOOT_ROWS]:
            if not _is_footnote(block, row, levels):
                break
            found[row] = "notes"
    return found


def _rows_equal_to(block: pa.Table, cells: list[str]) -> list[int]:
    same = np.ones(len(block), bool)
    for j, cell in enumerate(cells):
        column = block.column(j).filter(same) if j else block.column(j)
        same[same] = pc.equal(trimmed(column), tidy(cell)).to_numpy()
        if not same.any():
            break
    return np.flatnonzero(same).tolist()


def _is_footnote(block: pa.Table, row: int, levels: Collection[str]) -> bool:
    """Every cell of a footnote reads like a note, unlike the cells above it, and some cell of its row is empty."""
    cells = list(row_cells(block, row))

    def is_note(j: int, cell: str) -> bool:
        if cell in levels or not (is_total_word(cell) or reads_like_a_note(cell)):
            return False
        above = [tidy(other) for other in block.column(j)[: min(row, 1000)].to_pylist()]
        if is_total_word(cell):
            return cell not in above
        return not any(map(reads_like_a_note, above[: max(len(above) - FOOT_ROWS, 2)]))

    return not all(cells) and all(is_note(j, cell) for j, cell in enumerate(cells) if cell)
