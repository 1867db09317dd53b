"""How well a tree does on rows that it has not seen, beside the best answer that asks no question."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sapwood.data.examples import training_examples
from sapwood.evaluation.scores import as_score, baseline_class, costs_among, row_losses, usual_metric
from sapwood.learn.held_out import Losses
from sapwood.learn.selection import ShuffledFolds
from sapwood.tree.schema import Kind

FOLDS = 5
ONE_FOLD_FROM = 200_000  # rows; a fifth of so many gives a precise score, and each further fold costs a fit


@dataclass(frozen=True)
class Score:
    metric: str  # "accuracy", "cost" (per row) or "rmse"
    value: float
    spread: float  # the standard deviation between folds, or the standard error of one set of rows
    baseline: float  # of always giving `baseline_answer`
    baseline_answer: Any
    rows: int
    folds: int


def score_rows(model: Any, X: Any, y: pd.Series, weight: Any = None) -> Score:
    """Score a fitted model on rows that it has not seen."""
    return score_losses(model, [sum_losses(model, X, y, weight)])


def score_partitions(model: Any, X: Any, y: Any, weight: Any = None) -> Score:
    """`score_rows` for Dask columns: each partition is summed where it is."""
    import dask

    known = dask.delayed(model, traverse=False)
    with dask.config.set({"optimization.tune.active": False}):  # which would regroup each column differently
        columns = [column.to_delayed() for column in (X, y, weight) if column is not None]
    sums = dask.compute(*(dask.delayed(sum_losses)(known, *part) for part in zip(*columns, strict=True)))
    return score_losses(model, [sum(sums[1:], sums[0])])


def cross_validate(
    model: Any,
    X: pd.DataFrame,
    y: pd.Series,
    weight: np.ndarray | None = None,
    n_folds: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
    **fit_options: Any,
) -> Score:
    """Score the way in which a fitted model was made: each fold grows and prunes a tree of its own."""
    schema = model.tree_.schema
    X = X[[column.name for column in schema.columns if column.kind is not Kind.IGNORED] or schema.names]
    targets = training_examples(np.zeros((len(y), 1)), y, weight, classify=schema.classes is not None)
    rows = np.arange(len(y)) if targets.kept is None else targets.kept
    folds = ShuffledFolds(targets, n_folds or FOLDS, np.random.RandomState(seed))
    n_tested = 1 if n_folds is None and len(rows) >= ONE_FOLD_FROM else len(folds)
    losses = []
    for index in range(n_tested):
        if progress is not None:
            progress(index, n_tested)
        train, test = (
            (X.iloc[part], y.iloc[part], None if weight is None else weight[part])
            for part in (rows[side] for side in folds[index])
        )
        fitted = clone(model)
        if costs := getattr(model, "costs", None):
            fitted.set_params(costs=costs_among(train[1], costs))
        losses.append(sum_losses(fitted.fit(*train, **fit_options), *test, costs))
    return score_losses(model, losses)


def sum_losses(model: Any, X: Any, y: pd.Series, weight: Any = None, costs: Mapping | None = None) -> Losses:
    """The losses of the model and of its baseline, as sums that add up over parts of a table."""
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, np.float64)
    answers = model.predict(X), np.full(len(y), baseline_answer(model), object)
    costs = costs or getattr(model, "costs", None)
    losses = np.array([row_losses(_metric(model), y.to_numpy(), answer, costs) for answer in answers])
    return Losses(losses @ weight, losses**2 @ weight, float(weight.sum()), int(np.count_nonzero(weight)))


def _metric(model: Any) -> str:
    return usual_metric(model.tree_.counts is not None, model.tree_.costs is not None)


def baseline_answer(model: Any) -> Any:
    """The training rows' mean, or their commonest class, or their cheapest."""
    tree = model.tree_
    if tree.counts is None:
        return float(tree.value[0, 0])
    return tree.schema.classes.tolist()[baseline_class(tree.counts[0], tree.costs)]


def score_losses(model: Any, folds: list[Losses]) -> Score:
    """One score from the `sum_losses` of each fold."""
    metric = _metric(model)
    total = sum(folds[1:], folds[0])
    (loss, baseline), (error, _) = total.mean_and_error()
    if len(folds) > 1:
        spread = np.std([as_score(metric, fold.total[0] / fold.weight) for fold in folds], ddof=1)
    else:
        spread = error / (2 * np.sqrt(loss)) if metric == "rmse" and loss else error
    return Score(
        metric,
        as_score(metric, loss),
        float(spread),
        as_score(metric, baseline),
        baseline_answer(model),
        total.rows,
        len(folds),
    )
