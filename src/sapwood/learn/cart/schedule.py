"""Sharing out the growth of one tree: threads divide the columns of each large node, then take whole subtrees."""

import threading
from functools import cached_property

import numpy as np

from sapwood._threads import checkpoint, parallel_map, parallel_work, spans
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart import workspace as ws
from sapwood.learn.cart.divide import divide
from sapwood.learn.cart.frontier import grow_waiting, pop, push, search_children
from sapwood.learn.cart.opening import open_node
from sapwood.learn.cart.prepare import UNLIMITED, Settings, limit, plan_of
from sapwood.learn.criteria import SUMS, WEIGHT
from sapwood.learn.scan import scan_buffer

SHARED_ENTRIES = 100_000  # a node with fewer is split before a second thread has woken
ENTRIES_PER_CALL = 20_000_000  # about a twentieth of a second, after which Python can hear Ctrl-C
LARGE_SHARE = 1.5  # times one thread's part of the rows: a node this large would keep the others waiting
PIECES = 6  # a thread's part is cut into at least so many subtrees, so that all finish together
LOG_SIZE = 4096
PADDING = 8  # a cache line, so that two threads' small arrays never share one


class Growth:
    """One tree while it grows."""

    def __init__(self, settings: Settings, n_classes: int, table: ws.Table, work: ws.Work, threads: int) -> None:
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
        root, total, slots = worker.family[0], worker.scratch.stats[0], worker.scratch.stats[1]
        root["end"], root["parent_size"] = self.n_rows, UNLIMITED
        root["lower"], root["upper"] = self.settings.bounds
        open_node(self.plan, self.table, self.work, root, total, slots)
        if self.settings.min_impurity_decrease:
            self.plan = plan_of(self.settings, self.plan.n_classes, total[WEIGHT])
        worker.family[1]["start"] = worker.family[1]["end"] = self.n_rows
        if self.work.entries.size < SHARED_ENTRIES:
            self._search(worker, worker.family, (0, self.n_features))
            push(self.plan, worker.log, root)
        else:
            self._share_columns(worker, self.n_rows)

        large = ENTRIES_PER_CALL // self.n_features
        if self.threads > 1:
            share = 0 if self.plan.best_first else int(LARGE_SHARE * self.n_rows / self.threads)
            large = min(large, max(share, SHARED_ENTRIES // self.n_features))
        subtrees = []
        while worker.busy:
            if self.n_rows >= large and _size(worker.log.waiting[0]) >= large:
                self._split_large(worker)
            elif self.plan.best_first or self.threads == 1:
                self._split(worker, large, ENTRIES_PER_CALL)
            else:
                subtrees.append(self._take_waiting(worker))
        parallel_work(self._grow_subtree, subtrees, _size, self.threads)
        return self.made or [worker.take_log()]

    def _worker(self) -> "_Worker":
        if (thread := threading.get_ident()) not in self.workers:
            self.workers[thread] = _Worker(self)
        return self.workers[thread]

    def _take_waiting(self, worker: "_Worker") -> np.void:
        pop(self.plan, worker.log, worker.family)
        return worker.family[2].copy()

    def _grow_subtree(self, node: np.void) -> list[np.void]:
        """Finish a small subtree. Of a larger one make one split, and hand back the children."""
        worker = self._worker()
        push(self.plan, worker.log, node)
        if _size(node) > max(self.n_rows // (PIECES * self.threads), SHARED_ENTRIES // self.n_features):
            self._split(worker, UNLIMITED, 1)
            return [self._take_waiting(worker) for _ in range(worker.log.counters[ws.N_WAITING])]
        while worker.busy:
            self._split(worker, UNLIMITED, ENTRIES_PER_CALL)
        return []

    def _split(self, worker: "_Worker", large: int, budget: int) -> None:
        grow_waiting(*self._state(worker), worker.agreement, self.spill, worker.log, worker.family, large, budget)
        self.made.append(worker.take_log())

    def _split_large(self, worker: "_Worker") -> None:
        """One step of `grow_waiting`, with the columns shared out."""
        size = _size(self._take_waiting(worker))
        divide(*self._state(worker), worker.agreement, self.spill, worker.log, worker.family)
        self._share_columns(worker, size)
        self.made.append(worker.take_log())

    def _state(self, worker: "_Worker") -> tuple[ws.Plan, ws.Table, ws.Work, ws.Scratch, Buckets | None]:
        return self.plan, self.table, self.work, worker.scratch, worker.buckets

    def _search(self, leader: "_Worker", family: np.ndarray, span: tuple[int, int]) -> None:
        own = self._worker()
        search_children(
            *self._state(own), self.spill if own is leader else own.spill, family, leader.scratch.stats, *span
        )

    def _share_columns(self, leader: "_Worker", size: int) -> None:
        """Search each span of columns with a copy of the open nodes, and let the best of each node wait."""
        rounds = 1 + size * self.n_features // (ENTRIES_PER_CALL * self.threads)
        tasks = [(leader.family.copy(), span) for span in spans(self.n_features, rounds * self.threads)]
        parallel_map(lambda task: self._search(leader, *task), tasks, self.threads)
        for branch in range(2):
            best = tasks[0][0][branch]
            if best["open"]:
                for family, _ in tasks[1:]:
                    if family[branch]["gain"] > best["gain"] + best["tolerance"]:
                        best = family[branch]
                push(self.plan, leader.log, best)


def _size(node: np.void) -> int:
    return int(node["end"] - node["start"])


class _Worker:
    """One thread's buffers."""

    def __init__(self, growth: Growth) -> None:
        n_sums, n_buckets, surrogates = (growth.plan.n_classes or 1, growth.n_buckets, growth.settings.surrogates)
        stats = np.empty((ws.LEFT + 1, SUMS + n_sums + PADDING))
        self.n_rows = growth.n_rows
        self.scratch = ws.Scratch(stats, scan_buffer(), np.empty(n_buckets + 2, np.int64))
        self.buckets = Buckets.allocate(n_buckets + 1, n_sums) if n_buckets else None
        self.agreement = np.empty(growth.n_features) if surrogates else None
        self.family = np.zeros(3, ws.NODE)
        most_levels = (1 + ws.MAX_SURROGATES * surrogates) * n_buckets  # that one node can log
        log_size = min(LOG_SIZE, 64 + growth.n_rows)
        levels = np.empty((2 * max(most_levels, log_size), 2), np.int32)
        self.log = ws.Log(np.empty(64, ws.NODE), np.empty(log_size, ws.SPLIT), levels, np.zeros(PADDING, np.int64))
        self.log.counters[ws.SPLITS_LEFT] = limit(growth.settings.max_leaf_nodes) - 1

    @property
    def busy(self) -> bool:
        checkpoint()
        return bool(self.log.counters[ws.N_WAITING] and self.log.counters[ws.SPLITS_LEFT])

    @cached_property
    def spill(self) -> np.ndarray:
        return np.empty(self.n_rows, np.uint64)

    def take_log(self) -> tuple[np.ndarray, np.ndarray]:
        """Empty the log, and make sure that there is room for one more split's children."""
        log = self.log
        made = log.splits[: log.counters[ws.N_SPLITS]].copy(), log.levels[: log.counters[ws.N_LEVELS]].copy()
        log.counters[ws.N_SPLITS] = log.counters[ws.N_LEVELS] = 0
        if log.counters[ws.N_WAITING] + 1 >= len(log.waiting):
            self.log = log._replace(waiting=np.concatenate([log.waiting, log.waiting]))
        return made
