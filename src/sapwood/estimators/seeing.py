"""The methods that look at a fitted tree and explain it. Each imports what it needs when it is called."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sapwood._files import atomic_write
from sapwood.data.encode import encode
from sapwood.data.examples import Examples, examples_for
from sapwood.estimators.parameters import count_rows
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from sapwood.explain.candidates import Candidate
    from sapwood.explain.path import Explanation

# Where a picture is folded by default: a reader can zoom into a file, but less so into a cell or axes.
MOST_LEAVES = {".svg": 500, ".pdf": 120, ".png": 120}
MOST_LEAVES_INLINE = 32


class Seeing:
    _score_name = "impurity removed"  # what `_candidates` are ranked by

    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    def to_text(self, *, max_depth: int | None = None, lang: str = "en") -> str:
        """The tree as indented text, with a line for each branch.

        Parameters
        ----------
        max_depth : int, optional
            Show only so many questions on any path.
        lang : {"en", "zh"}
            The language of the fixed words.
        """
        from sapwood.explain.text import to_text

        return to_text(self._tree, max_depth, lang)

    def rules(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, lang: str = "en") -> "pd.DataFrame":
        """A table with one rule for each leaf.

        Parameters
        ----------
        X, y, sample_weight : optional
            Count these rows instead of the training rows. Without ``y`` there are no rates. Rows that stop at
            a question, because no branch takes them, get a rule of their own.
        lang : {"en", "zh"}

        Returns
        -------
        pandas.DataFrame
            ``leaf``, ``rule``, ``rows``, ``share`` and ``prediction``. For classes, ``rate`` is the share of
            the predicted class, ``lift`` is that over its share of all rows, and each class has a column
            ``rate_<class>``. For numbers there are ``mean``, ``lift`` and, on given rows, ``rmse``.
            ``takes_missing`` names the features whose missing values and new levels meet the rule too.
        """
        from sapwood.explain.rules import rules

        tree = self._tree
        if X is not None and y is None:
            return rules(tree, encode(X, tree.schema, type(self).__name__), lang=lang)
        given = self._given(X, y, sample_weight)
        return rules(tree, lang=lang) if given is None else rules(tree, given.X, given.y, given.weight, lang)

    def explain(self, row: Any, *, lang: str = "en") -> "Explanation":
        """Why one row gets its prediction, step by step.

        Parameters
        ----------
        row : one-row table, Series, dict or array
        lang : {"en", "zh"}

        Returns
        -------
        Explanation
            A string, which also has ``prediction``, ``probabilities``, ``leaf`` and ``steps``.
        """
        from sapwood.explain.path import Journey

        return Journey(self._tree, row, lang).explanation()

    def worksheet(
        self, X: Any, y: Any, node: int = 0, *, sample_weight: Any = None, lang: str = "en"
    ) -> "pd.DataFrame":
        """Every feature's best split at one node, with the textbook's figures and why one of them wins.

        Parameters
        ----------
        X, y, sample_weight
            The rows to work on, usually the training rows. Those that reach the node are used.
        node : int
            As in `apply` and `rules`. The root is 0, and the others are numbered breadth first.
        lang : {"en", "zh"}

        Returns
        -------
        pandas.DataFrame
            A row for each feature. ``gain`` (bits), ``split_information``, ``gain_ratio`` and ``gini`` are
            for one branch per level, or for the best threshold; ``gini_two_way`` is for the best two sets.
            Regression has ``error_reduction`` and ``error_reduction_two_way`` instead. ``known`` is the
            share of rows with a value. ``split`` and ``score`` are the learner's own candidate and the figure
            that it ranks by, and ``chosen``, ``tied`` and ``note`` say what became of it. ``attrs`` has the
            node's rows and impurity, and the name of the score.
        """
        from sapwood.explain.wording import Wording
        from sapwood.explain.worksheet import Learner, Worksheets

        examples = examples_for(self._tree.schema, X, y, sample_weight)
        wording = Wording(self._tree, lang, X=examples.X)
        return Worksheets(wording, examples, Learner(self._candidates, self._score_name)).of(node)

    def _candidates(self, examples: Examples, here: Examples) -> "list[Candidate]":
        """Each feature's best split of the rows ``here``. A learner with its own search overrides this."""
        from sapwood.explain.candidates import cart_candidates
        from sapwood.learn.cart.grow import Settings

        least = count_rows(getattr(self, "min_samples_leaf", 1), examples.n_rows)
        return cart_candidates(here, Settings(self._tree.criterion, min_samples_leaf=least))

    def report(
        self,
        path: str | os.PathLike[str],
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        held_out: bool | None = None,
        lang: str = "en",
    ) -> None:
        """Write one HTML file with the tree, its subtrees, rules, worksheets and errors, but no rows.

        Parameters
        ----------
        path : path
        X, y, sample_weight
            The rows to measure the tree on.
        held_out : bool, optional
            Whether they were kept out of fitting and pruning. By default the training table is recognised by
            its counts, and of any other the report says only that it is another.
        lang : {"en", "zh"}
        """
        from sapwood.explain.worksheet import Learner
        from sapwood.report.page import report

        if Path(path).suffix.lower() not in (".html", ".htm", ""):
            raise ValueError(f"cannot write a report to {os.fspath(path)!r}: the name must end in .html")
        examples = examples_for(self._tree.schema, X, y, sample_weight)
        with atomic_write(path) as stream:
            learner = Learner(self._candidates, self._score_name)
            stream.write(report(self._tree, examples, learner, held_out, lang).encode())

    def draw(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        row: Any = None,
        direction: str = "auto",
        impurity: bool = False,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        lang: str = "en",
    ) -> None:
        """Write a picture of the tree.

        Parameters
        ----------
        path : path
            Its suffix chooses the format: ``.svg``, ``.png`` or ``.pdf``.
        X, y : optional
            Give each node a chart of these rows, with the cut marked.
        row : one-row table, Series, dict or array, optional
            Highlight this row's path.
        direction : {"auto", "down", "right"}
            Which way the tree grows. By default down, unless that would be very wide.
        impurity : bool
            Show each node's Gini impurity, entropy or variance.
        max_depth, max_leaves : int, optional
            Fold the tree to this size. By default an SVG has at most 500 leaves, and a PNG or a PDF 120.
        lang : {"en", "zh"}
            The language of the fixed words.
        """
        from sapwood.draw.picture import Options

        tree, suffix = self._tree, Path(path).suffix.lower()
        if suffix not in MOST_LEAVES:
            raise ValueError(f"cannot draw to {os.fspath(path)!r}: the name must end in .svg, .png or .pdf")
        max_leaves = MOST_LEAVES[suffix] if max_leaves is None else max_leaves
        options = Options(self._given(X, y), row, direction, impurity, max_depth, max_leaves, lang)
        with atomic_write(path) as stream:
            if suffix == ".svg":
                from sapwood.draw.svg import to_svg

                stream.write(to_svg(tree, options).encode())
            else:
                from sapwood.draw.figure import save

                save(tree, options, stream, suffix[1:])

    def plot(
        self,
        ax: "Axes | None" = None,
        X: Any = None,
        y: Any = None,
        *,
        row: Any = None,
        direction: str = "auto",
        impurity: bool = False,
        max_depth: int | None = None,
        max_leaves: int = MOST_LEAVES_INLINE,
        lang: str = "en",
    ) -> "Axes":
        """Draw the tree in matplotlib axes, or in a new figure of the right size. See `draw` for the rest."""
        from sapwood.draw.figure import plot
        from sapwood.draw.picture import Options

        if ax is not None and not hasattr(ax, "add_collection"):
            raise TypeError(f"ax must be matplotlib axes, not {type(ax).__name__}. Give rows as plot(X=X, y=y)")
        return plot(self._tree, Options(self._given(X, y), row, direction, impurity, max_depth, max_leaves, lang), ax)

    def to_dot(
        self, *, direction: str = "down", impurity: bool = False, max_depth: int | None = None, lang: str = "en"
    ) -> str:
        """The tree in Graphviz's DOT language. See `draw` for the parameters."""
        from sapwood.draw.dot import to_dot

        return to_dot(self._tree, direction, impurity, max_depth, lang)

    def plot_pruning(self, ax: "Axes | None" = None, *, lang: str = "en") -> "Axes":
        """Plot held-out loss against the number of leaves, with error bars and the chosen size marked."""
        from sapwood.draw.pruning import plot_pruning

        _ = self._tree  # an unfitted model gets its usual error
        if (table := getattr(self, "_pruning", None)) is None:
            raise ValueError(
                f"this {type(self).__name__} was not pruned by cost complexity, so it has no pruning table"
            )
        return plot_pruning(table, ax, lang)

    def _given(self, X: Any, y: Any, sample_weight: Any = None) -> Examples | None:
        if X is None and y is None:
            return None
        if X is None or y is None:
            raise ValueError(f"X and y go together here, but {'X' if X is None else 'y'} is not given")
        return examples_for(self._tree.schema, X, y, sample_weight)

    def _html_repr(self) -> str:
        """What a notebook shows, through scikit-learn's hook: the tree once there is one."""
        if "tree_" not in vars(self):
            return super()._html_repr()  # type: ignore[misc]
        from sapwood.draw.picture import Options
        from sapwood.draw.svg import to_svg

        return f'<div style="overflow:auto">{to_svg(self._tree, Options(max_leaves=MOST_LEAVES_INLINE))}</div>'
