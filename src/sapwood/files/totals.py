"""Totals and averages. A label only makes a row a suspect: its numbers must add up from the rows beside it."""

import re
import warnings
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.cells import is_word, matching, tidy
from sapwood.files.notes import Note
from sapwood.files.numbers import numbers_in

LABEL_COLUMNS = 3  # labels are looked for in this many columns on the left, and anywhere in the last row
ROUNDING = 0.002  # a total of rounded numbers may be off by this share
CONVINCING_DIGITS = 3  # fewer matching digits can be chance

_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|totale?s|totaal)|sum|summe|gesamt|[小合总總]\s*[计計]|总和|汇总"
_OTHER_STATISTICS = {  # of the whole table
    "count|计数": lambda numbers, axis: np.count_nonzero(~np.isnan(numbers), axis),
    "median|中位数": np.nanmedian,
    "min|minimum|最小值": np.nanmin,
    "max|maximum|最大值": np.nanmax,
    r"sd|std|st\.? ?dev|标准差": lambda numbers, axis: np.nanstd(numbers, axis, ddof=1),
}
_LABEL = (
    rf"(?i)\s*(?:(?:.*\s)?(?:{_TOTAL}|average|avg|mean)(?:[\s:(].*)?|.*(?:[小合总]计|汇总|平均[值分数]?|均值)|all|overall|"
    rf"{'|'.join(_OTHER_STATISTICS)})[:：]?\s*"
)


def is_total_word(cell: str) -> bool:
    return re.fullmatch(rf"(?i:{_TOTAL})[:：]?", cell) is not None


def row_cells(block: pa.Table, row: int) -> list[str]:
    return [tidy(column[row].as_py()) for column in block.columns]


class _Suspect(NamedTuple):
    label: str  # empty for a last row that has none
    column: int  # of the label


def find_totals(
    block: pa.Table, mark: str | None, levels: Collection[str], earlier: Iterable[pa.Table] | None, notes: list[Note]
) -> list[int]:
    """The rows of a block of text that sum up others. A label in ``levels`` is never a total's.

    ``earlier`` gives the blocks before this one, and is None for the first.
    """
    suspects = {row: suspect for row, suspect in _suspects(block).items() if suspect.label not in levels}
    unproved = [suspect.label for row, suspect in suspects.items() if row == len(block) - 1]
    suspects = _without_data_labels(block, suspects)
    totals: list[int] = []
    if suspects:
        used = [
            j for j in range(block.num_columns) if not np.isnan(numbers_in(block[j].take(list(suspects)), mark)).all()
        ]
        if used:
            numbers = np.column_stack([numbers_in(block[j], mark) for j in used])
            for row, suspect in suspects.items():
                numbers[row, np.array(used) <= suspect.column] = np.nan  # these say which group it is
            before = sum(_tally(np.column_stack([numbers_in(part[j], mark) for j in used])) for part in earlier or ())
            labels = {row: suspect.label for row, suspect in suspects.items()}
            totals = _proved(numbers, labels, before)
            if not totals and earlier is None:  # totals may stand above their rows
                last = len(block) - 1
                upside_down = {last - row: label for row, label in reversed(labels.items()) if label}
                totals = [last - row for row in _proved(numbers[::-1], upside_down, 0)]
    if any(map(is_total_word, unproved)) and len(block) - 1 not in totals:
        notes.append(Note("the last row, {!r}, is kept: it is not proved to be a total", unproved[0]))
    return totals


def _suspects(block: pa.Table) -> dict[int, _Suspect]:
    found = {}
    if len(block) > 2 and block.num_columns > 1:
        last = row_cells(block, len(block) - 1)
        if (j := next((j for j, cell in enumerate(last) if is_total_word(cell)), 0)) or not last[0]:
            found[len(block) - 1] = _Suspect(last[j], j)
        for j in range(min(LABEL_COLUMNS, block.num_columns - 1))[::-1]:
            worded = pc.or_(
                pc.greater(block[j], ":"), pc.match_substring(block[j], " ")
            ).to_numpy()  # digits sort first
            rows = np.flatnonzero(worded)[matching(block[j].filter(worded), _LABEL)]
            labels = block[j].take(rows).to_pylist() if len(rows) else []
            found |= {row: _Suspect(tidy(label), j) for row, label in zip(rows.tolist(), labels, strict=True)}
    return dict(sorted(found.items()))


