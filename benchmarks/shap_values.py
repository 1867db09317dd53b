"""SHAP values of imported trees beside ``shap.TreeExplainer``'s, in processor time on one thread."""

import time

import numpy as np
import shap
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood

CASES = [(3, 100_000), (8, 10_000), (None, 200), (8, 1)]  # depth, and rows to explain


def seconds(explain, rows):
    explain(rows)
    times = []
    for _ in range(3):
        start = time.process_time()
        explain(rows)
        times.append(time.process_time() - start)
    return min(times)


def main():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 20))
    number = X[:, :8] @ rng.normal(size=8) + X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    targets = {"number": number, "2 classes": number > 0, "10 classes": number.argsort().argsort() * 10 // len(X)}
    for name, y in targets.items():
        for depth, n_rows in CASES:
            kind = DecisionTreeRegressor if name == "number" else DecisionTreeClassifier
            theirs = kind(max_depth=depth, random_state=0).fit(X[:10_000], y[:10_000])
            ours = sapwood.from_sklearn(theirs).set_params(n_jobs=1)
            own, peer = (seconds(each.shap_values, X[:n_rows]) for each in (ours, shap.TreeExplainer(theirs)))
            print(f"{name:10} {ours.get_n_leaves():6,} leaves {n_rows:7,} rows {own:9.5f} s {peer / own:5.1f}x")


if __name__ == "__main__":
    main()
