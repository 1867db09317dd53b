"""A tree in Graphviz's DOT language."""

import numpy as np

from sapwood.draw.cards import impurity_text
from sapwood.draw.colours import MUTED, RULE, WHITE, Palette, ink_on
from sapwood.draw.lettering import Pen, estimate
from sapwood.explain import spelling
from sapwood.explain.notes import notes
from sapwood.explain.text import shown_splits
from sapwood.explain.wording import Wording
from sapwood.tree.tree import Tree

WIDEST_LINE = 320
MOST_COUNTS = 12


def to_dot(tree: Tree, direction: str, impurity: bool, max_depth: int | None, lang: str) -> str:
    if direction not in ("down", "right"):
        raise ValueError(f"direction must be 'down' or 'right', not {direction!r}")
    wording, inner = Wording(tree, lang, typeset=True), shown_splits(tree, max_depth)
    palette = Palette(tree, np.arange(tree.n_nodes))
    lines = [
        f'graph [rankdir={"LR" if direction == "right" else "TB"}, fontname="Helvetica", fontsize=10, '
        f'fontcolor="{MUTED}", label={_quoted([wording.target, *notes(wording, inner)])}];',
        f'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12, color="{MUTED}"];',
        f'edge [fontname="Helvetica", fontsize=11, color="{RULE}", arrowhead=none];',
        _node(wording, palette, 0, inner[0], impurity),
    ]
    for branch in wording.walk(set(np.flatnonzero(inner).tolist())):
        node, label = branch.node, _quoted([wording.branch(branch, named=False)])
        width = 1 + 9 * tree.rows[node] / tree.rows[0]
        lines.append(_node(wording, palette, node, inner[node], impurity))
        lines.append(f"{tree.parent[node]} -> {node} [label={label}, penwidth={width:.1f}];")
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _node(wording: Wording, palette: Palette, node: int, opened: bool, impurity: bool) -> str:
    tree, fill = wording.tree, WHITE if opened else palette.of(node)
    if opened:
        lines = [wording.say("{}?", wording.names[tree.feature[node]]), wording.rows(tree.rows[node])]
    else:
        lines = [*(wording.equation(node) if tree.equations else [wording.answer(node)]), wording.support(node)]
    if tree.counts is not None and 0 < len(present := np.flatnonzero(tree.counts[node])) <= MOST_COUNTS:
        lines.append(", ".join(f"{wording.classes[k]}: {spelling.count(tree.counts[node, k])}" for k in present))
    if impurity:
        lines.append(impurity_text(wording, node))
    if not opened and tree.n_children[node]:
        lines.append(wording.say("... and further questions"))
    return f'{node} [label={_quoted(lines)}, fillcolor="{fill}", fontcolor="{ink_on(fill)}"];'


def _quoted(texts: list[str]) -> str:
    """Lines as one label. Graphviz reads backslash escapes and HTML entities in it."""
    lines = [line for text in texts for line in Pen(estimate, 12).wrap(text, WIDEST_LINE, 12)]
    return (
        '"' + "\\n".join(line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines) + '"'
    )
