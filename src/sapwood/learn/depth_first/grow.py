"""Running a learner's steps: threads share the columns of large blocks, and then take whole small ones."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sapwood._jit import kernel, uint64
from sapwood._threads import checkpoint, parallel_map, spans
from sapwood.learn.depth_first.stack import BLOCK, FIRST_ID, INSTANCE, N_BLOCKS, N_LOGGED, NODE, Stack, halve, partition
from sapwood.learn.sorting import HALF, POSITION, position_of, sort_keys
from sapwood.learn.thresholds import midpoint
from sapwood.tree.tables import starts

EFFORT_PER_CALL = 10_000_000  # entries: about a twentieth of a second, after which Python can hear Ctrl-C
SHARED_EFFORT = 100_000  # a block with less is done before a second thread has woken
BLOCKS_PER_THREAD = 4  # at least; more would balance the threads better, but need more steps in Python
LOG_SIZE = 4096
ID_BITS = 32  # a node's id is its worker's number, and then its place in that worker's log


class Learner(NamedTuple):
    """What a learner does with the node on top of a stack. All but ``allocate`` are kernels."""

    plan: Any  # its parameters and its table. The field ``weight`` is per row, or empty
    n_features: int  # sorted or not
    n_stats: int
    allocate: Callable[[], tuple[Any, Any]]  # one thread's record of its open node, and its scratch
    open: Callable[..., bool]  # (plan, stack, node): log it. Is it worth searching? If not, it is closed
    search: Callable[..., None]  # (plan, stack, node, scratch, first, stop): find these features' candidates
    settle: Callable[..., None]  # (plan, stack, node): choose among the candidates, and close it
    run: Callable[..., None]  # (plan, stack, node, scratch, spill, large, effort): all steps, on small blocks
    cost: int = 1  # the effort of searching one entry


class Grown(NamedTuple):
    """The nodes that some instances reached, breadth first."""

    n_children: np.ndarray
    nodes: np.ndarray  # NODE; `parent` is no longer meaningful
    stats: np.ndarray

    def midpoints(self) -> np.ndarray:
        """Per node, the threshold midway between the two sides of its cut; NaN if it has no cut."""
        thresholds = np.full(len(self.nodes), np.nan)
        _fill_midpoints(self.nodes, thresholds)
        return thresholds


def grow(learner: Learner, entries: np.ndarray, rows: np.ndarray | None, threads: int) -> Grown:
    """Grow a tree from sorted ``entries``, which are overwritten. ``rows`` is the row at each position."""
    return _Growth(learner, entries, rows, threads).run()


def survey(learner: Learner, entries: np.ndarray) -> Any:
    """The learner's record of a root with every feature searched, or None if it is not worth searching."""
    worker = _Worker(learner, entries.shape[1])
    worker.plant(entries, None)
    if not learner.open(learner.plan, worker.stack, worker.node):
        return None
    for feature in range(learner.n_features):  # one at a time, so that none is skipped for an earlier one's sake
        learner.search(learner.plan, worker.stack, worker.node, worker.scratch, feature, feature + 1)
    return worker.node


def sides_of(cut: int, entries: np.ndarray, column: np.ndarray) -> tuple[float, float]:
    """The values on each side of a cut that `survey` found."""
    return column[entries[cut - 1] & POSITION], column[entries[cut] & POSITION]


