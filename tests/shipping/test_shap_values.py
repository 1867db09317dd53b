"""SHAP values, against their definition and against the shap package."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import sapwood
from sapwood.data.encode import encode
from sapwood.tree.routing import Cells, branch_at
from sapwood.tree.tree import BLEND, STOP
from tests.shipping import shapes
from tests.shipping.cases import case

NAMES = ["cart:0", "cart-surrogates:0", "id3:0", "c45:0", "optimal-regression:0", "one-leaf:0", "any-surrogates:0"]
NAMES += ["any-bands:0", "any-bands-blend:0", "any-blend-regression:1"]


def answer(tree, cells, known, node=0):
    """The game's value: the answer for a row of which only some features are known."""
    branch = branch_at(tree.splits, tree.missing, node, cells, 0)[0] if tree.feature[node] in known else BLEND
    children = tree.children(node)
    if not children or branch == STOP:
        return tree.value[node]
    if branch != BLEND:
        return answer(tree, cells, known, children[branch])
    return sum(tree.share[child] * answer(tree, cells, known, child) for child in children)


def by_definition(tree, row):
    used, cells = set(tree.feature[tree.feature >= 0].tolist()), Cells.of(row[None])
    subsets = [frozenset(subset) for size in range(len(used) + 1) for subset in combinations(used, size)]
    worth = {known: answer(tree, cells, known) for known in subsets}
    values = np.zeros((len(row), tree.value.shape[1]))
    for known in subsets:
        for feature in used - known:
            values[feature] += (worth[known | {feature}] - worth[known]) / len(used) / comb(len(used) - 1, len(known))
    return values


@pytest.mark.parametrize("name", NAMES)
def test_they_are_the_shapley_values(name):
    model, rows = case(name)
    tree = model.tree_
    inner = np.isin(tree.feature, list(dict.fromkeys(tree.feature[tree.feature >= 0]))[:6])
    for node in range(1, tree.n_nodes):
        inner[node] &= inner[tree.parent[node]]
    (model := type(model)()).tree_ = tree = tree.collapsed(inner)
    rows = rows[::60]
    expected = [by_definition(tree, row) for row in encode(rows, tree.schema)]
    np.testing.assert_allclose(model.shap_values(rows).reshape(np.shape(expected)), expected, atol=1e-12)


@pytest.mark.parametrize("name", [*NAMES, "deep"])
def test_they_add_up_to_the_answer(name):
    model, rows = shapes.chain(300, blend=True) if name == "deep" else case(name)
    rows = rows[::10]
    answers = getattr(model, "predict_proba", model.predict)(rows)
    np.testing.assert_allclose(model.shap_values(rows).sum(axis=1) + model.expected_value_, answers, atol=1e-12)
    assert len(model.shap_values(rows[:0])) == 0


@pytest.mark.parametrize("theirs", [DecisionTreeClassifier(class_weight={0: 4}), DecisionTreeRegressor()])
def test_an_imported_tree_has_the_values_that_shap_gives(theirs):
    shap = pytest.importorskip("shap")
    rng = np.random.default_rng(0)
    X = np.where(rng.random((300, 12)) < 0.1, np.nan, rng.normal(size=(300, 12)))
    explainer = shap.TreeExplainer(theirs.fit(X, rng.integers(3, size=300), rng.uniform(1, 3, 300)))
    ours = sapwood.from_sklearn(theirs)
    np.testing.assert_allclose(ours.shap_values(X[:40]), explainer.shap_values(X[:40]), atol=1e-9, strict=True)
    np.testing.assert_allclose(ours.expected_value_, explainer.expected_value, atol=1e-9, strict=True)


def test_a_model_tree_is_refused():
    model, rows = case("model:0")
    with pytest.raises(ValueError, match="constant leaves"):
        model.shap_values(rows)
    assert not hasattr(model, "expected_value_")
