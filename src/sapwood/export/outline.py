"""A tree as nested lists of "if this, then that", which nest little however deep the tree is.

Once a node's other branches are dealt with, its last one needs no condition, and its own branches can carry
on in the same list. Putting the most tangled branch last keeps the nesting to the tree's Strahler number,
which is at most the logarithm of its leaves. Where even that is too much, conditions are joined by "and".
"""

from collections.abc import Iterator
from typing import NamedTuple

from sapwood.export.conditions import Condition, Fork
from sapwood.tree.tree import Tree


class Line(NamedTuple):
    """The first line of a list whose conditions all hold is taken. A line without any ends its list."""

    depth: int
    conditions: tuple[Condition, ...]
    node: int | None  # where the row ends: a leaf, or a node that stops or blends it. None opens a list.


class Outline:
    def __init__(self, tree: Tree, forks: dict[int, Fork], room: int) -> None:
        """``room`` is how many lists may be open at once."""
        self.room = room
        # A target is an inner node to go on with, or ``~node`` to end at that node.
        self.target = [~node for node in range(tree.n_nodes)]
        self.arms: dict[int, list[tuple[int, Condition]]] = {}
        self.nesting: dict[int, int] = {}
        first_child = tree.first_child.tolist()
        for node, fork in reversed(forks.items()):
            conditions = fork.conditions()
            conditions[fork.otherwise] = conditions.pop(fork.otherwise)  # last, it needs no test for a gap
            arms = [
                (self.target[first_child[node] + outcome] if outcome >= 0 else ~node, condition)
                for outcome, condition in conditions.items()
            ]
            if len(arms) == 1:
                self.target[node] = arms[0][0]
                continue
            *_, second, most = sorted([self.nesting.get(target, 0) for target, _ in arms])
            self.target[node], self.arms[node], self.nesting[node] = node, arms, max(most, second + 1)

    def lines(self, root: int = 0) -> Iterator[Line]:
        waiting: list[tuple[int, tuple[Condition, ...], int, bool]] = [(0, (), self.target[root], True)]
        while waiting:
            depth, conditions, target, is_last = waiting.pop()
            if target < 0:
                yield Line(depth, conditions, ~target)
                continue
            if not is_last and depth + self.nesting[target] < self.room:
                yield Line(depth, conditions, None)
                depth, conditions = depth + 1, ()
            *arms, (last, _) = self._ordered(target, depth)
            waiting.append((depth, conditions, last, True))
            waiting += [(depth, (*conditions, condition), child, False) for child, condition in reversed(arms)]

    def _ordered(self, node: int, depth: int) -> list[tuple[int, Condition]]:
        arms = self.arms[node]
        if depth + self.nesting[node] < self.room:
            return arms
        return sorted(arms, key=lambda arm: self.nesting.get(arm[0], 0))
