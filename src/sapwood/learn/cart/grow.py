"""Growing a CART tree: threads share the columns of each large node, and then take whole subtrees."""

import threading
from dataclasses import dataclass

import numpy as np

from sapwood._threads import checkpoint, parallel_map, spans
from sapwood.data.examples import Examples
from sapwood.learn.buckets import Buckets
from sapwood.learn.cart import workspace as ws
from sapwood.learn.cart.divide import divide, partition
from sapwood.learn.cart.frontier import ENTRIES_PER_CALL, grow_waiting, pop, push
from sapwood.learn.cart.monotonic import clip_to_constraints
from sapwood.learn.cart.search import open_node, search_columns, worth_splitting
from sapwood.learn.cart.shape import shape_of
from sapwood.learn.criteria import CRITERIA, SUMS
from sapwood.learn.scan import UNWEIGHTED, Instances, scan_buffer
from sapwood.learn.sorting import select_rows, sort_columns
from sapwood.learn.tally import Shape, assemble, tally
from sapwood.tree.routing import Cells
from sapwood.tree.tree import Tree, split_weights

UNLIMITED = 2**31
SHARED_ENTRIES = 100_000  # a node with fewer is split before a second thread has woken
SUBTREES_PER_THREAD = 3  # at least; more would balance the threads better, but need more steps in Python
LOG_SIZE = 4096


@dataclass(frozen=True, eq=False)
class Settings:
    """How a CART tree grows. The names mean what the estimators' parameters do; sizes are in rows."""

    criterion: str = "gini"
    max_depth: int | None = None
    max_leaf_nodes: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_impurity_decrease: float = 0.0
    surrogates: bool = False
    monotonic: np.ndarray | None = None  # int64, per feature: -1, 0 or 1
    handicap_levels: bool = False  # take `chance_gain` from the gain of each split on a category


def grow_cart(
    examples: Examples,
    settings: Settings,
    threads: int = 1,
    rows: np.ndarray | None = None,
    entries: np.ndarray | None = None,
) -> Tree:
    """Grow a tree on the examples, or on some distinct ``rows`` of them.

    ``entries``, if given, is `sort_columns` of the whole table. It is left as it is.
    """
    shape, reached = _Growth(examples, settings, threads, rows, entries).run()
    y, weight = examples.y, examples.weight
    if rows is not None:
        y, weight, reached = y[rows], None if weight is None else weight[rows], reached[rows]
    counted = tally(shape.n_children, reached, y, weight, examples.n_classes, settings.criterion)
    tree = assemble(examples, shape, counted, settings.criterion)
    return tree if settings.monotonic is None else clip_to_constraints(tree, settings.monotonic)


