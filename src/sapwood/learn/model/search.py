"""The steps of a model tree at one node.

Both criteria scan a sorted column from each end, noting the squared error of the rows passed so far: about
their mean for M5, and about their linear fit for the other. The cuts are then scored from the two lists.
"""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import boolean, inlined, int64, kernel, pasted, subroutine, uint64
from sapwood.learn.engine.driver import CHOOSE, DIVIDE, LEAF, NEXT, OPEN, PARTITION, SEARCH, Job, advance, carries_on
from sapwood.learn.engine.log import Log, close_split, log_split
from sapwood.learn.engine.stack import BLOCK, Stack, give_key, partition
from sapwood.learn.model.design import Design, term_value
from sapwood.learn.model.least_squares import add_row, measure_terms, start_factor
from sapwood.learn.scan import weight_at
from sapwood.learn.sorting import position_of, rank_of
from sapwood.learn.thresholds import midpoint
from sapwood.tree.ties import TIE
from sapwood.tree.tree import STOP

SETTLED = 0.05  # M5 does not split a node whose deviation is under this share of the root's
EXACT = 1e-5  # an equation whose error is under this share of the root's deviation is exact
OUTER_PART = 5  # M5 never cuts off the outer fifths
RIVALRY = 1e-6  # in M5, a later column must win by this share of the largest score that the root could have
SLIGHT = 1e-6  # weights that differ by less are equal
ROWS_PER_COEFFICIENT = 2  # on each side of a linear split; with fewer, any rows would fit well
SEARCH_RIDGE = 1e-12  # too little to move a cut, and enough to keep a side with a constant column solvable
CHANCE_MARGIN = 2.0  # besides its columns, a search has the luck of about e^2 independent cuts


class ModelRules(NamedTuple):
    """The table and the parameters, which never change."""

    design: Design
    variance: float  # of the whole table's target
    max_depth: int
    min_split: float
    linear: bool  # otherwise M5
    regressors: np.ndarray  # the terms of the linear criterion's fits
    beyond_chance: bool  # whether a linear split must gain more than noise would


SUMMARY = np.dtype(
    [
        ("n_columns", np.int64),  # of the linear fits, with the intercept
        ("chosen", np.int64),  # a feature
        *((name, np.float64) for name in ("weight", "error", "least_side", "tolerance")),
    ]
)
CANDIDATE = np.dtype([("score", np.float64), ("cut", np.int64)])  # the cut is 0 if there is none


class OpenNode(NamedTuple):
    """What the threads that search one node share."""

    y: np.ndarray  # per position
    weight: np.ndarray  # per position
    table: np.ndarray  # linear only, per position: 1, the standardised regressors, and the target less its mean
    terms: np.ndarray  # buffers for making it
    moments: np.ndarray
    fit: np.ndarray  # the factor of all its rows, and a row's buffer
    summary: np.ndarray  # one SUMMARY
    candidates: np.ndarray  # CANDIDATE, per feature


class Scratch(NamedTuple):
    """One thread's buffers. The first three are per cut."""

    left_weight: np.ndarray
    left: np.ndarray  # the error of the rows before it, and then its score
    right: np.ndarray
    fit: np.ndarray


def model_job(rules: ModelRules) -> Job:
    (n_rows, n_features), width = rules.design.X.shape, len(rules.regressors) + 2

    def allocate() -> tuple[OpenNode, Scratch]:
        node = OpenNode(
            np.empty(n_rows),
            np.empty(n_rows),
            np.empty((n_rows * rules.linear, width)),
            np.empty_like(rules.regressors),
            np.empty((2, width)),
            np.empty((width + 1, width)),
            np.empty(1, SUMMARY),
            np.empty(n_features, CANDIDATE),
        )
        return node, Scratch(np.empty(n_rows), np.empty(n_rows), np.empty(n_rows), np.empty((width + 1, width)))

    row_effort = n_features * (4 * width if rules.linear else 1)
    return Job(_take_steps, rules, allocate, n_rows, row_effort, np.zeros(1, BLOCK))


@kernel
def _take_steps(
    rules: ModelRules,
    stack: Stack,
    log: Log,
    node: OpenNode,
    scratch: Scratch,
    spill: np.ndarray,
    step: int,
    first: int,
    stop: int,
) -> int:
    """See `Job.run`."""
    stack.state[0].n_columns = len(stack.entries)
    while True:
        if step == OPEN:
            step = SEARCH if _open(rules, stack, node) else LEAF
        elif step == SEARCH:
            _search(rules, stack, node, scratch, first, min(stop, len(stack.entries)))
            step = CHOOSE
        elif step == CHOOSE:
            step = DIVIDE if _choose(rules, node) else LEAF
        elif step == DIVIDE:
            _divide(rules, stack, log, node)
            step = NEXT
        elif step == PARTITION:
            partition(stack, spill, first, stop)
            step = NEXT
        else:
            step = advance(stack, log, rules.design.weight, spill, step)
        if not carries_on(stack, step):
            return step


