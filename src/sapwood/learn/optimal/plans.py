"""A *plan* is a tree while it is searched: None for a leaf, otherwise a `Question`.

Plans are at most `MAX_DEPTH` deep, so functions on them may call themselves.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sapwood.learn.optimal.objective import Objective

MAX_DEPTH = 20


class Question(NamedTuple):
    column: int
    cut: int  # rows up to this rank go left
    left: "Question | None" = None
    right: "Question | None" = None

    def child(self, branch: int) -> "Question | None":
        return self.right if branch else self.left


Plan = Question | None


class Solution(NamedTuple):
    cost: float
    plan: Plan


def count_leaves(plan: Plan) -> int:
    return 1 if plan is None else count_leaves(plan.left) + count_leaves(plan.right)


def is_lossless(objective: Objective, solution: Solution) -> bool:
    return solution.cost < count_leaves(solution.plan) * objective.price + objective.tolerance


class Limits(NamedTuple):
    depth: int
    leaves: int

    @classmethod
    def of(cls, depth: int, leaves: int) -> "Limits":
        """Each limit, as far as the other lets a tree reach it."""
        depth = min(depth, leaves - 1)
        return cls(depth, min(leaves, 2**depth))

    def below(self) -> Iterator[tuple["Limits", "Limits"]]:
        """The ways to share the limits between a root's two sides."""
        most = min(2 ** (self.depth - 1), self.leaves - 1)
        for left in range(self.leaves - most, most + 1):
            yield Limits.of(self.depth - 1, left), Limits.of(self.depth - 1, self.leaves - left)


# What decides between trees of equal cost: the root's column, its cut, and the leaves allowed on its left.
Precedence = tuple[int, int, float]
FIRST: Precedence = (-1, 0, 0)  # a leaf's


class Best:
    """The best tree so far. Ties are settled by `Precedence`, so the order of discovery does not matter."""

    def __init__(self, tolerance: float, ceiling: float, known: Solution | None) -> None:
        self.ceiling, self.tolerance = ceiling, tolerance
        self.solution: Solution | None = None
        self._precedence = FIRST
        if known is not None:
            self.suggest(known)

    @property
    def known(self) -> Solution:
        """The solution, where the search began with one."""
        assert self.solution is not None
        return self.solution

    def bar(self, precedence: Precedence) -> float:
        """The cost that a tree must stay below to take over."""
        if self.solution is None:
            return self.ceiling
        margin = self.tolerance if precedence < self._precedence else -self.tolerance
        return min(self.ceiling, self.solution.cost + margin)

    def offer(self, solution: Solution, precedence: Precedence) -> None:
        if solution.cost < self.bar(precedence):
            self.solution, self._precedence = solution, precedence

    def suggest(self, solution: Solution) -> None:
        """Offer a tree from outside the proof. It yields to the proof's own tree with the same root."""
        root = solution.plan
        self.offer(solution, FIRST if root is None else (root.column, root.cut, np.inf))
