"""Finding each column's best split of a node."""

from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import inlined, int64, pasted, uint64
from sapwood.learn.buckets import Buckets, best_bucket_cut, best_subset
from sapwood.learn.criteria import (
    ABSOLUTE_ERROR,
    ENTROPY,
    GINI,
    ROWS,
    SUMS,
    WEIGHT,
    Scoring,
    clear,
    copy,
    gini_floor,
    purity_of,
    purity_of_branches,
    score_of,
    score_of_last,
    subtract,
)
from sapwood.learn.engine.stack import Stack
from sapwood.learn.engine.table import Columns
from sapwood.learn.greedy.absolute_error import try_medians
from sapwood.learn.greedy.c45 import least_side, rate_cut, rate_levels
from sapwood.learn.greedy.cart import forced_cut, scoring_at
from sapwood.learn.greedy.histogram import NodeColumn, read_column, size_at, value_at
from sapwood.learn.greedy.node import (
    BEST_SIDE,
    C45,
    CART,
    ELIGIBLE,
    LIKE_CHANCE,
    OWN_BRANCH,
    MedianBuffers,
    Node,
    Rules,
)
from sapwood.learn.greedy.sparse import fill_buckets, may_beat
from sapwood.learn.levels import beyond_chance, chance_gain
from sapwood.learn.scan import Instances, add_entries, best_cut


class Scratch(NamedTuple):
    """One thread's buffers."""

    missing: np.ndarray  # the stats of the rows that lack the column being searched
    known: np.ndarray  # and of the others
    left: np.ndarray
    scan: np.ndarray
    order: np.ndarray  # this and the next two are those of `Buckets`
    kept: np.ndarray
    axis: np.ndarray
    medians: MedianBuffers | None  # None spares the other criteria the compiling of this one's search


@pasted
def search_columns(
    columns: Columns, rules: Rules, stack: Stack, node: Node, scratch: Scratch, first: int, stop: int
) -> None:
    """Fill in the candidates ``first:stop``.

    Unless the rules want every column, one that cannot beat an earlier one is left without a split.
    """
    block, summary, total = stack.current[0], node.summary[0], node.total
    cut, floor = forced_cut(rules, block), -np.inf  # the floor is the gain to beat
    of_classes, screened_by, screen = (
        summary.n_sums > 1,
        GINI if rules.criterion == ENTROPY else rules.criterion,
        -np.inf,
    )
    totals = total[SUMS], total[SUMS + of_classes], total[WEIGHT]
    for k in range(first, min(stop, stack.state[0].n_columns)):
        if floor >= summary.impurity:
            return
        candidate = node.candidates[k]
        if candidate.first_cell < candidate.stop_cell:
            layout = columns.layout[candidate.feature]
            run = node.narrowed.by_position[candidate.first_cell : candidate.stop_cell]
            bar = -np.inf if rules.criterion == ABSOLUTE_ERROR else summary.purity + floor
            scoring = scoring_at(rules, block, summary, candidate.feature)
            if not (scoring.direction or may_beat(scoring, layout, run, node.instances, total, scratch, bar)):
                continue
            fill_buckets(layout, run, node.instances, total, summary.n_sums, node.histogram, candidate)
        elif candidate.stop_bucket - candidate.first_bucket == 2 and summary.n_sums <= 2:  # a flag is soon ruled out
            side = node.histogram.stats[uint64(candidate.first_bucket)]
            if score_of_last(screened_by, of_classes, side[SUMS + of_classes], side[WEIGHT], totals) < screen:
                continue
        column = read_column(columns, stack, node, candidate)
        scoring = scoring_at(rules, block, summary, column.feature)
        # The rows that a split is scored on, and what its score must reach to gain nothing.
        scored, baseline = total, summary.purity
        if column.n_known < column.n_items:
            _add_up_missing(column, node.instances, summary.n_sums, total, scratch)
            if rules.missing != BEST_SIDE:
                scored, baseline = scratch.known, purity_of(scoring, scratch.known)
            if rules.missing == OWN_BRANCH:
                baseline = summary.purity - purity_of(scoring, scratch.missing)
        place = -1 if np.isnan(cut) else _place_of(columns, stack, column, cut)
        if rules.criterion == ABSOLUTE_ERROR:
            try_medians(
                columns, stack, node, scoring, column, rules.missing == BEST_SIDE, place, scratch.medians, candidate
            )
            if rules.features[column.feature].charged and candidate.verdict == ELIGIBLE:
                charge = rules.rows_per_draw * chance_gain(scoring, total, summary.impurity, column.n_items)
                _charge(charge, summary.tolerance, candidate)
            continue
        if not columns.layout[column.feature].n_levels:
            _try_thresholds(rules, scoring, node, scratch, column, place, scored, baseline, floor, candidate)
        elif rules.learner == CART:
            _try_subsets(rules, scoring, node, scratch, column, scored, baseline, floor, candidate)
        else:
            _try_levels(rules, scoring, node, column, scored, baseline, candidate)
        if candidate.verdict == ELIGIBLE and not rules.every_column:
            floor = max(floor, candidate.gain + summary.tolerance)
            screen = gini_floor(totals, floor) if rules.criterion == ENTROPY else summary.purity + floor


