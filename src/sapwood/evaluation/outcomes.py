"""Sending rows down a fitted tree: what it predicts for them, and their totals at the nodes where they end."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood._threads import parallel_map, spans
from sapwood.evaluation.metrics import Predictions
from sapwood.tree import predict
from sapwood.tree.routing import Cells, cell, choose_branch
from sapwood.tree.tables import Splits
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP, Tree

# The columns that the kernels add to. From `_SUMS` on: for classes, the weight of a class that the tree lacks and then
# that of each class; for a number, the weighted deviations from the node's value, and their squares.
_ROWS, _WEIGHT, _SQUARED_WEIGHT, _SUMS = range(4)
_BLOCK = 128  # rows that stay in the cache, whatever the memory order


class Totals(NamedTuple):
    """Per node, of the rows that end there. A blended row counts in each of its leaves by its part, as in training."""

    rows: np.ndarray
    weight: np.ndarray
    sample_size: np.ndarray  # how many independent rows that is worth
    whole_sample_size: float  # the same for the whole table
    sums: np.ndarray = np.empty((0, 0))  # (nodes, outputs), as `Target.sums` gives; empty without outcomes
    variance: np.ndarray | None = None  # of a number, about its mean at the node


def predictions_of(
    tree: Tree, X: np.ndarray, y: np.ndarray, weight: np.ndarray | None = None, threads: int = 1
) -> tuple[np.ndarray, Predictions]:
    """The `last_whole_nodes` of encoded rows, and the tree's predictions for them beside their outcomes."""
    reached = last_whole_nodes(tree, X, threads)
    if tree.equations is not None:
        return reached, Predictions(y, predict.values(tree, X, threads), weight)
    values, group = tree.value, reached
    if tree.blends and len(blended := np.flatnonzero(tree.missing[reached] == BLEND)):
        values, group = np.concatenate([values, predict.values(tree, X, threads)[blended]]), reached.copy()
        group[blended] = tree.n_nodes + np.arange(len(blended))
    return reached, Predictions(y, values, weight, group, tree.costs, tree.schema.target.event)


