"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, (5), 5 kg."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.describe import NUMBERS_AMONG_TEXT
from sapwood.files.cells import ALWAYS_MISSING, NULL, Cells, Shapes, among, as_list, joined, matching, plain, trimmed
from sapwood.files.notes import Note

NEARLY_ALL = 0.9
FEW_LABELS = 10  # up to this many different whole numbers with a unit are labels: "2D", "36 months"
FEW_UNITS = 3  # more different letters after whole numbers make labels, such as the seat 12C
MOST_BANDS = 30  # more different whole numbers like 50- or (5) are negative amounts
TRIAL_ROWS = 12  # a cast that fails is slow, so these are looked at first
EXACT_BELOW = 1e15  # a longer string of digits does not fit a float, and is an account or card number

_SYMBOL = "[$¢£¥฿₠-₿]"
_CURRENCY = f"[A-Z]{{0,2}}{_SYMBOL}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元"
_LETTER = r"(?:[^\W\d_]|°)"
_NUMBER = re.compile(
    rf"(?P<before>[-+(]? ?)(?P<currency>(?:{_CURRENCY})?) *(?P<inside>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:infinity|inf))"
    rf" ?(?P<unit>(?:%|{_SYMBOL}|{_LETTER}(?:{_LETTER}|[/^]){{0,7}}\.?)?)(?P<after>[-)]?)"
)
_ACCOUNTING_ZERO = re.compile(f"({_CURRENCY}) *-|- *({_CURRENCY})")  # as Excel's accounting format shows 0
_SEPARATORS = {".": ",'’ ", ",": ".'’ "}  # of thousands, under each decimal mark
_GROUPED = {
    ".": r"[1-9]\d{0,2}(?:[,'’ ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}",
    ",": r"[1-9]\d{0,2}(?:[.'’ ]\d{3})+",
}  # and lakhs
_DIGITS = {
    mark: re.compile(rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:infinity|inf)", re.ASCII)
    for mark, grouped in _GROUPED.items()
}
_TO_SHAPE = str.maketrans("23456789", "11111111")  # not 0, which in front makes a code
_USUAL_MISSING = ALWAYS_MISSING | {"NA", "na", "null", "None", "-", "."}
_MULTIPLIERS = ("k", "K", "M", "B", "bn", "千", "万", "亿")  # not units: dropping one would change the number
_CODE = r"0\d+|-?\d{16,}"
_LEAST_OF_LENGTH = 10.0 ** np.arange(-1, 16)  # the least whole number that takes so many characters


class Format(NamedTuple):
    """How a number is written."""

    before: int  # the characters before its digits
    after: int  # and after them
    sign: int  # 0 for a dash that stands for zero
    unit: str  # the currency and the unit, or ""
    marks: str  # the decimal marks under which it is a number: ".", "," or both
    ambiguous: bool  # it is another number under each mark, as 1,234 is
    accounting: bool  # negative as 5- or (5) is
    code: bool  # with zeros in front, or too long to be exact


def format_of(text: str) -> Format | None:
    """None if the text is no number."""
    return _format_of_shape(plain(text).translate(_TO_SHAPE))


@lru_cache(1 << 15)
def _format_of_shape(shape: str) -> Format | None:
    if found := _ACCOUNTING_ZERO.fullmatch(shape):
        return Format(0, 0, 0, found[1] or found[2], ".,", ambiguous=False, accounting=True, code=False)
    if (found := _NUMBER.fullmatch(shape)) is None:
        return None
    digits, signs = found["digits"], found["before"].strip("+ ") + found["inside"] + found["after"]
    marks = "".join(mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits))
    if not marks or signs not in ("", "-", "()") or found["unit"] in _MULTIPLIERS:
        return None
    return Format(
        before=found.start("digits"),
        after=len(shape) - found.end("digits"),
        sign=-1 if signs else 1,
        unit=found["currency"] + found["unit"],
        marks=marks,
        ambiguous=len(marks) == 2 and ("." in digits or "," in digits),
        accounting=bool(found["after"]),
        code=re.fullmatch(_CODE, shape) is not None,
    )


