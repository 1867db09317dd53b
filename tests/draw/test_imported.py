"""A tree that scikit-learn grew by absolute error holds medians."""

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

import sapwood


def test_medians_and_absolute_errors_are_called_so(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=200), "b": random.normal(size=200)})
    y = np.exp(X["a"])
    model = sapwood.from_sklearn(DecisionTreeRegressor(criterion="absolute_error", max_depth=2).fit(X, y))
    dot = model.to_dot(impurity=True)
    assert "mean absolute error" in dot and "variance" not in dot
    model.draw(tmp_path / "tree.svg")
    picture = (tmp_path / "tree.svg").read_text("utf-8")
    assert "median" in picture and "mean" not in picture
    rules = model.rules().set_index("leaf").sort_index()
    np.testing.assert_allclose(rules["median"], y.groupby(model.apply(X)).median())
    assert model.worksheet(X, y)["chosen"].tolist() == [True, False]
    model.report(tmp_path / "report.html", X, y)
    assert "Training data" in (tmp_path / "report.html").read_text("utf-8")
