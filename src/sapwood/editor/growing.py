"""The subtree that an estimator would learn below one node."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from sapwood.data.examples import Examples
from sapwood.learn.candidates import Learner
from sapwood.learn.criteria import CRITERIA
from sapwood.tree.reach import Arrivals
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.estimators.base import TreeEstimator


def for_subtree(
    estimator: "TreeEstimator", learner: Learner, tree: Tree, node: int, n_levels: int | None
) -> "TreeEstimator | None":
    """An unfitted estimator whose limits, on the rows of this leaf, mean what the first one's do on the whole table.

    With ``n_levels`` it grows so many levels and does not prune. None if the limits leave no room for a split.
    """
    parameters, depth = estimator.get_params(), int(tree.depth[node])
    changed: dict[str, Any] = {}
    if node or n_levels:
        changed = {
            name: getattr(learner, name) for name in ("min_samples_leaf", "min_samples_split") if name in dir(learner)
        }
        changed["min_samples_leaf"] = int(changed.get("min_samples_leaf", 1))
        changed["min_samples_split"] = max(int(changed.get("min_samples_split", 2)), 2)
        if tree.criterion in CRITERIA and parameters.get("criterion") == "auto":
            changed["criterion"] = tree.criterion
    if n_levels:
        changed |= {"max_depth": n_levels, "prune": False, "ccp_alpha": None}
    elif parameters["max_depth"] is not None:
        changed["max_depth"] = parameters["max_depth"] - depth
    if parameters.get("max_leaf_nodes") is not None:
        changed["max_leaf_nodes"] = parameters["max_leaf_nodes"] - tree.n_leaves + 1
    if parameters.get("first_splits") is not None:
        changed["first_splits"] = list(parameters["first_splits"])[depth:]
    share = float(tree.split_weight()[node] / (tree.split_weight()[0] or 1)) or 1.0
    for name in ("min_impurity_decrease", "min_weight_fraction_leaf", "ccp_alpha"):
        if name not in changed and parameters.get(name):
            changed[name] = parameters[name] / share
    if changed.get("max_depth", 1) < 1 or changed.get("max_leaf_nodes", 2) < 2:
        return None
    if changed.get("min_weight_fraction_leaf", 0) > 0.5:
        return None
    if meaning := getattr(estimator, "weights_are_", None):
        changed["weights_are"] = meaning
    return clone(estimator).set_params(**{name: changed[name] for name in changed.keys() & parameters.keys()})


def rows_at(examples: Examples, here: Arrivals) -> Examples:
    """The rows at a node as a table of their own, weighted by the part of each that came there."""
    if len(here.rows) < examples.n_rows:
        examples = examples.take(here.rows)
    if (here.part < 1).any():
        examples = replace(examples, weight=here.part * (1 if examples.weight is None else examples.weight))
    return examples


def learn_subtree(
    estimator: Any, examples: Examples, groups: np.ndarray | None, held_out: Examples | None, at_root: bool
) -> Tree:
    """Fit an estimator to the rows at a node, and prune it on the ``held_out`` rows there if they are given."""
    if held_out is not None and not held_out.n_rows:
        raise ValueError("pruning node by node needs held-out rows, and none reaches this node: give max_depth")
    examples = replace(examples, copies=None, kept=None, n_dropped=0)
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    while True:
        try:
            if held_out is None:
                return estimator._fit_examples(examples, groups).tree_
            return estimator._fit_with_validation(examples, held_out).tree_
        except ValueError:  # below the root, a forced split that is impossible is skipped, as in a fit
            if at_root or not getattr(estimator, "first_splits", None):
                raise
            estimator.first_splits = estimator.first_splits[1:]
