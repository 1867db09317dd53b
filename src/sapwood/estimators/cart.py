"""The CART estimators."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sapwood.data.encode import select_columns
from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.data.target import check_counts
from sapwood.estimators.base import TreeClassifier, TreeRegressor
from sapwood.estimators.parameters import AUTO, PRUNED, Allowed, count_rows, number, one_of
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.estimators.sizing import AUTOMATIC_LEAF, SizingRows, is_small, with_targets_capped
from sapwood.explain.candidates import Candidate, cart_candidates
from sapwood.learn.cart.grow import CartGrower
from sapwood.learn.cart.monotonic import clip_to_constraints
from sapwood.learn.cart.prepare import Settings
from sapwood.learn.criteria import CLASS_CRITERIA
from sapwood.learn.sample_size import with_effective_rows, with_true_figures
from sapwood.learn.selection import Grower, Pruned, Selection
from sapwood.learn.shrinkage import pulls_to_try, shrunk
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

# Leaves of one row are tried where a table may be free of noise, and kept where held-out rows show that it is.
FEW_ROWS = 300  # in a table with no more, a true segment may well have under five
MOSTLY_PURE, MOSTLY_EXPLAINED = 0.9, 0.5  # the share of rows in pure leaves, and of the root's held-out loss
CLEAR_GAIN, NEXT_TO_NO_LOSS = 0.5, 0.05  # of the loss with larger leaves, and of the root's

_ALLOWED = {
    **PRUNED,
    "min_samples_leaf": AUTO | PRUNED["min_samples_leaf"],
    "shrinkage": AUTO | number(lambda pull: 0 <= pull < np.inf, "of rows from 0"),
}


class CART(PrunedEstimator):
    """What the classifier and the regressor share."""

    criterion: str
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_split: float
    min_samples_leaf: float | str
    min_impurity_decrease: float
    monotonic_cst: Any
    missing: str
    shrinkage: float | str

    min_samples_leaf_: int

    @property
    def _needs_sampling(self) -> bool:
        return self._tests_sizes or self._pull > 0

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        shrinkage = 0 if small and self.shrinkage == "auto" else self.shrinkage
        return Selection(self.prune_risk, self.prune_rule, pulls_to_try(shrinkage, classify=len(totals) > 0))

    def _untested(self, sampling: Sampling) -> Tree:
        settings = self._settings(sampling.examples.schema, sampling.examples.n_copies)
        tree = self._cart_grower(sampling.examples, settings)(None, self._threads)
        return self._as_given(with_effective_rows(tree, sampling) if self._pull else tree, settings)

    @property
    def _pull(self) -> float:
        """The shrinkage where no held-out rows choose it."""
        return 0.0 if isinstance(self.shrinkage, str) else float(self.shrinkage)

    def _as_given(self, tree: Tree, settings: Settings) -> Tree:
        self.min_samples_leaf_ = settings.min_samples_leaf
        return self._constrained(shrunk(tree, self._pull), settings)

    def _tested(self, sampling: Sampling, held_out: SizingRows) -> Pruned:
        small = is_small(sampling)
        if self.min_samples_leaf == "auto" and self.min_samples_split == 2 and not small:
            sampling = sampling.without_copies()  # no parameter counts rows, so copies need not
        examples = sampling.examples

        def select(settings: Settings, robust: bool) -> Pruned:
            own = with_targets_capped(sampling) if robust else sampling
            grown, table = self._select(self._cart_grower(own.examples, settings), own, held_out)
            return Pruned(with_true_figures(grown, own, examples.y), table)

        return self._tuned(select, examples.schema, examples.n_copies, small)

    def _tuned(self, select: Callable[[Any, bool], Pruned], schema: Schema, n_rows: int, small: bool) -> Pruned:
        """Settle the leaf size. ``select`` grows and prunes by some settings, with wild targets capped or not."""
        settings = self._settings(schema, n_rows, held_out=True, tuned=not small)
        found = select(settings, settings.criterion == "squared_error" and self.shrinkage != 0 and not small)
        if self.min_samples_leaf == "auto" and not small and _may_be_noiseless(found):
            free = replace(settings, min_samples_leaf=1)
            if _is_noiseless(exact := select(free, False), found):
                found, settings = exact, free
        self.min_samples_leaf_ = settings.min_samples_leaf
        return found._replace(grown=self._constrained(found.grown, settings))

    def _cart_grower(self, examples: Examples, settings: Settings) -> Grower:
        if self.criterion == "poisson":
            check_counts(examples.schema.target.name, examples.y.min(), examples.y.max())
        if examples.copies is not None:
            return lambda part, threads: CartGrower(
                (lambda e: replace(e.take(np.repeat(np.arange(e.n_rows), e.copies)), weight=None, copies=None))(
                    examples if part is None else examples.take(*part)
                ),
                settings,
                threads,
            )(None, threads)
        grower = CartGrower(examples, settings, self._threads)
        return lambda part, threads: grower(part and part.rows, threads)

    def _constrained(self, tree: Tree, settings: Settings) -> Tree:
        """Shrinkage can undo a monotonic constraint, so the values are clipped again."""
        if settings.monotonic is None or not tree.shrinkage:
            return tree
        return clip_to_constraints(tree, settings.monotonic)

    def _candidates(self, examples: Examples, here: Examples) -> list[Candidate]:
        return cart_candidates(here, self._learner(examples))

    def _learner(self, examples: Examples) -> Settings:
        """The settings by which the fitted tree grew."""
        settings = self._settings(examples.schema, examples.n_copies, not np.isnan(self._pruning.loss).all())
        if self.min_samples_leaf == "auto":
            settings = replace(settings, min_samples_leaf=vars(self).get("min_samples_leaf_", 1))
        return replace(settings, criterion=self._tree.criterion)

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False, tuned: bool = False) -> Settings:
        """``held_out``: such rows will choose the size. ``tuned``: "auto" means more than the textbook's value."""
        criterion = {"auto": "entropy" if tuned else "gini", "log_loss": "entropy"}.get(self.criterion, self.criterion)
        leaf = self.min_samples_leaf
        return Settings(
            criterion,
            self.max_depth,
            self.max_leaf_nodes,
            count_rows(self.min_samples_split, n_rows),
            (AUTOMATIC_LEAF if tuned else 1) if isinstance(leaf, str) else count_rows(leaf, n_rows),
            self.min_impurity_decrease,
            self.missing == "surrogate",
            _directions(self.monotonic_cst, schema),
            held_out,
        )


