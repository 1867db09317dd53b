"""CART (Breiman et al. 1984): of all two-way splits, take the one that removes the most impurity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from sapwood._jit import inlined, int64, uint64
from sapwood.data.examples import Examples
from sapwood.learn.criteria import CRITERIA, ROWS, WEIGHT, Scoring
from sapwood.learn.engine.coding import GOLDEN, mix
from sapwood.learn.engine.log import Grown
from sapwood.learn.engine.stack import Stack
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.absolute_error import with_medians
from sapwood.learn.greedy.monotonic import clip_to_constraints
from sapwood.learn.greedy.node import (
    BEST_SIDE,
    BY_SURROGATES,
    CART,
    FEATURE,
    FORCED_SPLIT,
    Node,
    Rules,
    Sample,
    Settings,
    best_candidate,
    limit,
    plain_scoring,
)
from sapwood.learn.levels import FREE_LEVELS, MANY_LEVELS
from sapwood.learn.scan import weight_at
from sapwood.learn.tally import Shape, Tally, assemble, tally_rows, with_heavier_branch
from sapwood.learn.thresholds import count_steps, multiple
from sapwood.tree.schema import Schema
from sapwood.tree.ties import TIE
from sapwood.tree.tree import FORCED, LEARNER, MOST_IDLE_LEVELS, Tree


@dataclass(frozen=True, eq=False)
class CartSettings(Settings):
    """The names mean what the estimators' parameters do. Sizes are in rows, and features are positions."""

    criterion: str = "gini"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    surrogates: bool = False
    monotonic: np.ndarray | None = None  # int64, per feature: -1, 0 or 1
    level_penalty: bool = False
    held_out: bool = False  # held-out rows will choose the size. The level penalty is then on every category
    min_weight_fraction_leaf: float = 0.0
    max_features: int | None = None  # drawn at each node, from the columns in which its rows differ
    seed: int = 0
    first_splits: Sequence[tuple[int, float | None]] = ()  # level by level: a feature, and its cut if that is given
    bounds: tuple[float, float] = (-np.inf, np.inf)  # monotonic bounds, if this is a subtree of a larger tree

    score_name: ClassVar[str] = "impurity removed"

    def charged(self, schema: Schema) -> np.ndarray:
        """Which features pay for their levels."""
        return (schema.n_levels > (FREE_LEVELS if self.held_out else MANY_LEVELS)) & bool(self.level_penalty)

    def rules(self, table: Table, examples: Examples, total_weight: float) -> Rules:
        schema = examples.schema
        features = np.zeros(len(schema.columns), FEATURE)
        features["charged"] = self.charged(schema)
        if self.monotonic is not None:
            features["direction"] = self.monotonic
        if self.surrogates:  # a surrogate could break a constraint, or carry people's names into the model
            private = [len(own.levels) > MOST_IDLE_LEVELS and isinstance(own.levels[0], str) for own in schema.columns]
            features["may_imitate"] = (features["direction"] == 0) & ~np.array(private)
        return Rules(
            CART,
            CRITERIA[self.criterion],
            BY_SURROGATES if self.surrogates else BEST_SIDE,
            features,
            limit(self.max_depth),
            limit(max(self.min_samples_split, 2 * self.min_samples_leaf)),
            limit(self.min_samples_leaf),
            float(self.min_weight_fraction_leaf * total_weight * (1 - TIE)),
            float(self.min_impurity_decrease * total_weight),
            limit(self.max_features),
            np.array([(own, _cut_in_table(table, own, cut)) for own, cut in self.first_splits], FORCED_SPLIT),
        )

    def start(self, root: np.void) -> int | None:
        root["lower"], root["upper"], root["seed"] = *self.bounds, self.seed % 2**64
        return self.max_leaf_nodes

    def finish(self, grown: Grown, examples: Examples, rows: np.ndarray | None) -> Tree:
        counted = tally_rows(grown.shape, grown.reached, examples, rows, self.criterion)
        tree = self._unconstrained(examples, grown.shape, counted)
        if self.criterion == "absolute_error":
            tree = with_medians(tree, grown.reached, *examples.targets_of(rows)[:2])
        if grown.forced.any():
            tree = replace(tree, chosen_by=np.where(grown.forced, FORCED, LEARNER))
        return self._constrained(tree)

    def tree(self, examples: Examples, shape: Shape, counted: Tally) -> Tree:
        return self._constrained(self._unconstrained(examples, shape, counted))

    def _unconstrained(self, examples: Examples, shape: Shape, counted: Tally) -> Tree:
        return assemble(examples, with_heavier_branch(shape, counted, examples.class_weight), counted, self.criterion)

    def _constrained(self, tree: Tree) -> Tree:
        return tree if self.monotonic is None else clip_to_constraints(tree, self.monotonic)


