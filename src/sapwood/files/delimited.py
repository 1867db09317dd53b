"""CSV, TSV and other text tables. Python's reader looks at the first lines, and Arrow's reads the file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
import pyarrow.csv

from sapwood.files.aligned import CELL, find_spans, split_line
from sapwood.files.cells import is_figure, joined, tidy
from sapwood.files.grid import Grid, check_width, text_table
from sapwood.files.header import HEAD_ROWS, find_header
from sapwood.files.non_data import reads_like_a_note
from sapwood.files.notes import Note
from sapwood.files.numbers import decimal_mark, format_of
from sapwood.files.options import Expected, Options
from sapwood.files.source import Source, detect_encoding, open_text
from sapwood.files.totals import is_total_word

SEPARATORS = ",\t;|"
HEAD_CHARACTERS = 1 << 16  # of a wide table, fewer than `HEAD_ROWS` lines are looked at
FEWEST_HEAD_ROWS = 20
SAMPLE_CELLS = 3000  # these show the file's decimal mark
BLOCK_BYTES = 1 << 22

csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))


def open_delimited(source: Source, options: Options, expected: Expected) -> Grid:
    encoding = options.encoding or detect_encoding(source)
    notes = (
        [] if options.encoding or encoding == "utf_8" else [Note("decoded as {}", encoding.replace("_", "-").upper())]
    )
    lines, has_mark = _first_lines(source, encoding, options.header or 0)
    for_excel = has_mark or not re.search("(?i)utf[-_]?8$", encoding)
    separator = options.separator or _find_separator(lines)
    if separator == " ":
        source, encoding, separator = _spaces_to_tabs(source, encoding, lines), "utf-8", "\t"
        lines, _ = _first_lines(source, encoding, options.header or 0)
        notes.append(Note("the columns are separated by spaces"))
    reader = csv.reader(lines, delimiter=separator)
    rows, ends = [], [0]
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
    width = _usual_width(rows)[1]
    check_width(width)
    given = options.header and sum(end < options.header for end in ends)
    names, start, header_notes = find_header(rows, width, given, expected)
    notes += header_notes
    body = _Body(source, encoding, separator, width, ends[start], max(map(len, lines)), notes)
    shown = decimal_mark(map(tidy, islice(chain.from_iterable(rows[start:]), SAMPLE_CELLS)))
    # Spreadsheets separate by semicolons where the comma is the decimal mark, and by commas where the point is.
    decimal = (shown if separator == ";" else None) if shown == "," else "." if separator == "," else shown
    return Grid(
        names or [""] * width,
        body.blocks,
        body.place,
        notes,
        has_header=names is not None,
        lines_above=ends[start],
        separator=separator,
        decimal=decimal,
        for_excel=for_excel,
    )


def _first_lines(source: Source, encoding: str, header: int) -> tuple[list[str], bool]:
    """The lines among which the header is, and whether a byte-order mark stood before them."""
    with open_text(source, encoding) as text:
        lines = [*islice(text, header + FEWEST_HEAD_ROWS), *text.readlines(HEAD_CHARACTERS)][: header + HEAD_ROWS]
    first = lines[0] if lines else ""
    return [first.removeprefix("\ufeff"), *lines[1:]], first.startswith("\ufeff")


def _find_separator(lines: list[str]) -> str:
    """The one that gives most lines the same number of cells. A space stands for any run of spaces and tabs."""
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\s*', lines[0]):
        return declared[1]
    tables = {
        mark: list(csv.reader(lines, delimiter=mark)) for mark in SEPARATORS if any(mark in line for line in lines)
    }

    def merit(mark: str) -> tuple[int, bool, int]:
        count, width = _usual_width(tables[mark])
        is_rare_in_cells = mark in "\t;" and not all(f",{mark}" in line for line in lines if mark in line)
        return count, count > 0 and is_rare_in_cells, width

    best = max(tables, key=merit, default=",")
    if _usual_width(tables.get(best, []))[1] == 1:
        best, tables[","] = ",", [[line] if line.strip() else [] for line in lines]
    return " " if _is_spaced(lines, best, tables[best]) else best


def _is_spaced(lines: list[str], mark: str, rows: list[list[str]]) -> bool:
    """Whether spaces make a better table of the lines than ``mark``, the best other separator, which gives ``rows``."""
    spans = find_spans(lines)
    spaced = [split_line(line, spans) for line in lines if line.strip()]
    (count, width), (marked_count, marked_width) = _usual_width(spaced), _usual_width(rows)
    if 2 * count <= len(spaced) or count < marked_count:
        return False
    if marked_width == 1:  # it may be one column of names or dates
        return width > 2 or (
            len(spaced[0]) > 1
            and any("  " in line or ' "' in line or any(map(is_figure, line.split())) for line in lines)
        )
    bare = [word for line in lines for _, word in CELL.findall(line) if mark in word]
    if mark != "\t" and all(map(format_of, bare)):  # the mark stands only inside numbers and quotes
        if bare and (count, width, marked_width) == (marked_count, 2, 2):
            raise ValueError(f"commas or spaces may separate {lines[0].strip()[:60]!r}. Pass `separator`: ',' or space")
        return True
    figures, marked_figures = (sum(is_figure(cell) for row in table for cell in row) for table in (spaced, rows))
    if width > 2 * marked_width and figures > 2 * marked_figures and (mark == "\t" or count > marked_count):
        return True
    widths = [len(row) for row in rows if row]
    is_ragged = len(set(widths[widths.index(marked_width) :])) > 1 and (mark == "\t" or 2 * marked_count <= len(widths))
    return is_ragged and count > marked_count + (widths[0] != marked_width)


def _spaces_to_tabs(source: Source, encoding: str, head: list[str]) -> pa.Buffer:
    """The same lines as tab-separated UTF-8."""
    spans = find_spans(head)
    writer = csv.writer(tabbed := io.StringIO(), delimiter="\t", lineterminator="\n")
    with open_text(source, encoding) as text:
        lines = (line.removeprefix("\ufeff") for line in text)
        writer.writerows(split_line(line, spans) if line.strip() else [] for line in lines)
    return pa.py_buffer(tabbed.getvalue().encode())


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number. Titles and notes do not count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    lone = sum(len(row) == 1 and not _is_skippable(row) for row in rows)
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 1))
    return (count, width) if 2 * count >= lone else (0, 1)


def _is_skippable(row: list[str]) -> bool:
    """Whether a line with the wrong number of cells is plainly no row of data."""
    filled = list(filter(None, map(tidy, row)))
    if len(filled) == 1 and len(row) == 1:
        return filled[0] == "\x1a" or (reads_like_a_note(filled[0]) and not re.search(r".[\t;|]", filled[0]))
    return not filled or is_total_word(filled[0]) or filled[0].startswith("# ") or filled[0] == "#"


def _has_line_break(column: pa.ChunkedArray) -> bool:
    return any(b"\n" in text or b"\r" in text for text in map(joined, column.chunks))


@dataclass
class _Body:
    """The lines below the header."""

    source: Source
    encoding: str
    separator: str
    width: int
    skip: int  # the lines above
    longest_line: int  # among the first
    notes: list[Note]

    def blocks(self, stream: bool) -> Iterator[pa.Table]:
        if next(self._records(), None) is None:
            yield text_table([], self.width)
            return
        names = [str(j) for j in range(self.width)]
        block_size = min(max(BLOCK_BYTES, 1024 * self.longest_line), 64 * BLOCK_BYTES)
        arguments = (
            pa.csv.ReadOptions(skip_rows=self.skip, column_names=names, encoding=self.encoding, block_size=block_size),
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
            content = pa.input_stream(self.source)
            blocks = (
                map(pa.table, pa.csv.open_csv(content, *arguments))
                if stream
                else [pa.csv.read_csv(content, *arguments)]
            )
            for block in blocks:
                if not checked and (checked := any(map(_has_line_break, block.columns))):
                    self._check_lines()  # a quote that is not closed can swallow rows and raise nothing
                yield block
        except (pa.ArrowInvalid, UnicodeError) as error:
            self._check_lines()
            raise ValueError(f"the file cannot be read as a table: {error}") from None

    def place(self, row: int) -> str:
        return f"line {next(islice(self._records(), row, None))[0]}"

    def _skip_or_stop(self, line: pa.csv.InvalidRow) -> str:
        if not _is_skippable(next(csv.reader([line.text], delimiter=self.separator))):
            return "error"
        if tidy(line.text.replace(self.separator, "")) and len(self.notes) < 10:
            self.notes.append(Note("skipped the line {!r}", line.text[:60]))
        return "skip"

    def _records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """The rows that Arrow does not skip, each with its line number. This is slow, and serves messages."""
        with open_text(self.source, self.encoding) as text:
            reader = csv.reader(islice(text, self.skip, None), delimiter=self.separator, strict=strict)
            line = self.skip + 1
            try:
                for row in reader:
                    if self.width == max(len(row), 1) or not _is_skippable(row):
                        yield line, row
                    line = self.skip + reader.line_num + 1
            except csv.Error as error:
                raise ValueError(f"line {line} has a quote that is not closed properly ({error})") from None

    def _check_lines(self) -> None:
        for line, row in self._records(strict=True):
            if (found := max(len(row), 1)) != self.width:
                cure = (
                    f"Put quotes round any cell that holds {self.separator!r}" if found > self.width else "Complete it"
                )
                raise ValueError(
                    f"line {line} has {found} cell{'s' * (found > 1)}, but the table has {self.width}. "
                    f"{cure}, or pass `separator` if the wrong one was found"
                )
