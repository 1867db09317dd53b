"""CHAID's parameters, and its tests in the texts, the worksheet, the saved file and the editor."""

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood
from sapwood import CHAIDClassifier, CHAIDRegressor
from sapwood.learn.chaid import categories
from tests.chaid import oracle
from tests.chaid.test_real_tables import assert_same_tests, both, table_for


@parametrize_with_checks([CHAIDClassifier(), CHAIDRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@both
def test_threads_and_row_order_change_nothing(estimator, monkeypatch):
    X, y = table_for(estimator, 2000)
    alone, order = estimator(n_jobs=1).fit(X, y), np.random.default_rng(0).permutation(2000)
    monkeypatch.setattr(categories, "CELLS_PER_TASK", 100)
    assert_same_tests(alone, estimator(n_jobs=3).fit(X.iloc[order], y[order]))


@pytest.mark.parametrize(("n_rows", "least"), [(20, 3), (400, 8), (1000, 50), (3000, 50)])
def test_automatic_sizes(n_rows, least):
    model = CHAIDClassifier().fit(*table_for(CHAIDClassifier, n_rows))
    assert model.min_samples_leaf_ == least <= model.tree_.rows.min()


def test_shares_as_sizes():
    tree = CHAIDClassifier(min_samples_leaf=0.1, min_samples_split=0.4).fit(*table_for(CHAIDClassifier, 2000)).tree_
    assert tree.rows.min() >= 200
    assert tree.rows[tree.n_children > 0].min() >= 800


def test_round_cuts():
    X, y = table_for(CHAIDRegressor, 1000)
    model = CHAIDRegressor(round_to={"smooth": 0.25}).fit(X, y)
    cuts = model.tree_.splits.at_node(0)[0].cuts
    assert len(cuts) > 2
    assert not np.remainder(cuts, 0.25).any()
    assert np.bincount(model.apply(X))[model.tree_.n_children == 0].tolist() == [
        *model.tree_.rows[model.tree_.n_children == 0]
    ]
    assert model.worksheet(X, y).note["smooth"] == "chosen"


def test_costs_and_class_weights_change_answers_and_no_test():
    X, y = table_for(CHAIDClassifier, 600)
    plain = CHAIDClassifier().fit(X, y)
    for options in ({"costs": {(1, 0): 6}}, {"class_weight": {0: 1, 1: 6}}):
        model = CHAIDClassifier(**options).fit(X, y)
        np.testing.assert_array_equal(model.tree_.statistic, plain.tree_.statistic)
        assert model.predict(X).sum() > plain.predict(X).sum()


def test_dates_ordered_levels_infinities_and_empty_columns():
    step = np.arange(300) // 100
    columns = {
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(step, "D"),
        "size": pd.Categorical.from_codes(step, ["S", "M", "L"], ordered=True),
        "far": np.array([-np.inf, 0, np.inf])[step],
    }
    for name, column in columns.items():
        X = pd.DataFrame({"blank": np.nan, "no_text": pd.Series([None] * 300, dtype="str"), name: column})
        assert CHAIDClassifier().fit(X, step % 2).apply(X).tolist() == (step + 1).tolist()


@pytest.mark.parametrize(
    "wrong", [{"alpha_split": 0}, {"alpha_merge": 1.5}, {"n_intervals": 1}, {"n_intervals": 999}, {"max_depth": 0}]
)
def test_bad_parameters(wrong):
    with pytest.raises(ValueError, match=f"{next(iter(wrong))} of CHAIDClassifier must be"):
        CHAIDClassifier(**wrong).fit([[0], [1]], [0, 1])


@both
def test_the_worksheet_has_every_columns_test(estimator):
    X, y = table_for(estimator, 500)
    model = estimator(min_samples_leaf=20).fit(X, y)
    sheet = model.worksheet(X, y)
    for name in X:
        ordered = X[name].dtype.kind == "f"
        statistic, freedom, log_p = oracle.grouping(
            oracle.banded(X[name], 10) if ordered else X[name], y, ordered, 0.05, 20
        )[1]
        found = sheet.loc[name, ["statistic", "df", "adjusted_p"]].tolist()
        assert found == pytest.approx([statistic, freedom[0], min(np.exp(log_p), 1)], 1e-8, 0)
    assert sheet.note["flag"] == "ruled out: its adjusted p is not significant"
    for node in np.flatnonzero(model.tree_.n_children):
        sheet = model.worksheet(X, y, node)
        assert sheet.note[sheet.chosen].item() == "chosen"
        assert sheet.statistic[sheet.chosen].item() == pytest.approx(model.tree_.statistic[node])


@both
def test_a_saved_model_keeps_its_tests(estimator, tmp_path):
    model = estimator().fit(*table_for(estimator, 400))
    model.save(tmp_path / "model.json")
    loaded = sapwood.load(tmp_path / "model.json")
    assert_same_tests(model, loaded)
    assert loaded.to_text() == model.to_text()
    assert "adjusted p" in model.to_text()


@both
def test_growing_in_the_editor_gives_the_fitted_tree(estimator):
    X, y = table_for(estimator, 600)
    editor = estimator().edit(X, y)
    editor.grow(0)
    assert_same_tests(estimator().fit(X, y), editor.model)


def test_stability():
    X, y = table_for(CHAIDClassifier, 600)
    assert CHAIDClassifier().fit(X, y).stability(X, y, n_resamples=10).chosen[0] >= 0.8
