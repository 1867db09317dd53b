"""CART's speed beside scikit-learn and the fastest other learners: python -m benchmarks.cart [fit|peers|default]"""

import sys

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.tables import continuous, flights
from benchmarks.timing import best_time, header, race, row, seconds, verdict
from sapwood import CARTClassifier, CARTRegressor

# Name, table, and the least lead over scikit-learn at depth 8 and at full depth.
CASES = [
    ("200,000 x 20, 2 classes", lambda: continuous(200_000), 40, 25),
    ("200,000 x 20, 7 classes", lambda: continuous(200_000, n_classes=7), 40, 25),
    ("200,000 x 20, regression", lambda: continuous(200_000, n_classes=0), 40, 10),
    ("flights, 327,346 x 10", flights, 10, 10),
]


def xgboost(X, y, depth, method):
    """One tree. Boosters grow a tree per class, so many classes are given to them as one numeric target."""
    import xgboost

    settings = {"max_depth": depth or 1000, "tree_method": method, "lambda": 0, "min_child_weight": 0}
    return lambda: xgboost.train(settings, xgboost.DMatrix(X, y), 1)


def lightgbm(X, y, depth):
    import lightgbm

    settings = {"max_depth": depth or -1, "num_leaves": 2 ** (depth or 17), "min_data_in_leaf": 1, "verbose": -1}
    return lambda: lightgbm.train(settings, lightgbm.Dataset(X, y), 1)


def onedal(X, y, depth):
    from sklearnex.ensemble import RandomForestClassifier, RandomForestRegressor

    forest = RandomForestRegressor if y.dtype.kind == "f" else RandomForestClassifier
    return lambda: forest(1, max_depth=depth, bootstrap=False, max_features=None, n_jobs=-1).fit(X, y)


def ydf(X, y, depth):
    import ydf

    table = {**{f"x{j}": np.ascontiguousarray(X[:, j]) for j in range(X.shape[1])}, "y": y}
    task = ydf.Task.REGRESSION if y.dtype.kind == "f" else ydf.Task.CLASSIFICATION
    settings = {"max_depth": depth + 1 if depth else 1000, "min_examples": 1, "validation_ratio": 0.0}
    return lambda: ydf.CartLearner(label="y", task=task, **settings).train(table, verbose=0)


def peers(X, y, depth):
    yield "XGBoost hist", xgboost(X, y, depth, "hist")
    yield "XGBoost exact", xgboost(X, y, depth, "exact")
    if depth:  # without a depth limit it is the slowest by far
        yield "LightGBM", lightgbm(X, y, depth)
    yield "oneDAL", onedal(X, y, depth)
    yield "YDF", ydf(X, y, depth)


def models(y, depth):
    if y.dtype.kind == "f":
        return CARTRegressor(max_depth=depth, prune=False), DecisionTreeRegressor(max_depth=depth)
    return CARTClassifier(max_depth=depth, prune=False), DecisionTreeClassifier(max_depth=depth)


def each_case():
    for name, load, *targets in CASES:
        X, y = load()
        for depth, target in zip((8, None), targets, strict=True):
            yield f"{name}, {'depth 8' if depth else 'full depth'}", X, y, depth, target


def against_scikit_learn(name, X, y, depth, target):
    """Time the fits, and return the predictions for timing later."""
    ours, theirs = models(y, depth)
    race(name, lambda: ours.fit(X, y), lambda: theirs.fit(X, y), target)
    rows = X[:200_000]
    return name, lambda: ours.predict(rows), lambda: theirs.predict(rows)


def against_peers(name, X, y, depth, _):
    ours = models(y, depth)[0].fit(X, y)
    our_time = best_time(lambda: ours.fit(X, y))
    times = {peer: best_time(call, 0.8) for peer, call in peers(X, y, depth)}
    fastest = min(times, key=times.get)
    ratio = times[fastest] / our_time
    row(name, seconds(our_time), fastest, seconds(times[fastest]), f"{ratio:.1f}x", verdict(ratio, 3))


def main(parts):
    if "fit" in parts:
        header("fit, prune=False", "sapwood", "scikit-learn", "lead", "target")
        predictions = [against_scikit_learn(*case) for case in each_case()]
        header("predict 200,000 rows", "sapwood", "scikit-learn", "lead", "target")
        for prediction in predictions:
            race(*prediction, 6, 0.3)
    if "default" in parts:
        X, y = continuous(200_000)
        header("defaults", "sapwood", "scikit-learn", "lead", "target")
        race(CASES[0][0], lambda: CARTClassifier().fit(X, y), lambda: DecisionTreeClassifier().fit(X, y), 15)
    if "peers" in parts:
        header("fit, prune=False", "sapwood", "fastest peer", "its time", "lead", "target")
        for case in each_case():
            against_peers(*case)


if __name__ == "__main__":
    main(sys.argv[1:] or ["fit", "default", "peers"])
