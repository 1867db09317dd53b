import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import encode
from sapwood.data.examples import training_examples
from sapwood.learn.engine import coding
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.cart import CartSettings
from sapwood.learn.greedy.grow import grow
from tests.cart import oracle
from tests.tables import assert_same_tree, random_table, target

TASKS = [("gini", 2), ("gini", 4), ("entropy", 2), ("entropy", 3), ("squared_error",) * 2, ("poisson",) * 2]
tasks = pytest.mark.parametrize(("criterion", "kind"), TASKS)


def cart(criterion, **parameters):
    estimator = CARTClassifier if criterion in ("gini", "entropy") else CARTRegressor
    return estimator(criterion, prune=False, **parameters)


def assert_every_split_is_the_best(model, X, y, w):
    tree, learn, criterion = model.tree_, model.missing == "learn", model.criterion
    X = encode(X, tree.schema)
    inside = oracle.members(tree, X)
    assert inside.sum(axis=1).tolist() == tree.rows.tolist()
    for node, rows in enumerate(inside):
        here = X[rows], y[rows], w[rows]
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(
            np.nan_to_num(oracle.impurity(criterion, *here[1:]), posinf=0), abs=1e-9
        )
        if tree.depth[node] == model.max_depth:
            continue
        best = oracle.best_split(criterion, *here, tree.schema.n_levels, model.min_samples_leaf, learn)
        if tree.n_children[node] == 0:
            assert best is None or len(set(y[rows])) == 1
            continue
        feature, first = tree.feature[node], inside[tree.first_child[node]][rows]
        scored = np.ones_like(first) if learn else ~np.isnan(here[0][:, feature])
        assert oracle.gain(criterion, *here[1:], first, scored) == pytest.approx(best[0], abs=1e-9)
        assert feature == best[1]
        assert tree.schema.n_levels[feature] or (first == best[2])[scored].all()


@tasks
@pytest.mark.parametrize("seed", range(12))
def test_splits_are_those_of_brute_force(criterion, kind, seed):
    X, signal = random_table(seed, 40)
    y = target(signal, kind)
    w = np.random.default_rng(seed).uniform(0.5, 2, len(y)) if seed % 2 else np.ones(len(y))
    model = cart(criterion, min_samples_leaf=1 + seed % 3, missing="surrogate" if seed >= 8 else "learn")
    assert_every_split_is_the_best(model.fit(X, y, w), X, y, w)


@tasks
@pytest.mark.parametrize("weighted", [False, True])
def test_large_nodes_split_as_brute_force_does(criterion, kind, weighted):
    X, signal = random_table(1, 3000, levels=4)
    X["smooth"] = X.smooth.round(1)
    y, w = target(signal, kind), np.random.default_rng(0).uniform(0.5, 2, 3000) if weighted else np.ones(3000)
    assert_every_split_is_the_best(cart(criterion, max_depth=3, min_samples_leaf=300).fit(X, y, w), X, y, w)


@tasks
@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 4, "min_samples_leaf": 20},
        {"max_leaf_nodes": 14},
        {"min_samples_leaf": 0.03, "min_samples_split": 0.1},
        {"min_impurity_decrease": 0.005, "min_samples_leaf": 10},
    ],
)
def test_trees_are_scikit_learns(criterion, kind, limits):
    random = np.random.default_rng(0)
    X = random.normal(size=(1500, 5)).astype(np.float32)
    y = target(X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=1500), kind)
    w = random.integers(32, 128, 1500) / 64  # exact in binary: otherwise scikit-learn splits some pure nodes
    peer = DecisionTreeClassifier if isinstance(kind, int) else DecisionTreeRegressor
    theirs, ours = peer(criterion=criterion, **limits).fit(X, y, w), cart(criterion, **limits).fit(X, y, w)
    answer = "predict_proba" if isinstance(kind, int) else "predict"
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_allclose(getattr(ours, answer)(X), getattr(theirs, answer)(X), atol=1e-9)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    assert (ours.decision_path(X).sum(axis=1) == theirs.decision_path(X).sum(axis=1)).all()
    paths = [model.cost_complexity_pruning_path(X, y, w) for model in (ours, theirs)]
    np.testing.assert_allclose(paths[0].ccp_alphas, paths[1].ccp_alphas, atol=1e-9)
    np.testing.assert_allclose(paths[0].impurities, paths[1].impurities, atol=1e-9)


