"""A tree as indented text."""

from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sapwood._collector import collector_paused
from sapwood.explain.notes import notes
from sapwood.explain.wording import Wording
from sapwood.tree.conditions import Branch, Condition
from sapwood.tree.tree import STOP, Tree

DEEPEST_INDENT = 24  # a deeper branch is continued in a block of its own, so that lines stay short

Block = tuple[int, Mapping[int, Condition]]  # a node, and the path to it


@collector_paused()
def to_text(tree: Tree, max_depth: int | None = None, lang: str = "en", class_names: Any = None) -> str:
    """One line for each branch, with the number of the node that it leads to, and then the notes."""
    wording = Wording(tree, lang, class_names=class_names)
    inner = shown_splits(tree, max_depth)
    lines = [_line(wording, wording.target, 0, inner)]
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
    """The lines below ``top``. Nodes too deep for them are added to ``later``."""
    tree, say = wording.tree, wording.say
    waiting: list[tuple[Branch, str, bool]] = []  # a branch, its indent, and whether it is its node's last

    def open_node(node: int, path: Mapping[int, Condition], indent: str) -> list[str]:
        branches = wording.branches(node, path)
        waiting.extend([(branch, indent, branch is branches[-1]) for branch in reversed(branches)])
        if tree.statistic is None and not wording.with_missing:
            return []
        remarks = say.joined(", ", wording.test(node)), _surrogates(wording, node)
        return [f"{indent}│  {say('({})', remark)}" for remark in remarks if remark]

    yield from open_node(top, path, "")
    while waiting:
        branch, indent, last = waiting.pop()
        node = branch.node
        line = f"{indent}{'└─' if last else '├─'} [{node}] {_line(wording, wording.branch(branch), node, inner)}"
        if inner[node] and tree.depth.item(node) - tree.depth.item(top) == DEEPEST_INDENT:
            later.append((node, branch.path))
            yield say("{} ... see node {}", line, node)
            continue
        yield line
        if inner[node]:
            yield from open_node(node, branch.path, indent + ("   " if last else "│  "))


def _line(wording: Wording, condition: str, node: int, inner: np.ndarray) -> str:
    tree, say = wording.tree, wording.say
    if not inner[node]:
        line = f"{condition} → {say('{} ({})', wording.answer(node), wording.support(node))}"
        return say("{} ... and further questions", line) if tree.n_children[node] else line
    summary = wording.summary(node)
    if wording.with_missing and tree.missing[node] == STOP:
        summary = say("{}; if missing: {}", summary, wording.answer(node))
    return say("{} ({})", condition, summary)


def _surrogates(wording: Wording, node: int) -> str:
    """How a node's surrogates send missing values, if its feature is known to have any."""
    tree, say = wording.tree, wording.say
    if tree.feature[node] not in wording.with_missing:
        return ""
    primary, *surrogates = wording.splits(node)
    if not surrogates:
        return ""
    children = tree.children(node)
    asked = say.joined("; ", [wording.surrogate(split, 0, len(children)) for split in surrogates])
    name = wording.names[primary.feature]
    line = say("without {}, the first known of these decides, and true means node {}: {}", name, children[0], asked)
    return line if tree.missing[node] < 0 else say("{}; failing all, node {}", line, children[tree.missing[node]])
