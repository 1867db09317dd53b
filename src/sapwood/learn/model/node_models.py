"""Fitting and simplifying each node's linear model, as M5' does (Wang and Witten 1997)."""

from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel, subroutine, uint64
from sapwood._threads import checkpoint, parallel_map
from sapwood.learn.model.design import Design, term_value
from sapwood.learn.model.least_squares import add_row, drop_column, measure_terms, solve, start_factor
from sapwood.learn.scan import weight_at
from sapwood.tree.tables import starts

ROWS, WEIGHT, MEAN, ERROR = range(4)  # a node's stats

RIDGE = 1e-8  # on columns of deviation 1
TOO_STRONG = 1.5  # a standardised coefficient above this is taken as a sign of collinearity
EQUALLY_STRONG = 1e-6  # the ridge shares a coefficient equally among collinear columns, to about this precision
NO_ERROR = 1e-16  # less than this share of the target's sum of squares is the ridge's doing, or rounding
MALLOWS = 2.0  # what a term must save, in units of the residual variance
EFFORT_PER_TASK = 20_000_000  # rows times terms squared: about a fiftieth of a second


class Models(NamedTuple):
    """Each node's equation, in the design's units. A term that was dropped has the coefficient 0."""

    intercept: np.ndarray  # per node
    error: np.ndarray  # per node: the sum of squared errors on its rows
    start: np.ndarray  # per node and one more
    term: np.ndarray
    coefficient: np.ndarray


class _Nodes(NamedTuple):
    """A grown tree in preorder, in which each subtree's nodes and rows are contiguous."""

    stats: np.ndarray  # per node
    first: np.ndarray  # per node: its place in preorder
    size: np.ndarray  # per node: the nodes in its subtree
    tested: np.ndarray  # per place: the term that the node cuts; -1 at a leaf
    row_start: np.ndarray  # per place
    rows: np.ndarray
    offered_from: np.ndarray  # per term: the weight from which a node may use it even if no cut does


class _Scratch(NamedTuple):
    factor: np.ndarray
    trial: np.ndarray  # the factor without one more column
    vectors: np.ndarray  # each column's mean, deviation and trial coefficient, and a row's buffer
    wanted: np.ndarray  # bool, per term


