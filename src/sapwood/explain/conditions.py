"""Which values of a feature take a branch, and which are left after several branches."""

from collections.abc import Container, Iterator, Mapping, Sequence
from enum import IntEnum
from math import inf, isnan
from typing import NamedTuple

import numpy as np

from sapwood.tree.tables import Split
from sapwood.tree.tree import BLEND, Tree


class Gaps(IntEnum):
    """How many of the rows that lack the feature meet a condition. A new level counts as a gap."""

    NONE = 0
    SOME = 1  # a surrogate decides, or the row is blended
    ALL = 2


class Condition(NamedTuple):
    """A set of values of one feature: ``above < x <= upto``, or some levels. The default is every value."""

    feature: int
    above: float | None = None
    upto: float | None = None
    only: frozenset[int] | None = None  # these levels; if None, every level but the `excluded`
    excluded: frozenset[int] = frozenset()
    gaps: Gaps = Gaps.ALL

    def within(self, earlier: "Condition") -> "Condition":
        """The values that meet both conditions."""
        above, upto, only, excluded = self.above, self.upto, self.only, self.excluded
        if earlier.above is not None and (above is None or earlier.above > above):
            above = earlier.above
        if earlier.upto is not None and (upto is None or earlier.upto < upto):
            upto = earlier.upto
        if earlier.only is not None:
            only = earlier.only - excluded if only is None else earlier.only & only
        elif only is not None:
            only -= earlier.excluded
        elif earlier.excluded:
            excluded |= earlier.excluded
        return Condition(self.feature, above, upto, only, excluded, min(self.gaps, earlier.gaps))

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which of these encoded values are there and meet the condition."""
        met = ~np.isnan(values)
        if self.above is not None:
            met &= values > self.above
        if self.upto is not None:
            met &= values <= self.upto
        if self.only is not None:
            return met & np.isin(values, list(self.only))
        return met & ~np.isin(values, list(self.excluded)) if self.excluded else met


class Branch(NamedTuple):
    """The way into a node."""

    node: int
    asked: Condition  # what the parent's split asks
    path: Mapping[int, Condition]  # per feature, all that is asked from the root down to here

    @property
    def merged(self) -> Condition:
        return self.path[self.asked.feature]


def split_conditions(split: Split, n_branches: int, gaps: Sequence[Gaps] = ()) -> list[Condition]:
    """What takes each branch of a split, given which gaps take each."""
    feature, threshold = split.feature, split.threshold
    gaps = gaps or [Gaps.NONE] * n_branches
    if not isnan(threshold):
        bounds = [(None, None if threshold == inf else threshold), (threshold, None)]
        bounds = (bounds[::-1] if split.flipped else bounds) + [(inf, None)] * (n_branches - 2)
        return [Condition(feature, *pair, None, frozenset(), own) for pair, own in zip(bounds, gaps, strict=True)]
    levels: list[list[int]] = [[] for _ in range(n_branches)]
    for level, branch in zip(split.levels, split.branches, strict=True):
        levels[branch].append(level)
    return [  # a level that the split does not list goes the way of a gap
        Condition(feature, excluded=frozenset(split.levels).difference(listed))
        if own is Gaps.ALL
        else Condition(feature, only=frozenset(listed), gaps=own)
        for listed, own in zip(levels, gaps, strict=True)
    ]


class Paths:
    """The branches of one tree."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def splits(self, node: int) -> list[Split]:
        """A node's primary split and its surrogates, read on demand: few of a huge tree's are shown."""
        table, found = self.tree.splits, []
        for split in range(table.start[node], table.start[node + 1]):
            feature, threshold = table.feature.item(split), table.threshold.item(split)
            if isnan(threshold):
                own = slice(table.level_start[split], table.level_start[split + 1])
                found.append(Split(feature, threshold, table.level[own].tolist(), table.branch[own].tolist()))
            else:
                found.append(Split(feature, threshold, flipped=table.flipped.item(split)))
        return found

    def branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        """The branches of a node that ``path`` leads to."""
        if not self.tree.n_children.item(node):
            return []
        splits, children, missing = self.splits(node), self.tree.children(node), self.tree.missing.item(node)
        if len(splits) > 1:
            gaps = [Gaps.SOME] * len(children)
        elif missing == BLEND:
            gaps = [Gaps.SOME if self.tree.share[child] > 0 else Gaps.NONE for child in children]
        else:
            gaps = [Gaps.NONE] * len(children)
            if missing >= 0:
                gaps[missing] = Gaps.ALL
        feature = splits[0].feature
        earlier = path.get(feature)
        return [
            Branch(child, asked, {**path, feature: asked if earlier is None else asked.within(earlier)})
            for child, asked in zip(children, split_conditions(splits[0], len(children), gaps), strict=True)
        ]

    def walk(self, opened: Container[int] | None = None) -> Iterator[Branch]:
        """Every branch, depth first; or those of the ``opened`` nodes, whose parents must be opened too."""
        waiting = self.branches(0, {})[::-1] if opened is None or 0 in opened else []
        while waiting:
            branch = waiting.pop()
            yield branch
            if opened is None or branch.node in opened:
                waiting += self.branches(branch.node, branch.path)[::-1]
