"""A node's best split: first as far as its histogram shows it, and then with what `inside` has found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.criteria import (
    NEGLIGIBLE,
    POISSON,
    ROWS,
    SQUARED_ERROR,
    SUMS,
    WEIGHT,
    Scoring,
    add,
    class_impurity_of,
    clear,
    purity_of,
    score_of,
    tie_tolerance,
)
from sapwood.learn.distributed.ceilings import class_ceiling, number_ceiling
from sapwood.learn.distributed.grid import Grid, code_of, sole_values
from sapwood.learn.distributed.histograms import SQUARES, Histogram, Pass, stats_of
from sapwood.learn.distributed.rules import APART, Counted, Division, Lane, Rules
from sapwood.learn.distributed.top import Node, Question
from sapwood.learn.thresholds import midpoint
from sapwood.tree.tables import Split
from sapwood.tree.tree import STOP

OFF_CENTRE = 100  # variances; a centre whose squared distance from the mean is more costs too many digits


class Cut(NamedTuple):
    """A candidate on an ordered feature. Of equal ones, the first in the order of these fields wins."""

    feature: int
    bucket: int  # which holds the value below it
    below: float  # that value; infinite if the cut comes after the whole bucket
    lane: int
    above: float  # the value above it; NaN if the cut comes after the whole bucket
    score: float
    left: np.ndarray


class Findings(NamedTuple):
    """What is known of some buckets of a node."""

    buckets: np.ndarray
    lowest: np.ndarray  # value
    highest: np.ndarray
    cuts: list[Cut]


@dataclass(frozen=True, eq=False)
class Draft:
    """A node whose histogram has been searched. Buckets are numbered from the node's first."""

    node: Node  # with the range of codes that its rows really have
    scoring: Scoring
    total: np.ndarray
    missing: np.ndarray  # (features, stats)
    lanes: list[Lane]
    divisions: list[Division]  # the categories' best
    floor: float  # a cut that scores less cannot win
    known: Findings  # the best cut between buckets, and the value of those beside it that hold only one
    beside: list[int]  # the bucket below that cut and, unless only missing values are left, the one above
    # The buckets to look inside:
    opened: np.ndarray
    features: np.ndarray
    sizes: np.ndarray  # in rows
    before: np.ndarray  # the stats of the feature's earlier buckets


def draft(node: Node, slot: int, plan: Pass, histogram: Histogram, grid: Grid, rules: Rules) -> Draft | Node | None:
    """None if the node is a leaf; another `Node` if it must be counted again, as that one."""
    places = plan.places[:, slot]
    offset = int(places["start"][0])
    buckets = histogram.buckets[offset : places["missing"][-1] + 1]
    stats, edges = stats_of(buckets, rules), np.append(0, places["missing"] + 1 - offset)
    total, scoring = stats[: edges[1]].sum(axis=0), rules.scoring(node, 0.0)
    purity = purity_of(scoring, total)
    if rules.header.n_classes:
        if rules.is_pure(total):
            return None
        impurity, squares = class_impurity_of(scoring, total, purity), np.empty(0)
    else:
        lowest, highest = histogram.lowest[slot], histogram.highest[slot]
        if lowest == highest:
            return None
        impurity, squares = histogram.purest[slot] - purity, buckets[:, SQUARES].copy()
        mean = np.clip(node.centre + total[SUMS] / total[WEIGHT], lowest, highest)
        if scoring.criterion != POISSON and purity > OFF_CENTRE * impurity and mean != node.centre:
            return replace(node, centre=mean)
    scoring = scoring._replace(
        tolerance=tie_tolerance(scoring, total, purity, impurity, rules.weighted),
        min_weight=rules.least_weight(node, total),
    )
    counted = Counted(node, scoring, stats, edges, stats[edges[1:] - 1], total, impurity)
    search = _Search(counted, squares, places["shift"].astype(np.int64), rules)
    return search.draft(rules.divisions(counted), grid)


