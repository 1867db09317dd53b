"""Growing CART trees."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.cart.monotonic import clip_to_constraints
from sapwood.learn.cart.prepare import Settings, table_of, work_of
from sapwood.learn.cart.schedule import Growth
from sapwood.learn.cart.shape import shape_of
from sapwood.learn.coding import NEVER, Coded, code_columns
from sapwood.learn.sorting import select_rows, sort_columns
from sapwood.learn.tally import assemble, tally
from sapwood.tree.tree import Tree


def grow_cart(
    examples: Examples,
    settings: Settings,
    threads: int = 1,
    rows: np.ndarray | None = None,
    entries: np.ndarray | None = None,
) -> Tree:
    """Grow one tree on the examples, or on some distinct ``rows`` of them.

    ``entries``, if given, is `sort_columns` of the whole table. It is left as it is.
    """
    return CartGrower(examples, settings, threads, entries)(rows, threads)


class CartGrower:
    """Sorts or codes a table's columns once, and then grows trees on any of its rows.

    Unless the entries were given, the tree on all the rows uses them up, so it must come last.
    """

    def __init__(self, examples: Examples, settings: Settings, threads: int, entries: np.ndarray | None = None) -> None:
        X = examples.X
        coded = Coded.nothing(X.shape[1])
        if entries is None and not settings.surrogates:  # which are looked for in every column's entries
            coded = code_columns(X, examples.n_classes or 1, threads)
        self.examples, self.settings, self.borrowed = examples, settings, entries is not None
        self.table = table_of(examples, settings, coded)
        self.sorted = np.flatnonzero(coded.least == NEVER) if len(coded.codes) else None
        self.entries = sort_columns(X, threads, self.sorted) if entries is None else entries

    def __call__(self, rows: np.ndarray | None, threads: int) -> Tree:
        examples, settings = self.examples, self.settings
        work = work_of(self.table, self._own_entries(rows, threads), rows)
        log, final_rows = Growth(settings, examples.n_classes, self.table, work, threads).run(), work.rows
        del work  # the entries are as large as the table, and the tree can be too
        shape, reached = shape_of(log, final_rows, examples.n_rows)
        y, weight = examples.y, examples.weight
        if rows is not None:
            y, weight, reached = y[rows], None if weight is None else weight[rows], reached[rows]
        counted = tally(shape.n_children, reached, y, weight, examples.n_classes, settings.criterion)
        tree = assemble(examples, shape, counted, settings.criterion)
        return tree if settings.monotonic is None else clip_to_constraints(tree, settings.monotonic)

    def _own_entries(self, rows: np.ndarray | None, threads: int) -> np.ndarray:
        """Entries that growing may rearrange."""
        if rows is None and not self.borrowed:
            return vars(self).pop("entries")
        rows = np.arange(self.examples.n_rows) if rows is None else rows
        return select_rows(self.entries, rows, threads, self.sorted)
