"""Excel and OpenDocument workbooks. A sheet's cells become text, and then take the same way as a CSV's."""

import datetime as dt
import io
import re
from contextlib import suppress
from typing import Any

import pyarrow as pa

from sapwood.data.encode import suggestion
from sapwood.files.grid import Grid, text_table
from sapwood.files.header import HEAD_ROWS, find_header
from sapwood.files.notes import Note
from sapwood.files.numbers import decimal_mark
from sapwood.files.options import Expected, Options
from sapwood.files.source import Source


def open_workbook(source: Source, options: Options, expected: Expected) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with pa.input_stream(source) as stream:
            book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        name, sheet = _choose_sheet(book, options.sheet)
        margin = sheet.start[1] if sheet.start else 0
        cells = [row[margin:] for row in sheet.to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise ValueError(f"the file cannot be read as a workbook ({error}). Save it again as .xlsx or CSV") from None
    rows = [list(map(_as_text, row)) for row in cells]
    width = len(rows[0]) if rows else 0
    names, start, notes = find_header(rows[: HEAD_ROWS + (options.header or 0)], width, options.header, expected)
    if options.sheet is None and len(book.sheet_names) > 1:
        notes.insert(0, Note("read the sheet {!r}, one of {}", name, len(book.sheet_names)))
    typed = (cell for row in cells[start : start + HEAD_ROWS] for cell in row if isinstance(cell, str))
    decimal = options.decimal or decimal_mark(typed) or "."
    if decimal == ",":  # numbers were typed as text with a decimal comma: write the true numbers likewise
        for row, values in zip(rows[start:], cells[start:], strict=True):
            row[:] = [
                _with_comma(text) if isinstance(value, float) else text for text, value in zip(row, values, strict=True)
            ]
    _fill_merged_cells(sheet, rows, start, margin)
    table = text_table(rows[start:], width)
    return Grid(
        names or [""] * width,
        lambda stream: iter([table]),
        lambda row: f"row {start + row + 1}",
        notes,
        has_header=names is not None,
        decimal=decimal,
        for_excel=True,
    )


def _choose_sheet(book: Any, wanted: str | int | None) -> tuple[str, Any]:
    """The sheet with that name or number; by default the first that is not hidden and holds a table."""
    from python_calamine import SheetVisibleEnum

    names = book.sheet_names
    if wanted is None:
        for entry in book.sheets_metadata:
            if entry.visible == SheetVisibleEnum.Visible:
                sheet = book.get_sheet_by_name(entry.name, load_merged_cells=True)
                if min(sheet.height, sheet.width) > 1:
                    return entry.name, sheet
        wanted = names[0]
    elif wanted not in names and str(wanted).isdecimal() and 1 <= int(wanted) <= len(names):
        wanted = names[int(wanted) - 1]
    elif wanted not in names:
        wanted = {name.casefold(): name for name in names}.get(str(wanted).casefold(), wanted)
    if wanted not in names:
        raise ValueError(f"there is no sheet {wanted!r}{suggestion(str(wanted), names)}. The sheets are {names}")
    return str(wanted), book.get_sheet_by_name(wanted, load_merged_cells=True)


def _fill_merged_cells(sheet: Any, rows: list[list[str]], start: int, margin: int) -> None:
    """A cell that is merged over several rows of data holds for each of them."""
    from python_calamine import MergedCellsNotSupported

    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if top >= start and 0 <= left - margin < len(rows[0]):
                for row in rows[top + 1 : bottom + 1]:
                    row[left - margin] = rows[top][left - margin]


def _with_comma(number: str) -> str:
    """Never with three decimals, which could be read as thousands."""
    return number.replace(".", ",") + "0" * bool(re.search(r"\.\d{3}$", number))


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e21 else repr(cell)
    if isinstance(cell, dt.timedelta):
        return repr(cell / dt.timedelta(hours=1)) + " h"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
