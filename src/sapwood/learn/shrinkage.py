"""Drawing each node's value toward its parent's: the fewer its rows, the further.

A *pull* of p counts the parent's value like p further rows.

- Probabilities use hierarchical shrinkage (Agarwal and others 2022): the step from a parent of n rows to its child is
  multiplied by n / (n + p). No probability then reaches 0 or 1, unless the root's does.
- Numbers use credibility (Bühlmann 1967): a node of n rows gives its own mean the weight n / (n + p), and its parent's
  shrunk value the rest. That holds back a small leaf with one wild target, whatever the size of its parent.
"""

from dataclasses import replace

import numpy as np

from sapwood._jit import kernel
from sapwood.tree.tree import Tree

PULLS = (1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)


def pulls_to_try(shrinkage: float | str, classify: bool) -> tuple[float, ...]:
    """Numbers can do without shrinkage, but a probability of 0 has an infinite log loss."""
    if not isinstance(shrinkage, str):
        return (float(shrinkage),)
    return PULLS if classify else (0.0, *PULLS)


def shrunk(tree: Tree, pull: float) -> Tree:
    """The tree that predicts the shrunk values. Its counts and means stay the true ones."""
    if not pull:
        return tree
    mean = tree.observed[:, 0] if tree.counts is None else None
    return replace(tree, value=shrunk_values(tree, pull), mean=mean, shrinkage=pull)


def shrunk_values(tree: Tree, pull: float) -> np.ndarray:
    if not pull:
        return tree.value
    values = tree.value.copy()
    _shrink(tree.parent, tree.sample_size.copy(), tree.value, pull, tree.counts is not None, values)
    return values


@kernel
def _shrink(
    parent: np.ndarray, size: np.ndarray, own: np.ndarray, pull: float, hierarchical: bool, values: np.ndarray
) -> None:
    for node in range(1, len(parent)):
        above = parent[node]
        size[node] = min(size[node], size[above])  # an effective size can rise, which would overshoot
        rows = size[above] if hierarchical else size[node]
        trust = rows / (rows + pull)
        for output in range(own.shape[1]):
            start = own[above, output] if hierarchical else values[above, output]
            values[node, output] = values[above, output] + trust * (own[node, output] - start)
