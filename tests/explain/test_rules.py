from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import encode
from sapwood.explain.rules import reasons
from sapwood.tree.tree import QUANTILE_LEVELS
from tests import reference
from tests.explain import trees
from tests.explain.reader import meets


@pytest.mark.parametrize("seed", range(20))
def test_each_row_meets_the_rule_of_its_leaf_and_no_other(seed):
    model, _, _ = trees.random_case(seed, ("branch", "own"))
    X = trees.table(np.random.default_rng(seed + 50), 100)
    rules = model.rules(X).set_index("leaf").rule
    for row, leaf in zip(X.to_dict("records"), model.apply(X), strict=True):
        met = [k for k, rule in rules.items() if rule == "every row" or all(meets(c, row) for c in rule.split(" and "))]
        assert met == [leaf]


@pytest.mark.parametrize("seed", range(10))
def test_takes_missing_names_the_missing_values_that_can_reach_a_leaf(seed):
    model, _, _ = trees.random_case(seed, ("branch", "surrogate", "blend"), gaps=0)
    X, rules = trees.new_rows(seed), model.rules().set_index("leaf")
    for row, leaf in zip(X.to_dict("records"), model.apply(X), strict=True):
        for name in (name for name in row if f"{name} " in rules.rule[leaf]):
            if pd.isna(row[name]) or row[name] in ("pink", "elsewhere"):
                assert name in rules.takes_missing[leaf]


@pytest.mark.parametrize("seed", range(10))
def test_a_reason_is_true_of_its_row(seed):
    model, X = trees.random_case(seed, trees.ALL_ROUTES)[0], trees.new_rows(seed)
    for row, reason in zip(X.to_dict("records"), reasons(model.tree_, encode(X, model.tree_.schema)), strict=True):
        for clause in reason.split(" and "):
            if clause.endswith("is missing or new"):
                assert model.tree_.schema.columns[list(row).index(clause.split()[0])].levels
            elif clause != "every row" and row.get(clause.split()[0]) not in ("pink", "elsewhere"):
                assert meets(clause, row), clause


def test_conditions_on_one_feature_are_merged():
    X = pd.DataFrame({"age": range(20)})
    rules = CARTClassifier(prune=False).fit(X, X.age.between(6, 13) | (X.age == 17)).rules()
    assert rules.rule.tolist() == [
        "age <= 5.5",
        "5.5 < age <= 13.5",
        "13.5 < age <= 16.5",
        "16.5 < age <= 17.5",
        "age > 17.5",
    ]


def test_a_rule_selects_the_new_rows_that_predict_sends_there():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 30, 200), "flag": rng.integers(0, 2, 200)})
    model = CARTClassifier(prune=False).fit(X, rng.random(200) < 0.5)
    new = X + rng.choice([-0.5, -0.3, 0.3, 0.5, 0.7], X.shape)
    for rule in model.rules().itertuples():
        assert new.eval(rule.rule).tolist() == (model.apply(new) == rule.leaf).tolist()


@pytest.mark.parametrize("part", ["train", "test"])
def test_figures_agree_with_grouping_by_leaf(part):
    model = CARTClassifier(max_leaf_nodes=6, costs={("bad", "good"): 5}).fit(*reference.table("credit-g"))
    X, y = reference.table("credit-g", part)
    rules = (model.rules() if part == "train" else model.rules(X, y)).set_index("leaf").sort_index()
    rates = pd.crosstab(model.apply(X), y, normalize="index")
    assert rules.rows.tolist() == pd.Series(model.apply(X)).value_counts().sort_index().tolist()
    assert rules.share.sum() == pytest.approx(1)
    assert rules.rate_bad.tolist() == pytest.approx(rates["bad"].tolist())
    assert rules.prediction[model.apply(X)].tolist() == model.predict(X).tolist()
    assert rules.rate.tolist() == rules.rate_bad.tolist()
    assert rules.events.tolist() == (y == "bad").groupby(model.apply(X)).sum().tolist()
    assert rules.lift.tolist() == pytest.approx(rates["bad"] / (y == "bad").mean())


def test_without_an_event_the_rate_is_that_of_the_answer():
    X, y = reference.table("iris")
    model = CARTClassifier(prune=False, max_depth=2).fit(X, y)
    right = (y == model.predict(X)).groupby(model.apply(X)).mean()
    assert model.rules().set_index("leaf").rate.to_dict() == pytest.approx(right.to_dict())


