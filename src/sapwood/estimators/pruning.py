"""Pruning a grown tree, for CART and ID3."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.estimators.sizing import SizedEstimator, SizingRows, is_small
from sapwood.learn import stepwise
from sapwood.learn.pruning import with_alphas
from sapwood.learn.selection import Grower, Pruned, Selection, untested
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd


class PrunedEstimator(SizedEstimator):
    """A subclass says in ``_grower`` how a tree is grown; its size is chosen here."""

    prune_risk: str = "impurity"
    prune_rule: str = "min"
    ccp_alpha: float | None = None

    pruning_steps_: "pd.DataFrame"
    _grown: Tree  # with its alphas; `tree_` is one of its subtrees

    @property
    def _tests_sizes(self) -> bool:
        return bool(self.prune) and not isinstance(self.prune, str) and self.ccp_alpha is None

    def _fit_examples(self, examples: Examples, groups: np.ndarray | None = None, held_out: Any = None) -> Self:
        held_out = held_out or SizingRows()
        self._check_stepwise(held_out.validation is not None)
        sampling = self._sampling(examples, groups, held_out)
        if self._tests_sizes and (any(held_out) or not is_small(sampling)):
            return self._keep(*self._tested(sampling, held_out))
        return self._keep_untested(with_alphas(self._untested(sampling), self.prune_risk), held_out.validation)

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any) -> Self:
        from sapwood.estimators import distributed

        return distributed.fit(self, X, y, sample_weight, groups, X_val, y_val)

    def _check_stepwise(self, validates: bool) -> None:
        if isinstance(self.prune, str) and not validates:
            raise ValueError(f"prune={self.prune!r} tests each node on a validation set: give X_val and y_val")
        if isinstance(self.prune, str) and self.ccp_alpha is not None:
            raise ValueError(f"prune={self.prune!r} and ccp_alpha are two ways to prune: choose one")

    def _grower(self, examples: Examples) -> Grower:
        """What grows the trees of one fit, the one on all rows last."""
        raise NotImplementedError

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        """``totals`` is each class's weight, or empty."""
        return Selection(self.prune_risk, self.prune_rule)

    def _untested(self, sampling: Sampling) -> Tree:
        """Grow the tree of a fit in which no held-out loss chooses the size."""
        return self._grower(sampling.examples)(None, self._threads)

    def _tested(self, sampling: Sampling, held_out: SizingRows) -> Pruned:
        """Grow a tree and choose its size on held-out rows."""
        return self._select(self._grower(sampling.examples), sampling, held_out)

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False) -> Any:
        """How the tree grows, on a table of so many rows. ``held_out``: such rows will choose the size."""
        raise NotImplementedError

    def _tuned(self, select: Callable[[Any, bool], Pruned], schema: Schema, n_rows: int, small: bool) -> Pruned:
        return select(self._settings(schema, n_rows, held_out=True), False)

    def _as_given(self, tree: Tree, settings: Any) -> Tree:
        """Finish a tree that no held-out loss will prune."""
        return tree

    def _select(self, grow: Grower, sampling: Sampling, held_out: SizingRows) -> Pruned:
        selection = self._selection(sampling.examples.class_totals(), is_small(sampling))
        if held_out.validation is not None:
            return selection.validate(grow, sampling, held_out.validation, self._threads)
        return selection.cross_validate(grow, sampling, held_out.folds or self._shuffled_folds(sampling), self._threads)

    def _keep_untested(self, grown: Tree, validation: Examples | None) -> Self:
        """Keep a tree whose size no held-out loss chooses."""
        if self.ccp_alpha is not None:
            return self._keep(grown, untested(grown, self.prune_risk, self.ccp_alpha))
        if not isinstance(self.prune, str) or validation is None:
            return self._keep(replace(grown, note="too_small") if self.prune else grown, None)
        pruned, steps = stepwise.prune_stepwise(grown, validation, self.prune)
        self._keep(with_alphas(pruned, self.prune_risk), None)
        self.pruning_steps_ = steps
        return self

    def _keep(self, grown: Tree, table: PruningTable | None) -> Self:
        self._grown = self.tree_ = grown
        for stale in ("_pruning", "pruning_steps_"):
            self.__dict__.pop(stale, None)
        if table is not None:
            self._pruning = table
            self.tree_ = grown if table.chosen is None else grown.pruned(table.alpha[table.chosen])
        return self

    @cached_property
    def _pruning(self) -> PruningTable:
        return untested(self._tree, self.prune_risk)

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
        if max_leaf_nodes < table.leaves[-1]:
            raise ValueError(f"the forced splits alone make {table.leaves[-1]} leaves, more than {max_leaf_nodes}")
        chosen = int(np.argmax(table.leaves <= min(max_leaf_nodes, self._grown.n_leaves)))
        table = replace(table, chosen=chosen, method="max_leaf_nodes")
        return copy.copy(self)._keep(replace(self._grown, note=None), table)

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Grow a tree and give its ``ccp_alphas``, with the ``impurities`` (risks) and ``leaves`` of the subtrees."""
        table = clone(self).set_params(prune=False, ccp_alpha=None).fit(X, y, sample_weight)._pruning
        return Bunch(ccp_alphas=table.alpha, impurities=table.risk, leaves=table.leaves)
