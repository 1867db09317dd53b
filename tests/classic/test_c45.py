import tracemalloc

import numpy as np
import pandas as pd
import pytest

from sapwood import C45Classifier
from sapwood.data.examples import training_examples
from sapwood.learn.greedy import empty_branches, error_pruning
from tests import reference
from tests.classic import oracles
from tests.tables import assert_same_tree, random_table, target


def case(seed):
    X, signal = random_table(seed, 250, gaps=0.2 * (seed % 2), levels=40 if seed % 8 > 5 else 4)
    weight = np.random.default_rng(seed).uniform(0.2, 3, len(X)) if seed % 4 > 1 else None
    return X, target(signal, 2 + seed % 3), weight


def test_matches_the_oracle():
    n_raised = np.zeros(2)
    for seed in range(16):
        X, y, weight = case(seed)
        oracle = oracles.C45(training_examples(X, y, weight, classify=True), 2, 0.25)
        oracles.assert_matches(C45Classifier(level_penalty=False).fit(X, y, weight).tree_, oracle.root)
        n_raised[seed % 2] += oracle.n_raised
    assert n_raised.all(), "subtrees should be raised both with and without missing values"


@pytest.mark.parametrize("seed", range(8))
def test_matches_the_oracle_with_other_settings(seed):
    X, y, weight = case(seed)
    least, confidence = 1 + seed % 3, 0.4 if seed % 3 else None
    oracle = oracles.C45(training_examples(X, y, weight, classify=True), least, confidence, raising=False)
    model = C45Classifier(
        min_samples_leaf=least, prune=bool(confidence), confidence=0.4, subtree_raising=False, level_penalty=False
    )
    oracles.assert_matches(model.fit(X, y, weight).tree_, oracle.root)


def test_a_missing_value_blends_the_branches():
    model = C45Classifier(prune=False).fit(pd.DataFrame({"c": list("uuuuuuvvvv")}), ["yes"] * 4 + ["no"] * 6)
    asked = pd.DataFrame({"c": [None, "new"]})
    np.testing.assert_allclose(model.predict_proba(asked), [[0.6, 0.4]] * 2)
    assert model.predict(asked).tolist() == ["no", "no"]


def test_boosting_weights_are_scaled_up_and_shown_as_given():
    X, y = reference.table("labor")
    plain, light = C45Classifier().fit(X, y).tree_, C45Classifier().fit(X, y, np.full(len(y), 1 / 300)).tree_
    assert_same_tree(plain, light)
    np.testing.assert_allclose(light.weight * 300, plain.weight)
    np.testing.assert_allclose(light.rows, plain.rows)


def test_pruning_can_pause_anywhere(monkeypatch):
    X, y, weight = case(3)
    whole = C45Classifier().fit(X, y, weight).tree_
    monkeypatch.setattr(error_pruning, "STEPS_PER_CALL", 1)
    assert_same_tree(whole, C45Classifier().fit(X, y, weight).tree_)


@pytest.mark.parametrize("prune", [False, True])
def test_without_empty_branches_the_counts_still_add_up(monkeypatch, prune):
    X, signal = random_table(0, 600, gaps=0.05, levels=25)
    y = target(signal, 2)
    with_empty = C45Classifier(prune=prune).fit(X, y)
    monkeypatch.setattr(empty_branches, "EMPTY_BRANCHES", -(10**6))
    model = C45Classifier(prune=prune).fit(X, y)
    tree = model.tree_
    assert tree.weight.min() > 0
    assert tree.counts[tree.n_children == 0].sum(axis=0) == pytest.approx([300, 300], abs=1e-3)
    if not prune:
        assert tree.n_nodes == np.count_nonzero(with_empty.tree_.weight) < with_empty.tree_.n_nodes


def test_gaps_do_not_multiply_the_memory():
    random = np.random.default_rng(0)
    level = random.integers(0, 300, 20_000)
    X, y = np.column_stack([level, random.normal(size=len(level))]), level % 2
    X[random.random(len(y)) < 0.3, 0] = np.nan
    model = C45Classifier(categorical_features=[0], n_jobs=1).fit(X, y)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.tree_.n_children[0] == 300
    assert peak < 300 * 6000 * 32 / 3, "the 300 branches' copies of the gaps should never exist at once"


def test_the_worksheet_says_why_a_test_was_ruled_out():
    X, y = reference.table("weather.numeric")
    notes = C45Classifier().fit(X, y).worksheet(X, y).note
    assert notes["outlook"] == "chosen"
    assert "threshold" in notes["humidity"]
    assert "average" in notes["windy"]


@pytest.mark.parametrize("confidence", [0, 0.6, "low"])
def test_a_confidence_out_of_range_is_refused(confidence):
    with pytest.raises(ValueError, match=r"confidence .* at most 0\.5"):
        C45Classifier(confidence=confidence).fit([[1], [2]], [0, 1])
