"""The nodes that wait to be split, and the loop that splits them."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, int64, kernel
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart.divide import divide, partition
from sapwood.learn.cart.search import search_columns
from sapwood.learn.cart.workspace import (
    MAX_SURROGATES,
    N_LEVELS,
    N_SPLITS,
    N_WAITING,
    SPLITS_LEFT,
    Log,
    Plan,
    Scratch,
    Table,
    Work,
)

CACHED_ENTRIES = 30_000  # with the rows' own data, these fit a second-level cache


@inlined
def _before(plan: Plan, node: Any, other: Any) -> bool:
    """Under a cap on leaves the best gain goes first, otherwise the deepest node, whose data is in the cache."""
    if not plan.best_first:
        return node.depth > other.depth
    if abs(node.gain - other.gain) <= node.tolerance + other.tolerance:
        return node.start < other.start
    return node.gain > other.gain


@kernel
def push(plan: Plan, log: Log, node: Any) -> None:
    """Let a node wait, if it has a split. One that gains nothing will do, as its children's may: XOR begins so."""
    if node.feature < 0 or node.gain + node.tolerance < plan.min_gain:
        return
    heap, place = log.waiting, log.counters[N_WAITING]
    log.counters[N_WAITING] += 1
    while place and _before(plan, node, heap[(place - 1) // 2]):
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = node


@kernel
def pop(plan: Plan, log: Log, family: np.ndarray) -> None:
    """Move the first waiting node to ``family[2]``."""
    heap, place = log.waiting, 0
    last = log.counters[N_WAITING] - 1
    log.counters[N_WAITING] = last
    family[2] = heap[0]
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += _before(plan, heap[child + 1], heap[child])
        if child == last or _before(plan, heap[last], heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = heap[last]


@kernel
def search_children(
    plan: Plan,
    table: Table,
    work: Work,
    scratch: Scratch,
    buckets: Buckets | None,
    spill: np.ndarray,
    family: np.ndarray,
    totals: np.ndarray,
    first: int,
    stop: int,
) -> None:
    """After `divide`, partition the features ``first:stop`` and search them, each while it is in the cache.

    The root is searched as a first child with an empty sibling.
    """
    start, middle, end = family[0].start, family[1].start, family[1].end
    step = max(CACHED_ENTRIES // (end - start), 1)
    for feature in range(first, stop if family[0].open or family[1].open else first, step):
        beyond = min(feature + step, stop)
        if middle < end:
            partition(table.coded, work, spill, start, middle, end, feature, beyond)
        for branch in range(2):
            if family[branch].open:
                search_columns(plan, table, work, scratch, buckets, family[branch], totals[branch], feature, beyond)


@kernel
def grow_waiting(
    plan: Plan,
    table: Table,
    work: Work,
    scratch: Scratch,
    buckets: Buckets | None,
    agreement: np.ndarray | None,
    spill: np.ndarray,
    log: Log,
    family: np.ndarray,
    large: int,
    budget: int,
) -> None:
    """Split waiting nodes until none is left, the next is ``large``, the log is full, or ``budget`` entries have
    been moved."""
    n_features = len(work.entries)
    while log.counters[N_WAITING] and log.counters[SPLITS_LEFT] and budget > 0:
        size = log.waiting[0].end - log.waiting[0].start
        full = (
            log.counters[N_WAITING] == len(log.waiting)
            or log.counters[N_SPLITS] + MAX_SURROGATES >= len(log.splits)
            or log.counters[N_LEVELS] > len(log.levels) // 2
        )
        if full or size >= large:
            return
        pop(plan, log, family)
        divide(plan, table, work, scratch, buckets, agreement, spill, log, family)
        search_children(plan, table, work, scratch, buckets, spill, family, scratch.stats, int64(0), n_features)
        for branch in range(2):
            push(plan, log, family[branch])
        budget -= size * n_features
