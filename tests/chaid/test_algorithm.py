"""CHAID against its oracle, SciPy's distributions and a tree that SPSS publishes."""

from itertools import product
from math import exp, log

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from sapwood import CHAIDClassifier, CHAIDRegressor
from sapwood.learn.chaid.tails import log_chi_squared_tail, log_f_tail
from tests.chaid import oracle
from tests.tables import random_table, target

STATISTICS = (1e-30, 1e-5, 0.3, 1.0, 2.9, 3.0, 3.1, 10.0, 50.0, 230.0)


@pytest.mark.parametrize("freedom", [1.0, 2.0, 3.0, 7.0, 40.0, 200.0])
def test_tails_are_scipys(freedom):
    for statistic in STATISTICS:
        assert log_chi_squared_tail(statistic, freedom) == pytest.approx(stats.chi2.logsf(statistic, freedom), 1e-9)
        for within in (0.6, 1.0, 5.0, 30.0, 1e3, 1e6):
            if (expected := stats.f.logsf(statistic, freedom, within)) > -700:
                assert log_f_tail(statistic, freedom, within) == pytest.approx(expected, 1e-7)


def test_tails_go_on_where_p_underflows():
    assert log_chi_squared_tail(1e6, 2.0) == pytest.approx(-5e5)
    assert log_chi_squared_tail(1e6, 1.0) == pytest.approx(log(2) + special.log_ndtr(-1e3))
    assert log_f_tail(1e4, 2.0, 1e4) == pytest.approx(-5e3 * log(3))


@pytest.mark.parametrize("kind", [2, 4, "squared_error"])
@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"alpha_merge": 0.3, "alpha_split": 0.5, "n_intervals": 6}),
        (2, {"alpha_merge": 1, "n_intervals": 4, "max_depth": 2}),
    ],
)
def test_the_tree_is_the_oracles(seed, options, kind):
    X, signal = random_table(seed, 400, gaps=0.1, levels=7)
    y = target(signal + 2 * X.rounded.isna().to_numpy(), kind)
    estimator = CHAIDRegressor if kind == "squared_error" else CHAIDClassifier
    model = estimator(min_samples_split=60, min_samples_leaf=20, **options).fit(X, y)
    tree, passes = model.tree_, model.decision_path(X).toarray().T
    expected = list(oracle.nodes(X, y, leaf=20, parent=60, **options))
    assert tree.n_nodes == len(expected) > 4
    for node, (rows, column, test) in enumerate(expected):
        assert np.flatnonzero(passes[node]).tolist() == rows.tolist()
        assert tree.rows[node] == len(rows)
        if column is not None:
            assert X.columns[tree.feature[node]] == column
            found = tree.statistic[node], *tree.degrees_of_freedom[node], tree.log_p[node]
            assert found == pytest.approx((test[0], *test[1], test[2]), 1e-8)


def credit_ratings():
    """The leaves of the credit-rating tree in the tutorial of IBM SPSS Decision Trees, as a table of counts."""
    leaves = [
        ("low", None, None, 454, 99),
        ("medium", "5 or more", 28.0, 211, 50),
        ("medium", "5 or more", 40.0, 211, 272),
        ("medium", "less than 5", None, 54, 336),
        ("high", "5 or more", None, 80, 375),
        ("high", "less than 5", None, 10, 312),
    ]
    rows = []
    for income, cards, age, *counts in leaves:  # what the tree does not ask is not published, and is spread evenly
        cells = list(product([cards] if cards else ["5 or more", "less than 5"], [age] if age else [28.0, 40.0]))
        for rating, count in zip(("bad", "good"), counts, strict=True):
            rows += [(income, *cell, rating, (count + k) // len(cells)) for k, cell in enumerate(cells)]
    table = pd.DataFrame(rows, columns=["income", "cards", "age", "rating", "count"])
    return table.astype({"income": pd.CategoricalDtype(["low", "medium", "high"], ordered=True)})


@pytest.mark.parametrize("expanded", [False, True])
def test_the_credit_tree_of_spss(expanded):
    table = credit_ratings()
    table = table.loc[table.index.repeat(table["count"])] if expanded else table
    model = CHAIDClassifier().fit(table.iloc[:, :3], table.rating, None if expanded else table["count"])
    tree = model.tree_
    assert model.min_samples_leaf_ == 50
    assert tree.rows.tolist() == [2464, 553, 1134, 777, 744, 390, 455, 322, 261, 483]
    inner = tree.n_children > 0
    assert table.columns[tree.feature[inner]].tolist() == ["income", "cards", "cards", "age"]
    assert tree.statistic[inner].round(3).tolist() == [662.457, 193.113, 38.587, 95.299]
    assert tree.degrees_of_freedom[inner, 0].tolist() == [2, 1, 1, 1]


def from_counts(counts):
    """A column and two classes, from each value's counts."""
    rows = [(value, k) for value, own in counts.items() for k, n in enumerate(own) for _ in range(n)]
    return pd.DataFrame({"x": [value for value, _ in rows]}), [k for _, k in rows]


def test_round_counts_are_not_taken_for_copies():
    counts = {level: (80, 20) if level in "acegi" else (40, 60) for level in "abcdefghij"}
    tree = CHAIDClassifier().fit(*from_counts(counts)).tree_
    expected = stats.chi2_contingency([[400, 100], [200, 300]], correction=False)
    assert tree.statistic[0] == pytest.approx(expected.statistic)
    assert exp(tree.log_p[0]) == pytest.approx(expected.pvalue * (2**9 - 1), 1e-9, 0)


@pytest.mark.parametrize(("of_missing", "branch", "n_children"), [((81, 19), 0, 2), ((5, 95), 2, 3), ((0, 9), 1, 2)])
def test_missing_values_join_any_band_or_stay_alone(of_missing, branch, n_children):
    X, y = from_counts({1: (80, 21), 2: (79, 20), 3: (50, 50), np.nan: of_missing})
    tree = CHAIDClassifier(max_depth=1, min_samples_leaf=10).fit(X, y).tree_
    assert (tree.threshold[0], tree.missing[0], tree.n_children[0]) == (2, branch, n_children)


@pytest.mark.parametrize("value", [7.0, "a"])
def test_a_column_that_says_only_whether_it_is_missing(value):
    X, y = from_counts({value: (41, 10), None: (9, 40)})
    model = CHAIDClassifier().fit(X, y)
    assert model.predict(X.iloc[[0, -1]]).tolist() == [0, 1]
    assert "is missing" in model.to_text()


def test_what_training_never_saw_takes_the_heaviest_branch():
    model = CHAIDClassifier().fit(*from_counts({"a": (41, 10), "b": (9, 80)}))
    assert model.predict(pd.DataFrame({"x": ["new", None]})).tolist() == [1, 1]


def test_columns_are_ranked_where_p_underflows():
    random = np.random.default_rng(0)
    y = random.integers(0, 2, 6000)
    X = np.column_stack([y ^ (random.random(6000) < flipped) for flipped in (0.1, 0.05)])
    tree = CHAIDClassifier().fit(X, y).tree_
    assert tree.feature[0] == 1
    assert -np.inf < tree.log_p[0] < -2000
