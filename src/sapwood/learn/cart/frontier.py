"""The nodes that wait to be split, and the loop that splits them."""

from typing import Any

import numpy as np

from sapwood._jit import inlined, kernel
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart.divide import divide, partition
from sapwood.learn.cart.search import search_columns, worth_splitting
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

ENTRIES_PER_CALL = 20_000_000  # about a twentieth of a second, after which Python can hear Ctrl-C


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
    heap, place = log.waiting, log.count[N_WAITING]
    log.count[N_WAITING] += 1
    while place and _before(plan, node, heap[(place - 1) // 2]):
        heap[place], place = heap[(place - 1) // 2], (place - 1) // 2
    heap[place] = node


@kernel
def pop(plan: Plan, log: Log, family: np.ndarray) -> None:
    """Move the first waiting node to ``family[2]``."""
    heap, place = log.waiting, 0
    last = log.count[N_WAITING] - 1
    log.count[N_WAITING] = last
    family[2] = heap[0]
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += _before(plan, heap[child + 1], heap[child])
        if child == last or _before(plan, heap[last], heap[child]):
            break
        heap[place], place = heap[child], child
    heap[place] = heap[last]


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
) -> None:
    """Split waiting nodes until none is left, the next is ``large``, the log is full or the time is up."""
    n_features, effort = len(work.entries), 0
    while log.count[N_WAITING] and log.count[SPLITS_LEFT] and effort < ENTRIES_PER_CALL:
        full = (
            log.count[N_WAITING] == len(log.waiting)
            or log.count[N_SPLITS] + MAX_SURROGATES >= len(log.splits)
            or log.count[N_LEVELS] > len(log.levels) // 2
        )
        if full or log.waiting[0].end - log.waiting[0].start >= large:
            return
        pop(plan, log, family)
        node = family[2]
        searchable = divide(plan, table, work, scratch, buckets, agreement, spill, log, family)
        if searchable[0] or searchable[1]:
            partition(
                table.coded, work, spill, node.start, family[1].start, node.end, np.int64(0), n_features
            )
        for branch in range(2):
            if searchable[branch]:
                child, total = family[branch], scratch.stats[branch]
                search_columns(plan, table, work, scratch, buckets, child, total, np.int64(0), n_features)
                if worth_splitting(plan, child):
                    push(plan, log, child)
        effort += (node.end - node.start) * n_features
