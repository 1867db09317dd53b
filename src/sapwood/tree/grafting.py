"""Changing a tree's shape at one node. Nodes are numbered anew, and the figures above the node are left as they were.

Risks and alphas describe a whole shape, so the results have none.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sapwood.tree.tables import Split, Splits, joined, runs
from sapwood.tree.tree import AT_LEAF, LEARNER, PER_NODE, Tree


def collapse(tree: Tree, node: int) -> Tree:
    """The tree with this node as a leaf."""
    inner = tree.n_children > 0
    inner[breadth_first(tree.n_children, tree.first_child, node)] = False
    return replace(tree.collapsed(inner), risk=None, alpha=None)


def graft(tree: Tree, node: int, subtree: Tree) -> Tree:
    """The tree with ``subtree`` in place of this node and all below it. Both must have the same schema."""
    n_children = np.append(tree.n_children, subtree.n_children)
    first_child = np.append(tree.first_child, subtree.first_child + tree.n_nodes)
    n_children[node], first_child[node] = n_children[tree.n_nodes], first_child[tree.n_nodes]
    order = breadth_first(n_children, first_child, 0)
    order[order == node] = tree.n_nodes
    per_node: dict[str, Any] = {}
    for name in PER_NODE:
        parts = [_entries(tree, name, subtree), _entries(subtree, name, tree)]
        known = name not in ("risk", "alpha") and not any(part is None for part in parts)
        per_node[name] = np.concatenate(parts)[order] if known else None
    splits = joined([tree.splits, subtree.splits]).select(order, per_node["n_children"] > 0)
    equations = joined([tree.equations, subtree.equations]) if tree.equations and subtree.equations else None
    bounds = tree.bounds if equations else None
    return replace(tree, splits=splits, equations=equations and equations.select(order), bounds=bounds, **per_node)


def split_node(
    tree: Tree, node: int, splits: Sequence[Split], n_children: int, missing: int, chosen_by: int = LEARNER
) -> Tree:
    """The tree with this split (and its surrogates) at the node. The new leaves are copies of it, until recounted."""
    copies = np.full(1 + n_children, node)
    per_node = {name: array[copies] for name in PER_NODE if (array := getattr(tree, name)) is not None}
    per_node["chosen_by"] = np.empty_like(copies)
    for name in per_node.keys() & AT_LEAF.keys():
        per_node[name][:] = AT_LEAF[name]
    per_node["n_children"][0], per_node["missing"][0], per_node["chosen_by"][0] = n_children, missing, chosen_by
    equations = tree.equations and tree.equations.select(copies)
    stump = replace(tree, splits=Splits.pack([splits, *[()] * n_children]), equations=equations, **per_node)
    return graft(tree, node, stump)


def breadth_first(n_children: np.ndarray, first_child: np.ndarray, root: int) -> np.ndarray:
    """The nodes from ``root`` down, level by level. Siblings must be adjacent."""
    levels = [np.array([root])]
    while len(level := levels[-1]):
        levels.append(runs(first_child[level], n_children[level]))
    return np.concatenate(levels)


def _entries(tree: Tree, name: str, other: Tree) -> Any:
    """A per-node field. If only the other tree has it: what its absence means, or None if that is not known."""
    if (own := getattr(tree, name)) is not None or (theirs := getattr(other, name)) is None:
        return own
    if name in AT_LEAF:
        return np.full((tree.n_nodes, *theirs.shape[1:]), AT_LEAF[name])
    return {"mean": tree.value[:, 0], "effective_rows": tree.weight}.get(name)
