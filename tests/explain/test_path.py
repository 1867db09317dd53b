import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

from sapwood import CARTClassifier
from tests import reference
from tests.explain import trees


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("classify", [True, False])
def test_it_agrees_with_predict(seed, classify):
    model, X = trees.random_case(seed, trees.ALL_ROUTES, classify)[0], trees.new_rows(seed).head(25)
    explained = [model.explain(row) for row in X.to_dict("records")]
    assert [e.prediction for e in explained] == model.predict(X).tolist()
    assert [e.leaf for e in explained] == model.apply(X).tolist()
    values = model.predict_proba(X) if classify else model.predict(X)[:, None]
    for explanation, value in zip(explained, values, strict=True):
        ends = [step for step in explanation.steps if step.how in ("leaf", "stop")]
        assert sum(step.part * model.tree_.value[step.node] for step in ends) == pytest.approx(value)


@pytest.mark.parametrize(
    ("route", "cell", "how", "words"),
    [
        ("branch", None, "missing", "is missing, so it goes the way of missing values"),
        ("branch", "pink", "unseen", "is pink, unseen in training, so"),
        ("stop", None, "stop", "so it stops here"),
        ("blend", "pink", "blend", "% as if colour"),
    ],
)
def test_it_says_how_a_missing_value_was_handled(route, cell, how, words):
    rng = np.random.default_rng(1)
    X = trees.table(rng, gaps=0)[["colour"]]
    explanation = trees.random_model(rng, X, np.arange(len(X)) % 2, (route,), 1).explain({"colour": cell})
    assert explanation.steps[0][1:4] == ("colour", cell, how)
    assert words in explanation


def test_it_names_the_surrogate_and_its_value():
    X = pd.DataFrame({"a": np.arange(8) + 0.5, "b": np.arange(8, 0, -1) + 0.25})
    model = CARTClassifier(prune=False, missing="surrogate").fit(X, list("ppppqqqq"))
    step = model.explain({"a": None, "b": 1.5}).steps[0]
    assert step.text == "a is missing; by a surrogate (b is 1.5, so b <= 4.75) it goes as if a > 4"


@pytest.mark.parametrize(("x", "line"), [(3, "x0 is 3, so x0 <= 3"), (3.25, "x0 is 3.25, so x0 > 3")])
def test_a_value_on_or_near_the_threshold(x, line):
    assert line in CARTClassifier(prune=False).fit([[2], [4]], ["a", "b"]).explain([x])


def test_a_fraction_in_a_column_of_whole_numbers():
    assert "x0 is 2.25, so x0 <= 2.5" in CARTClassifier(prune=False).fit([[2], [3]], ["a", "b"]).explain([2.25])


def test_every_form_of_row():
    X, y = reference.table("penguins")
    model = CARTClassifier().fit(X, y)
    forms = [X.iloc[[0]], X.iloc[0], X.iloc[0].to_dict(), X.to_numpy()[0], pl.from_pandas(X).head(1), X.iloc[0, ::-1]]
    assert len({model.explain(row) for row in forms}) == 1
    assert pickle.loads(pickle.dumps(model.explain(X.iloc[0]))).prediction == y[0]
    with pytest.raises(ValueError, match="one row"):
        model.explain(X)
    with pytest.raises(ValueError, match="lacks the column"):
        model.explain({"island": "Dream"})


def test_one_leaf_and_thousands_deep():
    assert CARTClassifier().fit([[1], [1]], [0, 0]).explain([5]).prediction == 0
    assert len(trees.chain(3000)[0].explain({"x": 3000}).steps) == 3001
