"""ID3's rules, over histograms. Until the tree is complete, only levels that have rows get a branch."""

from dataclasses import dataclass

import numpy as np

from sapwood.learn.criteria import ROWS, WEIGHT, purity_of, purity_of_branches
from sapwood.learn.distributed.rules import APART, Counted, Division, Lane, Rules
from sapwood.learn.distributed.top import Node
from sapwood.learn.greedy.id3 import ID3Settings, is_mixed
from sapwood.learn.levels import beyond_chance
from sapwood.tree.tables import Split


@dataclass(frozen=True, eq=False)
class ID3Rules(Rules):
    settings: ID3Settings

    def is_pure(self, total: np.ndarray) -> bool:
        return not is_mixed(total, self.header.n_classes)

    def lanes(self, counted: Counted) -> list[Lane]:
        """The known rows are cut, and missing values stand apart."""
        missing, ordered = counted.missing, self.header.schema.n_levels == 0
        bonus = np.zeros(len(missing))
        for feature in np.flatnonzero(missing[:, ROWS]):
            bonus[feature] = purity_of(counted.scoring, missing[feature])
        return [Lane(APART, ordered, np.zeros_like(missing), np.maximum(counted.total - missing, 0), bonus)]

    def divisions(self, counted: Counted) -> list[Division]:
        """A branch for each level of a category; and on an ordered feature, only whether it is there."""
        scoring, total, missing, n_levels = counted.scoring, counted.total, counted.missing, self.header.schema.n_levels
        purity, divisions = purity_of(scoring, total), []
        for feature in np.flatnonzero(n_levels + missing[:, ROWS]).tolist():
            if n_levels[feature]:
                levels, sides = counted.occupied(feature)
                split = Split(feature, np.nan, levels, range(len(levels)))
            else:
                split, sides = (
                    Split(feature, np.inf),
                    np.array([np.maximum(total - missing[feature], 0), missing[feature]]),
                )
            share = beyond_chance(sides, scoring.n_sums, total, total[ROWS], 0.0) if self.charged[feature] else 1.0
            if np.count_nonzero(sides[:, ROWS]) > 1 and share > 0:
                gain = (purity_of_branches(scoring, sides) - purity) * share
                divisions.append(Division(purity + gain, split, len(sides) - 1, sides))
        return divisions

    def least_gain(self, node: Node, total: np.ndarray) -> float:
        return self.settings.min_gain * total[WEIGHT]

    def hands_over(self, node: Node) -> bool:
        """Nodes multiply too fast for more than a last level of histograms to pay."""
        return self.depth_below(node) != 1
