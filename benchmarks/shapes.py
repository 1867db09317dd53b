"""Every learner and interface on shapes of all kinds.

python -m benchmarks.shapes [small|shapes|predict|learners|huge]
"""

import sys
import tempfile
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_iris, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood
from benchmarks.tables import all_flights, continuous
from benchmarks.timing import best_time, header, race, row, seconds


def fit(name, X, y, target=1, weight=None, **parameters):
    if y.dtype.kind == "f":
        ours, theirs = sapwood.CARTRegressor(prune=False, **parameters), DecisionTreeRegressor(**parameters)
    else:
        ours, theirs = sapwood.CARTClassifier(prune=False, **parameters), DecisionTreeClassifier(**parameters)
    race(name, lambda: ours.fit(X, y, weight), lambda: theirs.fit(X, y, weight), target, 0.5)


def with_encoder():
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    text = make_column_selector(dtype_exclude="number")
    return make_pipeline(make_column_transformer((encoder, text), remainder="passthrough"), DecisionTreeClassifier())


def fit_text(name, X, y, target, convert=lambda X: X):
    ours, theirs, table = sapwood.CARTClassifier(prune=False), with_encoder(), convert(X)
    race(name, lambda: ours.fit(table, y), lambda: theirs.fit(X, y), target, 0.5)


def framed(X):
    return pd.DataFrame(X, columns=[f"column {j}" for j in range(X.shape[1])])


def flights_with_text():
    table = all_flights()
    columns = ["month", "day", "sched_dep_time", "dep_delay", "distance", "carrier", "origin", "dest"]
    return table[columns], (table.arr_delay > 15).to_numpy(int)


def small():
    X, y = load_iris(return_X_y=True)
    fit("iris, 150 x 4", X, y, 2)
    fit("iris, pandas", framed(X), y, 2)
    fit("iris, polars", pl.from_pandas(framed(X)), y, 2)
    fit("iris, regression", X[:, :3], X[:, 3], 2)
    fit("150 x 20", *continuous(150), 2)
    fit("2,000 x 20", *continuous(2000))
    X, y = flights_with_text()
    fit_text("150 rows with text, against encoder and tree", X[:150], y[:150], 1)


def shapes():
    random = np.random.default_rng(0)
    fit("2,000 x 1,500", *continuous(2000, 1500), 15)
    fit("entropy, 200,000 x 20", *continuous(200_000), 20, criterion="entropy")
    X, y = flights_with_text()
    fit_text("flights with text, pandas, against encoder and tree", X, y, 10)
    fit_text("flights with text, polars, against encoder and tree", X, y, 10, pl.from_pandas)
    X, y = continuous(50_000)
    level = random.integers(0, 10_000, (50_000, 2))
    text = framed(X[:, :8]).assign(a=[f"a{v}" for v in level[:, 0]], b=[f"b{v}" for v in level[:, 1]])
    fit_text("50,000 x 10, two text columns of 10,000 levels", text, y, 1)
    fit_text("50,000 x 10, two text columns of 10,000 levels, 7 classes", text, continuous(50_000, n_classes=7)[1], 1)
    fit("50,000 x 20, 100 classes", *continuous(50_000, n_classes=100))
    fit("50,000 x 20, 7 classes, entropy", *continuous(50_000, n_classes=7), criterion="entropy")
    fit("50,000 x 20, Poisson", X, random.poisson(np.exp(X[:, 0])) * 1.0, criterion="poisson")
    fit("50,000 x 20, absolute error", *continuous(50_000, n_classes=0), 3, criterion="absolute_error")
    fit("50,000 x 20, 30% missing", np.where(random.random(X.shape) < 0.3, np.nan, X), y)
    fit("50,000 x 20, weights", X, y, weight=random.uniform(0.5, 2, len(y)))
    fit("50,000 x 20, sorted columns", np.sort(X, axis=0), np.searchsorted([-1, 0, 1], np.sort(X[:, 0]) + X[:, 1]))
    fit("50,000 x 20, 15 constant columns", X * (np.arange(20) < 5), y)
    fit("50,000 x 20, five values a column", X.round().clip(-2, 2), y)
    fit("50,000 x 20, two decimals", X.round(2), y)
    fit("50,000 x 20, Fortran order, float32", np.asfortranarray(X, np.float32), y)
    fit("50,000 x 20, pandas", framed(X), y)
    fit("50,000 x 20, polars", pl.from_pandas(framed(X)), y)
    fit("50,000 x 20, max_leaf_nodes=500", X, y, max_leaf_nodes=500)
    fit("50,000 x 20, monotonic", X, y, monotonic_cst=[1] + [0] * 19)
    fit("50,000 x 20, make_classification, depth 8", *make_classification(50_000, random_state=0), max_depth=8)


