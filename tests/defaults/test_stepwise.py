"""Pruning node by node, against a version that rebuilds and rescores the tree at every step."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import sapwood
from sapwood import CARTClassifier, CARTRegressor, ID3Classifier
from sapwood.data.examples import examples_for
from sapwood.tree.predict import predict
from tests.tables import assert_same_tree, random_table, target


def slowly(tree, X, y, early):
    rows = examples_for(tree.schema, X, y).X

    def merit(inner):
        for node in range(1, tree.n_nodes):
            inner[node] &= inner[tree.parent[node]]
        answers = predict(tree.collapsed(inner), rows)
        return -np.mean((answers - y) ** 2) if tree.counts is None else np.mean(answers == y)

    nodes, steps = np.flatnonzero(tree.n_children), []
    inner = np.zeros(tree.n_nodes, bool) if early else tree.n_children > 0
    for node in nodes if early else sorted(nodes, key=lambda node: -tree.depth[node]):
        if node == 0 or inner[tree.parent[node]]:
            other = inner ^ (np.arange(tree.n_nodes) == node)
            before, after = merit(inner), merit(other)
            steps.append((node, abs(before), abs(after)))
            inner = other if after > before + (1e-12 if early else -1e-12) else inner
    return tree.collapsed(inner), steps


@pytest.mark.parametrize("method", ["reduced_error", "early"])
@pytest.mark.parametrize(
    ("model", "kind"), [(CARTClassifier(), 2), (ID3Classifier(), 3), (CARTRegressor(), "squared_error")]
)
@pytest.mark.parametrize("seed", range(3))
def test_each_step(model, kind, method, seed):
    X, signal = random_table(seed, 160)
    y = target(signal, kind)
    grown = clone(model).set_params(prune=False).fit(X[:80], y[:80]).tree_
    expected, steps = slowly(grown, X[80:], y[80:], method == "early")
    model = clone(model).set_params(prune=method).fit(X[:80], y[:80], X_val=X[80:], y_val=y[80:])
    assert_same_tree(model.tree_, expected)
    np.testing.assert_allclose(model.pruning_steps_[["node", "score_before", "score_after"]], steps)


@pytest.mark.parametrize("method", ["reduced_error", "early"])
@pytest.mark.parametrize("learner", [ID3Classifier, CARTClassifier])
def test_zhous_watermelons(learner, method, tmp_path):
    table = pd.read_csv(Path(__file__).parents[1] / "data/watermelon.csv", index_col="编号")
    X, y = table[["脐部", "色泽", "根蒂", "敲声", "纹理", "触感"]], table["好瓜"]
    train = table.index.isin([1, 2, 3, 6, 7, 10, 14, 15, 16, 17])
    model = learner(prune=method).fit(X[train], y[train], X_val=X[~train], y_val=y[~train])
    assert model.score(X[~train], y[~train]) >= 5 / 7
    model.save(tmp_path / "model.json")
    pd.testing.assert_frame_equal(sapwood.load(tmp_path / "model.json").pruning_steps_, model.pruning_steps_)


def test_a_validation_set_is_needed():
    with pytest.raises(ValueError, match="give X_val and y_val"):
        ID3Classifier(prune="early").fit([[0], [1]], [0, 1])
