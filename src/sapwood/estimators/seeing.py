"""The methods that look at a fitted tree and explain it."""

from sapwood.tree.tree import Tree


class Seeing:
    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    def to_text(self, *, max_depth: int | None = None, lang: str = "en") -> str:
        """The tree as indented text, with a line for each branch."""
        from sapwood.explain.text import to_text

        return to_text(self._tree, max_depth, lang)