def in_onnxruntime(fitted):
    """A scikit-learn tree as one float32 TreeEnsembleClassifier: the runtime's best case."""
    import onnxruntime
    from onnx import TensorProto, helper

    tree = fitted.tree_
    leaves = np.flatnonzero(tree.children_left < 0)
    arrays = {
        "nodes_treeids": np.zeros(tree.node_count, int),
        "nodes_nodeids": np.arange(tree.node_count),
        "nodes_featureids": tree.feature.clip(0),
        "nodes_modes": np.where(tree.children_left < 0, "LEAF", "BRANCH_LEQ"),
        "nodes_values": tree.threshold,
        "nodes_truenodeids": tree.children_left.clip(0),
        "nodes_falsenodeids": tree.children_right.clip(0),
        "class_treeids": 0 * leaves,
        "class_nodeids": leaves,
        "class_ids": 0 * leaves,
        "class_weights": tree.value[leaves, 0, 1],
        "classlabels_int64s": fitted.classes_,
    }
    attributes = {name: array.tolist() for name, array in arrays.items()}
    node = helper.make_node("TreeEnsembleClassifier", ["X"], ["label", "p"], domain="ai.onnx.ml", **attributes)
    table = helper.make_tensor_value_info("X", TensorProto.FLOAT, [None, fitted.n_features_in_])
    graph = helper.make_graph(
        [node], "tree", [table], [helper.make_tensor_value_info("label", TensorProto.INT64, [None])]
    )
    versions = [helper.make_opsetid("ai.onnx.ml", 3), helper.make_opsetid("", 17)]
    session = onnxruntime.InferenceSession(
        helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()
    )
    return lambda X: session.run(["label"], {"X": X})[0]


def predict():
    X, y = continuous(200_000)
    ours, theirs = sapwood.CARTClassifier(prune=False).fit(X[:50_000], y[:50_000]), DecisionTreeClassifier()
    theirs.fit(X[:50_000], y[:50_000])

    def both(name, table, target, method="predict"):
        race(name, lambda: getattr(ours, method)(table), lambda: getattr(theirs, method)(table), target, 0.3)

    both("one array row", X[:1], 10)
    both("1,000 rows", X[:1000], 1)
    both("200,000 rows", X, 6)
    both("200,000 rows, probabilities", X, 6, "predict_proba")
    both("200,000 rows, paths", X, 1, "decision_path")
    single = X.astype(np.float32)
    both("200,000 rows, float32", single, 6)
    runtime = in_onnxruntime(theirs)
    assert np.mean(runtime(single) == theirs.predict(single)) > 0.999
    race("200,000 rows, against onnxruntime", lambda: ours.predict(X), lambda: runtime(single), 2, 0.3)
    frame = framed(X)
    ours.fit(frame[:50_000], y[:50_000]), theirs.fit(frame[:50_000], y[:50_000])
    both("200,000 rows, pandas", frame, 6)
    both("200,000 rows, polars", pl.from_pandas(frame), 6)
    both("one pandas row", frame[:1], 3)
    both("one polars row", pl.from_pandas(frame[:1]), 3)
    X, y = flights_with_text()
    ours, theirs = ours.fit(X[::5], y[::5]), with_encoder().fit(X[::5], y[::5])
    both("flights with text, against encoder and tree", X, 6)
    both("one row of flights, against encoder and tree", X[:1], 3)


def learners():
    """Ten times the rows should take about 12 times as long at most."""
    header("with defaults", "150 rows", "20,000 rows", "200,000 rows", "growth")
    X, y = continuous(200_000, n_classes=0)
    X = framed(np.where(np.random.default_rng(0).random((len(y), 8)) < 0.1, np.nan, X[:, :8]))
    X["kind"] = np.array(list("abcdef"))[(np.abs(y) * 7).astype(int) % 6]
    models = [sapwood.CARTClassifier(), sapwood.CARTClassifier(missing="surrogate"), sapwood.CARTRegressor()]
    for model in (*models, sapwood.ID3Classifier(), sapwood.C45Classifier(), sapwood.ModelTreeRegressor()):
        target = y > 0 if hasattr(model, "predict_proba") else y
        model.fit(X[:20_000], target[:20_000])
        times = [best_time(lambda n=n, m=model, t=target: m.fit(X[:n], t[:n]), 0.3) for n in (150, 20_000, 200_000)]
        row(repr(model), *map(seconds, times), f"{times[2] / times[1]:.1f}x")

    header("on a fully grown tree", "20,000 leaves", "200,000 leaves", "growth")
    fitted = [sapwood.CARTRegressor(prune=False).fit(X[:n], y[:n]) for n in (20_000, 200_000)]
    with tempfile.TemporaryDirectory() as folder:
        calls = {"pruned": [1000], "rules": [], "draw": [f"{folder}/tree.svg"]}
        for method, arguments in calls.items():
            times = [best_time(partial(getattr(model, method), *arguments), 0.3) for model in fitted]
            row(method, *map(seconds, times), f"{times[1] / times[0]:.1f}x")


def huge():
    fit("10,000,000 x 10, depth 4", *continuous(10_000_000, 10), max_depth=4)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["small", "shapes", "predict", "learners"]:
        if part != "learners":
            header("predict" if part == "predict" else "fit, prune=False", "sapwood", "scikit-learn", "lead", "target")
        globals()[part]()
