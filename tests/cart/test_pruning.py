import numpy as np
import pandas as pd
import pytest
from scipy.special import kl_div
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from sapwood import CARTClassifier, CARTRegressor
from tests.cart import oracle
from tests.tables import assert_same_tree, random_table, target

# Without shrinkage or automatic leaves, a fit at a given alpha is the same tree. tests/defaults has those.
CLASSIC = {"min_samples_leaf": 1, "shrinkage": 0, "prune_rule": "min"}
MODELS = [
    (CARTClassifier("gini", **CLASSIC), 3),
    (CARTClassifier("entropy", class_weight={0: 3}, **CLASSIC), 2),
    (CARTClassifier("gini", prune_risk="error", **CLASSIC), 3),
    (CARTClassifier("gini", prune_risk="error", costs={(0, 1): 5}, **CLASSIC), 2),
    (CARTRegressor(**CLASSIC), "squared_error"),
    (CARTRegressor("poisson", **CLASSIC), "poisson"),
]
models = pytest.mark.parametrize(("model", "kind"), MODELS)


@models
@pytest.mark.parametrize("seed", range(4))
def test_each_subtree_is_the_cheapest_at_its_price(model, kind, seed):
    X, signal = random_table(seed, 120)
    model = clone(model).set_params(prune=False).fit(X, target(signal, kind))
    table = model.pruning_table_
    assert table.alpha[0] == 0
    assert (table.alpha.diff()[1:] > 0).all()
    assert table.leaves.iloc[-1] == 1
    for row, following in zip(table.itertuples(), [*table.alpha[1:], 9.0], strict=True):
        for alpha in (row.alpha, row.alpha + 0.999 * (following - row.alpha)):
            _, leaves = oracle.best_subtree(model.tree_, alpha)
            assert len(leaves) == row.leaves == model.tree_.pruned(alpha).n_leaves
            assert model.tree_.risk[leaves].sum() == pytest.approx(row.risk, abs=1e-12)


def row_losses(model, X, y):
    if model.criterion == "poisson":
        return 2 * kl_div(y, model.predict(X))
    if isinstance(model, CARTRegressor):
        return (model.predict(X) - y) ** 2
    if model.prune_risk == "impurity":
        return ((model.predict_proba(X) - (y[:, None] == model.classes_)) ** 2).sum(axis=1)
    return np.array(
        [(model.costs or {}).get(pair, pair[0] != pair[1]) for pair in zip(y, model.predict(X), strict=True)]
    )


@models
def test_cross_validation_equals_refitting_without_each_fold(model, kind):
    X, signal = random_table(0, 90)
    y, w = target(signal, kind), np.random.default_rng(0).uniform(0.5, 2, 90)
    folds = list(KFold(3).split(X))
    table = clone(model).set_params(cv=folds).fit(X, y, w).pruning_table_
    counted = w * [(getattr(model, "class_weight", None) or {}).get(label, 1) for label in y]
    expected = []
    for alpha in [*np.sqrt(table.alpha[:-1].to_numpy() * table.alpha[1:].to_numpy()), np.inf]:
        refit = clone(model).set_params(ccp_alpha=alpha)
        losses = np.concatenate([row_losses(refit.fit(X.iloc[a], y[a], w[a]), X.iloc[b], y[b]) for a, b in folds])
        mean = np.average(losses, weights=counted)
        expected.append((mean, np.sqrt(np.average((losses - mean) ** 2, weights=counted) * (w @ w) / w.sum() ** 2)))
    np.testing.assert_allclose(table[["loss", "loss_se"]], expected)
    assert table.index[table.chosen][0] == np.flatnonzero(table.loss <= table.loss.min() + 1e-12)[-1]


