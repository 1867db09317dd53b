import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import encode
from sapwood.explain.rules import reasons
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
def test_takes_missing_names_the_gaps_that_can_reach_a_leaf(seed):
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
    assert rules.rule.tolist() == ["age <= 5", "5 < age <= 13", "13 < age <= 16", "age = 17", "age > 17"]


def test_given_fractions_bring_back_the_exact_threshold():
    model = CARTClassifier(prune=False).fit([[2], [3]], ["a", "b"])
    assert model.rules([[2.25]]).rule.tolist() == ["x0 <= 2.5", "x0 > 2.5"]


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
    lifts = [rates.loc[leaf, label] / (y == label).mean() for leaf, label in rules.prediction.items()]
    assert rules.lift.tolist() == pytest.approx(lifts)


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
    assert trees.chain(3000)[0].rules().rule[2999] == "x = 2999"