@pasted
def _open(rules: ModelRules, stack: Stack, node: OpenNode) -> bool:
    """Add up the current node. Is it worth searching?"""
    block, summary = stack.current[0], node.summary[0]
    rows = stack.rows[block.start : block.start + block.size]
    anchor, weight, offset, error = rules.design.y[rows[0]], 0.0, 0.0, 0.0
    for i in range(len(rows)):
        node.y[i], node.weight[i] = rules.design.y[rows[i]], weight_at(rules.design.weight, uint64(rows[i]))
        weight, offset = weight + node.weight[i], offset + node.weight[i] * (node.y[i] - anchor)
    mean = anchor + offset / weight
    for i in range(len(rows)):
        error += node.weight[i] * np.square(node.y[i] - mean)
    summary.weight, summary.error = weight, error
    searchable = error > 0 and weight > rules.min_split - SLIGHT and block.depth < rules.max_depth
    if searchable and rules.linear:
        _open_linear(rules, node, rows, mean)
        searchable = summary.error > EXACT**2 * rules.variance * weight
    elif searchable:
        summary.least_side = max(np.floor(weight / OUTER_PART + SLIGHT), 1.0) + 1
        summary.tolerance = RIVALRY * _fifth_root(rules.variance)
        searchable = error >= SETTLED**2 * rules.variance * weight
    return searchable and weight >= 2 * (summary.least_side - SLIGHT)


@subroutine
def _open_linear(rules: ModelRules, node: OpenNode, rows: np.ndarray, target_mean: float) -> None:
    """Make the node's table, and take the error of its own fit as the error to lower."""
    summary, terms, mean, deviation = node.summary[0], node.terms, node.moments[0], node.moments[1]
    for j in range(len(terms)):
        terms[j] = rules.regressors[j]
    n_columns = summary.n_columns = 1 + measure_terms(rules.design, rows, terms, mean, deviation)
    start_factor(node.fit, n_columns, np.float64(SEARCH_RIDGE))
    for i in range(len(rows)):
        node.table[i, 0], node.table[i, n_columns] = 1.0, node.y[i] - target_mean
        for j in range(n_columns - 1):
            node.table[i, j + 1] = (term_value(rules.design, rows[i], terms[j]) - mean[j]) / deviation[j]
        summary.error = _add_to_fit(node.fit, n_columns, node.table[i], node.weight[i])
    summary.least_side, summary.tolerance = (ROWS_PER_COEFFICIENT * n_columns, TIE * summary.error / summary.weight)


@subroutine
def _add_to_fit(fit: np.ndarray, n_columns: int, values: np.ndarray, weight: float) -> float:
    """Add a row, and return the squared error of all so far."""
    row = fit[len(fit) - 1]
    for j in range(n_columns + 1):
        row[j] = values[j]
    add_row(fit, n_columns, row, weight)
    return fit[n_columns, n_columns]


@pasted
def _search(rules: ModelRules, stack: Stack, node: OpenNode, scratch: Scratch, first: int, stop: int) -> None:
    block, summary = stack.current[0], node.summary[0]
    for feature in range(first, stop):
        best, entries = (node.candidates[feature], stack.entries[feature, block.start : block.start + block.size])
        best.score, best.cut = -np.inf, 0
        if rank_of(entries[0]) == rank_of(entries[block.size - 1]):
            continue
        lowest, beyond = _allowed_cuts(entries, node.weight, summary.least_side - SLIGHT)
        if lowest == beyond:
            continue
        if rules.linear:
            _score_by_fits(node, scratch, entries, lowest, beyond)
        else:
            _score_by_spread(node, scratch, entries, lowest, beyond)
        # To M5, each step of a category is a column of its own.
        ranked = rules.design.level_start[feature + 1] > rules.design.level_start[feature]
        margin = summary.tolerance * (1.0 if rules.linear or ranked else TIE / RIVALRY)
        floor, scores = -np.inf, scratch.left
        for i in range(uint64(lowest), uint64(beyond)):
            if (scores[i] > floor) & (rank_of(entries[i]) != rank_of(entries[i + uint64(1)])):
                best.score, best.cut, floor = scores[i], int64(i) + 1, scores[i] + margin


@inlined
def _allowed_cuts(entries: np.ndarray, weight: np.ndarray, least: float) -> tuple[int, int]:
    """The range from the first to the last cut that parts two values and has more than ``least`` on each
    side.

    Cut ``i`` comes after entry ``i``.
    """
    lowest, beyond = 0, len(entries) - 1
    side = weight[position_of(entries[0])]
    while lowest < beyond and (side <= least or rank_of(entries[lowest]) == rank_of(entries[lowest + 1])):
        lowest += 1
        side += weight[position_of(entries[lowest])]
    side = weight[position_of(entries[beyond])]
    while lowest < beyond and (side <= least or rank_of(entries[beyond - 1]) == rank_of(entries[beyond])):
        beyond -= 1
        side += weight[position_of(entries[beyond])]
    return lowest, beyond


