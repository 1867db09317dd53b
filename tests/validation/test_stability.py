import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood.data.examples import training_examples
from sapwood.evaluation.stability import bootstrap
from tests import reference
from tests.validation.test_validate import loans


def test_a_strong_question_is_stable_and_a_twin_is_not():
    random = np.random.default_rng(0)
    hidden = random.normal(size=1500)
    X = pd.DataFrame({name: hidden + random.normal(0, 0.2, 1500) for name in ("twin", "other twin")})
    X["strong"] = random.uniform(0, 100, 1500)
    y = np.where(X.strong > 60, 10.0, hidden > 0) + random.normal(0, 0.5, 1500)
    model = sapwood.CARTRegressor(max_leaf_nodes=3, prune=False).fit(X, y)
    table = model.stability(X, y)
    root, second = table.itertuples()
    assert (root.column, root.chosen, root.rival) == ("strong", 1, "")
    assert 59.5 < root.cut_low <= root.cut <= root.cut_high < 60.5
    assert {second.column, second.rival} == {"twin", "other twin"}
    assert second.chosen + second.rival_chosen == pytest.approx(1)
    pd.testing.assert_frame_equal(table, model.stability(X, y))


def test_copies_in_a_resample_do_not_defeat_pruning():
    """Were a row tested on its own copy, noise would seem to predict, and every refit would use it."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(600, 2)), columns=["signal", "noise"])
    y = (X.signal > 0) ^ (random.random(600) < 0.25)
    model = sapwood.CARTClassifier().fit(X, y)
    model.tree_ = sapwood.CARTClassifier(prune=False, max_depth=4).fit(X, y).tree_
    assert model.stability(X, y, n_resamples=10).query("column == 'noise'").used.max() < 0.5


def test_a_resample_keeps_every_class_and_draws_counts_afresh():
    y, counts = np.array([0] * 9 + [1]), np.array([1000.0] * 9 + [1])
    random = np.random.RandomState(0)
    plain = bootstrap(training_examples(np.arange(10.0)[:, None], y, classify=True), None, random)[0]
    assert np.bincount(plain.y).tolist() == [9, 1]
    counted = bootstrap(training_examples(np.arange(10.0)[:, None], y, counts, classify=True), None, random, True)[0]
    assert (counted.n_rows, counted.weight.sum()) == (10, 9001)
    assert 0 < np.abs(counted.weight - counts).max() < 200


def test_a_table_of_counts_is_as_stable_as_its_rows():
    table = loans(0)[0].assign(status=loans(0)[1])[["band", "status"]].value_counts().reset_index()
    X, y, counts = table[["band"]], table.status, table["count"].to_numpy()
    model = sapwood.CARTClassifier(weights_are="counts").fit(X, y, counts)
    assert model.stability(X, y, counts, n_resamples=5).chosen[0] == 1
    with pytest.warns(UserWarning, match="fitted with weights"):
        model.stability(X, y, n_resamples=2)


@pytest.mark.parametrize(
    ("model", "table"),
    [
        (sapwood.C45Classifier(), "vote"),
        (sapwood.ID3Classifier(), "weather.nominal"),
        (sapwood.CARTClassifier(class_weight="balanced"), "iris"),
        (sapwood.OptimalTreeClassifier(max_depth=2), "iris"),
        (sapwood.ModelTreeRegressor(), "cpu"),
    ],
    ids=lambda case: case if isinstance(case, str) else type(case).__name__,
)
def test_every_learner(model, table):
    X, y = reference.table(table)
    tree = model.fit(X, y).tree_
    found = model.stability(X, y, n_resamples=3)
    assert found.node.tolist() == np.flatnonzero(tree.n_children).tolist()
    assert (found.chosen <= found.used).all()
    assert found.chosen.any()
    assert model.tree_ is tree


@pytest.mark.parametrize("prune", ["reduced_error", "early"])
def test_a_tree_that_was_pruned_node_by_node(prune):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3))
    y = (X[:, 1] > 0) ^ (random.random(300) < 0.1)
    model = sapwood.CARTClassifier(max_depth=3, prune=prune).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    root = model.stability(X[:200], y[:200], n_resamples=4).iloc[0]
    assert (root.column, root.chosen) == ("x1", 1)
