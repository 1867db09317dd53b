"""Sharing out the growth of one tree: threads divide the columns of each large node, then take whole subtrees."""

import threading
from functools import cached_property

import numpy as np

from sapwood._threads import checkpoint, parallel_map, spans
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart import workspace as ws
from sapwood.learn.cart.divide import divide, partition
from sapwood.learn.cart.frontier import ENTRIES_PER_CALL, grow_waiting, pop, push
from sapwood.learn.cart.prepare import UNLIMITED, Settings, limit, plan_of
from sapwood.learn.cart.search import open_node, search_columns, worth_splitting
from sapwood.learn.criteria import SUMS, WEIGHT
from sapwood.learn.scan import scan_buffer

SHARED_ENTRIES = 100_000  # a node with fewer is split before a second thread has woken
SUBTREES_PER_THREAD = 3  # at least; more would balance the threads better, but need more steps in Python
LOG_SIZE = 4096
PADDING = 8  # a cache line, so that two threads' small arrays never share one


class Growth:
    """One tree while it grows."""

    def __init__(
        self, settings: Settings, n_classes: int, table: ws.Table, work: ws.Work, threads: int
    ) -> None:
        self.settings, self.table, self.work = settings, table, work
        self.plan = plan_of(settings, n_classes)
        self.n_features, self.n_rows = work.entries.shape
        self.threads = threads if work.entries.size >= SHARED_ENTRIES else 1
        self.n_buckets = max(table.n_levels.tolist())
        if settings.monotonic is not None:
            self.n_buckets = self.n_rows
        if len(table.coded.codes):
            self.n_buckets = max(self.n_buckets, int(table.coded.n_values.max()) + 1)
        self.spill = np.empty(self.n_rows, np.uint64)
        self.workers: dict[int, _Worker] = {}
        self.made: list[tuple[np.ndarray, np.ndarray]] = []

    def run(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Grow the tree. Returns the parts of the log, each as its splits and their levels."""
        worker = self._worker()
        root, (total, slots) = worker.family[0], worker.scratch.stats[:2]
        root["end"], root["parent_size"] = self.n_rows, UNLIMITED
        root["lower"], root["upper"] = self.settings.bounds
        searchable = open_node(self.plan, self.table, self.work, root, total, slots)
        if self.settings.min_impurity_decrease:
            self.plan = plan_of(self.settings, self.plan.n_classes, total[WEIGHT])
        self._search(worker, (searchable, False), None)

        large = ENTRIES_PER_CALL // self.n_features
        if self.threads > 1:
            share = 0 if self.plan.best_first else self.n_rows // (SUBTREES_PER_THREAD * self.threads)
            large = min(large, max(share, SHARED_ENTRIES // self.n_features))
        subtrees = []
        while worker.busy:
            if self.n_rows >= large and _size(worker.log.waiting[0]) >= large:
                self._split_large(worker)
            elif self.plan.best_first or self.threads == 1:
                self._split_small(worker, large)
            else:
                pop(self.plan, worker.log, worker.family)
                subtrees.append(worker.family[2].copy())
        parallel_map(self._grow_subtree, sorted(subtrees, key=_size, reverse=True), self.threads)
        return self.made or [worker.take_log()]

    def _worker(self) -> "_Worker":
        if (thread := threading.get_ident()) not in self.workers:
            self.workers[thread] = _Worker(self)
        return self.workers[thread]

    def _grow_subtree(self, node: np.void) -> None:
        worker = self._worker()
        push(self.plan, worker.log, node)
        while worker.busy:
            self._split_small(worker, UNLIMITED)

    def _split_small(self, worker: "_Worker", large: int) -> None:
        grow_waiting(
            self.plan, self.table, self.work, *worker.buffers, self.spill, worker.log, worker.family, large
        )
        self.made.append(worker.take_log())

    def _split_large(self, worker: "_Worker") -> None:
        """One step of `grow_waiting`, with the columns shared out."""
        pop(self.plan, worker.log, worker.family)
        searchable = divide(
            self.plan, self.table, self.work, *worker.buffers, self.spill, worker.log, worker.family
        )
        first, second, _ = worker.family
        self._search(worker, searchable, (int(first["start"]), int(second["start"]), int(second["end"])))
        self.made.append(worker.take_log())

    def _search(
        self, worker: "_Worker", searchable: tuple[bool, bool], bounds: tuple[int, int, int] | None
    ) -> None:
        """Partition the columns at ``bounds``, search the open nodes, and let those with a split wait."""
        branches = [branch for branch in range(2) if searchable[branch]]
        if not branches:
            return

        def search(span: tuple[int, int]) -> np.ndarray:
            own, family = self._worker(), worker.family.copy()
            if bounds is not None:
                partition(
                    self.table.coded, self.work, self.spill if own is worker else own.spill, *bounds, *span
                )
            for branch in branches:
                node, total = family[branch], worker.scratch.stats[branch]
                search_columns(self.plan, self.table, self.work, own.scratch, own.buckets, node, total, *span)
            return family

        size = self.n_rows if bounds is None else bounds[2] - bounds[0]
        tasks = self.threads * (1 + size * self.n_features // (ENTRIES_PER_CALL * self.threads))
        found = parallel_map(search, spans(self.n_features, tasks), self.threads)
        for branch in branches:
            best = found[0][branch]
            for family in found[1:]:
                if family[branch]["gain"] > best["gain"] + best["tolerance"]:
                    best = family[branch]
            if worth_splitting(self.plan, best):
                push(self.plan, worker.log, best)


def _size(node: np.void) -> int:
    return int(node["end"] - node["start"])


class _Worker:
    """One thread's buffers."""

    def __init__(self, growth: Growth) -> None:
        n_sums, n_buckets, surrogates = (
            growth.plan.n_classes or 1,
            growth.n_buckets,
            growth.settings.surrogates,
        )
        stats = np.empty((ws.LEFT + 1, SUMS + n_sums + PADDING))
        self.n_rows = growth.n_rows
        self.scratch = ws.Scratch(stats, scan_buffer(), np.empty(n_buckets + 2, np.int64))
        self.buckets = Buckets.allocate(n_buckets + 1, n_sums) if n_buckets else None
        self.buffers = self.scratch, self.buckets, np.empty(growth.n_features) if surrogates else None
        self.family = np.zeros(3, ws.NODE)
        most_levels = (1 + ws.MAX_SURROGATES * surrogates) * n_buckets  # that one node can log
        levels = np.empty((2 * max(most_levels, LOG_SIZE), 2), np.int32)
        self.log = ws.Log(
            np.empty(64, ws.NODE), np.empty(LOG_SIZE, ws.SPLIT), levels, np.zeros(PADDING, np.int64)
        )
        self.log.count[ws.SPLITS_LEFT] = limit(growth.settings.max_leaf_nodes) - 1

    @property
    def busy(self) -> bool:
        checkpoint()
        return bool(self.log.count[ws.N_WAITING] and self.log.count[ws.SPLITS_LEFT])

    @cached_property
    def spill(self) -> np.ndarray:
        return np.empty(self.n_rows, np.uint64)

    def take_log(self) -> tuple[np.ndarray, np.ndarray]:
        """Empty the log, and make sure that there is room for one more split's children."""
        log = self.log
        made = log.splits[: log.count[ws.N_SPLITS]].copy(), log.levels[: log.count[ws.N_LEVELS]].copy()
        log.count[ws.N_SPLITS] = log.count[ws.N_LEVELS] = 0
        if log.count[ws.N_WAITING] + 1 >= len(log.waiting):
            self.log = log._replace(waiting=np.concatenate([log.waiting, log.waiting]))
        return made