class _Search:
    """The scans of one node's ordered features."""

    def __init__(self, counted: Counted, squares: np.ndarray, shifts: np.ndarray, rules: Rules) -> None:
        self.node, self.scoring, self.stats, self.edges, self.missing, self.total, _ = counted
        scoring, stats, edges, total = self.scoring, self.stats, self.edges, self.total
        self.shifts, self.lanes = shifts, rules.lanes(counted)
        self.before, self.ceilings = np.empty_like(stats), np.full(len(stats), -np.inf)
        self.scores = np.full((len(self.lanes), len(stats)), -np.inf)
        buffers = np.empty((2, len(total))), self.before, self.ceilings
        for lane, scores in zip(self.lanes, self.scores, strict=True):
            _scan(scoring, rules.directions, lane, stats, squares, edges, *buffers, scores)
        occupied = stats[:, ROWS] > 0
        occupied[edges[1:] - 1] = False
        self.occupied = np.flatnonzero(occupied)

    def draft(self, divisions: list[Division], grid: Grid) -> Draft:
        best = max([self.scores.max(), *(division.score for division in divisions)])
        floor = max(best - self.scoring.tolerance, np.finfo(float).min)
        cuts, beside = self._first_cut(floor)
        hopeful = ~(self.ceilings < floor - self.scoring.tolerance) & (self.ceilings != -np.inf)
        hopeful[beside] = True
        buckets = np.flatnonzero(hopeful)
        features, first, last = self._codes(buckets)
        values = sole_values(grid, features, first, last)
        several = np.isnan(values)
        known = Findings(buckets[~several], values[~several], values[~several], cuts)
        opened = buckets[several]
        return Draft(
            self._narrowed(),
            self.scoring,
            self.total,
            self.missing,
            self.lanes,
            divisions,
            floor,
            known,
            beside,
            opened,
            features[several],
            self.stats[opened, ROWS],
            self.before[opened],
        )

    def _first_cut(self, floor: float) -> tuple[list[Cut], list[int]]:
        """The first cut between buckets that reaches ``floor``, if any does, and the buckets beside it."""
        reaching = self.scores >= floor
        if not reaching.any():
            return [], []
        bucket = int(reaching.any(axis=0).argmax())
        lane, feature = int(reaching[:, bucket].argmax()), int(self.edges.searchsorted(bucket, "right")) - 1
        left = self.lanes[lane].seed[feature] + self.before[bucket] + self.stats[bucket]
        beside = self.occupied[self.occupied.searchsorted(bucket) :][:2]
        cut = Cut(feature, bucket, np.inf, lane, np.nan, self.scores[lane, bucket], left)
        return [cut], beside[beside < self.edges[feature + 1]].tolist()

    def _codes(self, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each bucket's feature, and the first and the last code that the node's rows can have in it."""
        features = self.edges.searchsorted(buckets, "right") - 1
        shifts, first, last = self.shifts[features], self.node.first[features], self.node.last[features]
        start = (buckets - self.edges[features] + (first >> shifts)) << shifts
        return features, np.maximum(start, first), np.minimum(start + (1 << shifts) - 1, last)

    def _narrowed(self) -> Node:
        bounds = self.occupied.searchsorted(self.edges)
        known = bounds[1:] > bounds[:-1]
        first, last = self.node.first.copy(), self.node.first.copy()
        first[known] = self._codes(self.occupied[bounds[:-1][known]])[1]
        last[known] = self._codes(self.occupied[bounds[1:][known] - 1])[2]
        return replace(self.node, first=first, last=last)


@kernel
def _scan(
    scoring: Scoring,
    directions: np.ndarray,
    lane: Lane,
    stats: np.ndarray,
    squares: np.ndarray,
    edges: np.ndarray,
    scratch: np.ndarray,
    before: np.ndarray,
    ceilings: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Score the cut after each bucket, and raise its ceiling to the most that a cut inside it could score."""
    n_sums, earlier, left = scoring.n_sums, scratch[0], scratch[1]
    for feature in range(len(directions)):
        if not lane.scanned[feature]:
            continue
        directed = with_direction(scoring, directions[feature])
        total, bonus = lane.total[feature], lane.bonus[feature]
        clear(earlier, n_sums)
        clear(left, n_sums)
        add(left, lane.seed[feature], n_sums, 1.0)
        for bucket in range(edges[feature], edges[feature + 1] - 1):
            own = stats[bucket]
            if own[ROWS] == 0:
                continue
            clear(before[bucket], n_sums)
            add(before[bucket], earlier, n_sums, 1.0)
            if own[ROWS] > 1 and min(left[ROWS] + own[ROWS], total[ROWS] - left[ROWS]) > scoring.min_rows:
                if len(squares):
                    ceiling = number_ceiling(scoring, left, own, squares[bucket], total)
                else:
                    ceiling = class_ceiling(scoring, left, own, total)
                ceilings[bucket] = max(ceilings[bucket], ceiling + bonus)
            add(earlier, own, n_sums, 1.0)
            add(left, own, n_sums, 1.0)
            scores[bucket] = score_of(directed, left, total) + bonus


@inlined
def with_direction(scoring: Scoring, direction: int) -> Scoring:
    return Scoring(
        scoring.criterion,
        scoring.n_sums,
        scoring.min_rows,
        scoring.tolerance,
        direction,
        scoring.lower,
        scoring.upper,
        scoring.min_weight,
    )


def decide(drafted: Draft, found: Sequence[Findings], grid: Grid, rules: Rules) -> list[Node]:
    """The node with its question, and then its children; nothing if it stays a leaf."""
    node, scoring, total = drafted.node, drafted.scoring, drafted.total
    best = _best_division(drafted, [drafted.known, *found])
    gain = -np.inf if best is None else best.score - purity_of(scoring, total)
    if best is None or gain + scoring.tolerance < rules.least_gain(node, total):
        return []
    feature, seen = best.split.feature, bool(drafted.missing[best.split.feature, ROWS])
    question = Question(
        best.split, best.missing_branch if seen else STOP, seen, len(best.sides), gain, scoring.tolerance
    )
    children = [_child(node, branch, best, total, grid) for branch in range(len(best.sides))]
    means = node.centre + best.sides[:, -1] / np.maximum(best.sides[:, WEIGHT], NEGLIGIBLE * total[WEIGHT])
    if scoring.criterion == SQUARED_ERROR:
        children = [replace(child, centre=mean) for child, mean in zip(children, means, strict=True)]
    if direction := rules.directions[feature]:
        low, high = (0, 1) if direction > 0 else (1, 0)
        children[low] = replace(children[low], upper=means.mean())
        children[high] = replace(children[high], lower=means.mean())
    return [replace(node, question=question), *children]


def _best_division(drafted: Draft, findings: Sequence[Findings]) -> Division | None:
    cuts = [cut for found in findings for cut in found.cuts]
    scores = [cut.score for cut in cuts] + [division.score for division in drafted.divisions]
    floor = max(scores, default=0.0) - drafted.scoring.tolerance
    finalists = [division for division in drafted.divisions if division.score >= floor]
    if cuts := [cut for cut in cuts if cut.score >= floor]:
        cut = min(cuts, key=lambda cut: cut[:4])
        lane, missing = drafted.lanes[cut.lane], drafted.missing[cut.feature]
        apart = [missing] if lane.missing_branch == APART and missing[ROWS] else []
        sides = np.array([cut.left, lane.total[cut.feature] - cut.left, *apart])
        split = Split(cut.feature, _threshold(cut, drafted.beside, findings))
        finalists.append(Division(cut.score, split, lane.missing_branch, sides))
    return min(finalists, key=lambda division: division.split.feature, default=None)


def _threshold(cut: Cut, beside: list[int], findings: Iterable[Findings]) -> float:
    if not np.isnan(cut.above):
        return midpoint(cut.below, cut.above)
    if len(beside) == 1:
        return np.inf
    buckets, lowest, highest = (np.concatenate(parts) for parts in list(zip(*findings, strict=True))[:3])
    return midpoint(highest[buckets == beside[0]][0], lowest[buckets == beside[1]][0])


def _child(node: Node, branch: int, division: Division, total: np.ndarray, grid: Grid) -> Node:
    split, side, first, last = division.split, division.sides[branch], node.first.copy(), node.last.copy()
    if not np.isnan(split.threshold) and branch != APART:
        code = code_of(grid, split.feature, split.threshold)
        (first if branch else last)[split.feature] = np.clip(code, first[split.feature], last[split.feature])
    share = node.share * max(side[WEIGHT] / total[WEIGHT], NEGLIGIBLE)
    return replace(node, path=(*node.path, branch), rows=int(side[ROWS]), first=first, last=last, share=share)
