"""The methods that look at a fitted tree and explain it. Each imports what it needs when it is called."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sapwood._files import atomic_write
from sapwood.data.encode import encode
from sapwood.data.examples import Examples, examples_for, row_weights
from sapwood.data.sampling import are_whole, with_counts
from sapwood.data.target import check_weights
from sapwood.estimators.parameters import count_rows
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from sapwood.explain.path import Explanation
    from sapwood.learn.candidates import Learner

# Where a picture is folded by default: a reader can zoom into a file, but less so into a cell or axes.
MOST_LEAVES = {".svg": 500, ".pdf": 120, ".png": 120}
MOST_LEAVES_INLINE = 32


class ExplainMixin:
    """Text, pictures, rules, explanations and worksheets, for any estimator with a ``_tree``."""

    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    def to_text(self, *, max_depth: int | None = None, class_names: Any = None, lang: str = "en") -> str:
        """The tree as indented text, with a line for each branch.

        Parameters
        ----------
        max_depth : int, optional
            Show only so many questions on any path.
        class_names : dict or list, optional
            Names to show for some classes, or for all of ``classes_``.
        lang : {"en", "zh"}
            The language of the fixed words.
        """
        from sapwood.explain.text import to_text

        return to_text(self._tree, max_depth, lang, class_names)

    def rules(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, lang: str = "en") -> "pd.DataFrame":
        """A table with one rule for each leaf.

        Parameters
        ----------
        X, y, sample_weight : optional
            Count these rows instead of the training rows. Without ``y`` there are no rates. Rows that stop at
            a question, because no branch takes them, get a rule of their own. For a model fitted with
            ``--weights`` or ``--exposure``, that column of ``X`` is the default ``sample_weight``.
        lang : {"en", "zh"}

        Returns
        -------
        pandas.DataFrame
            ``leaf``, ``rule``, ``rows``, ``share`` and ``prediction``. For classes, ``rate`` is the share of the
            event, or of the predicted class if there is no event; ``lift`` is that over its share of all rows; and
            each class has a column ``rate_<class>``. For numbers there are ``mean``, ``lift``, ``median``, ``min``,
            ``max`` and, on given rows, ``rmse``. ``takes_missing`` names the features whose missing values and new
            levels meet the rule too. ``attrs["notes"]`` has the notes that are printed under the tree.
        """
        from sapwood.explain.rules import rules

        tree = self._tree
        if X is not None and y is None:
            encoded = encode(X, tree.schema, type(self).__name__)
            weight = check_weights(self._row_weights(X, sample_weight), len(encoded))
            return rules(tree, encoded, None, weight, lang, self._weights_are_rows)
        given = self._given(X, y, sample_weight)
        if given is None:
            return rules(tree, lang=lang)
        return rules(tree, given.X, given.y, given.weight, lang, self._weights_are_rows)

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
        from sapwood.explain.path import RowPath

        return RowPath(self._tree, row, lang).explanation()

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
            A row for each feature. ``split`` is the learner's best split of it, or the tree's own where it is
            chosen. ``gain`` (bits), ``split_information``, ``gain_ratio`` and ``gini``, or ``error_reduction``, are
            that split's or, for a category, the textbook's for one branch per level. Where the learner groups levels,
            columns that end in ``_grouped`` are those of ``split``; ``_two_way`` is for the best two-way split.
            ``score`` is the figure that the learner ranks by, ``known`` is the share of rows with a value,
            and ``chosen``, ``tied`` and ``note`` say what became of the feature. ``attrs`` has the node's rows and
            impurity, and the name of the score.
        """
        from sapwood.explain.wording import Wording
        from sapwood.explain.worksheet import Worksheets

        examples = self._labelled_rows(X, y, sample_weight)
        wording = Wording(self._tree, lang, X=examples.X)
        return Worksheets(wording, examples, self._learner(examples)).of(node)

    def _learner(self, examples: Examples) -> "Learner":
        """The settings by which a worksheet searches each feature. A learner with its own search overrides this."""
        from sapwood.learn.greedy.cart import CartSettings

        leaf = getattr(self, "min_samples_leaf_", getattr(self, "min_samples_leaf", 1))
        least = 1 if isinstance(leaf, str) else count_rows(leaf, examples.n_copies)
        criterion = self._tree.criterion if "tree_" in vars(self) else examples.schema.target.usual_criterion
        return CartSettings(criterion, min_samples_leaf=least)

    def draw(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        sample_weight: Any = None,
        row: Any = None,
        direction: str = "auto",
        impurity: bool = False,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        title: str | None = None,
        class_names: Any = None,
        colors: Any = None,
        shape: Any = None,
        lang: str = "en",
    ) -> None:
        """Write a picture of the tree.

        Parameters
        ----------
        path : path
            Its suffix chooses the format: ``.svg``, ``.png`` or ``.pdf``.
        X, y, sample_weight : optional
            Give each node a chart of these rows, with the cut marked.
        row : one-row table, Series, dict or array, optional
            Highlight this row's path.
        direction : {"auto", "down", "right"}
            Which way the tree grows. By default down, unless that would be very wide.
        impurity : bool
            Show each node's Gini impurity, entropy or variance.
        max_depth, max_leaves : int, optional
            Fold the tree to this size. By default an SVG has at most 500 leaves, and a PNG or a PDF 120.
        title : str, optional
            By default the target's name.
        class_names : dict or list, optional
            Names to show for some classes, or for all of ``classes_``.
        colors : dict, list or str, optional
            Matplotlib colours. A dict gives some classes theirs. Where nodes are shaded by a rate or a number, a
            list is the scale from low to high, and one colour its high end; elsewhere a list has one for each class.
        shape : {"slide", "a4"}, str or pair, optional
            The page's proportions, such as ``"4:3"``. Unless ``max_leaves`` is given, the tree is folded until its
            print can be read on the page.
        lang : {"en", "zh"}
            The language of the fixed words.
        """
        from sapwood.draw.picture import Options

        tree, suffix = self._tree, Path(path).suffix.lower()
        if suffix not in MOST_LEAVES:
            raise ValueError(f"cannot draw to {os.fspath(path)!r}: the name must end in .svg, .png or .pdf")
        max_leaves = MOST_LEAVES[suffix] if max_leaves is None and shape is None else max_leaves
        style = title, class_names, colors, shape
        options = Options(
            self._given(X, y, sample_weight), row, direction, impurity, max_depth, max_leaves, lang, *style
        )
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
        sample_weight: Any = None,
        row: Any = None,
        direction: str = "auto",
        impurity: bool = False,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        title: str | None = None,
        class_names: Any = None,
        colors: Any = None,
        shape: Any = None,
        lang: str = "en",
    ) -> "Axes":
        """Draw the tree in matplotlib axes, or in a new figure of the right size. See `draw` for the rest."""
        from sapwood.draw.figure import plot
        from sapwood.draw.picture import Options

        if ax is not None and not hasattr(ax, "add_collection"):
            raise TypeError(f"ax must be matplotlib axes, not {type(ax).__name__}. Give rows as plot(X=X, y=y)")
        max_leaves = MOST_LEAVES_INLINE if max_leaves is None and shape is None else max_leaves
        style = title, class_names, colors, shape
        options = Options(
            self._given(X, y, sample_weight), row, direction, impurity, max_depth, max_leaves, lang, *style
        )
        return plot(self._tree, options, ax)

    def to_dot(
        self,
        *,
        direction: str = "down",
        impurity: bool = False,
        max_depth: int | None = None,
        title: str | None = None,
        class_names: Any = None,
        colors: Any = None,
        lang: str = "en",
    ) -> str:
        """The tree in Graphviz's DOT language. See `draw` for the parameters."""
        from sapwood.draw.dot import to_dot
        from sapwood.draw.picture import Options

        return to_dot(
            self._tree, Options(None, None, direction, impurity, max_depth, None, lang, title, class_names, colors)
        )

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
        return self._labelled_rows(X, y, sample_weight)

    def _labelled_rows(self, X: Any, y: Any, sample_weight: Any = None) -> Examples:
        examples = examples_for(self._tree.schema, X, y, self._row_weights(X, sample_weight))
        are_counts = self._weights_are_rows and examples.weight is not None and are_whole(examples.weight)
        return with_counts(examples) if are_counts else examples

    @property
    def _weights_are_rows(self) -> bool:
        """Whether the tree was fitted to a table of counts, and so counts a row as many times as its weight."""
        return getattr(self, "weights_are_", None) == "counts"

    def _row_weights(self, X: Any, sample_weight: Any) -> Any:
        return row_weights(self._tree.schema, X, sample_weight)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """What a notebook shows: once there is a tree, its picture in place of scikit-learn's diagram."""
        bundle = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        return bundle | {"text/html": self._repr_html_()} if "text/html" in bundle else bundle

    @property
    def _repr_html_(self) -> Callable[[], str]:
        diagram = super()._repr_html_  # type: ignore[misc]  # raises AttributeError under display="text"
        return self._picture_html if "tree_" in vars(self) else diagram

    def _picture_html(self) -> str:
        from sapwood.draw.picture import Options
        from sapwood.draw.svg import to_svg

        return f'<div style="overflow:auto">{to_svg(self._tree, Options(max_leaves=MOST_LEAVES_INLINE))}</div>'