@tasks
def test_the_tree_ignores_row_order_and_the_scale_of_weights(criterion, kind):
    X, signal = random_table(3, 400)
    y, order = target(signal, kind), np.random.default_rng(0).permutation(400)
    w = np.random.default_rng(1).integers(0, 4, 400)
    plain = cart(criterion).fit(X, y).tree_
    assert_same_tree(plain, cart(criterion).fit(X.iloc[order], y[order], np.full(400, 1 / 3)).tree_)
    weighted = cart(criterion).fit(X, y, w).tree_
    assert_same_tree(weighted, cart(criterion).fit(X.iloc[order], y[order], w[order] * 1e-20 / 7).tree_)
    assert_same_tree(weighted, cart(criterion).fit(X.loc[X.index.repeat(w)], y.repeat(w)).tree_)


@pytest.mark.parametrize("scale", [1e-100, 1e-7, 3.0, 1e100])
def test_rescaling_changes_nothing(scale):
    X, y = random_table(4, 300)
    scaled = X.assign(smooth=X.smooth * scale, tied=X.tied * scale)
    for parameters in ({"prune": False}, {"max_leaf_nodes": 9, "prune": False}):
        expected = CARTRegressor(**parameters).fit(X, y).apply(X)
        assert (CARTRegressor(**parameters).fit(scaled, y * scale).apply(scaled) == expected).all()
    assert (CARTRegressor().fit(X, y * scale).apply(X) == CARTRegressor().fit(X, y).apply(X)).all()


@pytest.mark.parametrize(
    ("criterion", "kind", "parameters"),
    [
        ("gini", 3, {}),
        ("squared_error", "squared_error", {"missing": "surrogate", "max_depth": 9}),
        ("entropy", 2, {"max_leaf_nodes": 200}),
    ],
)
def test_threads_change_nothing(criterion, kind, parameters):
    X, signal = random_table(5, 70_000, levels=20)
    trees = [cart(criterion, n_jobs=n, **parameters).fit(X, target(signal, kind)).tree_ for n in (1, 2, 5)]
    assert_same_tree(trees[0], trees[1])
    assert_same_tree(trees[0], trees[2])


@tasks
@pytest.mark.parametrize("weighted", [False, True])
def test_histograms_and_sorted_columns_give_the_same_tree(criterion, kind, weighted, monkeypatch):
    X, signal = random_table(8, 12_000, levels=14)
    w = np.random.default_rng(0).uniform(0.5, 2, len(X)) if weighted else None
    examples = training_examples(X, target(signal, kind), w, classify=isinstance(kind, int))
    counted, mostly_sorted = Table(examples), Table(examples)
    assert counted.columns.sorted_features.tolist() == [0]
    monkeypatch.setattr(coding, "LEAST_TABLE", 10**9)
    assert mostly_sorted.columns.sorted_features.tolist() == [0, 2, 3]
    for rows, surrogates in ((None, False), (np.arange(0, 12_000, 2), True), (np.arange(200), False)):
        settings = CartSettings(criterion, min_samples_leaf=3, surrogates=surrogates)
        assert_same_tree(grow(settings, counted, 2, rows), grow(settings, mostly_sorted, 1, rows))


def test_thousands_of_levels_are_split_exactly():
    level = np.arange(20_000) % 5000
    y = np.random.default_rng(0).integers(0, 2, 5000)[level]
    model = CARTClassifier(prune=False, categorical_features=[0]).fit(level[:, None], y)
    assert model.get_n_leaves() == 2
    assert (model.predict(level[:, None]) == y).all()


