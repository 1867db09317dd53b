"""What differs between learners: how a node may be split, and who finishes a small one."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.criteria import CRITERIA, ROWS, SUMS, Scoring
from sapwood.learn.distributed.blocks import Block
from sapwood.learn.distributed.top import Node
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.grow import grow_nodes
from sapwood.learn.greedy.id3 import ID3Settings
from sapwood.learn.tally import Shape, Tally
from sapwood.tree.tables import Split
from sapwood.tree.tree import Tree, split_weights

APART = 2  # the branch of missing values that join neither side of a cut


class Lane(NamedTuple):
    """One scan of a node's ordered features, with the missing values in one place. Arrays are per feature."""

    missing_branch: int
    scanned: np.ndarray  # bool
    seed: np.ndarray  # the stats that the first side starts with
    total: np.ndarray  # the stats of the two sides together
    bonus: np.ndarray  # the purity of the rows on neither side


class Division(NamedTuple):
    """A way to split a node."""

    score: float
    split: Split
    missing_branch: int
    sides: np.ndarray  # (branches, stats)


class Counted(NamedTuple):
    """A node's histogram, as stats."""

    node: Node
    scoring: Scoring
    stats: np.ndarray  # (buckets, stats)
    edges: np.ndarray  # where each feature's buckets start, and where the last one's end
    missing: np.ndarray  # (features, stats): each feature's last bucket
    total: np.ndarray
    impurity: float

    def occupied(self, feature: int) -> tuple[list[int], np.ndarray]:
        """A category's levels that have rows, and the stats of those and then of any missing values."""
        stats = self.stats[self.edges[feature] : self.edges[feature + 1]]
        present = stats[:, ROWS] > 0
        return (np.flatnonzero(present[:-1]) + self.node.first[feature]).tolist(), stats[present]


@dataclass(frozen=True, eq=False)
class Rules:
    """A subclass states over histograms the rules that its one-machine learner follows over sorted rows."""

    header: Examples
    settings: CartSettings | ID3Settings
    n_rows: int  # with their copies
    weights: np.ndarray  # the least and the greatest sample weight

    @property
    def criterion(self) -> str:
        return self.settings.criterion

    @cached_property
    def weight_scale(self) -> float | None:
        """The power of two that brings sample weights to about 1. None if they are equal, and so ignored."""
        return None if self.weights[0] == self.weights[1] else _scale_to_one(self.weights)

    @cached_property
    def class_factors(self) -> np.ndarray:
        """What a row of each class weighs in a split, besides its sample weight."""
        header = self.header
        factors = split_weights(header.n_classes or 1, header.class_weight, header.costs)
        return np.ones_like(factors) if factors.min() == factors.max() else factors * _scale_to_one(factors)

    @cached_property
    def weighted(self) -> bool:
        return self.weight_scale is not None or bool((self.class_factors != 1).any())

    @cached_property
    def directions(self) -> np.ndarray:
        monotonic = self.settings.monotonic
        return np.zeros(len(self.header.schema.columns), np.int64) if monotonic is None else monotonic

    @cached_property
    def charged(self) -> np.ndarray:
        return self.settings.charged(self.header.schema)

    def scaled_weights(self, block: Block, rows: np.ndarray) -> np.ndarray:
        """The sample weights of these rows; empty if each weighs 1."""
        if block.weight is None or self.weight_scale is None:
            return copies_of(block, rows)
        return block.weight.take(rows) * self.weight_scale

    def may_split(self, node: Node) -> bool:
        least = max(self.settings.min_samples_split, 2 * self.settings.min_samples_leaf)
        return node.rows >= least and self.depth_below(node) != 0 and self.settings.max_leaf_nodes != 1

    def is_pure(self, total: np.ndarray) -> bool:
        """Whether a node with these stats of classes has nothing left to part."""
        return bool(np.count_nonzero(total[SUMS:]) < 2)

    def scoring(self, node: Node, tolerance: float) -> Scoring:
        lower, upper = float(node.lower - node.centre), float(node.upper - node.centre)
        n_sums, min_rows = self.header.n_classes or 1, min(self.settings.min_samples_leaf, self.n_rows)
        return Scoring(CRITERIA[self.criterion], n_sums, int(min_rows), tolerance, 0, lower, upper)

    def lanes(self, counted: Counted) -> list[Lane]:
        """The scans for thresholds. Of two equal cuts at one place, that of the earlier lane wins."""
        raise NotImplementedError

    def divisions(self, counted: Counted) -> list[Division]:
        """The candidates that no lane finds. On one feature, they win a tie with those that it does."""
        raise NotImplementedError

    def least_gain(self, node: Node, total: np.ndarray) -> float:
        raise NotImplementedError

    def least_weight(self, node: Node, total: np.ndarray) -> float:
        """`Scoring.min_weight`."""
        return -np.inf

    def hands_over(self, node: Node) -> bool:
        """Whether this node, if it fits one worker, is better finished there."""
        raise NotImplementedError

    def finish(self, examples: Examples, node: Node) -> Shape:
        """The subtree below a node, from all its rows."""
        table = Table(examples, rows_per_draw=1.0)  # as above this node, where copies cannot be seen
        return grow_nodes(self.settings_below(node), table, examples, depth=len(node.path), last=True).shape

    def settings_below(self, node: Node) -> CartSettings | ID3Settings:
        return self.settings

    def complete(self, shape: Shape, counted: Tally) -> Tree:
        return self.settings.tree(self.header, shape, counted)

    def depth_below(self, node: Node) -> int | None:
        """The ``max_depth`` of the node's subtree."""
        return None if self.settings.max_depth is None else self.settings.max_depth - len(node.path)


def copies_of(block: Block, rows: np.ndarray) -> np.ndarray:
    """Empty if each row stands for one."""
    return np.empty(0) if block.copies is None else block.copies.take(rows).astype(np.float64)


def _scale_to_one(weights: np.ndarray) -> float:
    return float(np.ldexp(1.0, -np.frexp(weights.max())[1]))
