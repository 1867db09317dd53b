"""CHAID on noise, weights, copies, many levels, rare events and wild targets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from sapwood import CHAIDClassifier, CHAIDRegressor
from tests.tables import assert_same_tree, random_table, target

both = pytest.mark.parametrize("estimator", [CHAIDClassifier, CHAIDRegressor])


def table_for(estimator, n_rows, seed=0, **options):
    X, signal = random_table(seed, n_rows, **options)
    return X, target(signal, 2) if estimator is CHAIDClassifier else signal


def assert_same_tests(one, other):
    assert one.tree_.n_nodes > 3
    assert_same_tree(one.tree_, other.tree_)
    np.testing.assert_allclose(one.tree_.statistic, other.tree_.statistic, 1e-9)
    np.testing.assert_allclose(one.tree_.log_p, other.tree_.log_p, 1e-9)


@pytest.mark.parametrize(
    ("n_rows", "column", "outcome", "weighted"),
    [
        (300, "number", "even", False),
        (300, "missing", "normal", False),
        (300, "6 levels", "even", False),
        (600, "60 levels", "normal", False),
        (200, "number", "rare", False),
        (300, "number", "even", True),
        (300, "number", "skewed", True),
    ],
)
def test_noise_is_seldom_split(n_rows, column, outcome, weighted):
    random, n_tables, n_split = np.random.default_rng(0), 300, 0
    for _ in range(n_tables):
        x, y = random.normal(size=(2, n_rows))
        if column.endswith("levels"):
            x = random.integers(0, int(column.split()[0]), n_rows)
        x = np.where(random.random(n_rows) < 0.15 * (column == "missing"), np.nan, x)
        y = {"even": y > 0, "rare": y > 2.3, "normal": y, "skewed": np.exp(1.5 * y)}[outcome]
        estimator = CHAIDClassifier if y.dtype == bool else CHAIDRegressor
        model = estimator(max_depth=1, categorical_features=[0] if column.endswith("levels") else None)
        weight = np.ceil(100 * random.lognormal(size=n_rows)) if weighted else None
        n_split += model.fit(x[:, None], y, weight).get_depth()
    assert n_split <= 0.05 * n_tables


@both
@pytest.mark.parametrize("n_levels", [100, 2000])
def test_a_random_column_of_many_levels_is_not_asked(estimator, n_levels):
    X, y = table_for(estimator, 5000)
    wider = X.assign(code=np.random.default_rng(1).integers(0, n_levels, len(X)).astype(str))
    for level_penalty in (True, False):
        assert_same_tests(estimator().fit(X, y), estimator(level_penalty=level_penalty).fit(wider, y))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_telling_column_of_many_levels_is_asked(n_classes):
    random = np.random.default_rng(0)
    code = random.integers(0, 700, 21_000)
    truth = code % (n_classes or 3)
    noisy = np.where(random.random(len(code)) < 0.1, random.integers(0, n_classes or 3, len(code)), truth)
    model = (CHAIDClassifier if n_classes else CHAIDRegressor)(max_depth=1, categorical_features=[0])
    assert (model.fit(code[:, None], noisy).predict(code[:, None]).round() == truth).mean() > 0.98


@both
def test_counts_are_repeated_rows(estimator):
    X, y = table_for(estimator, 300)
    counts = np.random.default_rng(0).integers(0, 5, 300)
    rows, model = np.repeat(np.arange(300), counts), estimator(weights_are="counts")
    assert_same_tests(model.fit(X, y, counts), estimator(weights_are="counts").fit(X.iloc[rows], y[rows]))
    assert model.tree_.rows[0] == model.tree_.sample_size[0] == counts.sum()


@both
def test_stacking_a_table_adds_no_significance(estimator):
    X, y = table_for(estimator, 500, gaps=0)  # so that no two rows are the same by chance
    rows = np.tile(np.arange(500), 4)
    stacked = estimator().fit(X.iloc[rows], y[rows])
    assert_same_tests(estimator().fit(X, y), stacked)
    assert (stacked.tree_.rows[0], stacked.tree_.sample_size[0]) == (2000, pytest.approx(500))


def test_people_who_gave_the_same_answers_are_not_copies():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 3, (1500, 7)).astype(str))
    y = random.random(1500) < np.where(X[0] == "1", 0.6, 0.3)
    model = CHAIDClassifier(max_depth=1).fit(X, y)
    expected = stats.chi2_contingency(pd.crosstab(model.apply(X), y), correction=False).statistic
    assert model.tree_.statistic[0] == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_relative_weights_count_by_each_groups_effective_size(scale):
    X, y = table_for(CHAIDClassifier, 900)
    weight = np.random.default_rng(0).lognormal(size=900)
    model = CHAIDClassifier(max_depth=1).fit(X, y, scale * weight)
    leaves = pd.DataFrame({"w": weight, "squares": weight**2, "events": weight * y}).groupby(model.apply(X)).sum()
    size, rate = leaves.w**2 / leaves.squares, leaves.events / leaves.w
    expected = stats.chi2_contingency([size * rate, size * (1 - rate)], correction=False).statistic
    assert model.weights_are_ == "relative"
    assert model.tree_.statistic[0] == pytest.approx(expected)
    assert model.tree_.sample_size[1:] == pytest.approx(size.to_numpy())


def test_groups_whose_rows_agree_count_for_less():
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), 20)
    X = random.normal(size=(60, 4))[patient] + random.normal(0, 0.01, (1200, 4))
    y = random.integers(0, 2, 60)[patient]
    assert CHAIDClassifier().fit(X, y).get_n_leaves() > 5
    assert CHAIDClassifier().fit(X, y, groups=patient).get_n_leaves() == 1


def test_a_rare_class_and_a_rare_flag_are_found():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"x": random.normal(size=20_000), "flag": (random.random(20_000) < 0.005) * 1})
    y = random.random(20_000) < 0.002 + 0.03 * (X.x > 1.3) + 0.2 * X.flag
    model = CHAIDClassifier().fit(X, y)
    assert {0, 1} <= set(model.tree_.feature)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.8


def test_a_wild_target_does_not_hide_the_rest():
    X, y = table_for(CHAIDRegressor, 1000)
    new = table_for(CHAIDRegressor, 1000, seed=1)
    wild = np.append(1e7, y[1:])
    model = CHAIDRegressor().fit(X, wild)
    assert model.score(*new) > CHAIDRegressor().fit(X, y).score(*new) - 0.03
    assert model.tree_.observed[0, 0] == pytest.approx(wild.mean())


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-12), (0, 1e100)])
def test_the_targets_unit_changes_no_test(shift, scale):
    X, y = table_for(CHAIDRegressor, 500)
    plain, moved = (CHAIDRegressor().fit(X, own).tree_ for own in (y, shift + scale * y))
    np.testing.assert_allclose(moved.statistic, plain.statistic, 1e-5)


def test_a_target_without_noise(tmp_path):
    x = np.arange(200)[:, None] % 4
    model = CHAIDRegressor().fit(x, 0.1 * (x[:, 0] // 2))
    assert (model.get_n_leaves(), model.tree_.statistic[0]) == (2, np.inf)
    assert CHAIDRegressor(alpha_split=1).fit(x, np.full(200, 0.1)).get_n_leaves() == 1
