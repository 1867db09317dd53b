"""Sending encoded rows down a tree."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel, subroutine
from sapwood.tree.tables import Equations, Splits
from sapwood.tree.tree import BLEND, STOP, Tree

# Rows that descend together. Their steps do not depend on each other, so the processor overlaps them.
CONVOY = 128

STRIDE = 3  # bare steps between two looks at which rows have arrived

# What a step reads of a node. `next` is where a low, a high and a missing value go. It is the node itself at a leaf
# (whose `first_child` is 0) and wherever `choose_branch` must decide.
STEP = np.dtype(
    [("threshold", "f8"), ("feature", "u4"), ("next", "u4", 3), ("first_child", "u4")], align=True
)


class Cells(NamedTuple):
    """A matrix in either memory order, as one type: a kernel that takes it is compiled once."""

    values: np.ndarray
    row_step: int
    column_step: int

    @classmethod
    def of(cls, X: np.ndarray) -> "Cells":
        by_column = X.flags.f_contiguous
        values = X.ravel("F" if by_column else "C")
        values.setflags(write=False)
        return cls(values, 1, X.shape[0]) if by_column else cls(values, X.shape[1], 1)


@inlined
def cell(cells: Cells, row: int, feature: int) -> float:
    return cells.values[np.uint64(np.int64(row) * cells.row_step + np.int64(feature) * cells.column_step)]


def steps_of(tree: Tree) -> np.ndarray:
    """The tree's nodes as STEP records."""
    itself, first, by_threshold = np.arange(tree.n_nodes), tree.first_child, ~np.isnan(tree.threshold)
    direct = (tree.missing >= 0) & (np.diff(tree.splits.start) == 1)
    steps = np.empty(tree.n_nodes, STEP)
    steps["threshold"], steps["feature"] = tree.threshold, np.maximum(tree.feature, 0)
    steps["next"][:, 0] = np.where(by_threshold, first, itself)
    steps["next"][:, 1] = np.where(by_threshold, first + 1, itself)
    steps["next"][:, 2] = np.where(direct, first + tree.missing, itself)
    steps["first_child"] = first * (tree.n_children > 0)
    return steps


@inlined
def find_level(levels: np.ndarray, start: int, stop: int, level: int) -> int:
    """The position of ``level`` in the ascending ``levels[start:stop]``, or -1."""
    length = min(stop - start, level + 1)
    if length == 0:
        return -1
    if levels[start + length - 1] == level:  # always so where no level is left out
        return start + length - 1
    while length > 1:
        half = length >> 1
        start += half * (levels[np.uint64(start + half)] <= level)
        length -= half
    return start if levels[start] == level else -1


@inlined
def choose_branch(splits: Splits, missing: np.ndarray, node: int, cells: Cells, row: int) -> tuple[int, int]:
    """The row's branch (or STOP or BLEND), and which of the node's splits chose it (-1 if none could)."""
    for split in range(splits.start[node], splits.start[node + 1]):
        x = cell(cells, row, splits.feature[split])
        if np.isnan(x):
            continue
        if not np.isnan(splits.threshold[split]):
            return np.int64((x > splits.threshold[split]) != splits.flipped[split]), split - splits.start[
                node
            ]
        found = find_level(
            splits.level, splits.level_start[split], splits.level_start[split + 1], np.int64(x)
        )
        if found >= 0:
            return np.int64(splits.branch[found]), split - splits.start[node]
    return np.int64(missing[node]), -1


@kernel
def branch_at(splits: Splits, missing: np.ndarray, node: int, cells: Cells, row: int) -> tuple[int, int]:
    """`choose_branch`, for callers in Python."""
    return choose_branch(splits, missing, node, cells, row)


@inlined
def _next_node(steps: np.ndarray, node: np.uint32, cells: Cells, row: np.uint32) -> np.uint32:
    x = cell(cells, np.int64(row), steps[node].feature)
    return steps[node].next[np.uint64(x > steps[node].threshold) + np.uint64(2) * np.uint64(np.isnan(x))]


