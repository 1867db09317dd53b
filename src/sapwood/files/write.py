"""Writing a table as CSV or Parquet, a block at a time."""

import re
from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from sapwood._threads import count_threads, parallel_map, spans
from sapwood.files.cells import joined

ROWS_PER_TASK = 8192

# A spreadsheet runs a cell that begins like this, unless it is a number or a sign alone.
_FORMULA = r"^\s*[-+=@＝＋－＠]"
_HARMLESS = r"^\s*([-+][$€£¥]?([.,]?\d[\d.,'\s]*([eE][-+]?\d+)?|inf|Infinity)\s?[%$€£]?|-+|\++)\s*$"
_IN_NUMBERS = b"-0123456789."


def write_csv(
    stream: BinaryIO, blocks: Iterable[pa.Table], separator: str = ",", decimal: str = ".", mark: bool = False
) -> None:
    """Write UTF-8, after a byte-order mark if asked. Text that would run as a formula gets a ' in front."""

    def lines(block: pa.Table) -> bytes:
        *cells, last = (_as_cells(column.combine_chunks(), separator, decimal) for column in block.columns)
        return joined(pc.binary_join_element_wise(*cells, pc.binary_join_element_wise(last, "", "\n"), separator))

    for number, block in enumerate(blocks):
        if number == 0:
            header = pa.table([[name] for name in block.column_names], block.column_names)
            stream.write("\ufeff".encode() * mark + lines(header))
        parts = [block[start:stop] for start, stop in spans(len(block), len(block) // ROWS_PER_TASK) if stop]
        for text in parallel_map(lines, parts, count_threads(-1)):
            stream.write(text)


def write_parquet(stream: BinaryIO, blocks: Iterable[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(blocks := iter(blocks))
    with ParquetWriter(stream, first.schema) as writer:
        writer.write_table(first)
        for block in blocks:
            writer.write_table(block)


def _as_cells(column: pa.Array, separator: str, decimal: str) -> pa.Array:
    if pa.types.is_nested(column.type) or pa.types.is_duration(column.type):
        column = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.string())
    text = column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type) and decimal not in (".", separator):
        text = pc.replace_substring(text, ".", decimal)
    # What is left without the characters of numbers is usually nothing, and spares the slow searches.
    others = joined(text).translate(None, _IN_NUMBERS.replace(separator.encode(), b""))
    if (others or _inner_minus(text)) and (suspects := pc.match_substring_regex(text, _FORMULA)).true_count:
        runs = pc.and_not(suspects, pc.match_substring_regex(text, _HARMLESS))
        text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    if any(special.encode() in others for special in f'{separator}"\r\n'):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, f'[{re.escape(separator)}"\r\n]'), quoted, text)
    return text


def _inner_minus(text: pa.StringArray) -> bool:
    """Whether some cell has a minus after its start, as the formula -1-1 has."""
    return joined(text).count(b"-") > pc.starts_with(text, "-").true_count
