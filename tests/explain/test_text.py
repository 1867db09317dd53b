import datetime as dt
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import sapwood
from sapwood import CARTClassifier, CARTRegressor
from sapwood.explain import spelling
from tests import reference
from tests.explain import trees
from tests.explain.reader import follow


def whole_tree(x, y, **settings):
    return CARTClassifier(prune=False, **settings).fit(pd.DataFrame({"x": x}), list(y))


def test_a_small_tree_in_full():
    X, y = reference.table("weather.nominal")
    assert CARTClassifier(max_depth=2).fit(X, y).to_text().splitlines() == [
        "play (14 rows: 9 yes, 5 no)",
        "├─ [1] outlook = overcast → yes (4 rows: 4 yes)",
        "└─ [2] outlook in {rainy, sunny} (10 rows: 5 yes, 5 no)",
        "   ├─ [3] humidity = high → no (5 rows: 1 yes, 4 no)",
        "   └─ [4] humidity = normal → yes (5 rows: 4 yes, 1 no)",
        "",
        "The table is too small to cross-validate, so the tree was kept whole.",
    ]


@pytest.mark.parametrize("seed", range(25))
def test_following_the_words_gives_the_models_answer(seed):
    model, X, _ = trees.random_case(seed, ("branch", "own"))
    if model.get_n_leaves() > 1:
        rows = trees.table(np.random.default_rng(seed + 99), 120, gaps=0).astype(object)
        text, blank = model.to_text(), np.random.default_rng(0).random(rows.shape) < 0.2
        rows["age"] += np.random.default_rng(0).random(len(rows))  # training had only whole numbers
        rows = pd.concat([X.head(60).astype(object), rows.mask(blank & model.tree_.missing_seen.any())])
        assert [follow(text, row) for row in rows.to_dict("records")] == model.predict(rows).tolist()


@pytest.mark.parametrize("pair", [(2e-7, 4e-7), (0.1, 0.2), (1e308, 1.7e308), (1.0, 1 + 2e-16), (-np.inf, -3.5)])
def test_a_printed_threshold_separates_the_rows(pair):
    model = whole_tree(pair, "ab")
    assert pair[0] <= float(re.search(r"x <= (\S+)", model.to_text())[1]) < pair[1]


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([1.9, 3.0], "x <= 2.45 "),
        ([2, 3], "x <= 2.5 "),
        ([-3, -2], "x > -2.5 "),
        ([False, True], "x = no "),
        ([0, 1], "x = yes "),
        (pd.to_datetime(["2020-01-01", "2020-01-04"]), "x < 2020-01-03 "),
        (pd.to_datetime(["2020-01-01 08:00", "2020-01-01 09:00"]), "x <= 2020-01-01 08:30:00 "),
        (pd.to_datetime(["2020-07-01 08:00", "2020-07-01 09:00"]).tz_localize("Europe/Paris"), "08:30:00+02:00 "),
        ([dt.time(8), dt.time(9)], "x <= 08:30:00 "),
        (pd.to_timedelta(["1D", "2D"]), "x <= 1 day 12:00:00 "),
        (pd.to_timedelta(["-1h", "-2h"]), "x <= -1:30:00 "),
        (["", "x,y"], 'x = "x,y" '),
        (["missing", "y"], 'x = "missing" '),
        (["\x1b[2J", "y"], "x = \\x1b[2J "),
    ],
)
def test_values_read_as_their_kind(x, words):
    assert words in whole_tree(x, "ab").to_text()


def test_a_split_on_being_there():
    text = whole_tree([5, 5, np.nan, np.nan], "aabb").to_text()
    assert "x is not missing → a" in text
    assert "x is missing → b" in text


def test_only_levels_that_can_get_there_are_named():
    sizes = pd.Categorical(np.repeat(["S", "M", "L", "XL"], 3), ["S", "M", "L", "XL"], ordered=True)
    text = CARTRegressor(prune=False).fit(pd.DataFrame({"size": sizes}), np.repeat([1, 2, 10, 100], 3)).to_text()
    assert "size = XL → 100" in text
    assert "size = L → 10 " in text


def test_means_far_from_zero_are_told_apart():
    text = CARTRegressor(prune=False).fit([[0], [1]], [1000.00001, 1000.00002]).to_text()
    assert "1,000.00001" in text
    assert "1,000.00002" in text


def test_costs_change_the_answer_but_not_the_rate():
    text = whole_tree([1] * 4, "aaab", costs={("b", "a"): 10}).to_text()
    assert text.startswith("y → b (4 rows: 1 b, 3 a)")
    assert "least expected cost" in text


def test_surrogates_are_listed_where_there_were_missing_values():
    X = pd.DataFrame({"a": [1, 2, 3, 4, 5, 6, 7, 8, np.nan], "b": [8, 7, 6, 2, 4, 3, 5, 1, 1]})
    text = CARTClassifier(prune=False, missing="surrogate", max_depth=1).fit(X, list("ppppqqqqp")).to_text()
    assert "(without a, the first known of these decides, and true means node 1: b > 5.5;" in text


