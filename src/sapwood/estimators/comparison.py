"""`compare`: its arguments, its default models and its folds."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import check_random_state

from sapwood.data.encode import IdentifierWarning
from sapwood.data.examples import Examples, training_examples, with_exposure
from sapwood.data.sampling import Sampling, sampling_of
from sapwood.data.sources import Coded
from sapwood.data.target import cost_matrix, encode_groups, open_target
from sapwood.data.task import numbers_are_classes
from sapwood.data.values import NUMBERS
from sapwood.estimators.c45 import C45Classifier
from sapwood.estimators.cart import CARTClassifier, CARTRegressor
from sapwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
from sapwood.estimators.id3 import ID3Classifier
from sapwood.estimators.model_tree import ModelTreeRegressor
from sapwood.estimators.optimal import OptimalTreeClassifier, OptimalTreeRegressor
from sapwood.estimators.parameters import COMMON, LIST, NONE, SPLITTER, number, one_of, whole
from sapwood.estimators.sizing import folds_of
from sapwood.evaluation.comparison import BASELINE, Comparison
from sapwood.evaluation.contest import Contest, observed_value, scorer_for
from sapwood.learn.folds import Fold, ShuffledFolds, n_units

REPEATS = 5
REPEATED_ROWS = 50_000  # larger tables are repeated less, so that no more rows than this are tested in all
OPTIMAL_SECONDS = 1.0  # the time limit of each optimal tree among the default models

ALLOWED = {
    "cv": whole(2) | SPLITTER | LIST,
    "weights_are": COMMON["weights_are"],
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
    weights_are: str = "auto",
    groups: Any = None,
    task: str | None = None,
    categorical_features: Any = None,
    significance: float = 0.05,
    random_state: Any = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Score several models on the same folds, beside a baseline, and say whether any is clearly the best.

    Parameters
    ----------
    X, y, sample_weight, weights_are, groups
        As for CART. Weights count in fitting and in scoring. A group, like the copies of a row, stays in one fold.
    estimators : dict, optional
        Names and scikit-learn estimators of any kind. By default, each of sapwood's that suits the target.
    scoring : str or callable, optional
        "accuracy", "cost" (per row), "rmse", "mae", "poisson_deviance", or any scikit-learn scorer or its name. By
        default the cost if ``costs`` are given, "roc_auc" if one of two classes has under a third of the weight, and
        otherwise accuracy or RMSE.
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
    if hasattr(X, "__dask_graph__"):
        raise TypeError("compare is not distributed: compute the rows, or a sample of them, first")
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if estimators is not None and categorical_features is not None:
        raise ValueError("categorical_features is for the default models: set it on your own estimators")
    models = None if estimators is None else _named(estimators)
    classify = _is_classification(task, models, y, n_rows, costs)
    with _each_warning_once():
        examples = _examples(X, y, sample_weight, n_rows, classify)
        classes, criterion = examples.schema.classes, _shared_criterion(models or {})
        if criterion == "poisson" and weights_are != "counts":
            examples = with_exposure(examples, sample_weight)
        if classes is not None:
            examples = replace(examples, costs=cost_matrix(costs or {}, classes))
        elif costs is not None:
            raise ValueError(f"costs are for classes, but the target {examples.schema.target.name!r} is a number")
        group_numbers = encode_groups(groups, n_rows, examples.kept)
        sampling = sampling_of(examples, weights_are, group_numbers)
        models = models or _default_models(examples, categorical_features)
        folds = _folds(sampling, cv, repeats, random_state, X, y, groups)
        scorer = scorer_for(scoring or _usual_scoring(sampling, costs, models, folds), examples)
        results = Contest(X, sampling, group_numbers, scorer, costs).hold(models, folds, progress)
    sizes = np.array([[len(p.rows) if p.copies is None else p.copies.sum() for p in fold] for fold in folds])
    test_share, test_rows = float(np.mean(sizes[:, 1] / sizes[:, 0])), float(sizes[:, 1].mean())
    return Comparison(results, scorer.name, scorer.greater_is_better, test_share, test_rows, significance)


def _examples(X: Any, y: Any, sample_weight: Any, n_rows: int, classify: bool) -> Examples:
    """The features show which rows are copies. If only the user's own models can read them, all rows differ."""
    options: dict[str, Any] = {"classify": classify, "regressor": "task='regression'"}
    with suppress(TypeError, ValueError), warnings.catch_warnings(action="ignore", category=IdentifierWarning):
        return training_examples(X, y, sample_weight, **options)
    return training_examples(np.arange(float(n_rows))[:, None], y, sample_weight, **options)


def _shared_criterion(models: dict[str, Any]) -> str | None:
    """Models that all minimise one thing are judged by it."""
    criteria = {str(getattr(model, "criterion", "")) for model in models.values()}
    return criteria.pop() if len(criteria) == 1 else None


def _usual_scoring(sampling: Sampling, costs: Any, models: dict[str, Any], folds: list[Fold]) -> str:
    examples = sampling.examples
    target = examples.schema.target
    criterion = _shared_criterion(models) or target.usual_criterion
    metrics = target.metrics(criterion, costs is not None, observed_value(examples), examples.n_copies)
    ranks = all(hasattr(model, "predict_proba") or hasattr(model, "decision_function") for model in models.values())
    if metrics[0] == "auc" and ranks and all(np.ptp(examples.y[part.rows]) for fold in folds for part in fold):
        return "roc_auc"
    return next(metric for metric in metrics if metric != "auc")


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


def _default_models(examples: Examples, categorical_features: Any) -> dict[str, Any]:
    models: dict[str, Any]
    if examples.n_classes:
        models = {"ID3": ID3Classifier(), "C4.5": C45Classifier(), "CART": CARTClassifier()}
        models |= {"CHAID": CHAIDClassifier(), "optimal": OptimalTreeClassifier(time_limit=OPTIMAL_SECONDS)}
    else:
        models = {"CART": CARTRegressor(), "CHAID": CHAIDRegressor()}
        models["optimal"] = OptimalTreeRegressor(time_limit=OPTIMAL_SECONDS)
        if not np.isinf(examples.X).any():  # equations refuse infinity
            models |= {"M5": ModelTreeRegressor(), "linear": ModelTreeRegressor("linear")}
    return {name: model.set_params(categorical_features=categorical_features) for name, model in models.items()}


def _folds(sampling: Sampling, cv: Any, repeats: int | None, seed: Any, X: Any, y: Any, groups: Any) -> list[Fold]:
    if not isinstance(cv, int | np.integer):
        if repeats is not None:
            raise ValueError("repeats needs cv to be a number: a splitter or a list decides its own folds")
        return folds_of(cv, sampling.examples, X, y, groups)
    if n_units(sampling) < 2:
        raise ValueError("comparing needs at least 2 rows, and 2 groups: one to fit on and one to test on")
    random = check_random_state(seed)
    repeats = repeats or min(max(REPEATED_ROWS // sampling.examples.n_rows, 1), REPEATS)
    return [fold for _ in range(repeats) for fold in ShuffledFolds(sampling, int(cv), random)]