def _cut_in_table(table: Table, feature: int, cut: float | None) -> float:
    if cut is None or feature not in table.round_to:
        return np.nan if cut is None else cut
    count = count_steps(np.array([float(cut)]), step := table.round_to[feature])
    if multiple(count, step)[0] != cut:
        name = table.examples.schema.names[feature]
        raise ValueError(f"first_splits cuts {name!r} at {cut:g}, but round_to allows only multiples of {step:g}")
    return float(count[0])


@inlined
def is_worth_searching(rules: Rules, block: Any, node: Node, mixed: bool) -> bool:
    """Also takes up what the node inherits from its parent."""
    summary, total = node.summary[0], node.total
    if block.direction:
        if (block.low == 0) == (block.direction > 0):
            block.upper = block.middle
        else:
            block.lower = block.middle
    if block.n_forced < len(rules.forced):
        return total[WEIGHT] > 0
    if not mixed or total[ROWS] < rules.min_rows_split or total[WEIGHT] < 2 * rules.min_weight:
        return False
    return summary.impurity + summary.tolerance >= rules.min_gain


@inlined
def keep_allowed(rules: Rules, block: Any, candidates: np.ndarray) -> int:
    """Move to the front the candidates that may be searched, and count them.

    That is the forced feature, if there is one. Otherwise ``max_features`` are drawn by Knuth's selection sampling. The
    draws depend on the seed and the node's path alone, so not on the order in which nodes are grown.
    """
    forced = rules.forced[block.n_forced].feature if block.n_forced < len(rules.forced) else -1
    n_left = n_kept = 0
    for k in range(len(candidates)):
        n_left += not rules.features[candidates[k].feature].barred
    if forced < 0 and n_left == len(candidates) <= rules.max_features:
        return n_left
    for k in range(len(candidates)):
        feature = candidates[k].feature
        keep = feature == forced
        if forced < 0 and not rules.features[feature].barred:
            uniform = (mix(mix(_node_seed(block) + uint64(feature))) >> uint64(11)) / 2.0**53
            keep, n_left = uniform * n_left < rules.max_features - n_kept, n_left - 1
        if keep:
            candidates[n_kept] = candidates[k]
            n_kept += 1
    return n_kept


@inlined
def _node_seed(block: Any) -> np.uint64:
    return mix(mix(block.seed + GOLDEN) + uint64(block.low))


@inlined
def forced_cut(rules: Rules, block: Any) -> float:
    """The cut that this node must make; NaN if there is none."""
    return rules.forced[block.n_forced].cut if block.n_forced < len(rules.forced) else np.nan


@inlined
def scoring_at(rules: Rules, block: Any, summary: Any, feature: int) -> Scoring:
    """A cut that was given is made whatever the limits on leaves are."""
    if not np.isnan(forced_cut(rules, block)):
        return plain_scoring(rules, summary)
    direction = int64(rules.features[feature].direction)
    lower, upper = block.lower - summary.centre, block.upper - summary.centre
    min_weight = rules.min_weight if rules.learner == CART and rules.min_weight > 0 else -np.inf
    return Scoring(
        rules.criterion, summary.n_sums, rules.min_rows, summary.tolerance, direction, lower, upper, min_weight
    )


@inlined
def choose(rules: Rules, block: Any, candidates: np.ndarray, tolerance: float) -> int:
    """The first candidate of highest gain, or -1. A gain of 0 will do, since XOR begins so."""
    best = best_candidate(candidates, tolerance)
    if best < 0 or block.n_forced < len(rules.forced):
        return best
    return best if candidates[best].gain + tolerance >= rules.min_gain else -1


@inlined
def hand_down(sample: Sample, rules: Rules, stack: Stack, summary: Any, feature: int) -> None:
    """Note in a split node's block what its children inherit.

    Below a split on a constrained feature, no mean may cross the midpoint of the two children's.
    """
    block = stack.current[0]
    block.n_forced, block.seed, block.direction = (
        block.n_forced + 1,
        _node_seed(block),
        rules.features[feature].direction,
    )
    if block.direction:
        first = second = first_weight = second_weight = 0.0
        for i in range(block.start, block.start + block.size):
            row, is_second = uint64(stack.rows[i]), stack.keys[i] == 1
            y = sample.labels[row] if sample.n_classes else sample.targets[row] - summary.centre
            weight = weight_at(sample.weight, row)
            first, first_weight = first + weight * y * (not is_second), first_weight + weight * (not is_second)
            second, second_weight = second + weight * y * is_second, second_weight + weight * is_second
        block.middle = summary.centre + (first / first_weight + second / second_weight) / 2
