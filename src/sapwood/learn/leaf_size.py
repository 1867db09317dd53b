"""The automatic leaf size: five rows, unless held-out rows show that a table is free of noise.

Finding that out takes a second cross-validation with leaves of any size, so it is tried only where there are signs.
"""

import numpy as np

from sapwood.data.sampling import Sampling
from sapwood.learn.selection import Pruned

AUTOMATIC_LEAF = 5  # rows
SHORT_TABLE = 300  # rows
MOSTLY_PURE = 0.8  # the share of rows in pure leaves
LITTLE_LOSS, NEXT_TO_NO_LOSS = 0.25, 0.05  # of the root's held-out loss
CLEAR_GAIN = 0.5  # of the held-out loss with automatic leaves


def has_tiny_segments(sampling: Sampling) -> bool:
    """Whether the table is a truth table, or a short one in which each target recurs only a few times."""
    y = sampling.examples.y
    return sampling.truth_table or (len(y) <= SHORT_TABLE and 2 <= len(y) / len(np.unique(y)) < 2 * AUTOMATIC_LEAF)


def may_be_noiseless(found: Pruned, tiny_segments: bool) -> bool:
    """Whether smaller leaves are worth trying, given the result with automatic ones."""
    tree = found.grown
    pure_share = tree.rows[(tree.n_children == 0) & (tree.impurity == 0)].sum() / tree.rows[0]
    nearly = pure_share >= MOSTLY_PURE and found.loss <= LITTLE_LOSS * found.table.loss[-1]
    return bool(pure_share < 1 and (tiny_segments or nearly))


def is_noiseless(free: Pruned, automatic: Pruned) -> bool:
    """Whether held-out rows bear out leaves of any size."""
    small, large = (pruned.loss / (pruned.table.loss[-1] or 1) for pruned in (free, automatic))
    return small < large and small <= max(CLEAR_GAIN * large, NEXT_TO_NO_LOSS)
