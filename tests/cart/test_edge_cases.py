"""Small inputs that have broken other tree libraries."""

import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor


def column(*values):
    return np.array(values, float)[:, None]


def classify(X, y, weight=None, **parameters):
    return CARTClassifier(**{"prune": False, **parameters}).fit(X, list(y), weight)


def regress(X, y):
    return CARTRegressor(prune=False).fit(X, y)


@pytest.mark.parametrize(
    ("below", "above", "threshold"),
    [
        (2e-9, 3e-9, 2.5e-9),
        (0.1, 0.2, 0.15),
        (1.9, 3.0, 2.45),
        (np.float32(1.9), 3.0, 2.45),
        (-0.1, 0.3, 0.1),
        (2, 4, 3),
        (1e308, 1.7e308, 1.35e308),
        (-1.7e308, 1.7e308, 0),
        (1, np.nextafter(1, 2), 1),
        (np.nextafter(1, 0), 1, np.nextafter(1, 0)),
        (0, 5e-324, 0),
    ],
)
def test_thresholds_part_their_neighbours(below, above, threshold):
    model = classify(column(below, above), "ab")
    assert model.tree_.threshold[0] == threshold
    assert "".join(model.predict(column(below, threshold, np.nextafter(threshold, np.inf), above))) == "aabb"


def test_a_tiny_target_is_split():
    assert regress(column(1, 2, 3, 4), [1e-12, 1e-12, 3e-12, 3e-12]).tree_.threshold[0] == 2.5


def test_a_small_spread_far_from_zero_is_split():
    assert regress(column(1, 2, 3, 4), 1e12 + np.array([0, 0, 0.01, 0.01])).tree_.threshold[0] == 2.5


def test_a_constant_target_gives_one_leaf():
    model = regress(column(*range(6)), [0.1] * 6)
    assert (model.get_n_leaves(), model.predict([[9]])[0], model.feature_importances_[0]) == (1, 0.1, 0)


@pytest.mark.parametrize("weight", [1, 0.1, 1 / 3, 7])
def test_a_tie_takes_the_lowest_threshold(weight):
    assert classify(column(1, 2, 3, 4), "abba", [weight] * 4, max_depth=1).tree_.threshold[0] == 1.5


def test_no_pure_node_is_split():
    random = np.random.default_rng(0)
    tree = classify(random.normal(size=(2000, 4)), random.integers(0, 3, 2000), random.uniform(0.5, 2, 2000)).tree_
    assert ((np.count_nonzero(tree.counts, axis=1) > 1) == (tree.n_children > 0)).all()


def test_one_rare_row_among_very_many_is_found_at_once():
    y = np.arange(2_000_000) == 900_000
    assert CARTClassifier(prune=False).fit(np.arange(len(y))[:, None], y).get_depth() == 2


def test_weights_of_very_different_sizes():
    X, y = column(*range(600)), np.arange(600) >= 300
    for n_classes in (2, 3):
        labels = y + (n_classes == 3) * (np.arange(600) >= 450) * 1
        weight = np.where(np.arange(600) > 580, 1e-30, np.random.default_rng(0).uniform(0.5, 2, 600))
        assert classify(X, labels, weight).get_n_leaves() == n_classes


def test_gaps_alone_can_be_the_split():
    model = classify(column(5, 5, np.nan, np.nan), "aabb")
    assert "".join(model.predict(column(5, 1e300, np.nan))) == "aab"
    assert "is not missing" in model.to_text()


def test_gaps_go_where_they_score_best():
    assert classify(column(1, 2, 8, 9, np.nan), "aabba").predict_proba([[np.nan]]).tolist() == [[1, 0]]


def test_unseen_levels_and_gaps_take_the_heavier_child():
    model = classify(pd.DataFrame({"c": list("rrggg")}), "ppqqq")
    assert model.predict(pd.DataFrame({"c": ["blue", None, "r"]})).tolist() == ["q", "q", "p"]


def test_surrogates_stand_in_for_gaps():
    x = np.arange(12.0)
    X = pd.DataFrame({"x": x, "falling": -x, "kind": np.where(x < 4, "low", "high")})
    model = classify(X, x < 4, missing="surrogate")
    new = pd.DataFrame({"x": np.nan, "falling": [-1, -9, np.nan, np.nan], "kind": ["high", "low", "low", None]})
    assert model.predict(new).tolist() == [True, False, True, False]


def test_ordered_levels_split_in_order():
    sizes = pd.Categorical(np.repeat(["S", "M", "L", "XL"], 3), ["S", "M", "L", "XL"], ordered=True)
    tree = regress(pd.DataFrame({"size": sizes}), np.repeat([1, 2, 10, 100], 3)).tree_
    assert tree.threshold[:2].tolist() == [2.5, 1.5]


def test_the_first_of_equal_columns_is_used():
    x = np.random.default_rng(0).normal(size=500)
    assert classify(np.column_stack([x, x, -x]), np.sin(9 * x) > 0).feature_importances_.tolist() == [1, 0, 0]


def test_identical_rows_give_one_leaf():
    model = classify(column(1, 1, 1), "abb")
    assert (model.get_n_leaves(), model.predict([[1]])[0]) == (1, "b")


def test_a_split_that_only_sharpens_probabilities():
    X, y = column(*[0] * 10, *[1] * 5), "a" * 9 + "baaabb"
    assert classify(X, y, prune=True, ccp_alpha=0.01).predict_proba([[0], [1]])[:, 1].tolist() == [0.1, 0.4]
    assert classify(X, y, prune=True, ccp_alpha=0.01, prune_risk="error").get_n_leaves() == 1


def test_equal_links_are_cut_together():
    path = CARTRegressor().cost_complexity_pruning_path(column(1, 2, 3, 4), [0, 2, 10, 12])
    assert (path.ccp_alphas.tolist(), path.leaves.tolist()) == ([0, 0.5, 25], [4, 2, 1])


def test_xor_is_learned():
    assert classify([[0, 0], [0, 1], [1, 0], [1, 1]], "abba").get_n_leaves() == 4


def test_one_row_with_a_gap_in_a_later_column():
    model = classify([[0, 1], [0, 2], [0, 3]], "abb")
    assert model.predict([[0, np.nan]]).tolist() == ["b"]
