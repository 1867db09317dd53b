"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, (5), 5 kg."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.describe import NUMBERS_AMONG_TEXT
from sapwood.files.cells import MISSING_WORDS, PADDING, Cells, as_list, matching, tidy
from sapwood.files.notes import Note

NEARLY_ALL = 0.9
FEW_LABELS = 10  # up to this many different whole numbers with a unit are labels: "2D", "36 months"
FEW_UNITS = 3  # more different letters after whole numbers make labels, such as the seat 12C
TRIAL_ROWS = 20  # a cast that fails is slow, so it is tried on these first
EXACT_BELOW = 1e15  # a longer string of digits does not fit a float, and is an account or card number

_SYMBOL = "[$¢£¥฿₠-₿]"
_CURRENCY = f"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元"
_LETTER = r"(?:[^\W\d_]|°)"
_NUMBER = re.compile(
    rf"(?P<before>[-+(]? ?)(?P<currency>(?:{_CURRENCY})?) ?(?P<inside>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:infinity|inf))"
    rf" ?(?P<unit>(?:%|{_SYMBOL}|{_LETTER}(?:{_LETTER}|[/^]){{0,7}}\.?)?)(?P<after>[-)]?)"
)
_GROUPED = {  # the whole part with thousands separators, under each decimal mark; the second form is Indian
    ".": r"[1-9]\d{0,2}(?:[,'’ ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}",
    ",": r"[1-9]\d{0,2}(?:[.'’ ]\d{3})+",
}
_DIGITS = {
    mark: re.compile(rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:infinity|inf)")
    for mark, grouped in _GROUPED.items()
}
_TO_PYTHON = {".": str.maketrans("", "", ",'’ "), ",": str.maketrans(",", ".", ".'’ ")}
_TO_SHAPE = str.maketrans("23456789", "11111111")
_TO_PLAIN = str.maketrans({**dict.fromkeys("⁰¹²³⁴⁵⁶⁷⁸⁹", "^"), "−": "-", "–": "-", "∞": "inf"})  # 10² is not 102
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "千", "万", "亿")  # not units: dropping one would change the number
_CODE = r"0\d+|-?\d{16,}"


class Format(NamedTuple):
    """How a number is written. Cells that differ only in their digits from 1 to 9 share one."""

    start: int  # of its digits
    stop: int
    sign: int
    unit: str  # the currency and the unit, or ""
    marks: str  # the decimal marks under which it is a number: ".", "," or both
    ambiguous: bool  # it is another number under each mark, as 1,234 is
    whole: bool
    accounting: bool  # negative as 5- or (5) is
    code: bool  # with zeros in front, or too long to be exact

    def value(self, text: str, mark: str | None) -> float:
        digits = (text if text.isascii() else _plain(text))[self.start : self.stop]
        return self.sign * float(digits.translate(_TO_PYTHON[mark if self.ambiguous and mark else self.marks[0]]))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_TO_PLAIN))


def format_of(text: str) -> Format | None:
    """None if the text is no number."""
    return _format_of_shape((text if text.isascii() else _plain(text)).translate(_TO_SHAPE))


@lru_cache(1 << 15)
def _format_of_shape(shape: str) -> Format | None:
    if (found := _NUMBER.fullmatch(shape)) is None:
        return None
    digits, signs = found["digits"], found["before"].strip("+ ") + found["inside"] + found["after"]
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if not marks or signs not in ("", "-", "()") or found["unit"] in _MULTIPLIERS:
        return None
    return Format(
        *found.span("digits"),
        sign=-1 if signs else 1,
        unit=found["currency"] + found["unit"],
        marks=marks,
        ambiguous=len(marks) == 2 and ("." in digits or "," in digits),
        whole=not float(digits.translate(_TO_PYTHON[marks[0]])) % 1,
        accounting=bool(found["after"]),
        code=re.fullmatch(_CODE, shape) is not None,
    )


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of nearly all the cells that are numbers under one mark only."""
    return _usual_mark(Counter(filter(None, map(format_of, cells))))


def _usual_mark(formats: Counter[Format]) -> str | None:
    points, commas = (sum(n for form, n in formats.items() if form.marks == mark) for mark in ".,")
    return None if max(points, commas) < NEARLY_ALL * max(points + commas, 1) else "." if points > commas else ","


def numbers_in(column: pa.ChunkedArray, usual_mark: str | None) -> np.ndarray:
    """Each cell's number, whatever its unit, or NaN."""
    encoded = column.dictionary_encode().combine_chunks()
    texts = list(map(tidy, as_list(encoded.dictionary)))
    mark = decimal_mark(texts) or usual_mark
    numbers = [form.value(text, mark) if (form := format_of(text)) else np.nan for text in texts]
    return np.array(numbers)[encoded.indices.to_numpy()]