@inlined
def _add_up_missing(column: NodeColumn, instances: Instances, n_sums: int, total: np.ndarray, scratch: Scratch) -> None:
    if len(column.buckets):
        copy(scratch.missing, column.buckets[column.n_known], n_sums)
    else:
        clear(scratch.missing, n_sums)
        add_entries(scratch.missing, n_sums, column.entries[column.n_known :], instances)
    copy(scratch.known, total, n_sums)
    subtract(scratch.known, scratch.missing, n_sums)


@inlined
def _place_of(columns: Columns, stack: Stack, column: NodeColumn, cut: float) -> int:
    """How many items are at or below a given cut."""
    place = 0
    while place < column.n_known and value_at(columns, stack, column, place) <= cut:
        place += 1
    return place


@pasted
def _try_thresholds(
    rules: Rules,
    scoring: Scoring,
    node: Node,
    scratch: Scratch,
    column: NodeColumn,
    given: int,
    total: np.ndarray,
    baseline: float,
    floor: float,
    candidate: Any,
) -> None:
    """The best cut of an ordered column, or if ``given`` is not -1 the cut after so many items.

    Missing values come last. Where they may join either side, the first scan sends them to the second, and its last cut
    parts them from all known values; a second scan starts with them on the first side.
    """
    has_missing, left, tolerance = column.n_known < column.n_items, scratch.left, scoring.tolerance
    either_side = has_missing and rules.missing == BEST_SIDE
    min_weight = least_side(rules, len(node.slots), total[WEIGHT]) if rules.learner == C45 else scoring.min_weight
    purity = baseline
    if rules.learner == C45:
        floor = tolerance
    elif has_missing and rules.missing == OWN_BRANCH:  # a cut must do better than asking whether the value is there
        purity = purity_of(scoring, total)
        candidate.verdict, candidate.gain, candidate.cut = ELIGIBLE, purity - baseline, column.n_known
        floor = max(floor, candidate.gain + tolerance)
    for missing_first in range(1 + either_side):
        if missing_first:
            copy(left, scratch.missing, scoring.n_sums)
        else:
            clear(left, scoring.n_sums)
        n_items = column.n_items if either_side and not missing_first else column.n_known
        first, stop = _allowed_cuts(column, node.instances, n_items, left, scoring.min_rows, min_weight)
        stop = min(stop, column.n_known)
        if given >= 0:
            first, stop = given - 1, given if given < column.n_known else 0
        rival = missing_first and candidate.verdict == ELIGIBLE  # then an equal score on a lower threshold wins
        bar = baseline + (candidate.gain - tolerance if rival else floor)
        if len(column.buckets):
            score, place = best_bucket_cut(scoring, column.buckets, first, stop, left, total, purity, bar)
        else:
            score, place = best_cut(
                scoring, column.entries, first, stop, node.instances, left, total, scratch.scan, bar
            )
        if place >= 0 and (not rival or place + 1 < candidate.cut or score - baseline > candidate.gain + tolerance):
            candidate.verdict, candidate.gain = ELIGIBLE, score - baseline
            candidate.cut, candidate.missing = place + 1, 1 - missing_first
        if rules.learner == C45:
            rate_cut(column, node.instances, first, stop, total[WEIGHT], node.total[WEIGHT], candidate)


