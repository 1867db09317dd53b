"""Capping a few wild targets, such as a typing mistake or a code for "unknown".

Squared error lets one such row outweigh the whole table. Rows that are too few to fill a leaf can teach a tree nothing,
so they count as if they lay on a fence well beyond all the others. So do more rows that share one far-off value, such
as 9999, once a tree has failed to predict it.
"""

import numpy as np

from sapwood.data.examples import Examples

MOST_WILD = 4  # at each end: one fewer than the rows of an automatic leaf
ROWS_PER_WILD = 100  # beyond the first
MARGIN = 0.5  # of the other targets' range: how far beyond them a fence stands
MOST_CODED = 0.05  # of the rows
FAR_OFF = 2.0  # times the other targets' range
LITTLE_GAIN = 0.2  # of the root's held-out loss


def fences_of(examples: Examples, n_draws: int) -> tuple[float, float] | None:
    """The limits for these examples' targets. Classes have none."""
    return None if examples.n_classes else fences(extremes(examples.y, examples.copies), n_draws)


def fences(ends: np.ndarray, n_rows: int) -> tuple[float, float] | None:
    """The limits for a target with these `extremes`, or None if it has no wild value."""
    n_wild = min(1 + n_rows // ROWS_PER_WILD, MOST_WILD, (len(ends) - 1) // 2)
    low, high = float(ends[n_wild]), float(ends[-1 - n_wild])
    margin = MARGIN * (high - low)
    lower, upper = max(low - margin, float(ends[0])), min(high + margin, float(ends[-1]))
    return None if low == high or (lower, upper) == (ends[0], ends[-1]) else (lower, upper)


def fences_against_codes(y: np.ndarray, weight: np.ndarray | None) -> tuple[float, float] | None:
    """The limits for a target whose lowest or highest value is repeated, and far from the rest. Otherwise None."""
    least, most = y.min(), y.max()
    for coded in ((y == least) | (y == most), y == most, y == least):
        if np.average(coded, weights=weight) <= MOST_CODED:
            low, high = y[~coded].min(), y[~coded].max()
            distance = np.maximum(low - y[coded], y[coded] - high)
            if low < high and distance.min() > FAR_OFF * (high - low):
                return float(max(low - MARGIN * (high - low), least)), float(min(high + MARGIN * (high - low), most))
    return None


def extremes(y: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
    """The targets that `fences` needs, from both ends, in ascending order."""
    if copies is not None:
        y = np.repeat(y, np.minimum(copies, MOST_WILD + 1))
    if len(y) > 2 * (MOST_WILD + 1):
        y = np.partition(y, [MOST_WILD, -MOST_WILD - 1])
        y = np.concatenate([y[: MOST_WILD + 1], y[-MOST_WILD - 1 :]])
    return np.sort(y)