def is_whole(numbers: np.ndarray) -> bool:
    return not any((np.floor(part) < part).any() for part in (numbers[:TRIAL_ROWS], numbers))


def plain_numbers(
    column: pa.ChunkedArray, given_mark: str | None, usual_mark: str | None, missing: Collection[str]
) -> np.ndarray | None:
    """The quick way, for a column of bare numbers and missing values. None means that it needs `read_numbers`."""
    trial = [tidy(cell) for cell in as_list(column[:TRIAL_ROWS]) if cell]
    if not all(format_of(cell) or cell.lower() in MISSING_WORDS or cell in missing for cell in trial):
        return None
    mark = given_mark or decimal_mark(trial) or ("." if usual_mark == "." else None)
    numbers = None if missing else _cast(column, pc.equal(pc.binary_length(column), 0), mark)
    if numbers is None:
        column = pc.utf8_trim(column, PADDING)
        words = pc.is_in(pc.utf8_lower(column), pa.array(MISSING_WORDS))
        numbers = _cast(column, pc.or_(words, pc.is_in(column, pa.array(missing, pa.string()))), mark)
    if numbers is None or (np.isnan(numbers[:TRIAL_ROWS]).all() and np.isnan(numbers).all()):
        return None
    if is_whole(numbers):
        padded = pc.and_(pc.starts_with(column, "0"), pc.greater(pc.binary_length(column), 1))
        suspects = column.filter(pc.or_(padded, np.abs(numbers) >= EXACT_BELOW))
        if len(suspects) and matching(suspects, _CODE).any():
            return None
    return numbers


def _cast(column: pa.ChunkedArray, absent: pa.ChunkedArray, mark: str | None) -> np.ndarray | None:
    if pc.any(absent).as_py():
        column = pc.if_else(absent, None, column)
    if mark != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    try:
        column = pc.replace_substring(column, ",", ".") if mark == "," else column
        column[:TRIAL_ROWS].cast(pa.float64())
        return column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def read_numbers(
    cells: Cells, given_mark: str | None, usual_mark: str | None, *, required: bool
) -> tuple[np.ndarray, str] | None:
    """Each distinct cell's number, and their unit. None if the column holds something else, and that is allowed.

    The ``given_mark`` holds whatever the column shows. The file's ``usual_mark`` holds if the column shows none.
    """
    if not required and not cells.any_is(format_of):
        return None
    formats = {k: format_of(text) for k, text in cells.known.items()}
    counts = Counter(filter(None, formats.values()))
    units = _allowed_units(counts)
    strays = [k for k, form in formats.items() if form is None or form.unit not in units]
    if not required and _are_labels(cells, counts, strays):
        return None
    if len(strays) > 1 and not counts:
        cells.refuse(strays[0], "is not a number, and nor is any other cell of a column that must hold numbers")
    if strays:
        cells.refuse_stray(strays[0], "number")
    mark = given_mark or _choose_mark(cells, formats, counts, usual_mark)
    numbers = np.full(len(cells.values), np.nan)
    numbers[list(formats)] = [form.value(cells.known[k], mark) for k, form in formats.items() if form]
    unit = max(units)
    if unit == "%":
        unit = _scale_percentages(cells, numbers, [k for k, form in formats.items() if form and form.unit])
    elif unit:
        cells.notes.append(Note("in {}", unit))
    if any(form.marks == "," for form in counts):
        cells.notes.append(Note("with a decimal comma"))
    for trait in ("ambiguous", "accounting"):
        if any(getattr(form, trait) for form in counts):
            k = next(k for k, form in formats.items() if getattr(form, trait))
            cells.notes.append(Note("{!r} is read as {:.15g}", cells.known[k], numbers[k]))
    return numbers, unit


