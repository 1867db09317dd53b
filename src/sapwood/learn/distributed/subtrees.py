"""Finishing small nodes: the rows of each go to one worker, and the one-machine learner takes over."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import as_completed, futures_of

from sapwood.learn.distributed.blocks import Block, Table
from sapwood.learn.distributed.cluster import GROUP, Cluster, at_homes, gather, shared, task
from sapwood.learn.distributed.rules import Rules
from sapwood.learn.distributed.top import Frontier, Node, Path, check_size, locate
from sapwood.learn.tally import Shape


def finish_subtrees(
    cluster: Cluster, table: Table, rules: Rules, known: Delayed, top: Mapping[Path, Node], nodes: Sequence[Node]
) -> dict[Path, Shape]:
    """The subtree below each of ``nodes``. ``known`` is the rules, on the workers."""
    groups = _deal([node.rows for node in nodes], cluster.subtree_size // table.row_size, cluster.threads)
    frontier, dealt, listed = (shared(Frontier.of(top, nodes, table.header.schema)), shared(groups), shared(nodes))
    frames = at_homes(cluster.homes(table.blocks), _select, table.blocks, frontier, dealt)
    empty = cluster.fetch(task(_no_rows, table.blocks[0]))
    grown = cluster.keep([task(_finish, rows, listed, known) for rows in gather(frames, empty, groups.max() + 1)])
    subtrees: dict[Path, Shape] = {}
    n_nodes = len(top)
    for future in as_completed(futures_of(grown)):
        subtrees.update(shapes := future.result())
        n_nodes += sum(len(shape.n_children) - 1 for shape in shapes.values())
        check_size(n_nodes)
    if len(subtrees) < len(nodes):  # the node would pass for a leaf
        raise RuntimeError("the rows of a node did not reach the worker that was to finish it. Fit again")
    return subtrees


def _deal(sizes: list[int], most: int, threads: int) -> np.ndarray:
    """Each node's group: the largest first, into the emptiest group, or into a new one if that is full."""
    groups, loads = np.empty(len(sizes), np.int32), [0] * min(threads, len(sizes))
    for node in np.argsort(sizes, kind="stable")[::-1]:
        if min(loads) and min(loads) + sizes[node] > most:
            loads.append(0)
        groups[node] = np.argmin(loads)
        loads[groups[node]] += sizes[node]
    return groups


def _select(block: Block, frontier: Frontier, groups: np.ndarray) -> pd.DataFrame:
    located = locate(block, frontier)
    return _frame(
        block.take(located.rows), located.spread(np.arange(len(groups), dtype=np.int32)), located.spread(groups)
    )


def _no_rows(block: Block) -> pd.DataFrame:
    nothing = np.empty(0, np.int32)
    return _frame(block.take(nothing), nothing, nothing)


def _frame(block: Block, slots: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(block.X, columns=list(map(str, range(block.X.shape[1]))), copy=False)
    per_row = {name: array for name, array in block._asdict().items() if name != "X" and array is not None}
    return frame.assign(**per_row, slot=slots, **{GROUP: groups})


def _finish(frame: pd.DataFrame, nodes: Sequence[Node], rules: Rules) -> dict[Path, Shape]:
    X = np.asfortranarray(frame.iloc[:, : len(rules.header.schema.columns)].to_numpy())
    per_row: list[Any] = [frame[name].to_numpy() if name in frame else None for name in Block._fields[1:]]
    block = Block(X, *per_row)
    return {
        nodes[slot].path: rules.finish(replace(rules.header, **block.take(rows)._asdict()), nodes[slot])
        for slot, rows in frame.groupby("slot").indices.items()
    }
