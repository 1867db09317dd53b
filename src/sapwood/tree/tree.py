"""The `Tree`: immutable flat arrays, one entry a node."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from sapwood.tree.schema import Schema
from sapwood.tree.tables import Equations, Splits, starts
from sapwood.tree.target import decide
from sapwood.tree.ties import TIE

# Where a missing value goes, besides a branch number.
STOP = -1  # nowhere: the node itself answers
BLEND = -2  # down every branch, each counting by its share of the children's weight

# Who chose a node's split.
LEARNER = 0
FORCED = 1  # named in `first_splits`
PERSON = 2  # in the editor

MOST_IDLE_LEVELS = 50  # a column with more texts than this may well name people

# The shares at which `Tree.quantiles` are taken. They are part of the file format.
QUANTILE_LEVELS = (0.0, 0.005, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.995, 1.0)
MEDIAN_AND_RANGE = [QUANTILE_LEVELS.index(level) for level in (0.0, 0.5, 1.0)]  # all that a small node has

# The fields with an entry for each node. One that is listed here and in `saved.records.NodeRecord` is saved, loaded
# and carried through every change of shape.
PER_NODE = {
    "n_children": np.int32,
    "missing": np.int32,
    "missing_seen": np.bool_,
    "rows": np.float64,
    "weight": np.float64,
    "value": np.float64,
    "impurity": np.float64,
    "counts": np.float64,
    "risk": np.float64,
    "alpha": np.float64,
    "mean": np.float64,
    "effective_rows": np.float64,
    "quantiles": np.float64,
    "error_quantiles": np.float64,
    "chosen_by": np.int8,
    "statistic": np.float64,
    "degrees_of_freedom": np.float64,
    "log_p": np.float64,
}

# Those of them that describe a node's split, each with its entry at a leaf.
AT_LEAF = {
    "n_children": 0,
    "missing": STOP,
    "missing_seen": False,
    "alpha": 0.0,
    "chosen_by": LEARNER,
    "statistic": np.nan,
    "degrees_of_freedom": np.nan,
    "log_p": np.nan,
}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A fitted decision tree.

    Nodes are numbered breadth first from the root, 0. Siblings are therefore adjacent, a child comes after
    its parent, and ``n_children`` alone fixes the shape. Branch ``b`` of a node leads to ``first_child + b``.

    A row is routed by the node's primary split; if that has no answer for it, by the first surrogate that
    has; and failing those by ``missing``. Missing values have a branch of their own where ``missing`` names one
    that the split gives to no value.
    """

    schema: Schema
    criterion: str  # what `impurity` measures: "gini", "entropy" (in bits), "squared_error", ...
    n_children: np.ndarray
    splits: Splits
    missing: np.ndarray  # a branch, STOP or BLEND; STOP at a leaf
    missing_seen: np.ndarray  # whether training rows at the node lacked the primary split's feature
    rows: np.ndarray  # training rows: fractional after a blend, and 0 in an empty branch
    weight: np.ndarray  # their summed sample weight
    value: np.ndarray  # (nodes, classes) probabilities, or (nodes, 1) predicted numbers
    impurity: np.ndarray  # per unit of weight, as the learner measured it
    counts: np.ndarray | None = None  # (nodes, classes) sample weight, untouched by class weights and costs
    costs: np.ndarray | None = None  # (actual, predicted)
    class_weight: np.ndarray | None = None  # per class; `value` includes it
    equations: Equations | None = None  # if given, these predict instead of `value`
    risk: np.ndarray | None = None  # what the node costs as a leaf, per unit of the root's weight
    alpha: np.ndarray | None = None  # the complexity price from which it is a leaf; never above its parent's
    note: str | None = None  # "too_small" if pruning was asked for and there were too few rows
    mean: np.ndarray | None = None  # the training rows' mean, where `value` is another number
    effective_rows: np.ndarray | None = None  # Kish's effective sample size, if the weights are not counts
    shrinkage: float = 0.0  # the pull, in rows, by which each `value` was drawn toward its parent's
    bounds: tuple[float, float] | None = None  # what `equations` give is clipped to these
    capped: tuple[float, float] | None = None  # wild training targets count as these in `value`, but not in `mean`
    quantiles: np.ndarray | None = None  # (nodes, QUANTILE_LEVELS) of the training targets; NaN where unknown
    error_quantiles: np.ndarray | None = None  # likewise, of the errors of `equations`, each over its `error_scale`
    error_scale: tuple[tuple[float, float], ...] = ()  # the relative size of those errors at some predictions
    optimism: float | None = None  # in rows: how far held-out rows showed the leaves' spread to be too narrow
    fences: tuple[float, float] | None = None  # wild training targets count as these in intervals
    rows_per_draw: float | None = None  # above 1 if training rows were copies of each other, as in a stacked table
    chosen_by: np.ndarray | None = None  # LEARNER, FORCED or PERSON; None if the learner chose every split
    statistic: np.ndarray | None = None  # of the test that chose the split; NaN where none did
    degrees_of_freedom: np.ndarray | None = None  # (nodes, 1) of a chi-squared test, or (nodes, 2) of an F test
    log_p: np.ndarray | None = None  # the natural logarithm of the test's adjusted p
    monotone: dict[str, str] = field(default_factory=dict)  # by column: "up" or "down", of the event or the number
    round_to: dict[str, float] = field(default_factory=dict)  # by column: only multiples were tried as cuts
    float32: bool = False  # the cuts are those of a learner that rounds every value to float32 first

    def __post_init__(self) -> None:
        for name, dtype in PER_NODE.items():
            if (array := getattr(self, name)) is not None:
                array = np.ascontiguousarray(array, dtype)
                array.setflags(write=False)
                self.__dict__[name] = array
        for array in (*self.splits, *(self.equations or ())):
            array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tree, tuple(getattr(self, own.name) for own in fields(self))

    def __repr__(self) -> str:
        return f"Tree({self.n_nodes} nodes, {self.n_leaves} leaves, depth {self.max_depth})"

    @property
    def n_nodes(self) -> int:
        return len(self.n_children)

    @property
    def n_leaves(self) -> int:
        return self.n_nodes - int(np.count_nonzero(self.n_children))

    @property
    def max_depth(self) -> int:
        return int(self.depth[-1])

    @cached_property
    def first_child(self) -> np.ndarray:
        return starts(self.n_children)[:-1] + 1

    @cached_property
    def parent(self) -> np.ndarray:
        """-1 at the root."""
        return np.append(-1, np.repeat(np.arange(self.n_nodes), self.n_children))

    @cached_property
    def depth(self) -> np.ndarray:
        level_starts = [0, 1]
        while level_starts[-1] < self.n_nodes:
            level_starts.append(self.first_child[level_starts[-1]])
        return np.repeat(np.arange(len(level_starts) - 1), np.diff(level_starts))

    @cached_property
    def feature(self) -> np.ndarray:
        """The primary split's feature; -1 at a leaf."""
        return self._of_primary(self.splits.feature, -1)

    @cached_property
    def threshold(self) -> np.ndarray:
        """The primary split's threshold, the first if it has several; NaN at a leaf and for a category."""
        return self._of_primary(self.splits.threshold, np.nan)

    def _of_primary(self, per_split: np.ndarray, at_leaf: float) -> np.ndarray:
        return np.where(self.n_children > 0, np.append(per_split, at_leaf)[self.splits.start[:-1]], at_leaf)

    @cached_property
    def share(self) -> np.ndarray:
        """Each node's share of the weight of itself and its siblings: what it counts for in a blend."""
        family = np.bincount(self.parent + 1, self.weight)[self.parent + 1]
        return np.divide(self.weight, family, out=np.zeros(self.n_nodes), where=family > 0)

    @cached_property
    def by_learner(self) -> np.ndarray:
        """False at each node whose split was forced, or made by a person."""
        return np.ones(self.n_nodes, bool) if self.chosen_by is None else self.chosen_by == LEARNER

    @cached_property
    def blends(self) -> bool:
        return bool((self.missing == BLEND).any())

    @cached_property
    def decision(self) -> np.ndarray:
        """The position of the class that each node predicts."""
        return decide(self.value, self.costs)

    @cached_property
    def label(self) -> np.ndarray:
        """The class that each node predicts, or its number."""
        return self.schema.target.predictions(self.value, self.costs)

    @cached_property
    def private_features(self) -> frozenset[int]:
        """The columns of many texts that the tree never reads. Their levels must not leave the process."""
        used = {*self.splits.feature.tolist(), *(self.equations.feature.tolist() if self.equations else ())}
        return frozenset(
            feature
            for feature, column in enumerate(self.schema.columns)
            if feature not in used and len(column.levels) > MOST_IDLE_LEVELS and isinstance(column.levels[0], str)
        )

    @cached_property
    def observed(self) -> np.ndarray:
        """The training rows' own class rates or mean, shaped as `value`, from which shrinkage, class weights and
        constraints can move the prediction. An empty branch has its `value`."""
        if self.counts is None:
            return self.value if self.mean is None else self.mean[:, None]
        total = self.counts.sum(axis=1, keepdims=True)
        return np.divide(self.counts, total, out=self.value.copy(), where=total > 0)

    @property
    def sample_size(self) -> np.ndarray:
        """How many independent rows each node's figures rest on."""
        return self.weight if self.effective_rows is None else self.effective_rows

    def children(self, node: int) -> range:
        first = self.first_child.item(node)
        return range(first, first + self.n_children.item(node))

    def collapsed(self, inner: np.ndarray) -> "Tree":
        """The subtree in which only the nodes marked ``inner`` are split. Their parents must be marked too."""
        nodes = np.flatnonzero(np.append(True, inner[self.parent[1:]]))
        inner = inner[nodes] & (self.n_children[nodes] > 0)
        kept = {name: array[nodes] for name in PER_NODE if (array := getattr(self, name)) is not None}
        for name in kept.keys() & AT_LEAF.keys():
            kept[name][~inner] = AT_LEAF[name]
        equations = self.equations.select(nodes) if self.equations else None
        return replace(self, splits=self.splits.select(nodes, inner), equations=equations, **kept)

    def with_figures(self, **figures: Any) -> "Tree":
        """A quicker `replace`, for fields that no cached property reads: float64 risks, alphas and quantiles, say."""
        for name in figures.keys() & PER_NODE.keys():
            figures[name].setflags(write=False)
        tree = object.__new__(Tree)
        tree.__dict__.update(vars(self), **figures)
        return tree

    def pruned(self, alpha: float) -> "Tree":
        """The smallest subtree that minimises risk plus ``alpha`` for each leaf."""
        if self.alpha is None:
            raise ValueError("this tree was not made for cost-complexity pruning")
        return self.collapsed(self.alpha > alpha * (1 + TIE))

    def split_weight(self) -> np.ndarray:
        """What each node's rows weigh when impurity is measured."""
        if self.counts is None:
            return self.weight
        return self.counts @ split_weights(self.counts.shape[1], self.class_weight, self.costs)

    def importances(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove; all 0 if they remove none."""
        total = self.impurity * self.split_weight()
        gain = total - np.bincount(self.parent[1:], total[1:], self.n_nodes)
        useful = (self.n_children > 0) & (gain > TIE * total)
        earned = np.bincount(self.feature[useful], gain[useful], len(self.schema.columns))
        return earned / (earned.sum() or 1.0)


def split_weights(n_classes: int, class_weight: np.ndarray | None, costs: np.ndarray | None) -> np.ndarray:
    """What a row of each class weighs when impurity is measured.

    Costs enter as Breiman's altered priors: a class weighs what mistaking it costs.
    """
    weights = np.ones(n_classes) if class_weight is None else class_weight
    return weights if costs is None or n_classes == 1 else weights * costs.sum(axis=1) / (n_classes - 1)
