"""Cells of text: those that mean "missing", and a column as its distinct cells, so that each is interpreted once."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.notes import Note

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")

# These are missing in any column.
ALWAYS_MISSING = frozenset(["", "?", "n/a", "N/A", "NaN", "nan", "NULL", "<NA>", r"\N", *SPREADSHEET_ERRORS])

# These are, in any letter case, only among numbers or dates: "None" and "NA" may be real levels.
MISSING_WORDS = frozenset(
    [cell.lower() for cell in ALWAYS_MISSING]
    + ["na", "n.a.", "n.a", "n/d", "nd", "nat", "none", "nil", "(null)", "(blank)", "missing", "unknown"]
    + ["not available", "not applicable", "no data", "-", "--", "---", "–", "—", "——", ".", "..", "...", "…", "/"]
    + ["*", "？", "无", "空", "未知", "缺失", "不详", "暂无", "#nv", "#wert!", "k.a."]
)

PADDING = " \t\r\n\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
TRIAL_CELLS = 1000  # a column is not of a kind if none of its first distinct cells is

_FIGURE = re.compile(r"[-+−(]? ?[$€£¥￥]? ?[-−(]?[.,]?\d[-+\d.,:/'’\seETZ年月日]*[%$€£元)]?")


def tidy(cell: str) -> str:
    """The cell without its padding, and without quotes that the parser took literally because a space came first."""
    text = cell.strip(PADDING)
    return text[1:-1].strip(PADDING) if cell[:1] == " " and len(text) > 1 and text[0] == text[-1] == '"' else text


def is_figure(cell: str) -> bool:
    """A rough test for a number, a date or a time, good enough to tell a row of data from a row of names."""
    return _FIGURE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not is_figure(cell)


def as_list(text: pa.Array | pa.ChunkedArray) -> list[str]:
    return text.to_numpy(zero_copy_only=False).tolist()  # several times quicker than `to_pylist`


def joined(text: pa.StringArray) -> bytes:
    """All the cells end to end, which is far quicker to search than each by itself."""
    _, offsets, content = text.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return content[start:stop].to_pybytes()


def matching(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match the whole pattern."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$").fill_null(False).to_numpy(zero_copy_only=False)


class Cells:
    """The distinct cells of a column, in order of appearance.

    ``written`` has them as they are in the file, and ``values`` tidied, with None for those in ``missing``.
    ``codes`` gives each row's position among them, and ``counts`` the number of rows of each.
    """

    def __init__(
        self,
        name: str,
        column: pa.ChunkedArray,
        missing: Collection[str],
        place: Callable[[int], str],
        notes: list[Note],
    ) -> None:
        self.name, self.place, self.notes = name, place, notes
        encoded = (column.fill_null("") if column.null_count else column).dictionary_encode().combine_chunks()
        self.written = as_list(encoded.dictionary)
        self.values = [None if text in missing else text for text in map(tidy, self.written)]
        self.codes: np.ndarray = encoded.indices.to_numpy()
        self.counts = np.bincount(self.codes, minlength=len(self.values))

    @cached_property
    def known(self) -> dict[int, str]:
        """By position, the values that must be read if the column holds numbers, dates or booleans."""
        return {k: text for k, text in enumerate(self.values) if text and text.lower() not in MISSING_WORDS}

    def any_is(self, parse: Callable[[str], object]) -> bool:
        return any(map(parse, filter(None, self.values[:TRIAL_CELLS])))

    def refuse(self, k: int, problem: str) -> NoReturn:
        place = self.place(int((self.codes == k).argmax()))
        raise ValueError(f"column {self.name!r}, {place}: {tidy(self.written[k])[:80]!r} {problem}")

    def refuse_stray(self, k: int, kind: str) -> NoReturn:
        self.refuse(
            k,
            f"is not a {kind} like the rest of the column. Correct it, or pass `missing={self.known[k][:80]!r}` to "
            f"read it as missing, or `categorical={self.name!r}` if the column holds labels",
        )
