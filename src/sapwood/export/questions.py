"""A tree's conditions in the form that SQL and Python put into their own words."""

import math
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from sapwood.explain.spelling import decoded
from sapwood.export.literals import UNITS
from sapwood.tree.conditions import Condition, Missing, split_conditions, unanswered
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Split, Term
from sapwood.tree.tree import Tree

# An ordered feature with more levels is compared by position: naming them at each split would not scale.
NAMED_ORDERED_LEVELS = 24


class Question(NamedTuple):
    """How a node routes a row: the first of the conditions that holds gives the branch."""

    branches: list[tuple[int, Condition]]  # the primary split's, then each surrogate's; no missing value meets one
    otherwise: int  # a branch, STOP or BLEND


class Outcome(NamedTuple):
    """Holds if a question with surrogates comes to this branch, or to STOP or BLEND."""

    question: Question
    branch: int


Test = Condition | Outcome


class Comparison(NamedTuple):
    """What a feature is compared with. A missing value fails it."""

    operator: str  # "<=", ">", "<" or ">=" with a number; "in" or "not in" with positions of levels
    operand: Any


def comparisons(condition: Condition) -> list[Comparison]:
    """What a value that is there must pass to meet a condition that is not empty."""
    if condition.only is not None:
        return [Comparison("in", sorted(condition.only))]
    if condition.excluded:
        return [Comparison("not in", sorted(condition.excluded))]
    least = -sys.float_info.max  # not every database can write infinity
    return [
        Comparison(beside_least, least) if cut == -math.inf else Comparison(operator, cut)
        for cut, operator, beside_least in ((condition.above, ">", ">="), (condition.upto, "<=", "<"))
        if cut is not None
    ]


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
        self.splits = {node: list(map(self._named, own)) for node, own in enumerate(tree.splits.unpack()) if own}
        self.n_children, self.missing = tree.n_children.tolist(), tree.missing.tolist()

    def _named(self, split: Split) -> Split:
        """The split as lists of levels, if its feature is read by level."""
        if not (self.by_level[split.feature] and split.cuts):
            return split
        levels = np.arange(float(len(self.columns[split.feature].levels)))
        branches = np.argmax([band.holds(levels) for band in split_conditions(split, len(split.cuts) + 1)], axis=0)
        return Split(split.feature, levels=range(len(levels)), branches=branches.tolist())

    def question(self, node: int) -> Question:
        per_split = (split_conditions(split, self.n_children[node]) for split in self.splits[node])
        branches = [(branch, own) for split in per_split for branch, own in enumerate(split) if not own.is_empty]
        return Question(branches, self.missing[node])

    def outcomes(self, node: int) -> dict[int, Test]:
        """Each outcome that a row can have at a node, and when. They exclude each other; a missing value's is last."""
        (primary, *surrogates), n_children, otherwise = self.splits[node], self.n_children[node], self.missing[node]
        if surrogates:
            question = self.question(node)
            others = sorted({branch for branch, _ in question.branches} - {otherwise})
            return {branch: Outcome(question, branch) for branch in (*others, otherwise)}
        missing = [Missing.ALL if branch == otherwise else Missing.NONE for branch in range(n_children)]
        conditions = split_conditions(primary, n_children, missing)
        tests: dict[int, Test] = {
            branch: own for branch, own in enumerate(conditions) if branch != otherwise and not own.is_empty
        }
        tests[otherwise] = conditions[otherwise] if otherwise >= 0 else unanswered(primary)
        return tests

    def time(self, feature: int, comparison: Comparison) -> str | None:
        """For a remark: the date or time that the operand stands for, if it is one."""
        column = self.columns[feature]
        is_time = column.kind in UNITS and comparison.operator in ("<=", ">")
        return decoded(column, comparison.operand) if is_time else None

    def fill(self, feature: int) -> float:
        """What equations use in place of a missing value."""
        assert self.equations is not None
        return float(self.equations.fill[feature])

    def membership(self, term: Term) -> Condition | None:
        """When a term with levels counts; None if it always does."""
        if int(self.fill(term.feature)) not in term.levels:
            return Condition(term.feature, only=frozenset(term.levels), missing=Missing.NONE)
        others = frozenset(range(len(self.columns[term.feature].levels))).difference(term.levels)
        return Condition(term.feature, excluded=others) if others else None

    def operands(self, feature: int, levels: Iterable[int]) -> list[Any]:
        """Levels in the form in which the feature is read."""
        return [self.columns[feature].levels[k] for k in levels] if self.by_level[feature] else list(levels)
