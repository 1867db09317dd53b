"""Cells of text: those that mean "missing", and a column as its distinct cells, so that each is interpreted once."""

import re
import unicodedata
from collections.abc import Callable
from functools import cached_property, lru_cache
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
TRIAL_CELLS = 8  # a column is not of a kind if none of this many distinct cells, evenly spread, is

NULL = pa.scalar(None, pa.string())
_TRIM = pc.TrimOptions(PADDING)
_TO_PLAIN = {**dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹", "^"), "−": "-", "–": "-", "∞": "inf"}  # 10² is not 102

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


def trimmed(text: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    return pc.utf8_trim(text, options=_TRIM)


def among(text: pa.Array | pa.ChunkedArray, words: frozenset[str]) -> pa.Array | pa.ChunkedArray:
    return pc.is_in(text, options=_lookup(words))


@lru_cache(64)
def _lookup(words: frozenset[str]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(words, pa.string()))


def plain(text: str) -> str:
    """The text with full-width and typographic characters as their plain ones."""
    return text if text.isascii() else "".join(_TO_PLAIN.get(c) or unicodedata.normalize("NFKC", c) for c in text)


class Shapes:
    """Texts grouped by their shape: what is left when ``digits`` are all written as 1.

    A column of numbers or dates has few shapes, so each is parsed once, and its texts are converted together.
    ``index`` gives each text's position in ``shapes``.
    """

    def __init__(self, text: pa.StringArray, digits: bytes) -> None:
        for character in set(joined(text).translate(None, bytes(range(128))).decode()):
            if plain(character) != character:
                text = pc.replace_substring(text, character, plain(character))
        _, offsets, content = text.buffers()
        replaced = pa.py_buffer(content.to_pybytes().translate(bytes.maketrans(digits, b"1" * len(digits))))
        encoded = pa.StringArray.from_buffers(len(text), offsets, replaced, offset=text.offset).dictionary_encode()
        self.text, self.shapes, self.index = text, as_list(encoded.dictionary), encoded.indices.to_numpy()

    def select(self, which: np.ndarray) -> pa.StringArray:
        return self.text if which.all() else self.text.filter(pa.array(which))


class Cells:
    """The distinct cells of a column, in order of appearance.

    ``written`` has them as they are in the file, and ``text`` tidied; ``missing`` marks those that have no value.
    ``codes`` gives each row's position among them.
    """

    def __init__(
        self,
        name: str,
        column: pa.ChunkedArray,
        missing: frozenset[str],
        place: Callable[[int], str],
        notes: list[Note],
    ) -> None:
        self.name, self.place, self.notes = name, place, notes
        encoded = (column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()).dictionary_encode()
        self.written: pa.StringArray = encoded.dictionary
        self.codes: np.ndarray = encoded.indices.to_numpy()
        quoted = b' "' in joined(self.written)
        self.text = pa.array(map(tidy, as_list(self.written)), pa.string()) if quoted else trimmed(self.written)
        self.missing: np.ndarray = among(self.text, missing).to_numpy(zero_copy_only=False)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.text))

    @cached_property
    def known(self) -> np.ndarray:
        """Marks the cells that must be read if the column holds numbers, dates or booleans."""
        return ~self.missing & ~among(pc.ascii_lower(self.text), MISSING_WORDS).to_numpy(zero_copy_only=False)

    @cached_property
    def trial(self) -> list[str]:
        places = np.flatnonzero(~self.missing)[:: max(len(self.text) // TRIAL_CELLS, 1)]
        return list(map(plain, as_list(self.text.take(places))))

    def values(self) -> list[str | None]:
        return [
            None if absent else text for text, absent in zip(as_list(self.text), self.missing.tolist(), strict=True)
        ]

    def first(self, which: np.ndarray) -> str:
        return self.text[int(which.argmax())].as_py()[:80]

    def refuse(self, which: np.ndarray, problem: str) -> NoReturn:
        """Stop at the first of the marked cells."""
        place = self.place(int((self.codes == which.argmax()).argmax()))
        raise ValueError(f"column {self.name!r}, {place}: {self.first(which)!r} {problem}")

    def refuse_strays(self, strays: np.ndarray, kind: str) -> None:
        if strays.sum() > 1 and (strays == self.known).all():
            is_serial = "date" in kind and self.first(strays).replace(".", "").isdecimal()
            cure = ". If these are a spreadsheet's serial numbers, format the column as dates" * is_serial
            self.refuse(strays, f"is not a {kind}, and nor is any other cell of a column that must hold them{cure}")
        if strays.any():
            self.refuse(
                strays,
                f"is not a {kind} like the rest of the column. Correct it, or pass `missing={self.first(strays)!r}` "
                f"to read it as missing, or `categorical={self.name!r}` if the column holds labels",
            )
