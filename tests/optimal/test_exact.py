"""A finished search agrees with brute force, in loss and in size."""

from itertools import combinations

import numpy as np
import pytest

from sapwood import OptimalTreeClassifier, OptimalTreeRegressor
from sapwood.learn.optimal import depth_two, search
from sapwood.learn.optimal.table import ALL_SUBSETS, covering_orders
from tests.optimal.brute_force import best_tree


def random_problem(random, depth):
    """A small table with ties, and perhaps gaps, a category, weights and limits."""
    n_rows = int(random.integers(5, {1: 200, 2: 70, 3: 24, 4: 15}[depth]))
    n_features = int(random.integers(1, 4))
    X = np.column_stack([random.integers(0, random.choice([2, 5, 1000]), n_rows) for _ in range(n_features)]) * 1.0
    categorical = []
    if random.random() < 0.4:
        categorical = [int(random.integers(n_features))]
        X[:, categorical[0]] = random.integers(0, random.integers(2, 8 if depth < 3 else 6), n_rows)
    if random.random() < 0.4:
        X[random.random(X.shape) < 0.2] = np.nan
    weight = [np.ones(n_rows), random.integers(1, 4, n_rows), random.uniform(0.1, 2, n_rows)][random.integers(3)]
    leaves = int(random.integers(1, 2**depth + 1)) if random.random() < 0.5 else None
    min_rows = int(random.integers(2, 2 + n_rows // 5)) if random.random() < 0.4 else 1
    settings = {"max_leaf_nodes": leaves, "min_samples_leaf": min_rows, "categorical_features": categorical}
    return X, weight, {"max_depth": depth, "prune": False, "time_limit": None, **settings}


def check(model, X, loss, leaf_loss):
    limits = model.max_depth, model.max_leaf_nodes, model.min_samples_leaf
    least, leaves = best_tree(X, leaf_loss, *limits, model.categorical_features)
    assert model.is_optimal_
    assert loss == pytest.approx(least, abs=1e-9)
    assert model.get_n_leaves() == leaves
    assert model.get_depth() <= model.max_depth
    assert model.tree_.rows.min() >= model.min_samples_leaf


def check_classes(seed, depth):
    random = np.random.default_rng([seed, depth])
    X, weight, settings = random_problem(random, depth)
    y = np.unique(random.integers(0, random.integers(2, 5), len(X)), return_inverse=True)[1]
    n_classes = y.max() + 1
    costs, factor = 1 - np.eye(n_classes), np.ones(n_classes)
    if random.random() < 0.3:
        costs = random.integers(0, 5, costs.shape) * costs + random.integers(0, 2) + 0.5 * costs
        settings["costs"] = dict(np.ndenumerate(costs))
    if random.random() < 0.3:
        factor = np.append(1.0, random.choice([0, 0.3, 1, 3], n_classes - 1))
        settings["class_weight"] = dict(enumerate(factor))
    model = OptimalTreeClassifier(**settings).fit(X, y, weight)
    row_costs = costs[y] * (weight * factor[y])[:, None]
    loss = row_costs[np.arange(len(y)), model.predict(X)].sum()
    check(model, X, loss, lambda rows: row_costs[rows].sum(axis=0).min())


def check_numbers(seed, depth):
    random = np.random.default_rng([seed, depth, 1])
    X, weight, settings = random_problem(random, depth)
    y = random.normal(size=len(X)) if seed % 2 else random.integers(0, 3, len(X)) * 1.0
    model = OptimalTreeRegressor(**settings).fit(X, y, weight)

    def leaf_loss(rows):
        return weight[rows] @ (y[rows] - weight[rows] @ y[rows] / weight[rows].sum()) ** 2

    check(model, X, weight @ (model.predict(X) - y) ** 2, leaf_loss)


@pytest.mark.parametrize("check_one", [check_classes, check_numbers])
@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_the_search_finds_what_brute_force_does(check_one, depth):
    for seed in range(60):
        check_one(seed, depth)


@pytest.mark.parametrize("check_one", [check_classes, check_numbers])
@pytest.mark.parametrize("depth", [2, 3, 4])
def test_the_proof_needs_no_lookahead_and_can_pause_anywhere(check_one, depth, monkeypatch):
    """Lookahead finds most small optima by itself, which would hide a bound that rules out too much."""
    monkeypatch.setattr(search._Search, "_look_ahead", lambda *_: None)
    monkeypatch.setattr(depth_two, "ENTRIES_PER_CALL", 50)
    for seed in range(100, 150):
        check_one(seed, depth)


@pytest.mark.parametrize("n_levels", range(2, ALL_SUBSETS + 1))
def test_the_orders_of_a_category_yield_every_subset(n_levels):
    levels = frozenset(range(n_levels))
    orders = covering_orders(n_levels)
    assert all(sorted(order) == sorted(levels) for order in orders)
    cuts = {frozenset(order[:n]) for order in orders for n in range(1, n_levels)}
    for n in range(1, n_levels):
        assert all(set(subset) in cuts or levels - set(subset) in cuts for subset in combinations(levels, n))
