"""What sapwood takes from scikit-learn under a private name, so that a change there is met in one place."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """The rows at these positions of a frame, an array, a sparse matrix or a list, as the same kind of object."""
    return _safe_indexing(table, rows)
