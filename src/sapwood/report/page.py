"""The report as one file: the page, with a view of each subtree and the panel of each node written into it."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup

from sapwood.data.examples import Examples
from sapwood.evaluation.validation import Validation
from sapwood.explain.wording import Wording
from sapwood.explain.worksheet import Worksheets
from sapwood.learn.candidates import Learner
from sapwood.learn.pruning import pruning_path, with_alphas
from sapwood.report.panel import Panels
from sapwood.report.templates import TEMPLATES
from sapwood.report.view import Source, View
from sapwood.tree.ties import TIE
from sapwood.tree.tree import Tree

MOST_STEPS = 30
LARGEST_SUBTREE = 150  # leaves


def report(
    tree: Tree,
    examples: Examples,
    validate: Callable[[Tree], Validation],
    learner: Learner,
    held_out: bool | None,
    training: Examples | None,
) -> str:
    """``validate`` judges a tree on ``examples``. Worksheets are made on the ``training`` rows, if they are given."""
    validation = validate(tree)
    model = View(validation, examples, Source.of(validation, held_out))
    views = [model]
    for inner in subtrees(tree):
        numbers = np.flatnonzero(np.append(True, inner[tree.parent[1:]]))
        views.append(View(validate(tree.collapsed(inner)), examples, model.source, numbers))
    worked = training or examples
    sheets = Worksheets(Wording(tree, validation.lang, typeset=True, X=worked.X), worked, learner)
    panels, places = _panels(views, Panels(model, sheets, training is not None or model.source.is_training))
    first = model.parts()
    data = {
        "parts": list(first),
        "panels": panels,
        "views": [
            {"parts": None if view is model else view.parts(), "unfolded": view.unfolded(), "panels": own}
            for view, own in zip(views, places, strict=True)
        ],
    }
    # Within a script element, only these two can change how the browser reads on.
    embedded = json.dumps(data, ensure_ascii=False).replace("</", "<\\/").replace("<!", "\\u003c!")
    return TEMPLATES.get_template("report.html").render(
        heading(model), parts=first, data=data, embedded=Markup(embedded)
    )


def heading(view: View) -> dict[str, Any]:
    """What page.html needs besides the view's ``parts``."""
    say, wording, tree = view.say, view.wording, view.tree
    return {
        "say": say,
        "lang": view.validation.lang,
        "title": say("Decision tree for {}", wording.target),
        "summary": say("Fitted on {}: {}, depth {}.", wording.rows(tree.rows[0]), wording.leaves(), tree.max_depth),
        "source": view.source,
    }


def subtrees(tree: Tree) -> list[np.ndarray]:
    """The inner nodes of the tree's weakest-link subtrees, down to the root alone."""
    priced = tree if tree.alpha is not None and tree.risk is not None else with_alphas(tree)
    assert priced.alpha is not None
    path = pruning_path(priced)
    places = np.flatnonzero(path.leaves < min(tree.n_leaves, LARGEST_SUBTREE + 1))
    if len(places) >= MOST_STEPS:  # every small size is kept, and ever fewer of the large
        sizes = np.geomspace(1, path.leaves[places[0]], MOST_STEPS - 1).round()
        places = np.unique(np.searchsorted(-path.leaves, -sizes))
    return [priced.alpha > path.alpha[place] * (1 + TIE) for place in places]


def _panels(views: list[View], panels: Panels) -> tuple[list[str], list[dict[int, int]]]:
    """Every panel once, and for each view the place among them of each of its nodes' panels."""
    selectable = [(view.numbers[view.nodes], view.tree.n_children[view.nodes] == 0) for view in views]
    questions, leaves = np.zeros((2, views[0].tree.n_nodes), bool)
    for numbers, is_leaf in selectable:
        questions[numbers[~is_leaf]] = leaves[numbers[is_leaf]] = True
    html = {(node, is_leaf): text for node, is_leaf, text in panels.of(questions, leaves)}
    place = {key: k for k, key in enumerate(html)}
    places = [
        {node: place[node, leaf] for node, leaf in zip(numbers.tolist(), is_leaf.tolist(), strict=True)}
        for numbers, is_leaf in selectable
    ]
    return list(html.values()), places
