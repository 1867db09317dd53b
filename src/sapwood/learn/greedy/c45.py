"""C4.5, release 8 (Quinlan 1993, 1996), with the tolerances of Weka's J48: of the columns with at least average gain,
take the one of highest gain ratio. A row that lacks the tested value goes down every branch, in parts.

Gains and split information are kept in bits times the node's weight.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sapwood._jit import inlined
from sapwood._threads import parallel_map
from sapwood.data.examples import Examples
from sapwood.learn.criteria import ENTROPY, SUMS, WEIGHT, x_log_x
from sapwood.learn.engine.driver import SHARED_EFFORT
from sapwood.learn.engine.log import Grown
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.empty_branches import with_empty_branches
from sapwood.learn.greedy.error_pruning import SMALL, simplify, tally_of
from sapwood.learn.greedy.histogram import NodeColumn, differ, size_at
from sapwood.learn.greedy.node import (
    BELOW_AVERAGE,
    C45,
    COSTLY_CUT,
    ELIGIBLE,
    EVERY_BRANCH,
    FEATURE,
    NO_GAIN,
    NO_SPLIT,
    NOT_AVERAGED,
    SMALL_BRANCHES,
    Node,
    Rules,
    Settings,
    limit,
)
from sapwood.learn.levels import MANY_LEVELS
from sapwood.learn.scan import Instances
from sapwood.learn.tally import Tally, assemble, tally
from sapwood.learn.weights import as_counts, total_count
from sapwood.tree.tree import Tree

NEARLY_AVERAGE = 1e-3  # a gain this far under the average still reaches it
SIDE_SHARE = 0.1  # each side of a cut needs this share of the weight per class...
SIDE_CAP = 25.0  # ...but never more than this, unless the least leaf is larger
LEVELS_PER_ROW = 0.3  # a column with so many has a gain too easy to count in the average
ON_THE_MIDPOINT = 1e-6  # a value this share of the way up from a midpoint is the midpoint, but for rounding


@dataclass(frozen=True, eq=False)
class C45Settings(Settings):
    """The names mean what `C45Classifier`'s parameters do."""

    min_samples_leaf: float = 2
    max_depth: int | None = None
    prune: bool = True
    confidence: float = 0.25
    subtree_raising: bool = True
    level_penalty: bool = False

    score_name: ClassVar[str] = "gain ratio"
    criterion = "entropy"

    def weights(self, examples: Examples) -> np.ndarray:
        return as_counts(examples)[0]

    def rules(self, table: Table, examples: Examples, total_weight: float) -> Rules:
        n_levels = examples.schema.n_levels
        many = (n_levels > 0) & (n_levels > LEVELS_PER_ROW * total_count(examples) - SMALL)
        features = np.zeros(len(n_levels), FEATURE)
        features["averaged"] = many if many.all() else ~many
        features["charged"] = (n_levels > MANY_LEVELS) & bool(self.level_penalty)
        least, depth = float(self.min_samples_leaf), limit(self.max_depth)
        return Rules(C45, ENTROPY, EVERY_BRANCH, features, depth, min_weight=least, every_column=True)

    def thresholds(self, table: Table, feature: np.ndarray, threshold: np.ndarray, above: np.ndarray) -> np.ndarray:
        """C4.5's thresholds are values that the table has: the largest that is not above each midpoint."""
        lowered, cuts = threshold.copy(), np.flatnonzero(~np.isnan(threshold))

        def lower(column: int) -> None:
            own, values = cuts[feature[cuts] == column], table.values(column)
            slack = np.where(
                np.isfinite(above[own]), above[own] * ON_THE_MIDPOINT - threshold[own] * ON_THE_MIDPOINT, 0
            )
            last = np.minimum(values.searchsorted(threshold[own] + slack, "right"), values.searchsorted(above[own])) - 1
            lowered[own] = np.where(np.isfinite(values[last]), values[last] + 0.0, threshold[own])

        parallel_map(lower, np.unique(feature[cuts]).tolist(), table.threads if table.X.size >= SHARED_EFFORT else 1)
        return lowered

    def finish(self, grown: Grown, examples: Examples, rows: np.ndarray | None) -> Tree:
        """Collapse the splits that mend no errors, and prune."""
        weight, scale = as_counts(examples)
        if rows is not None:
            examples, weight = examples.take(rows), weight[rows] if len(weight) else weight
        counted = tally_of(grown.stats) if grown.stats.size else None
        counted = counted or tally(
            grown.shape.n_children, grown.reached, examples.y, weight, examples.n_classes, "entropy", examples.copies
        )
        shape, counted = with_empty_branches(grown.shape, counted, examples.schema.n_levels)
        confidence = self.confidence if self.prune else None
        shape, counted = simplify(shape, counted, examples, weight, confidence, self.subtree_raising)
        present = (counted.weight >= SMALL) | (shape.n_children > 0)  # a leaf with next to nothing is empty
        weights = counted.weight * present / scale, counted.sums * present[:, None] / scale
        return assemble(examples, shape, Tally(counted.rows * present, *weights, counted.error), "entropy")


