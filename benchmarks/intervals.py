"""How often intervals hold new targets, and what they cost a fit: python -m benchmarks.intervals [tuning] [cost]

Four folds of each table. By default the tables are those on which the intervals were not tuned.
"""

import sys
import time
import warnings
from unittest import mock

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import KFold

from benchmarks import tables
from benchmarks.timing import header, row, seconds
from sapwood import CARTRegressor, ModelTreeRegressor, OptimalTreeRegressor
from sapwood.estimators import base, pruning

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
MODELS = {
    "CART": CARTRegressor(),
    "CART, depth 4, not pruned": CARTRegressor(max_depth=4, prune=False),
    "CART, leaves of 5, not pruned": CARTRegressor(min_samples_leaf=5, prune=False),
    "Optimal, depth 2": OptimalTreeRegressor(max_depth=2),
    "Model tree": ModelTreeRegressor(),
}


def percent_covered(model, X, y):
    """At each coverage, and then at 90% in each third of the predictions."""
    y, predicted, inside = y.to_numpy(float), np.empty(len(y)), np.empty((len(COVERAGES), len(y)))
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        fitted = clone(model).fit(X.iloc[train], y[train])
        predicted[test] = fitted.predict(X.iloc[test])
        for hits, coverage in zip(inside, COVERAGES, strict=True):
            low, high = fitted.predict_interval(X.iloc[test], coverage).T
            hits[test] = (low <= y[test]) & (y[test] <= high)
    thirds = np.array_split(np.argsort(predicted, kind="stable"), 3)
    return 100 * np.array([*inside.mean(axis=1), *(inside[COVERAGES.index(0.9), rows].mean() for rows in thirds)])


def coverage(listed):
    loaded = list(tables.public_tables(listed))
    columns = [*(f"{share:.0%}" for share in COVERAGES), "90%, low third", "middle", "high"]
    found = {name: np.array([percent_covered(model, X, y) for _, X, y in loaded]) for name, model in MODELS.items()}
    header("CART", *columns)
    for (name, _, _), figures in zip(loaded, found["CART"], strict=True):
        row(name, *figures.round(1))
    header("Mean of the tables", *columns, "90%, least and most", "Tables from 87 to 93")
    for name, figures in found.items():
        usual = figures[:, COVERAGES.index(0.9)]
        within = f"{np.sum(np.abs(usual - 90) <= 3)} of {len(usual)}"
        row(name, *figures.mean(axis=0).round(1), f"{usual.min():.1f}, {usual.max():.1f}", within)


def share_of_fit(model, X, y):
    """The processor time of a fit, and the share of it that goes to quantiles."""
    spent = []

    def timed(function):
        def call(*arguments, **options):
            start = time.process_time()
            result = function(*arguments, **options)
            spent.append(time.process_time() - start)
            return result

        return call

    model.set_params(n_jobs=1).fit(X, y)
    with (
        mock.patch.object(base, "with_quantiles", timed(base.with_quantiles)),
        mock.patch.object(pruning, "with_quantiles", timed(pruning.with_quantiles)),
        mock.patch.object(pruning, "with_quantiles_near", timed(pruning.with_quantiles_near)),
    ):
        start, n_fits = time.process_time(), 0
        while (total := time.process_time() - start) < 0.5:
            model.fit(X, y)
            n_fits += 1
    return total / n_fits, sum(spent) / total


def cost():
    X, _ = tables.flights()
    loaded = {
        "500 x 10": tables.continuous(500, 10, 0),
        "100,000 x 20": tables.continuous(100_000, 20, 0),
        "Flights": (X, tables.all_flights().arr_delay.to_numpy()),
    }
    models = {**MODELS, "CART, whole": CARTRegressor(prune=False)}
    del models["Optimal, depth 2"]
    header("Table", "Model", "Fit", "Of that, quantiles")
    for table, (X, y) in loaded.items():
        for name, model in models.items():
            duration, share = share_of_fit(clone(model), X, y)
            row(table, name, seconds(duration), f"{share:.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if "cost" in sys.argv:
        cost()
    else:
        coverage(tables.AMOUNTS if "tuning" in sys.argv else tables.UNSEEN_AMOUNTS)
