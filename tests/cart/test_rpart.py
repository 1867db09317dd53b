import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.encode import encode
from tests import reference
from tests.cart import oracle

RUNS = [
    (name, run)
    for name, case in reference.cases("rpart").items()
    for run in ("default", "unpruned", "information", "loss")
    if run in case["runs"] and "tree" not in case["runs"][run]["fragile"]
]


def fit_like_rpart(name, parameters):
    X, y = reference.table(name)
    classes = reference.TABLES[name]["classes"]
    settings = {
        "min_samples_split": parameters["minsplit"],
        "min_samples_leaf": parameters["minbucket"],
        "missing": "surrogate",
        "prune_risk": "error",
        "categorical_features": reference.TABLES[name]["categorical"],
    }
    if classes is None:
        model = CARTRegressor(**settings)
    else:
        model = CARTClassifier("gini" if parameters["split"] == "gini" else "entropy", **settings)
        if "loss" in parameters:
            model.costs = {
                (a, p): parameters["loss"][i][j] for i, a in enumerate(classes) for j, p in enumerate(classes)
            }
    root_risk = model.cost_complexity_pruning_path(X, y).impurities[-1]
    return model.set_params(ccp_alpha=parameters["cp"] * root_risk).fit(X, y)


def nested(preorder):
    """rpart's listing as (rows, column, op, value, children)."""
    root = []
    stack = [root]
    for depth, rows, *split in preorder:
        del stack[depth + 1 :]
        stack.append([])
        stack[depth].append((rows, *(split or [None] * 3), stack[-1]))
    return root[0]


def differences(tree, node, theirs):
    rows, column, op, value, children = theirs
    if tree.rows[node] != rows:
        return [("rows", node, tree.rows[node], rows)]
    if column is None or tree.n_children[node] == 0:
        return [] if column is None and tree.n_children[node] == 0 else [("pruning", node, column)]
    split = tree.splits.unpack()[node][0]
    ours = tree.schema.columns[split.feature]
    if ours.name != column:
        return [("column", node, ours.name, column)]
    if op == "in":
        first = {ours.levels[level] for level, branch in zip(split.levels, split.branches, strict=True) if branch == 0}
        same = set(value) in (first, {ours.levels[level] for level in split.levels} - first)
        swapped = set(value) != first
    else:
        same, swapped = split.threshold == pytest.approx(value), op == ">="
    if not same:
        return [("split", node, column, value)]
    pairs = zip(tree.children(node), children[::-1] if swapped else children, strict=True)
    return [found for child, other in pairs for found in differences(tree, child, other)]


def is_prefix_split(model, name, node):
    """Does the node part its levels where they change sides in order of their class share?"""
    X, y = reference.table(name)
    tree = model.tree_
    inside = oracle.members(tree, encode(X, tree.schema))
    rows = pd.DataFrame({"share": y == model.classes_[0], "first": inside[tree.first_child[node]]})[inside[node]]
    levels = rows.groupby(X.iloc[:, tree.feature[node]]).mean().sort_values("share")
    return np.count_nonzero(np.diff(levels["first"])) == 1


@pytest.mark.parametrize(("name", "run"), RUNS)
def test_trees_are_rparts_but_for_its_quirks(name, run):
    theirs = reference.cases("rpart")[name]["runs"][run]
    model = fit_like_rpart(name, theirs["parameters"])
    tree, found = model.tree_, differences(model.tree_, 0, nested(theirs["tree"]))
    # rpart tries only prefixes of the ordered levels, even when its leaf size rules out the best of them.
    assert bool(found) == (name in ("credit-g", "credit-g-nominal") and run == "unpruned")
    inside = oracle.members(tree, encode(reference.table(name)[0], tree.schema))
    for kind, node, *_ in found:  # the split itself, or the one below that makes it worth keeping
        causes = np.flatnonzero((inside <= inside[node]).all(axis=1)) if kind == "pruning" else [node]
        on_levels = [n for n in causes if tree.n_children[n] and tree.schema.n_levels[tree.feature[n]]]
        assert not all(is_prefix_split(model, name, n) for n in on_levels)

    X = reference.table(name, "test")[0]
    encoded = encode(X, tree.schema)
    passes = oracle.members(tree, encoded)
    on_threshold = (passes & (tree.threshold[:, None] == encoded[:, tree.feature].T)).any(axis=0)  # rpart: x < t
    alike = ~on_threshold & ~passes[[node for _, node, *_ in found]].any(axis=0)
    assert alike.mean() > 0.5
    if theirs["probabilities"] is None:
        np.testing.assert_allclose(model.predict(X)[alike], np.array(theirs["predictions"])[alike])
    else:
        np.testing.assert_allclose(model.predict_proba(X)[alike], np.array(theirs["probabilities"])[alike])
        assert (model.predict(X) == theirs["predictions"])[alike].all()
