"""The optimal estimators as users meet them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from sapwood import CARTClassifier, CARTRegressor, OptimalTreeClassifier, OptimalTreeRegressor


@parametrize_with_checks([OptimalTreeClassifier(), OptimalTreeRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def exact(estimator=OptimalTreeClassifier, **parameters):
    return estimator(**{"prune": False, "time_limit": None, **parameters})


def checkerboard(n_rows, noise=0.0, seed=0):
    """Four squares on the last two of five columns. No single cut tells anything, so greedy growth fails."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    return X, (X[:, 3] > 0) ^ (X[:, 4] > 0) ^ (random.random(n_rows) < noise)


def test_it_finds_what_greedy_growth_misses():
    X, y = checkerboard(600)
    assert CARTClassifier(max_depth=2, prune=False).fit(X, y).score(X, y) < 0.7
    model = exact().fit(X, y)
    assert (model.score(X, y), model.get_n_leaves(), model.is_optimal_) == (1, 4, True)


def test_iris_has_its_known_optima():
    X, y = load_iris(return_X_y=True)
    errors = [(exact(max_depth=depth).fit(X, y).predict(X) != y).sum() for depth in (1, 2, 3, 4)]
    assert errors == [50, 6, 1, 0]


@pytest.mark.parametrize("estimator", [OptimalTreeClassifier, OptimalTreeRegressor])
def test_held_out_rows_choose_the_true_size(estimator):
    X, y = checkerboard(800, noise=0.1)
    assert exact(estimator).fit(X[:300], y[:300]).get_n_leaves() > 6
    sizes = []
    for seed in range(5):  # the least held-out loss is itself noisy, and now and then allows a leaf or two more
        model = estimator(time_limit=None).fit(*checkerboard(800, 0.1, seed))
        table = model.size_table_
        sizes.append(model.get_n_leaves())
        assert model.is_optimal_ and table.leaves.tolist() == list(range(1, 9))
        assert table.leaves[table.chosen].tolist() == sizes[-1:]
    assert np.median(sizes) == 4 and max(sizes) <= 6


@pytest.mark.parametrize("estimator", [OptimalTreeClassifier, OptimalTreeRegressor])
def test_pure_noise_is_not_fitted(estimator):
    random = np.random.default_rng(0)
    fits = [estimator(time_limit=None).fit(random.random((300, 5)), random.integers(0, 2, 300)) for _ in range(5)]
    assert sum(model.get_n_leaves() == 1 for model in fits) >= 4


def test_a_validation_set_chooses_the_size():
    X, y = checkerboard(400)
    X_val, y_val = checkerboard(400, seed=1)
    model = OptimalTreeClassifier(time_limit=None)
    assert model.fit(X, y, X_val=X_val, y_val=y_val).get_n_leaves() == 4
    assert model.fit(X, y, X_val=X_val, y_val=~y_val).get_n_leaves() == 1
    with pytest.raises(ValueError, match="go together"):
        model.fit(X, y, X_val=X_val)


def test_a_table_too_small_to_cross_validate_is_kept_whole():
    model = OptimalTreeClassifier().fit(*checkerboard(20))
    assert model.tree_.note == "too_small" and model.is_optimal_ and model.get_n_leaves() > 1
    assert not hasattr(model, "size_table_")


@pytest.mark.parametrize("estimator", [OptimalTreeClassifier, OptimalTreeRegressor])
def test_whole_weights_equal_repeated_rows_also_in_the_choice_of_size(estimator):
    X, y = checkerboard(90, noise=0.2)
    weight = np.random.default_rng(0).integers(0, 4, len(y))
    rows, folds = np.repeat(np.arange(len(y)), weight), list(KFold(3).split(X))
    repeated_folds = [[np.flatnonzero(np.isin(rows, part)) for part in fold] for fold in folds]
    weighted = estimator(cv=folds, time_limit=None).fit(X, y, weight)
    repeated = estimator(cv=repeated_folds, time_limit=None).fit(X[rows], y[rows])
    np.testing.assert_allclose(weighted.size_table_.loss, repeated.size_table_.loss)
    np.testing.assert_array_equal(weighted.tree_.threshold, repeated.tree_.threshold)


@pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e100])
def test_the_scale_of_the_target_and_the_weights_changes_nothing(scale):
    X, y = checkerboard(120)
    y, weight = y + X[:, 0], np.random.default_rng(0).uniform(0.5, 2, len(y))
    plain = OptimalTreeRegressor(time_limit=None).fit(X, y, weight)
    scaled = OptimalTreeRegressor(time_limit=None).fit(X, (y + 1000) * scale, weight * scale)
    np.testing.assert_array_equal(plain.tree_.threshold, scaled.tree_.threshold)


