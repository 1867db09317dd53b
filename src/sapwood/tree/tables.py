"""A tree's side tables: splits and linear equations.

Both are ragged: item ``i`` owns ``start[i]:start[i + 1]`` of the arrays that follow. Kernels read the arrays;
everything else reads the plain tuples that ``unpack`` gives.
"""

from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np


def _nothing(dtype: type) -> np.ndarray:
    array: np.ndarray = np.empty(0, dtype)
    array.setflags(write=False)
    return array


class Split(NamedTuple):
    """A question about one feature.

    On a category, ``levels[i]`` takes branch ``branches[i]``, and a level that is not listed counts as
    missing. On any other column, ``x <= threshold`` takes branch 0 and a larger value branch 1. An infinite
    threshold asks only whether the value is there. With ``later_cuts`` the branches are bands: a value takes the
    branch whose number is that of the cuts below it.
    """

    feature: int
    threshold: float = np.nan  # NaN on a category
    levels: Sequence[int] = ()  # ascending
    branches: Sequence[int] = ()
    flipped: bool = False  # surrogates only: `x <= threshold` takes branch 1 and a larger value branch 0
    later_cuts: Sequence[float] = ()  # primary splits only: ascending, above the threshold

    @classmethod
    def at(cls, feature: int, cuts: Sequence[float]) -> "Split":
        """The split into bands at one or more ascending cuts."""
        return cls(feature, cuts[0], later_cuts=tuple(cuts[1:]))

    @property
    def cuts(self) -> tuple[float, ...]:
        """Every cut, ascending; none on a category."""
        return () if self.threshold != self.threshold else (self.threshold, *self.later_cuts)


class Splits(NamedTuple):
    """Each node's splits: none at a leaf, otherwise the primary and then its surrogates, best first."""

    start: np.ndarray  # int64, per node and one more
    feature: np.ndarray  # int32, per split
    threshold: np.ndarray  # float64, per split
    flipped: np.ndarray  # bool, per split
    level_start: np.ndarray  # int64, per split and one more
    level: np.ndarray  # int32
    branch: np.ndarray  # int32
    # Few trees have later cuts, so these are listed with their owners, and not by a start for each split.
    later_cut: np.ndarray = _nothing(np.float64)
    later_cut_split: np.ndarray = _nothing(np.int32)  # ascending

    @classmethod
    def pack(cls, per_node: Sequence[Sequence[Split]]) -> "Splits":
        splits = list(chain.from_iterable(per_node))
        return cls(
            starts([len(own) for own in per_node]),
            np.array([split.feature for split in splits], np.int32),
            np.array([split.threshold for split in splits], np.float64),
            np.array([split.flipped for split in splits], np.bool_),
            starts([len(split.levels) for split in splits]),
            _joined(split.levels for split in splits),
            _joined(split.branches for split in splits),
            np.array([cut for split in splits for cut in split.later_cuts], np.float64),
            _joined([place] * len(split.later_cuts) for place, split in enumerate(splits)),
        )

    def unpack(self) -> list[list[Split]]:
        levels = _cut(self.level.tolist(), self.level_start)
        branches = _cut(self.branch.tolist(), self.level_start)
        fields = self.feature.tolist(), self.threshold.tolist(), levels, branches, self.flipped.tolist()
        later_cuts = _cut(tuple(self.later_cut.tolist()), self.later_cut_start())
        return _cut(list(map(Split, *fields, later_cuts)), self.start)

    def at_node(self, node: int) -> list[Split]:
        """One node's splits, without unpacking the others."""
        found = []
        for split in range(self.start.item(node), self.start.item(node + 1)):
            first, stop = self.level_start.item(split), self.level_start.item(split + 1)
            levels = self.level[first:stop].tolist() if first < stop else []
            branches = self.branch[first:stop].tolist() if first < stop else []
            later_cuts = tuple(self.later_cut[self.later_cut_split == split].tolist()) if len(self.later_cut) else ()
            feature, threshold = self.feature.item(split), self.threshold.item(split)
            found.append(Split(feature, threshold, levels, branches, self.flipped.item(split), later_cuts))
        return found

    def later_cut_start(self) -> np.ndarray:
        """Per split and one more, where its later cuts start."""
        return starts(np.bincount(self.later_cut_split, minlength=len(self.feature)))

    def select(self, nodes: np.ndarray, inner: np.ndarray) -> "Splits":
        """The table for ``nodes``, of which only those marked ``inner`` keep their splits."""
        start, splits = _select(self.start, nodes, inner)
        level_start, levels = _select(self.level_start, splits)
        fields = self.feature[splits], self.threshold[splits], self.flipped[splits]
        selected = Splits(start, *fields, level_start, self.level[levels], self.branch[levels])
        if not len(self.later_cut):
            return selected
        cut_start, cuts = _select(self.later_cut_start(), splits)
        return selected._replace(later_cut=self.later_cut[cuts], later_cut_split=owners(cut_start).astype(np.int32))