def test_names_appear_literally():
    model, X, _ = trees.awkward()
    explained = "".join(model.explain(X.iloc[k]) for k in range(4))
    for text in (model.to_text(), " ".join(model.rules().rule), explained):
        assert all(name in text for name in [trees.NAME, *trees.LEVELS])


def test_a_very_deep_tree_has_short_lines():
    lines = trees.chain(3000)[0].to_text().splitlines()
    assert sum("→" in line for line in lines) == 3001
    assert max(map(len, lines)) < 130


def test_max_depth_folds():
    text = trees.chain(10)[0].to_text(max_depth=2)
    assert text.count("─") == 4
    assert text.count("further questions") == 1


def test_bad_calls():
    with pytest.raises(NotFittedError):
        CARTClassifier().to_text()
    with pytest.raises(ValueError, match="lang must be 'en' or 'zh'"):
        whole_tree([1, 2], "ab").to_text(lang="fr")
    with pytest.raises(ValueError, match="max_depth"):
        whole_tree([1, 2], "ab").to_text(max_depth=-1)


@pytest.mark.parametrize(("share", "text"), [(1, "100%"), (0.996, "99.6%"), (0.99999, ">99.9%"), (1e-5, "<0.1%")])
def test_a_share_is_all_or_nothing_only_if_it_is(share, text):
    assert spelling.percent(share) == text


def test_a_table_with_no_missing_values_has_no_word_on_them():
    X, y = reference.table("weather.nominal")
    for model in (CARTClassifier(), sapwood.ID3Classifier(), sapwood.C45Classifier(prune=False)):
        assert "missing" not in model.fit(X, y).to_text() + model.to_dot()
        assert "missing" in model.fit(X.assign(outlook=X.outlook.mask(X.index == 0)), y).to_text()


@pytest.mark.parametrize(
    "levels",
    [
        ["2 m", "5 m", "10 m"],
        ["B2", "b5", "B10"],
        ["<5", "5-20", ">=100"],
        ["-3", "0.25", "0.5"],
        pd.Categorical(list("SML"), list("SML")),
    ],
)
def test_levels_are_in_their_declared_or_natural_order(levels):
    X = pd.DataFrame({"x": levels})
    model = sapwood.ID3Classifier(categorical_features=["x"]).fit(X, list("abc"))
    assert re.findall(r"x = (.*) →", model.to_text()) == list(levels)
    assert model.worksheet(X, list("abc")).split["x"] == " | ".join(levels)
    assert [model.explain({"x": level}).prediction for level in levels] == list("abc")


def test_a_long_list_keeps_its_largest_levels():
    towns = [f"a{k}" for k in range(20)] + ["york"] * 30 + [f"b{k}" for k in range(20)] + ["zurich"] * 30
    model = whole_tree(towns * 2, ["in"] * 50 + ["out"] * 50 + ["in"] * 50 + ["out"] * 50, max_depth=1)
    assert re.search(r"york and 13 more", model.explain({"x": "a3"}))


def test_a_date_holds_at_any_time_of_day():
    model = whole_tree(pd.to_datetime(["2020-01-01", "2020-01-04"]), "ab")
    new = pd.DataFrame({"x": pd.date_range("2020-01-01", "2020-01-05", freq="7h")})
    sign, day = re.search(r"x (\S+) (\S+) → a", model.to_text()).groups()
    assert new.eval(f"x {sign} '{day}'").tolist() == (model.predict(new) == "a").tolist()


def test_the_notes_state_how_values_are_read():
    X = pd.DataFrame({"income": [10, 20, 30, 40] * 2, "city": ["Paris"] * 4 + ["Rome"] * 4})
    model = CARTClassifier(prune=False).fit(X, list("aabbcccc"))
    income, city = model.tree_.schema.columns
    columns = replace(income, missing_codes=(-999.0,)), replace(city, spellings=(("paris ", "Paris"),))
    model = trees.with_tree(model, schema=replace(model.tree_.schema, columns=columns))
    for notes in (model.to_text(), " ".join(model.rules().attrs["notes"])):
        assert "Counted as missing in income: -999." in notes
        assert "In city, 'paris ' is read as 'Paris'." in notes
    explained = model.explain({"income": -999, "city": "paris "})
    assert "income is -999, a code for missing" in explained
    assert [step.how for step in explained.steps] == ["value", "missing", "leaf"]


def test_an_imported_tree_says_once_that_its_cuts_are_float32():
    X = pd.DataFrame({"width": [0.2, 0.6, 1.0, 1.4]})
    text = sapwood.from_sklearn(DecisionTreeClassifier().fit(X, list("abbc"))).to_text()
    assert not re.search(r"\d{9}", text)
    assert text.count("float32") == 1


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (0.0004, "0.04%"),
        (0.00042, "0.042%"),
        (0.05, "5%"),
        (0.1925, "19.2%"),
        (0.9996, "99.96%"),
        (1, "100%"),
    ],
)
def test_a_rate_has_digits_enough(share, text):
    assert spelling.rate(share) == text


@pytest.mark.parametrize(("p", "text"), [(0.0312, "0.031"), (1.26e-30, "1.3e-30"), (9.99e-8, "1.0e-7")])
def test_p_values(p, text):
    assert spelling.p_value(np.log(p)) == text
