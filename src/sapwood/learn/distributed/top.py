"""The part of the tree that the client holds, and its joining with the subtrees that workers grew."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sapwood.learn.distributed.blocks import Block
from sapwood.learn.tally import Shape
from sapwood.tree.predict import apply
from sapwood.tree.schema import Schema
from sapwood.tree.tables import Split, Splits, starts
from sapwood.tree.tree import STOP, Tree

Path = tuple[int, ...]  # the branches from the root to a node. Paths sort from left to right

MAX_NODES = 20_000_000  # about 2 GB, in the client and again in each worker


class Question(NamedTuple):
    split: Split
    missing: int
    missing_seen: bool
    n_children: int
    gain: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class Node:
    path: Path
    rows: int
    first: np.ndarray  # per feature: no row here has a lower code
    last: np.ndarray  # nor, missing values aside, a higher one
    share: float = 1.0  # of the root's weight
    centre: float = 0.0  # what is taken from the target before summing it
    lower: float = -np.inf  # monotonic bounds on the means below
    upper: float = np.inf
    question: Question | None = None

    @property
    def children(self) -> list[Path]:
        return [(*self.path, branch) for branch in range(self.question.n_children if self.question else 0)]


def check_size(n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise ValueError(
            f"the tree has passed {MAX_NODES:,} nodes, which is the limit on Dask: "
            "set max_depth, max_leaf_nodes or min_samples_leaf"
        )


def breadth_first(nodes: Iterable[Node]) -> list[Node]:
    return sorted(nodes, key=lambda node: (len(node.path), node.path))


def shape_of(nodes: Sequence[Node]) -> Shape:
    """``nodes`` are in breadth-first order."""
    questions = [node.question for node in nodes]
    return Shape(
        np.array([asked.n_children if asked else 0 for asked in questions], np.int32),
        Splits.pack([[asked.split] if asked else [] for asked in questions]),
        np.array([asked.missing if asked else STOP for asked in questions], np.int32),
        np.array([bool(asked and asked.missing_seen) for asked in questions]),
    )


def router(shape: Shape, schema: Schema) -> Tree:
    """A tree that can send rows to their nodes, and answers nothing."""
    blank = np.zeros(len(shape.n_children))
    return Tree(schema, "gini", *shape, blank, blank, blank[:, None], blank)


class Located(NamedTuple):
    """A block's rows that are in a `Frontier`, slot by slot."""

    rows: np.ndarray  # uint32
    starts: np.ndarray  # per slot and one more

    def spread(self, per_slot: np.ndarray) -> np.ndarray:
        return per_slot.repeat(np.diff(self.starts))


class Frontier(NamedTuple):
    """Some leaves of the tree so far, numbered as *slots*."""

    router: Tree
    slots: np.ndarray  # per node of the router: its slot, or `n_slots`
    n_slots: int

    @classmethod
    def of(cls, top: Mapping[Path, Node], chosen: Sequence[Node], schema: Schema) -> "Frontier":
        nodes, slot_of = breadth_first(top.values()), {node.path: slot for slot, node in enumerate(chosen)}
        slots = np.array([slot_of.get(node.path, len(chosen)) for node in nodes], np.min_scalar_type(len(chosen)))
        return cls(router(shape_of(nodes), schema), slots, len(chosen))


def locate(block: Block, frontier: Frontier) -> Located:
    """Rows start from the root each time. So no task has a state, and a lost one is cheap to repeat."""
    slots = frontier.slots.take(apply(frontier.router, block.X))
    first = starts(np.bincount(slots, minlength=frontier.n_slots)[: frontier.n_slots])
    return Located(slots.argsort(kind="stable")[: first[-1]].astype(np.uint32), first)


def graft(top: Iterable[Node], subtrees: Mapping[Path, Shape], schema: Schema) -> Shape:
    """The whole tree's shape, with each subtree in the place of the leaf at its path."""
    nodes = sorted(top, key=lambda node: node.path)
    shapes = [subtrees.get(node.path) or shape_of([node]) for node in nodes]
    depths = [
        len(node.path) + (router(shape, schema).depth if node.path in subtrees else np.zeros(1, np.int64))
        for node, shape in zip(nodes, shapes, strict=True)
    ]
    order = np.concatenate(depths).argsort(kind="stable")  # each depth is already listed from left to right
    n_children, missing, seen = (
        np.concatenate([getattr(shape, name) for shape in shapes])[order]
        for name in ("n_children", "missing", "missing_seen")
    )
    return Shape(n_children, _joined([shape.splits for shape in shapes]).select(order, n_children > 0), missing, seen)


def _joined(tables: Sequence[Splits]) -> Splits:
    return Splits(
        *(
            starts(np.concatenate(list(map(np.diff, parts)))) if name.endswith("start") else np.concatenate(parts)
            for name, parts in zip(Splits._fields, zip(*tables, strict=True), strict=True)
        )
    )
