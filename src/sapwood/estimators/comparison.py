"""Fitting several models on the same folds."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state

from sapwood.data.encode import suggestion
from sapwood.data.examples import Examples, training_examples
from sapwood.data.sources import Coded
from sapwood.data.target import cost_matrix, open_target
from sapwood.data.task import numbers_are_classes
from sapwood.data.values import NUMBERS
from sapwood.estimators.c45 import C45Classifier
from sapwood.estimators.cart import CARTClassifier, CARTRegressor
from sapwood.estimators.id3 import ID3Classifier
from sapwood.estimators.model_tree import ModelTreeRegressor
from sapwood.estimators.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from sapwood.estimators.parameters import COMMON, NONE, number, one_of, whole
from sapwood.estimators.pruning import folds_for
from sapwood.evaluation.comparison import BASELINE, Comparison
from sapwood.evaluation.scores import METRICS, as_score, baseline_class, costs_among, row_losses, usual_metric
from sapwood.learn.selection import Fold, ShuffledFolds

REPEATS = 5
REPEATED_ROWS = 50_000  # larger tables are repeated less, so that no more rows than this are tested in all
OPTIMAL_SECONDS = 1.0  # the time limit of each optimal tree among the default models

ALLOWED = {
    "cv": COMMON["cv"],
    "repeats": NONE | whole(1),
    "costs": COMMON["costs"],
    "task": NONE | one_of("classification", "regression"),
    "significance": number(lambda value: 0 < value < 1, "between 0 and 1"),
    "random_state": COMMON["random_state"],
}


def compare(
    X: Any,
    y: Any,
    estimators: Mapping[str, Any] | None = None,
    *,
    scoring: str | Callable[..., float] | None = None,
    cv: Any = 5,
    repeats: int | None = None,
    costs: Mapping[Any, float] | None = None,
    sample_weight: Any = None,
    task: str | None = None,
    categorical_features: Any = None,
    significance: float = 0.05,
    random_state: Any = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Score several models on the same folds, beside a baseline, and say whether any is clearly the best.

    Parameters
    ----------
    X, y, sample_weight
        As for ``fit``. Weights count in fitting and in scoring.
    estimators : dict, optional
        Names and scikit-learn estimators of any kind. By default, each of sapwood's that suits the target.
    scoring : str or callable, optional
        "accuracy", "cost" (per row), "rmse", or any scikit-learn scorer or its name. By default the cost if
        ``costs`` are given, and otherwise accuracy or RMSE.
    cv : int, splitter or list of (train, test) rows
        A number means shuffled, stratified folds.
    repeats : int, optional
        How many times such folds are drawn. By default 5, and fewer on tables of over 10,000 rows.
    costs : dict, optional
        ``{(actual, predicted): cost}``. Models that take costs and have none are fitted with these.
    task : {"classification", "regression"}, optional
        By default the estimators decide, or else the target: labels, and up to 10 different whole numbers
        that recur, are classes.
    categorical_features : list of names or positions, optional
        For the default models: columns to read as categories, besides the text, boolean and categorical ones.
    significance : float
        The accepted chance of calling any difference clear when there is none.
    random_state : int, RandomState or None
        Shuffles the folds.
    progress : callable, optional
        Called with the fits done and the fits in all, after each.

    Returns
    -------
    Comparison
        With ``table``, ``verdict``, ``winner``, ``p_values``, ``folds``, ``to_text()`` and ``plot()``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> result = compare(*load_iris(return_X_y=True), {"ID3": ID3Classifier(), "CART": CARTClassifier()})
    >>> result.winner is None, result.table.index[-1]
    (True, 'baseline')
    """
    for name, value in dict(locals()).items():
        if name in ALLOWED and not ALLOWED[name].test(value):
            raise ValueError(f"{name} of compare must be {ALLOWED[name].words}, not {value!r}")
    X = pd.DataFrame(X) if isinstance(X, Mapping) else X
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if estimators is not None and categorical_features is not None:
        raise ValueError("categorical_features is for the default models: set it on your own estimators")
    models = None if estimators is None else _named(estimators)
    classify = _is_classification(task, models, y, n_rows, costs)
    targets = training_examples(
        np.zeros((n_rows, 1)), y, sample_weight, classify=classify, regressor="task='regression'"
    )
    classes = targets.schema.classes
    if classes is not None:
        targets = replace(targets, costs=cost_matrix(costs or {}, classes))
    elif costs is not None:
        raise ValueError(f"costs are for classes, but the target {targets.schema.target.name!r} is a number")
    if scoring is None:
        scoring = usual_metric(classify, costs is not None)
    folds = _folds(targets, cv, repeats, random_state, X, y)
    contest = _Contest(X, targets, _measure(scoring, classify, costs), costs)
    with _each_warning_once():
        results = contest.hold(models or _default_models(classify, X, y, categorical_features), folds, progress)
    test_share = float(np.mean([len(test) / len(train) for train, test in folds]))
    measure = contest.measure
    return Comparison(results, measure.name, measure.greater_is_better, test_share, significance)


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Every fold would repeat what the first one said."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for category, message in dict.fromkeys((warning.category, str(warning.message)) for warning in caught):
        warnings.warn(message, category, stacklevel=4)


