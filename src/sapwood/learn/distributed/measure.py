"""Sending all rows down a finished tree, to count them or to test it."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from dask.delayed import Delayed

from sapwood.learn.distributed.blocks import Block, Table
from sapwood.learn.distributed.cluster import Cluster, at_homes, merged, merged_at_homes, shared, task
from sapwood.learn.distributed.top import router
from sapwood.learn.held_out import Losses
from sapwood.learn.pruning import pruning_path
from sapwood.learn.selection import Pruned, Selection
from sapwood.learn.tally import Shape, Tally, tally
from sapwood.tree.predict import apply
from sapwood.tree.tree import Tree


def tally_blocks(cluster: Cluster, table: Table, shape: Shape, criterion: str) -> Tally:
    tree, n_classes = shared(router(shape, table.header.schema)), table.header.n_classes
    homes = cluster.homes(table.blocks)
    parts = at_homes(homes, _tally_block, table.blocks, tree, n_classes, criterion)
    return cluster.fetch(merged_at_homes(homes, partial(_merge_tallies, criterion=criterion), parts))


def _tally_block(block: Block, tree: Tree, n_classes: int, criterion: str) -> Tally:
    return tally(tree.n_children, apply(tree, block.X), block.y, block.weight, n_classes, criterion, block.copies)


def _merge_tallies(parts: list[Tally], criterion: str) -> Tally:
    rows, weight, sums, error = (reduce(np.add, arrays) for arrays in zip(*parts, strict=True))
    if not len(error):
        return Tally(rows, weight, sums, error)
    # Means do not add. Each part of a node is tallied as one row, into a tree with a leaf for every node.
    n_children = np.zeros(len(rows) + 1, np.int32)
    n_children[0] = len(rows)
    means, weights = (
        np.concatenate([part.sums[:, 0] for part in parts]),
        np.concatenate([part.weight for part in parts]),
    )
    between = tally(n_children, np.tile(np.arange(len(rows)) + 1, len(parts)), means, weights, 0, criterion)
    return Tally(rows, weight, between.sums[1:], error + between.error[1:])


def validate_blocks(
    cluster: Cluster, tree: Tree, blocks: Sequence[Delayed], selection: Selection, efficiency: float
) -> Pruned:
    """`Selection.validate`, on rows that stay on the workers. Each of them tells as much as ``efficiency`` rows."""
    path = pruning_path(tree)
    known, alphas = shared(tree), shared(path.alpha)
    parts = [task(_losses, block, known, alphas, shared(selection)) for block in blocks]
    losses = cluster.fetch(merged(_merge_losses, parts))
    if losses is None:
        raise ValueError("X_val has no rows, or y_val has none of the classes that y has")
    losses = losses._replace(rows=losses.rows * efficiency)
    return selection.choose(tree, path, losses, "validation set", tree.sample_size[0])


def _losses(block: Block | None, tree: Tree, alphas: np.ndarray, selection: Selection) -> Losses | None:
    return None if block is None else selection.losses(tree, block.examples(tree.schema), alphas)


def _merge_losses(parts: list[Losses | None]) -> Losses | None:
    found = [part for part in parts if part is not None]
    return reduce(Losses.__add__, found) if found else None