class _Worker:
    """One thread's stack and buffers, and the nodes that it has made."""

    def __init__(self, learner: Learner, n_rows: int, number: int = 0) -> None:
        self.learner = learner
        self.node, self.scratch = learner.allocate()
        self.spill = np.empty(n_rows + 1, np.uint64)
        self.stack = Stack(
            np.empty((0, 0), np.uint64),
            np.empty(0, INSTANCE),
            np.empty(32, BLOCK),
            np.empty(n_rows, np.uint64),
            np.empty(n_rows + 1, INSTANCE),
            np.empty(min(LOG_SIZE, 2 * n_rows), NODE),
            np.empty((min(LOG_SIZE, 2 * n_rows), learner.n_stats)),
            np.array([0, 0, number << ID_BITS]),
        )
        self.made: list[tuple[np.ndarray, np.ndarray]] = []

    def plant(self, entries: np.ndarray, rows: np.ndarray | None) -> None:
        """Start on a root."""
        instances = np.zeros(entries.shape[1], INSTANCE)
        instances["part"], instances["row"] = 1.0, np.arange(len(instances)) if rows is None else rows
        self.take((0, len(instances), -1, 0, 0, 0, 0, 1.0), entries, instances)

    def take(self, block: Any, entries: np.ndarray, instances: np.ndarray) -> None:
        """Start on a block that another worker gave away."""
        self.stack = self.stack._replace(entries=entries, instances=instances)
        self.stack.blocks[0], self.stack.state[N_BLOCKS] = block, 1

    def give_away(self) -> tuple[Any, ...]:
        block = self.top.copy()
        span = slice(block["start"], block["start"] + block["size"])
        block["start"] = 0
        self.stack.state[N_BLOCKS] -= 1
        return block, *(array[..., span].copy() for array in self.stack[:2])

    @property
    def top(self) -> Any:
        return self.stack.blocks[self.stack.state[N_BLOCKS] - 1]

    @property
    def busy(self) -> bool:
        checkpoint()
        return bool(self.stack.state[N_BLOCKS])

    def advance(self, large: int) -> None:
        """Work for a moment on blocks of under ``large`` instances."""
        self.make_room()
        learner = self.learner
        effort = EFFORT_PER_CALL // (learner.cost * learner.n_features) + 1
        learner.run(learner.plan, self.stack, self.node, self.scratch, self.spill, large, effort)

    def make_room(self) -> None:
        """See that the next step fits, since kernels cannot allocate."""
        if self.stack.state[N_LOGGED] == len(self.stack.nodes):
            self.empty_log()
        stack, block = self.stack, self.top
        if stack.state[N_BLOCKS] == len(stack.blocks):
            stack = stack._replace(blocks=np.concatenate([stack.blocks, stack.blocks]))
        end = int(block["start"] + block["size"])
        if end + block["n_blended"] > len(stack.instances):
            # Pages that are never touched cost nothing, so a generous size saves copying again.
            longer = [np.empty((*array.shape[:-1], 3 * end), array.dtype) for array in stack[:2]]
            for new, old in zip(longer, stack, strict=False):
                new[..., :end] = old[..., :end]
            stack = stack._replace(entries=longer[0], instances=longer[1])
        self.stack = stack

    def empty_log(self) -> None:
        stack, logged = self.stack, self.stack.state[N_LOGGED]
        self.made.append((stack.nodes[:logged], stack.stats[:logged]))
        self.stack = stack._replace(nodes=np.empty_like(stack.nodes), stats=np.empty_like(stack.stats))
        stack.state[FIRST_ID] += logged
        stack.state[N_LOGGED] = 0


