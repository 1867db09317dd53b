"""The CHAID estimators."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.data.target import encode_groups
from sapwood.estimators.base import TreeClassifier, TreeEstimator, TreeRegressor
from sapwood.estimators.constraints import round_steps
from sapwood.estimators.parameters import AUTO, COMMON, Allowed, count_rows, number, whole
from sapwood.learn.chaid.categories import Categories
from sapwood.learn.chaid.grow import ChaidSettings, chaid_sampling, grow_chaid
from sapwood.learn.chaid.merging import MOST_CATEGORIES
from sapwood.learn.quantiles import with_quantiles
from sapwood.learn.sample_size import with_true_figures

# The automatic leaf is SPSS's on a large table. Below that it falls with the square of the table's size: on fifteen
# tables of up to 1,000 rows, a leaf of 2% scored .75 in accuracy or R², and one of 5% scored .72.
LARGE_TABLE, LARGEST_LEAF, SMALLEST_LEAF = 1000, 50, 3

_ALPHA = number(lambda alpha: 0 < alpha <= 1, "above 0 and at most 1")


class CHAID(TreeEstimator):
    """What the classifier and the regressor share."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **COMMON,
        "alpha_split": _ALPHA,
        "alpha_merge": _ALPHA,
        "n_intervals": Allowed(
            lambda n: whole(2).test(n) and n <= MOST_CATEGORIES, f"a whole number from 2 to {MOST_CATEGORIES}"
        ),
        "min_samples_split": AUTO | COMMON["min_samples_split"],
        "min_samples_leaf": AUTO | COMMON["min_samples_leaf"],
    }
    _regressor: ClassVar[str] = "CHAIDRegressor"

    alpha_split: float
    alpha_merge: float
    n_intervals: int
    max_depth: int | None
    min_samples_split: float | str
    min_samples_leaf: float | str
    round_to: Mapping[Any, float] | None
    weights_are: str
    level_penalty: bool

    min_samples_leaf_: int
    weights_are_: str | None
    _design_effect: float = 1.0  # of the groups that `fit` was given

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Learn a tree.

        Parameters
        ----------
        X : pandas, polars or Arrow table, or array of shape (rows, features)
            Text, categories, dates and missing values are taken as they are.
        y : array of shape (rows,)
        sample_weight : array of shape (rows,), optional
            Rows of weight 0 are dropped. ``weights_are`` says what the others mean.
        groups : array of shape (rows,), optional
            Rows with the same value, such as the visits of one patient, count for less in the tests the more their
            targets agree.
        """
        examples = self._examples(X, y, sample_weight)
        return self._fit_examples(examples, encode_groups(groups, examples.n_given, examples.kept))

    def _fit_examples(self, examples: Examples, groups: np.ndarray | None = None) -> Self:
        sampling = chaid_sampling(examples, self.weights_are, groups)
        self.weights_are_, self._design_effect = sampling.weights_are, sampling.design_effect
        settings = self._settings(sampling)
        self.min_samples_leaf_ = settings.min_samples_leaf
        categories = Categories(sampling, settings.n_intervals, settings.round_to, self._threads)
        tree = with_true_figures(grow_chaid(settings, categories), Sampling(categories.examples), examples.y)
        tree = with_quantiles(tree, sampling.examples, threads=self._threads)
        self.tree_ = replace(tree, round_to={tree.schema.names[j]: step for j, step in settings.round_to.items()})
        return self

    def _learner(self, examples: Examples) -> ChaidSettings:
        return self._settings(chaid_sampling(examples, self.weights_are))

    def _settings(self, sampling: Sampling) -> ChaidSettings:
        n_rows, n_draws = sampling.examples.n_copies, sampling.n_draws
        draws = max(round(LARGEST_LEAF * min(n_draws / LARGE_TABLE, 1) ** 2), SMALLEST_LEAF)
        leaf = round(draws * n_rows / n_draws)
        return ChaidSettings(
            self.alpha_split,
            self.alpha_merge,
            self.n_intervals,
            self.max_depth,
            2 * leaf if isinstance(self.min_samples_split, str) else count_rows(self.min_samples_split, n_rows),
            leaf if isinstance(self.min_samples_leaf, str) else count_rows(self.min_samples_leaf, n_rows),
            round_steps(self.round_to, sampling.examples.schema),
            self.weights_are,
            self.level_penalty,
            allow_for_skew=isinstance(self.min_samples_leaf, str),
            design_effect=self._design_effect,
        )


class CHAIDClassifier(TreeClassifier, CHAID):
    """A tree grown by chi-squared tests, with the defaults of SPSS (Kass 1980).

    At each node, a column's categories are merged until the groups that are left differ significantly, and each
    group is a branch. The column of least Bonferroni-adjusted p is asked. Nothing is pruned.

    Parameters
    ----------
    alpha_split : float
        A node is split only if the adjusted p is at most this.
    alpha_merge : float
        Two categories are merged if the p of their difference is above this. At 1, none are.
    n_intervals : int
        A number is cut into at most so many bands of about equal size, once, before growing.
    max_depth : int or None
    min_samples_split, min_samples_leaf : "auto", int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of the table. "auto" is 100 and 50,
        and less on a table of under 1,000 rows. An automatic leaf size also rules out a split whose significance rests
        on a few rows of a rare class, or on a few extreme numbers.
    round_to : dict, optional
        Per column, end its bands only at multiples of this step.
    class_weight : dict or "balanced", optional
        Changes the probabilities, and not the tests.
    costs : dict, optional
        ``{(actual, predicted): cost}``; other mistakes cost 1. Changes the decisions, and not the tests.
    event : class, optional
        The class that texts, pictures and scores speak of, as in `CARTClassifier`.
    weights_are : {"auto", "counts", "relative"}
        Whether a row's weight is how often it occurred, or only how much it matters. Under relative weights, a group
        counts in the tests by Kish's effective size. ``weights_are_`` is what was assumed.
    level_penalty : bool
        Whether a category of over 32 levels must differ by twice what so many levels would by chance.
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. The tree is the same for any number.

    Examples
    --------
    >>> X, y = [["bus"]] * 20 + [["car"]] * 21 + [["tram"]] * 19, ["late"] * 17 + ["early"] * 25 + ["late"] * 18
    >>> CHAIDClassifier().fit(X, y).apply([["bus"], ["car"], ["tram"]])
    array([1, 2, 1])
    """

    def __init__(
        self,
        *,
        alpha_split: float = 0.05,
        alpha_merge: float = 0.05,
        n_intervals: int = 10,
        max_depth: int | None = 3,
        min_samples_split: float | str = "auto",
        min_samples_leaf: float | str = "auto",
        round_to: Mapping[Any, float] | None = None,
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        event: Any = None,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())


class CHAIDRegressor(TreeRegressor, CHAID):
    """CHAID for a numeric target, with the F test of a one-way analysis of variance.

    The parameters are those of `CHAIDClassifier`.

    Examples
    --------
    >>> X, y = [[x] for x in range(30)], [10 * (x // 10) + x % 2 for x in range(30)]
    >>> CHAIDRegressor(n_intervals=3).fit(X, y).predict([[0], [15], [29]])
    array([ 0.5, 10.5, 20.5])
    """

    def __init__(
        self,
        *,
        alpha_split: float = 0.05,
        alpha_merge: float = 0.05,
        n_intervals: int = 10,
        max_depth: int | None = 3,
        min_samples_split: float | str = "auto",
        min_samples_leaf: float | str = "auto",
        round_to: Mapping[Any, float] | None = None,
        weights_are: str = "auto",
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())
