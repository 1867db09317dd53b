"""Totals and averages. A label only makes a row a suspect: its numbers must add up from the rows beside it."""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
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
_MEAN = "average|avg|mean|平均[值分数]?|均值"
_OTHER_STATISTICS: dict[str, Callable[..., np.ndarray]] = {  # of the whole table
    "count|计数": lambda numbers, axis: np.count_nonzero(~np.isnan(numbers), axis),
    "median|中位数": np.nanmedian,
    "min|minimum|最小值": np.nanmin,
    "max|maximum|最大值": np.nanmax,
    r"sd|std|st\.? ?dev|标准差": lambda numbers, axis: np.nanstd(numbers, axis, ddof=1),
}
_LABEL = (
    rf"(?i)\s*(?:(?:.*\s)?(?:{_TOTAL}|{_MEAN})(?:[\s:(].*)?|.*(?:[小合总]计|汇总|平均[值分数]?)|all|overall|"
    rf"{'|'.join(_OTHER_STATISTICS)})[:：]?\s*"
)


def is_total_word(cell: str) -> bool:
    return re.fullmatch(rf"(?i:{_TOTAL})[:：]?", cell) is not None


def row_cells(block: pa.Table, row: int) -> Iterator[str]:
    return (tidy(column[row].as_py()) for column in block.itercolumns())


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
    last = suspects.get(len(block) - 1)
    suspects = _without_data_labels(block, suspects)
    stated = block.take(list(suspects)).columns if suspects else []
    totals: list[int] = []
    if used := [j for j, column in enumerate(stated) if not np.isnan(numbers_in(column, mark)).all()]:

        def numbers_of(table: pa.Table) -> np.ndarray:
            return np.column_stack([numbers_in(table[j], mark) for j in used])

        numbers, labels = numbers_of(block), {row: suspect.label for row, suspect in suspects.items()}
        for row, suspect in suspects.items():
            if suspect.column < used[-1]:
                numbers[row, np.array(used) <= suspect.column] = np.nan  # these say which group it is
        totals = _proved_below(numbers, labels, sum(_tally(numbers_of(part)) for part in earlier or ()))
        if not totals and earlier is None:
            totals = _proved_above(numbers, labels)
    if last and is_total_word(last.label) and len(block) - 1 not in totals:
        notes.append(Note("the last row, {!r}, is kept: it is not proved to be a total", last.label))
    return totals


def _suspects(block: pa.Table) -> dict[int, _Suspect]:
    found = {}
    if len(block) > 2 and block.num_columns > 1:
        last = list(row_cells(block, len(block) - 1))
        if (j := next((j for j, cell in enumerate(last) if is_total_word(cell)), 0)) or not last[0]:
            found[len(block) - 1] = _Suspect(last[j], j)
        for j in range(min(LABEL_COLUMNS, block.num_columns - 1))[::-1]:
            worded = pc.or_(
                pc.greater(block[j], ":"), pc.match_substring(block[j], " ")
            ).to_numpy()  # digits sort first
            rows = np.flatnonzero(worded)[matching(block[j].filter(worded), _LABEL)]
            labels = block[j].take(rows).to_numpy()
            adjacent = set(labels[1:][(np.diff(rows) == 1) & (labels[1:] == labels[:-1])])  # so it is a level
            pairs = zip(rows.tolist(), labels, strict=True)
            found |= {row: _Suspect(tidy(label), j) for row, label in pairs if label not in adjacent}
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


def _proved_below(numbers: np.ndarray, labels: dict[int, str], before: np.ndarray | int = 0) -> list[int]:
    """The labelled rows that sum up the rows above them, back to an earlier total or to the top.

    ``before`` is the tally of earlier blocks. A label that fails once is a level, and labels data in all its rows.
    """
    tally, start = _tally(numbers[:0]) + before, 0
    tallies_at_totals = [_tally(numbers[:0])]
    digits: dict[int, int] = {}  # of each row that adds up: how many prove it
    failed = set()
    foot = len(numbers)
    while foot - 1 in labels:
        foot -= 1
    for row, label in labels.items():
        if label in failed:
            continue
        tally, start = tally + _tally(numbers[start:row]), row
        groups = (tally - other for other in reversed(tallies_at_totals))
        matched = next((n for group in groups if (n := _digits_matched(numbers[row], label, group)) is not None), None)
        if matched is None and row >= foot:
            matched = _other_statistic(numbers[row], label, np.delete(numbers[:row], list(digits), axis=0))
        if matched is None:
            failed.add(label)
        else:
            digits[row], start = matched, row + 1
            tallies_at_totals.append(tally)
    if any(labels[row] in failed for row in digits):
        return _proved_below(numbers, {row: label for row, label in labels.items() if label not in failed}, before)
    plain_total = any(n and row >= foot and is_total_word(labels[row]) for row, n in digits.items())
    return list(digits) if plain_total or sum(digits.values()) >= CONVINCING_DIGITS else []


def _proved_above(numbers: np.ndarray, labels: dict[int, str]) -> list[int]:
    """The totals that stand above their rows, with any at the foot of a table that has one on top."""
    below = [row + 1 for row in _proved_below(numbers[1:], {row - 1: label for row, label in labels.items() if row})]
    numbers[below], last = np.nan, len(numbers) - 1
    upside_down = {last - row: label for row, label in reversed(labels.items()) if label and row not in below}
    above = [last - row for row in _proved_below(numbers[::-1], upside_down)]
    return above and above + below


def _digits_matched(stated: np.ndarray, label: str, group: np.ndarray) -> int | None:
    """How many digits show that a row has the sums or the means of a group with this tally. None if it has not."""
    sums, counts, nonzero = group
    half_step, means = _half_step(stated), sums / np.maximum(counts, 1)
    is_sum = np.abs(stated - sums) <= half_step + np.minimum(counts * half_step, ROUNDING * np.abs(sums))
    is_mean = np.abs(stated - means) <= np.minimum(2 * half_step, np.abs(means) / 20)  # 1 is not the mean of flags
    of_means = re.search(f"(?i){_MEAN}", label) is not None
    n_digits = _count_digits(stated[(is_mean if of_means else is_sum) & (nonzero > 1)])
    n_matched, n_stated = np.count_nonzero((is_sum | is_mean) & (counts > 0)), np.count_nonzero(~np.isnan(stated))
    # The other numbers of a total may be ratios.
    if n_digits >= CONVINCING_DIGITS and 2 * n_matched >= n_stated:
        return n_digits
    return n_digits if n_stated and ((is_mean if of_means else is_sum) & (counts > 0)).sum() == n_stated else None


def _other_statistic(stated: np.ndarray, label: str, data: np.ndarray) -> int | None:
    for pattern, statistic in _OTHER_STATISTICS.items():
        if len(data) and re.fullmatch(f"(?i:{pattern})[:：]?", label):
            with warnings.catch_warnings(action="ignore"):  # of empty columns
                same = np.abs(stated - statistic(data, axis=0)) <= 2 * _half_step(stated)
            return (
                0 if same.any() and (same | np.isnan(stated)).all() else None
            )  # any row may hold the median, so this proves nothing alone
    return None


def _half_step(numbers: np.ndarray) -> np.ndarray:
    """How far each number may have been rounded."""
    decimals = np.array([len(f"{number:.12g}".partition(".")[2]) for number in numbers])
    return 0.5 * 10.0**-decimals + 1e-9 * np.abs(numbers)


def _count_digits(numbers: np.ndarray) -> int:
    return sum(len(f"{abs(number):.12g}".replace(".", "").lstrip("0")) for number in numbers)