@inlined
def _score_by_spread(node: OpenNode, scratch: Scratch, entries: np.ndarray, lowest: int, beyond: int) -> None:
    """M5's score: how far a cut lowers the fifth root of the variance, on average over the rows.

    That root magnifies rounding, so each side is measured from one of its own targets: equal ones give
    exactly 0.
    """
    summary, left, right, left_weight = node.summary[0], scratch.left, scratch.right, scratch.left_weight
    for backwards in range(2):
        i, step, errors = (len(entries) - 1, -1, right) if backwards else (0, 1, left)
        anchor, weight, total, squares = node.y[position_of(entries[i])], 0.0, 0.0, 0.0
        for _ in range(len(entries) - 1 - lowest if backwards else beyond):
            position = position_of(entries[uint64(i)])
            w, y = node.weight[position], node.y[position] - anchor
            weight, total, squares = weight + w, total + w * y, squares + w * y * y
            errors[uint64(i - backwards)] = squares - total * total / weight
            if not backwards:
                left_weight[uint64(i)] = weight
            i += step
    weight, whole = summary.weight, _fifth_root(summary.error / summary.weight)
    for cut in range(uint64(lowest), uint64(beyond)):
        on_left, on_right = left_weight[cut], weight - left_weight[cut]
        after = on_left * _fifth_root(left[cut] / on_left) + on_right * _fifth_root(right[cut] / on_right)
        left[cut] = whole - after / weight


@inlined
def _fifth_root(x: float) -> float:
    """Unlike ``x ** 0.2`` this vectorises. A float's bits are nearly its logarithm, which gives the inverse
    root to 4%, and each of Newton's steps doubles the digits."""
    x = max(x, 0.0)
    exponent = np.uint32(np.float64(x).view(np.uint64) >> uint64(32))
    inverse = uint64(uint64(0x4CB8A8C0 - exponent // np.uint32(5)) << uint64(32)).view(np.float64)
    for _ in range(4):
        square = inverse * inverse
        inverse *= 1.2 - 0.2 * (x * inverse) * (square * square)
    square = inverse * inverse
    return x * (square * square)


@inlined
def _score_by_fits(node: OpenNode, scratch: Scratch, entries: np.ndarray, lowest: int, beyond: int) -> None:
    """How far a cut lowers the mean squared error, when each side has a least-squares fit of its own."""
    summary, n_columns = node.summary[0], node.summary[0].n_columns
    start_factor(scratch.fit, n_columns, np.float64(SEARCH_RIDGE))
    for i in range(beyond):
        position = position_of(entries[i])
        scratch.left[i] = _add_to_fit(scratch.fit, n_columns, node.table[position], node.weight[position])
    start_factor(scratch.fit, n_columns, np.float64(SEARCH_RIDGE))
    for i in range(len(entries) - 2, lowest - 1, -1):
        position = position_of(entries[i + 1])
        right = _add_to_fit(scratch.fit, n_columns, node.table[position], node.weight[position])
        scratch.left[i] = (summary.error - scratch.left[i] - right) / summary.weight


@inlined
def _chance_gain(summary: Any, score: float, n_features: int) -> float:
    """What the best cut would gain on noise: a bound on the largest of several chi-squared variables (Laurent
    and Massart 2000), in units of the variance that the cut leaves."""
    luck, terms = np.log(n_features) + CHANCE_MARGIN, summary.n_columns
    variance = max(summary.error - score * summary.weight, 0.0) / max(summary.weight - 2 * terms, 1.0)
    return (terms + 2 * np.sqrt(terms * luck) + 2 * luck) * variance / summary.weight


@inlined
def _choose(rules: ModelRules, node: OpenNode) -> bool:
    """Note the first feature of the best score. Is its cut worth making?"""
    summary, best = node.summary[0], -np.inf
    for feature in range(len(node.candidates)):
        if node.candidates[feature].score > best + summary.tolerance:
            summary.chosen, best = feature, node.candidates[feature].score
    return best > (_chance_gain(summary, best, len(node.candidates)) if rules.beyond_chance else -np.inf)


@inlined
def _divide(rules: ModelRules, stack: Stack, log: Log, node: OpenNode) -> None:
    """A category is cut just above a rank: of the steps that part the rows alike, that is the lowest."""
    block, feature, design = stack.current[0], node.summary[0].chosen, rules.design
    entries, cut = stack.entries[feature, block.start : block.start + block.size], node.candidates[feature].cut
    rows, keys = stack.rows[block.start :], stack.keys[block.start :]
    give_key(keys, entries[:cut], int64(0))
    give_key(keys, entries[cut:], int64(1))
    below, above = (
        design.X[rows[position_of(entries[cut - 1])], feature],
        design.X[rows[position_of(entries[cut])], feature],
    )
    ranked = design.level_start[feature + 1] > design.level_start[feature]
    log_split(log, feature, below + 0.5 if ranked else midpoint(below, above), above, boolean(False))
    close_split(stack, log, int64(2), int64(STOP), boolean(False), boolean(False))