@pytest.mark.parametrize("n_classes", [3, 5, 9])
def test_the_heuristic_for_many_levels_is_close_to_the_best(n_classes):
    subsets = (np.arange(1, 2**14)[:, None] >> np.arange(15)) & 1
    reached = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        counts = np.array([random.multinomial(40, p) for p in random.dirichlet(np.ones(n_classes), 15)])
        level, y = (np.repeat(grid.ravel(), counts.ravel()) for grid in np.indices(counts.shape))
        tree = CARTClassifier(max_depth=1, prune=False, categorical_features=[0]).fit(level[:, None], y).tree_

        def purity(sums):
            return (sums**2).sum(axis=-1) / sums.sum(axis=-1)

        root = purity(counts.sum(axis=0))
        best = (purity(subsets @ counts) + purity((1 - subsets) @ counts)).max()
        reached.append((purity(tree.counts[1:]).sum() - root) / (best - root))
    assert min(reached) > 0.9
    assert np.mean(reached) > 0.99


def test_values_that_differ_in_their_last_bits_are_told_apart():
    x = 1 + np.random.default_rng(0).permutation(5000) * np.finfo(float).eps
    X = np.append(x, -x)[:, None]
    model = CARTClassifier(prune=False).fit(X, np.abs(X[:, 0]) > np.median(x))
    assert model.get_n_leaves() == 3
    assert model.score(X, np.abs(X[:, 0]) > np.median(x)) == 1


def test_infinite_values_sort_at_the_ends():
    X, y = np.array([[-np.inf], [-1.0], [-0.0], [0.0], [1.0], [np.inf], [np.nan]]), [0, 1, 2, 2, 3, 4, 5]
    assert CARTClassifier(prune=False).fit(X, y).predict(X).tolist() == y


def test_a_tree_thousands_deep():
    X = np.arange(3000.0)[:, None]
    model = CARTClassifier(prune=False).fit(X, np.arange(3000) % 2)
    assert model.get_depth() == 2999
    assert (model.predict(X) == np.arange(3000) % 2).all()


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("kind", [2, "squared_error"])
def test_monotonic_constraints_hold_in_every_subtree(kind, missing):
    X, signal = random_table(6, 500)
    estimator = CARTClassifier if kind == 2 else CARTRegressor
    model = estimator(prune=False, missing=missing, monotonic_cst={"smooth": 1, "rounded": -1})
    model.fit(X, target(signal, kind))
    for subtree in (model, model.pruned(12)):
        answer = (lambda X, m=subtree: m.predict_proba(X)[:, 1]) if kind == 2 else subtree.predict
        for name, sign in (("smooth", 1), ("rounded", -1)):
            curve = np.array([answer(X.assign(**{name: value})) for value in np.linspace(-3, 3, 25)])
            assert (np.diff(curve, axis=0) * sign >= 0).all()
    assert model.feature_importances_[0] > 0.1


def test_monotonic_trees_are_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(800, 3)).astype(np.float32)
    y, limits = np.sin(2 * X[:, 0]) + X[:, 1] + random.normal(size=800), {"min_samples_leaf": 15}
    ours = CARTRegressor(prune=False, monotonic_cst=[1, 0, -1], **limits).fit(X, y)
    theirs = DecisionTreeRegressor(monotonic_cst=[1, 0, -1], **limits).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_class_weights_are_row_weights_but_leave_the_counts_true():
    X, signal = random_table(7, 300)
    y = (signal > 2).astype(int)
    model = cart("gini", max_depth=5, class_weight="balanced").fit(X, y)
    assert_same_tree(model.tree_, cart("gini", max_depth=5).fit(X, y, 1 / np.bincount(y)[y]).tree_)
    assert model.tree_.counts[0].tolist() == np.bincount(y).tolist()


def test_costs_change_decisions_and_not_probabilities():
    X = pd.DataFrame({"x": [0] * 10 + [1] * 10})
    y = ["bad"] * 1 + ["good"] * 9 + ["bad"] * 3 + ["good"] * 7
    model = CARTClassifier(costs={("bad", "good"): 5}).fit(X, y)
    assert model.predict([[0], [1]]).tolist() == ["good", "bad"]
    np.testing.assert_allclose(model.predict_proba([[0], [1]]), [[0.1, 0.9], [0.3, 0.7]])
