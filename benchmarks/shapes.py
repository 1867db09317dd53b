"""Every learner and interface on shapes of all kinds: python -m benchmarks.shapes [small|shapes|predict|learners|huge]"""

import sys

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
    return make_pipeline(
        make_column_transformer((encoder, text), remainder="passthrough"), DecisionTreeClassifier()
    )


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
    fit_text("the same, polars", X, y, 10, pl.from_pandas)
    X, y = continuous(50_000)
    level = random.integers(0, 10_000, (50_000, 2))
    text = framed(X[:, :8]).assign(a=[f"a{v}" for v in level[:, 0]], b=[f"b{v}" for v in level[:, 1]])
    fit_text("50,000 x 10, two text columns of 10,000 levels", text, y, 1)
    fit_text("the same, 7 classes", text, continuous(50_000, n_classes=7)[1], 1)
    fit("50,000 x 20, 100 classes", *continuous(50_000, n_classes=100))
    fit("... 7 classes, entropy", *continuous(50_000, n_classes=7), criterion="entropy")
    fit("... Poisson", X, random.poisson(np.exp(X[:, 0])) * 1.0, criterion="poisson")
    fit("... 30% gaps", np.where(random.random(X.shape) < 0.3, np.nan, X), y)
    fit("... weights", X, y, weight=random.uniform(0.5, 2, len(y)))
    fit("... sorted columns", np.sort(X, axis=0), np.searchsorted([-1, 0, 1], np.sort(X[:, 0]) + X[:, 1]))
    fit("... 15 constant columns", X * (np.arange(20) < 5), y)
    fit("... five values a column", X.round().clip(-2, 2), y)
    fit("... two decimals", X.round(2), y)
    fit("... Fortran order, float32", np.asfortranarray(X, np.float32), y)
    fit("... pandas", framed(X), y)
    fit("... polars", pl.from_pandas(framed(X)), y)
    fit("... max_leaf_nodes=500", X, y, max_leaf_nodes=500)
    fit("... monotonic", X, y, monotonic_cst=[1] + [0] * 19)
    fit("... make_classification, depth 8", *make_classification(50_000, random_state=0), max_depth=8)


def predict():
    import onnxruntime
    from skl2onnx import to_onnx

    X, y = continuous(200_000)
    ours, theirs = sapwood.CARTClassifier(prune=False).fit(X[:50_000], y[:50_000]), DecisionTreeClassifier()
    theirs.fit(X[:50_000], y[:50_000])

    def both(name, table, target, method="predict"):
        race(name, lambda: getattr(ours, method)(table), lambda: getattr(theirs, method)(table), target, 0.3)

    both("one array row", X[:1], 10)
    both("1,000 rows", X[:1000], 1)
    both("200,000 rows", X, 6)
    both("... probabilities", X, 6, "predict_proba")
    both("... paths", X, 1, "decision_path")
    single = X.astype(np.float32)
    both("... float32", single, 6)
    exported = to_onnx(theirs, single[:1], options={"zipmap": False}).SerializeToString()
    session = onnxruntime.InferenceSession(exported)
    race(
        "... against onnxruntime",
        lambda: ours.predict(X),
        lambda: session.run(["label"], {"X": single}),
        2,
        0.3,
    )
    frame = framed(X)
    ours.fit(frame[:50_000], y[:50_000]), theirs.fit(frame[:50_000], y[:50_000])
    both("... pandas", frame, 6)
    both("... polars", pl.from_pandas(frame), 6)
    both("one pandas row", frame[:1], 3)
    both("one polars row", pl.from_pandas(frame[:1]), 3)
    X, y = flights_with_text()
    ours, theirs = ours.fit(X[::5], y[::5]), with_encoder().fit(X[::5], y[::5])
    both("flights with text, against encoder and tree", X, 6)
    both("... one row", X[:1], 3)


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
        times = [
            best_time(lambda n=n, m=model, t=target: m.fit(X[:n], t[:n]), 0.3) for n in (150, 20_000, 200_000)
        ]
        row(repr(model), *map(seconds, times), f"{times[2] / times[1]:.1f}x")


def huge():
    fit("10,000,000 x 10, depth 4", *continuous(10_000_000, 10), max_depth=4)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["small", "shapes", "predict", "learners"]:
        if part != "learners":
            header(
                "predict" if part == "predict" else "fit, prune=False",
                "sapwood",
                "scikit-learn",
                "lead",
                "target",
            )
        globals()[part]()