class Term(NamedTuple):
    """``coefficient * x``; or, with levels, ``coefficient`` if x is one of them and otherwise nothing."""

    feature: int
    coefficient: float
    levels: Sequence[int] = ()  # ascending


class Equation(NamedTuple):
    """The intercept plus the terms, added in order."""

    intercept: float
    terms: Sequence[Term] = ()


class Equations(NamedTuple):
    """Each node's linear model."""

    fill: np.ndarray  # float64, per feature: the encoded value that stands in for a missing one
    intercept: np.ndarray  # float64, per node
    start: np.ndarray  # int64, per node and one more
    feature: np.ndarray  # int32, per term
    coefficient: np.ndarray  # float64, per term
    level_start: np.ndarray  # int64, per term and one more
    level: np.ndarray  # int32

    @classmethod
    def pack(cls, per_node: Sequence[Equation], fill: Sequence[float] | np.ndarray) -> "Equations":
        terms = [term for equation in per_node for term in equation.terms]
        return cls(
            np.array(fill, np.float64),
            np.array([equation.intercept for equation in per_node], np.float64),
            starts([len(equation.terms) for equation in per_node]),
            np.array([term.feature for term in terms], np.int32),
            np.array([term.coefficient for term in terms], np.float64),
            starts([len(term.levels) for term in terms]),
            _joined(term.levels for term in terms),
        )

    def unpack(self) -> list[Equation]:
        levels = _cut(self.level.tolist(), self.level_start)
        terms = list(map(Term, self.feature.tolist(), self.coefficient.tolist(), levels))
        return list(map(Equation, self.intercept.tolist(), _cut(terms, self.start)))

    def select(self, nodes: np.ndarray) -> "Equations":
        start, terms = _select(self.start, nodes)
        level_start, levels = _select(self.level_start, terms)
        fields = self.feature[terms], self.coefficient[terms]
        return Equations(self.fill, self.intercept[nodes], start, *fields, level_start, self.level[levels])


Table = TypeVar("Table", Splits, Equations)


def joined(tables: Sequence[Table]) -> Table:
    """One table with the nodes of each in turn. Equations must have the same fill values."""
    fields: dict[str, Any] = {}
    for name, parts in zip(tables[0]._fields, zip(*tables, strict=True), strict=True):
        if name.endswith("start"):
            fields[name] = starts(np.concatenate(list(map(np.diff, parts))))
        elif name == "later_cut_split":
            offsets = starts([len(table.feature) for table in tables]).tolist()
            fields[name] = np.concatenate([part + offset for part, offset in zip(parts, offsets, strict=False)])
        else:
            fields[name] = parts[0] if name == "fill" else np.concatenate(parts)
    return type(tables[0])(**fields)


def starts(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of these consecutive runs starts, and where the last one ends."""
    start = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(np.asarray(lengths, np.int64), out=start[1:])
    return start


def owners(start: np.ndarray) -> np.ndarray:
    """For each entry of a ragged table, the item that owns it."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def runs(first: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """``range(first[i], first[i] + lengths[i])`` for each i, joined."""
    start = starts(lengths)
    return np.repeat(first - start[:-1], lengths) + np.arange(start[-1])


def _select(start: np.ndarray, items: np.ndarray, wanted: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
    lengths = (start[items + 1] - start[items]) * wanted
    return starts(lengths), runs(start[items], lengths)


def _cut(values: Sequence, start: np.ndarray) -> list:
    return [values[first:stop] for first, stop in pairwise(start.tolist())]


def _joined(lists: Iterable[Sequence[int]]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(lists), np.int32)