@models
def test_a_validation_set_chooses_the_size(model, kind):
    X, signal = random_table(1, 300)
    y = target(signal, kind)
    model = clone(model).fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:])
    table = model.pruning_table_
    counted = [(getattr(model, "class_weight", None) or {}).get(label, 1) for label in y[150:]]
    expected = [np.average(row_losses(model.pruned(k), X[150:], y[150:]), weights=counted) for k in table.leaves]
    np.testing.assert_allclose(table.loss, expected)
    assert model.get_n_leaves() == table.leaves[table.loss <= table.loss.min() + 1e-12].min()


def test_the_one_standard_error_rule():
    X, y = random_table(2, 600)
    table = CARTRegressor(prune_rule="1se").fit(X, y).pruning_table_
    best = table.loc[table.loss.idxmin()]
    assert table.leaves[table.chosen].item() == table.leaves[table.loss <= best.loss + best.loss_se].min() < best.leaves


def test_pruned_gives_smaller_and_larger_trees_and_leaves_the_model_alone():
    X, y = random_table(2, 300)
    model = CARTRegressor().fit(X, y)
    settled = {"shrinkage": model.tree_.shrinkage, "min_samples_leaf": model.min_samples_leaf_}
    before, sizes = model.predict(X), model.pruning_table_.leaves
    for most in (1, 3, 50, 10**6):
        other = model.pruned(max_leaf_nodes=most)
        row = other.pruning_table_.query("chosen").iloc[0]
        assert other.get_n_leaves() == row.leaves == sizes[sizes <= most].max()
        assert_same_tree(other.tree_, CARTRegressor(ccp_alpha=row.alpha, **settled).fit(X, y).tree_)
    assert (model.predict(X) == before).all()


def test_noise_is_pruned_away():
    random = np.random.default_rng(0)
    assert CARTClassifier().fit(random.normal(size=(500, 8)), random.integers(0, 2, 500)).get_n_leaves() == 1


def test_classes_of_one_and_two_rows():
    X = np.arange(103.0)[:, None]
    model = CARTClassifier().fit(X, ["a"] * 50 + ["b"] * 50 + ["c", "c", "d"])
    assert model.classes_.tolist() == ["a", "b", "c", "d"]
    assert model.predict(X[:100]).tolist() == ["a"] * 50 + ["b"] * 50


def test_a_small_table_is_kept_whole_and_says_so():
    model = CARTClassifier().fit(np.arange(10.0)[:, None], np.arange(10) % 2)
    assert model.get_n_leaves() == 10
    assert "whole" in model.to_text()


def test_a_noise_column_with_many_levels_is_passed_over_and_a_real_one_is_used():
    random = np.random.default_rng(0)
    code, x = random.integers(0, 300, 4000), random.normal(size=4000)
    X = pd.DataFrame({"postcode": [f"P{c}" for c in code], "x": x})
    y = x + 2 * random.normal(size=4000) > 0
    with_noise, without = (CARTClassifier().fit(part[:1500], y[:1500]) for part in (X, X[["x"]]))
    assert with_noise.feature_importances_[0] == 0
    areas = [roc_auc_score(y[1500:], model.predict_proba(X[1500:])[:, 1]) for model in (with_noise, without)]
    assert areas[0] > areas[1] - 0.01
    y = 2 * random.normal(size=300)[code] + x > 0
    assert CARTClassifier().fit(X[:1500], y[:1500]).tree_.feature[0] == 0


def test_folds_that_leak_are_refused():
    X, y = random_table(0)
    with pytest.raises(ValueError, match="both grows and tests on row 29"):
        CARTRegressor(cv=[(np.arange(30), np.arange(29, 60))]).fit(X, y)


@pytest.mark.parametrize("scale", [1e-100, 1e100])
def test_an_extreme_target_that_no_column_splits(scale):
    X, y = np.ones((60, 1)), np.random.default_rng(0).normal(size=60)
    plain, scaled = (CARTRegressor().fit(X, target).pruning_table_ for target in (y, y * scale))
    np.testing.assert_allclose(scaled[["loss", "loss_se"]] / scale**2, plain[["loss", "loss_se"]])
