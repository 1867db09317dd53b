"""Fitting several models, of any library, on the same folds."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline

from sapwood._sklearn import rows_of
from sapwood.data.encode import suggestion
from sapwood.data.examples import Examples
from sapwood.data.sampling import Sampling
from sapwood.evaluation.comparison import BASELINE
from sapwood.evaluation.metrics import HIGHER_IS_BETTER, Predictions
from sapwood.learn.folds import Fold, Part

OF_CLASSES, OF_NUMBERS = ("accuracy", "cost"), ("rmse", "mae", "poisson_deviance")


class Scorer(NamedTuple):
    name: str
    greater_is_better: bool
    score: Callable[..., float]  # of (model, X, y), and sample_weight if there are weights


class _Labels(Predictions):
    """Answers whose one value is the position of a class: not every model has probabilities."""

    @cached_property
    def decisions(self) -> np.ndarray:
        return self.values[:, 0]


def scorer_for(scoring: Any, examples: Examples) -> Scorer:
    """One of our own scores, or one of scikit-learn's, or the user's function."""
    classes = examples.schema.classes

    def score(model: Any, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        answers = np.ravel(model.predict(X))
        if classes is None:
            return getattr(Predictions(y, answers[:, None].astype(np.float64), sample_weight), scoring)()
        actual, answered = map(pd.Index(classes).get_indexer, (y, answers))
        return getattr(_Labels(actual, answered[:, None], sample_weight, costs=examples.costs), scoring)()

    if callable(scoring):
        return Scorer(getattr(scoring, "__name__", "score"), True, scoring)
    names = [*OF_CLASSES, *OF_NUMBERS, *get_scorer_names()]
    if scoring not in names:
        raise ValueError(f"scoring is {scoring!r}, which is not the name of a score{suggestion(str(scoring), names)}")
    if scoring not in OF_CLASSES + OF_NUMBERS:
        return Scorer(scoring, True, get_scorer(scoring))
    if (scoring in OF_NUMBERS) != (classes is None):
        raise ValueError(f"scoring={scoring!r} does not suit {'a numeric target' if classes is None else 'classes'}")
    return Scorer(scoring, scoring in HIGHER_IS_BETTER, score)


def observed_value(examples: Examples) -> np.ndarray:
    """The class rates of all the rows, or their mean."""
    (sums,) = examples.schema.target.sums(np.zeros(examples.n_rows, np.intp), 1, examples.y, examples.weight)
    return sums / (examples.n_rows if examples.weight is None else examples.weight.sum())


class _Rows(NamedTuple):
    """A part of the table, as estimators and scorers take it."""

    X: Any
    y: np.ndarray
    weights: dict[str, np.ndarray]  # keyword arguments: many estimators take none
    groups: np.ndarray | None


class Contest(NamedTuple):
    X: Any  # as the user gave it
    sampling: Sampling  # of the rows that have weight
    groups: np.ndarray | None  # the user's, of those rows
    scorer: Scorer
    costs: Mapping[Any, float] | None

    def hold(
        self, models: dict[str, Any], folds: Sequence[Fold], progress: Callable[[int, int], None] | None
    ) -> pd.DataFrame:
        """The figures of every model, and of the baseline, on every fold."""
        results = []
        for index, fold in enumerate(folds):
            train, test = map(self._rows, fold)
            for name, model in {**models, BASELINE: self._baseline(fold.train)}.items():
                try:
                    results.append({"model": name, "fold": index, **self._run(model, train, test)})
                except Exception as error:
                    error.add_note(f"while comparing {name!r} on fold {index}")
                    raise
                if progress is not None:
                    progress(len(results), len(folds) * (len(models) + 1))
        return pd.DataFrame(results)

    def _rows(self, part: Part) -> _Rows:
        examples = self.sampling.examples
        own = examples.take(*part)
        return _Rows(
            rows_of(self.X, part.rows if examples.kept is None else examples.kept[part.rows]),
            examples.schema.target.decoded(own.y),
            {} if own.weight is None else {"sample_weight": own.weight},
            None if self.groups is None else self.groups[part.rows],
        )

    def _baseline(self, part: Part) -> Any:
        """The mean of these rows, or their commonest class, or if costs are scored their cheapest."""
        if self.sampling.examples.schema.classes is None:
            return DummyRegressor(strategy="median" if self.scorer.name == "mae" else "mean")
        if self.scorer.name != "cost":
            return DummyClassifier()
        train = self.sampling.examples.take(*part)
        target = train.schema.target
        cheapest = target.predictions(target.baseline(observed_value(train), train.costs))
        return DummyClassifier(strategy="constant", constant=cheapest)

    def _run(self, model: Any, train: _Rows, test: _Rows) -> dict[str, float]:
        """Fit a copy of the model, and measure it."""
        model = clone(model)
        last, prefix = (model[-1], f"{model.steps[-1][0]}__") if isinstance(model, Pipeline) else (model, "")
        self._tell(last, train.y)
        options = dict(train.weights)
        if train.groups is not None and "groups" in inspect.signature(last.fit).parameters:
            options["groups"] = train.groups
        start = time.perf_counter()
        model.fit(train.X, train.y, **{prefix + name: value for name, value in options.items()})
        seconds = time.perf_counter() - start
        on_test, on_train = (self.scorer.score(model, rows.X, rows.y, **rows.weights) for rows in (test, train))
        if not np.isfinite(on_test):
            raise ValueError(
                f"{self.scorer.name} is {on_test} on a fold of {len(test.y)} row(s). Try fewer folds, "
                "so that each has several rows and every class, or another scoring"
            )
        return {"test": on_test, "train": on_train, **_size(model), "fit_seconds": seconds}

    def _tell(self, model: Any, y: np.ndarray) -> None:
        """Give a model the costs and the meaning of the weights, less what names a class that its rows lack."""
        parameters = model.get_params(deep=False)
        if parameters.get("weights_are") == "auto" and self.sampling.weights_are:
            model.set_params(weights_are=self.sampling.weights_are)
        if "costs" in parameters and (costs := model.costs or self.costs):
            present = set(pd.unique(y))
            model.set_params(costs={pair: cost for pair, cost in costs.items() if present.issuperset(pair)})
        examples = self.sampling.examples
        if (event := parameters.get("event")) is not None and event not in y:
            known = event in examples.schema.target.decoded(examples.y)
            model.set_params(event=None if known else event)


def _size(model: Any) -> dict[str, float]:
    """The leaves and depth of a tree, also inside a search or at the end of a pipeline."""
    model = getattr(model, "best_estimator_", model)
    model = model[-1] if isinstance(model, Pipeline) else model
    if isinstance(model, DummyClassifier | DummyRegressor):
        return {"leaves": 1, "depth": 0}
    if hasattr(model, "get_n_leaves"):
        return {"leaves": model.get_n_leaves(), "depth": model.get_depth()}
    return {"leaves": np.nan, "depth": np.nan}
