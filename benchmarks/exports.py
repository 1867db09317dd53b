"""Saving, loading and exporting a large tree, and running what was exported."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd

import sapwood
from benchmarks.timing import best_time, header, race, row, seconds

LEAVES = 100_000
TARGET_SECONDS = 2
ROWS = 1_000_000


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    score = X.to_numpy() @ rng.normal(size=20) + rng.normal(size=n_rows)
    return X, score


def calls(model, path):
    return {
        "save": lambda: model.save(path),
        "load": lambda: sapwood.load(path),
        "to_sql": lambda: model.to_sql("t"),
        "to_python": model.to_python,
        "to_onnx": lambda: model.to_onnx().SerializeToString(),
    }


def writing(path):
    """A regression tree with a leaf for each row, at a tenth of the size and at the full size."""
    small, large = (sapwood.CARTRegressor(prune=False).fit(*table(n)) for n in (LEAVES // 10, LEAVES))
    before = {name: best_time(call, 0.3) for name, call in calls(small, path).items()}
    header("call", f"{small.get_n_leaves():,} leaves", f"{large.get_n_leaves():,} leaves", "target")
    for name, call in calls(large, path).items():
        taken = best_time(call)
        row(name, seconds(before[name]), seconds(taken), f"{TARGET_SECONDS} s" + " (missed)" * (taken > TARGET_SECONDS))


def with_text(X):
    """Every fourth column as 20 levels."""
    levels = np.array([f"level {k}" for k in range(20)])
    return X.assign(**{name: levels[pd.qcut(X[name], 20, labels=False)] for name in X.columns[::4]})


def by_hand(tree, splits, node=0):
    """The nested CASE that a person would write, which takes no care of missing values or collations."""
    if not splits[node]:
        return f"'{tree.label[node]}'"
    split = splits[node][0]
    column = tree.schema.columns[split.feature]
    first = [f"'{column.levels[k]}'" for k, branch in zip(split.levels, split.branches, strict=True) if not branch]
    test = f"IN ({', '.join(first)})" if first else f"<= {split.threshold:.17e}"
    low, high = (by_hand(tree, splits, child) for child in tree.children(node))
    return f"CASE WHEN {column.name} {test} THEN {low} ELSE {high} END"


def running_sql():
    X, score = table(ROWS)
    y = np.where(score > 0, "yes", "no")
    database = duckdb.connect()

    def run(query):
        return lambda: database.execute(f"SELECT count_if(prediction = 'yes') FROM ({query})").fetchall()

    header(f"DuckDB, {ROWS:,} rows", "to_sql", "hand-written CASE", "ratio", "target")
    for name, own in (("numbers", X), ("mixed", with_text(X))):
        database.from_df(own).create(name)
        for depth in (3, 6, 9):
            model = sapwood.CARTClassifier(max_depth=depth, prune=False).fit(own[:100_000], y[:100_000])
            case = by_hand(model.tree_, model.tree_.splits.unpack())
            ours, theirs = run(model.to_sql(name)), run(f"SELECT {case} AS prediction FROM {name}")
            race(f"{name}, {model.get_n_leaves()} leaves", ours, theirs, 1, budget=1)


def running_onnx():
    X, score = table(100_000)
    header("depth 10", "to_onnx in onnxruntime", "predict", "ratio", "target")
    for name, own in (("numbers", X), ("mixed", with_text(X))):
        model = sapwood.CARTClassifier(max_depth=10, prune=False).fit(own[:20_000], score[:20_000] > 0)
        session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
        for rows in (own[:1], own):
            feed = {column: rows[column].to_numpy(copy=True) for column in rows}
            ours, theirs = partial(session.run, None, feed), partial(model.predict, rows)
            assert (ours()[0] == theirs()).all()
            race(f"{name}, batch of {len(rows):,}", ours, theirs, budget=0.4)


def main():
    with tempfile.TemporaryDirectory() as folder:
        parts = {"writing": partial(writing, Path(folder, "model.json")), "sql": running_sql, "onnx": running_onnx}
        for name in sys.argv[1:] or parts:
            parts[name]()


if __name__ == "__main__":
    main()
