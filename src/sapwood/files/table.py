"""A file as a frame, whole or a block at a time."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from sapwood._threads import count_threads, parallel_map
from sapwood.data.encode import MANY_ROWS
from sapwood.files.arff import open_arff
from sapwood.files.cells import matching, tidy
from sapwood.files.columns import ColumnReader
from sapwood.files.delimited import open_delimited
from sapwood.files.grid import Grid
from sapwood.files.levels import put_in_order
from sapwood.files.names import find_column, find_columns, folded_name
from sapwood.files.non_data import FOOT_ROWS, find_non_data
from sapwood.files.options import Expected, Options
from sapwood.files.parquet import open_parquet
from sapwood.files.source import Source, open_source
from sapwood.files.statistical import open_statistical
from sapwood.files.totals import find_suspects, find_totals
from sapwood.files.workbook import open_workbook
from sapwood.tree.schema import Column, Kind

# Each format's suffix, and a pattern for how its files begin. All else is delimited text.
FORMATS: list[tuple[str, bytes, Callable[[Source, Options, Expected], Grid]]] = [
    (".parquet", rb"PAR1", open_parquet),
    (".xlsx", rb"PK\x03\x04|\xd0\xcf\x11\xe0", open_workbook),
    (".arff", rb"(?i)(\xef\xbb\xbf)?(\s|%.*\n)*+@relation\b", open_arff),
    (".sav", rb"\$FL[23]", partial(open_statistical, "sav")),
    (".por", rb".{40}ASCII SPSS PORT FILE", partial(open_statistical, "por")),
    (".dta", rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00", partial(open_statistical, "dta")),
    (".sas7bdat", rb"\0{12}\xc2\xea\x81\x60", partial(open_statistical, "sas7bdat")),
    (".xpt", rb"HEADER RECORD\*{7}LIB", partial(open_statistical, "xport")),
]
UNREAD_SUFFIXES = (".json", ".jsonl", ".xml", ".html", ".pdf", ".feather", ".rds", ".zip", ".7z", ".rar", ".xz")
SIGNATURE_BYTES = 1 << 16  # ARFF may begin with pages of comments

BLOCK_CELLS = 2_000_000  # streamed rows are gathered up to this many cells, so that work per block is small


def read_table(path: str | os.PathLike[str] | BinaryIO, **options: Any) -> pd.DataFrame:
    """Read a CSV, text, Excel, Parquet, ARFF, SPSS, Stata or SAS file as people really save it.

    A format that declares its types is taken as it is. Of any other, titles, rows of units, totals and empty rows
    are left out, and each column becomes numbers, dates, times, booleans or text. Whatever was left out or changed
    is listed in the frame's ``attrs["notes"]``.

    Parameters
    ----------
    path : str, path or binary file
        ``"-"`` is standard input.
    encoding, separator : str, optional
        Of a text file. By default they are worked out. ``"space"`` stands for any run of spaces.
    sheet : str or int, optional
        A sheet's name, or its number from 1. By default, the first that holds a table.
    header : int, optional
        The line that names the columns, counted from 1; 0 if none does.
    names : list of str, optional
        The names of the columns of a file without a header. With ``header``, they replace that line's.
    decimal : {".", ","}, optional
    dates : {"day-first", "month-first", "year-first"}, optional
        How to read ``1,234`` and ``01/02/03`` if the column does not show it.
    case : {"merge", "keep"}, optional
        Whether labels that differ only in letter case are one level.
    missing : list of str, optional
        More cells that mean "no value", such as ``"-999"``.
    categorical, numeric : list of str, optional
        Columns to read as labels, or as numbers, whatever they look like.
    ordered : dict or list of str, optional
        Columns to read as ordered categoricals, such as ``{"size": ["S", "M", "L"]}``. A name without levels
        asks for the natural order, in which A2 comes before A10.

    Returns
    -------
    pandas.DataFrame
        The row weights of an ARFF file are its last column, whose name is ``attrs["weight"]``.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the column, the line and the cure.
    """
    file = TableFile(path, Options(**options))
    frame = file.read()
    frame.attrs["notes"] = file.all_notes()
    if file.grid.weight:
        frame.attrs["weight"] = file.names[-1]
    return frame


class Block(NamedTuple):
    cells: pa.Table  # every row and column, as written
    is_data: np.ndarray
    frame: pd.DataFrame  # the rows that are data, read


class TableFile:
    """An open file whose column names are known."""

    def __init__(self, path: Any, options: Options, expected: Expected | None = None) -> None:
        self.label = (
            "standard input"
            if path == "-"
            else str(getattr(path, "name", "the file") if hasattr(path, "read") else path)
        )
        self.expected = expected or Expected()
        source = open_source(path)
        with self._naming_the_file():
            header = 0 if options.names and options.header is None else options.header
            self.grid = _open_grid(source, replace(options, header=header), self.expected)
            self.names = self._column_names(list(options.names))
        self.reader = ColumnReader(self.grid, options, self.expected)
        self.categorical = set(self.find_all(options.categorical))
        self.numeric = set(self.find_all(options.numeric))
        self.ordered = {name: levels for entry, levels in options.ordered.items() for name in self.find_all([entry])}
        self._left_out: Counter[str] = Counter()

    def notes(self, say: Callable[..., str] = str.format) -> list[str]:
        """What was assumed about the file as a whole, so far."""
        left_out = [say("not data: {} ({:,})", say(what), count) for what, count in self._left_out.items()]
        return [*dict.fromkeys(note.told(say) for note in self.grid.notes), *left_out]

    def column_notes(self, name: str, say: Callable[..., str] = str.format) -> list[str]:
        return list(dict.fromkeys(note.told(say) for note in self.reader.notes.get(name, ())))

    def all_notes(self) -> list[str]:
        names = dict.fromkeys([*self.names, *self.reader.notes])
        return self.notes() + [f"{name}: {note}" for name in names for note in self.column_notes(name)]

    def has(self, name: str) -> bool:
        return folded_name(name) in map(folded_name, self.names)

    def find(self, name: str) -> str:
        """The column that a user's option names, or numbers."""
        return find_column(name, self.names, self.label, by_position=True)

    def find_all(self, names: Iterable[str]) -> list[str]:
        return find_columns(names, self.names, self.label)

    def column_asked_for(self, name: str) -> Column | None:
        """The column's kind, if an option settles it."""
        labels = name in self.categorical or (self.ordered.get(name) and not self.grid.typed)
        return Column(name) if name in self.numeric else Column(name, Kind.CATEGORY) if labels else None

    def read(self, ignore: Iterable[str] = ()) -> pd.DataFrame:
        """The whole table, with the kind of each column worked out from its cells."""
        ignored = set(ignore)
        columns = {name: (j, self.column_asked_for(name)) for j, name in enumerate(self.names) if name not in ignored}
        (block,) = self._blocks(columns, stream=False)
        frame = block.frame
        if not len(frame):
            raise ValueError(f"{self.label} has column names but no rows")
        with self._naming_the_file():
            for name in self.ordered.keys() - ignored:
                frame[name] = put_in_order(name, frame[name].array, self.ordered[name], self.reader.notes[name])
        unused = [
            name
            for name, (j, _) in columns.items()
            if name == f"column {j + 1}"
            and frame[name].isna().all()
            and not self.grid.typed
            and matching(block.cells[j], r"\s*").all()
        ]
        self._left_out.update("empty columns" for _ in unused)
        return frame.drop(columns=unused) if unused else frame

    def read_as(self, columns: Iterable[Column], stream: bool = False) -> Iterator[Block]:
        """These columns, under their own names and as their own kinds: in one block, unless streamed."""
        place = {name: j for j, name in enumerate(self.names)}
        wanted = {
            column.name: (
                place[column.name if column.name in place else find_column(column.name, self.names, self.label)],
                column,
            )
            for column in columns
            if column.kind is not Kind.IGNORED
        }
        blocks = self._blocks(wanted, stream)
        return _one_ahead(blocks) if stream else blocks

    def _column_names(self, given: list[str]) -> list[str]:
        width = len(self.grid.header)
        if not given and not self.grid.has_header and (given := self.expected.conventions.names):
            if width == len(given) - 1 and self.expected.target is not None:
                given = [name for name in given if name != self.expected.target.name]
            if width != len(given):
                raise ValueError(
                    f"the file has {width} columns and does not name the model's. The model learned from a file of "
                    f"{len(given)} columns without a header: give the same, with or without the target, or pass `names`"
                )
        if given and len(given) != width:
            raise ValueError(f"`names` lists {len(given)} columns, but the file has {width}")
        written = given or self.grid.header
        names = [" ".join(tidy(cell).splitlines()) or f"column {j}" for j, cell in enumerate(written, 1)]
        for name, count in Counter(names).items():
            if count > 1:
                raise ValueError(f"{count} columns are called {name!r}. Give each its own name")
        if given or not self.grid.has_header:
            self.grid.header = names
        return names

    def _blocks(self, columns: Mapping[str, tuple[int, Column | None]], stream: bool) -> Iterator[Block]:
        start, totals = 0, None
        with self._naming_the_file():
            for cells, is_last in _gathered(self.grid.blocks(stream)):
                is_data = np.ones(len(cells), bool)
                if not self.grid.typed:
                    found = find_non_data(cells, self.grid.header, self.expected.levels, is_last)
                    if start == 0 and is_last:
                        totals = self._find_totals(cells, found)
                    elif totals is None and find_suspects(_without(cells, found), self.expected.levels):
                        whole = pa.concat_tables(self.grid.blocks(False))  # only the whole table proves a total
                        others = find_non_data(whole, self.grid.header, self.expected.levels, True)
                        totals = self._find_totals(whole, others)
                        del whole
                    found |= {row - start: "totals" for row in totals or () if start <= row < start + len(cells)}
                    self._left_out.update(found.values())
                    is_data[list(found)] = False
                yield self._read_block(cells, is_data, columns, start)
                start += len(cells)

    def _find_totals(self, cells: pa.Table, non_data: Collection[int]) -> list[int]:
        totals = find_totals(_without(cells, non_data), self.grid.decimal, self.expected.levels, self.grid.notes)
        return np.delete(np.arange(len(cells)), list(non_data))[totals].tolist() if totals else []

    def _read_block(
        self, cells: pa.Table, is_data: np.ndarray, columns: Mapping[str, tuple[int, Column | None]], start: int
    ) -> Block:
        n_rows = int(is_data.sum())

        def place(row: int) -> str:
            return self.grid.place(start + int(np.flatnonzero(is_data)[row]))

        def read(name: str) -> Any:
            j, known = columns[name]
            return self.reader.read(name, cells[j] if n_rows == len(cells) else cells[j].filter(is_data), place, known)

        values = parallel_map(read, list(columns), count_threads(-1) if len(cells) > MANY_ROWS else 1)
        frame = pd.DataFrame(dict(zip(columns, values, strict=True)), pd.RangeIndex(n_rows), copy=False)
        return Block(cells, is_data, frame)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from None


def _open_grid(source: Source, options: Options, expected: Expected) -> Grid:
    with pa.input_stream(source) as stream:
        start = stream.read(SIGNATURE_BYTES)
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    if suffix in UNREAD_SUFFIXES:
        raise ValueError(f"{suffix} files are not read. Unpack the table, or save it as CSV, Excel or Parquet")
    openers = [opener for _, signature, opener in FORMATS if re.match(signature, start)]
    openers += [opener for usual_suffix, _, opener in FORMATS if suffix == usual_suffix]
    return (openers[0] if openers else open_delimited)(source, options, expected)


def _without(cells: pa.Table, rows: Collection[int]) -> pa.Table:
    return cells.take(np.delete(np.arange(len(cells)), list(rows))) if rows else cells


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
