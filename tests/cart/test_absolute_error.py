import numpy as np
import pytest
from sklearn.tree import DecisionTreeRegressor

from sapwood import CARTRegressor
from sapwood.data.encode import encode
from sapwood.learn.engine import coding
from tests.cart import oracle
from tests.tables import assert_same_tree, random_table


def least_error(y, w):
    return (np.abs(y[:, None] - y) @ w).min()


def gain(y, w, first, scored):
    return least_error(y[scored], w[scored]) - sum(
        least_error(y[own], w[own]) for own in (first & scored, ~first & scored)
    )


@pytest.mark.parametrize("seed", range(8))
def test_cuts_are_those_of_brute_force(seed, monkeypatch):
    if seed % 4 > 1:  # count the numeric columns too
        monkeypatch.setattr(coding, "LEAST_TABLE", 0)
        monkeypatch.setattr(coding, "ROWS_PER_STAT", 1e-3)
    X, y = random_table(seed, 40, levels=2)
    y, w, learn, least = (
        y.round(1),
        np.random.default_rng(seed).uniform(0.1, 3, 40) ** (seed % 2),
        seed < 5,
        1 + seed % 3,
    )
    X = X.assign(flag=X.flag.fillna("no"), colour=X.colour.fillna("c0"))
    model = CARTRegressor(
        "absolute_error", prune=False, min_samples_leaf=least, missing="learn" if learn else "surrogate"
    )
    tree = model.fit(X, y, w).tree_
    X = encode(X, tree.schema)
    inside = oracle.members(tree, X)
    for node, rows in enumerate(inside):
        here = y[rows], w[rows]
        assert tree.impurity[node] * tree.weight[node] == pytest.approx(least_error(*here))
        assert np.abs(here[0] - tree.value[node]) @ here[1] == pytest.approx(least_error(*here))
        assert tree.mean[node] == pytest.approx(np.average(*here[:1], weights=here[1]))
        gains = [
            gain(*here, first, scored)
            for x, n_levels in zip(X[rows].T, tree.schema.n_levels, strict=True)
            for first, scored in oracle.candidates(x, n_levels, learn)
            if min((first & scored).sum(), (~first & scored).sum()) >= least
        ]
        if tree.n_children[node]:
            scored = learn | ~np.isnan(X[rows, tree.feature[node]])
            assert gain(*here, inside[tree.first_child[node]][rows], scored) == pytest.approx(max(gains), abs=1e-9)
        else:
            assert not gains or np.ptp(here[0]) == 0


def test_the_tree_is_scikit_learns():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 3)).astype(np.float32)
    y, w = X[:, 0] + random.standard_cauchy(300), random.uniform(0.5, 2, 300)
    limits = {"criterion": "absolute_error", "max_depth": 3, "min_samples_leaf": 15}
    ours, theirs = CARTRegressor(prune=False, **limits).fit(X, y, w), DecisionTreeRegressor(**limits).fit(X, y, w)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


def test_levels_are_grouped_by_their_medians_whatever_their_outliers():
    level = np.arange(120) % 6
    y = np.where(np.arange(120) < 6, 1e6 * level, level % 2)
    model = CARTRegressor("absolute_error", prune=False, max_depth=1, categorical_features=[0]).fit(level[:, None], y)
    assert (model.predict(level[:, None]) == level % 2).all()


def test_counts_are_rows_and_the_default_fit_finds_the_step():
    X, y = random_table(0, 60)
    counts = np.random.default_rng(0).integers(1, 4, 60)
    model = CARTRegressor("absolute_error", prune=False, min_samples_leaf=4, weights_are="counts")
    assert_same_tree(model.fit(X, y, counts).tree_, model.fit(X.loc[X.index.repeat(counts)], y.repeat(counts)).tree_)
    x = np.linspace(0, 1, 200)[:, None]
    y = 10 * (x[:, 0] > 0.5) + np.random.default_rng(0).standard_cauchy(200)
    assert CARTRegressor("absolute_error", cv=3).fit(x, y).predict([[0.2], [0.8]]) == pytest.approx([0, 10], abs=1)
