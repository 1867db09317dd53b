"""Grafting, collapsing and recounting, against the routing of one row at a time."""

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood.data.encode import encode
from sapwood.data.examples import Examples, examples_for
from sapwood.learn.recount import recounted
from sapwood.tree import predict
from sapwood.tree.checks import check_tree
from sapwood.tree.conditions import Missing, Paths
from sapwood.tree.grafting import collapse, graft, split_node
from sapwood.tree.tables import Split
from sapwood.tree.tree import PERSON
from tests.shipping.cases import case

INVENTED = ["any-plain:0", "any-surrogates:1", "any-blend:0", "any-blend-regression:0", "any-equations:0"]


def encoded_case(name):
    model, rows = case(name)
    return model.tree_, encode(rows[::8], model.tree_.schema)


@pytest.mark.parametrize("name", ["any-plain:0", "any-surrogates:1", "any-equations:0"])
def test_rows_at_a_grafted_node_get_the_subtrees_answers(name):
    tree, X = encoded_case(name)
    before = predict.values(tree, X)
    for node in range(0, tree.n_nodes, 5):
        passes = np.array([node in path for path in np.split(*predict.paths(tree, predict.apply(tree, X))[::-1])[1:-1]])
        subtree = collapse(tree, 1)
        check_tree(grafted := graft(tree, node, subtree))
        expected = np.where(passes[:, None], predict.values(subtree, X), before)
        np.testing.assert_array_equal(predict.values(grafted, X), expected)


@pytest.mark.parametrize("name", INVENTED)
def test_recounted_nodes_hold_the_rows_that_visit_them(name):
    tree, X = encoded_case(name)
    rng, classes = np.random.default_rng(0), tree.schema.classes
    y = rng.normal(size=len(X)) if classes is None else rng.integers(len(classes), size=len(X), dtype=np.int32)
    weight = rng.uniform(0.5, 2, len(X))
    check_tree(fresh := recounted(tree, Examples(tree.schema, X, y, weight)))
    part, lacks = np.zeros((len(X), tree.n_nodes)), np.zeros(tree.n_nodes, bool)
    for row, cells in enumerate(X):
        for visit in predict.trace(fresh, cells):
            part[row, visit.node] = visit.part
            lacks[visit.node] |= tree.n_children[visit.node] > 0 and np.isnan(cells[tree.feature[visit.node]])
    np.testing.assert_allclose(fresh.rows, part.sum(axis=0))
    np.testing.assert_allclose(fresh.weight, weight @ part)
    outputs = y[:, None] if classes is None else np.eye(len(classes))[y]
    np.testing.assert_allclose(fresh.value * fresh.weight[:, None], part.T @ (weight[:, None] * outputs), atol=1e-12)
    np.testing.assert_array_equal(fresh.missing_seen, lacks)


def test_bands_and_a_branch_for_missing_values():
    X, y = pd.DataFrame({"debt": [5, 20, 21, 35, 36, 90, np.nan]}), [1.0, 3, 4, 6, 7, 9, 20]
    tree = sapwood.CARTRegressor(prune=False).fit(X, y).tree_
    examples = examples_for(tree.schema, X, y)
    banded = recounted(split_node(tree, 0, [Split.at(0, [20.0, 35.0])], 4, 3, PERSON), examples)
    assert predict.predict(banded, examples.X).tolist() == [2, 2, 5, 5, 8, 8, 20]
    assert banded.by_learner.tolist() == [False, True, True, True, True]
    asked = [branch.asked for branch in Paths(banded).walk()]
    assert [(c.above, c.upto) for c in asked[:3]] == [(None, 20), (20, 35), (35, None)]
    assert (asked[3].is_empty, asked[3].missing) == (True, Missing.ALL)
    assert collapse(banded, 0).by_learner.tolist() == [True]
