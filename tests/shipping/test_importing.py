import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor
from sklearn.utils import get_tags

import sapwood
from sapwood.tree.conditions import shown_cut
from tests.shipping.cases import probes
from tests.shipping.runners import check_onnx, check_python, check_sql

needs_categories = pytest.mark.skipif(
    "categorical_features" not in DecisionTreeClassifier().get_params(), reason="new in scikit-learn 1.10"
)


def numbers(seed, missing=0.15):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(200, 4)) * [1, 1e-3, 1e6, 1e30], columns=list("abcd"))
    X["e"] = rng.integers(5, size=200)
    y = rng.integers(3, size=200) + (X["a"] > 0)
    return X.mask(rng.random(X.shape) < missing), y, rng


def assert_same_answers(fitted, model, rows):
    np.testing.assert_array_equal(model.predict(rows), fitted.predict(rows))
    if hasattr(fitted, "classes_"):
        np.testing.assert_allclose(model.predict_proba(rows), fitted.predict_proba(rows), rtol=0, atol=1e-9)
    assert len(set(zip(model.apply(rows), fitted.apply(rows), strict=True))) == len(set(fitted.apply(rows)))


@pytest.mark.parametrize("missing", [0, 0.15])
@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(),
        DecisionTreeClassifier(criterion="log_loss", class_weight="balanced", max_leaf_nodes=20),
        DecisionTreeClassifier(class_weight={0: 3, 1: 0.1}, max_depth=5, ccp_alpha=0.002),
        DecisionTreeRegressor(criterion="poisson", min_samples_leaf=3),
        DecisionTreeRegressor(criterion="absolute_error", max_depth=5),
        ExtraTreeClassifier(),
        ExtraTreeRegressor(),
    ],
    ids=repr,
)
def test_answers_are_kept_on_and_beside_every_threshold(estimator, missing, tmp_path):
    takes_missing = get_tags(estimator).input_tags.allow_nan
    if missing and not takes_missing:
        pytest.skip("this scikit-learn takes no missing values under this criterion")
    X, y, rng = numbers(0, missing)
    fitted = clone(estimator).set_params(random_state=0).fit(X, y)
    model = sapwood.from_sklearn(fitted)
    rows = probes(model.tree_, X, rng).replace(np.inf, 1e38)
    rows = rows if takes_missing else rows.dropna()
    assert_same_answers(fitted, model, rows)
    assert (model.get_depth(), model.get_n_leaves()) == (fitted.get_depth(), fitted.get_n_leaves())
    np.testing.assert_allclose(model.feature_importances_, fitted.feature_importances_, atol=1e-9)
    model.save(tmp_path / "model.json")
    assert_same_answers(fitted, sapwood.load(tmp_path / "model.json"), rows)


@needs_categories
@pytest.mark.parametrize(
    ("kind", "n_levels"), [(DecisionTreeClassifier, 70), (DecisionTreeRegressor, 70), (ExtraTreeClassifier, 400)]
)
def test_categorical_splits_are_kept(kind, n_levels):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=600),
            "town": [f"t{k}" for k in rng.integers(n_levels, size=600)],
            "code": rng.choice([5, 20, 100], 600),
        }
    ).mask(rng.random((600, 3)) < 0.1)
    fitted = kind(categorical_features=["town", "code"], random_state=0).fit(X, rng.integers(2, size=600))
    model = sapwood.from_sklearn(fitted)
    rows = probes(model.tree_, X, rng).astype(X.dtypes).replace(np.inf, 1e38)
    assert np.isin([1, 2], model.tree_.feature).all()
    assert_same_answers(fitted, model, rows)


@needs_categories
def test_none_as_a_category_is_refused():
    X = np.array([["a"], [None], ["b"]], object)
    with pytest.raises(ValueError, match="took None in column 'x0' for a category"):
        sapwood.from_sklearn(DecisionTreeClassifier(categorical_features=[0]).fit(X, [0, 1, 0]))


