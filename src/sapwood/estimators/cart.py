"""The CART estimators."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sapwood.data.encode import select_columns
from sapwood.data.examples import Examples
from sapwood.data.target import check_counts
from sapwood.estimators.base import TreeClassifier, TreeRegressor
from sapwood.estimators.parameters import COMMON, Allowed, count_rows, one_of
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.explain.candidates import Candidate, cart_candidates
from sapwood.learn.cart.grow import CartGrower
from sapwood.learn.cart.prepare import Settings
from sapwood.learn.criteria import CLASS_CRITERIA
from sapwood.learn.selection import Grower
from sapwood.tree.schema import Schema


class CART(PrunedEstimator):
    """What the classifier and the regressor share."""

    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_impurity_decrease: float
    monotonic_cst: Any
    missing: str

    def _grower(self, examples: Examples, held_out: bool) -> Grower:
        if self.criterion == "poisson":
            check_counts(examples.schema.target.name, examples.y.min(), examples.y.max())
        settings = self._settings(examples.schema, examples.n_rows, held_out)
        return CartGrower(examples, settings, self._threads)

    def _candidates(self, examples: Examples, here: Examples) -> list[Candidate]:
        held_out = not np.isnan(self._pruning.loss).all()
        return cart_candidates(here, self._settings(examples.schema, examples.n_rows, held_out))

    def _settings(self, schema: Schema, n_rows: int, held_out: bool) -> Settings:
        return Settings(
            "entropy" if self.criterion == "log_loss" else self.criterion,
            self.max_depth,
            self.max_leaf_nodes,
            count_rows(self.min_samples_split, n_rows),
            count_rows(self.min_samples_leaf, n_rows),
            self.min_impurity_decrease,
            self.missing == "surrogate",
            _directions(self.monotonic_cst, schema),
            held_out,
        )


def _directions(constraints: Any, schema: Schema) -> np.ndarray | None:
    """``monotonic_cst`` as a number per feature, or None if it constrains nothing."""
    if constraints is None:
        return None
    if isinstance(constraints, pd.Series):
        constraints = constraints.to_dict()
    if not isinstance(constraints, Mapping):
        constraints = dict(enumerate(constraints))
        if len(constraints) != len(schema.columns):
            raise ValueError(f"monotonic_cst has {len(constraints)} entries, but X has {len(schema.columns)} columns")
    directions = np.zeros(len(schema.columns), np.int64)
    for key, direction in constraints.items():
        (feature,) = select_columns([key], schema.names, "monotonic_cst")
        name = schema.names[feature]
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must be -1, 0 or 1, but is {direction!r} for column {name!r}")
        if direction and schema.n_levels[feature]:
            raise ValueError(f"column {name!r} has no order, so it cannot be monotonic: make it an ordered categorical")
        directions[feature] = direction
    if directions.any() and schema.classes is not None and len(schema.classes) > 2:
        raise ValueError(f"monotonic_cst needs two classes or a numeric target, but there are {len(schema.classes)}")
    return directions if directions.any() else None


class CARTClassifier(TreeClassifier, CART):
    """A classification tree with two-way splits, pruned by cost complexity (Breiman et al. 1984).

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}
        The last two are the same.
    max_depth, max_leaf_nodes : int, optional
        Limits on the grown tree. Under ``max_leaf_nodes`` the split that gains most is made first.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of the table.
    min_impurity_decrease : float
        The least that a split must lower the whole tree's impurity.
    monotonic_cst : list or dict, optional
        Per column, 1 or -1 if the second class's probability may only rise or only fall with it.
    missing : {"learn", "surrogate"}
        Send gaps down the branch that scores best, or by the splits on other columns that agree most.
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights, and so changes the probabilities too.
    costs : dict, optional
        ``{(actual, predicted): cost}``; other mistakes cost 1. Changes splits and decisions, not probabilities.
    prune : bool
        If true, the size comes from ``ccp_alpha``, else from ``X_val``, else from cross-validation. A table of
        under 30 rows is too small for that, and its tree is kept whole.
    prune_risk : {"impurity", "error"}
        What pruning weighs against size. Held-out loss is then the Brier score, or the errors or cost.
    prune_rule : {"min", "1se"}
        Take the subtree of least held-out loss, or the smallest within a standard error of it.
    cv : int, splitter or list of (train, test) rows
        A number means shuffled, stratified folds.
    ccp_alpha : float, optional
        The price of a leaf, in risk per unit of weight.
    random_state : int, RandomState or None
        Shuffles the folds. Growing is not random.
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

    _allowed: ClassVar[dict[str, Allowed]] = {**COMMON, "criterion": one_of(*CLASS_CRITERIA, "log_loss")}

    def __init__(
        self,
        criterion: str = "gini",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Any = None,
        missing: str = "learn",
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        event: Any = None,
        prune: bool = True,
        prune_risk: str = "impurity",
        prune_rule: str = "min",
        cv: Any = 10,
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())


class CARTRegressor(TreeRegressor, CART):
    """A regression tree with two-way splits, pruned by cost complexity (Breiman et al. 1984).

    Parameters
    ----------
    criterion : {"squared_error", "poisson"}
        Poisson deviance suits counts and rates; no leaf then predicts 0.
    monotonic_cst : list or dict, optional
        Per column, 1 or -1 if the prediction may only rise or only fall with it.

    The other parameters are those of `CARTClassifier`. Risk is the criterion and held-out loss is squared
    error, under either ``prune_risk``.

    Examples
    --------
    >>> CARTRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 12]).predict([[2.5], [2.6]])
    array([ 1., 11.])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**COMMON, "criterion": one_of("squared_error", "poisson")}

    def __init__(
        self,
        criterion: str = "squared_error",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_impurity_decrease: float = 0.0,
        monotonic_cst: Any = None,
        missing: str = "learn",
        prune: bool = True,
        prune_risk: str = "impurity",
        prune_rule: str = "min",
        cv: Any = 10,
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())
