"""ID3's rules, over histograms. Until the tree is complete, only levels that have rows get a branch."""

from dataclasses import dataclass

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.criteria import ROWS, SUMS, WEIGHT, purity_of
from sapwood.learn.depth_first.grow import Grown
from sapwood.learn.depth_first.stack import NODE
from sapwood.learn.distributed.rules import APART, Counted, Division, Lane, Rules
from sapwood.learn.distributed.top import Node, router
from sapwood.learn.multiway.candidates import SMALL, multiway_gain
from sapwood.learn.multiway.id3 import grow_id3_nodes
from sapwood.learn.multiway.shape import multiway_shape
from sapwood.learn.tally import Shape, Tally, assemble
from sapwood.tree.tables import Split, Splits, runs, starts
from sapwood.tree.tree import STOP, Tree


@dataclass(frozen=True, eq=False)
class ID3Rules(Rules):
    min_gain: float

    def is_pure(self, total: np.ndarray) -> bool:
        """Other classes that weigh next to nothing do not count."""
        return (total[WEIGHT] - total[SUMS:].max()) * max(1 / SMALL, 2 * total[ROWS]) <= total[WEIGHT]

    def lanes(self, counted: Counted) -> list[Lane]:
        """The known rows are cut, and gaps stand apart."""
        gaps, ordered = counted.gaps, self.header.schema.n_levels == 0
        bonus = np.zeros(len(gaps))
        for feature in np.flatnonzero(gaps[:, ROWS]):
            bonus[feature] = purity_of(counted.judge, gaps[feature])
        return [Lane(APART, ordered, np.zeros_like(gaps), np.maximum(counted.total - gaps, 0), bonus)]

    def divisions(self, counted: Counted) -> list[Division]:
        """A branch for each level of a category; and on an ordered feature, only whether it is there."""
        judge, total, gaps, n_levels = counted.judge, counted.total, counted.gaps, self.header.schema.n_levels
        purity, divisions = purity_of(judge, total), []
        for feature in np.flatnonzero(n_levels + gaps[:, ROWS]).tolist():
            if n_levels[feature]:
                levels, sides = counted.occupied(feature)
                split = Split(feature, np.nan, levels, range(len(levels)))
            else:
                split, sides = (Split(feature, np.inf), np.array([np.maximum(total - gaps[feature], 0), gaps[feature]]))
            if np.count_nonzero(sides[:, ROWS]) > 1:
                divisions.append(Division(purity + multiway_gain(judge, sides, total), split, len(sides) - 1, sides))
        return divisions

    def least_gain(self, node: Node, total: np.ndarray) -> float:
        return self.min_gain * total[WEIGHT]

    def hands_over(self, node: Node) -> bool:
        """Nodes multiply too fast for more than a last level of histograms to pay."""
        return self.depth_below(node) != 1

    def finish(self, examples: Examples, node: Node) -> Shape:
        grown, threshold = grow_id3_nodes(examples, self.depth_below(node), self.min_gain)
        n_children, features, gaps = grown.n_children, grown.nodes["feature"], grown.nodes["gaps"]
        inner = n_children > 0
        n_listed = np.where(np.isnan(threshold), n_children - gaps, 0)[inner]
        levels = grown.nodes["key"][runs(starts(n_children)[:-1][inner] + 1, n_listed)]
        branches = runs(np.zeros_like(n_listed), n_listed).astype(np.int32)
        flipped = np.zeros(len(n_listed), np.bool_)
        splits = Splits(starts(inner), features[inner], threshold[inner], flipped, starts(n_listed), levels, branches)
        return Shape(n_children, splits, np.where(gaps, n_children - 1, STOP).astype(np.int32), gaps.copy())

    def complete(self, shape: Shape, counted: Tally) -> Tree:
        """Describe the nodes as the one-machine learner does, to be given their empty branches."""
        tree, n_levels = router(shape, self.header.schema), self.header.schema.n_levels
        nodes = np.zeros(tree.n_nodes, NODE)
        nodes["feature"], nodes["gaps"] = tree.feature, shape.missing_seen
        parent = tree.parent[1:]
        key, on_levels = (np.arange(1, tree.n_nodes) - tree.first_child[parent], np.isnan(tree.threshold[parent]))
        of_gaps = key == shape.missing[parent]
        key[on_levels & of_gaps] = n_levels[tree.feature[parent[on_levels & of_gaps]]]
        key[on_levels & ~of_gaps] = shape.splits.level
        nodes["key"][1:] = key
        grown = Grown(shape.n_children, nodes, np.column_stack([counted.rows, counted.weight, counted.sums]))
        return assemble(self.header, *multiway_shape(grown, n_levels, tree.threshold, blend=False), self.criterion)
