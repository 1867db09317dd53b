"""A node's routing as conditions on a row, which SQL and Python then put into their own words."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from sapwood.explain.spelling import decoded
from sapwood.export.spelling import UNITS
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split, Term
from sapwood.tree.tree import Tree

# An ordered feature with more levels is compared by position: naming them at each split would not scale.
NAMED_ORDERED_LEVELS = 24


class Test(NamedTuple):
    """``feature operator operand``, which is false for a missing value unless ``or_missing`` is set."""

    feature: int
    operator: str  # "<=", ">", "<", ">=" with a number; "in", "not in" with levels; "known", "missing"
    operand: Any = None
    or_missing: bool = False


class Choice(NamedTuple):
    """Whether a fork with surrogates comes to this outcome."""

    fork: "Fork"
    outcome: int


Condition = Test | Choice


class Fork(NamedTuple):
    """The first test that holds gives the outcome: a branch. ``otherwise`` may also be STOP or BLEND."""

    tests: list[tuple[int, Test]]
    otherwise: int
    has_surrogates: bool

    def conditions(self) -> dict[int, Condition]:
        """Each outcome that a row can have, and when. The conditions exclude each other."""
        if self.has_surrogates:
            outcomes = {self.otherwise, *(branch for branch, _ in self.tests)}
            return {outcome: Choice(self, outcome) for outcome in sorted(outcomes)}
        conditions: dict[int, Any] = dict(self.tests)
        own = conditions.pop(self.otherwise, None)
        feature, operator, _, _ = self.tests[0][1] if self.tests else Test(0, "in")
        if operator == "in":
            others = sorted(level for test in conditions.values() for level in test.operand)
            conditions[self.otherwise] = Test(feature, "not in", others, True)
        elif own is None:
            conditions[self.otherwise] = Test(feature, "missing")
        else:
            conditions[self.otherwise] = Test(feature, own.operator, own.operand, True)
        return conditions


class Questions:
    """All that a tree asks of a row.

    An export reads each ``used`` feature once: as its level if ``by_level``, or else as its encoded number.
    """

    def __init__(self, tree: Tree) -> None:
        self.columns = tree.schema.columns
        self.equations = tree.equations
        in_equations = set(tree.equations.feature.tolist() if tree.equations else ())
        self.used = sorted(in_equations.union(tree.splits.feature.tolist()))
        self.by_level = [
            column.kind is Kind.CATEGORY or (0 < len(column.levels) <= NAMED_ORDERED_LEVELS and j not in in_equations)
            for j, column in enumerate(self.columns)
        ]
        self.forks = {
            node: Fork([pair for split in splits for pair in self._tests(split)], missing, len(splits) > 1)
            for node, (splits, missing) in enumerate(zip(tree.splits.unpack(), tree.missing.tolist(), strict=True))
            if splits
        }

    def _tests(self, split: Split) -> list[tuple[int, Test]]:
        j, threshold, levels, branches, flipped, _ = split
        low, high = (1, 0) if flipped else (0, 1)
        if self.by_level[j]:
            if not math.isnan(threshold):
                levels = range(len(self.columns[j].levels))
                branches = [low if level <= threshold else high for level in levels]
            groups = defaultdict(list)
            for level, branch in zip(levels, branches, strict=True):
                groups[branch].append(level)
            return [(branch, Test(j, "in", groups[branch])) for branch in sorted(groups)]
        if threshold == math.inf:
            return [(low, Test(j, "known"))]
        if threshold == -math.inf:  # not every database can write infinity
            return [(low, Test(j, "<", -sys.float_info.max)), (high, Test(j, ">=", -sys.float_info.max))]
        return [(low, Test(j, "<=", threshold)), (high, Test(j, ">", threshold))]

    def time(self, condition: Condition) -> str | None:
        """For a remark: the date or time that the condition's threshold stands for, if it is one."""
        if isinstance(condition, Choice) or condition.operator not in ("<=", ">"):
            return None
        column = self.columns[condition.feature]
        return decoded(column, condition.operand) if column.kind in UNITS else None

    def fill(self, feature: int) -> float:
        """What equations use in place of a missing value."""
        assert self.equations is not None
        return float(self.equations.fill[feature])

    def membership(self, term: Term) -> Test | None:
        """When a term with levels counts; None if it always does."""
        if int(self.fill(term.feature)) not in term.levels:
            return Test(term.feature, "in", term.levels)
        others = sorted(set(range(len(self.columns[term.feature].levels))).difference(term.levels))
        return Test(term.feature, "not in", others, True) if others else None

    def operands(self, feature: int, levels: Sequence[int]) -> list[Any]:
        """Levels in the form in which the feature is read."""
        return [self.columns[feature].levels[k] for k in levels] if self.by_level[feature] else list(levels)