class Amounts:
    """Texts that may be numbers. ``counts`` has each format's number of texts."""

    def __init__(self, text: pa.StringArray, known: np.ndarray | bool = True) -> None:
        self._shapes = Shapes(text, b"23456789")
        places: dict[Format | None, int] = {None: 0}
        of_shape = [places.setdefault(form, len(places)) for form in map(_format_of_shape, self._shapes.shapes)]
        self._formats, self._index = list(places), np.array(of_shape, np.intp)[self._shapes.index] * known
        sizes = np.bincount(self._index, minlength=len(places)).tolist()
        self.counts = Counter({form: n for form, n in zip(places, sizes, strict=True) if form and n})

    def having(self, formats: Iterable[Format]) -> np.ndarray:
        """Marks the texts of these formats."""
        wanted = set(formats)
        return np.array([form in wanted for form in self._formats])[self._index]

    def numbers(self, mark: str | None, as_fractions: bool = False) -> np.ndarray:
        """Each text's number, or NaN. ``mark`` settles the ambiguous ones. ``as_fractions`` makes 12% 0.12."""
        numbers = np.full(len(self._index), np.nan)
        alike = defaultdict(list)
        for form in self.counts:
            own_mark = mark if mark and mark in form.marks else form.marks[0]
            alike[form.before, form.after, form.sign, own_mark, as_fractions and form.unit == "%"].append(form)
        for (before, after, sign, own_mark, percent), formats in alike.items():
            digits = self._shapes.select(which := self.having(formats))
            if not sign:
                numbers[which] = 0
                continue
            if before or after:
                digits = pc.utf8_slice_codeunits(digits, before, -after or None)
            characters = joined(digits)
            for old, new in [*((separator, "") for separator in _SEPARATORS[own_mark]), (own_mark, ".")]:
                if old != new and old.encode() in characters:
                    digits = pc.replace_substring(digits, old, new)
            # Dividing would put 5.6% one step from 0.056, and perhaps on the other side of a threshold.
            if percent and not re.search(b"[a-zA-Z]", characters):
                digits, percent = pc.binary_join_element_wise(digits, "e-2", ""), False
            numbers[which] = sign * digits.cast(pa.float64()).to_numpy() / (100 if percent else 1)
        return numbers


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of nearly all the cells that are numbers under one mark only."""
    return _usual_mark(Counter(filter(None, map(format_of, cells))))


def _usual_mark(formats: Counter[Format]) -> str | None:
    points, commas = (sum(n for form, n in formats.items() if form.marks == mark) for mark in ".,")
    return None if max(points, commas) < NEARLY_ALL * max(points + commas, 1) else "." if points > commas else ","


def numbers_in(column: pa.ChunkedArray, usual_mark: str | None) -> np.ndarray:
    """Each cell's number, whatever its unit, or NaN."""
    amounts = Amounts(trimmed(column.combine_chunks()))
    return amounts.numbers(_usual_mark(amounts.counts) or usual_mark)


def is_whole(numbers: np.ndarray) -> bool:
    return not any((np.floor(part) < part).any() for part in (numbers[:100], numbers))


def plain_numbers(
    column: pa.ChunkedArray, given_mark: str | None, usual_mark: str | None, missing: Collection[str]
) -> np.ndarray | None:
    """The quick way, for a column of bare numbers and missing values. None means that it needs `read_numbers`."""
    absent, first = _USUAL_MISSING.union(missing) if missing else _USUAL_MISSING, as_list(column[:TRIAL_ROWS])
    trial = [cell.strip() for cell in first if cell and cell.strip() not in absent]
    if not all(form and not form.unit for form in map(format_of, trial)):
        return None
    mark = given_mark or (usual_mark if usual_mark == "." and "," not in "".join(trial) else decimal_mark(trial))
    numbers = _cast(column, mark) if trial == first and not missing else None
    if numbers is None:
        column = trimmed(column)
        numbers = _cast(pc.if_else(among(column, absent), NULL, column), mark)
    if numbers is None or (not trial and np.isnan(numbers).all()):
        return None
    if is_whole(numbers):  # a code has more characters than its number has digits, or more than a float holds
        sizes, lengths = np.abs(numbers), pc.binary_length(column).to_numpy()
        padded = (lengths > 1) & (numbers >= 0) & (sizes < _LEAST_OF_LENGTH.take(lengths, mode="clip"))
        if (suspects := padded | (sizes >= EXACT_BELOW)).any() and matching(
            column.filter(suspects).unique(), _CODE
        ).any():
            return None
    return numbers


def _cast(column: pa.ChunkedArray, mark: str | None) -> np.ndarray | None:
    if mark == "." or not any(b"." in joined(chunk) for chunk in column.chunks):
        with suppress(pa.ArrowInvalid):
            return (pc.replace_substring(column, ",", ".") if mark == "," else column).cast(pa.float64()).to_numpy()
    return None