def test_the_models_weight_column_is_used_when_the_table_has_it():
    table = pd.DataFrame({"x": [1, 1, 2, 2], "y": [0.5, 2.5, 1.5, 9.5], "w": [9.5, 1, 4, 1]})
    model = CARTRegressor(prune=False).fit(table[["x"]], table.y, table.w)
    model.tree_ = replace(model.tree_, schema=replace(model.tree_.schema, weight="w"))
    figures = ["weight", "share", "mean", "lift"]
    pd.testing.assert_frame_equal(model.rules(table, table.y)[figures], model.rules()[figures])
    assert model.rules(table).share.tolist() == pytest.approx([10.5 / 15.5, 5 / 15.5])
    assert model.rules(table, table.y, np.ones(4))["mean"].tolist() == [1.5, 5.5]
    pd.testing.assert_frame_equal(
        model.worksheet(table, table.y), model.worksheet(table, table.y, sample_weight=table.w)
    )


def test_each_leafs_median_and_range():
    X, y = reference.table("cpu")
    model = CARTRegressor(prune=False, max_depth=2).fit(X, y)
    reached = model.decision_path(X).toarray().T > 0
    model = trees.with_tree(model, quantiles=[np.quantile(y[rows], QUANTILE_LEVELS) for rows in reached])
    copies = np.arange(len(y)) % 3 + 1
    repeated = X.index.repeat(copies)
    assert model.rules(X, y, copies)["median"].equals(model.rules(X.loc[repeated], y[repeated])["median"])
    for rules, rows in ((model.rules(), slice(None)), (model.rules(X[::2], y[::2]), slice(None, None, 2))):
        expected = y[rows].groupby(model.apply(X[rows])).agg(["median", "min", "max"])
        np.testing.assert_allclose(rules.set_index("leaf").loc[expected.index, expected.columns], expected)


def test_a_rule_keeps_out_a_code_for_missing_that_goes_the_other_way():
    model = CARTClassifier(prune=False).fit(pd.DataFrame({"pay": [10, 20, np.nan]}), list("abb"))
    columns = (replace(model.tree_.schema.columns[0], missing_codes=(-999.0,)),)
    model = trees.with_tree(model, schema=replace(model.tree_.schema, columns=columns))
    assert model.rules().rule.tolist() == ["pay <= 15 and pay != -999", "(pay > 15 or missing)"]


def test_regression_on_weighted_new_rows():
    model = CARTRegressor(prune=False).fit([[0], [1]], [10.0, 20.0])
    first, second = model.rules([[0], [0]], [8, 14], [3, 1]).to_dict("records")
    assert (first["rows"], first["prediction"], first["mean"]) == (2, 10, 9.5)
    assert first["rmse"] == pytest.approx(7**0.5)
    assert second["rows"] == 0
    assert np.isnan(second["mean"])


@pytest.mark.parametrize("seed", range(5))
def test_rows_that_stop_at_a_question_are_counted(seed):
    model, X = trees.random_case(seed, ("stop",), gaps=0)[0], trees.new_rows(seed)
    assert model.rules(X).rows.sum() == len(X)


def test_one_leaf_and_thousands_deep():
    assert CARTClassifier().fit([[1], [1]], [0, 0]).rules().rule.tolist() == ["every row"]
    assert trees.chain(3000)[0].rules().rule[2999] == "2998.5 < x <= 2999.5"


def test_a_table_of_counts_is_counted_as_its_expanded_rows():
    X, y = pd.DataFrame({"a": list("ppqqppqq"), "b": list("uuuuvvvv")}), np.array([0, 1] * 4)
    counts = np.array([90, 10, 20, 80, 70, 30, 5, 95])
    model = CARTClassifier().fit(X, y, counts)
    expanded = X.loc[X.index.repeat(counts)], y.repeat(counts)
    pd.testing.assert_frame_equal(model.rules(X, y, counts), model.rules(*expanded))
    assert model.rules(X, sample_weight=counts).rows.tolist() == model.rules().rows.tolist()
    sheet = model.worksheet(X, y, sample_weight=counts)
    pd.testing.assert_frame_equal(sheet, model.worksheet(*expanded))
    assert sheet.attrs["rows"] == 400