def _without_data_labels(block: pa.Table, suspects: dict[int, _Suspect]) -> dict[int, _Suspect]:
    """A total has no levels to the right of its label: "Total, 3, yes" is a firm. Each label's first row decides."""
    first_rows = {suspect: row for row, suspect in reversed(suspects.items())}
    ordinary = np.ones(len(block), bool)
    ordinary[list(suspects)] = False
    sample = block[:1000].filter(ordinary[:1000])
    known: dict[int, set[str]] = {}

    def is_level(j: int, cell: str) -> bool:
        if j not in known:
            known[j] = set(map(tidy, sample[j].to_pylist()))
        return cell in known[j]

    data = {
        suspect
        for suspect, row in first_rows.items()
        if any(
            j > suspect.column and is_word(cell) and is_level(j, cell) for j, cell in enumerate(row_cells(block, row))
        )
    }
    return {row: suspect for row, suspect in suspects.items() if suspect not in data}


def _tally(numbers: np.ndarray) -> np.ndarray:
    """Per column: the sum, the count of numbers, and the count of those that are not 0."""
    return np.array([np.nansum(numbers, 0), (~np.isnan(numbers)).sum(0), (np.abs(numbers) > 0).sum(0)])


def _proved(numbers: np.ndarray, labels: dict[int, str], before: np.ndarray | int) -> list[int]:
    """The labelled rows that sum up the rows above them, back to an earlier total or to the top.

    A label that fails once is a level, and so labels data in all its rows.
    """
    tally, start = _tally(numbers[:0]) + before, 0
    tallies_at_totals = [_tally(numbers[:0])]
    digits: dict[int, int] = {}
    failed = set()
    foot = len(numbers)
    while foot - 1 in labels:
        foot -= 1
    for row, label in labels.items():
        if label in failed:
            continue
        tally, start = tally + _tally(numbers[start:row]), row
        matches = (_digits_matched(numbers[row], tally - other, row >= foot) for other in reversed(tallies_at_totals))
        matched = next((n for n in matches if n is not None), None)
        if matched is None and row >= foot:
            matched = _other_statistic(numbers[row], label, np.delete(numbers[:row], list(digits), axis=0))
        if matched is None:
            failed.add(label)
        else:
            digits[row], start = matched, row + 1
            tallies_at_totals.append(tally)
    if any(labels[row] in failed for row in digits):
        return _proved(numbers, {row: label for row, label in labels.items() if label not in failed}, before)
    plain_total = any(n and row >= foot and is_total_word(labels[row]) for row, n in digits.items())
    return list(digits) if plain_total or sum(digits.values()) >= CONVINCING_DIGITS else []


def _digits_matched(stated: np.ndarray, tally: np.ndarray, at_foot: bool) -> int | None:
    """None unless half a row's numbers are the sums or means of a group. Otherwise, how many digits prove it."""
    sums, counts, nonzero = tally
    half_step = _half_step(stated)
    is_sum = np.abs(stated - sums) <= half_step + np.minimum(counts * half_step, ROUNDING * np.abs(sums))
    is_mean = np.abs(stated - sums / np.maximum(counts, 1)) <= half_step
    if not _most((is_sum | is_mean) & (counts > 0), stated):
        return None
    return _count_digits(stated[(is_sum | (is_mean & at_foot)) & (nonzero > 1)])


def _other_statistic(stated: np.ndarray, label: str, data: np.ndarray) -> int | None:
    for pattern, statistic in _OTHER_STATISTICS.items():
        if len(data) and re.fullmatch(f"(?i:{pattern})[:：]?", label):
            with warnings.catch_warnings(action="ignore"):  # of empty columns
                same = np.abs(stated - statistic(data, axis=0)) <= _half_step(stated)
            return 0 if _most(same, stated) else None  # any row may hold the median, so this proves nothing alone
    return None


def _most(same: np.ndarray, stated: np.ndarray) -> bool:
    """The other numbers of a total may be ratios."""
    return bool(same.any() and 2 * same.sum() >= (~np.isnan(stated)).sum())


def _half_step(numbers: np.ndarray) -> np.ndarray:
    """How far each number may have been rounded."""
    decimals = np.array([len(f"{number:.12g}".partition(".")[2]) for number in numbers])
    return 0.5 * 10.0**-decimals + 1e-9 * np.abs(numbers)


def _count_digits(numbers: np.ndarray) -> int:
    return sum(len(f"{abs(number):.12g}".replace(".", "").lstrip("0")) for number in numbers)