def _may_be_noiseless(found: Pruned) -> bool:
    """Whether smaller leaves are worth a second cross-validation."""
    tree, loss = found.grown, found.table.loss
    pure_share = tree.rows[(tree.n_children == 0) & (tree.impurity == 0)].sum() / tree.rows[0]
    if tree.rows[0] <= FEW_ROWS:
        return bool(pure_share < 1)
    return bool(MOSTLY_PURE <= pure_share < 1 and found.loss <= MOSTLY_EXPLAINED * loss[-1])


def _is_noiseless(exact: Pruned, found: Pruned) -> bool:
    """Whether held-out rows bear out leaves of any size. Losses count as shares of the root's."""
    small, large = (pruned.loss / (pruned.table.loss[-1] or 1) for pruned in (exact, found))
    return small < large and small <= max(CLEAR_GAIN * large, NEXT_TO_NO_LOSS)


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
    criterion : {"auto", "gini", "entropy", "log_loss"}
        The last two are the same. "auto" is entropy where held-out rows choose the size, and otherwise Gini.
    max_depth, max_leaf_nodes : int, optional
        Limits on the grown tree. Under ``max_leaf_nodes`` the split that gains most is made first.
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of the table. "auto" gives a
        leaf 5 where held-out rows choose the size, unless they show the table to be free of noise, and otherwise 1.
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

    _allowed: ClassVar[dict[str, Allowed]] = {**_ALLOWED, "criterion": one_of("auto", *CLASS_CRITERIA, "log_loss")}

    def __init__(
        self,
        criterion: str = "auto",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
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

    The other parameters are those of `CARTClassifier`. Risk and held-out loss are those of the criterion, under either
    ``prune_risk``.

    Examples
    --------
    >>> CARTRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 12]).predict([[2.5], [2.6]])
    array([ 1., 11.])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**_ALLOWED, "criterion": one_of("squared_error", "poisson")}

    def __init__(
        self,
        criterion: str = "squared_error",
        *,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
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
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())