@kernel
def descend(
    steps: np.ndarray,
    splits: Splits,
    missing: np.ndarray,
    cells: Cells,
    start: int,
    stop: int,
    convoy: np.ndarray,
    reached: np.ndarray,
) -> None:
    """Write to ``reached`` where each row ends: a leaf, or a node that stops or blends it."""
    rows, nodes = convoy[:CONVOY], convoy[CONVOY:]
    size, waiting, n_slow = np.uint64(0), start, 0
    while size or waiting < stop:
        while size < CONVOY and waiting < stop:
            rows[size], nodes[size] = waiting, 0
            size, waiting = size + np.uint64(1), waiting + 1
        for _ in range(STRIDE if 2 * n_slow < size else 0):
            for i in range(size):
                nodes[i] = _next_node(steps, nodes[i], cells, rows[i])
        # One more step, which also serves the rows that are held up, and lets those that have arrived leave.
        moving, n_slow = np.uint64(0), 0
        for i in range(size):
            row, node = rows[i], nodes[i]
            child, stopped = _next_node(steps, node, cells, row), False
            if (child == node) & (steps[node].first_child != 0):
                branch = choose_branch(splits, missing, np.int64(node), cells, np.int64(row))[0]
                child, stopped = (
                    np.uint32(steps[node].first_child + branch) if branch >= 0 else node,
                    branch < 0,
                )
                n_slow += 1
            reached[row], rows[moving], nodes[moving] = child, row, child
            moving += np.uint64((steps[child].first_child != 0) & (not stopped))
        size = moving


class Blend(NamedTuple):
    """What `blend` reads of a tree, and its stack of branches still to follow."""

    n_children: np.ndarray
    first_child: np.ndarray
    share: np.ndarray
    value: np.ndarray
    waiting_node: np.ndarray
    waiting_part: np.ndarray


@kernel
def blend(
    tree: Blend,
    splits: Splits,
    missing: np.ndarray,
    cells: Cells,
    start: int,
    stop: int,
    reached: np.ndarray,
    values: np.ndarray,
) -> None:
    """Finish the rows that `descend` left at a blend: mix their values, and note their heaviest leaf."""
    for row in range(start, stop):
        if missing[reached[row]] != BLEND:
            continue
        for output in range(values.shape[1]):
            values[row, output] = 0.0
        tree.waiting_node[0], tree.waiting_part[0] = reached[row], 1.0
        waiting, heaviest = 1, 0.0
        while waiting:
            waiting -= 1
            node, part = tree.waiting_node[waiting], tree.waiting_part[waiting]
            branch = choose_branch(splits, missing, node, cells, row)[0]
            while branch >= 0:
                node = tree.first_child[node] + branch
                branch = choose_branch(splits, missing, node, cells, row)[0]
            if branch == STOP:
                for output in range(values.shape[1]):
                    values[row, output] += part * tree.value[node, output]
                if part > heaviest * (1 + 1e-10):
                    heaviest, reached[row] = part, node
                continue
            for child in range(
                tree.first_child[node] + tree.n_children[node] - 1, tree.first_child[node] - 1, -1
            ):
                if tree.share[child] > 0:
                    tree.waiting_node[waiting], tree.waiting_part[waiting] = child, part * tree.share[child]
                    waiting += 1


@subroutine
def _evaluate(equations: Equations, node: int, cells: Cells, row: int) -> float:
    total = equations.intercept[node]
    for term in range(equations.start[node], equations.start[node + 1]):
        x = cell(cells, row, equations.feature[term])
        if np.isnan(x):
            x = equations.fill[equations.feature[term]]
        first, stop = equations.level_start[term], equations.level_start[term + 1]
        if first == stop:
            total += equations.coefficient[term] * x
        elif find_level(equations.level, first, stop, np.int64(x)) >= 0:
            total += equations.coefficient[term]
    return total


@kernel
def evaluate(
    equations: Equations, cells: Cells, start: int, stop: int, reached: np.ndarray, values: np.ndarray
) -> None:
    """Write to ``values`` what the equation of the node that each row reached gives for it."""
    for row in range(start, stop):
        values[row, 0] = _evaluate(equations, reached[row], cells, row)


@kernel
def climb(parent: np.ndarray, reached: np.ndarray, start: np.ndarray, nodes: np.ndarray) -> None:
    """Fill each row's part of ``nodes`` with its path, from the reached node back to the root."""
    for row in range(len(reached)):
        node = reached[row]
        for place in range(start[row + 1] - 1, start[row] - 1, -1):
            nodes[place] = node
            node = parent[node]
