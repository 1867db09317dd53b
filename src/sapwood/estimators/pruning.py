"""Pruning a grown tree, for CART and ID3."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.estimators.sizing import (
    SizedEstimator,
    SizingRows,
    capped_at,
    is_small,
    with_targets_capped,
    without_copies,
)
from sapwood.learn import outliers, stepwise
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.grow import grow, grow_nodes
from sapwood.learn.intervals import has_lone_rows, with_optimism
from sapwood.learn.leaf_size import has_tiny_segments
from sapwood.learn.pruning import with_alphas
from sapwood.learn.quantiles import with_quantiles, with_quantiles_near
from sapwood.learn.sample_size import with_effective_rows, with_true_figures
from sapwood.learn.selection import Grower, Pruned, Selection, untested
from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    import pandas as pd

# Grows a tree by some settings, with wild targets capped or not, and chooses its size.
Select = Callable[[Any, bool], Pruned]


class PrunedEstimator(SizedEstimator):
    """A subclass says in ``_settings`` how a tree is grown; its size is chosen here."""

    _grows_on_sparse: ClassVar[bool] = True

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
        sampling = self._sampling(examples, groups)
        if self._tests_sizes and (any(held_out) or not is_small(sampling)):
            grown, table = self._tested(sampling, held_out)
            n_draws = sampling.n_draws if groups is None else None  # among groups, copies were not looked for
            return self._keep(with_quantiles_near(grown, table, examples, n_draws), table)
        examples = sampling.examples
        settings = self._settings(examples.schema, examples.n_copies)
        nodes = grow_nodes(settings, self._table(examples), examples, self._threads, last=True)
        tree = with_effective_rows(settings.finish(nodes, examples, None), sampling)
        tree = with_alphas(self._finished(tree, settings, tested=False), self.prune_risk)
        if self.ccp_alpha is not None:
            tree = with_quantiles_near(tree, untested(tree, self.prune_risk, self.ccp_alpha), examples)
        elif self.prune or not has_lone_rows(tree):
            tree = with_quantiles(tree, examples, nodes.reached)
        return self._keep_untested(tree, held_out.validation)

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any) -> Self:
        from sapwood.estimators import distributed

        self.__dict__.pop("edits_", None)
        return distributed.fit(self, X, y, sample_weight, groups, X_val, y_val)

    def _check_stepwise(self, validates: bool) -> None:
        if isinstance(self.prune, str) and not validates:
            raise ValueError(f"prune={self.prune!r} tests each node on a validation set: give X_val and y_val")
        if isinstance(self.prune, str) and self.ccp_alpha is not None:
            raise ValueError(f"prune={self.prune!r} and ccp_alpha are two ways to prune: choose one")

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False) -> Any:
        """How the tree grows, on a table of so many rows. ``held_out``: such rows will choose the size."""
        raise NotImplementedError

    def _table(self, examples: Examples) -> Table:
        return Table(examples, self._threads)

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        """``totals`` is each class's weight, or empty."""
        return Selection(self.prune_risk, self.prune_rule)

    def _tuned(self, select: Select, schema: Schema, n_rows: int, small: bool, tiny_segments: bool = False) -> Pruned:
        """Call ``select`` with the settings to try, and give the result to keep."""
        return select(self._settings(schema, n_rows, held_out=True), False)

    def _finished(self, tree: Tree, settings: Any, tested: bool) -> Tree:
        """The last word on a grown tree, whether held-out rows have ``tested`` it or not."""
        return tree

    @property
    def _counts_rows(self) -> bool:
        """Whether a parameter counts rows, so that copies of a row must be kept."""
        return False

    def _grower(self, examples: Examples, settings: Any) -> Grower:
        """What grows the trees of one fit, the one on all rows last."""
        table = self._table(examples)
        return lambda part, threads: grow(settings, table, threads, *part or (), last=part is None)

    def _tested(self, sampling: Sampling, held_out: SizingRows) -> Pruned:
        """Grow a tree and choose its size on held-out rows."""
        small = is_small(sampling)
        if not (small or self._counts_rows):
            sampling, held_out = without_copies(sampling, held_out)
        examples, threads = sampling.examples, self._threads
        selection = self._selection(examples.class_totals(), small)
        folds = held_out.folds or (self._shuffled_folds(sampling) if held_out.validation is None else ())

        def select(settings: Any, robust: bool) -> Pruned:
            found = select_on(own := with_targets_capped(sampling) if robust else sampling, settings)
            if robust and found.loss > (1 - outliers.LITTLE_GAIN) * found.table.loss[-1]:
                limits = outliers.fences_against_codes(own.examples.y, examples.weight)
                return found if limits is None else select_on(capped_at(own, limits), settings)
            return found

        def select_on(own: Sampling, settings: Any) -> Pruned:
            grower = self._grower(own.examples, settings)
            if held_out.validation is None:
                grown, table = selection.cross_validate(grower, own, folds, threads)
            else:
                grown, table = selection.validate(grower, own, held_out.validation, threads)
            return Pruned(with_true_figures(grown, own, examples.y), table)

        return self._tuned(select, examples.schema, examples.n_copies, small, has_tiny_segments(sampling))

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
            if table.chosen is not None:
                self.tree_ = with_optimism(grown.pruned(table.alpha[table.chosen]), table.loss[table.chosen])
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
