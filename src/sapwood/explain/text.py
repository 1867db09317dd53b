"""A tree as indented text."""

from collections import deque
from collections.abc import Iterator, Mapping

import numpy as np

from sapwood.explain.conditions import Condition
from sapwood.explain.notes import notes
from sapwood.explain.wording import Wording
from sapwood.tree.tree import STOP, Tree

DEEPEST_INDENT = 24  # a deeper branch is continued in a block of its own, so that lines stay short

Block = tuple[int, Mapping[int, Condition]]  # a node, and the path to it


def to_text(tree: Tree, max_depth: int | None = None, lang: str = "en") -> str:
    """One line for each branch, and then the notes that a reader needs to follow them."""
    wording = Wording(tree, lang)
    inner = shown_splits(tree, max_depth)
    lines = [wording.target + _outcome(wording, 0, inner)]
    blocks: deque[Block] = deque([(0, {})] if inner[0] else [])
    while blocks:
        node, path = blocks.popleft()
        if node:
            lines += ["", wording.say("node {}, continued", node)]
        lines += _block(wording, node, path, inner, blocks)
    footnotes = notes(wording, inner)
    return "\n".join(lines + [""] * bool(footnotes) + footnotes)


def shown_splits(tree: Tree, max_depth: int | None) -> np.ndarray:
    """Per node, whether its branches are within ``max_depth``."""
    if max_depth is None:
        return tree.n_children > 0
    if not isinstance(max_depth, int | np.integer) or max_depth < 0:
        raise ValueError(f"max_depth must be None or a whole number from 0, not {max_depth!r}")
    return (tree.n_children > 0) & (tree.depth < max_depth)


def leaves_below(tree: Tree) -> np.ndarray:
    """Per node, the leaves of its subtree."""
    leaves, parent = (tree.n_children == 0).astype(int).tolist(), tree.parent.tolist()
    for node in range(tree.n_nodes - 1, 0, -1):
        leaves[parent[node]] += leaves[node]
    return np.array(leaves)


def _block(
    wording: Wording, top: int, path: Mapping[int, Condition], inner: np.ndarray, later: deque[Block]
) -> Iterator[str]:
    tree = wording.tree
    yield from _surrogates(wording, top, "")
    waiting = [(branch, "") for branch in reversed(wording.branches(top, path))]
    while waiting:
        branch, indent = waiting.pop()
        node = branch.node
        last = node == tree.children(tree.parent[node])[-1]
        line = f"{indent}{'└─' if last else '├─'} {wording.branch(branch)}{_outcome(wording, node, inner)}"
        if inner[node] and tree.depth[node] - tree.depth[top] == DEEPEST_INDENT:
            later.append((node, branch.path))
            yield f"{line} {wording.say('... see node {}', node)}"
            continue
        yield line
        if inner[node]:
            indent += "   " if last else "│  "
            yield from _surrogates(wording, node, indent)
            waiting += [(below, indent) for below in reversed(wording.branches(node, branch.path))]


def _outcome(wording: Wording, node: int, inner: np.ndarray) -> str:
    tree = wording.tree
    if not inner[node]:
        folded = f" {wording.say('... and further questions')}" if tree.n_children[node] else ""
        return f" → {wording.answer(node)} ({wording.support(node)}){folded}"
    rows = wording.rows(tree.rows[node])
    if tree.missing[node] == STOP:
        return f" ({wording.say('{}; if missing: {}', rows, wording.answer(node))})"
    return f" ({rows})"


def _surrogates(wording: Wording, node: int, indent: str) -> Iterator[str]:
    """How gaps are sent at a node with surrogates, if training met any in that feature."""
    primary, *surrogates = wording.splits(node)
    if not surrogates or primary.feature not in wording.gappy:
        return
    tree, say = wording.tree, wording.say
    asked = "; ".join(wording.surrogate(split, 0, tree.n_children[node]) for split in surrogates)
    line = say(
        "without {}, the first known of these decides, and true means branch 1: {}",
        wording.names[primary.feature],
        asked,
    )
    if tree.missing[node] != STOP:
        line += say("; failing all, branch {}", tree.missing[node] + 1)
    yield f"{indent}│  ({line})"