def test_sums_of_any_size_give_the_same_tree():
    """Sums are kept in 16 bits, 32 bits or floats, by their size."""
    X, y = checkerboard(200, noise=0.2)
    trees = []
    for heavy in (100, 10**5, 10**7 + 0.5):
        weight = np.where(np.arange(len(y)) < 199, heavy, 1)
        model = exact().fit(X, y, weight)
        trees.append((model.predict(X) != y)[:199].sum())
    assert trees == [(exact().fit(X[:199], y[:199]).predict(X[:199]) != y[:199]).sum()] * 3


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    x = np.arange(1.0, 5.0)
    tree = exact(max_depth=1).fit(np.column_stack([x, x]), [0, 1, 1, 0]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 1.5)
    tree = exact().fit(np.column_stack([x, x]), [0, 1, 2, 3]).tree_
    assert set(tree.feature) == {-1, 0} and tree.threshold[0] == 1.5


@pytest.mark.parametrize("x", [[1e-9, 2e-9, 3e-9, 4e-9], [1e308, 1e308, 1.7e308, 1.7e308], [-np.inf, 0, 1, np.inf]])
def test_extreme_values_are_parted(x):
    X = np.array(x)[:, None]
    model = OptimalTreeClassifier().fit(X, list("aabb"))
    assert model.predict(X).tolist() == list("aabb") and np.isfinite(model.tree_.threshold[0])


def test_gaps_can_be_the_question():
    model = OptimalTreeClassifier().fit([[5], [5], [np.nan], [np.nan]], list("aabb"))
    assert model.tree_.threshold[0] == np.inf and model.tree_.missing_seen[0]
    assert model.predict([[7], [np.nan]]).tolist() == ["a", "b"]


def test_an_unseen_level_or_gap_takes_the_heavier_branch():
    model = OptimalTreeClassifier().fit(pd.DataFrame({"c": list("rrggg")}), list("ppqqq"))
    assert model.predict(pd.DataFrame({"c": ["blue", None, "r"]})).tolist() == ["q", "q", "p"]


def test_an_ordered_category_splits_in_its_order():
    sizes = pd.Categorical(["S", "M", "L"] * 2, ["S", "M", "L"], ordered=True)
    assert exact().fit(pd.DataFrame({"size": sizes}), [0, 1, 0] * 2).get_n_leaves() == 3


@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_many_levels_give_no_proof_and_no_worse_than_greedy(n_classes):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"town": random.integers(0, 25, 400).astype(str), "x": random.random(400)})
    X.loc[::17, "town"] = None
    y = random.integers(0, n_classes or 50, 400)
    optimal, greedy = (OptimalTreeClassifier, CARTClassifier) if n_classes else (OptimalTreeRegressor, CARTRegressor)
    model = exact(optimal).fit(X, y)
    assert not model.is_optimal_
    assert model.score(X, y) >= greedy(max_depth=3, prune=False).fit(X, y).score(X, y)


def test_one_class_one_row_or_constant_columns_give_a_leaf():
    for X, y in ([[1], [2]], [3, 3]), ([[1]], [3]), ([[1, np.nan]] * 3, [2, 3, 3]):
        for model in exact(), exact(OptimalTreeRegressor):
            assert model.fit(X, y).get_n_leaves() == 1 and model.is_optimal_


def test_leaves_alone_can_limit_the_tree():
    X, y = np.arange(10.0)[:, None], np.arange(10) // 2
    assert exact(max_depth=None, max_leaf_nodes=5).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"max_depth": None}, "max_depth of at most 20"),
        ({"max_depth": 50}, "max_depth of at most 20"),
        ({"time_limit": 0}, "time_limit"),
        ({"time_limit": "10s"}, "time_limit"),
    ],
)
def test_bad_limits_are_refused(parameters, words):
    with pytest.raises(ValueError, match=words):
        OptimalTreeClassifier(**parameters).fit(*checkerboard(20))


def test_a_pickled_model_keeps_its_proof():
    X, y = checkerboard(100)
    model = pickle.loads(pickle.dumps(OptimalTreeClassifier(time_limit=None).fit(X, y)))
    assert model.is_optimal_ and model.score(X, y) == 1


def test_one_wild_target_does_not_hide_the_rest():
    X, y = checkerboard(200)
    y = np.where(X[:, 0] == X[:, 0].max(), 999_999, y)
    np.testing.assert_allclose(exact(OptimalTreeRegressor).fit(X, y).predict(X), y)
