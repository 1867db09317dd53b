import ast
import datetime as dt
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import sapwood
from sapwood import CARTClassifier, CARTRegressor
from sapwood.explain import spelling
from sapwood.explain.chinese import CHINESE
from tests import reference
from tests.explain import trees
from tests.explain.reader import follow


def whole_tree(x, y, **settings):
    return CARTClassifier(prune=False, **settings).fit(pd.DataFrame({"x": x}), list(y))


def test_a_small_tree_in_full():
    X, y = reference.table("weather.nominal")
    assert CARTClassifier(max_depth=2).fit(X, y).to_text().splitlines() == [
        "play (14 rows)",
        "├─ outlook = overcast → yes (100% of 4 rows)",
        "└─ outlook in {rainy, sunny} (10 rows)",
        "   ├─ humidity = high → no (80% of 5 rows)",
        "   └─ humidity = normal → yes (80% of 5 rows)",
        "",
        "Unless a branch says otherwise, a missing value takes the branch with most rows.",
        "A category that no branch takes counts as missing.",
        "The table is too small to cross-validate, so the tree was kept whole.",
    ]


@pytest.mark.parametrize("seed", range(25))
def test_following_the_words_gives_the_models_answer(seed):
    model, X, _ = trees.random_case(seed, ("branch", "own"))
    if model.get_n_leaves() > 1:
        rows = trees.table(np.random.default_rng(seed + 99), 120, gaps=0).astype(object)
        rows = pd.concat([X.head(60).astype(object), rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)])
        text = model.to_text()
        assert [follow(text, row) for row in rows.to_dict("records")] == model.predict(rows).tolist()


@pytest.mark.parametrize("pair", [(2e-7, 4e-7), (0.1, 0.2), (1e308, 1.7e308), (1.0, 1 + 2e-16), (-np.inf, -3.5)])
def test_a_printed_threshold_separates_the_rows(pair):
    model = whole_tree(pair, "ab")
    assert pair[0] <= float(re.search(r"x <= (\S+)", model.to_text())[1]) < pair[1]


@pytest.mark.parametrize(
    ("x", "words"),
    [
        ([1.9, 3.0], "x <= 2.45 "),
        ([2, 3], "x <= 2 "),
        ([-3, -2], "x > -3 "),
        ([False, True], "x = False "),
        (pd.to_datetime(["2020-01-01", "2020-01-04"]), "x <= 2020-01-02 "),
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
    assert text.startswith("y → b (25% of 4 rows)")
    assert "least expected cost" in text


def test_surrogates_are_listed_where_there_were_gaps():
    X = pd.DataFrame({"a": [1, 2, 3, 4, 5, 6, 7, 8, np.nan], "b": [8, 7, 6, 2, 4, 3, 5, 1, 1]})
    text = CARTClassifier(prune=False, missing="surrogate", max_depth=1).fit(X, list("ppppqqqqp")).to_text()
    assert "(without a, the first known of these decides, and true means branch 1: b > 5;" in text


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


def test_chinese_has_no_english_left():
    X, y = trees.watermelon()
    model = CARTClassifier().fit(X, y)
    row = X.iloc[0].to_dict() | {"纹理": None}
    texts = [model.to_text(lang="zh"), model.explain(row, lang="zh"), *model.rules(lang="zh").rule]
    assert not re.search("[A-Za-z]", "".join([*texts, *model.worksheet(X, y, 1, lang="zh").note]))


def test_every_fixed_word_is_translated_and_every_translation_used():
    said, constants = set(), set()
    for path in Path(sapwood.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse("" if path.name == "chinese.py" else path.read_text("utf-8"))):
            if isinstance(node, ast.Constant):
                constants.add(node.value)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "say":
                said.update(first.value for first in node.args[:1] if isinstance(first, ast.Constant))
    assert said - CHINESE.keys() == set()
    assert CHINESE.keys() - constants == set()
    for pair in CHINESE.items():
        assert len({sum(field is not None for _, field, _, _ in Formatter().parse(text)) for text in pair}) == 1
