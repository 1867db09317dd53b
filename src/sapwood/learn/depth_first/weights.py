"""Sample weights for the learners whose rules count rows."""

import numpy as np

from sapwood.data.examples import Examples
from sapwood.learn.scan import UNWEIGHTED

HEAVIEST_TABLE = 1e15  # beyond this total, a float no longer counts single rows


def as_counts(weight: np.ndarray | None) -> tuple[np.ndarray, float]:
    """The weights as numbers of rows (empty if all are 1), and what they were multiplied by.

    Weights whose mean is under 1, as boosting's are, would make every node too small to split: they are
    scaled up.
    """
    if weight is None:
        return UNWEIGHTED, 1.0
    heaviest = float(weight.max())
    mean = heaviest * float((weight / heaviest).mean())
    unit = max(min(mean, 1.0), mean / HEAVIEST_TABLE * len(weight))
    counts = weight / unit
    return UNWEIGHTED if (counts == 1).all() else counts, 1 / unit


def total_count(examples: Examples) -> float:
    """The number of rows that the examples stand for."""
    counts = as_counts(examples.weight)[0]
    return float(counts.sum()) if len(counts) else examples.n_rows
