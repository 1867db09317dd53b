"""The optimal-tree estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from sapwood.estimators.base import TreeClassifier, TreeEstimator, TreeRegressor
from sapwood.estimators.parameters import COMMON, NONE, Allowed, count_rows, number
from sapwood.estimators.pruning import folds_for
from sapwood.learn.optimal.clock import Clock, now
from sapwood.learn.optimal.plans import MAX_DEPTH, Limits
from sapwood.learn.optimal.search import optimal_tree
from sapwood.learn.optimal.sizing import choose_size
from sapwood.learn.sorting import sort_columns

SIZING_SHARE = 0.5  # of the time limit, at most, goes to choosing the size


class OptimalTree(TreeEstimator):
    """What the classifier and the regressor share."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **COMMON,
        "time_limit": NONE | number(lambda seconds: seconds > 0, "of seconds above 0"),
    }
    _regressor: ClassVar[str] = "OptimalTreeRegressor"

    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: float
    time_limit: float | None
    prune: bool
    cv: Any
    random_state: Any

    is_optimal_: bool

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the best tree until it is proved best or the time is up.

        Parameters
        ----------
        X : pandas, polars or Arrow table, or array of shape (rows, features)
            Text, categories, dates and gaps are taken as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Rows of weight 0 are dropped.
        """
        began = now()
        examples, threads = self._examples(X, y, sample_weight), self._threads
        seconds = np.inf if self.time_limit is None else float(self.time_limit)
        clock = Clock(began + seconds)
        min_rows = min(count_rows(self.min_samples_leaf, examples.n_rows), examples.n_rows)
        limits = self._limits()
        entries = sort_columns(examples.X, threads)
        folds = folds_for(self.cv, self.random_state, examples, X, y) if self.prune else None
        settled = True
        if folds is not None:
            share = Clock(began + SIZING_SHARE * seconds)
            sizes = choose_size(examples, entries, folds, limits, min_rows, share, threads)
            settled = sizes is not None and sizes.finished
            limits = limits if sizes is None else Limits.of(limits.depth, sizes.leaves)
        tree, proved = optimal_tree(examples, entries, limits, min_rows, clock, threads)
        self.tree_ = replace(tree, note="too_small") if self.prune and folds is None else tree
        self.is_optimal_ = proved and settled
        return self

    def _limits(self) -> Limits:
        leaves = int(self.max_leaf_nodes or 2**MAX_DEPTH + 1)
        depth = min(int(self.max_depth or leaves), leaves - 1)
        if depth > MAX_DEPTH:
            raise ValueError(
                f"{type(self).__name__} searches small trees: give a max_depth of at most {MAX_DEPTH}, or a "
                f"max_leaf_nodes of at most {MAX_DEPTH + 1}. For larger trees, use CART"
            )
        return Limits.of(depth, leaves)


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
    min_samples_leaf : int or float
        The fewest rows in a leaf. A float is a share of the table.
    time_limit : float or None
        Seconds for the whole fit, not counting compilation. None waits for the proof.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights, and so changes the probabilities too.
    costs : dict, optional
        ``{(actual, predicted): cost}``; other mistakes cost 1. Changes splits and decisions, not probabilities.
    prune : bool
        If true, the number of leaves is chosen by cross-validation. A table of under 30 rows is too small for
        that. If false, the tree is the best within the limits, noise and all.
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
        min_samples_leaf: float = 1,
        time_limit: float | None = 10.0,
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        prune: bool = True,
        cv: Any = 5,
        random_state: Any = 0,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())


class OptimalTreeRegressor(TreeRegressor, OptimalTree):
    """The small regression tree with the least squared error.

    The parameters and ``is_optimal_`` are those of `OptimalTreeClassifier`, without the class weights and costs.

    Examples
    --------
    >>> OptimalTreeRegressor(max_leaf_nodes=2).fit([[1], [2], [3], [4]], [0, 2, 10, 12]).predict([[2.5], [2.6]])
    array([ 1., 11.])
    """

    def __init__(
        self,
        max_depth: int | None = 3,
        *,
        max_leaf_nodes: int | None = None,
        min_samples_leaf: float = 1,
        time_limit: float | None = 10.0,
        prune: bool = True,
        cv: Any = 5,
        random_state: Any = 0,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())