def fit_models(
    design: Design,
    n_children: np.ndarray,
    stats: np.ndarray,
    tested: np.ndarray,
    reached: np.ndarray,
    offered_from: np.ndarray | None,
    threads: int,
) -> Models:
    """Fit every node on the terms that are ``tested`` at it or below it, given the leaf that each row
    ``reached``.

    M5 has no others. With ``offered_from``, a node may also use each term from that weight, and a strong term
    is dropped only if that pays.
    """
    n_nodes, n_terms, m5 = len(n_children), len(design.term_feature), offered_from is None
    first, size = np.zeros((2, n_nodes), np.int64)
    _number_in_preorder(n_children, first, size)
    in_preorder, leaf = np.empty(n_nodes, np.int64), first[reached]
    in_preorder[first] = tested
    rows = np.sort(leaf << 32 | np.arange(len(leaf))).astype(np.uint32)
    offered_from = np.full(n_terms, np.inf) if offered_from is None else offered_from
    nodes = _Nodes(stats, first, size, in_preorder, starts(np.bincount(leaf)), rows, offered_from)
    offered = np.sort(offered_from).searchsorted(stats[:, WEIGHT], "right")
    most = np.minimum(np.minimum(size // 2, len(np.unique(tested)) - 1) + offered, n_terms)
    start = starts(most)
    models = Models(np.empty(n_nodes), np.empty(n_nodes), start, np.zeros(start[-1], np.int64), np.zeros(start[-1]))
    effort = np.cumsum((stats[:, ROWS] + most) * (most + 4) ** 2) // EFFORT_PER_TASK
    bounds = [0, *(np.flatnonzero(np.diff(effort)) + 1).tolist(), n_nodes]

    def fit(task: int) -> None:
        checkpoint()
        width = most[bounds[task] : bounds[task + 1]].max() + 1
        factor, trial = np.empty((2, width, width))
        scratch = _Scratch(factor, trial, np.empty((4, width)), np.zeros(n_terms, np.bool_))
        _fit_nodes(design, nodes, m5, scratch, bounds[task], bounds[task + 1], models)

    parallel_map(fit, range(len(bounds) - 1), threads)
    return models


@kernel
def _number_in_preorder(n_children: np.ndarray, first: np.ndarray, size: np.ndarray) -> None:
    child = len(n_children)
    for node in range(len(n_children) - 1, -1, -1):
        child -= n_children[node]
        size[node] = 1 + (size[child] + size[child + 1] if n_children[node] else 0)
    for node in range(len(n_children)):
        if n_children[node]:
            first[child], first[child + 1] = first[node] + 1, first[node] + 1 + size[child]
            child += 2


@kernel
def _fit_nodes(
    design: Design, nodes: _Nodes, m5: bool, scratch: _Scratch, first: int, stop: int, models: Models
) -> None:
    mean, deviation, row = scratch.vectors[0], scratch.vectors[1], scratch.vectors[3]
    for node in range(first, stop):
        stats, place, end = nodes.stats[node], nodes.first[node], nodes.first[node] + nodes.size[node]
        models.intercept[node], models.error[node] = stats[MEAN], stats[ERROR]
        terms = models.term[models.start[node] : models.start[node + 1]]
        if not len(terms) or stats[ERROR] == 0:
            continue
        rows = nodes.rows[nodes.row_start[place] : nodes.row_start[end]]
        terms = terms[: _list_terms(nodes, nodes.tested[place:end], stats[WEIGHT], scratch.wanted, terms)]
        n_columns = measure_terms(design, rows, terms, mean, deviation)
        start_factor(scratch.factor, n_columns, np.float64(RIDGE))
        for own in rows:
            for j in range(n_columns):
                row[j] = (term_value(design, own, terms[j]) - mean[j]) / deviation[j]
            row[n_columns] = design.y[own] - stats[MEAN]
            add_row(scratch.factor, n_columns, row, weight_at(design.weight, uint64(own)))
        coefficients = models.coefficient[models.start[node] : models.start[node] + n_columns]
        models.error[node] = _simplify(scratch, stats, m5, coefficients)
        for j in range(n_columns):
            coefficients[j] /= deviation[j]
            models.intercept[node] -= coefficients[j] * mean[j]


@inlined
def _list_terms(nodes: _Nodes, tested: np.ndarray, weight: float, wanted: np.ndarray, terms: np.ndarray) -> int:
    for term in tested:
        if term >= 0:
            wanted[term] = True
    n_terms = 0
    for term in range(len(wanted)):
        if wanted[term] or nodes.offered_from[term] <= weight:
            terms[n_terms], wanted[term] = term, False
            n_terms += 1
    return n_terms


@inlined
def _simplify(scratch: _Scratch, stats: np.ndarray, m5: bool, coefficients: np.ndarray) -> float:
    """Drop the terms that are too strong, and then the weakest for as long as they do not pay their price.
    Fills in the standardised coefficients, and returns their squared error."""
    factor, trial, tried, n_columns = scratch.factor, scratch.trial, scratch.vectors[2], len(coefficients)
    limit = TOO_STRONG * np.sqrt(stats[ERROR] / max(stats[WEIGHT] - 1, 1.0))
    error = max(solve(factor, n_columns, np.float64(RIDGE), coefficients), NO_ERROR * stats[ERROR])
    full_error, freedom, guarding = error, stats[WEIGHT] - n_columns - 1, True
    price = MALLOWS if m5 else max(np.log(stats[WEIGHT]), MALLOWS)  # Schwarz's price keeps noise out
    while True:
        column = _extreme(factor, coefficients, guarding)
        if column < 0:
            return error
        if guarding and abs(coefficients[column]) <= limit:
            guarding = False
            continue
        for i in range(n_columns + 1):
            for j in range(i, n_columns + 1):
                trial[i, j] = factor[i, j]
        drop_column(trial, n_columns, column, scratch.vectors[3])
        worse = max(solve(trial, n_columns, np.float64(RIDGE), tried), NO_ERROR * stats[ERROR])
        if guarding and m5:
            full_error, freedom = worse, freedom + 1
        elif (worse - error) / full_error * freedom >= price:
            if not guarding:
                return error
            guarding = False
            continue
        factor, trial, error = trial, factor, worse
        for j in range(n_columns):
            coefficients[j] = tried[j]


@subroutine
def _extreme(factor: np.ndarray, coefficients: np.ndarray, strongest: bool) -> int:
    """The first of the strongest columns that are left, or of the weakest; -1 if none is left."""
    column, bar = -1, -1.0 if strongest else np.inf
    for j in range(len(coefficients)):
        strength = abs(coefficients[j])
        if factor[j, j] > 0 and (strength > bar if strongest else strength < bar):
            column, bar = j, strength * (1 + EQUALLY_STRONG if strongest else 1 - EQUALLY_STRONG)
    return column