def _allowed_units(counts: Counter[Format]) -> set[str]:
    """A symbol may be left out of some cells. Letters must follow every number, or "3a" would pass for 3."""
    units: Counter[str] = Counter()
    for form, n in counts.items():
        units[form.unit] += n
    usual = max(filter(None, units), key=units.__getitem__, default="")
    if re.fullmatch(f"%|{_CURRENCY}", usual):
        return {"", usual}
    return {usual if units[usual] > units[""] else ""}


def _are_labels(cells: Cells, counts: Counter[Format], strays: list[int]) -> bool:
    """Whether a column with some numbers is one of labels, and not one of numbers, perhaps spoilt by ``strays``."""
    n_numbers, whole = counts.total(), all(form.whole for form in counts)
    units = {form.unit for form in counts}
    if whole and any(form.code for form in counts):
        cells.notes.append(Note("codes such as {!r}; if they are amounts, pass --numeric", _first_code(cells)))
        return True
    if whole and sum(n for form, n in counts.items() if not form.accounting) <= (n_numbers > 2):
        return True  # the bands 50-, 55-, 60-, or the answers (1), (2), (3)
    if whole and n_numbers <= FEW_LABELS and all(unit.isalpha() and not re.match(_CURRENCY, unit) for unit in units):
        return True
    if not strays:
        return False
    stray_rows = cells.counts[strays]
    number_rows = cells.counts[list(cells.known)].sum() - stray_rows.sum()
    n_words = len(cells.known) - n_numbers
    if whole and (len(units) > FEW_UNITS or n_words > max(NUMBERS_AMONG_TEXT, (1 - NEARLY_ALL) * n_numbers)):
        labels = True  # seats or tickets, some of which have no letter
    elif n_numbers <= n_words and number_rows <= stray_rows.sum():
        return True
    elif stray_rows.max() > 1:  # a word that recurs is a level, if the numbers are few: 1, 2, 3+
        labels = n_numbers <= NUMBERS_AMONG_TEXT if whole else n_numbers <= min(FEW_LABELS, number_rows / 2)
    else:
        labels = whole and n_numbers <= FEW_LABELS and (2 * n_numbers <= number_rows or n_numbers <= 2 * len(strays))
    if labels:
        cells.notes.append(Note("numbers beside text such as {!r}", cells.known[strays[0]][:40]))
    return labels


def _first_code(cells: Cells) -> str:
    return next(text for text in cells.known.values() if (form := format_of(text)) and form.code)


def _choose_mark(
    cells: Cells, formats: dict[int, Format | None], counts: Counter[Format], usual_mark: str | None
) -> str | None:
    """The decimal mark for cells such as 1,234. No other column can turn that into a fraction."""
    if (mark := _usual_mark(counts)) or not any(form.ambiguous for form in counts):
        return mark
    ambiguous = {k: form for k, form in formats.items() if form and form.ambiguous}
    mixed = any(len(form.marks) == 1 for form in counts)
    if mixed or usual_mark is None or (usual_mark == "," and any("," in cells.known[k] for k in ambiguous)):
        k, form = next(iter(ambiguous.items()))
        point, comma = (form.value(cells.known[k], mark) for mark in ".,")
        cells.refuse(
            k, f"is {point:g} with a decimal point and {comma:g} with a comma. Pass `decimal='.'` or `decimal=','`"
        )
    return usual_mark


def _scale_percentages(cells: Cells, numbers: np.ndarray, percent: list[int]) -> str:
    """12% is 0.12, as in a spreadsheet, unless the bare numbers beside it are percentages too. Gives the unit."""
    bare = np.abs(np.delete(numbers, percent))
    if len(bare := bare[~np.isnan(bare)]):
        typical = np.median(np.abs(numbers[percent]))
        if (bare > 1).any() and typical / 10 <= np.median(bare):
            cells.notes.append(Note("12% is read as 12, like the numbers without a sign"))
            return ""
        if (bare > 1).any() or (bare.any() and typical <= 1):
            problem = "stands among numbers that may or may not be percentages. Give all a % sign, or none"
            cells.refuse(percent[0], problem)
    cells.notes.append(Note("12% is read as 0.12"))
    # Dividing would put 5.6% one step from 0.056, and perhaps on the other side of a threshold.
    numbers[percent] = [float(Decimal(repr(number)).scaleb(-2)) for number in numbers[percent].tolist()]
    return "%"
