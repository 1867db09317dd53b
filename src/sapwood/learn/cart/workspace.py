"""The state of a growing tree.

A node owns the positions ``start:end`` of every per-position array and of every column's entries. Splitting it
renumbers its rows, first child first, so a node's data is always contiguous and subtrees share no memory.
"""

from typing import NamedTuple

import numpy as np

from sapwood.learn.coding import Coded
from sapwood.learn.scan import Instances
from sapwood.tree.routing import Cells

MAX_SURROGATES = 5

NODE = np.dtype(
    [
        *((name, np.int64) for name in ("start", "end", "depth", "parent_size")),
        ("open", np.int64),  # whether it is worth searching
        ("n_sums", np.int64),  # 1, or the classes present
        ("mean", np.float64),  # of the target; for classes, the last class's share
        ("centre", np.float64),  # what was taken from the target before summing it
        ("impurity", np.float64),  # the total, so also the most that a split can gain
        ("tolerance", np.float64),
        ("lower", np.float64),  # monotonic bounds on the means below
        ("upper", np.float64),
        # The best split found:
        ("gain", np.float64),
        ("feature", np.int64),  # -1 if none
        ("cut", np.int64),  # the rows at or below the threshold; for a category, its number of buckets
        ("gap_branch", np.int64),
    ]
)

SPLIT = np.dtype(
    [
        ("threshold", np.float64),
        *((name, np.int32) for name in ("start", "middle", "depth", "feature", "n_levels")),
        ("missing", np.int8),
        *((name, np.bool_) for name in ("missing_seen", "flipped", "primary")),
    ]
)


class Plan(NamedTuple):
    """The parameters, in the kernels' units."""

    criterion: int
    n_classes: int  # 0 for regression
    max_depth: int
    min_split: int
    min_leaf: int
    min_gain: float
    best_first: bool
    learn_gaps: bool  # otherwise a split is scored on the rows that have its feature
    handicap_levels: bool


class Table(NamedTuple):
    """What never changes."""

    cells: Cells
    coded: Coded
    labels: np.ndarray  # per row; empty for regression
    targets: np.ndarray  # per row; empty for classes
    weight: np.ndarray  # per row, with its class's weight; empty if all are equal
    cost: np.ndarray  # per class: what costs multiply its weight by; empty without costs
    n_levels: np.ndarray  # per feature; 0 if it is ordered
    direction: np.ndarray  # per feature: its monotonic constraint


class Work(NamedTuple):
    """What the threads share, each touching only its own nodes' positions or its own columns."""

    entries: np.ndarray  # (features, positions)
    rows: np.ndarray  # uint32: the row at each position
    place: np.ndarray  # uint32: while a node is split, first each position's branch and then its new position
    instances: Instances
    sides: np.ndarray  # uint8 (features, positions): from a node's start, the branch of each of a category's buckets


# The rows of `Scratch.stats`, after the totals of the two open children.
KNOWN, GAPS, LEFT = range(2, 5)


class Scratch(NamedTuple):
    """One thread's buffers."""

    stats: np.ndarray
    scan: np.ndarray
    starts: np.ndarray  # per bucket and one more: where its entries start


N_SPLITS, N_LEVELS, N_WAITING, SPLITS_LEFT = range(4)


class Log(NamedTuple):
    """One task's nodes that wait to be split, and the splits that it has made."""

    waiting: np.ndarray  # NODE, a heap
    splits: np.ndarray  # SPLIT: each node's primary, then its surrogates
    levels: np.ndarray  # (level, branch) pairs of the splits on categories
    counters: np.ndarray  # N_SPLITS, N_LEVELS, N_WAITING, SPLITS_LEFT