@inlined
def _allowed_cuts(
    column: NodeColumn, instances: Instances, n_items: int, left: np.ndarray, min_rows: int, min_weight: float
) -> tuple[int, int]:
    """The range of the cuts of the first ``n_items`` that leave enough on each side. Cut ``c`` comes after item ``c``,
    and the first side starts with ``left``."""
    if min_weight <= 0 and (min_rows == 1 or len(column.buckets) + len(instances.copies) == 0):
        return min_rows - 1 - int64(left[ROWS]), n_items - min_rows
    first, n_rows, weight = -1, left[ROWS], left[WEIGHT]
    while first < n_items - 1 and (n_rows < min_rows or weight < min_weight):
        first += 1
        size = size_at(column, instances, first)
        n_rows, weight = n_rows + size[0], weight + size[1]
    stop, n_rows, weight = n_items, 0.0, 0.0
    while stop > 0 and (n_rows < min_rows or weight < min_weight):
        stop -= 1
        size = size_at(column, instances, stop)
        n_rows, weight = n_rows + size[0], weight + size[1]
    return first, stop


@pasted
def _try_subsets(
    rules: Rules,
    scoring: Scoring,
    node: Node,
    scratch: Scratch,
    column: NodeColumn,
    total: np.ndarray,
    baseline: float,
    floor: float,
    candidate: Any,
) -> None:
    """The best division of a category's levels in two. Missing values, if they count, are one more level."""
    n_buckets = column.n_items if rules.missing == BEST_SIDE else column.n_known
    side, charge = node.histogram.side[candidate.first_bucket :], 0.0
    if rules.features[column.feature].charged:
        charge = rules.rows_per_draw * chance_gain(scoring, total, node.summary[0].impurity, n_buckets)
    bar = baseline + charge + (max(floor, scoring.tolerance) if charge and not rules.every_column else floor)
    if n_buckets == 2:
        score, side[0], side[1] = score_of(scoring, column.buckets[0], total), 0, 1
    else:
        buckets = Buckets(column.buckets, scratch.order, side, scratch.kept, scratch.left, scratch.axis)
        score = best_subset(scoring, buckets, n_buckets, total, bar)
    if score > bar:
        candidate.gain, candidate.missing = score - baseline, side[n_buckets - 1] != side[0]
        _charge(charge, scoring.tolerance, candidate)


@inlined
def _charge(charge: float, tolerance: float, candidate: Any) -> None:
    candidate.gain -= charge
    candidate.verdict = LIKE_CHANCE if charge and candidate.gain <= tolerance else ELIGIBLE


@pasted
def _try_levels(
    rules: Rules, scoring: Scoring, node: Node, column: NodeColumn, known: np.ndarray, baseline: float, candidate: Any
) -> None:
    """A branch for each level of a category."""
    levels = column.buckets[: column.n_known]
    candidate.verdict, candidate.gain = ELIGIBLE, purity_of_branches(scoring, levels) - baseline
    if rules.learner == C45:
        rate_levels(rules, levels, known[WEIGHT], node.total[WEIGHT], candidate)
    if rules.features[column.feature].charged and candidate.verdict == ELIGIBLE:
        if rules.missing == OWN_BRANCH:
            levels, known = column.buckets, node.total
        n_rows = known[WEIGHT if rules.learner == C45 else ROWS]  # C4.5 reads weights as numbers of rows
        share = beyond_chance(levels, scoring.n_sums, known, n_rows / rules.rows_per_draw, np.float64(0))
        candidate.verdict, candidate.gain = ELIGIBLE if share > 0 else LIKE_CHANCE, candidate.gain * share
