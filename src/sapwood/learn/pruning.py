"""Weakest-link pruning (Breiman et al. 1984, chapter 10), in O(n log n) for n nodes.

At a price ``alpha`` per leaf, the least cost of a node's subtree is a concave, piecewise linear function of
alpha, with a bend wherever some split below stops paying. A node's function is its children's added up, and then
capped by the line for the node as a leaf. Keeping the bends in mergeable heaps makes both steps cheap: adding is
merging, and capping removes the highest bends.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood.tree.tables import starts
from sapwood.tree.ties import TIE
from sapwood.tree.tree import FORCED, Tree


def with_alphas(tree: Tree, prune_risk: str = "impurity") -> Tree:
    """The tree with each node's ``risk``, and the ``alpha`` from which it is a leaf: never, if it was forced."""
    risk, alpha = node_risk(tree, prune_risk), np.zeros(tree.n_nodes)
    n_inner = tree.n_nodes - tree.n_leaves
    bends = _Bends(np.empty(n_inner), *(np.empty(n_inner, np.int32) for _ in range(3)))
    if tree.chosen_by is not None:
        alpha[tree.chosen_by == FORCED] = np.inf
    _weakest_links(tree.n_children, risk, bends, np.empty(n_inner), alpha)
    return tree.with_figures(risk=risk, alpha=alpha)


def node_risk(tree: Tree, prune_risk: str) -> np.ndarray:
    """What each node costs as a leaf, per unit of the root's weight."""
    if tree.counts is None or prune_risk == "impurity":
        weight = tree.split_weight()
        return tree.impurity * (weight / (weight[0] or 1))
    counts = tree.counts if tree.class_weight is None else tree.counts * tree.class_weight
    if tree.costs is None:
        cost = counts.sum(axis=1) - counts[np.arange(tree.n_nodes), tree.decision]
    else:
        cost = np.einsum("ij,ij->i", counts, tree.costs.T[tree.decision])
    return cost / (counts[0].sum() or 1)


class _Bends(NamedTuple):
    """Skew heaps with the highest alpha on top. Bend i belongs to the i-th inner node."""

    alpha: np.ndarray
    leaves: np.ndarray  # how many leaves the subtree loses there
    left: np.ndarray
    right: np.ndarray


@inlined
def _merge(bends: _Bends, one: int, other: int) -> int:
    top = parent = -1
    while one >= 0 or other >= 0:
        if one < 0 or (other >= 0 and bends.alpha[other] > bends.alpha[one]):
            one, other = other, one
        if parent < 0:
            top = one
        else:
            bends.left[parent] = one
        if other < 0:
            break
        parent, one = one, int64(bends.right[one])
        bends.right[parent] = bends.left[parent]
    return top


@kernel
def _weakest_links(
    n_children: np.ndarray, risk: np.ndarray, bends: _Bends, saving: np.ndarray, alpha: np.ndarray
) -> None:
    bend = below = len(saving)
    child = len(n_children)
    for node in range(len(n_children) - 1, -1, -1):
        if n_children[node] == 0:
            continue
        heap, saved, leaves = -1, risk[node], n_children[node] - 1
        for _ in range(n_children[node]):
            child -= 1
            saved -= risk[child]
            if n_children[child]:  # its own bend is the top of its heap
                below -= 1
                heap = _merge(bends, heap, int64(below))
        if saved <= TIE * risk[node]:
            saved = 0.0
        while heap >= 0 and bends.alpha[heap] * leaves >= saved:  # splits that outlast this one fall with it
            saved, leaves = saved + saving[heap], leaves + bends.leaves[heap]
            heap = _merge(bends, int64(bends.left[heap]), int64(bends.right[heap]))
        bend -= 1
        bends.alpha[bend] = saved / max(leaves, 1)
        alpha[node] = max(alpha[node], bends.alpha[bend])
        saving[bend], bends.leaves[bend], bends.left[bend], bends.right[bend] = saved, leaves, heap, -1
    for node in range(len(n_children)):
        for _ in range(n_children[node]):
            alpha[child] = min(alpha[child], alpha[node])
            child += 1


class Path(NamedTuple):
    """The nested subtrees, from the largest to the root alone, or to the forced splits."""

    alpha: np.ndarray
    leaves: np.ndarray
    risk: np.ndarray


def pruning_path(tree: Tree) -> Path:
    assert tree.alpha is not None
    assert tree.risk is not None
    inner = np.flatnonzero(tree.n_children)
    alpha, n_children = tree.alpha[inner], tree.n_children[inner]
    alphas = np.sort(np.append(0.0, alpha[alpha < np.inf]))
    alphas = alphas[np.append(alphas[1:] > alphas[:-1] * (1 + TIE), True)]  # the last of each run of ties
    change = np.add.reduceat(tree.risk[1:], starts(n_children)[:-1]) - tree.risk[inner]
    leaves, risk = along_path(alpha, alphas, (1, tree.risk[0]), (n_children - 1, change))
    return Path(alphas, leaves.astype(np.int64), np.maximum(risk, 0))


def along_path(
    alpha: np.ndarray, alphas: np.ndarray, at_root: Iterable[float], changes: Iterable[np.ndarray]
) -> list[np.ndarray]:
    """Some totals of the subtree for each of the ascending ``alphas``, from their values for the root alone, and
    from each split's ``alpha`` and how it changes them."""
    lasts_for = np.searchsorted(alphas * (1 + TIE), alpha)
    return [
        start + np.bincount(lasts_for, change, len(alphas) + 1)[:0:-1].cumsum()[::-1]
        for start, change in zip(at_root, changes, strict=True)
    ]