class _Growth:
    def __init__(self, learner: Learner, entries: np.ndarray, rows: np.ndarray | None, threads: int) -> None:
        self.learner, self.n_rows = learner, entries.shape[1]
        self.row_effort = learner.n_features * learner.cost
        self.threads = threads if self.n_rows * self.row_effort >= SHARED_EFFORT else 1
        self.trunk = _Worker(learner, entries.shape[1])
        self.trunk.plant(entries, rows)
        self.helpers: dict[int, _Worker] = {}
        self.hiring = threading.Lock()

    def run(self) -> Grown:
        trunk, large = self.trunk, EFFORT_PER_CALL // self.row_effort
        if self.threads > 1:
            share = self.n_rows // (BLOCKS_PER_THREAD * self.threads)
            large = min(large, max(share, SHARED_EFFORT // self.row_effort))
        batch, in_batch = [], 0
        while trunk.busy:
            if trunk.top["size"] >= large:
                self._step_large()
            elif self.threads == 1:
                trunk.advance(large)
            else:
                in_batch += trunk.top["size"]
                batch.append(trunk.give_away())
            # Blends make ever more instances, so the copies must not all wait for the end.
            if batch and (in_batch >= self.n_rows or not trunk.busy):
                batch.sort(key=lambda given: -given[0]["size"])
                parallel_map(self._finish, batch, self.threads)
                batch, in_batch = [], 0
        return _breadth_first([trunk, *self.helpers.values()])

    def _helper(self) -> _Worker:
        with self.hiring:
            if (thread := threading.get_ident()) not in self.helpers:
                self.helpers[thread] = _Worker(self.learner, self.n_rows, len(self.helpers) + 1)
            return self.helpers[thread]

    def _finish(self, given: tuple[Any, ...]) -> None:
        helper = self._helper()
        helper.take(*given)
        while helper.busy:
            helper.advance(self.n_rows + 1)

    def _step_large(self) -> None:
        """One step of `Learner.run`, with the columns shared out."""
        self.trunk.make_room()
        learner, stack, node, block = self.learner, self.trunk.stack, self.trunk.node, self.trunk.top
        n_tasks = self.threads * (1 + int(block["size"]) * self.row_effort // (EFFORT_PER_CALL * self.threads))
        if block["low"] < block["high"]:
            size, tasks = halve(stack, learner.plan.weight), spans(len(stack.entries), n_tasks)
            parallel_map(lambda span: partition(stack, size, self._helper().spill, *span), tasks, self.threads)
        elif learner.open(learner.plan, stack, node):
            parallel_map(
                lambda span: learner.search(learner.plan, stack, node, self._helper().scratch, *span),
                spans(learner.n_features, n_tasks),
                self.threads,
            )
            learner.settle(learner.plan, stack, node)


def _breadth_first(workers: list[_Worker]) -> Grown:
    """Join the logs. The order comes from parents and keys alone, so not from who made what."""
    for worker in workers:
        worker.empty_log()
    logs = [log for worker in workers for log in worker.made]
    nodes = np.concatenate([nodes.view(np.uint8) for nodes, _ in logs]).view(NODE)  # not field by field
    stats = np.concatenate([stats for _, stats in logs])
    first = starts([sum(len(nodes) for nodes, _ in worker.made) for worker in workers])
    order, n_children = np.zeros((2, len(nodes)), np.int64)
    _queue_children(nodes, first, np.full((2, len(nodes)), -1, np.int32), order.view(np.uint64), n_children)
    return Grown(n_children, nodes.take(order), stats.take(order, axis=0))


@kernel
def _queue_children(
    nodes: np.ndarray, first: np.ndarray, links: np.ndarray, queue: np.ndarray, n_children: np.ndarray
) -> None:
    """``first`` is where each worker's nodes start."""
    last_child, earlier_sibling = links[0], links[1]
    for node in range(1, len(nodes)):
        parent = first[nodes[node].parent >> ID_BITS] + (nodes[node].parent & (1 << ID_BITS) - 1)
        earlier_sibling[node], last_child[parent] = last_child[parent], node
    length = 1
    for i in range(len(queue)):
        start, child = length, last_child[queue[i]]
        while child >= 0:
            queue[length] = uint64(nodes[child].key) << HALF | uint64(child)
            length, child = length + 1, earlier_sibling[child]
        n_children[i] = length - start
        if n_children[i]:
            sort_keys(queue[start:length])
            for place in range(start, length):
                queue[place] = position_of(queue[place])


@kernel
def _fill_midpoints(nodes: np.ndarray, thresholds: np.ndarray) -> None:
    for i in range(len(nodes)):
        if not np.isnan(nodes[i].below):
            thresholds[i] = midpoint(nodes[i].below, nodes[i].above)
