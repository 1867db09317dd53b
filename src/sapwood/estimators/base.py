"""What every estimator does once it has a `Tree`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from sapwood._threads import count_threads
from sapwood.data.encode import encode
from sapwood.data.examples import Examples, right_answers, training_examples
from sapwood.data.target import check_weights, class_weights, cost_matrix, event_position
from sapwood.estimators.editing import EditingMixin
from sapwood.estimators.exporting import ExportMixin
from sapwood.estimators.parameters import COMMON, Allowed, check_parameters
from sapwood.estimators.shap_values import ShapMixin
from sapwood.estimators.validating import ValidationMixin
from sapwood.learn.intervals import check_request, intervals
from sapwood.learn.quantiles import with_quantiles
from sapwood.tree import predict
from sapwood.tree.target import ClassTarget
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


def on_dask(X: Any) -> bool:
    """Whether ``X`` is a Dask collection. Dask is not imported to find out."""
    return hasattr(type(X), "__dask_graph__")


class TreeEstimator(ValidationMixin, EditingMixin, ExportMixin, ShapMixin, BaseEstimator):
    """A subclass names its parameters in ``__init__`` and turns examples into a tree in ``_learn``."""

    _allowed: ClassVar[dict[str, Allowed]] = COMMON
    _regressor: ClassVar[str] = "CARTRegressor"  # suggested when a classifier is given a continuous target

    _grows_on_sparse: ClassVar[bool] = False  # otherwise a sparse X is made dense
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}  # as for scikit-learn's group splitters

    tree_: Tree
    n_jobs: int | None
    categorical_features: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep the arguments of ``__init__``, unchecked, under their own names, as scikit-learn requires."""
        self.__dict__.update((name, value) for name, value in arguments.items() if name != "self")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn a tree.

        Parameters
        ----------
        X : pandas, polars or Arrow table, or array of shape (rows, features)
            Text, categories, dates and missing values are taken as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Rows of weight 0 are dropped.
        groups : array of shape (rows,), optional
            For the learners that cross-validate. This one holds no rows out, and so has no use for it.
        """
        return self._fit_examples(self._examples(X, y, sample_weight))

    def _fit_examples(self, examples: Examples, groups: np.ndarray | None = None) -> Self:
        """All of ``fit`` that follows the encoding."""
        self.tree_ = with_quantiles(self._learn(examples), examples, threads=self._threads)
        return self

    def _learn(self, examples: Examples) -> Tree:
        raise NotImplementedError

    def _examples(self, X: Any, y: Any, sample_weight: Any) -> Examples:
        if on_dask(X):
            self._refuse_dask()
        check_parameters(self, self._allowed)
        self.__dict__.pop("edits_", None)  # they led to the tree that a fit replaces
        examples = training_examples(
            X,
            y,
            sample_weight,
            classify=isinstance(self, ClassifierMixin),
            categorical_features=self.categorical_features,
            regressor=self._regressor,
            threads=self._threads,
            sparse=self._grows_on_sparse,
        )
        return self._with_target_parameters(examples)

    def _with_target_parameters(self, examples: Examples, totals: np.ndarray | None = None) -> Examples:
        """The examples with what the parameters say of the target. ``totals`` stands in for rows that are elsewhere."""
        return examples

    def _refuse_dask(self) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} is not distributed: only CART and ID3 fit a Dask frame. "
            "Use one of those, or a sample that fits in memory: frame.sample(frac=...).compute()"
        )

    @property
    def _threads(self) -> int:
        return count_threads(self.n_jobs)

    @property
    def _tree(self) -> Tree:
        """The fitted tree, or a clear error."""
        if "tree_" not in self.__dict__:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")
        return self.tree_

    def _answer(self, question: Any, X: Any) -> np.ndarray:
        tree, threads = self._tree, self._threads
        if on_dask(X):
            from sapwood.estimators import distributed

            return distributed.answer(question, tree, X, type(self).__name__)
        return question(tree, encode(X, tree.schema, type(self).__name__, threads, narrow=True, sparse=True), threads)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or its predicted number. Frames are matched to the model by column name."""
        return self._answer(predict.predict, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """A classifier's accuracy, or a regressor's R²."""
        if on_dask(X):
            from sapwood.estimators import distributed

            return distributed.score(self._tree, X, y, sample_weight, type(self).__name__)
        if not isinstance(self, ClassifierMixin):
            return RegressorMixin.score(self, X, y, sample_weight)
        if not len(predicted := self.predict(X)):
            raise ValueError("X has no rows, so there is nothing to score")
        return float(np.average(right_answers(predicted, y), weights=check_weights(sample_weight, len(predicted))))

    def apply(self, X: Any) -> np.ndarray:
        """The node that answers for each row: its leaf, the node that stopped it, or a blend's heaviest leaf."""
        return self._answer(predict.apply, X)

    def decision_path(self, X: Any) -> "csr_matrix":
        """A sparse (rows, nodes) matrix with a 1 for each node from the root to the one that `apply` gives."""
        from scipy.sparse import csr_matrix

        if on_dask(X):
            raise TypeError("decision_path is not distributed: use apply, or compute the rows first")
        start, nodes = predict.paths(self._tree, self.apply(X))
        return csr_matrix((np.ones(len(nodes), np.int64), nodes, start), (len(start) - 1, self.tree_.n_nodes))

    def get_depth(self) -> int:
        """The most questions that any row is asked."""
        return self._tree.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        return self._tree.n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove."""
        return self._tree.importances()

    @property
    def n_features_in_(self) -> int:
        return len(self._tree.schema.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._tree.schema.named:
            raise AttributeError("feature_names_in_ is there only after fitting a table with column names")
        return np.array(self.tree_.schema.names, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class TreeClassifier(ClassifierMixin, TreeEstimator):
    score = TreeEstimator.score

    @property
    def classes_(self) -> np.ndarray:
        """The labels, sorted."""
        classes = self._tree.schema.classes
        assert classes is not None
        return classes

    @property
    def n_classes_(self) -> int:
        return len(self.classes_)

    @property
    def event_(self) -> Any:
        """The class that texts, pictures and scores speak of; None if there is none."""
        event = self._tree.schema.target.ranked_output
        return None if event is None else self.classes_.tolist()[event]

    def _with_target_parameters(self, examples: Examples, totals: np.ndarray | None = None) -> Examples:
        name, classes = examples.schema.target.name, examples.schema.classes
        assert classes is not None
        totals = examples.class_totals() if totals is None else totals
        target = ClassTarget(name, classes, event_position(getattr(self, "event", None), classes, totals))
        return replace(
            examples,
            schema=replace(examples.schema, target=target),
            class_weight=class_weights(getattr(self, "class_weight", None), classes, totals),
            costs=cost_matrix(getattr(self, "costs", None), classes),
        )

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's class probabilities, in the order of ``classes_``. Costs do not change them."""
        return self._answer(predict.values, X)


class TreeRegressor(RegressorMixin, TreeEstimator):
    score = TreeEstimator.score

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """For each row, the (low, high) ends between which its target lies with the chance ``coverage``.

        An interval follows the spread and the skew of the row's leaf, and always holds the prediction. With sample
        weights, ``coverage`` is a share of the weight.

        Examples
        --------
        >>> from sapwood import CARTRegressor
        >>> X, y = [[0]] * 1000 + [[1]] * 1000, [*np.linspace(0, 10, 1000), *np.linspace(100, 200, 1000)]
        >>> CARTRegressor().fit(X, y).predict_interval([[0], [1]], coverage=0.8).round()
        array([[  1.,   9.],
               [110., 190.]])
        """
        check_request(self._tree, coverage)
        return self._answer(partial(intervals, coverage=coverage), X)
