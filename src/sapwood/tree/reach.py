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


class Endings(NamedTuple):
    """Where rows end: at a leaf, or at a node that stops them. A blended row is listed once for each of its parts."""

    rows: np.ndarray
    nodes: np.ndarray
    part: np.ndarray


def arrivals(tree: Tree, X: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[int, Arrivals]]:
    """The rows at each node marked ``wanted``, depth first. Their parents must be marked too."""
    return ((node, here) for node, here, _ in _visits(tree, X, wanted, None))


def endings(tree: Tree, X: np.ndarray, weight: np.ndarray | None = None) -> Endings:
    """Where each row ends. With ``weight``, a blend follows the weight of these rows in each branch, as in training."""
    if not tree.blends:
        return Endings(np.arange(len(X)), apply(tree, X), np.ones(len(X)))
    found = [
        (here.rows[stopped := branch == STOP], np.full(stopped.sum(), node), here.part[stopped])
        for node, here, branch in _visits(tree, X, np.ones(tree.n_nodes, bool), weight)
    ]
    return Endings(*map(np.concatenate, zip(*found, strict=True)))


def branches_at(tree: Tree, node: int, cells: Cells, rows: np.ndarray) -> np.ndarray:
    """The branch that each of these rows takes at a node, or STOP or BLEND."""
    branch = np.full(len(rows), STOP, np.int64)
    if tree.n_children[node]:
        choose_branches(tree.splits, tree.missing, node, cells, rows, branch)
    return branch


def _visits(
    tree: Tree, X: np.ndarray, wanted: np.ndarray, weight: np.ndarray | None
) -> Iterator[tuple[int, Arrivals, np.ndarray]]:
    cells = Cells.of(X)
    waiting = [(0, Arrivals(np.arange(len(X)), np.ones(len(X))))]
    while waiting:
        node, here = waiting.pop()
        branch = branches_at(tree, node, cells, here.rows)
        yield node, here, branch
        children, placed, blended = tree.children(node), branch >= 0, branch == BLEND
        share = tree.share[children.start : children.stop]
        if weight is not None and placed.any():
            share = np.bincount(branch[placed], (weight[here.rows] * here.part)[placed], len(children))
            share = share / share.sum()
        for number, child in reversed(list(enumerate(children))):
            if wanted[child]:
                part = here.part * np.where(blended, share[number], branch == number)
                waiting.append((child, Arrivals(here.rows[part > 0], part[part > 0])))