def _named(estimators: Any) -> dict[str, Any]:
    if not isinstance(estimators, Mapping) or not estimators:
        raise ValueError(f"estimators must be a dict of names and estimators, not {estimators!r}")
    if BASELINE in estimators:
        raise ValueError(f"the name {BASELINE!r} is taken by the baseline: choose another")
    return {str(name): clone(model) for name, model in estimators.items()}


def _is_classification(task: str | None, models: dict[str, Any] | None, y: Any, n_rows: int, costs: Any) -> bool:
    kinds = {"classification": is_classifier, "regression": is_regressor}
    wishes = {kind: name for name, model in (models or {}).items() for kind in kinds if kinds[kind](model)}
    if task is not None:
        wishes[task] = "task"
    if len(wishes) > 1:
        raise ValueError(f"{wishes['classification']!r} means classes, but {wishes['regression']!r} means regression")
    if wishes:
        return "classification" in wishes
    target = open_target(y, n_rows)[0]
    if isinstance(target, Coded):
        if target.declared or not all(isinstance(value, NUMBERS) for value in target.values):
            return True
        target = np.array(target.values, np.float64)[target.codes]
    return target.dtype.kind not in "fiu" or costs is not None or numbers_are_classes(target)


def _default_models(classify: bool, X: Any, y: Any, categorical_features: Any) -> dict[str, Any]:
    models: dict[str, Any]
    shared = {"categorical_features": categorical_features}
    if classify:
        models = {"ID3": ID3Classifier(), "C4.5": C45Classifier(), "CART": CARTClassifier()}
        models["optimal"] = OptimalTreeClassifier(time_limit=OPTIMAL_SECONDS)
    else:
        models = {"CART": CARTRegressor(), "optimal": OptimalTreeRegressor(time_limit=OPTIMAL_SECONDS)}
        if not np.isinf(training_examples(X, y, classify=False, **shared).X).any():  # equations refuse infinity
            models |= {"M5": ModelTreeRegressor(), "linear": ModelTreeRegressor("linear")}
    return {name: model.set_params(**shared) for name, model in models.items()}


