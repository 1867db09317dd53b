"""Writing splits to the log, and marking the branch that each position takes."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, int64, subroutine
from sapwood.learn.cart.workspace import N_LEVELS, N_SPLITS, Log, Table, Work
from sapwood.learn.sorting import position_of
from sapwood.tree.routing import cell

# Marks in `Work.place` besides the branches 0 and 1.
UNDECIDED = 2
BY_SURROGATE = 4  # plus the branch


@inlined
def value_at(table: Table, work: Work, entry: np.uint64, feature: int) -> float:
    return cell(table.cells, int64(work.rows[position_of(entry)]), feature)


@subroutine
def log_split(log: Log, node: Any, feature: int, threshold: float, flipped: bool) -> None:
    split = log.splits[log.counters[N_SPLITS]]
    log.counters[N_SPLITS] += 1
    split.start, split.depth, split.feature, split.threshold = node.start, node.depth, feature, threshold
    split.n_levels, split.flipped, split.primary = 0, flipped, False


@inlined
def log_level(log: Log, level: float, branch: int) -> None:
    """Add a level to the last split."""
    log.levels[log.counters[N_LEVELS], 0], log.levels[log.counters[N_LEVELS], 1] = np.int32(level), branch
    log.counters[N_LEVELS] += 1
    log.splits[log.counters[N_SPLITS] - 1].n_levels += 1


@subroutine
def mark(place: np.ndarray, entries: np.ndarray, branch: int) -> None:
    for i in range(len(entries)):
        place[position_of(entries[i])] = branch
