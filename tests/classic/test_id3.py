import numpy as np
import pandas as pd
import pytest

from sapwood import ID3Classifier
from sapwood.data.examples import training_examples
from sapwood.tree.tree import STOP
from tests import reference
from tests.classic import oracles
from tests.tables import assert_same_tree, random_table, target


@pytest.mark.parametrize("seed", range(16))
def test_matches_the_oracle(seed):
    X, signal = random_table(seed, 120, gaps=0.15 * (seed % 2), levels=60 if seed % 4 > 1 else 5)
    y = target(signal, 2 + seed % 3)
    weight = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if seed >= 8 else None
    examples = training_examples(X, y, weight, classify=True)
    textbook = ID3Classifier(level_penalty=False).fit(X, y, weight)
    oracles.assert_matches(textbook.tree_, oracles.id3(examples, np.arange(len(y))))


@pytest.mark.parametrize("option", [{"class_weight": {0: 1, 1: 5}}, {"costs": {(1, 0): 5}}])
def test_class_weights_and_costs_change_the_splits_but_not_the_counts(option):
    X, signal = random_table(1, 150)
    y = target(signal, 2)
    expected = oracles.id3(training_examples(X, y, classify=True), np.arange(len(y)), np.array([1, 5]))
    oracles.assert_matches(ID3Classifier(**option).fit(X, y).tree_, expected)


def questions(tree):
    return [tree.schema.names[feature] for feature in tree.feature if feature >= 0]


def test_play_tennis():
    tree = ID3Classifier().fit(*reference.table("weather.nominal")).tree_
    assert (questions(tree), tree.n_leaves) == (["outlook", "windy", "humidity"], 5)


def test_watermelon_is_figure_4_4_of_its_book():
    table = pd.read_csv(reference.DATA / "watermelon.csv").drop(columns="编号")
    model = ID3Classifier().fit(table.iloc[:, :-1], table.iloc[:, -1])
    tree = model.tree_
    assert (questions(tree), tree.n_leaves) == (["纹理", "根蒂", "触感", "色泽", "触感"], 9)
    (empty,) = np.flatnonzero(tree.rows == 0)
    assert tree.value[empty].tolist() == tree.value[tree.parent[empty]].tolist()
    assert model.classes_[tree.decision[empty]] == "是"


def test_xor_is_learned_unless_a_gain_is_asked_for():
    X, y = pd.DataFrame({"p": list("aabb"), "q": list("abab")}), [0, 1, 1, 0]
    model = ID3Classifier().fit(X, y)
    assert (model.get_n_leaves(), model.predict(X).tolist()) == (4, y)
    assert ID3Classifier(min_gain=1e-6).fit(X, y).get_n_leaves() == 1


def test_levels_that_look_alike_stay_apart():
    X = pd.DataFrame({"c": ["x,y", "x y", "x:y", "X Y", ""] * 2})
    model = ID3Classifier().fit(X, [0, 1, 2, 3, 4] * 2)
    assert (model.get_n_leaves(), model.predict(X).tolist()) == (5, [0, 1, 2, 3, 4] * 2)


def test_a_column_can_split_on_being_missing_alone():
    model = ID3Classifier().fit([[5], [5], [np.nan], [np.nan]], list("aabb"))
    assert (model.get_n_leaves(), model.tree_.threshold[0]) == (2, np.inf)
    assert model.predict([[9], [np.nan]]).tolist() == ["a", "b"]


def test_a_gap_or_new_level_stops_where_training_saw_no_gap():
    model = ID3Classifier().fit(pd.DataFrame({"c": list("rrggg")}), list("ppqqq"))
    assert model.tree_.missing[0] == STOP
    assert model.predict_proba(pd.DataFrame({"c": ["blue", None]})).tolist() == [[0.4, 0.6]] * 2


def test_a_class_of_weight_zero_is_counted_but_never_predicted():
    X, signal = random_table(3, 100)
    model = ID3Classifier(class_weight={0: 0, 1: 1, 2: 1}).fit(X, target(signal, 3))
    assert model.tree_.counts[0].sum() == 100
    assert np.isfinite(model.tree_.value).all()
    assert model.predict_proba(X)[target(signal, 3) > 0, 0].max() == 0


def test_cross_validation_grows_each_fold_on_its_own_rows():
    X, signal = random_table(0, 400, gaps=0)
    y, train, test = target(signal, 2), np.arange(300), np.arange(300, 400)
    table = ID3Classifier(prune=True, cv=[(train, test)]).fit(X, y).pruning_table_
    alone = ID3Classifier().fit(X.iloc[train], y[train])
    assert table.loss.iloc[0] == pytest.approx(2 * ((alone.predict_proba(X.iloc[test])[:, 1] - y[test]) ** 2).mean())


@pytest.mark.parametrize("columns", [slice(None), ["colour", "flag"]])
def test_pruning_gives_a_subtree(columns):
    X, signal = random_table(0, 600)
    grown, pruned = (ID3Classifier(prune=prune).fit(X.loc[:, columns], target(signal, 2)) for prune in (False, True))
    assert 1 < pruned.get_n_leaves() < grown.get_n_leaves()
    assert_same_tree(pruned.tree_, grown.pruned(pruned.get_n_leaves()).tree_)


def test_many_levels_do_not_make_a_branch_for_each_at_every_node():
    random = np.random.default_rng(0)
    X, y = random.integers(0, 10_000, (50_000, 2)), random.integers(0, 2, 50_000)
    X[:, 1] = np.where(random.random(50_000) < 0.1, -1, X[:, 1])
    X = np.where(X < 0, np.nan, X)
    model = ID3Classifier(categorical_features=[0, 1]).fit(X, y)
    assert model.tree_.n_nodes < 60_000
    assert np.array_equal(np.bincount(model.apply(X)), (model.tree_.rows * (model.tree_.n_children == 0)))
