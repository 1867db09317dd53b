"""A tree's answers for encoded rows: ``X`` is a float matrix, dense or CSR, laid out as the tree's schema says."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from sapwood._threads import parallel_map, spans
from sapwood.tree.descent import BATCH, Layout, descend
from sapwood.tree.routing import Blend, Cells, blend, branch_at, climb, evaluate
from sapwood.tree.sparse_descent import Chains
from sapwood.tree.tables import starts
from sapwood.tree.tree import BLEND, Tree

ROWS_PER_TASK = 8_192  # fewer are routed before another thread has woken
MOST_ROWS_PER_TASK = 1_000_000  # so that Ctrl-C is heard
STORED_PER_TASK = 40_000  # cells of a sparse matrix
SPARSE_CELLS = 2**21  # of a sparse matrix, made dense at a time

_layouts: WeakKeyDictionary[Tree, Layout] = WeakKeyDictionary()
_chains: WeakKeyDictionary[Tree, Chains] = WeakKeyDictionary()


def apply(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """The node that answers for each row: its leaf, the node that stopped it, or a blend's heaviest leaf."""
    return _route(tree, X, threads, tree.value if tree.blends else None)[0]


def values(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """(rows, classes) probabilities, or (rows, 1) predicted numbers."""
    return _route(tree, X, threads, tree.value)[1]


def predict(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """Each row's label, or its predicted number."""
    if tree.blends or tree.equations is not None:
        return tree.schema.target.predictions(values(tree, X, threads), tree.costs)
    return _route(tree, X, threads, tree.label)[1]


def _route(tree: Tree, X: np.ndarray, threads: int, per_node: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that the rows reach, and their entries of ``per_node``."""
    if not isinstance(X, np.ndarray):
        return _route_sparse(tree, X, threads, per_node)
    layout = _layouts.get(tree) or _layouts.setdefault(tree, Layout.of(tree))
    n_rows, cells = len(X), Cells.of(X)
    reached = np.empty(n_rows, np.int64)
    if n_rows < 2 * ROWS_PER_TASK:
        return reached, _route_rows(tree, layout, cells, 0, n_rows, reached, per_node, None)
    answers = reached if per_node is None else np.empty((n_rows, *per_node.shape[1:]), per_node.dtype)
    tasks = spans(n_rows, max(min(n_rows // ROWS_PER_TASK, 4 * threads), n_rows // MOST_ROWS_PER_TASK))
    parallel_map(
        lambda span: _route_rows(tree, layout, cells, *span, reached, per_node, answers[slice(*span)]), tasks, threads
    )
    return reached, answers


def _route_sparse(tree: Tree, X: Any, threads: int, per_node: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Blends and equations read a row's other cells too, so for those a few rows at a time are made dense."""
    n_rows = X.shape[0]
    if per_node is not None and (tree.blends or tree.equations is not None):
        pieces = spans(n_rows, 1 + n_rows * X.shape[1] // SPARSE_CELLS)
        parts = parallel_map(lambda span: _route(tree, X[slice(*span)].toarray(), 1, per_node), pieces, threads)
        reached, answers = map(np.concatenate, zip(*parts, strict=True))
        return reached, answers
    chains, reached = _chains.get(tree) or _chains.setdefault(tree, Chains.of(tree)), np.empty(n_rows, np.int64)
    tasks = spans(n_rows, max(min(X.nnz // STORED_PER_TASK, threads), X.nnz // (10 * MOST_ROWS_PER_TASK)))
    parallel_map(lambda span: chains.descend(tree, X, *span, reached), tasks, threads)
    return reached, reached if per_node is None else per_node.take(reached, 0)


def _route_rows(
    tree: Tree,
    layout: Layout,
    cells: Cells,
    start: int,
    stop: int,
    reached: np.ndarray,
    per_node: np.ndarray | None,
    out: np.ndarray | None,
) -> np.ndarray:
    fields = layout[:], tree.splits[:], cells[:]
    descend(fields, tree.missing, start, stop, np.empty((4, min(stop, BATCH)), np.uint64), reached)
    if per_node is None:
        return reached
    answers = per_node.take(reached[start:stop], 0, out, "clip")
    if tree.equations is not None:
        evaluate(tree.equations, cells, start, stop, reached, answers)
        if tree.bounds is not None:
            answers.clip(*tree.bounds, out=answers)
    elif tree.blends:
        stack = np.empty(tree.n_nodes, np.int64), np.empty(tree.n_nodes)
        shape = Blend(tree.n_children, tree.first_child, tree.share, tree.value, *stack)
        blend(shape, tree.splits, tree.missing, cells, start, stop, reached, answers)
    return answers


class Visit(NamedTuple):
    """One node on a row's way down."""

    node: int
    part: float  # how much of the row came here: below 1 after a blend
    branch: int  # the branch taken, STOP (always so at a leaf) or BLEND
    split: int  # 0 if the primary split chose, k if the k-th surrogate did, -1 if none could


def trace(tree: Tree, row: np.ndarray) -> Iterator[Visit]:
    """Every node that one encoded row visits, depth first."""
    cells = Cells.of(row.reshape(1, -1))
    waiting = [(0, 1.0)]
    while waiting:
        node, part = waiting.pop()
        branch, split = branch_at(tree.splits, tree.missing, node, cells, 0)
        yield Visit(node, part, branch, split)
        children = tree.children(node)
        if branch == BLEND:
            waiting += [(c, part * float(tree.share[c])) for c in reversed(children) if tree.share[c] > 0]
        elif branch >= 0:
            waiting.append((children[branch], part))


def paths(tree: Tree, reached: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes from the root to each reached node, joined, and where each path starts."""
    start = starts(tree.depth[reached] + 1)
    nodes = np.empty(start[-1], np.int32)
    climb(tree.parent, reached, start, nodes)
    return start, nodes
