"""Finding a node by its number or its path, and remembering its rows and its candidate splits."""

from numbers import Integral
from typing import Any

import numpy as np

from sapwood.learn.candidates import NOT_ALLOWED, Candidate, Learner, candidates
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.node import Settings
from sapwood.tree.reach import Arrivals, branches_at
from sapwood.tree.routing import Cells
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

Path = tuple[int, ...]  # the branches that lead from the root to a node

MOST_CACHED = 64  # nodes


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def node_at(tree: Tree, node: Any) -> int:
    """The number of a node that is given by its number or its path."""
    if _is_whole(node):
        if not 0 <= node < tree.n_nodes:
            raise ValueError(f"there is no node {node}: the tree's nodes are numbered from 0 to {tree.n_nodes - 1}")
        return int(node)
    if not isinstance(node, tuple | list) or not all(map(_is_whole, node)):
        raise TypeError(f"a node is given by its number, or by its path of branches such as (1, 0), not by {node!r}")
    number = 0
    for branch in node:
        if not 0 <= branch < (n_branches := tree.n_children[number]):
            has = f"has the branches 0 to {n_branches - 1}" if n_branches else "is a leaf"
            raise ValueError(f"there is no node at the path {tuple(node)}: node {number} {has}")
        number = int(tree.first_child[number] + branch)
    return number


def path_to(tree: Tree, node: int) -> Path:
    branches = []
    while node:
        parent = tree.parent[node]
        branches.append(int(node - tree.first_child[parent]))
        node = parent
    return tuple(reversed(branches))


class NodeCache:
    """What is known of the nodes of the tree that is being edited, by path. A step changes only those below its own."""

    def __init__(self, table: Table, learner: Learner) -> None:
        self.table, self.learner = table, learner
        self._rows: dict[Path, Arrivals] = {(): Arrivals.of_all(table.examples.n_rows)}
        self._candidates: dict[Path, list[Candidate]] = {}
        if isinstance(learner, Settings):
            table.entries_to_read(None, table.threads)  # sorts the columns, once for all steps

    def forget_below(self, path: Path) -> None:
        for known in (self._rows, self._candidates):
            for other in [other for other in known if len(other) > len(path) and other[: len(path)] == path]:
                del known[other]

    def rows(self, tree: Tree, path: Path) -> Arrivals:
        if path not in self._rows:
            if len(self._rows) > MOST_CACHED:
                self.forget_below(())
            depth = max(depth for depth in range(len(path)) if path[:depth] in self._rows)
            self._rows[path] = self.rows_of(tree, self.table.examples.X, path, depth, self._rows[path[:depth]])
        return self._rows[path]

    @staticmethod
    def rows_of(tree: Tree, X: np.ndarray, path: Path, depth: int = 0, here: Arrivals | None = None) -> Arrivals:
        """The rows of any table at the end of a path, given those that are ``here`` at some depth of it."""
        node, cells, here = node_at(tree, path[:depth]), Cells.of(X), here or Arrivals.of_all(len(X))
        for branch in path[depth:]:
            child = tree.first_child[node] + branch
            here, node = here.taking(branches_at(tree, node, cells, here.rows), branch, tree.share[child]), child
        return here

    def ranking(self, tree: Tree, path: Path) -> list[tuple[int, Candidate]]:
        """Each feature with its candidate. The learner's choice is first, and those that it rules out are last."""
        found = self._candidates_at(tree, path)
        scores = np.nan_to_num([own.score for own in found], nan=-np.inf)
        rank = np.array([2 if own.split is None else bool(own.objection) for own in found])
        best = scores[rank == rank.min()].max()
        scores[(scores < best) & np.isclose(scores, best, TIE, 0)] = best  # of equals, a learner takes the first
        return [(feature, found[feature]) for feature in np.lexsort((-scores, rank)).tolist()]

    def best_of(self, tree: Tree, path: Path, feature: int) -> Candidate:
        """A feature's best split within the learner's limits or, failing that, its best two-way split without any."""
        best = self._candidates_at(tree, path)[feature]
        if best.split is None:
            unlimited = self._search(CartSettings(tree.criterion), self.rows(tree, path))[feature]
            return unlimited._replace(objection=best.objection or NOT_ALLOWED)
        return best

    def _candidates_at(self, tree: Tree, path: Path) -> list[Candidate]:
        if path not in self._candidates:
            found = self._search(self.learner, self.rows(tree, path))
            self._candidates[path] = found
        return self._candidates[path]

    def _search(self, learner: Learner, here: Arrivals) -> list[Candidate]:
        return candidates(learner, self.table, *here, self.table.threads)
