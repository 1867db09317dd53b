"""Sending many rows down a tree at once: a layout in which a step has no branch, with `choose_branch` behind it."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel, uint64
from sapwood.tree.routing import Cells, choose_branch
from sapwood.tree.tables import Splits, owners, starts
from sapwood.tree.tree import Tree

BATCH = 256  # rows that descend together. Their steps do not depend on each other, so the processor overlaps them
STRIDE = 4  # steps between two looks at which rows have arrived
NARROW = 64  # features; of a wider table, a row's path reads too little for it to pay to fetch the rest
MOST_LEVEL_EXITS = 2_000_000  # nodes further down search their own list of levels instead

STEP = np.dtype([("threshold", np.float64), ("feature", np.uint32), ("first_child", np.uint32)])
ASK = 0  # an exit that `choose_branch` must find; no exit leads to the root


class Layout(NamedTuple):
    """A tree laid out for `descend`."""

    steps: np.ndarray  # STEP, per node. A leaf leads to itself; a category has a NaN threshold
    exit_start: np.ndarray  # per node and one more
    exits: np.ndarray  # the next node for a missing value, and then for a low and a high one, or for each level
    n_features: int
    thresholds_alone: bool

    @classmethod
    def of(cls, tree: Tree) -> "Layout":
        n_levels = np.append(tree.schema.n_levels, 0).astype(np.int32)[tree.feature]  # a leaf's feature is -1
        exit_start = starts(np.maximum(3, 1 + n_levels * (n_levels.cumsum() <= MOST_LEVEL_EXITS)))
        steps, exits = np.empty(tree.n_nodes, STEP), np.empty(exit_start[-1], np.uint32)
        banded = owners(tree.splits.start)[tree.splits.later_cut_split]
        layout = cls(steps, exit_start, exits, len(tree.schema.columns), not (n_levels.any() or len(banded)))
        _lay_out(layout, tree.n_children, tree.splits, tree.missing, n_levels)
        exits[exit_start[banded] + 2] = ASK
        return layout


@kernel
def _lay_out(layout: Layout, n_children: np.ndarray, splits: Splits, missing: np.ndarray, n_levels: np.ndarray) -> None:
    first_child = 1
    for node in range(len(n_children)):
        step, exits = layout.steps[node], layout.exits[layout.exit_start[node] : layout.exit_start[node + 1]]
        if n_children[node] == 0:
            step.threshold, step.feature, step.first_child = np.inf, 0, node
            exits[0] = exits[1] = exits[2] = node
            continue
        split = splits.start[node]
        step.threshold, step.feature, step.first_child = (splits.threshold[split], splits.feature[split], first_child)
        has_missing_branch = missing[node] >= 0 and splits.start[node + 1] == split + 1
        for outcome in range(len(exits)):
            exits[outcome] = first_child + missing[node] if has_missing_branch else ASK
        if n_levels[node] == 0:
            exits[1], exits[2] = first_child, first_child + 1
        elif n_levels[node] < len(exits):
            for listed in range(splits.level_start[split], splits.level_start[split + 1]):
                exits[1 + splits.level[listed]] = first_child + splits.branch[listed]
        else:
            exits[1] = exits[2] = ASK
        first_child += n_children[node]


@inlined
def _is_complete(cells: Cells, n_features: int, start: int, stop: int) -> bool:
    """Do these rows lack no cell? Reading them in order also fetches them far faster than the steps would."""
    by_row, has_missing = cells.column_step == 1, False
    for feature in range(1 if by_row else n_features):
        run = cells.values[start * cells.row_step + feature * cells.column_step :]
        for i in range((stop - start) * cells.row_step):
            has_missing |= np.isnan(run[i])
    return not has_missing


@kernel
def descend(fields: tuple, missing: np.ndarray, start: int, stop: int, batch: np.ndarray, reached: np.ndarray) -> None:
    """Write to ``reached`` where each row ends: a leaf, or a node that stops or blends it.

    ``fields`` holds those of the `Layout`, the `Splits` and the `Cells` as plain tuples: for one row, checking the
    types of named ones would take Numba far longer than the descent does.
    """
    layout, splits, cells = Layout(*fields[0]), Splits(*fields[1]), Cells(*fields[2])
    steps, offsets, nodes, rows, moved = layout.steps, batch[0], batch[1], batch[2], batch[3]
    values, column_step = cells.values, uint64(cells.column_step)
    for first in range(start, stop, BATCH):
        size = min(BATCH, stop - first)
        plain = layout.n_features <= NARROW and _is_complete(cells, layout.n_features, first, first + size)
        plain &= layout.thresholds_alone
        for i in range(size):
            rows[i], offsets[i], nodes[i], moved[i] = first + i, (first + i) * cells.row_step, 0, 1
        while size:
            for _ in range(STRIDE):
                if plain:
                    for i in range(size):
                        step = steps[nodes[i]]
                        x = values[offsets[i] + step.feature * column_step]
                        nodes[i] = uint64(step.first_child) + uint64(x > step.threshold)
                    continue
                for i in range(size):
                    node = nodes[i]
                    step = steps[node]
                    x = values[offsets[i] + step.feature * column_step]
                    outcome = x if np.isnan(step.threshold) else 1.0 * (x > step.threshold)
                    outcome = 0.0 if np.isnan(x) else outcome + 1
                    exit_ = min(layout.exit_start[node] + int64(outcome), layout.exit_start[node + uint64(1)] - 1)
                    child = uint64(layout.exits[uint64(exit_)])
                    if child == ASK:
                        branch = choose_branch(splits, missing, int64(node), cells, int64(rows[i]))[0]
                        child = uint64(step.first_child + branch) if branch >= 0 else node
                    nodes[i], moved[i] = child, child != node
            still = uint64(0)
            for i in range(size):
                row, offset, node = rows[i], offsets[i], nodes[i]
                reached[row], rows[still], offsets[still], nodes[still] = node, row, offset, node
                still += moved[i] & uint64(steps[node].first_child != node)
            size = int64(still)
