"""Totals and averages. A label only makes a row a suspect: its numbers must add up from the rows beside it."""

import re
import warnings
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.files.cells import is_word, matching, tidy
from sapwood.files.notes import Note
from sapwood.files.numbers import numbers_in

LABEL_COLUMNS = 3  # labels are looked for in this many columns on the left, and after empty cells anywhere
ROUNDING = 0.002  # a total of rounded numbers may be off by this share
CONVINCING_DIGITS = 3  # fewer matching digits can be chance
CONVINCING_DIGITS_INSIDE = 5  # if no total stands at the edge of the table

_TOTAL = r"(?:grand |sub-? ?)?(?:totals?|totale?s|totaal)|sum|summe|gesamt|[小合总總]\s*[计計]|总和|汇总"
_MEAN = "average|avg|mean|平均[值分数]?|均值"
_OTHER_STATISTICS: dict[str, Callable[..., Any]] = {  # of the whole table
    "count|计数": lambda numbers, axis: np.count_nonzero(~np.isnan(numbers), axis),
    "median|中位数": np.nanmedian,
    "min|minimum|最小值": np.nanmin,
    "max|maximum|最大值": np.nanmax,
    r"sd|std|st\.? ?dev|标准差": lambda numbers, axis: np.nanstd(numbers, axis, ddof=1),
}
_LABEL = (
    rf"(?i)\s*(?:(?:.*\s)?(?:{_TOTAL}|{_MEAN})(?:[\s:(].*)?|.*(?:[小合总]计|汇总|平均[值分数]?| result|ergebnis)|"
    rf"all|overall|{'|'.join(_OTHER_STATISTICS)})[:：]?\s*"
)


def is_total_word(cell: str) -> bool:
    return re.fullmatch(rf"(?i:{_TOTAL})[:：]?", cell) is not None


def row_cells(table: pa.Table, row: int) -> Iterator[str]:
    return (tidy(column[row].as_py()) for column in table.itercolumns())


class Suspect(NamedTuple):
    label: str  # empty if the row has none
    column: int  # of the label


def find_suspects(table: pa.Table, levels: Collection[str]) -> dict[int, Suspect]:
    """The rows of a table of text that look like totals. A label in ``levels`` is never a total's.

    More rows can only clear a suspect. So a block without suspects holds no total of the file that it is from.
    """
    if table.num_columns < 2 or not len(table):
        return {}
    found: dict[int, Suspect] = {}
    for j in range(min(LABEL_COLUMNS, table.num_columns - 1))[::-1]:
        worded = pc.or_(pc.greater(table[j], ":"), pc.match_substring(table[j], " ")).to_numpy()  # digits sort first
        rows = np.flatnonzero(worded)[matching(table[j].filter(worded), _LABEL)]
        labels = table[j].take(rows).to_numpy()
        adjacent = set(labels[1:][(np.diff(rows) == 1) & (labels[1:] == labels[:-1])])  # so it is a level
        pairs = zip(rows.tolist(), labels, strict=True)
        found |= {row: Suspect(tidy(label), j) for row, label in pairs if label not in adjacent}
    for row in set(_indented_rows(table)) - found.keys():
        named = (Suspect(cell, j) for j, cell in enumerate(row_cells(table, row)) if re.fullmatch(_LABEL, cell))
        found[row] = next(named, Suspect("", 0))
    return _without_levels(table, {row: found[row] for row in sorted(found) if found[row].label not in levels})


def _indented_rows(table: pa.Table) -> list[int]:
    """The rows that begin with two empty cells, and a last row with one, if ordinary rows do not begin so."""
    first, second = (pc.equal(table[j], "").to_numpy() for j in range(2))
    inside = np.flatnonzero((first & second)[:-1])
    inside = inside[:0] if (np.diff(inside) == 1).any() else inside
    is_last_too = first[-1] and (second[-1] or not (first & ~second)[:-1].any())
    return inside.tolist() + [len(table) - 1] * bool(is_last_too)


def _without_levels(table: pa.Table, suspects: dict[int, Suspect]) -> dict[int, Suspect]:
    """A total has no level to the right of its label: "Total, 3, yes" is a firm, here and in its other rows."""
    ordinary = np.ones(len(table), bool)
    ordinary[list(suspects)] = False
    for j, column in enumerate(table.itercolumns()):
        if rows := [row for row, suspect in suspects.items() if suspect.column < j]:
            cells = column.take(rows).to_numpy()
            if words := [cell for cell in set(cells) if is_word(tidy(cell))]:
                levels = set(column.filter(pc.is_in(column, pa.array(words)).to_numpy() & ordinary).unique().tolist())
                cleared = {suspects[row] for row, cell in zip(rows, cells, strict=True) if cell in levels}
                suspects = {row: suspect for row, suspect in suspects.items() if suspect not in cleared}
    return suspects


