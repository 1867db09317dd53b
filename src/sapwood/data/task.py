"""Whether a target of numbers holds classes or amounts, for when the user has not said."""

import numpy as np
import pandas as pd

MOST_NUMBERED_CLASSES = 10


def numbers_are_classes(target: np.ndarray) -> bool:
    """Classes are a few whole numbers that recur. Two are enough, however short the table."""
    values = pd.unique(target)
    return len(values) <= min(MOST_NUMBERED_CLASSES, max(len(target) / 2, 2)) and not (values % 1).any()
