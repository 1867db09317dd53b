"""What the estimators share that choose their tree's size on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_random_state

from sapwood.data.examples import Examples, examples_for
from sapwood.data.repeats import first_places
from sapwood.data.sampling import Sampling, sampling_of, with_counts
from sapwood.data.sources import open_source
from sapwood.data.target import encode_groups
from sapwood.estimators.base import TreeEstimator, on_dask
from sapwood.learn import outliers
from sapwood.learn.folds import Fold, ShuffledFolds, given_folds, n_units
from sapwood.learn.selection import LEAST_ROWS

RARE = 0.03  # of the weight
FOLDS, FOLDS_OF_LARGE_TABLE, LARGE_TABLE = 10, 5, 10_000


class SizingRows(NamedTuple):
    """The rows that the user has set apart for choosing the size, if any."""

    validation: Examples | None = None
    folds: Sequence[Fold] | None = None


class SizedEstimator(TreeEstimator):
    """A subclass makes its tree, and chooses the size, in ``_fit_examples``."""

    prune: Any
    cv: Any
    random_state: Any
    weights_are: str
    level_penalty: bool

    weights_are_: str | None

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, X_val: Any = None, y_val: Any = None
    ) -> Self:
        """Learn a tree and, if ``prune`` is set, choose its size.

        Parameters
        ----------
        X : pandas, polars or Arrow table, or array of shape (rows, features)
            Text, categories, dates and missing values are taken as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Rows of weight 0 are dropped. ``weights_are`` says what the others mean.
        groups : array of shape (rows,), optional
            Rows with the same value, such as the visits of one patient, stay in one fold.
        X_val, y_val : optional
            Rows on which to choose the size, instead of by cross-validation.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("X_val and y_val go together: give both or neither")
        if on_dask(X):
            return self._fit_on_dask(X, y, sample_weight, groups, X_val, y_val)
        examples = self._examples(X, y, sample_weight)
        held_out = SizingRows()
        if X_val is not None:
            held_out = SizingRows(validation=examples_for(examples.schema, X_val, y_val, sparse=self._grows_on_sparse))
        elif self._tests_sizes and not isinstance(self.cv, Integral | str):
            held_out = SizingRows(folds=folds_of(self.cv, examples, X, y, groups))
        return self._fit_examples(examples, encode_groups(groups, examples.n_given, examples.kept), held_out)

    def _fit_examples(self, examples: Examples, groups: np.ndarray | None = None, held_out: Any = None) -> Self:
        raise NotImplementedError

    def _fit_with_validation(self, examples: Examples, validation: Examples) -> Self:
        return self._fit_examples(examples, None, SizingRows(validation))

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, groups: Any, X_val: Any, y_val: Any) -> Self:
        self._refuse_dask()

    @property
    def _tests_sizes(self) -> bool:
        """Whether the parameters ask for the size to be chosen by its loss on held-out rows."""
        return bool(self.prune)

    @property
    def _needs_sampling(self) -> bool:
        """Whether the tree depends on how the rows came about. If not, that is not worked out."""
        return self._tests_sizes

    def _sampling(self, examples: Examples, groups: np.ndarray | None) -> Sampling:
        if self._needs_sampling:
            sampling = sampling_of(examples, self.weights_are, groups)
        elif self.weights_are == "counts" and examples.weight is not None:
            sampling = Sampling(with_counts(examples), "counts")
        else:
            sampling = Sampling(examples)
        self.weights_are_ = sampling.weights_are
        return sampling

    def _shuffled_folds(self, sampling: Sampling, enough: bool = False) -> ShuffledFolds:
        """With ``enough``, or with ``cv="auto"``, a large table is tested on only some of its folds."""
        if n_units(sampling) < 2:
            raise ValueError("every row is in the same group, so none can be held out. Drop groups, or give X_val")
        n_folds, random = self._n_folds(sampling.n_draws), check_random_state(self.random_state)
        return ShuffledFolds(sampling, n_folds, random, enough or not isinstance(self.cv, Integral))

    def _n_folds(self, n_rows: int) -> int:
        if isinstance(self.cv, Integral):
            return int(self.cv)
        return FOLDS if n_rows < LARGE_TABLE else FOLDS_OF_LARGE_TABLE


def is_small(sampling: Sampling) -> bool:
    """Whether a table has too few rows for cross-validation, and for the defaults that go with it."""
    return sampling.n_draws < LEAST_ROWS


def is_rare(totals: np.ndarray) -> bool:
    """Whether, given each class's weight, all but the commonest class together are rare."""
    return len(totals) > 1 and bool(0 < totals.sum() - totals.max() < RARE * totals.sum())


def without_copies(sampling: Sampling, held_out: SizingRows) -> tuple[Sampling, SizingRows]:
    """With one row for each draw. In the user's own folds, it stands where the first of its copies did."""
    if sampling.draw is None or held_out.folds is None:
        return sampling.without_copies(), held_out
    splits = ((train.rows, test.rows) for train, test in held_out.folds)
    folds = given_folds(splits, sampling.examples.n_rows, first_places(sampling.draw, sampling.n_draws))
    return sampling.without_copies(), SizingRows(folds=folds)


def with_targets_capped(sampling: Sampling) -> Sampling:
    """The same, unless the target is a number with a few wild values."""
    return capped_at(sampling, outliers.fences_of(sampling.examples, sampling.n_draws))


def capped_at(sampling: Sampling, limits: tuple[float, float] | None) -> Sampling:
    examples = sampling.examples
    return sampling if limits is None else replace(sampling, examples=replace(examples, y=examples.y.clip(*limits)))


def folds_of(cv: Any, examples: Examples, X: Any, y: Any, groups: Any) -> list[Fold]:
    """The folds of a splitter or a list."""
    if hasattr(cv, "split"):
        told = {} if groups is None else {"groups": groups}
        cv = cv.split(open_source(X).native, y, **told)
    return given_folds(cv, examples.n_given, examples.kept)
