"""Which rows of a table reach each node."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapwood._jit import kernel
from sapwood.tree.routing import Cells, choose_branch
from sapwood.tree.tables import Splits
from sapwood.tree.tree import BLEND, Tree


class Arrivals(NamedTuple):
    """The rows at a node."""

    rows: np.ndarray
    part: np.ndarray  # how much of each came here: below 1 after a blend


def arrivals(tree: Tree, X: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[int, Arrivals]]:
    """The encoded rows at each node marked ``wanted``, depth first. Their parents must be marked too."""
    cells = Cells.of(X)
    waiting = [(0, Arrivals(np.arange(len(X)), np.ones(len(X))))]
    while waiting:
        node, here = waiting.pop()
        yield node, here
        children = [child for child in reversed(tree.children(node)) if wanted[child]]
        if not children:
            continue
        branch = np.empty(len(here.rows), np.int64)
        _choose_branches(tree.splits, tree.missing, node, cells, here.rows, branch)
        blended = branch == BLEND
        for child in children:
            part = here.part * np.where(blended, tree.share[child], branch == child - tree.first_child[node])
            waiting.append((child, Arrivals(here.rows[part > 0], part[part > 0])))


@kernel
def _choose_branches(
    splits: Splits, missing: np.ndarray, node: int, cells: Cells, rows: np.ndarray, branch: np.ndarray
) -> None:
    for place in range(len(rows)):
        branch[place] = choose_branch(splits, missing, node, cells, rows[place])[0]
