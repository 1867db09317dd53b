"""CART's rules, over histograms."""

from dataclasses import replace

import numpy as np

from sapwood.learn.buckets import Buckets, best_subset
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, purity_of
from sapwood.learn.distributed.rules import Counted, Division, Lane, Rules
from sapwood.learn.distributed.top import Node
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.levels import chance_gain
from sapwood.tree.tables import Split
from sapwood.tree.ties import TIE

SHALLOW = 10  # a tree of up to this depth costs less by histograms alone than by moving the rows once


class CartRules(Rules):
    settings: CartSettings

    def lanes(self, counted: Counted) -> list[Lane]:
        """Missing values go with the second side, or with the first."""
        missing, ordered = counted.missing, self.header.schema.n_levels == 0
        second = Lane(
            1, ordered, np.zeros_like(missing), np.tile(counted.total, (len(missing), 1)), np.zeros(len(missing))
        )
        first = second._replace(missing_branch=0, scanned=ordered & (missing[:, ROWS] > 0), seed=missing)
        return [second, first] if first.scanned.any() else [second]

    def divisions(self, counted: Counted) -> list[Division]:
        found = (self._subset(counted, feature) for feature in np.flatnonzero(self.header.schema.n_levels).tolist())
        return [division for division in found if division is not None]

    def _subset(self, counted: Counted, feature: int) -> Division | None:
        """Missing values are one more level, and the first level takes the first branch."""
        scoring, total, (levels, stats) = counted.scoring, counted.total, counted.occupied(feature)
        kept = np.ones(len(total), bool)
        if self.header.n_classes:  # how subsets are searched depends on the number of classes present
            kept[SUMS:] = total[SUMS:] > 0
        n_sums = int(kept[SUMS:].sum())
        buckets = Buckets.allocate(len(stats), n_sums)
        buckets.stats[:] = stats[:, kept]
        score = best_subset(scoring._replace(n_sums=n_sums), buckets, len(stats), total[kept], -np.inf)
        charge = self.charged[feature] and chance_gain(scoring, total, counted.impurity, len(stats))
        if score - charge <= (purity_of(scoring, total) + scoring.tolerance if charge else -np.inf):
            return None
        second = buckets.side != buckets.side[0]
        split = Split(feature, np.nan, levels, second[: len(levels)].astype(int).tolist())
        sides = np.array([stats[~second].sum(axis=0), stats[second].sum(axis=0)])
        return Division(score - charge, split, int(second[-1]), sides)

    def least_gain(self, node: Node, total: np.ndarray) -> float:
        return self.settings.min_impurity_decrease * total[WEIGHT] / node.share

    def least_weight(self, node: Node, total: np.ndarray) -> float:
        return self.settings.min_weight_fraction_leaf * (1 - TIE) * total[WEIGHT] / node.share or -np.inf

    def hands_over(self, node: Node) -> bool:
        """Under a cap on leaves it never is, since its splits compete with those of the other nodes."""
        settings = self.settings
        return settings.max_leaf_nodes is None and (settings.max_depth or np.inf) > SHALLOW

    def settings_below(self, node: Node) -> CartSettings:
        return replace(
            self.settings,
            min_impurity_decrease=self.settings.min_impurity_decrease / node.share,
            min_weight_fraction_leaf=self.settings.min_weight_fraction_leaf / node.share,
            bounds=(node.lower, node.upper),
        )
