"""Growing a tree on a cluster: which nodes are split next, and which are left to one worker."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import cmp_to_key
from operator import attrgetter

import numpy as np

from sapwood.learn.distributed import grid
from sapwood.learn.distributed.blocks import Table
from sapwood.learn.distributed.cluster import Cluster, at_homes, shared, task
from sapwood.learn.distributed.histograms import bucket_type, count_buckets, shifts_for
from sapwood.learn.distributed.level import Coded, split_nodes
from sapwood.learn.distributed.measure import tally_blocks
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.distributed.subtrees import finish_subtrees
from sapwood.learn.distributed.top import Node, Path, check_size, graft
from sapwood.tree.tree import Tree

SMALL_TABLE = 2**25  # bytes; one thread grows its whole tree in the time of a few passes


def grow(cluster: Cluster, table: Table, rules: Rules, centre: float) -> Tree:
    """The tree that the one-machine learner would grow. ``centre`` is a typical value of a numeric target."""
    growth = _Growth(cluster, table, rules, centre)
    growth.grow_top()
    growth.coded = None  # let the workers drop the codes
    subtrees = {}
    if growth.small:
        subtrees = finish_subtrees(cluster, table, rules, growth.known, growth.top, growth.small)
    shape = graft(growth.top.values(), subtrees, table.header.schema)
    return rules.complete(shape, tally_blocks(cluster, table, shape, rules.criterion))


class _Growth:
    def __init__(self, cluster: Cluster, table: Table, rules: Rules, centre: float) -> None:
        self.cluster, self.table, self.rules = cluster, table, rules
        (self.known,) = cluster.keep([shared(rules)])
        self.coded: Coded | None = None
        blank = np.zeros(len(table.header.schema.columns), np.int64)
        self.top: dict[Path, Node] = {(): Node((), table.n_rows, blank, blank, centre=centre)}
        self.small: list[Node] = []  # left for one worker each
        width, dtype = bucket_type(rules)
        self.bucket_size = width * dtype.itemsize

    def grow_top(self) -> None:
        waiting = self._to_search({()})
        if waiting:
            fixed = self._encode()
        while waiting:
            nodes, shifts = zip(*self._batch(waiting, fixed), strict=True)
            assert self.coded is not None
            changed = split_nodes(self.cluster, self.coded, self.rules, self.top, nodes, shifts)
            self.top.update((node.path, node) for node in changed)
            check_size(len(self.top))
            waiting -= {node.path for node in nodes}
            waiting |= self._to_search({node.path for node in changed if node.question is None})
            if (most := self.rules.settings.max_leaf_nodes) is not None:
                self.top = _best_first(self.top, most)
                waiting &= self.top.keys()

    def _to_search(self, paths: set[Path]) -> set[Path]:
        """Of some new nodes, those to be split by histograms. Small ones are set aside."""
        nodes = [self.top[path] for path in sorted(paths) if self.rules.may_split(self.top[path])]
        self.small += [node for node in nodes if self._is_small(node)]
        return {node.path for node in nodes if not self._is_small(node)}

    def _is_small(self, node: Node) -> bool:
        size, whole = node.rows * self.table.row_size, self.table.n_rows * self.table.row_size
        if size > self.cluster.subtree_size:
            return False
        if not node.path:
            return size <= SMALL_TABLE
        return size <= max(whole // self.cluster.threads, SMALL_TABLE) and self.rules.hands_over(node)

    def _encode(self) -> np.ndarray:
        """Give the blocks their codes, and the root its range of them. Returns `Grid.fixed`."""
        cluster, table = self.cluster, self.table
        n_levels, n_codes = shared(table.header.schema.n_levels), grid.buckets_for(table.n_rows)
        (edges,) = cluster.keep([task(grid.make_grid, table.sample, n_levels, n_codes)])
        codes = at_homes(cluster.homes(table.blocks), grid.encode_codes, table.blocks, edges, n_levels)
        self.coded = Coded(table.blocks, codes, edges, self.known)
        n_codes, fixed = cluster.fetch(task(attrgetter("n_codes", "fixed"), edges))
        self.top[()] = replace(self.top[()], last=n_codes - 1)
        return fixed

    def _batch(self, waiting: set[Path], fixed: np.ndarray) -> Iterator[tuple[Node, np.ndarray]]:
        """As many of the waiting nodes as one histogram has room for, with their shifts."""
        room = self.cluster.task_size // self.bucket_size
        most = room // len(fixed)
        for i, path in enumerate(sorted(waiting, key=lambda path: (len(path), path))):
            shifts = shifts_for(self.top[path], fixed, most)
            room -= count_buckets(self.top[path], shifts).sum()
            if room < 0 and i:
                return
            yield self.top[path], shifts


def _best_first(top: dict[Path, Node], most_leaves: int) -> dict[Path, Node]:
    """What is left of the tree if the split that gains most is always made next, until it has enough leaves.

    A node that has not been searched yet can only push others out, so what is cut off here never returns.
    """

    def compare(one: Node, other: Node) -> int:
        assert one.question is not None
        assert other.question is not None
        lead = one.question.gain - other.question.gain
        tied = abs(lead) <= one.question.tolerance + other.question.tolerance
        return -1 if (one.path < other.path if tied else lead > 0) else 1

    kept: dict[Path, Node] = {(): replace(top[()], question=None)}
    ranked = cmp_to_key(compare)
    heap = [ranked(top[()])] if top[()].question else []
    for _ in range(most_leaves - 1):
        if not heap:
            break
        node = heapq.heappop(heap).obj  # type: ignore[attr-defined]
        kept[node.path] = node
        for path in node.children:
            kept[path] = replace(top[path], question=None)
            if top[path].question:
                heapq.heappush(heap, ranked(top[path]))
    return kept