def _folds(targets: Examples, cv: Any, repeats: int | None, random_state: Any, X: Any, y: Any) -> list[Fold]:
    if not isinstance(cv, int | np.integer):
        if repeats is not None:
            raise ValueError("repeats needs cv to be a number: a splitter or a list decides its own folds")
        return list(folds_for(cv, None, targets, X, y) or ())
    if targets.n_rows < 2:
        raise ValueError("comparing needs at least 2 rows: one to fit on and one to test on")
    random = check_random_state(random_state)
    repeats = repeats or min(max(REPEATED_ROWS // targets.n_rows, 1), REPEATS)
    return [fold for _ in range(repeats) for fold in ShuffledFolds(targets, int(cv), random)]


class _Measure(NamedTuple):
    name: str
    greater_is_better: bool
    score: Callable[..., float]  # of (model, X, y), and sample_weight if there are weights


def _measure(scoring: Any, classify: bool, costs: Mapping[Any, float] | None) -> _Measure:
    def score(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        losses = row_losses(scoring, y, np.ravel(model.predict(X)), costs)
        return as_score(scoring, np.average(losses, weights=sample_weight))

    if callable(scoring):
        return _Measure(getattr(scoring, "__name__", "score"), True, scoring)
    names = [*METRICS, *get_scorer_names()]
    if scoring not in names:
        raise ValueError(f"scoring is {scoring!r}, which is not the name of a score{suggestion(str(scoring), names)}")
    if scoring not in METRICS:
        return _Measure(scoring, True, get_scorer(scoring))
    if (scoring == "rmse") == classify:
        raise ValueError(f"scoring={scoring!r} does not suit {'classes' if classify else 'a numeric target'}")
    return _Measure(scoring, scoring == "accuracy", score)


class _Part(NamedTuple):
    """Some rows, as estimators and scorers take them."""

    X: Any
    y: np.ndarray
    weights: dict[str, np.ndarray]  # keyword arguments: many estimators take none


class _Contest(NamedTuple):
    X: Any
    targets: Examples  # of the rows that have weight
    measure: _Measure
    costs: Mapping[Any, float] | None

    def hold(
        self, models: dict[str, Any], folds: list[Fold], progress: Callable[[int, int], None] | None
    ) -> pd.DataFrame:
        """The figures of every model, and of the baseline, on every fold."""
        results = []
        for index, fold in enumerate(folds):
            train, test = self.part(fold[0]), self.part(fold[1])
            for name, model in {**models, BASELINE: self.baseline(fold[0])}.items():
                try:
                    results.append({"model": name, "fold": index, **self.run(model, train, test)})
                except Exception as error:
                    error.add_note(f"while comparing {name!r} on fold {index}")
                    raise
                if progress is not None:
                    progress(len(results), len(folds) * (len(models) + 1))
        return pd.DataFrame(results)

    def part(self, rows: np.ndarray) -> _Part:
        targets, classes = self.targets, self.targets.schema.classes
        return _Part(
            _safe_indexing(self.X, rows if targets.kept is None else targets.kept[rows]),
            targets.y[rows] if classes is None else classes[targets.y[rows]],
            {} if targets.weight is None else {"sample_weight": targets.weight[rows]},
        )

    def baseline(self, rows: np.ndarray) -> Any:
        """The mean of these rows, or their commonest class, or if costs are scored their cheapest."""
        classes = self.targets.schema.classes
        if classes is None:
            return DummyRegressor()
        if self.measure.name != "cost":
            return DummyClassifier()
        train = self.targets.take(rows)
        cheapest = baseline_class(np.bincount(train.y, train.weight), train.costs)
        return DummyClassifier(strategy="constant", constant=classes[[cheapest]])

    def run(self, model: Any, train: _Part, test: _Part) -> dict[str, float]:
        """Fit a copy of the model, and measure it."""
        model = clone(model)
        if "costs" in model.get_params() and (costs := model.costs or self.costs):
            model.set_params(costs=costs_among(train.y, costs))
        weights = train.weights
        if weights and isinstance(model, Pipeline):
            weights = {f"{model.steps[-1][0]}__sample_weight": weights["sample_weight"]}
        start = time.perf_counter()
        model.fit(train.X, train.y, **weights)
        seconds = time.perf_counter() - start
        on_test, on_train = (self.measure.score(model, X, y, **weights) for X, y, weights in (test, train))
        if not np.isfinite(on_test):
            raise ValueError(
                f"{self.measure.name} is {on_test} on a fold of {len(test.y)} row(s). Try fewer folds, "
                "so that each has several rows and every class, or another scoring"
            )
        return {"test": on_test, "train": on_train, **_size(model), "fit_seconds": seconds}


def _size(model: Any) -> dict[str, float]:
    """The leaves and depth of a tree, also inside a search or at the end of a pipeline."""
    model = getattr(model, "best_estimator_", model)
    model = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(model, DummyClassifier | DummyRegressor):
        return {"leaves": 1, "depth": 0}
    if hasattr(model, "get_n_leaves"):
        return {"leaves": model.get_n_leaves(), "depth": model.get_depth()}
    return {"leaves": np.nan, "depth": np.nan}
