import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import KFold

from sapwood import CARTClassifier, CARTRegressor
from tests.defaults.tables import linear, noisy, normal
from tests.tables import assert_same_tree

TEXTBOOK = {"min_samples_leaf": 1, "shrinkage": 0, "prune_rule": "min", "cv": 10}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def path_of(tree, node):
    return [*path_of(tree, tree.parent[node]), node] if node else [0]


def test_probabilities_are_damped_step_by_step(random):
    tree = CARTClassifier(prune=False, max_depth=4, shrinkage=20).fit(*noisy(random, 300)).tree_
    for node in range(tree.n_nodes):
        path = path_of(tree, node)
        steps = np.diff(tree.observed[path], axis=0) / (1 + 20 / tree.rows[path[:-1], None])
        np.testing.assert_allclose(tree.value[node], tree.observed[0] + steps.sum(axis=0))


def test_a_mean_is_blended_with_its_parents_and_stays_on_record(random):
    X, y = linear(random, 300)
    model = CARTRegressor(prune=False, max_depth=4, shrinkage=20).fit(X, y)
    tree, path = model.tree_, model.decision_path(X).T
    np.testing.assert_allclose(tree.mean, path @ y / tree.rows)
    trust = (tree.rows / (tree.rows + 20))[1:]
    np.testing.assert_allclose(tree.value[1:, 0], trust * tree.mean[1:] + (1 - trust) * tree.value[tree.parent[1:], 0])


@pytest.mark.parametrize(("model", "make"), [(CARTClassifier("gini"), noisy), (CARTRegressor(), linear)])
def test_the_pull_is_the_best_for_the_chosen_size_in_refitted_folds(model, make, random):
    X, y = make(random, 240)
    folds = list(KFold(3).split(X))
    model = clone(model).set_params(cv=folds, min_samples_leaf=5).fit(X, y)
    table = model.pruning_table_
    (chosen,) = table.index[table.chosen]
    alpha = np.sqrt(table.alpha[chosen] * table.alpha[chosen + 1])

    def loss(pull):
        fits = [(clone(model).set_params(ccp_alpha=alpha, shrinkage=pull).fit(X.iloc[a], y[a]), b) for a, b in folds]
        if make is linear:
            return np.mean([mean_squared_error(y[b], fit.predict(X.iloc[b])) for fit, b in fits])
        return np.mean([log_loss(y[b], fit.predict_proba(X.iloc[b])) for fit, b in fits])

    losses = {pull: loss(pull) for pull in (*[0] * (make is linear), 1, 3, 10, 30, 100, 300, 1000)}
    assert model.tree_.shrinkage == min(losses, key=losses.get)
    assert table.loss[chosen] == pytest.approx(min(losses.values()))


@pytest.mark.parametrize(("rows", "options"), [(200, {"prune": False}), (200, {"ccp_alpha": 0.004}), (29, {})])
def test_without_a_test_of_sizes_the_tree_is_the_textbooks(rows, options, random):
    X, y = noisy(random, rows)
    trees = (CARTClassifier(**more, **options).fit(X, y).tree_ for more in ({}, {"criterion": "gini", **TEXTBOOK}))
    assert_same_tree(*trees)


@pytest.mark.parametrize("learner", [CARTClassifier, CARTRegressor])
@pytest.mark.parametrize("shrinkage", ["auto", 50])
def test_constraints_hold_after_shrinkage(learner, shrinkage, random):
    X = normal(random, 1500)
    y = X.v0 + 2 * X.v1 * X.v2 + np.sin(3 * X.v0) + random.normal(size=1500)
    model = learner(monotonic_cst={"v0": 1}, shrinkage=shrinkage).fit(X, y > 0 if learner is CARTClassifier else y)
    for tree in (model, model.pruned(200)):
        answer = tree.predict if learner is CARTRegressor else lambda X, tree=tree: tree.predict_proba(X)[:, 1]
        assert np.diff([answer(X.assign(v0=v0)) for v0 in np.linspace(-2, 2, 15)], axis=0).min() >= -1e-12


def test_a_large_table_is_tested_on_fewer_folds(random, monkeypatch):
    from sapwood.learn.selection import Selection

    tested, real = [], Selection.loss_curve
    monkeypatch.setattr(Selection, "loss_curve", lambda *given: tested.append(given[2].n_rows) or real(*given))
    CARTClassifier(max_depth=2).fit(*noisy(random, 100_000))
    assert tested == [20_000]
