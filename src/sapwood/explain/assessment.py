"""How a tree does on labelled rows, in figures that give no single row away."""

from typing import NamedTuple

import numpy as np

from sapwood.data.examples import Examples
from sapwood.explain.rules import counted_figures
from sapwood.tree import predict
from sapwood.tree.target import decide
from sapwood.tree.tree import Tree

RESIDUAL_BINS = 21
SAME_MEAN = 1e-9  # of the largest target: the rounding of adding rows up in another order


class Confusion(NamedTuple):
    counts: np.ndarray  # (actual, predicted) weights over `classes`, and last over all other classes
    classes: np.ndarray  # positions in the schema's
    accuracy: float
    cost: float | None  # for each unit of weight, if the tree has costs
    baseline: float  # the cost, or else the accuracy, of giving every row the root's answer


class Residuals(NamedTuple):
    counts: np.ndarray  # a histogram of actual less predicted; the outer bins take all beyond them
    reach: float  # it runs from -reach to reach
    rmse: float
    mae: float
    r2: float


def confusion(tree: Tree, examples: Examples, most_classes: int) -> Confusion:
    assert tree.counts is not None
    weight = np.ones(examples.n_rows) if examples.weight is None else examples.weight
    actual, predicted = examples.y, decide(predict.values(tree, examples.X), tree.costs)
    classes = np.sort(np.argsort(-tree.counts[0], kind="stable")[:most_classes])
    place = np.full(examples.n_classes + 1, len(classes))  # the last is for -1, a class that the tree lacks
    place[classes] = np.arange(len(classes))
    counts = np.zeros((len(classes) + 1,) * 2)
    np.add.at(counts, (place[actual], place[predicted]), weight)
    answers, costs = (predicted, tree.decision[0]), tree.costs
    accuracy, baseline = (float(np.average(actual == k, weights=weight)) for k in answers)
    if costs is None:
        return Confusion(counts, classes, accuracy, None, baseline)
    cost, baseline = (float(np.average(np.where(actual < 0, 1, costs[actual, k]), weights=weight)) for k in answers)
    return Confusion(counts, classes, accuracy, cost, baseline)


def residuals(tree: Tree, examples: Examples) -> Residuals:
    y, weight = examples.y, examples.weight
    errors = y - predict.predict(tree, examples.X)
    squared = np.average(errors**2, weights=weight)
    variance = np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
    reach = 5 * float(np.median(np.abs(errors))) or 3 * float(np.sqrt(squared))
    reach = float(f"{reach:.2g}") if 0 < reach < np.inf else 1.0
    counts = np.histogram(np.clip(errors, -reach, reach), RESIDUAL_BINS, (-reach, reach), weights=weight)[0]
    mae = np.average(np.abs(errors), weights=weight)
    return Residuals(counts, reach, float(np.sqrt(squared)), float(mae), 1 - squared / variance if variance else np.nan)


def is_training_table(tree: Tree, examples: Examples) -> bool:
    """Whether these rows give the very counts of the training rows, of which a tree keeps no other trace."""
    if not np.isclose(examples.n_rows, tree.rows[0]):
        return False
    if not (tree.blends and tree.missing_seen.any()):  # `apply` does not share rows out as training did
        leaves = tree.n_children == 0
        if not np.array_equal(counted_figures(tree, examples.X, None, None)["rows"][leaves], tree.rows[leaves]):
            return False
    if not np.allclose(tree.weight, tree.rows):  # the target was counted with weights that may not be given
        return True
    if tree.counts is None:
        average = np.median(examples.y) if tree.criterion == "absolute_error" else examples.y.mean()
        return bool(abs(average - tree.value[0, 0]) <= SAME_MEAN * np.abs(examples.y).max())
    return np.allclose(np.bincount(examples.y + 1, minlength=examples.n_classes + 1)[1:], tree.counts[0])
