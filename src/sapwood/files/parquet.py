"""Parquet, whose columns keep the types and the values that they were saved with."""

from collections.abc import Iterator

import pyarrow as pa

from sapwood.files.grid import Grid, check_width
from sapwood.files.options import Expected, Options
from sapwood.files.source import Source

BLOCK_ROWS = 1 << 17


def open_parquet(source: Source, options: Options, expected: Expected) -> Grid:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(source)
    except pa.ArrowInvalid as error:
        raise ValueError(f"the file cannot be read as Parquet: {error}") from None
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]  # pandas's
    check_width(len(names))

    def blocks(stream: bool) -> Iterator[pa.Table]:
        if stream and file.metadata.num_rows:
            return map(pa.table, file.iter_batches(BLOCK_ROWS, columns=names))
        return iter([file.read(names)])

    return Grid(names, blocks, typed=True)
