"""Running every learner on every kind of table through the public methods, which compiles every kernel they use."""

import warnings
from collections.abc import Callable
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier

import sapwood

FEW_ROWS = 60
MANY_ROWS = 40_000  # enough for histograms, and for threads to share a node
DASK_LEARNERS = ("CARTClassifier", "CARTRegressor", "ID3Classifier")
QUICK = {"n_jobs": 2, "cv": 2, "time_limit": 0.3}  # for the learners that have these parameters

# Each is tried on the learners that have these parameters.
SETTINGS: list[dict[str, Any]] = [
    {},
    {"monotonic_cst": {"amount": 1}},
    {"missing": "surrogate"},
    {"max_leaf_nodes": 4, "prune": False},
]


def warm_up(starting: Callable[[str], None]) -> None:
    """``starting`` is told the name of each learner in turn."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they speak of the made-up tables
        for name in sapwood.__all__:
            if name.endswith(("Classifier", "Regressor")):
                starting(name)
                _run_learner(getattr(sapwood, name)())
        if find_spec("dask") and find_spec("distributed"):
            starting("the learners for Dask")
            _run_on_dask()


def _run_learner(default: Any) -> None:
    for settings in (settings for settings in SETTINGS if settings.keys() <= default.get_params().keys()):
        model = _quick(default).set_params(**settings)
        for X, y in _tables(FEW_ROWS, model):
            for weight in (None, np.linspace(0.5, 2, len(y))):
                _use(model.fit(X, y, weight), X, y)
        for X, y in _tables(MANY_ROWS, model):
            model.fit(X, y).predict(X)
    X, y = _tables(FEW_ROWS, default)[0]
    _quick(default).fit(csr_array(X), y).predict(csr_array(X))
    if isinstance(default, sapwood.CARTRegressor):
        _quick(default).set_params(criterion="absolute_error").fit(X, y)
    narrow = X.to_numpy(np.float32)  # many such rows are routed as they are, by kernels of their own
    narrow[::7, 0] = np.nan
    _quick(default).fit(narrow, y).predict(np.tile(narrow, (MANY_ROWS // FEW_ROWS, 1)))


def _quick(default: Any) -> Any:
    return clone(default).set_params(**{name: QUICK[name] for name in QUICK.keys() & default.get_params()})


def _use(model: Any, X: Any, y: pd.Series) -> None:
    for method in (model.predict, model.apply, model.decision_path):
        method(X)
    model.rules(X, y)
    model.validate(X, y)
    model.explain(X[:1])
    if model.tree_.equations is None:
        model.shap_values(X)
    model.worksheet(X, y, node=model.tree_.n_nodes - 1)


def _run_on_dask() -> None:
    import dask
    import dask.dataframe as dd

    from sapwood.learn.distributed.cluster import local_cluster

    with local_cluster(processes=False, n_workers=1):
        for model in (getattr(sapwood, name)(max_depth=3) for name in DASK_LEARNERS):
            for X, y in _tables(MANY_ROWS // 10, model):
                frame = dd.from_pandas(X.assign(y=y), npartitions=2)
                for subtree_size in (0, X.size):  # by histograms, and on one worker
                    with dask.config.set({"sapwood.subtree-size": subtree_size}):
                        model.fit(frame[list(X)], frame["y"])


def _tables(n_rows: int, model: Any) -> list[tuple[pd.DataFrame, pd.Series]]:
    """Numbers alone and every kind of column with missing values, each with every kind of target for ``model``."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame({"amount": random.normal(size=n_rows), "count": random.integers(0, 5, n_rows)})
    mixed = numbers.assign(
        flag=random.random(n_rows) < 0.1,
        colour=random.choice(["red", "green", "blue"], n_rows),
        town=random.integers(0, n_rows // 100 + 12, n_rows).astype(str),
        grade=pd.Categorical(random.choice(["low", "high"], n_rows), ["low", "high"], ordered=True),
    )
    y = numbers["amount"] + numbers["count"] + (mixed["colour"] == "red") + random.normal(0, 0.3, n_rows)
    mixed = mixed.mask((random.random(mixed.shape) < 0.05) & (mixed.columns != "flag"))
    n_classes = (2,) if getattr(model, "monotonic_cst", None) else (2, 3)
    targets = [pd.qcut(y, n, labels=False) for n in n_classes] if is_classifier(model) else [y]
    return list(product((numbers, mixed), targets))
