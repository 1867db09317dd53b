"""Weka's ARFF, dense or sparse, with row weights. SciPy's reader takes neither, nor any text beyond ASCII."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.grid import Grid, check_width, text_table
from sapwood.files.notes import Note
from sapwood.files.options import Expected, Options
from sapwood.files.source import Source, detect_encoding, open_text

# Commas and white space both separate tokens, and % begins a comment.
_TOKEN = re.compile(r"""'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^\x00- ,{}%'"]+)|([{}'"])|%.*""")
_NEEDS_TOKENS = re.compile(r"""[{}%'"]|[^\x00-\x7f]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "a": "\a", "b": "\b", "f": "\f", "v": "\v"}
_OPEN, _CLOSE = "\0{", "\0}"  # braces outside quotes

_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_JAVA_DATE_FIELDS = {  # the first that matches a run of one letter
    **{"yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j", "E{1,3}": "%a"},
    **{"E+": "%A", "H+": "%H", "h+": "%I", "m+": "%M", "s+": "%S", "S+": "%f", "a+": "%p", "[ZXz]+": "%z"},
}

Token = str | None  # None is a missing value


class _Attribute(NamedTuple):
    name: str
    kind: str  # "numeric", "nominal", "string" or "date"
    details: list[str]  # the levels, or the date's pattern

    @property
    def zero(self) -> Token:
        """The value that a sparse row leaves out."""
        return "0" if self.kind == "numeric" else self.details[0] if self.kind == "nominal" and self.details else None


def open_arff(source: Source, options: Options, expected: Expected) -> Grid:
    attributes: list[_Attribute] = []
    line_numbers, rows, weights = [], [], []
    with open_text(source, options.encoding or detect_encoding(source)) as text:
        lines = _token_lines(text)
        for number, (keyword, *rest) in lines:
            if (keyword := (keyword or "?").lower()) == "@data":
                break
            if keyword == "@attribute":
                attributes.append(_attribute(number, rest))
            elif keyword != "@relation":
                raise ValueError(f"line {number} is not ARFF: expected @relation, @attribute or @data")
        if not attributes:
            raise ValueError("the file is not ARFF: it lacks @attribute lines followed by @data")
        check_width(len(attributes))
        zeros = [attribute.zero for attribute in attributes]
        for number, tokens in lines:
            weighted = len(tokens) > 3 and tokens[-3] == _OPEN and tokens[-1] == _CLOSE
            weights.append(tokens[-2] if weighted else "1")
            rows.append(_row(number, tokens[:-3] if weighted else tokens, zeros))
            line_numbers.append(number)

    def place(row: int) -> str:
        return f"line {line_numbers[row]}"

    grid = Grid([attribute.name for attribute in attributes], lambda stream: iter([table]), place, typed=True)
    grid.target, cells = grid.header[-1], text_table(rows, len(attributes)).columns
    if set(weights) - {"1"}:
        grid.weight = next(name for k in range(len(cells) + 1) if (name := "weight" + "_" * k) not in grid.header)
        grid.header.append(grid.weight)
        grid.notes.append(Note("the rows' weights are in the column {!r}", grid.weight))
        attributes.append(_Attribute(grid.weight, "numeric", []))
        cells.append(pa.chunked_array([weights], pa.string()))
    table = pa.table([_typed(*pair, place) for pair in zip(attributes, cells, strict=True)], grid.header)
    return grid


def _token_lines(lines: Iterator[str]) -> Iterator[tuple[int, list[Token]]]:
    """The tokens of each line that has some, with the line's number."""
    for number, line in enumerate(lines, 1):
        tokens: list[Token]
        if _NEEDS_TOKENS.search(line):
            found = _TOKEN.finditer(line.removeprefix("\ufeff"))
            tokens = [_token(number, match) for match in found if match.lastindex]
        else:
            tokens = [None if word == "?" else word for word in line.replace(",", " ").split()]
        if tokens:
            yield number, tokens


def _token(number: int, match: re.Match[str]) -> Token:
    single, double, word, mark = match.groups()
    if word:
        return None if word == "?" else word
    if mark:
        if mark in "'\"":
            raise ValueError(f"line {number} has a quote that is not closed")
        return _OPEN if mark == "{" else _CLOSE
    return re.sub(r"\\([0-3]?[0-7]{1,2}|.)", _unescaped, text) if "\\" in (text := single or double or "") else text


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 8)) if escape[1][0] in "01234567" else _ESCAPES.get(escape[1], escape[1])


def _attribute(number: int, tokens: list[Token]) -> _Attribute:
    name, kind, *details = ["?" if token is None else token for token in [*tokens, "", ""]]
    if kind == _OPEN and _CLOSE in details:
        return _Attribute(name, "nominal", list(dict.fromkeys(details[: details.index(_CLOSE)])))
    if kind.lower() in ("numeric", "real", "integer", "string", "date"):
        pattern = details[0] if details[0] not in ("", _OPEN) else _ISO_DATE
        return _Attribute(name, kind.lower() if kind.lower() in ("string", "date") else "numeric", [pattern])
    raise ValueError(
        f"line {number}: the attribute {name!r} must be numeric, string, date or a list of levels in braces"
        + (", not relational" if kind.lower() == "relational" else "")
    )


def _row(number: int, tokens: list[Token], zeros: list[Token]) -> list[Token]:
    if tokens[0] != _OPEN:
        if len(tokens) != len(zeros):
            raise ValueError(f"line {number} has {len(tokens)} cells, but the file declares {len(zeros)} attributes")
        return tokens
    row, indices = zeros.copy(), [index or "?" for index in tokens[1:-1:2]]
    if tokens[-1] != _CLOSE or len(tokens) % 2 or not all(i.isdecimal() and int(i) < len(row) for i in indices):
        raise ValueError(f"line {number} must be {{index value, ...}}, with indices from 0 to {len(row) - 1}")
    for index, value in zip(indices, tokens[2:-1:2], strict=True):
        row[int(index)] = value
    return row


def _typed(attribute: _Attribute, text: pa.ChunkedArray, place: Callable[[int], str]) -> pa.Array | pa.ChunkedArray:
    if attribute.kind == "string":
        return text
    if attribute.kind == "nominal":
        levels = pa.array(attribute.details, pa.string())
        values = pa.DictionaryArray.from_arrays(pc.index_in(text, levels).combine_chunks(), levels)
        wanted = "one of the declared levels"
    elif attribute.kind == "date":
        pattern = _strptime_pattern(attribute.details[0])
        zoned = "%z" in pattern
        cells = pc.replace_substring_regex(text, "(UTC|GMT)$", "+0000") if zoned else text
        values = pa.array(pd.to_datetime(cells.to_pandas(), format=pattern, errors="coerce", utc=zoned))
        wanted = f"a date like {attribute.details[0]}"
    else:
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            values, wanted = pa.array(pd.to_numeric(text.to_pandas(), errors="coerce")), "a number"
    if values.null_count > text.null_count:
        row = pc.index(pc.and_(values.is_null(), text.is_valid()), True).as_py()
        raise ValueError(f"column {attribute.name!r}, {place(row)}: {text[row].as_py()[:80]!r} is not {wanted}")
    return values


def _strptime_pattern(java_pattern: str) -> str:
    def translate(found: re.Match[str]) -> str:
        if found[1] is not None:
            return found[1] or "'"
        for letters, field in _JAVA_DATE_FIELDS.items():
            if re.fullmatch(letters, found[0]):
                return field
        raise ValueError(f"the date pattern {java_pattern!r} has {found[0]!r}, which is not supported")

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translate, java_pattern.replace("%", "%%"))
