import numpy as np
import pytest

from sapwood import CARTClassifier, CARTRegressor
from tests import reference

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
            model.costs = {(a, p): parameters["loss"][i][j] for i, a in enumerate(classes) for j, p in enumerate(classes)}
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
