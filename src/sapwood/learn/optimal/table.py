"""Every feature as one or more sorted *columns*, so that each of its splits is a cut of one of them.

A number is one column, and two if it has missing values: with those last, and first. A category has a
column for each of several orders of its levels, in which a missing value is one more level.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from sapwood._jit import kernel
from sapwood.data.examples import Examples
from sapwood.learn.optimal.objective import Objective, objective_of
from sapwood.learn.sorting import HALF, MISSING, POSITION, position_of

ALL_SUBSETS = 8  # levels; up to here the orders, 35 at most, yield every subset
MOST_ORDERS = 6  # of a category with more levels: one for each of the heaviest classes
MOST_ENTRIES = 50_000_000  # in the orders of all categories together, for them to yield every subset
MEAN_DIGITS = 10  # levels whose means agree this far keep their own order, whatever the rounding


@dataclass(frozen=True, eq=False)
class Table:
    examples: Examples
    objective: Objective
    entries: np.ndarray  # (columns, rows), as from `sort_columns`. A node's rows are a selection of these
    feature: np.ndarray  # per column, ascending
    complete: bool  # whether every possible split is a cut of some column
    _ranks: dict[int, np.ndarray] = field(default_factory=dict)

    def ranks(self, column: int) -> np.ndarray:
        """Each row's rank in a column."""
        if column not in self._ranks:
            ranks = np.empty(self.examples.n_rows, np.uint32)
            ranks[rows_of(self.entries[column])] = self.entries[column] >> HALF
            self._ranks[column] = ranks
        return self._ranks[column]

    def sample(self, one_in: int) -> "Table":
        """A fixed selection of the rows. They keep their ranks, so a plan for them fits the whole table."""
        rows = np.random.default_rng(0).permutation(rows_of(self.entries[0]))
        side = np.ones(self.examples.n_rows, np.uint8)
        side[rows[::one_in]] = 0
        objective = self.objective._replace(min_rows=-(-self.objective.min_rows // one_in))
        return replace(self, entries=_parted(self.entries, side, len(rows[::one_in]))[0], objective=objective)

    def divide(self, entries: np.ndarray, column: int, cut: int) -> tuple[np.ndarray, np.ndarray]:
        """A node's entries for the rows whose rank in the column is at most ``cut``, and for the rest."""
        rows, n_left = rows_of(entries[column]), place_after(entries[column], cut)
        side = np.empty(self.examples.n_rows, np.uint8)
        side[rows[:n_left]], side[rows[n_left:]] = 0, 1
        return _parted(entries, side, n_left)


def rows_of(column: np.ndarray) -> np.ndarray:
    return (column & POSITION).view(np.int64)


def rank_at(column: np.ndarray, place: int) -> int:
    return column.item(place) >> 32


def place_after(column: np.ndarray, rank: int) -> int:
    """How many of the entries have at most this rank."""
    return int(column.searchsorted(np.uint64(rank << 32 | int(POSITION)), "right"))


def _parted(entries: np.ndarray, side: np.ndarray, n_left: int) -> tuple[np.ndarray, np.ndarray]:
    left = np.empty(len(entries) * n_left + 1, np.uint64)
    right = np.empty(entries.size - len(entries) * n_left + 1, np.uint64)
    _partition(entries, side, left, right)
    return left[:-1].reshape(len(entries), -1), right[:-1].reshape(len(entries), -1)


@kernel
def _partition(entries: np.ndarray, side: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """Each entry is written to both outputs and one cursor moves, so each output needs one spare place."""
    on_left = on_right = np.uint64(0)
    for column in range(len(entries)):
        for i in range(entries.shape[1]):
            left[on_left] = right[on_right] = entry = entries[column, i]
            goes_right = np.uint64(side[position_of(entry)])
            on_left, on_right = on_left + np.uint64(1) - goes_right, on_right + goes_right


def table_of(
    examples: Examples, entries: np.ndarray, min_rows: int, subsets: Sequence[tuple[int, np.ndarray]] = ()
) -> Table:
    """The table for examples and their `sort_columns`.

    ``subsets`` are splits of categories that must be among the cuts: a feature, and each row's branch.
    """
    objective, n_levels = objective_of(examples, min_rows), examples.schema.n_levels
    if not n_levels.any() and (entries[:, -1] >> HALF < MISSING).all():
        return Table(examples, objective, entries, np.arange(len(entries)), True)
    columns: list[np.ndarray] = []
    counts, complete, room = [], True, MOST_ENTRIES
    for feature, column in enumerate(entries):
        own = [column]
        if n_levels[feature]:
            level = _dense_ranks(column)
            present = int(level[-1]) + 1
            if present <= 2 or (present <= ALL_SUBSETS and len(covering_orders(present)) * len(level) <= room):
                orders: Sequence[Sequence[int]] = covering_orders(present)
                room -= len(orders) * len(level)
            else:
                branches = [branch for of, branch in subsets if of == feature]
                orders, complete = _promising_orders(objective, rows_of(column), level, branches), False
            own = [_reordered(column, level, order) for order in orders]
        elif 0 < (n_known := place_after(column, int(MISSING) - 1)) < len(column):
            own.append(np.concatenate([column[n_known:] & POSITION, column[:n_known] + (np.uint64(1) << HALF)]))
        columns += own
        counts.append(len(own))
    return Table(examples, objective, np.array(columns), np.repeat(np.arange(len(entries)), counts), complete)


def _dense_ranks(column: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(np.diff(column >> HALF) > 0))


def _reordered(column: np.ndarray, level: np.ndarray, order: Sequence[int]) -> np.ndarray:
    rank = np.argsort(order).astype(np.uint64)
    return np.sort(rank[level] << HALF | column & POSITION)


@cache
def covering_orders(n_levels: int) -> list[list[int]]:
    """Orders of the levels such that every subset, or the rest, is the beginning of one.

    The last level can stay on the right. The subsets of the others fall into as few nested chains as there
    can be (de Bruijn, Tengbergen and Kruyswijk 1951), and each chain is an order.

    >>> covering_orders(3)
    [[0, 1, 2], [1, 0, 2]]
    """
    chains: list[tuple[list[int], list[int]]] = [([], [])]  # the smallest subset, and what joins it in turn
    for level in range(n_levels - 1):
        longer = [(base, [*joining, level]) for base, joining in chains]
        chains = longer + [([*base, level], joining[:-1]) for base, joining in chains if joining]
    return [list(dict.fromkeys([*base, *joining, *range(n_levels)])) for base, joining in chains]


def _promising_orders(
    objective: Objective, rows: np.ndarray, level: np.ndarray, branches: list[np.ndarray]
) -> list[list[int]]:
    """The levels by their mean target or their share of a class; then the same within each given split."""
    instances = objective.instances
    weight = instances.weight[rows]
    if objective.n_classes:
        labels = instances.label[rows]
        heaviest = np.argsort(-np.bincount(labels, weight), kind="stable")
        amounts = [weight * (labels == k) for k in heaviest[: MOST_ORDERS if len(heaviest) > 2 else 1]]
    else:
        amounts = [instances.amount[rows]]
    level_weight = np.maximum(np.bincount(level, weight), np.finfo(float).tiny)
    means = [np.round(np.bincount(level, amount) / level_weight, MEAN_DIGITS) for amount in amounts]
    orders = [np.argsort(mean, kind="stable") for mean in means]
    orders += [np.lexsort((means[0], np.bincount(level, branch[rows]) > 0)) for branch in branches]
    return [list(order) for order in dict.fromkeys(tuple(order.tolist()) for order in orders)]
