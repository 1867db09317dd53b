import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import sapwood
from sapwood import CARTRegressor, CHAIDRegressor, ModelTreeRegressor, OptimalTreeRegressor
from sapwood.learn import quantiles
from sapwood.tree.tree import MEDIAN_AND_RANGE, QUANTILE_LEVELS

MODELS = {
    "cart": CARTRegressor,
    "not pruned": lambda: CARTRegressor(max_depth=4, prune=False),
    "priced": lambda: CARTRegressor(ccp_alpha=0.02),
    "optimal": lambda: OptimalTreeRegressor(max_depth=2),
    "absolute": lambda: CARTRegressor("absolute_error"),
    "chaid": CHAIDRegressor,
    "model tree": ModelTreeRegressor,
}


def fanning(n_rows, seed=0):
    """The noise is ten times as large at one end as at the other."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n_rows, 3))
    return X, 10 * X[:, 0] + (0.3 + 2.7 * X[:, 0]) * random.normal(size=n_rows)


def inside(model, X, y, coverage=0.9):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_rows", [1, 2, 40, 400])
def test_quantiles_are_numpys_on_repeated_rows(n_rows, weighted):
    X, y = fanning(n_rows)
    y, copies = y.round(), np.random.default_rng(1).integers(1, 5, n_rows) if weighted else np.ones(n_rows, int)
    model = CARTRegressor(max_depth=4, prune=False).fit(X, y)
    tree, weight = model.tree_, copies / 7 if weighted else None
    found = quantiles.node_quantiles(tree, model.apply(X), y, weight)
    for node, here in enumerate(model.decision_path(X).toarray().T == 1):
        expected = np.quantile(y[here].repeat(copies[here]), QUANTILE_LEVELS, method="averaged_inverted_cdf")
        known = slice(None) if here.sum() >= quantiles.LEAST_ROWS else MEDIAN_AND_RANGE
        np.testing.assert_array_equal(found[node, known], expected[known])
        assert np.isfinite(found[node]).sum() == len(expected[known])


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_rules_give_each_leafs_median_and_range(make):
    X, y = fanning(500)
    y[7] = 1e6  # which a tuned fit caps
    model = make().fit(X, y)
    expected = pd.Series(y).groupby(model.apply(X)).agg(["median", "min", "max"])
    np.testing.assert_allclose(model.rules().set_index("leaf").sort_index()[list(expected)], expected)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_intervals_cover_new_rows_where_the_spread_is_unequal(make):
    model, (X, y) = make().fit(*fanning(4000)), fanning(20_000, seed=1)
    for coverage in (0.5, 0.8, 0.9, 0.99):
        assert inside(model, X, y, coverage).mean() == pytest.approx(coverage, abs=0.03 if coverage < 0.99 else 0.01)
    for third in np.array_split(np.argsort(model.predict(X), kind="stable"), 3):
        assert inside(model, X[third], y[third]).mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("make", [*MODELS.values(), lambda: CARTRegressor("poisson")], ids=[*MODELS, "poisson"])
def test_amounts_that_are_often_zero(make):
    random = np.random.default_rng(0)
    X = random.uniform(size=(12_000, 2))
    y = random.lognormal(2 * X[:, 0], 0.7) * (random.random(len(X)) < 0.7)
    model = make().fit(X[:3000], y[:3000])
    ends = np.array([model.predict_interval(X, coverage) for coverage in np.linspace(0.05, 0.9999, 30)])
    assert ends.min() == 0
    assert (np.diff(ends, axis=0) * [-1, 1] >= -1e-9).all()
    assert (ends[0, :, 0] <= model.predict(X)).all() and (model.predict(X) <= ends[0, :, 1]).all()
    assert inside(model, X[3000:], y[3000:]).mean() == pytest.approx(0.9, abs=0.03)


def test_a_quiet_leaf_is_not_widened_by_its_distance_from_the_others():
    X = np.repeat([[0], [1]], 200, axis=0)
    y = 1000 * X[:, 0] + np.random.default_rng(0).normal(size=400)
    assert np.ptp(CARTRegressor().fit(X, y).predict_interval([[0], [1]]), axis=1) == pytest.approx(3.3, abs=0.5)


@pytest.mark.parametrize("make", [MODELS["cart"], MODELS["optimal"]])
def test_a_noisier_validation_set_widens_the_intervals(make):
    (X, y), (X_val, y_val) = fanning(1500), fanning(1500, seed=1)
    noisy = y_val + np.random.default_rng(2).normal(0, 4, len(y_val))
    usual, wider = (make().fit(X, y, X_val=X_val, y_val=own) for own in (y_val, noisy))
    assert inside(usual, X_val, noisy).mean() < 0.6
    assert inside(wider, X_val, noisy).mean() > 0.78


def test_counts_give_the_intervals_of_their_rows():
    X, y = (own.round() for own in fanning(300))  # so few different rows that their repeats are no copies
    counts, model = np.random.default_rng(0).integers(0, 6, 300), MODELS["not pruned"]()
    expected = model.fit(X.repeat(counts, axis=0), y.repeat(counts)).predict_interval(X)
    np.testing.assert_allclose(model.set_params(weights_are="counts").fit(X, y, counts).predict_interval(X), expected)


def test_stacking_a_table_does_not_narrow_the_intervals(tmp_path):
    (X, y), (X_new, y_new) = fanning(400), fanning(5000, seed=1)
    CARTRegressor(min_samples_leaf=30, prune=False).fit(np.tile(X, (3, 1)), np.tile(y, 3)).save(tmp_path / "m.json")
    assert inside(sapwood.load(tmp_path / "m.json"), X_new, y_new).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_wild_target_widens_few_intervals(make, tmp_path):
    X, y = fanning(600)
    usual = np.ptp(make().fit(X, y).predict_interval(X), axis=1)
    make().fit(X, np.append(1e4, y[1:])).save(tmp_path / "m.json")
    model = sapwood.load(tmp_path / "m.json")
    assert np.ptp(model.predict_interval(X), axis=1)[model.predict(X) < 15].mean() < 2.5 * usual.mean()


def test_an_edited_tree_has_intervals():
    editor, (X, y) = CARTRegressor().edit(*fanning(3000)), fanning(5000, seed=1)
    editor.split(0, "x0", at=[0.25, 0.5, 0.75])
    assert inside(editor.model, X, y).mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_relative_weights_and_units_have_no_scale(scale):
    X, y = fanning(600)
    weight = np.random.default_rng(0).lognormal(size=600)
    expected = CARTRegressor().fit(X, y, weight).predict_interval(X)
    np.testing.assert_allclose(CARTRegressor().fit(X, y * scale, weight * scale).predict_interval(X), expected * scale)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_intervals_survive_saving(make, tmp_path):
    X, y = fanning(300)
    model = make().fit(X, y)
    model.save(tmp_path / "m.json")
    for copy in (sapwood.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_interval(X), model.predict_interval(X))
    nodes = json.loads((tmp_path / "m.json").read_text())["tree"]["nodes"]
    assert all(len(node["quantiles"]) == (3 if node["rows"] < 20 else 13) for node in nodes)


@pytest.mark.parametrize("leaves", [1, 3, 30, 200])
def test_every_subtree_has_intervals(leaves, tmp_path, monkeypatch):
    monkeypatch.setattr(quantiles, "MOST_LEAVES", 50)
    model, (X, y) = CARTRegressor().fit(*fanning(3000)), fanning(10_000, seed=1)
    model.save(tmp_path / "m.json", full=True)
    loaded = sapwood.load(tmp_path / "m.json").pruned(leaves)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.pruned(leaves).predict_interval(X))
    assert inside(loaded, X, y).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_a_constant_target_and_a_table_without_rows(make):
    X, _ = fanning(60)
    model = make().fit(X, np.full(60, -2.5))
    np.testing.assert_array_equal(model.predict_interval(X[:2]), np.full((2, 2), -2.5))
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_a_model_without_a_spread_says_how_to_get_one():
    (X, y), (X_new, y_new), (X_test, y_test) = (fanning(2000, seed) for seed in range(3))
    imported = sapwood.from_sklearn(DecisionTreeRegressor(max_depth=3).fit(X, y))
    for model in (CARTRegressor(prune=False).fit(X, y), imported):
        with pytest.raises(ValueError, match="recounted"):
            model.predict_interval(X)
        assert 0.85 < inside(model.recounted(X_new, y_new), X_test, y_test).mean() < 0.96
    with pytest.raises(ValueError, match="recounted"):
        sapwood.load(Path(__file__).parents[1] / "shipping/format-1/CARTRegressor.json").predict_interval(X)


@pytest.mark.parametrize("coverage", [0, 1, 90, 1.0, "0.9", None, np.nan])
def test_a_coverage_is_a_share(coverage):
    with pytest.raises(ValueError, match="coverage must be a share"):
        CARTRegressor().fit(*fanning(50)).predict_interval([[0, 0, 0]], coverage)


@pytest.mark.parametrize("quantiles", [[1.0, 2.0], [3.0, 2.0, 1.0]])
def test_damaged_quantiles_are_refused(quantiles, tmp_path):
    CARTRegressor().fit(*fanning(100)).save(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    document["tree"]["nodes"][1]["quantiles"] = quantiles
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="quantiles of node 1"):
        sapwood.load(path)


def test_intervals_survive_a_file_that_leaves_out_the_levels_of_an_unused_column(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=600), "code": random.integers(0, 200, 600).astype(str)})
    model = CARTRegressor(max_depth=2, prune=False).fit(X, 5 * X.x + random.normal(size=600))
    model.save(tmp_path / "model.json")
    loaded = sapwood.load(tmp_path / "model.json")
    assert not loaded.tree_.schema.columns[1].levels
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
