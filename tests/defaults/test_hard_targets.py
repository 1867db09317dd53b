"""Rare classes, wild numbers, and tables that can be learned perfectly."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import VotingClassifier
from sklearn.metrics import roc_auc_score

from sapwood import CARTClassifier, CARTRegressor, ID3Classifier, OptimalTreeClassifier, OptimalTreeRegressor, compare
from tests.defaults.tables import linear, noisy, normal, rare
from tests.defaults.test_repeats import on_dask


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("model", [CARTClassifier(), ID3Classifier(prune=True), OptimalTreeClassifier(2)], ids=repr)
def test_a_rare_class_is_learned(model, random):
    X, y = rare(random, 50_000)
    fits = [clone(model).fit(*rare(random, 10_000)) for _ in range(3)]
    assert min(roc_auc_score(y, fit.predict_proba(X)[:, 1]) for fit in fits) > 0.65
    assert fits[0].predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.5)


@pytest.mark.parametrize("wild", [300, -1e6])
@pytest.mark.parametrize(("model", "least"), [(CARTRegressor(), 0.8), (OptimalTreeRegressor(2), 0.65)], ids=repr)
def test_one_wild_target_does_not_fell_the_tree(model, least, wild, random):
    (X, y), new = linear(random, 2000), linear(random, 5000)
    y.iloc[0] = wild
    model = clone(model).fit(X, y)
    assert model.score(*new) > least
    assert model.tree_.observed[0, 0] == pytest.approx(y.mean())


@pytest.mark.parametrize("codes", [[9999] * 8, [-999] * 60, [999, -999] * 10])
def test_a_code_for_unknown_among_the_targets_does_not_fell_the_tree(codes, random):
    (X, y), new = linear(random, 3000), linear(random, 5000)
    y.iloc[: len(codes)] = codes
    model = CARTRegressor().fit(X, y)
    assert model.score(*new) > 0.75
    assert model.tree_.observed[0, 0] == pytest.approx(y.mean())


def test_a_far_off_value_that_can_be_predicted_is(random):
    X, y = linear(random, 3000)
    y[X.v2 > 2.2] = 9999
    assert CARTRegressor().fit(X, y).predict(X[X.v2 > 2.3]) == pytest.approx(9999, rel=0.1)


def test_one_wild_target_on_dask(random):
    (X, y), new = linear(random, 3000), linear(random, 5000)
    y.iloc[:2] = 1e5
    assert on_dask(CARTRegressor(), X, y).score(*new) > 0.75


def test_a_long_tail_is_learned_and_keeps_its_true_mean(random):
    for _ in range(4):
        X, new = normal(random, 3000), normal(random, 3000)
        y = np.exp(X.v0 + 1.5 * random.normal(size=3000))
        model = CARTRegressor().fit(X, y)
        assert np.corrcoef(np.log(model.predict(new)), new.v0)[0, 1] > 0.6
        assert model.predict(new).mean() == pytest.approx(np.exp((1 + 1.5**2) / 2), rel=0.2)


def test_a_small_segment_of_large_amounts_is_not_wild(random):
    X, y = linear(random, 2000)
    X["large"] = np.arange(2000) < 12
    model = CARTRegressor().fit(X, y + 1000 * X.large)
    assert model.tree_.capped is None
    assert model.predict(X[:12]).min() > 900


@pytest.mark.parametrize("model", [CARTClassifier(), OptimalTreeClassifier(2)], ids=repr)
def test_a_few_rows_make_no_leaf_and_no_certainty(model):
    X, y = make_classification(1500, 8, n_informative=5, flip_y=0.05, class_sep=1.5, random_state=1)
    model = clone(model).fit(X, y)
    assert model.predict_proba(X).min() > 0
    assert model.tree_.rows.min() >= 5


@pytest.mark.parametrize("learner", [CARTClassifier, CARTRegressor])
def test_noise_seldom_gives_a_tree(learner, random):
    targets = (random.random(400) for _ in range(20))
    sizes = [
        learner().fit(normal(random, 400), y > 0.5 if learner is CARTClassifier else y).get_n_leaves() for y in targets
    ]
    assert sizes.count(1) >= 16
    assert max(sizes) <= 12


def perfect_tables():
    random = np.random.default_rng(0)
    bits = np.array(list(itertools.product([0, 1], repeat=6)))
    yield "parity, as a truth table", np.tile(bits, (4, 1)), np.tile(bits.sum(axis=1) % 2, 4)
    X = random.integers(0, 2, (2000, 11))
    yield "multiplexer", X, X[np.arange(2000), 3 + X[:, :3] @ [4, 2, 1]]
    X = random.integers(0, 8, (4000, 2))
    yield "checkerboard", X, X.sum(axis=1) % 2
    X = random.integers(0, 4, (1500, 3))
    yield "lookup", X, random.integers(0, 3, (4, 4, 4))[tuple(X.T)]
    yield "small classes", np.arange(48)[:, None] // 4 + random.random((48, 1)) / 9, np.arange(48) // 4
    X = random.integers(0, 10, (900, 3))
    yield "an exception", X, (X[:, 0] > 4) ^ ((X[:, 1] == 9) & (X[:, 2] > 6))


@pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=name) for name, X, y in perfect_tables()])
def test_what_can_be_learned_perfectly_is(X, y):
    assert CARTClassifier().fit(X, y).score(X, y) == 1
    np.testing.assert_allclose(CARTRegressor().fit(X, 10.0 * y).predict(X), 10.0 * y, atol=1e-9)


def test_a_class_of_weight_zero_stays_a_class():
    X, y = load_iris(return_X_y=True)
    tree = CARTClassifier(max_depth=3, class_weight="balanced")
    voting = VotingClassifier([("a", tree), ("b", tree)], voting="soft").fit(X, y, sample_weight=(y != 0) * 1.0)
    assert voting.predict(X[[60, 140]]).tolist() == [1, 2]


@pytest.mark.parametrize("learner", [CARTClassifier, ID3Classifier])
def test_a_given_alpha_is_never_ignored(learner, random):
    assert learner(prune=False, ccp_alpha=0.9).fit(*noisy(random, 200)).get_n_leaves() == 1


def test_a_target_in_another_order_is_pointed_out(random):
    X, y = noisy(random, 50)
    with pytest.warns(UserWarning, match="y has the index of X in another order"):
        CARTClassifier(prune=False).fit(X.sort_values("v1"), y)


def test_compare_finds_no_winner_on_coin_tosses():
    findings = 0
    for seed in range(60):
        random = np.random.default_rng(seed)
        table = random.normal(size=(20, 4)), random.integers(0, 2, 20)
        findings += compare(*table, {"CART": CARTClassifier(prune=False)}, cv=2, repeats=1).p_values.iloc[0, 1] < 0.05
    assert findings <= 3


def test_compare_ranks_an_uneven_event(random):
    X, y = noisy(random, 600)
    models = {"CART": CARTClassifier(max_depth=2)}
    assert compare(X, y, models, repeats=1).scoring == "accuracy"
    result = compare(X, X.v0 + random.normal(size=600) > 2, models, repeats=1)
    assert (result.scoring, result.winner) == ("roc_auc", "CART")


@pytest.mark.parametrize(
    ("labels", "event", "expected"),
    [("ab", None, "b"), ("ab", "a", "a"), (["yes", "no"], None, "yes"), ([1, 0], None, 1), ("abc", None, None)],
)
def test_the_event(labels, event, expected):
    y = pd.Series([labels[0]] * 4 + list(labels))
    assert CARTClassifier(event=event).fit(np.arange(len(y))[:, None], y).event_ == expected
