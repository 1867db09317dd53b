"""How well a tree does on rows that it has not seen, beside the best answer that asks no question."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from sapwood.data.examples import Examples, examples_for
from sapwood.data.sampling import sampling_of
from sapwood.evaluation.metrics import HIGHER_IS_BETTER, Predictions
from sapwood.learn.folds import ShuffledFolds, n_units
from sapwood.learn.held_out import Losses
from sapwood.tree import predict
from sapwood.tree.tree import Tree

FOLDS = 5
ONE_FOLD_FROM = 200_000  # rows; a fifth of so many gives a precise score, and each further fold costs a fit

# For each metric that is a mean over rows: the rows' losses, and the score for their mean.
_ROW_LOSSES: dict[str, tuple[Callable[[Predictions], np.ndarray], Callable[[float], float]]] = {
    "accuracy": (Predictions.row_costs, lambda mean: 1 - mean),
    "cost": (Predictions.row_costs, float),
    "rmse": (lambda scored: scored.residuals**2, np.sqrt),
    "mae": (lambda scored: np.abs(scored.residuals), float),
    "poisson_deviance": (Predictions.row_poisson_deviances, float),
}


@dataclass(frozen=True)
class Score:
    metric: str  # a method of `Predictions`
    value: float
    spread: float  # the standard deviation between folds, or the standard error of one set of rows
    baseline: float  # of always giving `baseline_answer`
    baseline_answer: Any
    rows: int
    folds: int

    @property
    def beats_baseline(self) -> bool:
        return self.value > self.baseline if self.metric in HIGHER_IS_BETTER else self.value < self.baseline


class _Sums(NamedTuple):
    """All that the scores need of some held-out rows. Those of several partitions add up."""

    losses: Losses  # of the tree and of its baseline
    ranked: pd.DataFrame | None  # if there is an AUC: the weight and number of rows, by probability and class

    def __add__(self, other: "_Sums") -> "_Sums":  # type: ignore[override]
        ranked = None if self.ranked is None else pd.concat([self.ranked, other.ranked])
        return _Sums(self.losses + other.losses, ranked)


def score_rows(model: Any, X: Any, y: Any, weight: Any = None) -> list[Score]:
    """Score a fitted model on rows that it has not seen. The first score is the one to judge it by."""
    return _scores(model.tree_, [_sum_rows(model.tree_, X, y, weight)])


def score_partitions(model: Any, X: Any, y: Any, weight: Any = None) -> list[Score]:
    """`score_rows` for Dask columns: each partition is summed where it is."""
    import dask

    tree = dask.delayed(model.tree_, traverse=False)
    with dask.config.set({"optimization.tune.active": False}):  # which would regroup each column differently
        columns = [column.to_delayed() for column in (X, y, weight) if column is not None]
    parts = dask.compute(*(dask.delayed(_sum_rows)(tree, *part) for part in zip(*columns, strict=True)))
    sums = [part for part in parts if part is not None]
    return _scores(model.tree_, [sum(sums[1:], sums[0])] if sums else [])


def cross_validate(
    model: Any,
    examples: Examples,
    groups: np.ndarray | None = None,
    n_folds: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
    smaller: int | None = None,
    **fit_options: Any,
) -> tuple[list[Score], list[Score]]:
    """Score the way in which a model was fitted to these examples: each fold grows and prunes a tree of its own.

    The second list has the scores of those trees when cut to at most ``smaller`` leaves, if that is given.
    """
    sampling = sampling_of(examples, getattr(model, "weights_are", "auto"), groups)
    if n_units(sampling) < 2:
        return [], []
    folds = ShuffledFolds(sampling, n_folds or FOLDS, np.random.RandomState(seed))
    n_tested = 1 if n_folds is None and examples.n_rows >= ONE_FOLD_FROM else len(folds)
    learner, metrics, sums, smaller_sums = clone(model), _metrics(model.tree_), [], []
    if getattr(model, "weights_are_", None):
        learner.set_params(weights_are=model.weights_are_)
    for index in range(n_tested):
        if progress is not None:
            progress(index, n_tested)
        train, test = (sampling.examples.take(*part) for part in folds[index])
        own_groups = None if groups is None else pd.factorize(groups[folds[index].train.rows])[0]
        tree = learner._fit_examples(replace(train, copies=None), own_groups, **fit_options).tree_
        sums.append(_sum_examples(tree, test, metrics))
        if smaller is not None:
            smaller_sums.append(_sum_examples(learner.pruned(min(smaller, tree.n_leaves)).tree_, test, metrics))
    return _scores(model.tree_, sums), _scores(model.tree_, smaller_sums)


def _metrics(tree: Tree) -> list[str]:
    return tree.schema.target.metrics(tree.criterion, tree.costs is not None, tree.observed[0], tree.rows[0])


def _baseline(tree: Tree) -> np.ndarray:
    root = tree.value if tree.criterion == "absolute_error" else tree.observed  # the median, or else the rates or mean
    return tree.schema.target.baseline(root[0], tree.costs)


def _sum_rows(tree: Tree, X: Any, y: Any, weight: Any = None) -> Any:
    return _sum_examples(tree, examples_for(tree.schema, X, y, weight), _metrics(tree)) if len(y) else None


def _sum_examples(tree: Tree, held_out: Examples, metrics: list[str]) -> _Sums:
    y, values = held_out.y, predict.values(tree, held_out.X)
    weight = np.ones(len(y)) if held_out.weight is None else held_out.weight
    row_losses = next(_ROW_LOSSES[metric][0] for metric in metrics if metric in _ROW_LOSSES)
    answers = (
        Predictions(y, values, costs=tree.costs),
        Predictions(y, _baseline(tree), group=np.zeros(len(y), np.intp), costs=tree.costs),
    )
    losses = np.array([row_losses(scored) for scored in answers])
    squares = losses**2 @ tree.schema.target.variance_weights(weight)
    sums = Losses(losses @ weight, squares, float(weight.sum()), held_out.n_copies)
    if "auc" not in metrics:
        return _Sums(sums, None)
    rows = 1 if held_out.copies is None else held_out.copies
    ranked = pd.DataFrame({"probability": values[:, 1], "second": y == 1, "weight": weight, "rows": rows})
    return _Sums(sums, ranked.groupby(["probability", "second"], as_index=False, sort=False).sum())


def _scores(tree: Tree, folds: list[_Sums]) -> list[Score]:
    """One score for each metric. An AUC is left out if no fold has both classes."""
    if not folds:
        return []
    total = sum(folds[1:], folds[0])
    (answer,) = tree.schema.target.predictions(_baseline(tree)).tolist()
    scores = []
    for metric in _metrics(tree):
        value, spread, baseline = _auc(folds) if metric == "auc" else _mean_score(metric, total.losses, folds)
        if not np.isnan(value):
            figures = float(value), float(spread), float(baseline)
            scores.append(Score(metric, *figures, answer, int(total.losses.rows), len(folds)))
    return scores


def _mean_score(metric: str, total: Losses, folds: list[_Sums]) -> tuple[float, float, float]:
    as_score = _ROW_LOSSES[metric][1]
    (loss, baseline), (error, _) = total.mean_and_error()
    if len(folds) > 1:
        spread = np.std([as_score(fold.losses.total[0] / fold.losses.weight) for fold in folds], ddof=1)
    else:
        spread = error / (2 * np.sqrt(loss)) if metric == "rmse" and loss else error
    return as_score(loss), spread, as_score(baseline)


def _auc(folds: list[_Sums]) -> tuple[float, float, float]:
    """The mean over the folds. With only one, the spread is the standard error of Hanley and McNeil (1982)."""
    tables = [fold.ranked for fold in folds if fold.ranked is not None and fold.ranked.second.nunique() == 2]
    if not tables:
        return np.nan, np.nan, 0.5
    areas = [
        Predictions(t.second.to_numpy(int), np.c_[1 - t.probability, t.probability], t.weight.to_numpy()).auc()
        for t in tables
    ]
    if len(areas) > 1:
        return np.mean(areas), np.std(areas, ddof=1), 0.5
    area, (rarer, commoner) = areas[0], sorted(tables[0].groupby("second").rows.sum())
    pairs = (rarer - 1) * (area / (2 - area) - area**2) + (commoner - 1) * (2 * area**2 / (1 + area) - area**2)
    return area, np.sqrt(max(area * (1 - area) + pairs, 0) / (rarer * commoner)), 0.5
