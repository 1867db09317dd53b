"""CART's rules, over histograms."""

from dataclasses import replace

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.buckets import Buckets, best_subset
from sapwood.learn.cart.grow import grow_cart
from sapwood.learn.cart.monotonic import clip_to_constraints
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, purity_of
from sapwood.learn.distributed.rules import Counted, Division, Lane, Rules
from sapwood.learn.distributed.top import Node
from sapwood.learn.judging import chance_gain
from sapwood.learn.tally import Shape, Tally, assemble
from sapwood.tree.tables import Split
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

SHALLOW = 10  # a tree of up to this depth costs less by histograms alone than by moving the rows once


class CartRules(Rules):
    def lanes(self, counted: Counted) -> list[Lane]:
        """Gaps go with the second side, or with the first."""
        gaps, ordered = counted.gaps, self.header.schema.n_levels == 0
        second = Lane(1, ordered, np.zeros_like(gaps), np.tile(counted.total, (len(gaps), 1)), np.zeros(len(gaps)))
        first = second._replace(gap_branch=0, scanned=ordered & (gaps[:, ROWS] > 0), seed=gaps)
        return [second, first] if first.scanned.any() else [second]

    def divisions(self, counted: Counted) -> list[Division]:
        found = (self._subset(counted, feature) for feature in np.flatnonzero(self.header.schema.n_levels).tolist())
        return [division for division in found if division is not None]

    def _subset(self, counted: Counted, feature: int) -> Division | None:
        """Gaps are one more level, and the first level takes the first branch."""
        judge, total, (levels, stats) = counted.judge, counted.total, counted.occupied(feature)
        kept = np.ones(len(total), bool)
        if self.header.n_classes:  # how subsets are searched depends on the number of classes present
            kept[SUMS:] = total[SUMS:] > 0
        n_sums = int(kept[SUMS:].sum())
        buckets = Buckets.allocate(len(stats), n_sums)
        buckets.stats[:] = stats[:, kept]
        score = best_subset(judge._replace(n_sums=n_sums), buckets, len(stats), total[kept], -np.inf)
        handicap = self.settings.handicap_levels and chance_gain(judge, total, counted.impurity, len(stats))
        if score - handicap <= (purity_of(judge, total) + judge.tolerance if handicap else -np.inf):
            return None
        second = buckets.side != buckets.side[0]
        split = Split(feature, np.nan, levels, second[: len(levels)].astype(int).tolist())
        sides = np.array([stats[~second].sum(axis=0), stats[second].sum(axis=0)])
        return Division(score - handicap, split, int(second[-1]), sides)

    def least_gain(self, node: Node, total: np.ndarray) -> float:
        return self.settings.min_impurity_decrease * total[WEIGHT] / node.share

    def hands_over(self, node: Node) -> bool:
        """Under a cap on leaves it never is, since its splits compete with those of the other nodes."""
        settings = self.settings
        return settings.max_leaf_nodes is None and (settings.max_depth or np.inf) > SHALLOW

    def finish(self, examples: Examples, node: Node) -> Shape:
        settings = replace(
            self.settings,
            max_depth=self.depth_below(node),
            min_impurity_decrease=self.settings.min_impurity_decrease / node.share,
            bounds=(node.lower, node.upper),
        )
        tree = grow_cart(examples, settings)
        return Shape(tree.n_children, tree.splits, tree.missing, tree.missing_seen)

    def complete(self, shape: Shape, counted: Tally) -> Tree:
        """Where training saw no gap, one takes the heavier child."""
        class_weight = self.header.class_weight
        weight = counted.weight if class_weight is None else counted.sums @ class_weight
        missing, inner = shape.missing.copy(), np.flatnonzero(shape.n_children)
        heavier = weight[2::2] > weight[1::2] * (1 + TIE)
        missing[inner] = np.where(shape.missing_seen[inner], missing[inner], heavier)
        tree = assemble(self.header, shape._replace(missing=missing), counted, self.criterion)
        return tree if self.settings.monotonic is None else clip_to_constraints(tree, self.settings.monotonic)
