"""A tree as nested lists of "if this, then that", which nest little however deep the tree is.

Once a node's other branches are dealt with, its last one needs no condition, and its own branches can carry
on in the same list. Putting the most deeply nested branch last keeps the nesting to the tree's Strahler
number, which is at most the logarithm of its leaves. Where even that is too much, tests are joined by "and".
"""

from collections.abc import Iterator
from typing import NamedTuple

from sapwood.export.questions import Questions, Test
from sapwood.tree.tree import Tree


class Line(NamedTuple):
    """The first line of a list whose conditions all hold is taken. A line without any ends its list."""

    depth: int
    conditions: tuple[Test, ...]
    node: int | None  # where the row ends: a leaf, or a node that stops or blends it. None opens a list.


class NestedIfs:
    def __init__(self, tree: Tree, questions: Questions, most_nesting: int) -> None:
        """``most_nesting`` is how many lists may be open at once."""
        self.most_nesting = most_nesting
        # A target is an inner node to go on with, or ``~node`` to end at that node.
        self.target = [~node for node in range(tree.n_nodes)]
        self.branches: dict[int, list[tuple[int, Test]]] = {}
        self.nesting: dict[int, int] = {}
        first_child = tree.first_child.tolist()
        for node in reversed(questions.splits):
            branches = [
                (self.target[first_child[node] + outcome] if outcome >= 0 else ~node, condition)
                for outcome, condition in questions.outcomes(node).items()
            ]
            if len(branches) == 1:
                self.target[node] = branches[0][0]
                continue
            *_, second, most = sorted([self.nesting.get(target, 0) for target, _ in branches])
            self.target[node], self.branches[node], self.nesting[node] = node, branches, max(most, second + 1)

    def lines(self, root: int = 0) -> Iterator[Line]:
        waiting: list[tuple[int, tuple[Test, ...], int, bool]] = [(0, (), self.target[root], True)]
        while waiting:
            depth, conditions, target, is_last = waiting.pop()
            if target < 0:
                yield Line(depth, conditions, ~target)
                continue
            if not is_last and depth + self.nesting[target] < self.most_nesting:
                yield Line(depth, conditions, None)
                depth, conditions = depth + 1, ()
            *branches, (last, _) = self._ordered(target, depth)
            waiting.append((depth, conditions, last, True))
            waiting += [(depth, (*conditions, condition), child, False) for child, condition in reversed(branches)]

    def _ordered(self, node: int, depth: int) -> list[tuple[int, Test]]:
        branches = self.branches[node]
        if depth + self.nesting[node] < self.most_nesting:
            return branches
        return sorted(branches, key=lambda branch: self.nesting.get(branch[0], 0))
