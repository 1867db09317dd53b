import numpy as np
import pandas as pd
import pytest

from sapwood import ModelTreeRegressor
from sapwood.learn.model import equations
from tests import reference
from tests.classic import oracles
from tests.tables import random_table

both_criteria = pytest.mark.parametrize("criterion", ["m5", "linear"])


def slopes(model, node=0):
    terms = model.tree_.equations.unpack()[node].terms
    return {model.tree_.schema.names[term.feature]: term.coefficient for term in terms}


@pytest.mark.parametrize("n_rows", [40, 500, 20_000])
@pytest.mark.parametrize("noise", [0, 0.01])
def test_the_linear_criterion_finds_a_kink(n_rows, noise):
    random = np.random.default_rng(0)
    X = random.random((n_rows, 2))
    truth = abs(X[:, 0] - 0.3)
    y = truth + noise * random.normal(size=n_rows)
    model = ModelTreeRegressor("linear").fit(X, y)
    assert (model.get_n_leaves(), model.tree_.feature[0]) == (2, 0)
    assert model.tree_.threshold[0] == pytest.approx(0.3, abs=0.05)
    assert np.mean((model.predict(X) - y) ** 2) <= np.mean((truth - y) ** 2) + 1e-14  # the truth is a candidate


@pytest.mark.parametrize("seed", range(6))
def test_the_linear_split_is_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(60, 3)).round(1)
    y = X[:, 0] * X[:, 1] + random.normal(size=60)
    tree = ModelTreeRegressor("linear", max_depth=1, prune=False, extrapolation=None).fit(X, y).tree_  # so, no cap
    assert (tree.feature[0], tree.threshold[0]) == pytest.approx(oracles.best_linear_cut(X, y, least=8))


def test_the_linear_criterion_finds_the_few_useful_columns_of_many():
    X = np.random.default_rng(0).normal(size=(1000, 80))
    y = abs(X[:, 70]) + 2 * X[:, 50]
    model = ModelTreeRegressor("linear").fit(X, y)
    assert (model.get_n_leaves(), model.tree_.feature[0]) == (2, 70)
    assert slopes(model, 1) == pytest.approx({"x50": 2, "x70": -1}, rel=1e-6)


@both_criteria
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1e200, 0), (1e-200, 0), (1, 1e9)])
def test_equations_are_in_the_users_units(criterion, scale, offset):
    plain = np.random.default_rng(0).integers(0, 1000, (300, 2)) / 8
    X = pd.DataFrame({"a": plain[:, 0] * scale + offset, "b": plain[:, 1]})
    y = 3 * plain[:, 0] - 2 * plain[:, 1] + 7
    model = ModelTreeRegressor(criterion).fit(X, y)
    assert model.get_n_leaves() == 1
    assert slopes(model) == pytest.approx({"a": 3 / scale, "b": -2}, rel=1e-8, abs=0)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-5)


@both_criteria
@pytest.mark.parametrize("difference", [0, 1e-12, 1e-6])
def test_collinear_columns_get_modest_coefficients(criterion, difference):
    a, b, wobble, noise = np.random.default_rng(0).normal(size=(4, 2000))
    X = np.column_stack([a, a + difference * wobble, b, a + b])
    model = ModelTreeRegressor(criterion).fit(X, 2 * a - b + 0.1 * noise)
    assert np.abs(model.tree_.equations.coefficient).max() < 5
    assert np.sqrt(np.mean((model.predict(X) - (2 * a - b)) ** 2)) < 0.02


@both_criteria
def test_gaps_and_new_levels_are_read_as_the_fill(criterion):
    X, y = random_table(0, 600)
    filled = X.fillna({name: x.mean() if x.dtype.kind == "f" else x.mode()[0] for name, x in X.items()})
    model = ModelTreeRegressor(criterion, prune=False).fit(X, y)
    expected = ModelTreeRegressor(criterion, prune=False).fit(filled, y).predict(filled)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-7)
    np.testing.assert_allclose(model.predict(X.fillna({"colour": "new"})), expected, atol=1e-7)
    assert model.tree_.missing_seen[0]


