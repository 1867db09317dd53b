"""The CART estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from sapwood.data.examples import Examples, with_exposure
from sapwood.data.target import check_counts
from sapwood.estimators import constraints
from sapwood.estimators.base import TreeClassifier, TreeRegressor
from sapwood.estimators.parameters import AUTO, LIST, NONE, PRUNED, SHARE, Allowed, count_rows, number, one_of, whole
from sapwood.estimators.pruning import PrunedEstimator, Select
from sapwood.learn.criteria import CLASS_CRITERIA, CRITERIA
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.monotonic import clip_to_constraints
from sapwood.learn.leaf_size import AUTOMATIC_LEAF, is_noiseless, may_be_noiseless
from sapwood.learn.selection import LEAST_ROWS, Pruned, Selection
from sapwood.learn.shrinkage import pulls_to_try, shrunk
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

_SYNONYMS = {"log_loss": "entropy", "friedman_mse": "squared_error"}  # as in scikit-learn

_ALLOWED = {
    **PRUNED,
    "min_samples_leaf": AUTO | PRUNED["min_samples_leaf"],
    "min_weight_fraction_leaf": number(lambda share: 0 <= share <= 0.5, "from 0 to 0.5"),
    "max_features": NONE | whole(1) | SHARE._replace(words="a share of the columns") | one_of("sqrt", "log2"),
    "first_splits": NONE | LIST,
    "shrinkage": AUTO | number(lambda pull: 0 <= pull < np.inf, "of rows from 0"),
}


class CART(PrunedEstimator):
    """What the classifier and the regressor share."""

    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: float
    min_samples_leaf: float | str
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: Any
    first_splits: Any
    round_to: Mapping[Any, float] | None
    monotonic_cst: Any
    missing: str
    shrinkage: float | str

    min_samples_leaf_: int

    @property
    def max_features_(self) -> int:
        """How many columns are searched at each node."""
        return constraints.count_features(self.max_features, self.n_features_in_) or self.n_features_in_

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False, tuned: bool = False) -> CartSettings:
        """``tuned``: "auto" stands for the tuned values, and not for the textbook's."""
        criterion = {"auto": "entropy" if tuned else "gini", **_SYNONYMS}.get(self.criterion, self.criterion)
        leaf = (AUTOMATIC_LEAF if tuned else 1) if isinstance(self.min_samples_leaf, str) else self.min_samples_leaf
        return CartSettings(
            criterion,
            self.max_depth,
            self.max_leaf_nodes,
            count_rows(self.min_samples_split, n_rows),
            count_rows(leaf, n_rows),
            self.min_impurity_decrease,
            surrogates=self.missing == "surrogate",
            monotonic=constraints.directions(self.monotonic_cst, schema),
            level_penalty=self.level_penalty,
            held_out=held_out,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            max_features=constraints.count_features(self.max_features, len(schema.columns)),
            seed=check_random_state(self.random_state).randint(2**31 - 1) if self.max_features else 0,
            first_splits=constraints.forced_splits(self.first_splits, schema),
        )

    def _learner(self, examples: Examples) -> CartSettings:
        """The settings by which the fitted tree grew. Every feature is a candidate, and none is forced."""
        if "tree_" not in vars(self):  # those that a fit would begin with
            tuned = self._tests_sizes and examples.n_copies >= LEAST_ROWS
            settings = self._settings(examples.schema, examples.n_copies, tuned, tuned)
            return replace(settings, max_features=None, first_splits=())
        settings = self._settings(examples.schema, examples.n_copies, not np.isnan(self._pruning.loss).all())
        if self.min_samples_leaf == "auto":
            settings = replace(settings, min_samples_leaf=vars(self).get("min_samples_leaf_", 1))
        criterion = self._tree.criterion if self._tree.criterion in CRITERIA else "squared_error"
        return replace(settings, criterion=criterion, max_features=None, first_splits=())

    def _table(self, examples: Examples) -> Table:
        if self.criterion == "poisson":
            check_counts(examples.schema.target.name, examples.y.min(), examples.y.max())
        return Table(examples, self._threads, constraints.round_steps(self.round_to, examples.schema))

    @property
    def _counts_rows(self) -> bool:
        return self.min_samples_leaf not in ("auto", 1) or self.min_samples_split != 2

    @property
    def _given_pull(self) -> float:
        return 0.0 if isinstance(self.shrinkage, str) else float(self.shrinkage)

    @property
    def _needs_sampling(self) -> bool:
        return self._tests_sizes or self._given_pull > 0

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        shrinkage = self._given_pull if small else self.shrinkage
        return Selection(self.prune_risk, self.prune_rule, pulls_to_try(shrinkage, classify=len(totals) > 0))

    def _tuned(self, select: Select, schema: Schema, n_rows: int, small: bool, tiny_segments: bool = False) -> Pruned:
        settings = self._settings(schema, n_rows, held_out=True, tuned=not small)
        found = select(settings, settings.criterion == "squared_error" and self.shrinkage != 0 and not small)
        if self.min_samples_leaf == "auto" and not small and may_be_noiseless(found, tiny_segments):
            any_leaf = replace(settings, min_samples_leaf=1)
            if is_noiseless(free := select(any_leaf, False), found):
                found, settings = free, any_leaf
        return found._replace(grown=self._finished(found.grown, settings, tested=True))

    def _finished(self, tree: Tree, settings: CartSettings, tested: bool) -> Tree:
        self.min_samples_leaf_, schema = settings.min_samples_leaf, tree.schema
        if settings.first_splits and (tree.by_learner[0] or tree.feature[0] != settings.first_splits[0][0]):
            raise ValueError(
                f"first_splits begins with {schema.names[settings.first_splits[0][0]]!r}, but no such split leaves "
                "rows on both sides within the limits on leaves and depth"
            )
        tree = tree if tested else shrunk(tree, self._given_pull)
        if settings.monotonic is not None and tree.shrinkage:  # which can undo a constraint
            tree = clip_to_constraints(tree, settings.monotonic)
        monotone = constraints.directions_in_words(settings.monotonic, schema)
        steps = {schema.names[j]: step for j, step in constraints.round_steps(self.round_to, schema).items()}
        return replace(tree, monotone=monotone, round_to=steps) if monotone or steps else tree


