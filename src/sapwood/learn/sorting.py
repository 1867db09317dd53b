"""Sorting every column once.

A column becomes an array of *entries*, ``rank << 32 | position``, in ascending order. Equal values have equal
ranks, and missing values come last. The position is at first the row's number; a grower may renumber.
"""

import numpy as np

from sapwood._jit import inlined, int64, kernel, subroutine, uint64
from sapwood._threads import parallel_map, spans
from sapwood.tree.routing import Cells, cell

HALF = uint64(32)
POSITION = uint64(2**32 - 1)
MISSING = uint64(2**32 - 1)  # the rank of a missing value
SIGN = uint64(2**63)
LAST = uint64(2**64 - 1)

CELLS_PER_TASK = 100_000
TILE = 256  # rows whose cells stay in the nearest cache while each of their columns is read


@inlined
def rank_of(entry: np.uint64) -> np.uint64:
    return entry >> HALF


@inlined
def position_of(entry: np.uint64) -> np.uint64:
    return entry & POSITION


@inlined
def order_key(x: float) -> np.uint64:
    """An integer that sorts as ``x`` does, with NaN last. Its low bits are 0 where the float's are."""
    bits = np.float64(x).view(np.uint64)
    key = SIGN + bits if bits < SIGN else uint64(0) - bits
    return LAST << HALF if np.isnan(x) else key


def sort_columns(X: np.ndarray, threads: int = 1, features: np.ndarray | None = None) -> np.ndarray:
    """The (features, rows) entries of an encoded table, or of the given ``features`` of it.

    NumPy sorts integers far faster than it can argsort. So each key gives up its low bits to the row's number,
    and the few runs that only those bits would have told apart are put right afterwards.
    """
    n_rows, n_features = X.shape
    if features is not None and not len(features):
        return np.empty((0, n_rows), np.uint64)
    cells, row_bits = Cells.of(X), max(n_rows - 1, 1).bit_length()
    features = np.arange(n_features) if features is None else features
    entries = np.empty((len(features), n_rows), np.uint64)
    tasks = n_rows * len(features) // CELLS_PER_TASK
    row_spans = spans(n_rows, min(tasks, max(threads, tasks // 100)))
    lost = np.zeros((len(row_spans), len(features)), np.uint64)
    parallel_map(
        lambda i: _write_keys(cells, features, *row_spans[i], row_bits, entries, lost[i]), range(len(lost)), threads
    )

    def sort(span: tuple[int, int]) -> None:
        own = slice(*span)
        entries[own].sort()
        _keys_to_ranks(cells, features[own], row_bits, entries[own], lost[:, own].any(axis=0))

    parallel_map(sort, spans(len(features), tasks), threads)
    return entries


@kernel
def _write_keys(
    cells: Cells, features: np.ndarray, start: int, stop: int, row_bits: int, entries: np.ndarray, lost: np.ndarray
) -> None:
    low = (uint64(1) << uint64(row_bits)) - uint64(1)
    for first in range(start, stop, TILE):
        for j in range(len(features)):
            feature, column, dropped = features[j], entries[j], uint64(0)
            for row in range(uint64(first), uint64(min(first + TILE, stop))):
                key = order_key(cell(cells, int64(row), feature))
                dropped |= key & low
                column[row] = key & ~low | row
            lost[j] |= dropped


@kernel
def _keys_to_ranks(cells: Cells, features: np.ndarray, row_bits: int, entries: np.ndarray, lost: np.ndarray) -> None:
    low = (uint64(1) << uint64(row_bits)) - uint64(1)
    for j in range(len(features)):
        feature, column, exact = features[j], entries[j], not lost[j]
        known = len(column)
        while known and column[known - 1] >= LAST << HALF:
            known -= 1
            column[known] = MISSING << HALF | column[known] & low
        rank, previous, i = uint64(0), LAST, 0
        while i < known:
            key = column[uint64(i)] & ~low
            if not exact and i + 1 < known and column[uint64(i + 1)] & ~low == key:
                end = i + 2
                while end < known and column[end] & ~low == key:
                    end += 1
                rank, i = _rank_run(cells, feature, column[i:end], low, rank), end
                continue
            rank += uint64(key != previous)
            column[uint64(i)] = rank << HALF | column[uint64(i)] & low
            previous, i = key, i + 1


@subroutine
def _rank_run(cells: Cells, feature: int, run: np.ndarray, low: np.uint64, rank: np.uint64) -> np.uint64:
    """Order entries with one truncated key by the bits that they lost, and rank them after ``rank``."""
    differences = uint64(0)
    for i in range(len(run)):
        row = run[i] & low
        run[i] = (order_key(cell(cells, int64(row), feature)) & low) << HALF | row
        differences |= run[i] ^ run[0]
    if rank_of(differences):
        sort_keys(run)
    previous = LAST
    for i in range(len(run)):
        rank += uint64(rank_of(run[i]) != previous)
        previous = rank_of(run[i])
        run[i] = rank << HALF | position_of(run[i])
    return rank


@subroutine
def sort_keys(keys: np.ndarray) -> None:
    """Shell's sort, for kernels: it needs no buffer and compiles in a moment."""
    step = 1
    while step * 6 < len(keys):
        step = step * 9 // 4 + 2
    while step:
        for i in range(step, len(keys)):
            key, place = keys[i], i
            while place >= step and keys[uint64(place - step)] > key:
                keys[uint64(place)] = keys[uint64(place - step)]
                place -= step
            keys[uint64(place)] = key
        step = (step * 4 - 5) // 9 if step > 1 else 0


@inlined
def end_of_known(column: np.ndarray, start: int, stop: int) -> int:
    """Where the missing values begin in ``column[start:stop]``."""
    while stop > start and rank_of(column[stop - 1]) == MISSING:
        stop -= 1
    return stop


def select_rows(entries: np.ndarray, rows: np.ndarray, threads: int = 1) -> np.ndarray:
    """The entries of some distinct rows, with each row's place in ``rows`` as its position. Nothing is sorted."""
    selected = np.empty((len(entries), len(rows)), np.uint64)
    if len(entries):
        place = np.full(entries.shape[1], POSITION, np.uint32)
        place[rows] = np.arange(len(rows), dtype=np.uint32)
        tasks = [slice(*span) for span in spans(len(entries), entries.size // CELLS_PER_TASK)]
        parallel_map(lambda own: _filter(entries[own], place, selected[own]), tasks, threads)
    return selected


@kernel
def _filter(entries: np.ndarray, place: np.ndarray, selected: np.ndarray) -> None:
    for j in range(len(entries)):
        column, kept = entries[j], selected[j]
        i = n_kept = uint64(0)
        while n_kept < len(kept):
            position = uint64(place[position_of(column[i])])
            kept[n_kept] = column[i] & ~POSITION | position
            n_kept += uint64(position != POSITION)
            i += uint64(1)
