"""SciPy's sparse matrices. CART, ID3 and predictions take them as they are, and everything else makes them dense."""

from typing import Any

import numpy as np

MOST_CELLS = 500_000_000  # to make dense: 4 GB


def is_sparse(X: Any) -> bool:
    """SciPy is not imported to find out."""
    return hasattr(type(X), "tocsr")


def by_rows(X: Any) -> Any:
    """A float64 CSR array whose indices ascend, and that stores no cell twice and no 0. ``X`` is left as it is."""
    from scipy.sparse import csr_array

    if X.dtype.kind not in "fiub":
        raise ValueError(f"a sparse X must hold real numbers, not {X.dtype}")
    rows = csr_array(X, dtype=np.float64)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    return rows


def dense(X: Any) -> np.ndarray:
    if not is_sparse(X):
        return X
    if X.shape[0] * X.shape[1] > MOST_CELLS:
        raise ValueError(
            f"this needs the sparse X as a dense table, but {X.shape[0]:,} x {X.shape[1]:,} is over the limit of "
            f"{MOST_CELLS:,} cells. Pass fewer rows or columns. CART, ID3 and predict take sparse matrices of any size"
        )
    return X.toarray()