def cart_weights(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """`Table.weight` and `Table.cost`. Equal weights are no weights; others are scaled exactly, to about 1."""
    weight = examples.weight
    if examples.class_weight is not None:
        weight = examples.class_weight[examples.y] * (1 if weight is None else weight)
    cost = None if examples.costs is None else split_weights(examples.n_classes, None, examples.costs)
    return _near_one(weight), _near_one(cost)


def _near_one(weight: np.ndarray | None) -> np.ndarray:
    if weight is None or weight.min() == (heaviest := weight.max()):
        return UNWEIGHTED
    return np.ldexp(weight, -np.frexp(heaviest)[1])


class _Growth:
    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        threads: int,
        rows: np.ndarray | None,
        entries: np.ndarray | None,
    ) -> None:
        if entries is None:
            entries = sort_columns(examples.X, threads)
        elif rows is None:
            entries = entries.copy()
        if rows is not None:
            entries = select_rows(entries, rows, threads)
        self.n_features, self.n_rows = n_features, n_rows = entries.shape
        self.n_examples, self.settings = examples.n_rows, settings
        self.threads = threads if entries.size >= SHARED_ENTRIES else 1
        n_classes, (weight, cost) = examples.n_classes, cart_weights(examples)
        weighted = len(weight) + len(cost) > 0
        self.table = ws.Table(
            Cells.of(examples.X),
            examples.y if n_classes else np.empty(0, np.int32),
            np.empty(0) if n_classes else examples.y,
            weight,
            cost,
            examples.schema.n_levels,
            np.zeros(n_features, np.int64) if settings.monotonic is None else settings.monotonic,
        )
        instances = Instances(
            np.empty(n_rows if n_classes else 0, np.uint16),
            np.empty(0 if n_classes else n_rows),
            np.empty(n_rows * weighted),
        )
        at_position = np.arange(n_rows, dtype=np.uint32) if rows is None else rows.astype(np.uint32)
        self.work = ws.Work(entries, at_position, np.empty(n_rows, np.uint32), instances)
        self.plan = ws.Plan(
            CRITERIA[settings.criterion],
            n_classes,
            int(min(UNLIMITED if settings.max_depth is None else settings.max_depth, UNLIMITED)),
            int(min(max(settings.min_samples_split, 2 * settings.min_samples_leaf), UNLIMITED)),
            int(min(settings.min_samples_leaf, UNLIMITED)),
            0.0,
            settings.max_leaf_nodes is not None,
            not settings.surrogates,
            bool(settings.handicap_levels),
        )
        self.n_buckets = n_rows if settings.monotonic is not None else int(self.table.n_levels.max())
        self.spill = np.empty(n_rows, np.uint64)
        self.workers: dict[int, _Worker] = {}

    def run(self) -> tuple[Shape, np.ndarray]:
        worker = self._worker()
        root, total = worker.family[0], worker.scratch.stats[0]
        root["start"], root["end"], root["depth"], root["lower"], root["upper"] = (
            0,
            self.n_rows,
            0,
            -np.inf,
            np.inf,
        )
        searchable = open_node(self.plan, self.table, self.work, root, total, worker.scratch.stats[ws.LEFT])
        self.plan = self.plan._replace(min_gain=float(self.settings.min_impurity_decrease * total[1]))
        self._search(worker, (searchable, False), None)
        self._grow(worker)
        rows, workers = self.work.rows, self.workers.values()
        del self.work, self.spill
        splits, levels = (
            np.concatenate(parts) for parts in zip(*(p for w in workers for p in w.made), strict=True)
        )
        self.workers.clear()
        return shape_of(splits, levels, rows, self.n_examples)

    def _worker(self) -> "_Worker":
        if (thread := threading.get_ident()) not in self.workers:
            self.workers[thread] = _Worker(self)
        return self.workers[thread]

    def _grow(self, worker: "_Worker") -> None:
        large = ENTRIES_PER_CALL // self.n_features
        if self.threads > 1:
            share = 0 if self.plan.best_first else self.n_rows // (SUBTREES_PER_THREAD * self.threads)
            large = min(large, max(share, SHARED_ENTRIES // self.n_features))
        subtrees = []
        while worker.busy:
            next_node = worker.log.waiting[0]
            if next_node["end"] - next_node["start"] >= large:
                self._split_large(worker)
            elif self.plan.best_first or self.threads == 1:
                self._advance(worker, large)
            else:
                pop(self.plan, worker.log, worker.family)
                subtrees.append(worker.family[2:].copy())
        subtrees.sort(key=lambda node: node["start"][0] - node["end"][0])
        parallel_map(self._grow_subtree, subtrees, self.threads)
        worker.made.append((worker.log.splits[:0], worker.log.levels[:0]))

    def _grow_subtree(self, node: np.ndarray) -> None:
        worker = self._worker()
        push(self.plan, worker.log, node[0])
        while worker.busy:
            self._advance(worker, UNLIMITED)

    def _advance(self, worker: "_Worker", large: int) -> None:
        grow_waiting(
            self.plan, self.table, self.work, *worker.buffers, self.spill, worker.log, worker.family, large
        )
        worker.empty_log()

    def _split_large(self, worker: "_Worker") -> None:
        """One step of `grow_waiting`, with the columns shared out."""
        pop(self.plan, worker.log, worker.family)
        searchable = divide(
            self.plan, self.table, self.work, *worker.buffers, self.spill, worker.log, worker.family
        )
        first, second, _ = worker.family
        self._search(worker, searchable, (int(first["start"]), int(second["start"]), int(second["end"])))
        worker.empty_log()

    def _search(
        self, worker: "_Worker", searchable: tuple[bool, bool], bounds: tuple[int, int, int] | None
    ) -> None:
        """Partition the columns at ``bounds``, and search the open nodes while each column is in the cache."""
        branches = [branch for branch in range(2) if searchable[branch]]
        if not branches:
            return

        def search(span: tuple[int, int]) -> np.ndarray:
            own, family = self._worker(), worker.family.copy()
            if bounds is not None:
                partition(self.work, self.spill if own is worker else own.spill(self.n_rows), *bounds, *span)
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


class _Worker:
    """One thread's buffers, and the splits that it has made."""

    def __init__(self, growth: _Growth) -> None:
        n_sums, n_buckets, surrogates = (
            growth.plan.n_classes or 1,
            growth.n_buckets,
            growth.settings.surrogates,
        )
        self.scratch = ws.Scratch(
            np.empty((5, SUMS + n_sums + 8)), scan_buffer(), np.empty(n_buckets + 2, np.int64)
        )
        self.buckets = Buckets.allocate(n_buckets + 1, n_sums) if n_buckets else None
        self.buffers = self.scratch, self.buckets, np.empty(growth.n_features) if surrogates else None
        self.family = np.empty(3, ws.NODE)
        most_levels = (1 + ws.MAX_SURROGATES * surrogates) * n_buckets  # that one node can log
        splits_left = min((growth.settings.max_leaf_nodes or UNLIMITED) - 1, UNLIMITED)
        self.log = ws.Log(
            np.empty(64, ws.NODE),
            np.empty(LOG_SIZE, ws.SPLIT),
            np.empty((2 * max(most_levels, LOG_SIZE), 2), np.int32),
            np.array([0, 0, 0, splits_left, 0, 0, 0, 0], np.int64),
        )
        self.made: list[tuple[np.ndarray, np.ndarray]] = []
        self._spill: np.ndarray | None = None

    @property
    def busy(self) -> bool:
        checkpoint()
        return bool(self.log.count[ws.N_WAITING] and self.log.count[ws.SPLITS_LEFT])

    def spill(self, n_rows: int) -> np.ndarray:
        if self._spill is None:
            self._spill = np.empty(n_rows, np.uint64)
        return self._spill

    def empty_log(self) -> None:
        log = self.log
        self.made.append(
            (log.splits[: log.count[ws.N_SPLITS]].copy(), log.levels[: log.count[ws.N_LEVELS]].copy())
        )
        log.count[ws.N_SPLITS] = log.count[ws.N_LEVELS] = 0
        if log.count[ws.N_WAITING] + 1 >= len(log.waiting):
            self.log = log._replace(waiting=np.concatenate([log.waiting, log.waiting]))
