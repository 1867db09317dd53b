"""Where an encoded row goes at a node, and what blends and equations make of it."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, subroutine, uint64
from sapwood.tree.tables import Equations, Splits
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP


class Cells(NamedTuple):
    """A matrix in either memory order, as one type: a kernel that takes it is compiled once."""

    values: np.ndarray
    row_step: int
    column_step: int

    @classmethod
    def of(cls, X: np.ndarray) -> "Cells":
        by_column = X.flags.fnc
        values = X.ravel("F" if by_column else "C")
        values.setflags(write=False)  # read-only and writeable arrays would be two types
        return cls(values, 1, len(X)) if by_column else cls(values, X.shape[1], 1)


@inlined
def cell(cells: Cells, row: int, feature: int) -> float:
    return np.float64(cells.values[uint64(int64(row) * cells.row_step + int64(feature) * cells.column_step)])


@inlined
def lowest_bit(bits: int) -> int:
    """The place of the lowest 1, read from the exponent of a float."""
    return int64(np.float64(bits & -bits).view(np.int64) >> 52) - 1023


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
        start += half * (levels[uint64(start + half)] <= level)
        length -= half
    return start if levels[start] == level else -1


@inlined
def _later_cuts_below(splits: Splits, split: int, x: float) -> int:
    first, stop = 0, len(splits.later_cut)
    while first < stop:
        middle = (first + stop) >> 1
        if splits.later_cut_split[middle] < split:
            first = middle + 1
        else:
            stop = middle
    while stop < len(splits.later_cut) and splits.later_cut_split[stop] == split and splits.later_cut[stop] < x:
        stop += 1
    return stop - first


@inlined
def choose_branch(splits: Splits, missing: np.ndarray, node: int, cells: Cells, row: int) -> tuple[int, int]:
    """The row's branch (or STOP or BLEND), and which of the node's splits chose it (-1 if none could)."""
    for split in range(splits.start[node], splits.start[node + 1]):
        x = cell(cells, row, splits.feature[split])
        if np.isnan(x):
            continue
        if not np.isnan(splits.threshold[split]):
            branch = int64((x > splits.threshold[split]) != splits.flipped[split])
            return branch + _later_cuts_below(splits, split, x), split - splits.start[node]
        found = find_level(splits.level, splits.level_start[split], splits.level_start[split + 1], int64(x))
        if found >= 0:
            return int64(splits.branch[found]), split - splits.start[node]
    return int64(missing[node]), -1


@kernel
def branch_at(splits: Splits, missing: np.ndarray, node: int, cells: Cells, row: int) -> tuple[int, int]:
    """`choose_branch`, for callers in Python."""
    return choose_branch(splits, missing, node, cells, row)


@kernel
def choose_branches(
    splits: Splits, missing: np.ndarray, node: int, cells: Cells, rows: np.ndarray, branch: np.ndarray
) -> None:
    """Write to ``branch`` what `choose_branch` gives for each of the rows."""
    for place in range(len(rows)):
        branch[place] = choose_branch(splits, missing, node, cells, rows[place])[0]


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
    """For the rows that `descend` left at a blend, mix their values (``start`` first) and note their heaviest leaf."""
    for row in range(start, stop):
        if missing[reached[row]] != BLEND:
            continue
        for output in range(values.shape[1]):
            values[row - start, output] = 0.0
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
                    values[row - start, output] += part * tree.value[node, output]
                if part > heaviest * (1 + TIE):
                    heaviest, reached[row] = part, node
                continue
            for child in range(tree.first_child[node] + tree.n_children[node] - 1, tree.first_child[node] - 1, -1):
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
        elif find_level(equations.level, first, stop, int64(x)) >= 0:
            total += equations.coefficient[term]
    return total


@kernel
def evaluate(
    equations: Equations, cells: Cells, start: int, stop: int, reached: np.ndarray, values: np.ndarray
) -> None:
    """Write to ``values`` what the equation of the node that each row reached gives for it."""
    for row in range(start, stop):
        values[row - start, 0] = _evaluate(equations, reached[row], cells, row)


@kernel
def climb(parent: np.ndarray, reached: np.ndarray, start: np.ndarray, nodes: np.ndarray) -> None:
    """Fill each row's part of ``nodes`` with its path, from the reached node back to the root."""
    for row in range(len(reached)):
        node = reached[row]
        for place in range(start[row + 1] - 1, start[row] - 1, -1):
            nodes[place] = node
            node = parent[node]