class CARTClassifier(TreeClassifier, CART):
    """A classification tree with two-way splits, pruned by cost complexity (Breiman et al. 1984).

    Parameters
    ----------
    criterion : {"auto", "gini", "entropy", "log_loss"}
        The last two are the same. "auto" is entropy where held-out rows choose the size, and otherwise Gini.
    max_depth, max_leaf_nodes : int, optional
        Limits on the grown tree. Under ``max_leaf_nodes`` the split that gains most is made first.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of the table. "auto" gives a
        leaf 5 where held-out rows choose the size, unless they show the table to be free of noise, and otherwise 1.
    min_impurity_decrease : float
        The least that a split must lower the whole tree's impurity.
    min_weight_fraction_leaf : float
        The least share of all the weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        Search only so many columns at each node, drawn at random.
    first_splits : list, optional
        The splits to make first, level by level from the root: a column, or a column and its cut, as in
        ``["term", ("rate", 15)]``. Pruning never removes them.
    round_to : dict, optional
        Per column, try only the multiples of this step as cuts.
    monotonic_cst : list or dict, optional
        Per column, "up" or "down" if the event's probability may only rise or only fall with it. 1 and -1 say so of
        the second class, as in scikit-learn.
    missing : {"learn", "surrogate"}
        Send missing values down the branch that scores best, or by the splits on other columns that agree most.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights, and so changes the probabilities too.
    costs : dict, optional
        ``{(actual, predicted): cost}``; other mistakes cost 1. Changes splits and decisions, not probabilities.
    event : class, optional
        The class that texts, pictures and scores speak of. Of two, by default True, 1 or yes, or else the rarer.
    shrinkage : "auto" or float
        Draws each node's prediction toward its parent's with the pull of this many rows; 0 is none. "auto" is chosen
        on the same held-out rows as the size, and is 0 where none choose it.
    prune : bool, "reduced_error" or "early"
        If true, the size comes from ``X_val``, or else from cross-validation. A table of under 30 rows is too small for
        that, and its tree is kept whole. The other two test node after node on ``X_val``, from the bottom up or while
        growing, and list their steps in ``pruning_steps_``.
    prune_risk : {"impurity", "error"}
        What pruning weighs against size. Held-out loss is then the log loss (without shrinkage, the Brier score), or
        the errors or their cost.
    prune_rule : {"auto", "min", "1se"}
        "min" takes the subtree of least held-out loss, and "1se" the smallest within a standard error of it. "auto"
        takes a larger tree only if it gains enough for each doubling of its leaves.
    cv : "auto", int, splitter or list of (train, test) rows
        A number means so many shuffled, stratified folds. "auto" is 10, and fewer on a large table.
    ccp_alpha : float, optional
        The price of a leaf, in risk per unit of weight. If given, it alone decides the size.
    weights_are : {"auto", "counts", "relative"}
        Whether a row's weight is how often it occurred, or only how much it matters. ``weights_are_`` is what was
        assumed.
    level_penalty : bool
        Whether a category pays for the luck that its many levels give it.
    random_state : int, RandomState or None
        Shuffles the folds. Growing is not random, but for ``max_features``.
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. The tree is the same for any number.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "rain", "snow"], "wind": [3, 9, None, 2]})
    >>> CARTClassifier().fit(X, ["go", "stay", "stay", "go"]).predict(X).tolist()
    ['go', 'stay', 'stay', 'go']
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_ALLOWED, "criterion": one_of("auto", *CLASS_CRITERIA, "log_loss")}

    def __init__(
        self,
        criterion: str = "auto",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: Any = None,
        first_splits: Any = None,
        round_to: Mapping[Any, float] | None = None,
        monotonic_cst: Any = None,
        missing: str = "learn",
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        event: Any = None,
        shrinkage: float | str = "auto",
        prune: bool | str = True,
        prune_risk: str = "impurity",
        prune_rule: str = "auto",
        cv: Any = "auto",
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())


class CARTRegressor(TreeRegressor, CART):
    """A regression tree with two-way splits, pruned by cost complexity (Breiman et al. 1984).

    Parameters
    ----------
    criterion : {"squared_error", "absolute_error", "poisson"}
        Under absolute error, leaves are medians. Poisson deviance suits counts and rates; no leaf then predicts 0.
        For a rate, give its exposure as ``sample_weight``.
    monotonic_cst : list or dict, optional
        Per column, "up" (or 1) or "down" (or -1) if the prediction may only rise or only fall with it.

    The other parameters are those of `CARTClassifier`. Risk and held-out loss are those of the criterion, under either
    ``prune_risk``.

    Examples
    --------
    >>> CARTRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 12]).predict([[2.5], [2.6]])
    array([ 1., 11.])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **_ALLOWED,
        "criterion": one_of(*(name for name in CRITERIA if name not in CLASS_CRITERIA), "friedman_mse"),
    }

    def __init__(
        self,
        criterion: str = "squared_error",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: Any = None,
        first_splits: Any = None,
        round_to: Mapping[Any, float] | None = None,
        monotonic_cst: Any = None,
        missing: str = "learn",
        shrinkage: float | str = "auto",
        prune: bool | str = True,
        prune_risk: str = "impurity",
        prune_rule: str = "auto",
        cv: Any = "auto",
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        examples = super()._examples(X, y, sample_weight)
        may_be_rate = self.criterion == "poisson" and self.weights_are != "counts"
        return with_exposure(examples, sample_weight) if may_be_rate else examples
