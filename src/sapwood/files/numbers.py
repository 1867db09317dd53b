"""Numbers as people write them: 1,234.5 and 1.234,5, 12%, $5, (5), 5 kg."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.describe import NUMBERS_AMONG_TEXT
from sapwood.files.cells import GAP_WORDS, Cells, among, matching, sample_of, trimmed
from sapwood.files.notes import Note

PREVAILS = 0.9  # the share of the telling cells that makes a decimal mark the usual one
FEW_LABELS = 10  # up to this many different whole numbers with a unit are labels: "2D", "36 months"
FEW_UNITS = 3  # more different letters after whole numbers make labels, such as the seat 12C
CODE_SHARE = 0.1  # digit strings are codes, such as ticket numbers, if this share of the values has letters
TRIAL_ROWS = 200  # a cast that fails is slow, so it is tried on these first
EXACT_BELOW = 1e15  # a longer string of digits does not fit a float, and is an account or card number

_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CNY|RMB|JPY|CHF|元"
_AMOUNT = (
    rf"^(?P<before>[-+(]? ?)(?P<currency>(?:{_CURRENCY})?) ?(?P<inside>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ ]*\d)?\.?(?:[eE][-+]?\d+)?|(?i:inf|infinity)|∞)"
    r" ?(?P<unit>(?:[%\p{Sc}]|[\pL°][\pL°/^]{0,7}\.?)?)(?P<after>[-)]?)$"
)
_MULTIPLIERS = ["k", "K", "M", "B", "bn", "千", "万", "亿"]  # not units: dropping one would change the number
_PADDED = r"0\d+"


def _digits_pattern(mark: str) -> str:
    gap = "[,'’ ]" if mark == "." else "[.'’ ]"
    grouped = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+" + (r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else "")  # lakhs
    return rf"(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)|∞"


class Amounts(NamedTuple):
    """Cells read both ways, with NaN for those that are not numbers under that decimal mark."""

    point: np.ndarray
    comma: np.ndarray
    unit: np.ndarray  # the currency and the unit, or ""

    @property
    def valid(self) -> np.ndarray:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def usual_mark(self) -> str | None:
        """The decimal mark of nearly all the cells that can be read one way only."""
        points, commas = (int((self.valid & np.isnan(other)).sum()) for other in (self.comma, self.point))
        if max(points, commas) < PREVAILS * max(points + commas, 1):
            return None
        return "." if points > commas else ","


def parse_amounts(text: pa.Array) -> Amounts:
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(text, "[⁰¹²³⁴-⁹]", "^")  # or 10² would be normalised to 102
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
    before, currency, inside, digits, unit, after = (
        part.fill_null("") for part in pc.extract_regex(text, _AMOUNT).flatten()
    )
    signs = pc.binary_join_element_wise(pc.ascii_trim(before, "+ "), inside, after, "")
    sign = np.select([among(signs, [""]), among(signs, ["-", "()"])], [1, -1], np.nan)
    sign[among(unit, _MULTIPLIERS)] = np.nan

    def read(mark: str) -> np.ndarray:
        valid = pc.if_else(matching(digits, _digits_pattern(mark)), digits, None)
        plain = pc.replace_substring_regex(valid, "[,'’ ]" if mark == "." else "[.'’ ]", "")
        plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), "∞", "inf")
        return sign * plain.cast(pa.float64()).to_numpy(zero_copy_only=False)

    units = pc.binary_join_element_wise(currency, unit, "").to_numpy(zero_copy_only=False)
    return Amounts(read("."), read(","), units)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that a file's first cells show, if they show one."""
    return parse_amounts(sample_of(cells)).usual_mark()


def plain_numbers(column: pa.ChunkedArray, mark: str | None, missing: tuple[str, ...]) -> np.ndarray | None:
    """The quick way, for a column of bare numbers and gaps. None means that it needs `read_numbers`."""
    if _with_gaps(column[:TRIAL_ROWS], mark, missing) is None:
        return None
    if (numbers := _with_gaps(column, mark, missing)) is None:
        return None
    if np.isnan(numbers[:TRIAL_ROWS]).all() and np.isnan(numbers).all():
        return None
    if is_whole(numbers) and _are_codes(trimmed(column), numbers):
        return None
    return numbers


def _with_gaps(column: pa.ChunkedArray, mark: str | None, missing: tuple[str, ...]) -> np.ndarray | None:
    if not missing and (numbers := _cast(_empty_as_null(column), mark)) is not None:
        return numbers
    column = trimmed(column)
    gaps = among(pc.utf8_lower(column), GAP_WORDS) | among(column, missing)
    return _cast(pc.if_else(gaps, None, column), mark)


def _empty_as_null(column: pa.ChunkedArray) -> pa.ChunkedArray:
    empty = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def _cast(column: pa.ChunkedArray, mark: str | None) -> np.ndarray | None:
    if mark != "." and pc.any(pc.match_substring(column, ".")).as_py():
        return None
    try:
        return (pc.replace_substring(column, ",", ".") if mark == "," else column).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None


def is_whole(numbers: np.ndarray) -> bool:
    return not any((np.floor(part) < part).any() for part in (numbers[:TRIAL_ROWS], numbers))


def _are_codes(text: pa.Array | pa.ChunkedArray, numbers: np.ndarray) -> bool:
    """Whether whole numbers are written as only codes are: with zeros in front, or too long to be exact."""
    suspects = pc.and_(pc.starts_with(text, "0"), pc.greater(pc.binary_length(text), 1))
    suspects = pc.or_(suspects, np.abs(numbers) >= EXACT_BELOW)
    return bool(matching(text.filter(suspects), rf"{_PADDED}|\d{{16,}}").any())


