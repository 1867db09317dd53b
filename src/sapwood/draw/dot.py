"""A tree in Graphviz's DOT language."""

import numpy as np

from sapwood.draw.colours import MUTED, RULE, WHITE, Palette, ink_on
from sapwood.draw.picture import Options
from sapwood.draw.typography import TextStyle, estimate
from sapwood.explain import spelling
from sapwood.explain.notes import notes
from sapwood.explain.text import shown_splits
from sapwood.explain.wording import Wording
from sapwood.tree.tree import Tree

WIDEST_LINE, WIDEST_NOTE = 240, 640
MOST_COUNTS = 12
STYLE = TextStyle(estimate, 12)


def to_dot(tree: Tree, options: Options) -> str:
    wording = Wording(tree, options.lang, typeset=True, class_names=options.class_names)
    inner, palette = shown_splits(tree, options.max_depth), Palette(wording, np.arange(tree.n_nodes), options.colors)
    title = wording.target if options.title is None else spelling.literal(options.title)
    lines = [
        f'graph [rankdir={"LR" if options.direction == "right" else "TB"}, fontname="Helvetica", fontsize=10, '
        f'fontcolor="{MUTED}", label={_quoted([title, *notes(wording, inner)], WIDEST_NOTE)}];',
        f'node [shape=box, style="rounded,filled", fontname="Helvetica", fontsize=12, color="{MUTED}"];',
        f'edge [fontname="Helvetica", fontsize=11, color="{RULE}", arrowhead=none];',
        _node(wording, palette, 0, inner[0], options.impurity),
    ]
    for branch in wording.walk(set(np.flatnonzero(inner).tolist())):
        node, label = branch.node, _quoted([wording.branch(branch, named=False)])
        width = 1 + 9 * tree.weight.item(node) / tree.weight.item(0)
        lines.append(_node(wording, palette, node, inner[node], options.impurity))
        lines.append(f"{tree.parent.item(node)} -> {node} [label={label}, penwidth={width:.1f}];")
    return "digraph tree {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _node(wording: Wording, palette: Palette, node: int, opened: bool, impurity: bool) -> str:
    tree, say = wording.tree, wording.say
    fill = WHITE if opened and palette.by_class else palette.of(node)
    if opened:
        lines = [say("{}?", wording.names[tree.feature[node]]), *wording.figures(node), *wording.test(node)]
    else:
        lines = [*(wording.equation(node) if tree.equations else [wording.answer(node)]), *wording.figures(node, True)]
    if tree.counts is not None and wording.event is None and 0 < np.count_nonzero(tree.counts[node]) <= MOST_COUNTS:
        lines.append(wording.counts(node))
    if impurity:
        lines.append(wording.impurity(node))
    if not opened and tree.n_children[node]:
        lines.append(say("... and further questions"))
    return f'{node} [label={_quoted([f"[{node}]", *lines])}, fillcolor="{fill}", fontcolor="{ink_on(fill)}"];'


def _quoted(texts: list[str], width: float = WIDEST_LINE) -> str:
    """Lines as one label. Graphviz reads backslash escapes and HTML entities in it."""
    label = "\n".join([text if _fits(text, width) else "\n".join(STYLE.wrap(text, width, 12)) for text in texts])
    return '"' + label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n") + '"'


def _fits(text: str, width: float) -> bool:
    """Whether it surely does, without being measured: no ASCII character is wider than the font's size."""
    return len(text) * STYLE.size <= width and text.isascii() and text.isprintable()
