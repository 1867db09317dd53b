"""Every learner refuses bad input in the same clear words."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

import sapwood

LEARNERS = [name for name in sapwood.__all__ if name.endswith(("Classifier", "Regressor"))]
X = pd.DataFrame({"age": [20.0, 30, 40, 50], "city": list("abab")})
y = [0, 0, 1, 1]


@pytest.fixture(params=LEARNERS)
def model(request):
    return getattr(sapwood, request.param)()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X[:0], []), "no rows"),
        ((X[[]], y), "no columns"),
        ((X, y[:3]), "4 rows but y has 3"),
        ((X, pd.Series([0, 1, None, 1], name="paid")), "'paid' is missing.*position 2"),
        ((X, ["a", np.nan, "b", "a"]), "missing.*position 1"),
        ((X, [0, np.inf, 1, 1]), "infinity.*position 1"),
        ((X, y, [1, 1, -1, 1]), "negative at position 2"),
        ((X, y, [1, np.nan, 1, 1]), "missing or infinite at position 1"),
        ((X, y, [0, 0, 0, 0]), "zero"),
        ((X, y, [1, 1]), "sample_weight has shape"),
        ((X.set_axis(["a", "a"], axis=1), y), "duplicate column names: 'a'"),
        ((X, sparse.eye(4, 1)), "sparse target"),
        ((X, np.eye(4)), "multi-output"),
        ((X.age, y), "Reshape"),
        ((X.assign(tags=[[1], [2], [3], [4]]), y), "column 'tags'"),
        ((pd.DataFrame({"pay": [*range(39), "?"]}), y * 10), r"'pay' mixes numbers.*'\?'"),
    ],
)
def test_bad_training_input(model, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*arguments)


@pytest.mark.parametrize("repeats", [1, 5])
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.rename(columns={"age": "Age"}), "lacks the column 'age'.*did you mean 'Age'"),
        (X.assign(age=[20, "n/a", 40, 50]), "column 'age' holds numbers.*'n/a'"),
        (X.assign(age=pd.Timestamp("2020-01-01")), "column 'age' holds numbers"),
        (pd.DataFrame(np.ones((2, 3))), "3 features"),
    ],
)
def test_bad_input_to_predict(model, table, message, repeats):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y).predict(pd.concat([table] * repeats))


def test_before_fit(model):
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_the_wrong_kind_of_target():
    with pytest.raises(ValueError, match=r"0\.5.*CARTRegressor"):
        sapwood.CARTClassifier().fit(X, [0.5, 1.7, 1, 2])
    with pytest.raises(ValueError, match="classifier"):
        sapwood.CARTRegressor().fit(X, list("aabb"))
    with pytest.raises(ValueError, match="negative"):
        sapwood.CARTRegressor("poisson").fit(X, [-1, 1, 2, 3])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"max_depth": -1}, "max_depth.*whole number from 1, not -1"),
        ({"criterion": "gain"}, "'gini' or 'entropy'"),
        ({"categorical_features": ["citty"]}, "did you mean 'city'"),
        ({"costs": {(0, 2): 5}}, "names the class 2"),
        ({"costs": {(0, 1): -5}}, "not negative"),
        ({"class_weight": {"0": 5}}, "names the class '0'"),
        ({"monotonic_cst": [0, 1]}, "'city' has no order"),
        ({"monotonic_cst": [1]}, "1 entries"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        sapwood.CARTClassifier(**parameters).fit(X, y)