@inlined
def may_be_split(rules: Rules, node: Node) -> bool:
    """A node needs the weight of two leaves, and more than one class. Also sets the node's tolerance."""
    summary, total, majority = node.summary[0], node.total, 0.0
    for k in range(SUMS, SUMS + summary.n_sums):
        majority = max(majority, total[k])
    summary.tolerance = SMALL * total[WEIGHT]
    return total[WEIGHT] >= max(2 * rules.min_weight - SMALL, majority + SMALL)


@inlined
def least_side(rules: Rules, n_classes: int, known_weight: float) -> float:
    """The weight that each side of a cut needs."""
    side = SIDE_SHARE * known_weight / n_classes
    return (rules.min_weight if side < rules.min_weight + SMALL else min(side, SIDE_CAP)) - SMALL


@inlined
def rate_levels(rules: Rules, levels: np.ndarray, known_weight: float, weight: float, candidate: Any) -> None:
    """A branch for each of the (levels, stats) is a valid test if two of them are heavy enough."""
    n_heavy, branch_terms = 0, 0.0
    for i in range(len(levels)):
        n_heavy += levels[i, WEIGHT] > rules.min_weight - SMALL
        branch_terms += x_log_x(levels[i, WEIGHT])
    _rate(candidate, branch_terms, known_weight, weight)
    candidate.verdict = NO_SPLIT if len(levels) < 2 else SMALL_BRANCHES if n_heavy < 2 else ELIGIBLE


@inlined
def rate_cut(
    column: NodeColumn, instances: Instances, first: int, stop: int, known_weight: float, weight: float, candidate: Any
) -> None:
    """The best of the cuts ``first:stop`` is a valid test if it gains more than it costs to say which one it is."""
    n_cuts, found = 0, candidate.verdict == ELIGIBLE
    for cut in range(first, stop):
        n_cuts += differ(column, cut, cut + 1)
    candidate.verdict, candidate.split_information = COSTLY_CUT if n_cuts else SMALL_BRANCHES, 0.0
    if not found:
        candidate.cut = 0
    elif candidate.gain - np.log2(n_cuts) >= SMALL * weight:
        weighted = len(column.buckets) + len(instances.weight) > 0
        below = np.float64(0 if weighted else candidate.cut)
        for item in range(candidate.cut if weighted else 0):
            below += size_at(column, instances, item)[1]
        _rate(candidate, x_log_x(below) + x_log_x(known_weight - below), known_weight, weight)
        candidate.verdict, candidate.gain = ELIGIBLE, candidate.gain - np.log2(n_cuts)


@inlined
def _rate(candidate: Any, branch_terms: float, known_weight: float, weight: float) -> None:
    """``branch_terms`` is the sum of ``w log w`` over the branches' known weights. In the split information, missing
    values count as one more branch."""
    information = x_log_x(weight) - branch_terms - x_log_x(weight - known_weight)
    candidate.split_information = information if information >= SMALL else 0.0
    if abs(candidate.gain) * (known_weight / weight) < SMALL:
        candidate.gain = 0.0


@inlined
def choose_by_ratio(rules: Rules, candidates: np.ndarray, weight: float) -> int:
    """The first candidate of highest gain ratio among those of at least average gain, or -1.

    A valid candidate that cannot be chosen is given the reason as its verdict.
    """
    total, n_averaged = 0.0, 0
    for k in range(len(candidates)):
        if candidates[k].verdict == ELIGIBLE and rules.features[candidates[k].feature].averaged:
            total, n_averaged = total + candidates[k].gain, n_averaged + 1
    chosen, best = -1, 0.0
    for k in range(len(candidates)):
        test = candidates[k]
        if test.verdict != ELIGIBLE:
            continue
        if n_averaged == 0:
            test.verdict = NOT_AVERAGED
        elif test.gain < total / n_averaged - NEARLY_AVERAGE * weight:
            test.verdict = BELOW_AVERAGE
        elif test.split_information == 0 or test.gain <= SMALL * test.split_information:
            test.verdict = NO_GAIN
        elif test.gain / test.split_information > best + SMALL:
            chosen, best = k, test.gain / test.split_information
    return chosen