def read_numbers(
    cells: Cells, given_mark: str | None, usual_mark: str | None, *, required: bool
) -> tuple[np.ndarray, str] | None:
    """Each distinct cell's number, and their unit. None if the column holds something else, and that is allowed.

    The ``given_mark`` holds whatever the column shows. The file's ``usual_mark`` holds if the column shows none.
    """
    if not required and not any(map(format_of, cells.trial)):
        return None
    amounts = Amounts(cells.text, cells.known)
    counts, units = amounts.counts, _allowed_units(amounts.counts)
    mark = given_mark or _usual_mark(counts)
    numbers = amounts.numbers(mark or usual_mark)
    strays = cells.known & ~amounts.having(form for form in counts if form.unit in units)
    if not required and _are_labels(cells, amounts, is_whole(numbers), strays):
        return None
    cells.refuse_strays(strays, "number")
    if mark is None:
        _check_ambiguous(cells, amounts, usual_mark)
    if any(form.marks == "," for form in counts):
        cells.notes.append(Note("with a decimal comma"))
    if doubtful := [form for form in counts if form.ambiguous or form.accounting]:
        which = amounts.having(doubtful)
        cells.notes.append(Note("{!r} is read as {:.15g}", cells.first(which), numbers[which.argmax()]))
    if (unit := max(units)) != "%":
        cells.notes += [Note("in {}", unit)] if unit else []
    elif _are_fractions(cells, numbers, amounts.having(form for form in counts if form.unit)):
        return amounts.numbers(mark or usual_mark, as_fractions=True), unit
    return numbers, unit.strip("%")


def _allowed_units(counts: Counter[Format]) -> set[str]:
    """A symbol may be left out of some cells. Letters must follow every number, or "3a" would pass for 3."""
    units: Counter[str] = Counter()
    for form, n in counts.items():
        units[form.unit] += n
    usual = max(filter(None, units), key=units.__getitem__, default="")
    if re.fullmatch(f"%|{_CURRENCY}", usual):
        return {"", usual}
    return {usual if units[usual] > units[""] else ""}


def _are_labels(cells: Cells, amounts: Amounts, whole: bool, strays: np.ndarray) -> bool:
    """Whether a column with some numbers is one of labels, and not one of numbers, perhaps spoilt by ``strays``."""
    counts = amounts.counts
    n_numbers, units = counts.total(), {form.unit for form in counts}
    if whole and (codes := [form for form in counts if form.code]):
        example = cells.first(amounts.having(codes))
        cells.notes.append(Note("codes such as {!r}; if they are amounts, pass --numeric", example))
        return True
    n_unmarked = sum(n for form, n in counts.items() if not form.accounting)
    if whole and n_numbers <= MOST_BANDS and n_unmarked <= (1 if n_numbers > 2 else 0):
        return True  # the bands 50-, 55-, 60-, or the answers (1), (2), (3)
    if whole and n_numbers <= FEW_LABELS and all(unit.isalpha() and not re.match(_CURRENCY, unit) for unit in units):
        return True
    if not strays.any():
        return False
    stray_rows, number_rows = cells.counts[strays], cells.counts[cells.known & ~strays].sum()
    n_words = cells.known.sum() - n_numbers
    if whole and (len(units) > FEW_UNITS or n_words > max(NUMBERS_AMONG_TEXT, (1 - NEARLY_ALL) * n_numbers)):
        labels = True  # seats or tickets, some of which have no letter
    elif n_numbers <= n_words and number_rows <= stray_rows.sum():
        return True
    elif stray_rows.max() > 1:  # a word that recurs is a level, if the numbers are few: 1, 2, 3+
        labels = n_numbers <= (NUMBERS_AMONG_TEXT if whole else min(FEW_LABELS, number_rows / 2))
    else:
        labels = whole and n_numbers <= FEW_LABELS and (not n_words or 2 * n_numbers <= max(number_rows, 4 * n_words))
    if labels:
        cells.notes.append(Note("numbers beside text such as {!r}", cells.first(strays)[:40]))
    return bool(labels)


def _check_ambiguous(cells: Cells, amounts: Amounts, usual_mark: str | None) -> None:
    """Refuse 1,234 in a column that shows no decimal mark, unless the file's serves. That never makes it a fraction."""
    ambiguous = amounts.having(form for form in amounts.counts if form.ambiguous)
    if not ambiguous.any():
        return
    has_both_marks = any(len(form.marks) == 1 for form in amounts.counts)
    if has_both_marks or usual_mark is None or (usual_mark == "," and b"," in joined(cells.text)):
        point, comma = (amounts.numbers(mark)[ambiguous.argmax()] for mark in ".,")
        problem = f"is {point:g} with a decimal point and {comma:g} with a comma. Pass `decimal='.'` or `decimal=','`"
        cells.refuse(ambiguous, problem)


def _are_fractions(cells: Cells, numbers: np.ndarray, percent: np.ndarray) -> bool:
    """12% is 0.12, as in a spreadsheet, unless the bare numbers beside it are percentages too."""
    if len(bare := np.abs(numbers[~percent & ~np.isnan(numbers)])):
        typical = np.median(np.abs(numbers[percent]))
        if (bare > 1).any() and typical / 10 <= np.median(bare):
            cells.notes.append(Note("12% is read as 12, like the numbers without a sign"))
            return False
        if (bare > 1).any() or (bare.any() and typical <= 1):
            cells.refuse(percent, "stands among numbers that may or may not be percentages. Give all a % sign, or none")
    cells.notes.append(Note("12% is read as 0.12"))
    return True
