"""Rows of a table that are not data: empty rows, totals, the header again, and notes at the foot."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.cells import flags, is_figure, matching, tidy, trimmed
from sapwood.files.numbers import parse_amounts

FOOT_ROWS = 10  # totals and notes are looked for in this many rows at the end
LABEL_COLUMNS = 3  # and the word "Total" in this many columns on the left
ROUNDING = 1e-6  # a total may differ from the sum of its column by this share

_SUBTOTAL = r"(?i:sub-? ?totals?|grand total|小\s*计|合\s*计|总\s*计)[:：]?"
_TOTAL = rf"{_SUBTOTAL}|(?i:totals?|totale?s|totaal|sum|summe|gesamt|总和|汇总|合計|總計)[:：]?"
_SUMMARY = rf"{_TOTAL}|(?i:total .*|.* total|.*(?:小计|合计|汇总)|average|avg|mean|median|count|平均值?|均值)[:：]?"


def is_remark(cell: str) -> bool:
    """Whether a cell that stands alone in its row reads like a note, and not like a row's name."""
    marked = re.search(r"^(```|[#*(（]|-{3})|[:：。]", cell) is not None
    return (marked or len(cell.split(maxsplit=3)) > 3) and not is_figure(cell)


def is_total(cell: str) -> bool:
    return re.fullmatch(_TOTAL, cell) is not None


def find_asides(block: pa.Table, header: list[str], *, first: bool, last: bool) -> dict[int, str]:
    """What each row of a block of text is, if it is not data. The flags say which ends of the file it has."""
    asides = dict.fromkeys(_rows_like(block, [""] * len(header)), "empty rows")
    if sum(map(bool, header)) > 1:
        asides |= dict.fromkeys(_rows_like(block, header), "repeats of the header")
    data = np.ones(len(block), bool)
    data[list(asides)] = False
    if last:
        for row in np.flatnonzero(data)[: -FOOT_ROWS - 1 : -1].tolist():
            filled = list(filter(None, _row(block, row)))
            if len(header) == 1 or len(filled) > 1 or not is_remark(filled[0] if filled else ""):
                break
            asides[row], data[row] = "notes", False
    rows = np.flatnonzero(data)
    edges = [*rows[: int(first)], *(rows[-FOOT_ROWS:] if last else [])]
    for j in range(min(LABEL_COLUMNS, len(header) - 1)):
        asides |= dict.fromkeys(_labelled_totals(block, j, data, edges), "totals")
    if first and last and len(rows) > 3 and rows[-1] not in asides and _sums_the_rest(block, rows):
        asides[int(rows[-1])] = "totals"
    return asides


def _row(block: pa.Table, row: int) -> list[str]:
    return [tidy(column[row].as_py()) for column in block.columns]


def _rows_like(block: pa.Table, cells: list[str]) -> list[int]:
    rows = None
    for column, cell in zip(block.columns, cells, strict=True):
        same = flags(pc.equal(trimmed(column if rows is None else _take(column, rows)), tidy(cell)))
        rows = np.flatnonzero(same) if rows is None else rows[same]
        if not len(rows):
            break
    return [] if rows is None else rows.tolist()


def _take(column: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    chosen = np.zeros(len(column), bool)
    chosen[rows] = True
    return column.filter(chosen)  # `take` would first join the chunks


def _labelled_totals(block: pa.Table, j: int, data: np.ndarray, edges: list[int]) -> list[int]:
    """The rows that column ``j`` labels as totals. The word is not enough: "average" can be a level."""
    column = block.column(j)
    labelled = data & flags(pc.or_(pc.greater(column, ":"), pc.starts_with(column, " ")))  # digits sort before ":"
    labelled[labelled] = matching(column.filter(labelled), rf"\s*(?:{_SUMMARY})\s*")
    if not labelled.any():
        return []
    rows = np.flatnonzero(labelled)
    labels = trimmed(_take(column, rows))
    holed = np.zeros(len(rows), bool)  # empty where every other row has a value
    worded = np.zeros(len(rows), bool)
    for k, other in enumerate(block.columns):
        cells = trimmed(_take(other, rows))
        if (empty := matching(cells, "-?")).any() and not matching(other, r"\s*-?\s*")[data & ~labelled].any():
            holed |= empty
        if k != j:
            worded |= ~matching(cells, r"[^\pL]*")
    names = np.array(labels.to_pylist(), object)
    certain, total, at_edge = matching(labels, _SUBTOTAL), matching(labels, _TOTAL), np.isin(rows, edges)
    summary = holed | (at_edge & total & ~worded & (len(rows) <= 2))
    summary |= at_edge & ~worded & (summary | certain)[at_edge].any() & (len(rows) == at_edge.sum())
    levels = set(names[~(summary | certain)])  # a word that labels one row of data labels data everywhere
    return [row for row, name in zip(rows.tolist(), names, strict=True) if name not in levels]


def _sums_the_rest(block: pa.Table, rows: np.ndarray) -> bool:
    """Whether the last row has no label, but holds the sums of its columns and nothing else."""
    cells = _row(block, int(rows[-1]))
    if cells[0] or not all(map(is_figure, filter(None, cells))):
        return False
    for column, cell in zip(block.columns, cells, strict=True):
        if cell:
            amounts = parse_amounts(trimmed(_take(column, rows)).combine_chunks())
            numbers = amounts.comma if amounts.usual_mark() == "," else amounts.point
            if np.count_nonzero(numbers) < 3 or not np.isclose(np.nansum(numbers[:-1]), numbers[-1], ROUNDING, 0):
                return False
    return True
