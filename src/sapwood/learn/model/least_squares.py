"""Least squares by Givens rotations without square roots (Gentleman 1973).

A *factor* is the triangle of a QR decomposition of some rows, whose last column is the target. Its diagonal
holds the squares of the true diagonal, and the rest of each row is divided by the true diagonal. The last
diagonal entry is therefore the residual sum of squares. Rows are added one at a time, and no product of the
table with itself is ever formed, so nearly collinear columns lose half as many digits as they do in the
normal equations.
"""

import numpy as np

from sapwood._jit import inlined, subroutine, uint64
from sapwood.learn.model.design import Design, term_value
from sapwood.learn.scan import weight_at


@subroutine
def start_factor(factor: np.ndarray, n_columns: int, ridge: float) -> None:
    """The factor of no rows. The ``ridge`` is added to each column's sum of squares, so it is never
    singular."""
    for i in range(n_columns + 1):
        for j in range(i, n_columns + 1):
            factor[i, j] = 0.0
        factor[i, i] = ridge if i < n_columns else 0.0


@inlined
def add_row(factor: np.ndarray, n_columns: int, row: np.ndarray, weight: float) -> None:
    """``row`` is overwritten."""
    last = uint64(n_columns)
    for i in range(last):
        x, line = row[i], factor[i]
        if x == 0:
            continue
        grown = line[i] + weight * x * x
        kept, taken = line[i] / grown, weight * x / grown
        line[i], weight = grown, weight * kept
        for j in range(i + uint64(1), last + uint64(1)):
            row[j], line[j] = row[j] - x * line[j], kept * line[j] + taken * row[j]
    factor[last, last] += weight * row[last] * row[last]


@subroutine
def drop_column(factor: np.ndarray, n_columns: int, column: int, row: np.ndarray) -> None:
    """Make the factor that of a table without this column: all its entries become 0. ``row`` is a buffer."""
    weight = factor[column, column]
    for j in range(column + 1):
        row[j] = factor[j, column] = 0.0
    for j in range(column + 1, n_columns + 1):
        row[j], factor[column, j] = factor[column, j], 0.0
    add_row(factor, n_columns, row, weight)


@subroutine
def solve(factor: np.ndarray, n_columns: int, ridge: float, coefficients: np.ndarray) -> float:
    """Fill in the coefficients, and return the sum of squared errors without the ridge's penalty."""
    error = factor[n_columns, n_columns]
    for i in range(n_columns - 1, -1, -1):
        value = factor[i, n_columns]
        for j in range(i + 1, n_columns):
            value -= factor[i, j] * coefficients[j]
        coefficients[i] = value
        error -= ridge * value * value
    return max(error, 0.0)


@subroutine
def measure_terms(design: Design, rows: np.ndarray, terms: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> int:
    """Move to the front the terms that vary in these rows, note each one's mean and sample deviation, and
    count them. Differences are taken from the first row, so a constant has exactly none."""
    weight = 0.0
    for j in range(len(terms)):
        mean[j] = deviation[j] = 0.0
    for row in rows:
        w = weight_at(design.weight, uint64(row))
        weight += w
        for j in range(len(terms)):
            offset = term_value(design, row, terms[j]) - term_value(design, rows[0], terms[j]) - mean[j]
            mean[j] += offset * (w / weight)
            deviation[j] += offset * offset * (w * (1 - w / weight))
    n_varying = 0
    for j in range(len(terms)):
        if deviation[j] > 0:
            mean[n_varying] = mean[j] + term_value(design, rows[0], terms[j])
            terms[n_varying], deviation[n_varying] = terms[j], np.sqrt(deviation[j] / max(weight - 1, 1.0))
            n_varying += 1
    return n_varying
