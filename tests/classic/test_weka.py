"""The same trees and answers as Weka's Id3, J48 and M5P."""

import numpy as np
import pytest

import sapwood
from tests import reference


def runs(peer):
    return [
        pytest.param(table, run, id=f"{table}-{name}")
        for table, case in reference.cases(peer).items()
        for name, run in case["runs"].items()
        if "tree" not in run["fragile"]
    ]


def preorder(tree):
    waiting = [0]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(tree.children(node))


def assert_same_tree(tree, listed):
    assert tree.n_nodes == len(listed)
    splits = tree.splits.unpack()
    for node, (depth, weight, *test) in zip(preorder(tree), listed, strict=True):
        assert (tree.depth[node], bool(splits[node])) == (depth, bool(test))
        assert weight is None or tree.weight[node] == pytest.approx(weight, abs=1e-9)
        if not test:
            continue
        (split,), (name, op, value) = splits[node], test
        column = tree.schema.columns[split.feature]
        if op == "each":
            assert (column.name, tree.n_children[node]) == (name, len(column.levels))
        elif column.levels:  # one of M5P's indicators
            second = {column.levels[level] for level, b in zip(split.levels, split.branches, strict=True) if b}
            assert name.startswith(f"{column.name}=")
            named = {column.levels[level] for level in split.levels}  # only those that can come here
            assert second == named & set(name.split("=", 1)[1].split(","))
        else:
            assert (column.name, split.threshold) == (name, pytest.approx(value, rel=1e-12))


@pytest.mark.parametrize(("table", "run"), runs("id3"))
def test_id3(table, run):
    model = sapwood.ID3Classifier(min_gain=1e-6).fit(*reference.table(table))  # Weka stops at no gain
    assert_same_tree(model.tree_, run["tree"])
    X, _ = reference.table(table, "test")
    answered = [row for row, label in enumerate(run["predictions"]) if label is not None]
    assert model.predict(X)[answered].tolist() == [run["predictions"][row] for row in answered]
    expected = [run["probabilities"][row] for row in answered]
    np.testing.assert_allclose(model.predict_proba(X)[answered], expected, atol=1e-9)


@pytest.mark.parametrize(("table", "run"), runs("j48"))
def test_j48(table, run):
    given = run["parameters"]
    model = sapwood.C45Classifier(
        min_samples_leaf=given["min_instances"],
        prune=given["prune"],
        confidence=given.get("confidence", 0.25),
        subtree_raising=given.get("raising", True),
    ).fit(*reference.table(table))
    assert_same_tree(model.tree_, run["tree"])
    X, _ = reference.table(table, "test")
    np.testing.assert_allclose(model.predict_proba(X), run["probabilities"], atol=1e-9)
    assert model.predict(X).tolist() == run["predictions"]


@pytest.mark.parametrize(("table", "run"), runs("m5p"))
def test_m5p(table, run):
    given, (X, y) = run["parameters"], reference.table(table)
    model = sapwood.ModelTreeRegressor(
        extrapolation=None, min_samples_split=given["min_instances"], prune=given["prune"], smoothing=given["smooth"]
    ).fit(X, y)
    assert_same_tree(model.tree_, run["tree"])
    predictions = model.predict(reference.table(table, "test")[0])
    np.testing.assert_allclose(predictions, run["predictions"], rtol=0, atol=1e-6 * y.std())
