"""From the shape of a tree and the rows in its nodes to a finished `Tree`."""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel, uint64
from sapwood.data.examples import Examples
from sapwood.learn.criteria import CRITERIA, pure, purity, term
from sapwood.learn.scan import UNWEIGHTED, weight_at
from sapwood.tree.tables import Splits
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree, split_weights


class Shape(NamedTuple):
    """A tree's questions, breadth first; the fields are those of `Tree`."""

    n_children: np.ndarray
    splits: Splits
    missing: np.ndarray
    missing_seen: np.ndarray


class Tally(NamedTuple):
    """Each node's training rows."""

    rows: np.ndarray
    weight: np.ndarray
    sums: np.ndarray  # (nodes, classes) weights, or (nodes, 1) means
    error: np.ndarray  # regression only: the total squared error or half Poisson deviance about the mean


def tally(
    n_children: np.ndarray,
    reached: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray | None,
    n_classes: int,
    criterion: str,
    copies: np.ndarray | None = None,
) -> Tally:
    """Count rows, each of which ends at the node ``reached``, into that node and all above it."""
    n_nodes, n_children = len(n_children), np.array(n_children, np.int32)  # each type of array would be compiled for
    reached, y = (
        np.require(reached, np.int64, ["C", "W"]),
        np.require(y, np.int32 if n_classes else np.float64, ["C", "W"]),
    )
    weight = UNWEIGHTED if weight is None else np.require(weight, np.float64, ["C", "W"])
    copies = UNWEIGHTED if copies is None else copies.astype(np.float64)
    counted = Tally(
        np.zeros(n_nodes), np.zeros(n_nodes), np.zeros((n_nodes, n_classes or 1)), np.zeros(0 if n_classes else n_nodes)
    )
    if n_classes:
        _count_classes(n_children, reached, y, weight, copies, counted)
    else:
        _count_numbers(n_children, reached, y, weight, copies, criterion == "poisson", counted)
    return counted


@kernel
def _count_classes(
    n_children: np.ndarray, reached: np.ndarray, y: np.ndarray, weight: np.ndarray, copies: np.ndarray, nodes: Tally
) -> None:
    for row in range(len(y)):
        nodes.rows[reached[row]] += weight_at(copies, uint64(row))
        nodes.sums[reached[row], y[row]] += weight_at(weight, uint64(row))
    child = len(n_children)
    for node in range(len(n_children) - 1, -1, -1):
        for _ in range(n_children[node]):
            child -= 1
            nodes.rows[node] += nodes.rows[child]
            for k in range(nodes.sums.shape[1]):
                nodes.sums[node, k] += nodes.sums[child, k]
        for k in range(nodes.sums.shape[1]):
            nodes.weight[node] += nodes.sums[node, k]


@kernel
def _count_numbers(
    n_children: np.ndarray,
    reached: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    copies: np.ndarray,
    poisson: bool,
    nodes: Tally,
) -> None:
    for row in range(len(y)):
        nodes.rows[reached[row]] += weight_at(copies, uint64(row))
        _join(nodes, reached[row], weight_at(weight, uint64(row)), y[row], np.float64(0), poisson)
    child = len(n_children)
    for node in range(len(n_children) - 1, -1, -1):
        for _ in range(n_children[node]):
            child -= 1
            nodes.rows[node] += nodes.rows[child]
            _join(nodes, node, nodes.weight[child], nodes.sums[child, 0], nodes.error[child], poisson)


@inlined
def _join(nodes: Tally, node: int, weight: float, mean: float, error: float, poisson: bool) -> None:
    """Add a group of rows to a node, by Chan's update. Equal targets give exactly their own value and no error."""
    if weight == 0:
        return
    had, before = nodes.weight[node], nodes.sums[node, 0]
    after = before + (mean - before) * (weight / (had + weight))
    if not poisson:
        error += np.square(mean - before) * (had * (weight / (had + weight)))
    elif after > 0:
        error += had * before * np.log(before / after) if before > 0 else 0.0
        error += weight * mean * np.log(mean / after) if mean > 0 else 0.0
    nodes.weight[node], nodes.sums[node, 0] = had + weight, after
    nodes.error[node] += max(error, 0.0)


def tally_rows(shape: Shape, reached: np.ndarray, examples: Examples, rows: np.ndarray | None, criterion: str) -> Tally:
    """`tally`, for some ``rows`` of the examples (None for all)."""
    y, weight, copies = examples.targets_of(rows)
    return tally(shape.n_children, reached, y, weight, examples.n_classes, criterion, copies)


def is_heavier(second: Any, first: Any) -> Any:
    """Of two branches of equal weight, the first counts as the heavier."""
    return second > first * (1 + TIE)


def with_heavier_branch(shape: Shape, counted: Tally, class_weight: np.ndarray | None) -> Shape:
    """In a tree of two-way splits, send missing values to the heavier child wherever training saw none.

    Class weights count, and costs do not.
    """
    weight = counted.weight if class_weight is None else counted.sums @ class_weight
    missing, inner = shape.missing.astype(np.int32), np.flatnonzero(shape.n_children)
    missing[inner] = np.where(shape.missing_seen[inner], missing[inner], is_heavier(weight[2::2], weight[1::2]))
    return shape._replace(missing=missing)


def assemble(examples: Examples, shape: Shape, counted: Tally, criterion: str) -> Tree:
    """The tree with these questions and rows. An empty branch answers as its parent does.

    Of ``examples`` only the schema, the class weights and the costs are read.
    """
    counts, class_weight, costs = None, examples.class_weight, examples.costs
    if examples.n_classes:
        counts = counted.sums
        value = shares = class_shares(counts, class_weight)
        if costs is not None:
            shares = class_shares(counts, split_weights(examples.n_classes, class_weight, costs))
        impurity = class_impurity(shares, criterion)
    else:
        value = counted.sums
        impurity = counted.error / np.where(counted.weight > 0, counted.weight, 1)
    if not counted.weight.all():
        parent = np.append(0, np.repeat(np.arange(len(value)), shape.n_children))
        empty = np.flatnonzero(counted.weight == 0)
        impurity[empty] = 0
        while (counted.weight[parent[empty]] == 0).any():
            parent[empty] = np.where(counted.weight[parent[empty]] == 0, parent[parent[empty]], parent[empty])
        value[empty] = value[parent[empty]]
    return Tree(
        examples.schema, criterion, *shape, counted.rows, counted.weight, value, impurity, counts, costs, class_weight
    )


def class_shares(counts: np.ndarray, factors: np.ndarray | None) -> np.ndarray:
    """Each row of counts, times a factor per class, as shares of its total."""
    weighted = counts
    if factors is not None:  # a node of weightless classes alone still has shares
        weighted = (
            counts * factors if factors.all() else np.where((counts @ factors > 0)[:, None], counts * factors, counts)
        )
    total = weighted @ np.ones(counts.shape[1])
    return weighted / np.maximum(total, np.finfo(float).tiny)[:, None]


def class_impurity(shares: np.ndarray, criterion: str) -> np.ndarray:
    """The impurity of each row of class shares."""
    impurity = np.empty(len(shares))
    _measure_shares(CRITERIA[criterion], shares, impurity)
    return impurity


@kernel
def _measure_shares(criterion: int, shares: np.ndarray, impurity: np.ndarray) -> None:
    for node in range(len(shares)):
        terms = 0.0
        for k in range(shares.shape[1]):
            terms += term(criterion, shares[node, k])
        impurity[node] = max(pure(criterion, 1.0) - purity(criterion, terms, 1.0), 0.0)
