"""Filling in the page. The browser only switches between parts that are worded and laid out here."""

import json
from html import escape
from importlib.resources import files
from string import Template

import numpy as np

from sapwood.data.examples import Examples
from sapwood.draw.lettering import estimate
from sapwood.draw.picture import Options, Picture
from sapwood.draw.svg import paint
from sapwood.explain.assessment import is_training_table
from sapwood.explain.language import Say
from sapwood.explain.reach import Arrivals, arrivals
from sapwood.explain.rules import RuleBook
from sapwood.explain.wording import Wording
from sapwood.explain.worksheet import Learner, Worksheets
from sapwood.learn.pruning import pruning_path, with_alphas
from sapwood.report import sections
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

MOST_LEAVES = 150  # in a picture
MOST_STEPS = 30
WORKSHEET_ROWS = 20_000  # a larger node's worksheet is made from a sample
MOST_WORKSHEET_LINES = 6_000  # nodes times features; the smallest nodes go without


def report(tree: Tree, examples: Examples, learner: Learner, held_out: bool | None, lang: str) -> str:
    """The whole page."""
    wording = Wording(tree, lang, typeset=True, X=examples.X)
    say, fitted = wording.say, wording.rows(tree.rows[0])
    source, caveat = _provenance(tree, examples, held_out, say)
    steps: list[dict[str, str]] = []
    shown = np.zeros(tree.n_nodes, bool)
    for inner in subtrees(tree):
        subtree, nodes = tree.collapsed(inner), np.flatnonzero(np.append(True, inner[tree.parent[1:]]))
        picture = Picture(subtree, Options(max_leaves=MOST_LEAVES, lang=lang), estimate)
        shown[nodes[picture.shown]] = True
        scene, size = picture.scene(), picture.wording.leaves()
        groups = [group if group.node is None else group._replace(node=nodes[group.node]) for group in scene.groups]
        parts = {  # by the id of the element that each fills
            "size": escape(size if steps else say("{} (the model)", size)),
            "picture": paint(scene._replace(groups=groups)),
            "rules": sections.rules(picture.wording, nodes, examples, source, lang),
            "importances": sections.importances(picture.wording),
            "fit": sections.fit(picture.wording, examples),
        }
        steps.append(parts)
    book = RuleBook(Wording(tree, lang, X=examples.X))
    data = {"steps": steps, "nodes": _panels(book, Worksheets(wording, examples, learner), shown)}
    words = {
        "title": say("Decision tree for {}", wording.target),
        "summary": say("Fitted on {}: {}, at most {} questions.", fitted, wording.leaves(), tree.max_depth),
        "source": f"{source} · {wording.rows(examples.n_rows)}",
        "caveat": caveat,
        "simpler": say("Simpler"),
        "hint": say("Drag to move, scroll to zoom, click a node for its rule and worksheet."),
        "zoom_in": say("Zoom in"),
        "zoom_out": say("Zoom out"),
        "fit_view": say("Show all"),
        "rules": say("Rules"),
        "importances": say("Importance of the features"),
        "fit": say("Confusion matrix") if wording.classes else say("Residuals"),
        "lang": lang,
    }
    # Within a script element, only these two can change how the browser reads on.
    embedded = json.dumps(data, ensure_ascii=False).replace("</", "<\\/").replace("<!", "\\u003c!")
    return Template(_asset("page.html")).substitute(
        {name: escape(text) for name, text in words.items()},
        style=_asset("style.css"),
        script=_asset("script.js"),
        last_step=len(steps) - 1,
        data=embedded,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _provenance(tree: Tree, examples: Examples, held_out: bool | None, say: Say) -> tuple[str, str]:
    """What the rows are, and what that means for figures counted on them."""
    if held_out:
        return say("Held-out data"), say("The tree was not fitted on these rows.")
    if held_out is not None or is_training_table(tree, examples):
        return say("Training data"), say("The tree was fitted on these rows, so the figures flatter it.")
    caveat = say("Not the table that the tree was fitted on: held-out figures, if it saw none of these rows.")
    return say("Other data"), caveat


def subtrees(tree: Tree) -> list[np.ndarray]:
    """The inner nodes of the tree itself, and then of its weakest-link subtrees down to the root alone."""
    priced = tree if tree.alpha is not None and tree.risk is not None else with_alphas(tree)
    assert priced.alpha is not None
    path = pruning_path(priced)
    places = np.flatnonzero(path.leaves < tree.n_leaves)
    if len(places) >= MOST_STEPS:  # every small size is kept, and ever fewer of the large
        sizes = np.geomspace(1, path.leaves[places[0]], MOST_STEPS - 1).round()
        places = np.unique(np.searchsorted(-path.leaves, -sizes))
    return [tree.n_children > 0] + [priced.alpha > path.alpha[place] * (1 + TIE) for place in places]


def _panels(book: RuleBook, sheets: Worksheets, shown: np.ndarray) -> dict[int, str]:
    """The panel of each node that some picture shows."""
    tree, wording = sheets.tree, sheets.wording
    nodes = np.flatnonzero(shown)
    rules = {node: book.rule(path) for node, path in book.paths(set(nodes.tolist()))}
    by_size = nodes[np.argsort(-tree.rows[nodes], kind="stable")]
    worked = set(by_size[: max(MOST_WORKSHEET_LINES // len(wording.names), 1)].tolist())
    panels = {}
    for node, here in arrivals(tree, sheets.examples.X, shown):
        n_rows, sheet = len(here.rows), None
        if n_rows > WORKSHEET_ROWS:
            sample = np.random.default_rng(0).choice(n_rows, WORKSHEET_ROWS, replace=False)
            here = Arrivals(here.rows[sample], here.part[sample])
        if node in worked and n_rows > 1:
            sheet = sheets.on(node, here)
        panels[node] = sections.panel(wording, node, rules[node], sheet, len(here.rows), n_rows)
    return panels
