"""Which rows of an encoded table reach each node."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapwood.tree.predict import apply
from sapwood.tree.routing import Cells, choose_branches
from sapwood.tree.tree import BLEND, STOP, Tree


class Arrivals(NamedTuple):
    """The rows at a node."""

    rows: np.ndarray
    part: np.ndarray  # how much of each came here: below 1 after a blend

    @classmethod
    def of_all(cls, n_rows: int) -> "Arrivals":
        return cls(np.arange(n_rows), np.ones(n_rows))

    def taking(self, branch: np.ndarray, number: int, share: float) -> "Arrivals":
        """Those that take one branch, given each row's ``branch`` and what that one counts for in a blend."""
        taken = np.flatnonzero((branch == number) | ((branch == BLEND) & (share > 0)))
        return Arrivals(self.rows[taken], self.part[taken] * np.where(branch[taken] == BLEND, share, 1.0))


class Endings(NamedTuple):
    """Where rows end: at a leaf, or at a node that stops them. A blended row is listed once for each of its parts."""

    rows: np.ndarray
    nodes: np.ndarray
    part: np.ndarray


def arrivals(
    tree: Tree, X: np.ndarray, wanted: np.ndarray, start: Arrivals | None = None
) -> Iterator[tuple[int, Arrivals]]:
    """The rows at each node marked ``wanted``, depth first. Their parents must be marked too.

    ``start`` are the rows at the root, if not all.
    """
    return ((node, here) for node, here, _ in _visits(tree, X, wanted, None, start or Arrivals.of_all(len(X))))


def endings(tree: Tree, X: np.ndarray, weight: np.ndarray | None = None, start: Arrivals | None = None) -> Endings:
    """Where each row ends, or each of the ascending rows in ``start``.

    With ``weight``, a blend follows the weight of these rows in each branch, as in training.
    """
    start = start or Arrivals.of_all(len(X))
    if not tree.blends and tree.max_depth == 1:  # reads one column, and copies no row
        return Endings(start.rows, 1 + branches_at(tree, 0, Cells.of(X), start.rows), start.part)
    if not tree.blends:
        return Endings(start.rows, apply(tree, X if len(start.rows) == len(X) else X[start.rows]), start.part)
    found = [
        (here.rows[stopped := branch == STOP], np.full(stopped.sum(), node), here.part[stopped])
        for node, here, branch in _visits(tree, X, np.ones(tree.n_nodes, bool), weight, start)
    ]
    return Endings(*map(np.concatenate, zip(*found, strict=True)))


def branches_at(tree: Tree, node: int, cells: Cells, rows: np.ndarray) -> np.ndarray:
    """The branch that each of these rows takes at a node, or STOP or BLEND."""
    branch = np.full(len(rows), STOP, np.int64)
    if tree.n_children[node]:
        choose_branches(tree.splits, tree.missing, node, cells, rows, branch)
    return branch


def _visits(
    tree: Tree, X: np.ndarray, wanted: np.ndarray, weight: np.ndarray | None, start: Arrivals
) -> Iterator[tuple[int, Arrivals, np.ndarray]]:
    cells = Cells.of(X)
    waiting = [(0, start)]
    while waiting:
        node, here = waiting.pop()
        branch = branches_at(tree, node, cells, here.rows)
        yield node, here, branch
        children, placed = tree.children(node), branch >= 0
        share = tree.share[children.start : children.stop]
        if weight is not None and placed.any():
            share = np.bincount(branch[placed], (weight[here.rows] * here.part)[placed], len(children))
            share = share / share.sum()
        for number, child in reversed(list(enumerate(children))):
            if wanted[child]:
                waiting.append((child, here.taking(branch, number, share[number])))