def find_totals(table: pa.Table, mark: str | None, levels: Collection[str], notes: list[Note]) -> list[int]:
    """The rows of a whole table of text that sum up others."""
    if not (suspects := find_suspects(table, levels)):
        return []
    stated = table.take(list(suspects)).columns
    totals: list[int] = []
    if used := [j for j, column in enumerate(stated) if not np.isnan(numbers_in(column, mark)).all()]:
        numbers = np.column_stack([numbers_in(table[j], mark) for j in used])
        for row, suspect in suspects.items():
            if suspect.column < used[-1]:
                numbers[row, np.array(used) <= suspect.column] = np.nan  # these say which group it is
        labels = {row: suspect.label for row, suspect in suspects.items()}
        totals = _proved_below(numbers, labels) or _proved_above(numbers, labels)
    if (last := suspects.get(len(table) - 1)) and is_total_word(last.label) and len(table) - 1 not in totals:
        notes.append(Note("the last row, {!r}, is kept: it is not proved to be a total", last.label))
    return totals


def _tally(numbers: np.ndarray) -> np.ndarray:
    """Per column: the sum, the count of numbers, and the count of those that are not 0."""
    return np.array([np.nansum(numbers, 0), (~np.isnan(numbers)).sum(0), (np.abs(numbers) > 0).sum(0)])


def _proved_below(numbers: np.ndarray, labels: dict[int, str]) -> list[int]:
    """The labelled rows that sum up the rows above them, back to an earlier total or to the top.

    A label that fails once is a level, and labels data in all its rows.
    """
    tally, start = _tally(numbers[:0]), 0
    tallies_at_totals = [tally]
    digits: dict[int, int] = {}  # of each row that adds up: how many prove it
    failed = set()
    foot = len(numbers)
    while foot - 1 in labels:
        foot -= 1
    for row, label in labels.items():
        if label in failed and (label or row < foot):
            continue
        tally, start = tally + _tally(numbers[start:row]), row
        groups = (tally - other for other in reversed(tallies_at_totals))
        matched = next((n for group in groups if (n := _digits_matched(numbers[row], label, group)) is not None), None)
        if matched is None and row >= foot and _is_statistic(numbers[row], label, numbers[:row], list(digits)):
            matched = 0  # any row may hold the median, so this proves nothing alone
        if matched is None:
            failed.add(label)
        else:
            digits[row], start = matched, row + 1
            tallies_at_totals.append(tally)
    kept = {row: label for row, label in labels.items() if label not in failed or (row >= foot and row in digits)}
    if digits.keys() - kept.keys():
        return _proved_below(numbers, kept)
    plain_total = any(n and row >= foot and is_total_word(labels[row]) for row, n in digits.items())
    needed = CONVINCING_DIGITS if max(digits, default=0) >= foot else CONVINCING_DIGITS_INSIDE
    return list(digits) if plain_total or sum(digits.values()) >= needed else []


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
    is_sum = (counts > 0) & (
        np.abs(stated - sums) <= half_step + np.minimum(counts * half_step, ROUNDING * np.abs(sums))
    )
    is_mean = (counts > 0) & (np.abs(stated - means) <= np.minimum(2 * half_step, np.abs(means) / 20))  # of flags too
    as_labelled = is_mean if re.search(f"(?i){_MEAN}", label) else is_sum
    n_stated = np.count_nonzero(~np.isnan(stated))
    n_digits = sum(len(f"{abs(x):.12g}".replace(".", "").lstrip("0")) for x in stated[as_labelled & (nonzero > 1)])
    half_match = n_digits >= CONVINCING_DIGITS and 2 * (is_sum | is_mean).sum() >= n_stated  # the rest may be ratios
    return n_digits if half_match or 0 < n_stated == as_labelled.sum() else None


def _is_statistic(stated: np.ndarray, label: str, above: np.ndarray, totals: list[int]) -> bool:
    """Whether a row holds what its label names, such as the median, of the rows above that are not totals."""
    for pattern, statistic in _OTHER_STATISTICS.items():
        if len(above) > len(totals) and re.fullmatch(f"(?i:{pattern})[:：]?", label):
            with warnings.catch_warnings(action="ignore"):  # of empty columns
                same = np.abs(stated - statistic(np.delete(above, totals, axis=0), axis=0)) <= 2 * _half_step(stated)
            return bool(same.any() and (same | np.isnan(stated)).all())
    return False


def _half_step(numbers: np.ndarray) -> np.ndarray:
    """How far each number may have been rounded."""
    decimals = np.array([len(f"{number:.12g}".partition(".")[2]) for number in numbers])
    return 0.5 * 10.0**-decimals + 1e-9 * np.abs(numbers)
