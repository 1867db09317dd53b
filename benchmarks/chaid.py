"""CHAID beside the ``CHAID`` package on tables of codes, in processor time on one thread.

The package has no Bonferroni step, so its trees are somewhat larger.
"""

import time
import warnings

import numpy as np
import pandas as pd

from benchmarks.timing import header, row, seconds, verdict
from sapwood import CHAIDClassifier, CHAIDRegressor

with warnings.catch_warnings(action="ignore"):  # it misses its optional drawing libraries
    import CHAID

N_COLUMNS, TARGET = 15, 20
CASES = [  # rows, the most levels of a column, and how the codes are read
    (100_000, 4, "nominal"),
    (100_000, 8, "nominal"),
    (100_000, 16, "nominal"),
    (100_000, 8, "ordinal"),
    (1000, 8, "nominal"),
    (1_000_000, 8, "nominal"),
]


def codes(n_rows, most_levels):
    """Columns of 2 to ``most_levels`` levels, and a noisy sum of the effects of the first eight."""
    random = np.random.default_rng(0)
    n_levels = np.linspace(2, most_levels, N_COLUMNS).round().astype(int)[random.permutation(N_COLUMNS)]
    X = pd.DataFrame({f"c{j}": random.integers(0, n, n_rows) for j, n in enumerate(n_levels)})
    signal = sum(random.normal(0, 0.5, most_levels)[X[name]] for name in X.columns[:8])
    return X, signal - signal.mean() + random.logistic(size=n_rows)


def processor_time(call, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def race(X, y, reading, classify):
    estimator = CHAIDClassifier if classify else CHAIDRegressor
    ours = estimator(categorical_features=list(X) if reading == "nominal" else None, n_jobs=1)
    table, kind = X.assign(y=y), "categorical" if classify else "continuous"
    options = {"max_depth": 3, "min_parent_node_size": 100, "min_child_node_size": 50, "dep_variable_type": kind}

    def theirs():
        CHAID.Tree.from_pandas_df(table, dict.fromkeys(X, reading), "y", **options).build_tree()

    return processor_time(lambda: ours.fit(X, y), 10), processor_time(theirs, 2 if classify else 1)


def main():
    header("Rows", "Levels", "Target", "sapwood", "CHAID package", "Ratio", "Goal")
    for n_rows, most_levels, reading, classify in [*((*case, True) for case in CASES), (*CASES[1], False)]:
        X, number = codes(n_rows, most_levels)
        own, peer = race(X, (number > 0) * 1 if classify else number, reading, classify)
        about = f"{n_rows:,}", f"2 to {most_levels}, {reading}", "2 classes" if classify else "number"
        goal = verdict(peer / own, TARGET if n_rows == 100_000 else None)
        row(*about, seconds(own), seconds(peer), f"{peer / own:.1f}x", goal)


if __name__ == "__main__":
    main()