def test_a_constant_column_is_not_cut_from_its_own_gaps():
    x = np.where(np.arange(37) < 20, 0.1, np.nan)
    assert ModelTreeRegressor(prune=False).fit(x[:, None], np.isnan(x) * 1.0).get_n_leaves() == 1


@both_criteria
def test_dates_and_ordered_levels(criterion):
    random = np.random.default_rng(0)
    days, size = random.integers(0, 400, 300), random.integers(0, 4, 300)
    X = pd.DataFrame(
        {
            "day": pd.Timestamp("2024-01-01 08:00") + pd.to_timedelta(days, "D"),
            "size": pd.Categorical.from_codes(size, ["S", "M", "L", "XL"], ordered=True),
        }
    )
    y = days / 10 + np.array([0, 30, 10, 50])[size]
    np.testing.assert_allclose(ModelTreeRegressor(criterion).fit(X, y).predict(X), y, atol=1e-5)


def test_a_limit_on_depth_leaves_linear_leaves():
    X, y = reference.table("cpu")
    model = ModelTreeRegressor(max_depth=1, smoothing=False).fit(X, y)
    assert model.get_depth() == 1
    assert slopes(model, 1) and slopes(model, 2)


def many_levels():
    random = np.random.default_rng(0)
    level, x = random.integers(0, 10_000, 60_000), random.normal(size=60_000)
    return np.column_stack([level, x]), random.normal(size=10_000)[level] + x


@pytest.mark.parametrize("stacked", [True, False])
def test_neither_copies_nor_survey_weights_are_evidence_for_a_random_code(stacked):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=400), "code": random.integers(0, 80, 400).astype(str)})
    y, rows = random.normal(size=400), np.tile(np.arange(400), 4 if stacked else 1)
    weight = None if stacked else random.integers(10, 60, 400)
    model = ModelTreeRegressor(max_depth=2).fit(X.iloc[rows], y[rows], weight)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(code="0")))


def test_many_levels_share_ranks():
    X, y = many_levels()
    model = ModelTreeRegressor(categorical_features=[0], max_depth=3).fit(X, y)
    assert model.score(X, y) > 0.85
    assert np.diff(model.tree_.equations.start).max() <= 64


def test_a_tree_that_would_name_too_many_levels_is_refused(monkeypatch):
    monkeypatch.setattr(equations, "MOST_LISTED", 10)
    with pytest.raises(ValueError, match=r"column 'vendor' has \d+ levels"):
        ModelTreeRegressor(prune=False).fit(*reference.table("cpu.with.vendor"))


def test_infinity_is_refused_by_column_and_row():
    X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [1, 2, -np.inf, 4]})
    with pytest.raises(ValueError, match="column 'b' contains infinity, first at position 2"):
        ModelTreeRegressor().fit(X, [1, 2, 3, 4], [0, 1, 1, 1])


@both_criteria
def test_a_constant_target_is_one_leaf(criterion):
    model = ModelTreeRegressor(criterion).fit(np.arange(30.0)[:, None], np.full(30, 0.1))
    assert (model.get_n_leaves(), model.predict([[99]]).tolist()) == (1, [0.1])
    assert model.feature_importances_.tolist() == [0]


@both_criteria
@pytest.mark.parametrize("scale", [1e-30, 7, 1e30])
def test_the_targets_scale_changes_nothing(criterion, scale):
    X, y = reference.table("airquality")
    plain, scaled = (ModelTreeRegressor(criterion).fit(X, y * factor) for factor in (1, scale))
    np.testing.assert_allclose(scaled.predict(X) / scale, plain.predict(X), rtol=1e-9)


@pytest.mark.parametrize("criterion", ["m5", "linear"])
def test_a_long_tail_that_the_features_explain_is_not_capped_but_a_slip_is(criterion):
    random = np.random.default_rng(1)
    X = np.column_stack([random.lognormal(0, 1.5, 300), random.normal(size=300)])
    y = 2 * X[:, 0] + X[:, 1] + 10
    np.testing.assert_allclose(ModelTreeRegressor(criterion).fit(X, y).predict(X), y, rtol=1e-5)
    slipped = np.where(np.arange(300) == 0, 1e7, y)
    assert ModelTreeRegressor(criterion).fit(X, slipped).score(X[1:], y[1:]) > 0.8
