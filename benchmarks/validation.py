"""`validate` against `predict` on a million rows: ``python -m benchmarks.validation``. The aim is at most 5x."""

import time

import numpy as np
import pandas as pd

import sapwood

ROWS, COLUMNS, TRAINING_ROWS, REPEATS = 1_000_000, 20, 30_000, 5


def least_seconds(job):
    """The least wall time and the least processor time of a few runs."""
    times = []
    for _ in range(REPEATS):
        wall, processor = time.perf_counter(), time.process_time()
        job()
        times.append((time.perf_counter() - wall, time.process_time() - processor))
    return np.min(times, axis=0)


def cases():
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, COLUMNS))
    number = X[:, 0] + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + random.normal(size=ROWS)
    event, weight = (number > 3.5).astype(int), random.exponential(size=ROWS)
    frame = pd.DataFrame(X).add_prefix("x")
    frame["x4"] = pd.Series(random.choice(list("abcdefgh"), ROWS))
    holed = np.where(random.random(X.shape) < 0.05, np.nan, X)
    yield "event, array", sapwood.CARTClassifier(), X, event, None
    yield "event, depth 3", sapwood.CARTClassifier(max_depth=3), X, event, None
    yield "event as text, depth 3", sapwood.CARTClassifier(max_depth=3), X, np.array(["good", "bad"])[event], None
    objects = np.array(["good", "bad"], object)[event]
    yield "event as Python strings, depth 3", sapwood.CARTClassifier(max_depth=3), X, objects, None
    yield "event, weights", sapwood.CARTClassifier(), X, event, weight
    yield "event as text, frame", sapwood.CARTClassifier(), frame, pd.Series(np.array(["good", "bad"])[event]), None
    yield "event, unpruned", sapwood.CARTClassifier(prune=False), X, event, None
    yield "ten classes", sapwood.CARTClassifier(), X, pd.qcut(number, 10, labels=False), None
    yield "C4.5, 5% missing", sapwood.C45Classifier(), holed, event, None
    yield "number", sapwood.CARTRegressor(), X, number, None
    yield "number, depth 3", sapwood.CARTRegressor(max_depth=3), X, number, None
    yield "model tree", sapwood.ModelTreeRegressor(), X, number, None


def measure(name, model, X, y, weight):
    model.fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    predict = least_seconds(lambda: model.predict(X))
    validate = least_seconds(lambda: model.validate(X, y, weight).segments)
    wall, processor = validate / predict
    print(
        f"| {name} | {model.get_n_leaves():,} | {predict[0]:.3f} | {validate[0]:.3f} | {wall:.1f} | {processor:.1f} |"
    )


if __name__ == "__main__":
    print("| Case | Leaves | predict, s | validate, s | Ratio | Ratio of processor time |\n" + "|---" * 6 + "|")
    for case in cases():
        measure(*case)
