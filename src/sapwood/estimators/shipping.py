"""The methods that save a fitted tree and export it."""

from sapwood.tree.tree import Tree


class Shipping:
    @property
    def _tree(self) -> Tree:
        raise NotImplementedError