def test_a_tie_that_rounding_decided_is_kept():
    fitted = DecisionTreeClassifier().fit([[0]] * 3, ["a", "b", "b"], sample_weight=[0.3, 0.1, 0.2])
    assert fitted.predict([[0]]) == sapwood.from_sklearn(fitted).predict([[0]]) == "b"


def test_it_gains_the_exports_and_the_explanations(database):
    X, y, rng = numbers(2)
    model = sapwood.from_sklearn(DecisionTreeClassifier(max_depth=5, random_state=0).fit(X, y))
    rows = probes(model.tree_, X, rng)
    check_sql(database, model, rows)
    check_python(model, rows)
    check_onnx(model, rows)
    assert model.rules()["rows"].sum() == len(X)
    assert 1 < model.pruned(4).get_n_leaves() <= 4


def test_a_forests_tree_is_taken_but_not_the_forest():
    X, y, _ = numbers(3)
    forest = RandomForestClassifier(2, random_state=0).fit(X, y)
    assert_same_answers(forest[0], sapwood.from_sklearn(forest[0]), X.to_numpy())
    with pytest.raises(TypeError, match="not a RandomForestClassifier"):
        sapwood.from_sklearn(forest)


def test_unfitted_and_multi_output_trees_are_refused():
    with pytest.raises(NotFittedError):
        sapwood.from_sklearn(DecisionTreeClassifier())
    with pytest.raises(ValueError, match="2 outputs"):
        sapwood.from_sklearn(DecisionTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]]))


def test_columns_and_classes_can_be_named():
    X, y = np.array([[0, 5], [0, 5], [1, 5], [2, 6], [3, 7], [3, 7]]), [0, 1, 2, 2, 1, 1]
    fitted, names = DecisionTreeClassifier(class_weight={2: 3.0}).fit(X, y), np.array(["low", "mid", "high"])
    model = sapwood.from_sklearn(fitted, feature_names=["age", "debt"], class_names=names)
    rows = pd.DataFrame({"debt": X[:, 1], "age": X[:, 0]})
    assert model.predict(rows).tolist() == names[fitted.predict(X)].tolist()
    assert model.classes_.tolist() == ["high", "low", "mid"]
    np.testing.assert_allclose(model.predict_proba(rows), fitted.predict_proba(X)[:, [2, 0, 1]], atol=1e-9)
    assert model.class_weight == {"high": 3.0}
    with pytest.raises(ValueError, match="feature_names must be a list of 2 different names"):
        sapwood.from_sklearn(fitted, feature_names=["age", "age"])


def test_the_shown_cut_is_short_and_exact_in_float32():
    X, y, _ = numbers(4)
    tree = sapwood.from_sklearn(DecisionTreeClassifier(random_state=0).fit(X, y)).tree_
    for cut in tree.threshold[np.isfinite(tree.threshold)].tolist():
        shown = shown_cut(tree, cut)
        assert shown == float(f"{shown:.9g}")
        near = np.nextafter(np.float32(cut), np.float32([-np.inf, cut, np.inf]))
        assert (near <= np.float32(shown)).tolist() == (near.astype(float) <= cut).tolist()


@needs_categories
@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-01", periods=4),
        pd.date_range("2024-01-01 12:00:00.5", periods=4, unit="ns"),
        pd.date_range("2024-01-01", periods=4, tz="Europe/Berlin"),
        pd.date_range("2024-01-01", periods=4).date,
    ],
)
def test_dates_as_categories(values):
    X = pd.DataFrame({"day": pd.Categorical(values)})
    model = sapwood.from_sklearn(DecisionTreeClassifier(categorical_features=["day"]).fit(X, list("abab")))
    assert model.predict(X).tolist() == model.predict(pd.DataFrame({"day": values})).tolist() == list("abab")
    check_python(model, X)


def test_balanced_class_weights_are_taken_out_of_the_counts():
    X, y, _ = numbers(5, 0)
    tree = sapwood.from_sklearn(DecisionTreeClassifier(class_weight="balanced", max_depth=4).fit(X, y)).tree_
    np.testing.assert_allclose(tree.counts[0], np.bincount(y))
