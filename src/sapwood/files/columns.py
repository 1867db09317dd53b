"""Deciding what kind each column is, and reading it as that kind."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood.data.values import as_level
from sapwood.files.cells import ALWAYS_MISSING, NULL, Cells, as_list, joined, tidy
from sapwood.files.dates import DateStyle, read_dates, read_times
from sapwood.files.grid import Grid
from sapwood.files.levels import match_levels, read_booleans, read_levels
from sapwood.files.notes import Note
from sapwood.files.numbers import EXACT_BELOW, is_whole, plain_numbers, read_numbers
from sapwood.files.options import Conventions, Expected, Options
from sapwood.files.units import FIRST_ROWS, Unit, check_unit, unit_of
from sapwood.tree.schema import Column, Kind, Level

_TEXT = (pa.string(), pa.large_string(), pa.string_view())
_PANDAS_TEXT = pd.Series([""]).dtype  # object before pandas 3


class ColumnReader:
    """Reads the columns of one file. What one block of rows shows about a column holds for the next."""

    def __init__(self, grid: Grid, options: Options, expected: Expected) -> None:
        self.options, self.learned = options, expected.conventions
        self.typed, self.usual_mark = grid.typed, grid.decimal
        self.case = options.case or self.learned.case
        self.missing = list(dict.fromkeys([*self.learned.missing, *options.missing]))
        # Under a model, the century of a row's date must not depend on the other rows.
        self.usual_dates = DateStyle(self.learned.dates, 2000 if expected.columns else None)
        # Per column, what was found.
        self.notes: dict[str, list[Note]] = defaultdict(list)  # each block may repeat them
        self.units: dict[str, Unit] = {}
        self.date_styles = dict(self.learned.date_styles)
        self.missing_found: dict[str, tuple[Level, ...]] = dict(grid.missing_codes)
        self.spellings: dict[str, dict[str, str]] = dict(grid.value_labels)  # from a cell as written to its level

    def read(self, name: str, column: pa.ChunkedArray, place: Callable[[int], str], known: Column | None) -> Any:
        """One column as pandas holds it. If its kind is ``known``, it is read as that kind or refused."""
        missing = [*self.missing, *map(str, known.missing_codes if known else ())]
        kind = None if known is None else known.kind
        if self.typed:
            # Declared text is looked at only to be a number or a date, or to meet levels that were merged.
            is_wanted = known and (self.case != "keep" if known.levels else kind is not Kind.CATEGORY)
            if not (is_wanted and _is_text(column.type)):
                return self._as_declared(name, column, missing)
            column = column.cast(pa.string()).fill_null("")
        if kind in (None, Kind.NUMBER):
            numbers = plain_numbers(column, self.options.decimal, self.usual_mark, missing)
            if numbers is not None:
                if any(b"," in joined(chunk) for chunk in column.chunks):
                    self.notes[name].append(Note("with a decimal comma"))
                return self._finish_numbers(name, column, numbers, "", missing)
        cells = Cells(
            name,
            column,
            frozenset(["", *missing]) if self.typed else ALWAYS_MISSING.union(missing),
            place,
            self.notes[name],
        )
        if known is not None and known.levels:
            return match_levels(cells, known, self.case)
        return self._read_cells(cells, column, kind, missing)

    def _read_cells(self, cells: Cells, column: pa.ChunkedArray, kind: Kind | None, missing: list[str]) -> Any:
        """The rows of a column of text, as the first kind that suits its cells."""
        name, required = cells.name, kind is not None or bool(cells.missing.all())  # an empty column is numeric
        if kind in (None, Kind.NUMBER) and (
            found := read_numbers(cells, self.options.decimal, self.usual_mark, required=required)
        ):
            if (np.abs(found[0]) >= EXACT_BELOW).any():
                with suppress(pa.ArrowInvalid):  # as floats, whole numbers would lose their last digits
                    digits = pc.if_else(cells.known, cells.text, NULL)
                    return self._as_declared(name, digits.cast(pa.int64()).take(cells.codes), missing)
            return self._finish_numbers(name, column, found[0][cells.codes], found[1], missing)
        meanings = None
        if kind in (None, Kind.DATE, Kind.DATETIME):
            style = self.date_styles.get(name, self.usual_dates)
            if dates := read_dates(cells, self.options.dates, style, required=required):
                meanings, self.date_styles[name] = dates
        if meanings is None and kind in (None, Kind.TIME):
            meanings = read_times(cells, required=required)
        if meanings is None and kind is None:
            meanings = read_booleans(cells)
        if meanings is None:
            meanings = read_levels(cells, self.case)
            if not meanings.equals(cells.written):
                changed = pc.not_equal(meanings, cells.written)
                self.spellings[name] = dict(
                    zip(as_list(cells.written.filter(changed)), as_list(meanings.filter(changed)), strict=True)
                )
        if meanings.null_count:
            self._note_missing(name, as_list(cells.written.filter(meanings.is_null())))
        return _rows_in_pandas(meanings, cells.codes)

    def with_rules(self, column: Column) -> Column:
        """A model's column, with the missing codes and the spellings by which it was read here."""
        if column.kind is Kind.IGNORED:
            return column
        codes = [*self.missing, *self.missing_found.get(column.name, ())]
        if column.kind is Kind.NUMBER:
            codes = [as_level(_as_number(str(code))) for code in codes]
        spellings = tuple(pair for pair in self.spellings.get(column.name, {}).items() if pair[1] in column.codes)
        return replace(
            column,
            missing_codes=tuple(code for code in dict.fromkeys(codes) if code not in column.codes),
            spellings=spellings,
        )

    def conventions(self, checked: list[str], target: str) -> Conventions:
        """What the next file must follow. The columns ``checked`` and the target must keep their units."""
        return Conventions(
            missing=self.missing,
            case="keep" if self.typed or self.case == "keep" else "merge" if self.case else None,
            date_styles=self.date_styles,
            units={name: self.units[name] for name in (*checked, target) if name in self.units},
            class_spellings=tuple(self.spellings.get(target, {}).items()),
        )

    def _as_declared(self, name: str, column: pa.ChunkedArray | pa.Array, missing: list[str]) -> Any:
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if pa.types.is_integer(column.type) and column.null_count and _exceeds_floats(column):
            values = column.to_pandas(types_mapper=pd.ArrowDtype)
        else:
            values = column.to_pandas(date_as_object=False)
        codes = (
            [as_level(code) for code in map(_as_number, missing) if isinstance(code, float)] if is_number else missing
        )
        if codes and (is_number or _is_text(column.type)) and (absent := values.isin(codes)).any():
            self._note_missing(name, [str(as_level(value)) for value in values[absent].unique()])
            exact = values.dtype.kind in "iu" and _exceeds_floats(column)
            values = (values.astype(pd.ArrowDtype(column.type)) if exact else values).mask(absent)
        if is_number:
            self._check_unit(name, values[:FIRST_ROWS].to_numpy(np.float64, na_value=np.nan), "")
        return values.array

    def _finish_numbers(
        self, name: str, column: pa.ChunkedArray, numbers: np.ndarray, unit: str, missing: list[str]
    ) -> np.ndarray:
        if codes := [code for code in map(_as_number, missing) if isinstance(code, float)]:  # -999 is -999.0 too
            numbers = np.where(np.isin(numbers, codes), np.nan, numbers)
        self._check_unit(name, numbers, unit)
        if (absent := np.isnan(numbers)).any():
            self._note_missing(name, as_list(column.filter(absent).unique().drop_null()))
        elif is_whole(numbers) and (np.abs(numbers) < EXACT_BELOW).all():
            return numbers.astype(np.int64)  # so that the class 1 is not shown as 1.0
        return numbers

    def _check_unit(self, name: str, numbers: np.ndarray, symbol: str) -> None:
        self.units[name] = unit_of(numbers, symbol)
        if name in self.learned.units:
            check_unit(name, self.units[name], self.learned.units[name])

    def _note_missing(self, name: str, cells: Collection[str]) -> None:
        if words := list(dict.fromkeys(filter(None, map(tidy, cells)))):
            self.missing_found[name] = (*self.missing_found.get(name, ()), *words)
            self.notes[name].append(
                Note("read as missing: {}", ", ".join(map(repr, words[:5])) + ", ..." * bool(words[5:]))
            )


def _rows_in_pandas(meanings: pa.Array, codes: np.ndarray) -> Any:
    """The usual types go round `to_pandas`, whose fixed cost would be most of the time for a wide table."""
    if meanings.type == pa.timestamp("us"):
        return meanings.to_numpy(zero_copy_only=False)[codes]
    rows = meanings if len(meanings) == len(codes) else meanings.take(codes)
    return (
        _PANDAS_TEXT.__from_arrow__(rows)
        if rows.type == pa.string() and _PANDAS_TEXT.name == "str"
        else rows.to_pandas().array
    )


def _is_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXT


def _as_number(code: str) -> float | str:
    with suppress(ValueError):
        if np.isfinite(number := float(code.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", code) else code)):
            return number
    return code


def _exceeds_floats(integers: pa.ChunkedArray | pa.Array) -> bool:
    return any(abs(end or 0) >= 2**53 for end in pc.min_max(integers).as_py().values())
