"""Writing Excel workbooks. Numbers and dates are real ones, and text is never a formula or a link."""

import datetime as dt
import math
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

# Excel's limits.
MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_576, 16_384, 32_767
MOST_DIGITS = 15  # a longer number, such as an account's, would lose its last digits
FIRST_DAY = dt.date(1900, 3, 1)  # before it, spreadsheets have no dates or disagree about them

ROWS_AT_ONCE = 10_000  # turned into Python objects
ROWS_MEASURED = 200  # for a column's width
WIDEST = 60  # characters
_INSTEAD = "Write .csv or .parquet instead"


@contextmanager
def new_workbook(stream: BinaryIO, streaming: bool = False) -> Iterator[Workbook]:
    """A workbook that goes to the stream if the block ends without an error. Streaming takes rows in order."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = Workbook(stream, {"constant_memory": streaming, "tmpdir": folder, "use_zip64": streaming})
        yield book
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps


def write_xlsx(stream: BinaryIO, blocks: Iterable[pa.Table]) -> None:
    """Write one table, a block at a time, under a header that stays in view and has filters."""
    with new_workbook(stream, streaming=True) as book:
        sheet, row = book.add_worksheet(), 0
        for block in blocks:
            if block.num_columns > MOST_COLUMNS:
                raise ValueError(
                    f"an Excel sheet holds {MOST_COLUMNS:,} columns, not {block.num_columns:,}. {_INSTEAD}"
                )
            if row + len(block) >= MOST_ROWS:
                raise ValueError(f"an Excel sheet holds {MOST_ROWS - 1:,} rows, and the table has more. {_INSTEAD}")
            if sheet.dim_rowmax is None:
                styles = [_style(book, field.type) for field in block.schema]
                _write_header(book, sheet, block)
            for start in range(0, len(block), ROWS_AT_ONCE):
                columns = [_cells(column) for column in block.slice(start, ROWS_AT_ONCE).columns]
                for cells in zip(*columns, strict=True):
                    row += 1
                    for column, cell in enumerate(cells):
                        write_cell(sheet, row, column, cell, styles[column])
        if sheet.dim_colmax is not None:
            sheet.autofilter(0, 0, row, sheet.dim_colmax)


def _write_header(book: Workbook, sheet: Worksheet, block: pa.Table) -> None:
    bold = book.add_format({"bold": True, "bottom": 1})
    for place, (name, column) in enumerate(zip(block.column_names, block.slice(0, ROWS_MEASURED).columns, strict=True)):
        texts = [f"{cell:.10g}" if isinstance(cell, float) else str(cell) for cell in _cells(column)]
        sheet.set_column(place, place, min(max(map(text_width, [f"{name}  ", *texts])) + 2, WIDEST))
        write_cell(sheet, 0, place, name, bold)
    sheet.freeze_panes(1, 0)


def _cells(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_float32(column.type):  # 0.1, not 0.10000000149
        column = column.cast(pa.string()).cast(pa.float64())
    return column.to_pylist()


def _style(book: Workbook, kind: pa.DataType) -> Format | None:
    pictures = {
        pa.types.is_date: "yyyy-mm-dd",
        pa.types.is_timestamp: "yyyy-mm-dd hh:mm:ss",
        pa.types.is_time: "hh:mm:ss",
        pa.types.is_duration: "[h]:mm:ss",
        pa.types.is_integer: "0",
    }
    return next((book.add_format({"num_format": picture}) for fits, picture in pictures.items() if fits(kind)), None)


def write_cell(sheet: Worksheet, row: int, column: int, value: Any, style: Format | None = None) -> None:
    """Write a value as its own type if Excel can hold it exactly, and otherwise as text. None and NaN are blank."""
    if value is None or value != value:
        sheet.write_blank(row, column, None, style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif _is_number(value):
        sheet.write_number(row, column, value, style)
    elif _is_moment(value):
        sheet.write_datetime(row, column, value, style)
    elif sheet.write_string(row, column, str(value), style) == -2:  # XlsxWriter has cut it short
        raise ValueError(
            f"an Excel cell holds {LONGEST_TEXT:,} characters, and that in row {row + 1:,}, column {column + 1} "
            f"has more. {_INSTEAD}"
        )


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal):
        return len(value.as_tuple().digits) <= MOST_DIGITS
    return isinstance(value, int) and abs(value) < 10**MOST_DIGITS


def _is_moment(value: Any) -> bool:
    """Whether it is a date, time or duration of the kinds that Excel has: none with a time zone."""
    if isinstance(value, dt.datetime):
        return value.tzinfo is None and value.date() >= FIRST_DAY
    if isinstance(value, dt.date):
        return value >= FIRST_DAY
    return isinstance(value, dt.time) or (isinstance(value, dt.timedelta) and value >= dt.timedelta(0))


def text_width(text: str) -> int:
    """In the unit of a column's width, of which a Chinese character takes two."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
