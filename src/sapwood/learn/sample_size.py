"""What a node's figures rest on, where that is not simply the rows that the tree was grown on."""

from dataclasses import replace

import numpy as np

from sapwood.data.sampling import Sampling
from sapwood.learn.folds import Part
from sapwood.learn.tally import tally
from sapwood.tree.predict import apply
from sapwood.tree.tree import Tree


def with_effective_rows(tree: Tree, sampling: Sampling, part: Part | None = None) -> Tree:
    """The tree, grown on this part of the examples, with Kish's effective size at each node: (Σw)² / Σw²."""
    if (weight := sampling.relative_weight) is None:
        return tree
    if weight.min() == 1:
        return replace(tree, effective_rows=tree.rows)
    rows = slice(None) if part is None else part.rows
    total, squares = node_totals(tree, sampling.examples.X[rows], weight[rows], np.square(weight[rows]))
    return replace(tree, effective_rows=np.divide(total**2, squares, out=tree.rows.copy(), where=squares > 0))


def with_true_figures(tree: Tree, sampling: Sampling, y: np.ndarray) -> Tree:
    """A tree that was grown without copies, or on capped targets, with the user's own rows and their means of ``y``."""
    examples = sampling.examples
    if sampling.merged is not None:
        tree = replace(tree, rows=node_totals(tree, examples.X, sampling.merged.astype(np.float64))[0])
    if y is examples.y:
        return tree
    counted = tally(tree.n_children, apply(tree, examples.X), y, examples.weight, 0, "squared_error")
    return replace(tree, mean=counted.sums[:, 0], capped=(float(examples.y.min()), float(examples.y.max())))


def node_totals(tree: Tree, X: np.ndarray, *amounts: np.ndarray) -> list[np.ndarray]:
    """Each of these positive amounts, summed over the rows at each node."""
    reached, one_class = apply(replace(tree), X), np.zeros(X.shape[0], np.int32)
    return [tally(tree.n_children, reached, one_class, amount, 1, "gini").weight for amount in amounts]
