"""Deciding what kind each column of text is, and reading it as that kind."""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from sapwood.files.cells import Cells, sample_of
from sapwood.files.dates import date_order, read_dates, read_times
from sapwood.files.grid import Grid
from sapwood.files.levels import match_levels, read_booleans, read_levels
from sapwood.files.notes import Note
from sapwood.files.numbers import EXACT_BELOW, is_whole, parse_amounts, plain_numbers, read_numbers
from sapwood.files.options import Options
from sapwood.files.scales import FIRST_ROWS, Scale, check_scale, scale_of
from sapwood.tree.schema import Column, Kind


class ColumnReader:
    """Reads the columns of one file, and keeps to the same habits from one block of rows to the next."""

    def __init__(self, grid: Grid, options: Options) -> None:
        self.options = options
        self.decimal = options.decimal or grid.decimal
        self.case = options.case or grid.case
        self.usual_dates = options.dates or date_order(sample_of(chain.from_iterable(grid.sample)))
        self.date_orders: dict[str, str] = {}
        self.notes: dict[str, list[Note]] = defaultdict(list)  # per column; each block may repeat them
        self.scales: dict[str, Scale] = {}
        self.learned_scales: dict[str, Scale] = {}  # a model's, which the file must keep to

    def read(self, name: str, column: pa.ChunkedArray, place: Callable[[int], str], known: Column | None) -> Any:
        """One column as pandas holds it. If its kind is ``known``, it is read as that kind or refused."""
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
                self._measure(name, column[:FIRST_ROWS].to_numpy())
            return column.to_pandas(date_as_object=False).array
        kind, missing = None if known is None else known.kind, tuple(self.options.missing)
        if kind in (None, Kind.NUMBER) and (numbers := plain_numbers(column, self.decimal, missing)) is not None:
            self._measure(name, numbers)
            return self._finished(numbers)
        cells = Cells(name, column, missing, place)
        if known is not None and known.levels:
            return match_levels(cells, known.levels, self.case == "keep")
        notes: list[Note] = []
        values = cells.spread(self._meanings(cells, kind, notes))
        self.notes[name] += notes
        if pa.types.is_floating(values.type):
            return self._finished(values.to_numpy(zero_copy_only=False))
        return values.to_pandas().array

    def _meanings(self, cells: Cells, kind: Kind | None, notes: list[Note]) -> pa.Array:
        if kind is None and not len(cells.values):
            return pa.array([], pa.float64())
        if kind in (None, Kind.NUMBER):
            given = self.options.decimal is not None
            if found := read_numbers(cells, self.decimal, notes, mark_given=given, required=kind is not None):
                self._measure(cells.name, *found)
                return pa.array(found[0])
        if kind in (None, Kind.DATE, Kind.DATETIME):
            order = self.options.dates or self.date_orders.get(cells.name)
            if (dates := read_dates(cells, order, self.usual_dates, notes, required=kind is not None)) is not None:
                moments, order = dates
                if order is not None:
                    self.date_orders[cells.name] = order
                return moments
        if kind in (None, Kind.TIME) and (times := read_times(cells, required=kind is not None)) is not None:
            return times
        if kind is None and (booleans := read_booleans(cells)) is not None:
            return booleans
        return read_levels(cells, self.case, notes)

    def _measure(self, name: str, numbers: np.ndarray, unit: str = "") -> None:
        self.scales[name] = scale_of(numbers, unit)
        if name in self.learned_scales:
            check_scale(name, self.scales[name], self.learned_scales[name])

    def _finished(self, numbers: np.ndarray) -> np.ndarray:
        """Whole numbers without gaps become integers, so that the class 1 is not shown as 1.0."""
        if self.options.missing:  # -999 stands for -999.0 too
            numbers = np.where(np.isin(numbers, parse_amounts(sample_of(self.options.missing)).point), np.nan, numbers)
        if is_whole(numbers) and (np.abs(numbers) < EXACT_BELOW).all():
            return numbers.astype(np.int64)
        return numbers
