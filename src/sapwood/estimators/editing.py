"""The methods that give a tree to a person to edit, or count it on other rows, and what the editor asks of a model."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils import check_random_state

from sapwood.data.encode import IdentifierWarning, encode_training, select_columns
from sapwood.data.examples import Examples, examples_for, row_weights
from sapwood.data.sampling import Sampling, are_whole
from sapwood.data.sources import open_source
from sapwood.data.sparse import dense
from sapwood.data.target import check_counts
from sapwood.estimators import constraints
from sapwood.learn.chaid.grow import chaid_sampling
from sapwood.learn.criteria import CRITERIA
from sapwood.learn.intervals import LEAST_OPTIMISM
from sapwood.learn.pruning import with_alphas
from sapwood.learn.quantiles import with_quantiles
from sapwood.learn.selection import LEAST_ROWS
from sapwood.tree.schema import Kind, Schema
from sapwood.tree.tables import Splits
from sapwood.tree.tree import STOP, Tree

if TYPE_CHECKING:
    from sapwood.editor.editor import Editor
    from sapwood.learn.candidates import Learner
    from sapwood.learn.engine.table import Table

# What describes the search that gave a tree, and so is not true of an edited or a recounted one.
_OF_THE_SEARCH = ("_grown", "_pruning", "_sizes", "pruning_steps_")


class EditingMixin:
    # From `TreeEstimator`.
    tree_: Tree
    categorical_features: Any
    _tree: Any
    _threads: Any
    _examples: Any
    _learner: Any

    def edit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> "Editor":
        """Build or change a tree by hand. This estimator stays as it is.

        A fitted model's tree is counted on these rows, as in `recounted`. An unfitted one starts from a lone root.

        Parameters
        ----------
        X, y, sample_weight
            The training rows.
        X_val, y_val, sample_weight_val : optional
            Held-out rows, on which every step is scored.

        Returns
        -------
        Editor
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: give both or neither")
        if X_val is None and sample_weight_val is not None:
            raise ValueError("sample_weight_val is for held-out rows: give X_val and y_val too")
        if "tree_" in vars(self):
            examples = self._known_rows(self._schema_with_idle_columns(X), X, y, sample_weight)
        else:
            examples = self._examples(X, y, sample_weight)
        held_out = None if X_val is None else _own(self._known_rows(examples.schema, X_val, y_val, sample_weight_val))
        weights = {"sample_weight": sample_weight, "sample_weight_val": sample_weight_val}
        return self._edit(_own(examples), held_out, None, [name for name, own in weights.items() if own is not None])

    def _edit(
        self: Any, examples: Examples, held_out: Examples | None = None, groups: Any = None, weights: Sequence[str] = ()
    ) -> "Editor":
        """`edit`, from encoded rows, whose schema the models will have. ``weights`` are its arguments of that kind."""
        from sapwood.editor.editor import Editor

        return Editor(self, examples, held_out, groups, weights)

    def recounted(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A new model with the same questions, and with the counts and values of these rows.

        The shrinkage, class weights, costs and monotonic constraints stay the same, and are applied to the new counts.
        A model tree's equations are fitted anew. A node that no row reaches answers as its parent does.

        Examples
        --------
        >>> from sapwood import CARTRegressor
        >>> model = CARTRegressor(max_depth=1).fit([[1], [2], [3], [4]], [0, 2, 10, 12])
        >>> model.recounted([[1], [2], [4]], [4, 6, 20]).predict([[1], [4]])
        array([ 5., 20.])
        """
        return self._recounted(self._known_rows(self._tree.schema, X, y, sample_weight))

    def _recounted(self, examples: Examples) -> Self:
        from sapwood.editor.counting import Counting
        from sapwood.editor.limits import LimitWarning, on_constraints
        from sapwood.explain.language import Say

        model, sampling, learner = self._counted_on(examples, None)
        counting = Counting(sampling, learner, self._threads)
        counted = counting.whole(model.tree_)
        tree = counting.finished(counted, model.tree_.shrinkage)
        for remark in on_constraints(counting.directions, counted, tree, None):
            warnings.warn(remark.text(Say()), LimitWarning, stacklevel=3)
        are_own_rows = np.allclose(tree.weight, model.tree_.weight)
        optimism = model.tree_.optimism if are_own_rows else LEAST_OPTIMISM
        return model._holding(tree if examples.n_classes else replace(tree, optimism=optimism), sampling.examples, [])

    def _known_rows(self, schema: Schema, X: Any, y: Any, sample_weight: Any) -> Examples:
        if hasattr(type(X), "__dask_graph__"):
            raise TypeError("editing and recounting are not distributed: compute the rows, or a sample of them, first")
        return examples_for(schema, X, y, row_weights(schema, X, sample_weight), self._threads)

    def _schema_with_idle_columns(self, X: Any) -> Schema:
        """A model file leaves out the levels of a large category that its tree never reads. They come from ``X``."""
        schema, source = self.tree_.schema, open_source(X)
        idle = {j for j, own in enumerate(schema.columns) if own.kind is Kind.IGNORED} | self.tree_.private_features
        if not idle or (source.names is None and source.n_columns != len(schema.columns)):
            return schema
        chosen = select_columns(self.categorical_features, schema.names, "categorical_features")
        names = source.names or schema.names
        categorical = [place for place, name in enumerate(names) if name in {schema.names[j] for j in chosen}]
        with warnings.catch_warnings(action="ignore", category=IdentifierWarning):
            found = dict(zip(names, encode_training(source, categorical, None, self._threads)[0], strict=True))
        columns = [
            replace(found[own.name], name=own.name) if j in idle and own.name in found else own
            for j, own in enumerate(schema.columns)
        ]
        return replace(schema, columns=tuple(columns))

    # For the editor

    def _reproducible(self) -> Self:
        """A copy whose random choices are the same in every fit, so that a script can repeat them."""
        model: Any = copy.copy(self)
        if not isinstance(getattr(self, "random_state", 0), Integral):
            model.random_state = int(check_random_state(model.random_state).randint(2**31 - 1))
        return model

    def _counted_on(self, examples: Examples, groups: np.ndarray | None) -> tuple[Self, Sampling, "Learner"]:
        """A copy with its tree or else a lone root, how these rows came about, and the settings of its search."""
        model: Any = copy.copy(self)
        schema, tree = examples.schema, vars(self).get("tree_")
        if examples.n_classes and (n_unknown := np.count_nonzero(examples.y < 0)):
            raise ValueError(
                f"{n_unknown:,} row(s) have a class of {schema.target.name!r} that the model does not have. "
                "Leave them out, or fit a new model"
            )
        if tree is not None:
            examples = replace(examples, class_weight=tree.class_weight, costs=tree.costs)
            if tree.criterion == "poisson":
                check_counts(schema.target.name, examples.y.min(), examples.y.max())
        sampling = model._sampling_as_before(examples, groups)
        learner = model._learner(sampling.examples)
        if tree is None:
            tree = _lone_root(examples, learner, getattr(self, "_given_pull", 0.0))
            if hasattr(self, "weights_are") and hasattr(self, "min_samples_leaf"):
                model.min_samples_leaf_ = learner.min_samples_leaf
        steps = constraints.round_steps(getattr(self, "round_to", None), schema)
        model.tree_ = replace(
            tree,
            schema=schema,
            monotone=constraints.directions_in_words(getattr(learner, "monotonic", None), schema),
            round_to={schema.names[feature]: step for feature, step in steps.items()},
        )
        return model, sampling, learner

    def _sampling_as_before(self: Any, examples: Examples, groups: np.ndarray | None) -> Sampling:
        """Weights mean what they did in the fit, if they can. Copies of a row count once where they would in a fit."""
        if not hasattr(self, "weights_are"):
            return Sampling(examples)
        settled, before = copy.copy(self), getattr(self, "weights_are_", None)
        if before == "relative" or (before and examples.weight is not None and are_whole(examples.weight)):
            settled.weights_are = before
        if hasattr(settled, "_sampling"):
            sampling = settled._sampling(examples, groups)
        else:
            sampling = chaid_sampling(examples, settled.weights_are, groups)
        self.weights_are_ = sampling.weights_are
        merges = (
            getattr(self, "_tests_sizes", False)
            and not getattr(self, "_counts_rows", False)
            and sampling.n_draws >= LEAST_ROWS
        )
        return sampling if merges else replace(sampling, draw=None)

    def _table_for_editing(self, examples: Examples, tree: Tree) -> "Table":
        from sapwood.learn.engine.table import Table

        if tree.capped is not None:
            examples = replace(examples, y=examples.y.clip(*tree.capped))
        steps = constraints.round_steps(getattr(self, "round_to", None), examples.schema)
        return Table(examples, self._threads, steps)

    def _forced_splits(self) -> list[tuple[int, float | None]]:
        return constraints.forced_splits(getattr(self, "first_splits", None), self.tree_.schema)

    def _holding(self, tree: Tree, examples: Examples, edits: list[dict[str, Any]]) -> Self:
        """A new fitted estimator with a tree that was counted on these examples, after these further edits."""
        model: Any = copy.copy(self)
        for stale in _OF_THE_SEARCH:
            vars(model).pop(stale, None)
        if "metadata_" in vars(model):
            model.metadata_ = copy.deepcopy(model.metadata_)
        if edits := [*getattr(self, "edits_", ()), *edits]:
            model.edits_ = copy.deepcopy(edits)
        if hasattr(model, "time_limit"):
            model.is_optimal_ = False
        model.tree_ = tree = with_quantiles(tree, examples, threads=self._threads)
        return model._keep(with_alphas(tree, model.prune_risk), None) if hasattr(model, "prune_risk") else model


def _own(examples: Examples) -> Examples:
    """A dense copy, as an editor lives on while the user's arrays may change. It is read a column at a time."""
    weight = None if examples.weight is None else examples.weight.copy()
    return replace(examples, X=np.array(dense(examples.X), order="F"), y=examples.y.copy(), weight=weight)


def _lone_root(examples: Examples, learner: "Learner", pull: float) -> Tree:
    """Its figures are yet to be counted."""
    criterion = getattr(learner, "criterion", None)
    if criterion not in CRITERIA:
        criterion = "entropy" if examples.n_classes else "squared_error"
    nothing = np.zeros(1)
    shape = nothing, Splits.pack([()]), np.full(1, STOP), nothing
    value = np.zeros((1, examples.schema.target.n_outputs))
    figures = nothing, nothing, value, nothing
    return Tree(
        examples.schema, criterion, *shape, *figures, None, examples.costs, examples.class_weight, shrinkage=pull
    )
