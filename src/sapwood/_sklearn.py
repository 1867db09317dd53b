"""What sapwood takes from scikit-learn under a private name, so that a change there is met in one place."""

from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.utils import _safe_indexing


def rows_of(table: Any, rows: np.ndarray) -> Any:
    """The rows at these positions of a frame, an array, a sparse matrix or a list, as the same kind of object."""
    if isinstance(table, pa.Table | pa.RecordBatch):  # scikit-learn 1.6 does not know them
        return table.take(rows)
    return _safe_indexing(table, rows)
