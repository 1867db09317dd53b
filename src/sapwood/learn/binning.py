"""Summing a node's rows by each feature's level or band, in one pass over the table."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sapwood._jit import int64, kernel, uint64
from sapwood.data.examples import Examples
from sapwood.tree.routing import Cells, cell
from sapwood.tree.tables import starts

BLOCK = 256  # rows that stay in the cache, whatever the memory order


class Binned(NamedTuple):
    """One feature and the target, with a weighted row for each class in each bin, or for each bin's mean."""

    x: np.ndarray  # the level, or the upper end of the band; NaN for missing values
    y: np.ndarray
    weight: np.ndarray


class _Bins(NamedTuple):
    """Each feature has a bin for each level or band, and a last one for missing values."""

    start: np.ndarray  # per feature and one more
    upto: np.ndarray  # per bin: `Binned.x`
    n_levels: np.ndarray
    weight: np.ndarray  # (bins, classes), or (bins, 1)
    total: np.ndarray  # per bin: the weighted sum of a numeric target


def binned_features(
    examples: Examples, rows: np.ndarray, y: np.ndarray, weight: np.ndarray, cuts: Sequence[Sequence[float]]
) -> Iterator[Binned]:
    """Each feature, given its ascending ``cuts``, on some rows with these targets and weights.

    A split at any of those cuts, or by any groups of levels, gives its branches the same totals as on the rows.
    """
    n_levels, n_classes = examples.schema.n_levels, examples.n_classes
    ends = [[*(range(n) if n else (*own, np.inf)), np.nan] for n, own in zip(n_levels, cuts, strict=True)]
    start = starts(list(map(len, ends)))
    bins = _Bins(start, np.concatenate(ends), n_levels, np.zeros((start[-1], n_classes or 1)), np.zeros(start[-1]))
    labels, numbers = (y, np.empty(0)) if n_classes else (np.zeros(len(y)), y * weight)
    _add_rows(Cells.of(examples.X), rows.astype(np.int64), labels.astype(np.int32), weight.copy(), numbers, bins)
    for own in map(slice, start[:-1], start[1:]):
        place, label = np.nonzero(bins.weight[own])
        summed = bins.weight[own][place, label]
        yield Binned(bins.upto[own][place], label if n_classes else bins.total[own][place] / summed, summed)


@kernel
def _add_rows(
    cells: Cells, rows: np.ndarray, labels: np.ndarray, weight: np.ndarray, numbers: np.ndarray, bins: _Bins
) -> None:
    for first in range(0, len(rows), BLOCK):
        for feature in range(len(bins.n_levels)):
            lowest, missing = bins.start[feature], bins.start[feature + 1] - 1
            for i in range(first, min(first + BLOCK, len(rows))):
                x, place = cell(cells, rows[uint64(i)], feature), lowest
                if np.isnan(x):
                    place = missing
                elif bins.n_levels[feature]:
                    place += int64(x)
                else:
                    for band in range(lowest, missing - 1):
                        place += x > bins.upto[uint64(band)]
                bins.weight[uint64(place), uint64(labels[uint64(i)])] += weight[uint64(i)]
                if len(numbers):
                    bins.total[uint64(place)] += numbers[uint64(i)]
