"""Which values of a feature take a branch, and which are left after several. Texts and exports put these in words."""

from collections.abc import Container, Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from sapwood.tree.tables import Split
from sapwood.tree.tree import BLEND, Tree


class Missing(IntEnum):
    """How many of the rows that lack the feature meet a condition. A new level counts as missing."""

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
    missing: Missing = Missing.ALL

    @property
    def is_empty(self) -> bool:
        """Whether it is met by no value that is there, as in the branch that missing values have to themselves."""
        return self.above == inf or self.only == frozenset()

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
        return Condition(self.feature, above, upto, only, excluded, min(self.missing, earlier.missing))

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


def split_conditions(split: Split, n_branches: int, missing: Sequence[Missing] = ()) -> list[Condition]:
    """What takes each branch of a split, given how many of the missing values take each."""
    feature, missing = split.feature, missing or [Missing.NONE] * n_branches
    if n_branches == 2 and split.threshold < inf and not split.flipped:  # by far the commonest
        below, above = missing
        return [
            Condition(feature, None, split.threshold, missing=below),
            Condition(feature, split.threshold, missing=above),
        ]
    if split.cuts:
        bands = [(above, None if upto == inf else upto) for above, upto in pairwise([None, *split.cuts, None])]
        bands = (bands[::-1] if split.flipped else bands) + [(inf, None)] * (n_branches - len(bands))
        return [Condition(feature, *band, None, frozenset(), own) for band, own in zip(bands, missing, strict=True)]
    levels: list[list[int]] = [[] for _ in range(n_branches)]
    for level, branch in zip(split.levels, split.branches, strict=True):
        levels[branch].append(level)
    return [  # a level that the split does not list goes the way of a missing value
        Condition(feature, excluded=frozenset(split.levels).difference(listed))
        if own is Missing.ALL
        else Condition(feature, only=frozenset(listed), missing=own)
        for listed, own in zip(levels, missing, strict=True)
    ]


def unanswered(split: Split) -> Condition:
    """The values for which a split has no branch: missing ones, and levels that it does not list."""
    return Condition(split.feature, inf) if split.cuts else Condition(split.feature, excluded=frozenset(split.levels))


def shown_cut(tree: Tree, cut: float) -> float:
    """The cut to print. If the tree rounds values to float32, that is the shortest decimal that is exact there."""
    return float(str(np.float32(cut))) if tree.float32 else cut


class Paths:
    """The branches of one tree."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def splits(self, node: int) -> list[Split]:
        """A node's primary split and its surrogates, read on demand: few of a huge tree's are shown."""
        return self.tree.splits.at_node(node)

    def branches(self, node: int, path: Mapping[int, Condition]) -> list[Branch]:
        """The branches of a node that ``path`` leads to."""
        if not self.tree.n_children.item(node):
            return []
        splits, children, route = self.splits(node), self.tree.children(node), self.tree.missing.item(node)
        if len(splits) > 1:
            missing = [Missing.SOME] * len(children)
        elif route == BLEND:
            missing = [Missing.SOME if self.tree.share[child] > 0 else Missing.NONE for child in children]
        else:
            missing = [Missing.ALL if branch == route else Missing.NONE for branch in range(len(children))]
        feature = splits[0].feature
        earlier = path.get(feature)
        return [
            Branch(child, asked, {**path, feature: asked if earlier is None else asked.within(earlier)})
            for child, asked in zip(children, split_conditions(splits[0], len(children), missing), strict=True)
        ]

    def walk(self, opened: Container[int] | None = None) -> Iterator[Branch]:
        """Every branch, depth first; or those of the ``opened`` nodes, whose parents must be opened too."""
        waiting = self.branches(0, {})[::-1] if opened is None or 0 in opened else []
        while waiting:
            branch = waiting.pop()
            yield branch
            if opened is None or branch.node in opened:
                waiting += self.branches(branch.node, branch.path)[::-1]
