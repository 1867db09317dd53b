"""Parquet, whose columns keep the types that they were saved with. Only its text is looked at again."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from sapwood.files.grid import Grid, check_width
from sapwood.files.options import Options

BLOCK_ROWS = 1 << 17


def open_parquet(path: Path, options: Options) -> Grid:
    from pyarrow.parquet import ParquetFile

    try:
        file = ParquetFile(path)
    except pa.ArrowInvalid as error:
        raise ValueError(f"the file cannot be read as Parquet: {error}") from None
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]  # pandas's
    check_width(len(names))

    def blocks(stream: bool) -> Iterator[pa.Table]:
        if stream and file.metadata.num_rows:
            return map(pa.table, file.iter_batches(BLOCK_ROWS, columns=names))
        return iter([file.read(names)])

    return Grid(names, blocks, lambda row: f"row {row + 1}", typed=True)
