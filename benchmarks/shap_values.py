"""SHAP values of imported trees beside ``shap.TreeExplainer``'s, on one thread: python -m benchmarks.shap_values"""

from functools import partial

import numpy as np
import shap
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood
from benchmarks.timing import header, race

CASES = [(3, 100_000), (8, 10_000), (None, 200), (3, 1), (8, 1), (None, 1)]  # depth, and rows to explain


def main():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 20))
    number = X[:, :8] @ rng.normal(size=8) + X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    targets = {"Number": number, "2 classes": number > 0, "10 classes": number.argsort().argsort() * 10 // len(X)}
    header("Target, tree and rows", "sapwood", "shap", "Ratio", "Goal")
    for name, y in targets.items():
        for depth, n_rows in CASES:
            kind = DecisionTreeRegressor if name == "Number" else DecisionTreeClassifier
            theirs = kind(max_depth=depth, random_state=0).fit(X[:10_000], y[:10_000])
            ours = sapwood.from_sklearn(theirs).set_params(n_jobs=1)
            calls = (partial(each.shap_values, X[:n_rows]) for each in (ours, shap.TreeExplainer(theirs)))
            race(f"{name}, {ours.get_n_leaves():,} leaves, {n_rows:,}", *calls, target=1, budget=0.5)


if __name__ == "__main__":
    main()
