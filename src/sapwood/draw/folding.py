"""Which part of a large tree is shown."""

import heapq
from collections.abc import Collection

import numpy as np

from sapwood.explain.text import shown_splits
from sapwood.tree.tree import Tree


def fold(
    tree: Tree,
    max_leaves: int | None,
    max_depth: int | None = None,
    path: Collection[int] = (),
    revealed: Collection[int] = (),
) -> dict[int, list[int]]:
    """The shown children of each opened node. Parents come first.

    The nodes on a row's ``path`` and the ``revealed`` ones are opened, and then the heaviest, while at most
    ``max_leaves`` ends result. A node with more branches than that shows its largest, and one more end stands for
    the rest.
    """
    if max_leaves is not None and (not isinstance(max_leaves, int | np.integer) or max_leaves < 2):
        raise ValueError(f"max_leaves must be a whole number from 2, not {max_leaves!r}")
    allowed = shown_splits(tree, max_depth)
    limit = max_leaves or tree.n_leaves
    one_path = len(path) <= tree.max_depth + 1  # a blended row can spread over the whole tree
    required, path = {*revealed, *(path if one_path else ())}, {*revealed, *path}
    opened: dict[int, list[int]] = {}
    waiting, ends = [(False, 0.0, 0)] if allowed[0] else [], 1
    while waiting:
        node = heapq.heappop(waiting)[-1]
        children = list(tree.children(node))
        if len(children) > limit:
            children = sorted(
                sorted(children, key=lambda child: (child not in path, -tree.weight[child]))[: limit // 2]
            )
        added = len(children) - (len(children) == tree.n_children[node])
        if ends + added > limit and node not in required:
            continue
        opened[node], ends = children, ends + added
        for child in children:
            if allowed[child]:
                heapq.heappush(waiting, (child not in path, -tree.weight.item(child), child))
    return opened
