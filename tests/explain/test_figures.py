"""What is said of a node: the event's rate, predictions that differ from it, and how its split came about."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor, ModelTreeRegressor
from sapwood.data.examples import examples_for
from sapwood.learn.recount import recounted
from sapwood.tree.grafting import split_node
from sapwood.tree.tables import Split
from sapwood.tree.target import NumberTarget
from sapwood.tree.tree import FORCED, LEARNER, PERSON
from tests.explain import trees


@pytest.fixture
def drawn(tmp_path):
    def drawn(model, *rows):
        model.draw(tmp_path / "tree.svg", *rows)
        return " ".join(text.text for text in ElementTree.parse(tmp_path / "tree.svg").findall(".//{*}text"))

    return drawn


def stump(**settings):
    return CARTClassifier(prune=False, max_depth=1, **settings).fit(*trees.loans())


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_every_output_gives_the_events_true_rate(class_weight, drawn):
    (X, y), model = trees.loans(), stump(class_weight=class_weight)
    bad = y == "bad"
    for leaf, rate in bad.groupby(model.apply(X)).mean().items():
        explained = model.explain(X[model.apply(X) == leaf].iloc[0])
        for text in (model.to_text(), model.to_dot(), drawn(model), explained):
            assert f"{round(100 * rate, 1):g}% bad" in text
            assert f"lift {rate / bad.mean():.2f}" in text
            assert "% good" not in text
        assert ("with the class weights" in explained) == (class_weight is not None)


def test_one_event_of_many_classes():
    X, y = pd.DataFrame({"x": np.arange(60)}), np.repeat([1, 2, 3], 20)
    assert "x > 39.5 → 3 (0% class 2, lift 0.00; 20 rows" in CARTClassifier(event=2, prune=False).fit(X, y).to_text()


def test_a_shrunk_probability_stands_beside_the_rate(drawn):
    model = stump()
    true = model.rules()
    model = trees.with_tree(model, value=np.tile([0.25, 0.75], (3, 1)), shrinkage=30.0)
    for text in (model.to_text(), drawn(model), model.explain(trees.loans()[0].iloc[0])):
        assert "predicted 25%" in text
        assert "(shrinkage 30)" in text
    assert model.rules().rate.tolist() == true.rate.tolist()
    assert model.rules().probability.tolist() == [0.25, 0.25]
    assert "probability" not in true


def test_a_shrunk_number_stands_beside_the_mean(drawn):
    model = CARTRegressor(prune=False).fit([[0], [5]], [10.0, 20.0])
    model = trees.with_tree(model, value=[[15], [12], [18]], mean=[15, 10, 20], shrinkage=1.0)
    assert "→ 12 (1 row; mean 10)" in model.to_text()
    assert "mean 10" in drawn(model)
    assert model.rules()[["prediction", "mean"]].to_numpy().tolist() == [[12, 10], [18, 20]]


def test_a_wild_target_that_was_capped_is_noted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    y = np.append(1e9, (X[1:, 0] > 0) * 10 + rng.normal(size=299))
    model = CARTRegressor().fit(X, y)
    assert "extreme targets" in model.to_text()
    assert model.rules().set_index("leaf")["mean"].to_dict() == pytest.approx(
        dict(pd.Series(y).groupby(model.apply(X)).mean())
    )


def test_a_model_trees_bounds_are_stated_and_explained():
    X = pd.DataFrame({"x": np.arange(100.0)})
    model = trees.with_tree(ModelTreeRegressor().fit(X, 2 * X.x), bounds=(0.0, 250.0))
    assert "kept between 0 and 250" in model.to_text()
    assert "250 (the highest answer allowed; the equation gives 2,000)" in model.explain({"x": 1000})
    assert "0 (the lowest answer allowed; the equation gives -20)" in model.explain({"x": -10})
    assert "allowed" not in model.explain({"x": 50})


@pytest.mark.parametrize("classify", [True, False])
def test_bands_and_a_branch_for_missing_values(classify, drawn):
    X, y = trees.loans()
    X, y = X.assign(age=X.age.mask(X.index % 10 == 0)), y if classify else (y == "bad") * 1.5
    tree = (CARTClassifier if classify else CARTRegressor)(prune=False, max_depth=1).fit(X, y).tree_
    tree = split_node(tree, 0, [Split.at(0, [30, 55])], 4, 3, PERSON)
    model = trees.model_of(recounted(tree, examples_for(tree.schema, X, y)))
    conditions = ["age <= 30", "30 < age <= 55", "age > 55", "age is missing"]
    assert re.findall(r"\] (.*) →", model.to_text()) == model.rules().rule.tolist() == conditions
    assert model.rules().rows.tolist() == [*(X.eval(rule).sum() for rule in conditions[:3]), 200]
    assert all(words in drawn(model, X, y) for words in ("≤ 30", "30 < age ≤ 55", "Made by a person"))
    assert model.explain({"age": None, "home": "own"}).steps[0].text == "age is missing"
    line = model.worksheet(X, y).loc["age"]
    assert (line.split, line.note) == ("<= 30 | 30 < age <= 55 | > 55 | missing", "made by a person")


def test_the_notes_state_what_was_asked_of_the_learner():
    steered = {"chosen_by": [FORCED, LEARNER, LEARNER], "round_to": {"age": 5.0}, "monotone": {"age": "down"}}
    text = trees.with_tree(stump(), **steered).to_text()
    assert "Forced, not learned: the split at node 0." in text
    assert "Only multiples of 5 were tried as cuts of age." in text
    assert "As age rises, the probability of bad never rises." in text


@pytest.mark.parametrize(("freedom", "words"), [([2], "χ² = 66.25, df = 2"), ([2, 97], "F = 66.25, df = (2, 97)")])
def test_a_splits_test_is_shown(freedom, words, drawn):
    none = [np.nan] * 2
    test = {"statistic": [66.25, *none], "degrees_of_freedom": [freedom] * 3, "log_p": [-2000 * np.log(10) + 1, *none]}
    model = trees.with_tree(stump(), **test)
    for text in (model.to_text(), drawn(model)):
        assert text.count(words) == text.count("adjusted p = 2.7e-2000") == 1
    line = model.worksheet(*trees.loans()).query("chosen").iloc[0]
    assert (line.statistic, line.df, line.adjusted_p) == (66.25, 2, 0)


def test_a_rate_is_told_by_its_events_and_exposure(drawn):
    claims, years = np.array([100, 19, 1, 0]), np.array([1000, 312, 2.5, 2.5])
    model = CARTRegressor(prune=False, max_depth=1).fit([[0], [0], [5], [5]], claims / years, years)
    model = trees.with_tree(model, schema=replace(model.tree_.schema, target=NumberTarget("claims", "years")))
    for text in (model.to_text(), drawn(model)):
        assert "119 events in 1,312 years" in text
        assert "1 event in 5 years" in text
    assert model.rules()[["events", "exposure"]].to_numpy().tolist() == [[119, 1312], [1, 5]]