def last_whole_nodes(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """For each row: its leaf, the node that stops it, or the first node that shares it among its branches."""
    return predict.apply(replace(tree, missing=np.maximum(tree.missing, STOP)) if tree.blends else tree, X, threads)


def totals_of(
    tree: Tree, X: np.ndarray, reached: np.ndarray, y: np.ndarray | None, weight: np.ndarray | None, are_counts: bool
) -> Totals:
    """``reached`` are the rows' `last_whole_nodes`. Weights that are not counts give Kish's effective sample size."""
    is_number = tree.schema.classes is None
    sums = np.zeros((tree.n_nodes, _SUMS + (2 if is_number else 1 + tree.schema.target.n_outputs)))
    centre = tree.value[:, 0] if is_number else None
    adding = _Adding(_floats(y), _floats(weight), _floats(centre), sums)
    _add_whole_rows(adding, tree.missing, reached)
    if tree.blends:
        stack = np.empty(tree.n_nodes, np.int64), np.empty(tree.n_nodes)
        shape = _Shape(tree.splits, tree.missing, tree.first_child, tree.n_children, tree.share)
        _add_blended_rows(adding, shape, Cells.of(X), reached, *stack)
    rows, total, squares = sums[:, :_SUMS].T
    size, whole_size = total, total.sum()
    if not are_counts:
        size, whole_size = ratio(total**2, squares, 0.0), whole_size**2 / squares.sum()
    totals = Totals(rows, total, size, whole_size)
    if y is None or centre is None:
        return totals if y is None else totals._replace(sums=sums[:, _SUMS + 1 :])
    shift, mean_square = ratio(sums[:, _SUMS:].T, total, 0.0)
    mean, variance = centre + shift, np.maximum(mean_square - shift**2, 0)
    if tree.schema.target.exposure is not None and weight is not None:  # see `Target.variance_weights`
        variance = ratio(np.bincount(reached, np.square(weight * (y - mean[reached])), tree.n_nodes), squares, 0.0)
    return totals._replace(sums=(total * mean)[:, None], variance=variance)


def _floats(array: np.ndarray | None) -> np.ndarray:
    """Always of one type, so that the kernels are compiled once. None becomes empty."""
    view = np.ascontiguousarray([] if array is None else array, np.float64).view()
    view.setflags(write=False)
    return view


def training_totals(tree: Tree) -> Totals:
    """The totals of the training rows. Those that end at a question are what its branches do not account for."""

    def ending(per_node: np.ndarray) -> np.ndarray:
        own = per_node.copy()
        np.subtract.at(own, tree.parent[1:], per_node[1:])
        return own

    weight = ending(tree.weight)
    ends = (tree.n_children == 0) | (weight > TIE * tree.weight)
    sums = ending(tree.observed * tree.weight[:, None]) * ends[:, None]
    sample_size = tree.sample_size * ratio(weight * ends, tree.weight, 0.0)
    return Totals(ending(tree.rows) * ends, weight * ends, sample_size, float(tree.sample_size[0]), sums)


def ratio(part: np.ndarray | float, whole: np.ndarray | float, otherwise: float = np.nan) -> np.ndarray:
    """``otherwise`` where the whole is not positive."""
    return np.divide(part, whole, out=np.full(np.shape(part), otherwise), where=np.greater(whole, 0))


def odd_values(tree: Tree, X: np.ndarray, threads: int = 1) -> np.ndarray:
    """Two made-up rows that stand for ``X`` when rules are worded, so that it need not be kept.

    The first is missing where some row is, and the second is neither 0 nor 1 in each flag where some row is not.
    """
    read = {*tree.feature[tree.n_children > 0].tolist(), *(tree.equations.feature.tolist() if tree.equations else ())}
    features, cells = np.array(sorted(read), np.int64), Cells.of(X)

    def search(span: tuple[int, int]) -> np.ndarray:
        _find_odd_values(cells, *span, features, found := np.zeros((2, X.shape[1])))
        return found

    parts = parallel_map(search, spans(len(X), min(threads, 1 + len(X) // predict.ROWS_PER_TASK)), threads)
    return np.where(np.any(parts, axis=0), [[np.nan], [0.5]], 0.0)


@kernel
def _find_odd_values(cells: Cells, first: int, stop: int, features: np.ndarray, found: np.ndarray) -> None:
    for start in range(first, stop, _BLOCK):
        for feature in features:
            missing, other = False, False
            for row in range(start, min(start + _BLOCK, stop)):
                x = cell(cells, row, feature)
                missing |= np.isnan(x)
                other |= abs(x * (1 - x)) > 0
            found[0, feature] += missing
            found[1, feature] += other


class _Adding(NamedTuple):
    y: np.ndarray  # empty if the outcomes are not known
    weight: np.ndarray  # empty if each row weighs 1
    centre: np.ndarray  # per node; empty for classes
    sums: np.ndarray


class _Shape(NamedTuple):
    splits: Splits
    missing: np.ndarray
    first_child: np.ndarray
    n_children: np.ndarray
    share: np.ndarray


@inlined
def _add(adding: _Adding, node: int, row: int, part: float) -> None:
    sums, weight = adding.sums, adding.weight[row] if len(adding.weight) else 1.0
    sums[node, _ROWS] += part
    sums[node, _WEIGHT] += part * weight
    sums[node, _SQUARED_WEIGHT] += part * weight * weight
    if len(adding.y) and len(adding.centre):
        deviation = adding.y[row] - adding.centre[node]
        sums[node, _SUMS] += part * weight * deviation
        sums[node, _SUMS + 1] += part * weight * deviation * deviation
    elif len(adding.y):
        sums[node, _SUMS + 1 + int64(adding.y[row])] += part * weight


@kernel
def _add_whole_rows(adding: _Adding, missing: np.ndarray, reached: np.ndarray) -> None:
    for row in range(len(reached)):
        if missing[reached[row]] != BLEND:
            _add(adding, reached[row], row, 1.0)


@kernel
def _add_blended_rows(
    adding: _Adding, tree: _Shape, cells: Cells, reached: np.ndarray, waiting_node: np.ndarray, waiting_part: np.ndarray
) -> None:
    for row in range(len(reached)):
        waiting_node[0], waiting_part[0] = reached[row], 1.0
        waiting = int64(tree.missing[reached[row]] == BLEND)
        while waiting:
            waiting -= 1
            node, part = waiting_node[waiting], waiting_part[waiting]
            branch = choose_branch(tree.splits, tree.missing, node, cells, row)[0]
            while branch >= 0:
                node = tree.first_child[node] + branch
                branch = choose_branch(tree.splits, tree.missing, node, cells, row)[0]
            if branch == STOP:
                _add(adding, node, row, part)
                continue
            for child in range(tree.first_child[node], tree.first_child[node] + tree.n_children[node]):
                if tree.share[child] > 0:
                    waiting_node[waiting], waiting_part[waiting] = child, part * tree.share[child]
                    waiting += 1
