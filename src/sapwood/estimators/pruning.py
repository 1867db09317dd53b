"""Cost-complexity pruning, for every estimator that has it."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch, check_random_state

from sapwood.data.examples import Examples, examples_for
from sapwood.data.sources import open_source
from sapwood.estimators.base import TreeEstimator, on_dask
from sapwood.learn import selection
from sapwood.learn.pruning import with_alphas
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd


class SizedEstimator(TreeEstimator):
    """An estimator that can choose its tree's size on held-out rows. A subclass does so in ``_fit``."""

    prune: bool
    cv: Any
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn a tree and, if ``prune`` is set, choose its size.

        Parameters
        ----------
        X : pandas, polars or Arrow table, or array of shape (rows, features)
            Text, categories, dates and gaps are taken as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Rows of weight 0 are dropped.
        X_val, y_val : optional
            Rows on which to choose the size, instead of by cross-validation.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: give both or neither")
        return self._fit(X, y, sample_weight, X_val, y_val)

    def _fit(self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any) -> Self:
        raise NotImplementedError


class PrunedEstimator(SizedEstimator):
    """A subclass says in ``_grower`` how a tree is grown; its size is chosen here."""

    prune_risk: str = "impurity"
    prune_rule: str = "min"
    ccp_alpha: float | None = None

    _grown: Tree  # with its alphas; `tree_` is one of its subtrees

    def _fit(self, X: Any, y: Any, sample_weight: Any, X_val: Any, y_val: Any) -> Self:
        if on_dask(X):
            from sapwood.estimators import distributed

            return distributed.fit(self, X, y, sample_weight, X_val, y_val)
        examples = self._examples(X, y, sample_weight)
        validation = None if X_val is None else examples_for(examples.schema, X_val, y_val)
        held_out = bool(self.prune and self.ccp_alpha is None)
        validates = held_out and validation is None
        folds = folds_for(self.cv, self.random_state, examples, X, y) if validates else None
        too_small = validates and folds is None
        grow = self._grower(examples, held_out=held_out and not too_small)
        # The folds come first, so that two grown trees are never in memory together.
        curves = selection.measure_folds(grow, examples, folds, self.prune_risk, self._threads) if folds else None
        grown = with_alphas(grow(None, self._threads), self.prune_risk)
        del grow
        table = None
        if curves is not None:
            table = selection.cross_validate(grown, curves, self.prune_risk, self.prune_rule)
        elif held_out and validation is not None:
            table = selection.validate(grown, validation, self.prune_risk, self.prune_rule)
        elif self.prune and self.ccp_alpha is not None:
            table = selection.untested(grown, self.prune_risk, self.ccp_alpha)
        return self._keep(replace(grown, note="too_small") if too_small else grown, table)

    def _grower(self, examples: Examples, held_out: bool) -> selection.Grower:
        """What grows the trees of one fit, the one on all rows last. ``held_out``: such rows will choose the size."""
        raise NotImplementedError

    def _keep(self, grown: Tree, table: PruningTable | None) -> Self:
        self._grown = self.tree_ = grown
        self.__dict__.pop("_pruning", None)
        if table is not None:
            self._pruning = table
            self.tree_ = grown if table.chosen is None else grown.pruned(table.alpha[table.chosen])
        return self

    @cached_property
    def _pruning(self) -> PruningTable:
        return selection.untested(self._tree, self.prune_risk)

    @property
    def pruning_table_(self) -> "pd.DataFrame":
        """A row for each subtree, largest first: ``alpha``, ``leaves``, training ``risk``, held-out ``loss`` with
        its standard error ``loss_se``, and whether it was ``chosen``."""
        return self._pruning.to_frame()

    def pruned(self, max_leaf_nodes: int) -> Self:
        """A new fitted estimator with the largest subtree of the pruning sequence that has at most this many
        leaves. Nothing is grown again."""
        if not isinstance(max_leaf_nodes, Integral) or max_leaf_nodes < 1:
            raise ValueError(f"max_leaf_nodes must be a whole number from 1, not {max_leaf_nodes!r}")
        table = self._pruning
        chosen = int(np.argmax(table.leaves <= min(max_leaf_nodes, self._grown.n_leaves)))
        table = replace(table, chosen=chosen, method="max_leaf_nodes")
        return copy.copy(self)._keep(replace(self._grown, note=None), table)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree and give its ``ccp_alphas``, with the ``impurities`` (risks) and ``leaves`` of the subtrees."""
        table = clone(self).set_params(prune=False).fit(X, y, sample_weight)._pruning
        return Bunch(ccp_alphas=table.alpha, impurities=table.risk, leaves=table.leaves)


def folds_for(cv: Any, random_state: Any, examples: Examples, X: Any, y: Any) -> Sequence[selection.Fold] | None:
    """The folds that ``cv`` stands for, or None if the table is too small. Given folds are used at any size."""
    if isinstance(cv, Integral):
        if examples.n_rows < selection.LEAST_ROWS:
            return None
        return selection.ShuffledFolds(examples, int(cv), check_random_state(random_state))
    n_given = examples.n_rows if examples.kept is None else len(y if hasattr(y, "__len__") else np.asarray(y))
    if "Group" in type(cv).__name__ and type(cv).__module__.startswith("sklearn"):
        raise ValueError("fit is not told the groups: give the folds instead, as cv=list(cv.split(X, y, groups))")
    given = cv.split(open_source(X).native, y) if hasattr(cv, "split") else cv
    folds = []
    for train, test in given:
        member = np.zeros((2, n_given), bool)
        try:
            member[0, np.asarray(train)], member[1, np.asarray(test)] = True, True
        except IndexError as error:
            raise ValueError(f"cv must give non-empty lists of this table's rows: {error}") from None
        if member.all(axis=0).any():
            raise ValueError(f"a split of cv both grows and tests on row {member.all(axis=0).argmax()}")
        member = member if examples.kept is None else member[:, examples.kept]
        if member.any(axis=1).all():
            folds.append((np.flatnonzero(member[0]), np.flatnonzero(member[1])))
    if not folds:
        raise ValueError("cv gave no split with rows to grow on and rows to test on. A generator works only once")
    return folds
