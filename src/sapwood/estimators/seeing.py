"""The methods that look at a fitted tree and explain it."""

from sapwood.tree.tree import Tree


class Seeing:
    @property
    def _tree(self) -> Tree:
        raise NotImplementedError
