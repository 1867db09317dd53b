"""Where a tree's predictions go wrong, in figures that give no single row away."""

from typing import NamedTuple

import numpy as np

from sapwood.evaluation.metrics import Predictions

RESIDUAL_BINS = 21


class Histogram(NamedTuple):
    counts: np.ndarray  # of actual less predicted; the outer bins take all beyond them
    reach: float  # it runs from -reach to reach


def confusion_matrix(predictions: Predictions, classes: np.ndarray) -> np.ndarray:
    """(actual, predicted) weights over these positions among the classes, and last over all other classes."""
    size = len(classes) + 1
    place = np.full(predictions.values.shape[1] + 1, size - 1)  # the last is for -1, a class that the tree lacks
    place[classes] = np.arange(len(classes))
    cells = place[predictions.y] * size + place[predictions.decisions]
    return np.bincount(cells, predictions.weight, size**2).reshape(size, size)


def residual_histogram(predictions: Predictions) -> Histogram:
    errors = predictions.residuals
    reach = 5 * float(np.median(np.abs(errors))) or 3 * predictions.rmse()
    reach = float(f"{reach:.2g}") if 0 < reach < np.inf else 1.0
    counts = np.histogram(np.clip(errors, -reach, reach), RESIDUAL_BINS, (-reach, reach), weights=predictions.weight)[0]
    return Histogram(counts, reach)
