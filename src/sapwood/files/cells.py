"""One column of text as its distinct cells, so that each is interpreted once."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

SAMPLE_CELLS = 5_000  # the first cells of a file show its decimal mark and its order of day and month

SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")

# These mean "no value" in any column.
GAPS = ("", "?", "n/a", "N/A", "NaN", "nan", "NULL", "<NA>", r"\N", *SPREADSHEET_ERRORS)

# These do so, in any letter case, only among numbers or dates: "None" and "NA" may be real levels.
GAP_WORDS = frozenset(
    [gap.lower() for gap in GAPS]
    + ["na", "n.a.", "n.a", "n/d", "nd", "nat", "none", "nil", "(null)", "(blank)", "missing", "unknown"]
    + ["not available", "not applicable", "no data", "-", "--", "---", "–", "—", "——", ".", "..", "...", "…", "/"]
    + ["*", "？", "无", "空", "未知", "缺失", "不详", "暂无", "#nv", "#wert!", "k.a."]
)

# A rough test for a number, a date or a time, good enough to tell a row of data from a row of names.
FIGURE = r"[-+−(]? ?[$€£¥￥]? ?[-−(]?[.,]?\d[-+\d.,:/'’\seETZ年月日]*[%$€£元)]?"

_PADDING = " \t\r\n\0\u00a0\u2007\u2009\u200b\u202f\u3000\ufeff"
_QUOTED_AFTER_SPACE = r'^ +"(.*)" *$'  # a parser takes quotes literally if a space follows the separator


def tidy(cell: str) -> str:
    """The cell without the padding that nobody means."""
    return re.sub(_QUOTED_AFTER_SPACE, r"\1", cell).strip(_PADDING)


def sample_of(cells: Iterable[str]) -> pa.Array:
    return pa.array([tidy(cell) for cell in islice(cells, SAMPLE_CELLS)], pa.string())


def trimmed(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim(column, _PADDING)


def joined(text: pa.StringArray) -> bytes:
    """All the cells end to end, which is far quicker to search than each by itself."""
    _, offsets, content = text.buffers()
    start, stop = np.frombuffer(offsets, np.int32)[[text.offset, text.offset + len(text)]]
    return content[start:stop].to_pybytes()


def is_figure(cell: str) -> bool:
    return re.fullmatch(FIGURE, cell) is not None


def flags(mask: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """An Arrow mask in NumPy, with False for null."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def matching(text: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells match the whole pattern."""
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def among(text: pa.Array | pa.ChunkedArray, words: Sequence[str] | frozenset[str]) -> np.ndarray:
    return flags(pc.is_in(text, pa.array(list(words), text.type)))


class Cells:
    """``values`` are the distinct cells, tidied and in order of appearance, without the gaps.

    ``codes`` gives each row's position among them, or -1; ``counts`` gives each one's number of rows.
    """

    def __init__(self, name: str, column: pa.ChunkedArray, missing: Sequence[str], place: Callable[[int], str]) -> None:
        self.name, self.place = name, place
        written = column.fill_null("").dictionary_encode().combine_chunks()
        text = trimmed(pc.replace_substring_regex(written.dictionary.cast(pa.string()), _QUOTED_AFTER_SPACE, r"\1"))
        tidied = pc.if_else(among(text, [*GAPS, *missing]), None, text).dictionary_encode()
        self.values: pa.Array = tidied.dictionary
        self.codes = tidied.indices.fill_null(-1).to_numpy()[written.indices.to_numpy()]
        self.counts = np.bincount(self.codes + 1, minlength=len(self.values) + 1)[1:]
        self.gap_words = among(pc.utf8_lower(self.values), GAP_WORDS)

    def spread(self, meanings: pa.Array) -> pa.Array:
        """A column from one meaning for each distinct cell."""
        return meanings.take(pa.array(self.codes, mask=self.codes < 0))

    def first(self, which: np.ndarray) -> str:
        return self.values[int(which.argmax())].as_py()

    def refuse(self, which: np.ndarray, problem: str) -> NoReturn:
        """Stop at the first of the marked values."""
        place = self.place(int((self.codes == which.argmax()).argmax()))
        raise ValueError(f"column {self.name!r}, {place}: {self.first(which)[:80]!r} {problem}")

    def refuse_stray(self, strays: np.ndarray, kind: str) -> NoReturn:
        stray = self.first(strays)[:80]
        self.refuse(
            strays,
            f"is not a {kind} like the rest of the column. Correct it, or pass `missing={stray!r}` to read "
            f"it as a gap, or `categorical={self.name!r}` if the column holds labels",
        )
