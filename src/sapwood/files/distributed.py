"""Reading files that are spread over a Dask cluster as `TableFile` reads one.

The workers count each column's distinct cells. The driver reads those as it would the whole column, and the
workers then give every cell the same meaning.
"""

import io
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.bytes import read_bytes
from fsspec import url_to_fs

from sapwood.files.columns import ColumnReader
from sapwood.files.levels import put_in_order
from sapwood.files.options import Options
from sapwood.files.table import TableFile
from sapwood.tree.schema import Column, Kind

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data")  # a large file of these is cut into blocks at line ends
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".zst")
WHOLE_SUFFIXES = (*COMPRESSED_SUFFIXES, ".xlsx")
BLOCK_BYTES = 1 << 26
MOST_DISTINCT = 20_000  # of a column with more distinct cells, the commonest are counted
STAND_IN_ROWS = 200_000  # the counts of a longer column are scaled down to this
FAN_IN = 16

Counts = dict[str, pd.Series]  # per column, the rows of each distinct cell


def open_files(pattern: str, options: Options) -> tuple[TableFile, dd.DataFrame]:
    """The start of the first file that a name or a pattern matches, and the cells of all their rows of data."""
    system, path = url_to_fs(pattern)
    if not (paths := [system.unstrip_protocol(found) for found in system.glob(path)]):
        raise FileNotFoundError(f"no file matches {pattern!r}")
    if paths[0].lower().endswith(TEXT_SUFFIXES + WHOLE_SUFFIXES):
        return _open_text_files(paths, options)
    with dask.config.set({"dataframe.convert-string": False}):  # which would turn dates and decimals to text
        frame = dd.read_parquet(paths if len(paths) > 1 else paths[0])
    return _open(pattern, options, frame._meta.to_parquet(index=False)), frame


def _open_text_files(paths: list[str], options: Options) -> tuple[TableFile, dd.DataFrame]:
    size = BLOCK_BYTES if paths[0].lower().endswith(TEXT_SUFFIXES) else None
    _, files, paths = read_bytes(paths, delimiter=size and b"\n", blocksize=size, sample=False, include_path=True)
    first = _open(paths[0], options, files[0][0].compute() if files[0] else b"")
    parts = []
    for path, blocks in zip(paths, files, strict=True):
        header = dask.delayed(_header_bytes)(path, options, blocks[0]) if len(blocks) > 1 else b""
        parts += [
            dask.delayed(_cells)(path, options, first.names, header if k else b"", block)
            for k, block in enumerate(blocks)
        ]
    return first, dd.from_delayed(parts, pd.DataFrame(columns=first.names, dtype="string[pyarrow]"), verify_meta=False)


def _open(label: str, options: Options, content: bytes) -> TableFile:
    codec = pa.Codec.detect(label).name if label.endswith(COMPRESSED_SUFFIXES) else None
    stream = io.BytesIO(pa.input_stream(pa.py_buffer(content), codec).read())
    stream.name = label
    return TableFile(stream, options)


def _header_bytes(path: str, options: Options, start: bytes) -> bytes:
    lines = io.BytesIO(start)
    return b"".join(lines.readline() for _ in range(_open(path, options, start).grid.lines_above))


def _cells(path: str, options: Options, names: list[str], header: bytes, content: bytes) -> pd.DataFrame:
    file = _open(path, options, header + content)
    (block,) = file.read_as([])
    cells = block.cells.filter(block.is_data).rename_columns(file.names)
    cells = cells.select([name if name in file.names else file.find(name) for name in names]).rename_columns(names)
    return cells.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))


def read_columns(file: TableFile, cells: dd.DataFrame) -> dd.DataFrame:
    """The cells, read by ``file``'s reader and options. Typed columns that no option names stay as they are."""
    named = {*file.numeric, *file.ordered}
    names = [name for name in cells.columns if name in named or file.reader.missing or not file.grid.typed]
    if not names:
        return cells
    meanings, kinds = {}, {}
    for name, counts in count_cells(cells[names]).items():
        column = stand_in(counts)
        values = _read(file.reader, name, column, file.column_asked_for(name))
        if name in file.ordered:
            values = put_in_order(name, values, file.ordered[name], file.reader.notes[name])
        values = pd.Series(values, column)[~column.duplicated().to_numpy()]
        meanings[name] = values.astype(np.float64) if values.dtype.kind in "iu" and not file.grid.typed else values
        if len(counts) == MOST_DISTINCT:
            kinds[name] = _kind_of(values)
    meta = cells._meta.assign(**{name: values.iloc[:0].reset_index(drop=True) for name, values in meanings.items()})
    plan = dask.delayed((file.reader, meanings, kinds), traverse=False)
    parts = [dask.delayed(_read_partition)(part, plan) for part in cells.to_delayed()]
    with dask.config.set({"dataframe.convert-string": False}):  # or booleans and times would become text
        return dd.from_delayed(parts, meta, verify_meta=False)


def _kind_of(values: pd.Series) -> Kind:
    inferred = pd.api.types.infer_dtype(values)
    return {"string": Kind.CATEGORY, "datetime64": Kind.DATETIME, "time": Kind.TIME}.get(inferred, Kind.NUMBER)


def _read(reader: ColumnReader, name: str, column: pd.Series, known: Column | None) -> Any:
    cells = pa.table({name: column})[name]
    cells = cells if reader.typed else cells.cast(pa.string()).fill_null("")
    return reader.read(name, cells, lambda row: "one of its rows", known)


def _read_partition(
    part: pd.DataFrame, plan: tuple[ColumnReader, dict[str, pd.Series], dict[str, Kind]]
) -> pd.DataFrame:
    """``kinds`` has the columns with more distinct cells than ``meanings`` lists."""
    reader, meanings, kinds = plan
    columns = {}
    for name, known in meanings.items():
        if name in kinds:
            values = _read(reader, name, part[name], Column(name, kinds[name]))
            columns[name] = values.astype(np.float64) if known.dtype == np.float64 else values
        else:
            columns[name] = known.array.take(known.index.get_indexer(part[name]), allow_fill=True)
    return part.assign(**columns)


def count_cells(frame: dd.DataFrame) -> Counts:
    parts = [dask.delayed(_count)(part) for part in frame.to_delayed()]
    while len(parts) > 1:
        parts = [dask.delayed(_add_counts)(parts[k : k + FAN_IN]) for k in range(0, len(parts), FAN_IN)]
    return parts[0].compute()


def _count(part: pd.DataFrame) -> Counts:
    return _add_counts([{name: column.value_counts(sort=False) for name, column in part.items()}])


def _add_counts(parts: list[Counts]) -> Counts:
    """In order of appearance, which breaks ties between spellings."""
    totals = {
        name: pd.concat([part[name] for part in parts]).groupby(level=0, sort=False, observed=True).sum()
        for name in parts[0]
    }
    return {
        name: rows.nlargest(MOST_DISTINCT) if len(rows) > MOST_DISTINCT else rows[rows > 0]
        for name, rows in totals.items()
    }


def stand_in(counts: pd.Series) -> pd.Series:
    """A column of bounded length that has all these cells, in about these proportions."""
    repeats = np.ceil(counts.to_numpy(np.float64) * min(1, STAND_IN_ROWS / max(counts.sum(), 1)))
    return pd.Series(counts.index.repeat(repeats.astype(np.intp)))
