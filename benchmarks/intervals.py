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
from sapwood import CARTRegressor, CHAIDRegressor, ModelTreeRegressor, OptimalTreeRegressor
from sapwood.estimators import base, pruning

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
TWISTS = ("unequal weights", "stacked three times", "one wild target")  # of the training rows
MODELS = {
    "CART": CARTRegressor(),
    "CART, depth 4, not pruned": CARTRegressor(max_depth=4, prune=False),
    "CART, leaves of 5, not pruned": CARTRegressor(min_samples_leaf=5, prune=False),
    "CART, absolute error": CARTRegressor("absolute_error"),
    "CHAID": CHAIDRegressor(),
    "Optimal, depth 2": OptimalTreeRegressor(max_depth=2),
    "Model tree": ModelTreeRegressor(),
}


def percent_covered(model, X, y, twist=None):
    """At each coverage, and then at 90% in each third of the predictions."""
    y, predicted, inside = y.to_numpy(float), np.empty(len(y)), np.empty((len(COVERAGES), len(y)))
    weight = np.random.default_rng(0).lognormal(0, 0.8, len(y)) if twist == "unequal weights" else np.ones(len(y))
    for train, test in KFold(4, shuffle=True, random_state=0).split(X):
        train = np.tile(train, 3 if twist == "stacked three times" else 1)
        targets = np.append(100 * y.max(), y[train[1:]]) if twist == "one wild target" else y[train]
        fitted = clone(model).fit(X.iloc[train], targets, weight[train] if twist == "unequal weights" else None)
        predicted[test] = fitted.predict(X.iloc[test])
        for hits, coverage in zip(inside, COVERAGES, strict=True):
            low, high = fitted.predict_interval(X.iloc[test], coverage).T
            hits[test] = (low <= y[test]) & (y[test] <= high)
    thirds, usual = np.array_split(np.argsort(predicted, kind="stable"), 3), inside[COVERAGES.index(0.9)]
    by_third = [np.average(usual[rows], weights=weight[rows]) for rows in thirds]
    return 100 * np.array([*np.average(inside, axis=1, weights=weight), *by_third])


def coverage(listed):
    loaded = list(tables.public_tables(listed))
    cases = {name: (model, None) for name, model in MODELS.items()}
    cases |= {f"CART, {twist}": (MODELS["CART"], twist) for twist in TWISTS}
    columns = [*(f"{share:.0%}" for share in COVERAGES), "90%, low third", "middle", "high"]
    header("Mean of the tables", *columns, "90%, least and most", "Tables from 87 to 93")
    for name, (model, twist) in cases.items():
        figures = np.array([percent_covered(model, X, y, twist) for _, X, y in loaded])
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
    del models["Optimal, depth 2"], models["CHAID"], models["CART, absolute error"]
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
