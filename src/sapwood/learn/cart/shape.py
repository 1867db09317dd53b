"""From the log of splits to a tree's shape."""

import numpy as np

from sapwood._jit import kernel
from sapwood.learn.tally import Shape
from sapwood.tree.tables import Splits, runs, starts
from sapwood.tree.tree import STOP


def shape_of(log: list[tuple[np.ndarray, np.ndarray]], rows: np.ndarray, n_examples: int) -> tuple[Shape, np.ndarray]:
    """The shape, and the leaf that each row is in. ``rows`` is the row at each position after growing.

    The log is emptied.
    """
    logged, levels = log[0] if len(log) == 1 else map(np.concatenate, zip(*log, strict=True))
    log.clear()
    order = (logged["depth"].astype(np.int64) << 32 | logged["start"]).argsort(kind="stable")  # breadth first
    n_nodes = 2 * int(np.count_nonzero(logged["primary"])) + 1
    n_levels = logged["n_levels"][order]
    if len(levels):
        levels = levels[runs(starts(logged["n_levels"])[order], n_levels)]
    feature, threshold, flipped = (logged[name][order] for name in ("feature", "threshold", "flipped"))
    level, branch = levels[:, 0].copy(), levels[:, 1].copy()
    splits = Splits(np.empty(n_nodes + 1, np.int64), feature, threshold, flipped, starts(n_levels), level, branch)
    shape = Shape(np.empty(n_nodes, np.int32), splits, np.empty(n_nodes, np.int32), np.empty(n_nodes, np.bool_))
    reached = np.empty(n_examples, np.int64)
    _number_nodes(logged, order, rows, np.empty((n_nodes, 2), np.int32), shape, reached)
    return shape, reached


@kernel
def _number_nodes(
    logged: np.ndarray, order: np.ndarray, rows: np.ndarray, span: np.ndarray, shape: Shape, reached: np.ndarray
) -> None:
    """Walk the nodes breadth first. A node is inner if the next logged split has its depth and its start."""
    span[0, 0], span[0, 1] = 0, len(rows)
    n_nodes, used, depth, depth_end = 1, 0, 0, 1
    for node in range(len(span)):
        if node == depth_end:
            depth, depth_end = depth + 1, n_nodes
        start, end = span[node, 0], span[node, 1]
        shape.splits.start[node] = first = used
        while used < len(order) and logged[order[used]].depth == depth and logged[order[used]].start == start:
            used += 1
        if used == first:
            shape.n_children[node], shape.missing[node], shape.missing_seen[node] = 0, STOP, False
            for position in range(start, end):
                reached[rows[position]] = node
            continue
        split = logged[order[first]]
        shape.n_children[node], shape.missing[node], shape.missing_seen[node] = (2, split.missing, split.missing_seen)
        span[n_nodes, 0], span[n_nodes, 1] = start, split.middle
        span[n_nodes + 1, 0], span[n_nodes + 1, 1] = split.middle, end
        n_nodes += 2
    shape.splits.start[len(span)] = used