def read_numbers(
    cells: Cells, mark: str | None, notes: list[Note], *, mark_given: bool, required: bool
) -> tuple[np.ndarray, str] | None:
    """Each distinct cell's number, and their unit; or None if the column holds something else, and may.

    ``mark`` is the file's decimal mark, if it is known. What was assumed is added to ``notes``.
    """
    amounts = parse_amounts(cells.values)
    valid = amounts.valid & _units_agree(amounts)
    strays = ~valid & ~cells.gap_words
    if not required and (not valid.any() or _are_labels(cells, amounts, valid, strays, notes)):
        return None
    if strays.sum() > 1 and not amounts.valid.any():
        cells.refuse(strays, "is not a number, and nor is any other cell of a column that must hold numbers")
    if strays.any():
        cells.refuse_stray(strays, "number")
    numbers = _settle_mark(cells, amounts, mark, mark_given)
    if (percent := amounts.unit == "%").any():
        return _settle_percent(cells, numbers, percent, notes)
    if (marked := amounts.unit != "").any():
        notes.append(Note("in {}", amounts.unit[marked][0]))
        return numbers, str(amounts.unit[marked][0])
    return numbers, ""


def _units_agree(amounts: Amounts) -> np.ndarray:
    """A symbol may be left out of some cells. Letters must follow every number, or "3a" would pass for 3."""
    bare = amounts.unit == ""
    if bare.all():
        return bare
    counts = pc.value_counts(pa.array(amounts.unit[~bare]))
    usual = counts.field("values")[int(np.argmax(counts.field("counts")))].as_py()
    same = amounts.unit == usual
    if matching(pa.array([usual]), f"%|{_CURRENCY}")[0]:
        return bare | same
    return same if same.sum() > (bare & amounts.valid).sum() else bare


def _are_labels(cells: Cells, amounts: Amounts, valid: np.ndarray, strays: np.ndarray, notes: list[Note]) -> bool:
    """Whether a column with some numbers is a column of labels, and not a spoilt column of numbers."""
    numbers = np.where(np.isnan(amounts.point), amounts.comma, amounts.point)
    n_numbers, n_strays, whole = int(valid.sum()), int(strays.sum()), is_whole(numbers[valid])
    if whole and _are_codes(cells.values, numbers):
        notes.append(Note("codes, not amounts"))
        return True
    unit = amounts.unit[valid][0]
    if whole and n_numbers <= FEW_LABELS and unit.isalpha() and not matching(pa.array([unit]), _CURRENCY)[0]:
        return True
    if not n_strays:
        return False
    few_units = len(set(amounts.unit)) <= FEW_UNITS
    if (few_units or not whole) and amounts.valid.sum() > max(NUMBERS_AMONG_TEXT, len(valid) * PREVAILS):
        return False  # amounts in several units
    if n_numbers <= n_strays and cells.counts[valid].sum() <= cells.counts[strays].sum():
        return True
    numbers_recur = cells.counts[valid].sum() >= 2 * n_numbers
    strays_recur = cells.counts[strays].max() > 1
    if whole:
        few = n_numbers <= (NUMBERS_AMONG_TEXT if strays_recur else FEW_LABELS if numbers_recur else n_strays)
        lettered = (strays & ~amounts.valid).sum() > max(CODE_SHARE * len(valid), NUMBERS_AMONG_TEXT)
    else:
        few, lettered = n_numbers <= FEW_LABELS and numbers_recur and strays_recur, False
    if few or lettered:
        notes.append(Note("numbers beside text such as {!r}", cells.first(strays)[:40]))
    return bool(few or lettered)


def _settle_mark(cells: Cells, amounts: Amounts, mark: str | None, given: bool) -> np.ndarray:
    """A cell such as 1,234 follows its column and its file, if they do not disagree."""
    point, comma = amounts.point, amounts.comma
    both_ways = (point != comma) & ~np.isnan(point) & ~np.isnan(comma)
    marks = {mark} if given else {mark, amounts.usual_mark()} - {None}
    if both_ways.any() and len(marks) != 1:
        cells.refuse(
            both_ways,
            f"is {point[both_ways][0]:g} with a decimal point and {comma[both_ways][0]:g} with a comma. "
            "Pass `decimal='.'` or `decimal=','`",
        )
    usual, other = (comma, point) if marks == {","} else (point, comma)
    return np.where(np.isnan(usual), other, usual)


def _settle_percent(
    cells: Cells, numbers: np.ndarray, percent: np.ndarray, notes: list[Note]
) -> tuple[np.ndarray, str]:
    """12% is 0.12, as in a spreadsheet, unless the bare numbers beside it are themselves percentages."""
    bare = np.abs(numbers[~percent & ~np.isnan(numbers)])
    typical = np.median(np.abs(numbers[percent]))
    if (bare > 1).any() and typical / 10 <= np.median(bare):
        notes.append(Note("12% is read as 12, like the numbers without a sign"))
        return numbers, ""
    if (bare > 1).any() or (bare.any() and typical <= 1):
        cells.refuse(percent, "stands among numbers that may or may not be percentages. Give all a % sign, or none")
    notes.append(Note("12% is read as 0.12"))
    # Dividing would put 5.6% one step from 0.056, and perhaps on the other side of a threshold.
    shifted = [float(Decimal(repr(number)).scaleb(-2)) for number in numbers[percent].tolist()]
    numbers[percent] = shifted
    return numbers, "%"
