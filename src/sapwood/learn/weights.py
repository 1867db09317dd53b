"""Sample weights in the forms that the learners' kernels read. An empty array stands for weights that are all 1."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.scan import UNWEIGHTED
from sapwood.tree.tree import split_weights

HEAVIEST_TABLE = 1e15  # beyond this total, a float no longer counts single rows


def relative_weights(examples: Examples, with_costs: bool) -> np.ndarray:
    """Each row's weight times its class's. Equal weights are no weights; others are scaled exactly, to about 1."""
    weight, costs = examples.weight, examples.costs if with_costs else None
    if examples.class_weight is not None or costs is not None:
        weight = split_weights(examples.n_classes, examples.class_weight, costs)[examples.y] * (
            1 if weight is None else weight
        )
    if weight is None or weight.min() == (heaviest := weight.max()):
        return UNWEIGHTED
    return np.ldexp(weight, -np.frexp(heaviest)[1])


def as_counts(examples: Examples) -> tuple[np.ndarray, float]:
    """The weights as numbers of rows, as C4.5 and M5 read them, and what they were multiplied by.

    Weights whose mean is under 1, as boosting's are, would make every node too small to split: they are scaled up.
    """
    weight = examples.weight
    if weight is None:
        return UNWEIGHTED, 1.0
    heaviest, n_rows = float(weight.max()), examples.n_copies
    mean = heaviest * float((weight / heaviest).sum() / n_rows)
    unit = max(min(mean, 1.0), mean / HEAVIEST_TABLE * n_rows)
    counts = weight / unit
    return UNWEIGHTED if (counts == 1).all() else counts, 1 / unit


def total_count(examples: Examples) -> float:
    """The number of rows that the examples stand for, to C4.5 and M5."""
    counts = as_counts(examples)[0]
    return float(counts.sum()) if len(counts) else examples.n_rows
