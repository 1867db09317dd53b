"""A file as a frame, whole or a block at a time."""

import os
import re
import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from sapwood._threads import count_threads, parallel_map
from sapwood.data.encode import MANY_ROWS, suggestion
from sapwood.files.arff import open_arff
from sapwood.files.asides import FOOT_ROWS, find_asides
from sapwood.files.cells import matching, tidy
from sapwood.files.columns import ColumnReader
from sapwood.files.delimited import open_delimited
from sapwood.files.grid import Grid
from sapwood.files.levels import folded
from sapwood.files.options import Options
from sapwood.files.parquet import open_parquet
from sapwood.files.workbook import open_workbook
from sapwood.tree.schema import Column, Kind

# A format is known by how the file begins or, failing that, by its suffix. All else is delimited text.
BY_SIGNATURE = {b"PAR1": open_parquet, b"PK\x03\x04": open_workbook, b"\xd0\xcf\x11\xe0": open_workbook}
BY_SUFFIX = {".arff": open_arff, ".parquet": open_parquet, ".xlsx": open_workbook}

BLOCK_CELLS = 2_000_000  # streamed rows are gathered up to this many cells, so that work per block is small


def read_table(path: str | os.PathLike[str] | BinaryIO, **options: Any) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Parquet or ARFF file as people really save it.

    Titles, rows of units, totals and empty rows are left out. Each column becomes numbers, dates, times,
    booleans or text. What was assumed on the way is listed in the frame's ``attrs["notes"]``.

    Parameters
    ----------
    path : str, path or binary file
        ``"-"`` is standard input.
    encoding, separator : str, optional
        Of a text file. By default they are worked out.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default, the first that holds a table.
    header : int, optional
        The line that names the columns, counted from 1; 0 if none does.
    decimal : {".", ","}, optional
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read ``1,234`` and ``01/02/03`` if the file does not show it.
    case : {"merge", "keep"}, optional
        Whether labels that differ only in letter case are one level.
    missing : list of str, optional
        More cells that mean "no value", such as ``"-999"``.
    categorical, numeric : list of str, optional
        Columns to read as labels, or as numbers, whatever they look like.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the column, the line and the cure.
    """
    file = TableFile(path, Options(**options))
    frame = file.read()
    frame.attrs["notes"] = file.notes() + [
        f"{name}: {note}" for name in frame.columns for note in file.column_notes(name)
    ]
    return frame


class Block(NamedTuple):
    cells: pa.Table  # every row and column, as written
    is_data: np.ndarray
    frame: pd.DataFrame  # the rows that are data, read


class TableFile:
    """An open file whose column names are known."""

    def __init__(self, path: str | os.PathLike[str] | BinaryIO, options: Options) -> None:
        self.label = (
            "standard input"
            if path == "-"
            else str(getattr(path, "name", "the file") if hasattr(path, "read") else path)
        )
        local = self._local_copy(path)
        with self._naming_the_file():
            self.grid = _open_grid(local, options)
            self.names = _column_names(self.grid.header)
        self.reader = ColumnReader(self.grid, options)
        self.categorical = {*self.find_all(options.categorical), *(self.names[j] for j in self.grid.nominal)}
        self.numeric = set(self.find_all(options.numeric))
        self._asides: Counter[str] = Counter()

    def notes(self, say: Callable[..., str] = str.format) -> list[str]:
        """What was assumed about the file as a whole, so far."""
        asides = [say("not data: {} ({:,})", say(what), count) for what, count in self._asides.items()]
        return [note.told(say) for note in self.grid.notes] + asides

    def column_notes(self, name: str, say: Callable[..., str] = str.format) -> list[str]:
        return list(dict.fromkeys(note.told(say) for note in self.reader.notes[name]))

    def has(self, name: str) -> bool:
        return _bare(name) in map(_bare, self.names)

    def find(self, name: str) -> str:
        return find_column(name, self.names, self.label)

    def find_all(self, names: Iterable[str]) -> list[str]:
        return find_columns(names, self.names, self.label)

    def read(self, ignore: Iterable[str] = ()) -> pd.DataFrame:
        """The whole table, with the kind of each column worked out from its cells."""
        ignored = set(ignore)
        kinds = dict.fromkeys(self.categorical, Kind.CATEGORY) | dict.fromkeys(self.numeric, Kind.NUMBER)
        columns = {
            name: (j, Column(name, kinds[name]) if name in kinds else None)
            for j, name in enumerate(self.names)
            if name not in ignored
        }
        (block,) = self._blocks(columns, stream=False)
        frame = block.frame
        if not len(frame):
            raise ValueError(f"{self.label} has column names but no rows")
        unused = [
            name
            for name, (j, _) in columns.items()
            if not tidy(self.grid.header[j]) and not self.grid.typed and matching(block.cells[j], r"\s*").all()
        ]
        return frame.drop(columns=unused) if unused else frame

    def read_as(self, columns: Iterable[Column], stream: bool = False) -> Iterator[Block]:
        """These columns, under their own names and as their own kinds: in one block, unless streamed."""
        place = {name: j for j, name in enumerate(self.names)}
        wanted = {
            column.name: (place[column.name if column.name in place else self.find(column.name)], column)
            for column in columns
            if column.kind is not Kind.IGNORED
        }
        blocks = self._blocks(wanted, stream)
        return _one_ahead(blocks) if stream else blocks

    def _blocks(self, columns: Mapping[str, tuple[int, Column | None]], stream: bool) -> Iterator[Block]:
        start = 0
        with self._naming_the_file():
            for cells, last in _gathered(self.grid.blocks(stream)):
                yield self._read_block(cells, columns, start, last)
                start += len(cells)

    def _read_block(
        self, cells: pa.Table, columns: Mapping[str, tuple[int, Column | None]], start: int, last: bool
    ) -> Block:
        asides = {} if self.grid.typed else find_asides(cells, self.grid.header, first=start == 0, last=last)
        self._asides.update(asides.values())
        is_data = np.ones(len(cells), bool)
        is_data[list(asides)] = False

        def place(row: int) -> str:
            return self.grid.place(start + int(np.flatnonzero(is_data)[row]))

        def read(name: str) -> Any:
            j, known = columns[name]
            return self.reader.read(name, cells[j].filter(is_data) if asides else cells[j], place, known)

        values = parallel_map(read, list(columns), count_threads(-1) if len(cells) > MANY_ROWS else 1)
        index = pd.RangeIndex(len(cells) - len(asides))
        return Block(cells, is_data, pd.DataFrame(dict(zip(columns, values, strict=True)), index, copy=False))

    def _local_copy(self, source: Any) -> Path:
        """A path that can be read more than once, as a pipe cannot."""
        if source == "-":
            source = sys.stdin.buffer
        elif not hasattr(source, "read") and (path := _existing(source)).is_file():
            return path
        folder = tempfile.mkdtemp(prefix="sapwood-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        opened = nullcontext(source) if hasattr(source, "read") else path.open("rb")
        with opened as stream, Path(folder, "input").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return Path(folder, "input")

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None


def find_column(name: str, names: list[str], owner: str) -> str:
    """The column that a name stands for, whatever its letter case and its marks between words."""
    if name in names:
        return name
    if len(same := [other for other in names if _bare(other) == _bare(name)]) == 1:
        return same[0]
    listed = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    raise ValueError(f"{owner} has no column {name!r}{suggestion(name, names) or f'. It has {listed}'}")


def find_columns(entries: Iterable[str], names: list[str], owner: str) -> list[str]:
    """Like `find_column`. One entry may name several columns, with commas between."""
    wanted = (name for entry in entries for name in ([entry] if entry in names else re.split("[,，、]", entry)))
    return [find_column(name, names, owner) for name in wanted]


def _existing(name: str | os.PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{name} is a folder: name one file in it")
    if not path.exists():
        others = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise FileNotFoundError(f"there is no file {name}{suggestion(path.name, others)}")
    return path


def _open_grid(path: Path, options: Options) -> Grid:
    with path.open("rb") as file:
        signature = file.read(4)
    return (BY_SIGNATURE.get(signature) or BY_SUFFIX.get(path.suffix.lower(), open_delimited))(path, options)


def _column_names(header: list[str]) -> list[str]:
    names = [" ".join(tidy(cell).splitlines()) or f"column {j}" for j, cell in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} columns are called {name!r}. Give each its own name")
    return names


def _bare(name: str) -> str:
    return re.sub(r"(?<=\w)[-_. ]+(?=\w)", "", folded(name))


def _one_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Read the next block on another thread, while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


def _gathered(blocks: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, bool]]:
    """Larger blocks, each with whether it is the last. The last holds the whole foot of the table."""
    waiting = next(blocks)
    for block in blocks:
        if len(waiting) * waiting.num_columns >= BLOCK_CELLS and len(block) > FOOT_ROWS:
            yield waiting, False
            waiting = block
        else:
            waiting = pa.concat_tables([waiting, block])
    yield waiting, True
