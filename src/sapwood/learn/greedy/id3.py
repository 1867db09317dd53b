"""ID3 (Quinlan 1986): take the column of highest information gain, with a branch for each of its levels.

An ordered column is cut at a threshold, and missing values have a branch of their own.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.data.examples import Examples
from sapwood.learn.criteria import ENTROPY, ROWS, SUMS, WEIGHT
from sapwood.learn.engine.log import Grown
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.empty_branches import with_empty_branches
from sapwood.learn.greedy.node import FEATURE, ID3, OWN_BRANCH, Rules, Settings, best_candidate, limit
from sapwood.learn.levels import MANY_LEVELS
from sapwood.learn.tally import Shape, Tally, assemble, tally_rows
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

NEXT_TO_NOTHING = 1e-6  # of a node's weight


@dataclass(frozen=True, eq=False)
class ID3Settings(Settings):
    """The names mean what `ID3Classifier`'s parameters do."""

    max_depth: int | None = None
    min_gain: float = 0.0
    level_penalty: bool = False

    score_name: ClassVar[str] = "gain"
    # What CART can set, and ID3 cannot:
    criterion = "entropy"
    max_leaf_nodes: ClassVar[None] = None
    min_samples_split: ClassVar[int] = 2
    min_samples_leaf: ClassVar[int] = 1
    monotonic: ClassVar[None] = None

    def charged(self, schema: Schema) -> np.ndarray:
        """Which features pay for their levels."""
        return (schema.n_levels > MANY_LEVELS) & bool(self.level_penalty)

    def rules(self, table: Table, examples: Examples, total_weight: float) -> Rules:
        features = np.zeros(len(examples.schema.columns), FEATURE)
        features["charged"] = self.charged(examples.schema)
        return Rules(ID3, ENTROPY, OWN_BRANCH, features, limit(self.max_depth), min_gain=float(self.min_gain))

    def finish(self, grown: Grown, examples: Examples, rows: np.ndarray | None) -> Tree:
        return self.tree(examples, grown.shape, tally_rows(grown.shape, grown.reached, examples, rows, "entropy"))

    def tree(self, examples: Examples, shape: Shape, counted: Tally) -> Tree:
        return assemble(examples, *with_empty_branches(shape, counted, examples.schema.n_levels), "entropy")


@kernel
def is_mixed(total: np.ndarray, n_sums: int) -> bool:
    """A node is pure if its other classes weigh next to nothing, and under half of an average row."""
    majority = 0.0
    for k in range(SUMS, SUMS + n_sums):
        majority = max(majority, total[k])
    return (total[WEIGHT] - majority) * max(1 / NEXT_TO_NOTHING, 2 * total[ROWS]) > total[WEIGHT]


@inlined
def choose_by_gain(rules: Rules, candidates: np.ndarray, weight: float, tolerance: float) -> int:
    """The first candidate of highest gain, or -1. A gain of 0 will do, since XOR begins so."""
    best = best_candidate(candidates, tolerance)
    return best if best >= 0 and candidates[best].gain + tolerance >= rules.min_gain * weight else -1
