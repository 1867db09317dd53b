"""The optimal-tree estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.data.target import class_weights
from sapwood.estimators.base import TreeClassifier, TreeRegressor
from sapwood.estimators.parameters import AUTO, COMMON, NONE, Allowed, count_rows, number
from sapwood.estimators.sizing import SizedEstimator, SizingRows, is_rare, is_small, with_targets_capped, without_copies
from sapwood.learn.intervals import with_optimism
from sapwood.learn.leaf_size import AUTOMATIC_LEAF
from sapwood.learn.levels import without_chance_columns
from sapwood.learn.optimal.clock import Clock, now
from sapwood.learn.optimal.plans import MAX_DEPTH, Limits
from sapwood.learn.optimal.search import optimal_tree
from sapwood.learn.optimal.sizing import Sizer
from sapwood.learn.quantiles import with_quantiles
from sapwood.learn.recount import recounted
from sapwood.learn.sample_size import with_effective_rows, with_true_figures
from sapwood.learn.shrinkage import shrunk
from sapwood.learn.sorting import sort_columns
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

SIZING_SHARE = 0.5  # of the time limit, at most, goes to choosing the size
FREE_SEARCH_SHARE = 0.8  # of the time limit: the rest is kept for a search with larger leaves
ROWS_PER_LEAF_ROW = 20  # an automatic leaf needs no more than this share of a small table
NEARLY_EXACT = 0.1  # of the root's held-out loss: below it, a tree without any error may have leaves of any size
GENTLE_PULLS = (1.0, 0.1, 0.01)


class OptimalTree(SizedEstimator):
    """What the classifier and the regressor share."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **COMMON,
        "min_samples_leaf": AUTO | COMMON["min_samples_leaf"],
        "time_limit": NONE | number(lambda seconds: seconds > 0, "of seconds above 0"),
    }
    _regressor: ClassVar[str] = "OptimalTreeRegressor"

    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: float | str
    time_limit: float | None

    is_optimal_: bool

    def _fit_examples(self, examples: Examples, groups: np.ndarray | None = None, held_out: Any = None) -> Self:
        """Search for the best tree until it is proved best or the time is up."""
        began, held_out = now(), held_out or SizingRows()
        sampling = self._sampling(examples, groups)
        tuned = self._tests_sizes and not is_small(sampling)
        if tuned and self.min_samples_leaf == "auto":
            sampling, held_out = without_copies(sampling, held_out)
        searched = _for_search(sampling) if tuned else sampling
        tree = self._search(searched, held_out, tuned, began)
        if searched.examples.class_weight is not sampling.examples.class_weight:
            tree = recounted(replace(tree, class_weight=None), sampling.examples)
        if tuned:
            tree = with_true_figures(_without_certainty(tree, sampling), searched, sampling.examples.y)
        tree = with_quantiles(tree, examples, threads=self._threads)
        if self._sizes is not None:
            tree = with_optimism(tree, self._sizes["loss"][self._sizes["chosen"]].item())
        self.tree_ = replace(tree, note="too_small") if self.prune and not (tuned or any(held_out)) else tree
        return self

    def _search(self, sampling: Sampling, held_out: SizingRows, tuned: bool, began: float) -> Tree:
        """Choose the size, and find the best tree of that size."""
        examples = without_chance_columns(sampling.examples) if self.level_penalty else sampling.examples
        threads = self._threads
        limits, seconds = self._limits(), float(self.time_limit or np.inf)
        leaf, n_rows = self.min_samples_leaf, examples.n_copies
        min_rows = 1 if isinstance(leaf, str) else min(count_rows(leaf, n_rows), n_rows)
        wanted = min(AUTOMATIC_LEAF, max(n_rows // ROWS_PER_LEAF_ROW, 1)) if tuned and leaf == "auto" else min_rows
        entries = sort_columns(examples.X, threads)
        sizer = Sizer(examples, entries, limits, min_rows, Clock(began + SIZING_SHARE * seconds))
        sizes = None
        if self.prune and held_out.validation is not None:
            sizes = sizer.validate(held_out.validation, threads)
        elif tuned or held_out.folds:
            sizes = sizer.cross_validate(held_out.folds or self._shuffled_folds(sampling, enough=True), threads)
        if sizes is not None:
            limits = Limits.of(limits.depth, sizes.leaves[sizes.chosen].item())
        # A search is far quicker without a least leaf size, and its tree usually meets that anyway.
        share = FREE_SEARCH_SHARE if wanted > min_rows else 1.0
        tree, proved = optimal_tree(examples, entries, limits, min_rows, Clock(began + share * seconds), threads)
        noiseless = sizes is not None and sizes.loss.min() <= NEARLY_EXACT * sizes.loss[0] and _is_exact(tree)
        if tree.rows.min() < wanted and not noiseless:
            tree, proved = optimal_tree(examples, entries, limits, wanted, Clock(began + seconds), threads)
        self.min_samples_leaf_ = wanted if tree.rows.min() >= wanted else min_rows
        self._sizes = None if sizes is None else sizes._asdict()
        self.is_optimal_ = proved and not sizer.cut_short
        return tree

    @property
    def size_table_(self) -> "pd.DataFrame":
        """A row for each size that was tested: its ``leaves``, its held-out ``loss`` with the standard error
        ``loss_se``, and whether it was ``chosen``."""
        import pandas as pd

        if (sizes := self.__dict__.get("_sizes")) is None:
            raise AttributeError("size_table_ is there only after a fit that chose the size on held-out rows")
        return pd.DataFrame(sizes)

    def _limits(self) -> Limits:
        leaves = int(self.max_leaf_nodes or 2**MAX_DEPTH + 1)
        depth = min(int(self.max_depth or leaves), leaves - 1)
        if depth > MAX_DEPTH:
            raise ValueError(
                f"{type(self).__name__} searches small trees: give a max_depth of at most {MAX_DEPTH}, or a "
                f"max_leaf_nodes of at most {MAX_DEPTH + 1}. For larger trees, use CART"
            )
        return Limits.of(depth, leaves)


def _for_search(sampling: Sampling) -> Sampling:
    """The rows as the search should see them. No split saves errors on a rare class unless it weighs as the others."""
    examples = sampling.examples
    if examples.class_weight is None and examples.costs is None and is_rare(totals := examples.class_totals()):
        balanced = class_weights("balanced", np.arange(len(totals)), totals)
        return replace(sampling, examples=replace(examples, class_weight=balanced))
    return with_targets_capped(sampling)


def _is_exact(tree: Tree) -> bool:
    return not tree.impurity[tree.n_children == 0].any()


def _without_certainty(tree: Tree, sampling: Sampling) -> Tree:
    """Shrink probabilities away from 0 and 1, but so little that every leaf keeps the class that the search gave it."""
    if tree.counts is None or tree.n_nodes == 1:
        return tree
    sized, leaves = with_effective_rows(tree, sampling), tree.n_children == 0
    trees = (shrunk(sized, pull) for pull in GENTLE_PULLS)
    return next((own for own in trees if (own.decision == tree.decision)[leaves].all()), tree)


class OptimalTreeClassifier(TreeClassifier, OptimalTree):
    """The small classification tree with the fewest weighted errors, or the least cost.

    The search starts from the greedy tree and is never worse than it on the training rows. It covers every
    threshold, both ways for a missing value, and every subset of a category with up to 8 levels. Of equally
    good trees it gives the smallest.

    Parameters
    ----------
    max_depth : int or None
        Proofs are usual at depth 3, and rare beyond 4. None needs ``max_leaf_nodes``.
    max_leaf_nodes : int, optional
    min_samples_leaf : "auto", int or float
        The fewest rows in a leaf. A float is a share of the table. "auto" is up to 5 with ``prune``, and otherwise 1.
    time_limit : float or None
        Seconds for the whole fit, not counting compilation. None waits for the proof.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights, and so changes the probabilities too.
    costs : dict, optional
        ``{(actual, predicted): cost}``; other mistakes cost 1. The probabilities stay as they are.
    event, weights_are, level_penalty
        As for `CARTClassifier`.
    prune : bool
        If true, the number of leaves is chosen on ``X_val``, or else by cross-validation, for which a table
        of under 30 rows is too small. If false, the tree is the best within the limits, noise and all.
    cv : int, splitter or list of (train, test) rows
        A number means shuffled, stratified folds.
    random_state : int, RandomState or None
        Shuffles the folds. The search is not random.
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. A proved tree is the same for any number.

    Attributes
    ----------
    is_optimal_ : bool
        Whether the search finished, and so proved that no tree within the limits (and the chosen number of
        leaves) has less training loss.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> model = OptimalTreeClassifier(prune=False).fit(X, y)
    >>> model.score(X, y), model.get_n_leaves(), model.is_optimal_
    (1.0, 4, True)
    """

    def __init__(
        self,
        max_depth: int | None = 3,
        *,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float | str = "auto",
        time_limit: float | None = 10.0,
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        event: Any = None,
        prune: bool = True,
        cv: Any = 10,
        random_state: Any = 0,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())


class OptimalTreeRegressor(TreeRegressor, OptimalTree):
    """The small regression tree with the least squared error.

    The parameters and ``is_optimal_`` are those of `OptimalTreeClassifier`, less class weights and costs.

    Examples
    --------
    >>> model = OptimalTreeRegressor(max_leaf_nodes=2).fit([[1], [2], [3], [4]], [0, 2, 10, 12])
    >>> model.predict([[2.5], [2.6]])
    array([ 1., 11.])
    """

    def __init__(
        self,
        max_depth: int | None = 3,
        *,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float | str = "auto",
        time_limit: float | None = 10.0,
        prune: bool = True,
        cv: Any = 10,
        random_state: Any = 0,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())
