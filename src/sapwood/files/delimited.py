"""CSV and TSV. Python's reader looks at the first lines, and Arrow's reads the file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NoReturn, TextIO

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from sapwood.files.asides import is_remark, is_total
from sapwood.files.cells import joined, tidy
from sapwood.files.grid import Grid, check_width, text_table
from sapwood.files.header import HEAD_ROWS, find_header
from sapwood.files.notes import Note
from sapwood.files.numbers import decimal_mark
from sapwood.files.options import Options

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # among all there are, short GBK passes for Korean
SEPARATORS = "\t;|,"  # a tie goes to the first, since commas also stand inside cells
ENCODING_SAMPLE = 1 << 20
HEAD_CHARACTERS = 1 << 22
BLOCK_BYTES = 1 << 22

csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))


def detect_encoding(path: Path) -> str:
    with pa.input_stream(path) as stream:
        sample = bytearray(stream.read(ENCODING_SAMPLE))
        while sample[-1:] >= b"0" and (more := stream.read(2)):  # do not cut a character in two
            sample += more
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise ValueError("the file is not text in UTF-8, UTF-16, GBK or Windows-1252. If it is text, pass `encoding`")
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with io.TextIOWrapper(pa.input_stream(path), encoding, newline="") as text:
            yield text
    except LookupError:
        raise ValueError(f"`encoding={encoding!r}` is not known. Try 'utf-8', 'gbk' or 'cp1252'") from None
    except UnicodeError as error:
        raise ValueError(f"the file is not all {encoding} ({error}). Pass `encoding`, such as 'gbk'") from None


def open_delimited(path: Path, options: Options) -> Grid:
    encoding = options.encoding or detect_encoding(path)
    with open_text(path, encoding) as text:
        wanted = HEAD_ROWS + (options.header or 0)
        lines = [*islice(text, 3), *text.readlines(HEAD_CHARACTERS // 64)]
        lines += islice(text, max(min(wanted - len(lines), HEAD_CHARACTERS // max(map(len, [" ", *lines]))), 0))
    lines = lines[:wanted]
    marked = "".join(lines[:1]).startswith("\ufeff")
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    separator = options.separator or max(SEPARATORS, key=lambda mark: _regularity(lines, mark))
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    width = _usual_width(rows)[1]
    check_width(width)
    given = options.header and sum(end < options.header for end in ends)
    names, start, notes = find_header(rows, width, given)
    if options.encoding is None and encoding != "utf_8":
        notes.insert(0, Note("decoded as {}", encoding.replace("_", "-").upper()))
    body = _Body(path, encoding, separator, width, ends[start], max(map(len, lines)), notes)
    return Grid(
        names,
        body.blocks,
        body.place,
        rows[start:],
        separator=separator,
        decimal=decimal_mark(chain.from_iterable(rows[start:])) or ("." if separator == "," else None),
        for_excel=marked or not encoding.lower().replace("-", "").replace("_", "").endswith("utf8"),
        notes=notes,
    )


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number. Titles and notes do not count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    lone = sum(len(row) == 1 and not _is_skippable(row) for row in rows)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    return (count, width) if 2 * count >= lone else (0, 1)


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    count, _ = _usual_width(list(csv.reader(lines, delimiter=separator)))
    return count, count == 0 and separator == ","


def _is_skippable(row: list[str]) -> bool:
    """Whether a line with the wrong number of cells is plainly no row of data."""
    filled = list(filter(None, map(tidy, row)))
    if len(filled) == 1 and len(row) == 1:
        return is_remark(filled[0]) and not any(mark in filled[0] for mark in "\t;|")
    return not filled or is_total(filled[0]) or filled[0].startswith("# ")


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return any(b"\n" in text or b"\r" in text for text in map(joined, column.chunks))


class _Body:
    """The lines below the header."""

    def __init__(
        self, path: Path, encoding: str, separator: str, width: int, skip: int, longest: int, notes: list[Note]
    ) -> None:
        self.path, self.encoding, self.separator, self.width = path, encoding, separator, width
        self.skip, self.notes = skip, notes
        self.block_bytes = min(max(BLOCK_BYTES, 1024 * longest), 64 * BLOCK_BYTES)

    def blocks(self, stream: bool) -> Iterator[pa.Table]:
        if next(self._records(), None) is None:
            yield text_table([], self.width)
            return
        names = [str(j) for j in range(self.width)]
        arguments = (
            pa.csv.ReadOptions(
                skip_rows=self.skip, column_names=names, encoding=self.encoding, block_size=self.block_bytes
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=self.width > 1,
                invalid_row_handler=self._skip_or_stop,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        checked = False
        try:
            if stream:
                blocks = (pa.table(batch) for batch in pa.csv.open_csv(self.path, *arguments))
            for block in blocks if stream else [pa.csv.read_csv(self.path, *arguments)]:
                if not checked and (checked := any(map(_has_line_break, block.columns))):
                    self._check()  # a quote that is not closed can swallow rows and raise nothing
                yield block
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check()
            raise ValueError(f"the file cannot be read as a table: {error}") from None

    def _skip_or_stop(self, line: pa.csv.InvalidRow) -> str:
        if not _is_skippable(next(csv.reader([line.text], delimiter=self.separator))):
            return "error"
        if tidy(line.text.replace(self.separator, "")) and len(self.notes) < 10:
            self.notes.append(Note("skipped the line {!r}", line.text[:60]))
        return "skip"

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow does not skip, each with its line number. This is slow, and serves messages."""
        with open_text(self.path, self.encoding) as text:
            reader = csv.reader(islice(text, self.skip, None), delimiter=self.separator, strict=strict)
            line = self.skip + 1
            try:
                for row in reader:
                    if self.width == max(len(row), 1) or not _is_skippable(row):
                        yield line, row
                    line = self.skip + reader.line_num + 1
            except csv.Error as error:
                raise ValueError(f"line {line} has a quote that is not closed properly ({error})") from None

    def place(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"

    def _check(self) -> None:
        for line, row in self._records(strict=True):
            if max(len(row), 1) != self.width:
                self._refuse_width(line, len(row))

    def _refuse_width(self, line: int, found: int) -> NoReturn:
        cure = f"Put quotes round any cell that holds {self.separator!r}" if found > self.width else "Complete it"
        raise ValueError(
            f"line {line} has {found} cell{'s' * (found > 1)}, but the table has {self.width}. "
            f"{cure}, or pass `separator` if it is not {self.separator!r}"
        )
