"""The columns that ``sapwood predict`` adds to a block of rows."""

from collections import Counter
from contextlib import suppress
from itertools import count

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sapwood._threads import count_threads
from sapwood.data.encode import encode
from sapwood.explain.rules import reasons
from sapwood.files.numbers import plain_numbers
from sapwood.files.table import Block
from sapwood.learn.intervals import check_request, intervals
from sapwood.tree import predict
from sapwood.tree.tree import Tree


class Answers:
    """Answers one block after another, and counts the labels that the tree has never seen."""

    def __init__(self, tree: Tree, reasons_in: str | None, coverage: float | None, typed: bool) -> None:
        """With ``typed``, copied cells become numbers and dates where they are such, as a workbook needs."""
        if coverage is not None:
            check_request(tree, coverage)
        self.tree, self.lang, self.coverage, self.typed = tree, reasons_in, coverage, typed
        self.n_rows = 0
        self.n_unseen: Counter[str] = Counter()
        self.first_unseen: dict[str, object] = {}

    def beside(self, block: Block, header: list[str]) -> pa.Table:
        """The block's cells as they were, and then the answers: none for a row that is not data."""
        rows = pa.array(np.cumsum(block.is_data) - 1, mask=~block.is_data)
        table = (
            pa.table(list(map(_typed, block.cells.columns)), header)
            if self.typed
            else block.cells.rename_columns(header)
        )
        for name, values in self._columns(block.frame).items():
            names = (name if copy == 1 else f"{name}_{copy}" for copy in count(1))
            free = next(name for name in names if name not in table.column_names)
            table = table.append_column(free, values if block.is_data.all() else values.take(rows))
        self.n_rows += len(block.frame)
        return table

    def _columns(self, frame: pd.DataFrame) -> dict[str, pa.Array]:
        tree, threads = self.tree, count_threads(-1)
        X = encode(frame, tree.schema, threads=threads)
        self._count_unseen(frame, X)
        values = predict.values(tree, X, threads)
        columns = {"prediction": pa.array(tree.schema.target.predictions(values, tree.costs))}
        columns |= {name: pa.array(values[:, k]) for k, name in enumerate(tree.schema.target.probability_names)}
        if self.coverage is not None:
            low, high = intervals(tree, X, threads, coverage=self.coverage).T
            columns |= {"low": pa.array(low), "high": pa.array(high)}
        if self.lang is not None:
            columns["reason"] = pa.array(reasons(tree, X, self.lang), pa.string())
        return columns

    def _count_unseen(self, frame: pd.DataFrame, X: np.ndarray) -> None:
        for j in np.unique(self.tree.feature[self.tree.n_children > 0]):
            column = self.tree.schema.columns[j]
            if column.levels and (unseen := np.isnan(X[:, j]) & frame[column.name].notna().to_numpy()).any():
                self.n_unseen[column.name] += int(unseen.sum())
                self.first_unseen.setdefault(column.name, frame[column.name].iloc[unseen.argmax()])

    def notes(self) -> list[str]:
        return [
            f"{name}: {n:,} of {self.n_rows:,} rows have a label that the model has not seen, such as "
            f"{str(self.first_unseen[name])[:40]!r}. They go the way of a missing value"
            for name, n in self.n_unseen.items()
        ]


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """A column of text as numbers or dates, if each cell that is not empty is plainly one."""
    if column.type != pa.string() or column.null_count:
        return column
    empty = pc.equal(column, "").to_numpy()
    if (numbers := plain_numbers(column, None, ".", ())) is not None:
        return pa.array(numbers, mask=empty) if np.isfinite(numbers[~empty]).all() else column
    for kind in (pa.date32(), pa.timestamp("us")):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(empty, None, column).cast(kind)
    return column
