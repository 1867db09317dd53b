"""The rules that all learners share: ties, leaves, the heavier branch, counts, and the guard against many levels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import r2_score, roc_auc_score

import sapwood
from tests.tables import assert_same_tree, random_table, target

CLASSIFIERS = [
    sapwood.CARTClassifier(prune=False, max_depth=3),
    sapwood.ID3Classifier(max_depth=3),
    sapwood.C45Classifier(),
    sapwood.OptimalTreeClassifier(2, prune=False),
]
REGRESSORS = [
    sapwood.CARTRegressor(prune=False, max_depth=3),
    sapwood.ModelTreeRegressor(),
    sapwood.ModelTreeRegressor("linear"),
    sapwood.OptimalTreeRegressor(2, prune=False),
]
every_learner = pytest.mark.parametrize("model", CLASSIFIERS + REGRESSORS, ids=repr)


@every_learner
def test_of_equal_columns_the_first_is_cut(model):
    x = np.arange(40.0)
    tree = clone(model).fit(np.column_stack([x * 0, x, x, -x]), (x > 19) * 1).tree_
    assert set(tree.feature[tree.feature >= 0]) == {1}
    assert 19 <= tree.threshold[0] < 20


@every_learner
def test_one_target_gives_one_leaf(model):
    assert clone(model).fit(np.arange(40.0)[:, None], np.ones(40)).get_n_leaves() == 1


@pytest.mark.parametrize("learner", [sapwood.CARTClassifier, sapwood.OptimalTreeClassifier])
@pytest.mark.parametrize(
    ("parameters", "n_first", "answer"),
    [
        ({}, 6, "a"),
        ({}, 5, "a"),
        ({}, 4, "b"),
        ({"class_weight": {"b": 10}}, 6, "b"),
        ({"costs": {("b", "a"): 10}}, 6, "a"),
    ],
)
def test_an_unseen_missing_value_takes_the_heavier_branch(learner, parameters, n_first, answer):
    x = (np.arange(10) >= n_first) * 1
    model = learner(prune=False, **parameters).fit({"x": x}, np.array(["a", "b"])[x])
    assert model.predict({"x": [np.nan]}) == answer


@pytest.mark.parametrize(
    "model",
    [
        sapwood.CARTClassifier(prune=False, min_samples_leaf=9, weights_are="counts"),
        sapwood.OptimalTreeClassifier(2, prune=False, min_samples_leaf=25, weights_are="counts"),
        sapwood.OptimalTreeRegressor(3, prune=False, min_samples_leaf=12, weights_are="counts", time_limit=None),
        sapwood.C45Classifier(min_samples_leaf=5),
        sapwood.ModelTreeRegressor(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_counts_gives_the_tree_of_its_rows(model, seed):
    X, signal = random_table(seed, 30, levels=3)
    y, counts = (
        target(signal, 2 if is_classifier(model) else "squared_error"),
        np.random.default_rng(seed).integers(1, 9, 30),
    )
    expanded = clone(model).fit(X.loc[X.index.repeat(counts)], y.repeat(counts)).tree_
    assert_same_tree(clone(model).fit(X, y, counts).tree_, expanded)


def score_with_and_without_codes(model, n_levels, effect):
    random = np.random.default_rng(0)
    effects = effect * random.normal(size=n_levels)
    X = pd.DataFrame(random.normal(size=(13_000, 3)), columns=list("abc"))
    X["code"] = pd.Categorical(code := random.integers(0, n_levels, len(X)))
    y = X.a + effects[code] + random.normal(size=len(X))
    y = y > 0 if is_classifier(model) else y
    for table in (X, X.drop(columns="code")):
        fitted, new = clone(model).fit(table[:3000], y[:3000]), table[3000:]
        if is_classifier(model):
            yield roc_auc_score(y[3000:], fitted.predict_proba(new)[:, 1])
        else:
            yield r2_score(y[3000:], fitted.predict(new))


@every_learner
@pytest.mark.parametrize("n_levels", [100, 2000])
def test_random_codes_do_no_harm(model, n_levels):
    with_codes, without = score_with_and_without_codes(model, n_levels, effect=0)
    assert with_codes > without - 0.01


@every_learner
def test_codes_that_carry_signal_are_used(model):
    with_codes, without = score_with_and_without_codes(model, 100, effect=2)
    assert with_codes > without + 0.1


def test_a_model_tree_stays_near_its_targets_and_ignores_a_wild_one():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (400, 2))
    y = 10 * np.abs(X[:, 0]) + random.uniform(0, 1, 400)
    model = sapwood.ModelTreeRegressor("linear").fit(X, y)
    assert model.tree_.bounds == pytest.approx((0, y.max() + 0.1 * np.ptp(y)))
    assert model.predict([[1000.0, 0.0]]) == pytest.approx(model.tree_.bounds[1])
    assert model.set_params(extrapolation=None).fit(X, y).predict([[1000.0, 0.0]]) > 5000
    for criterion in ("m5", "linear"):
        assert sapwood.ModelTreeRegressor(criterion).fit(X, np.append(1e9, y[1:])).score(X, y) > 0.9
