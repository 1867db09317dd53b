"""The form in which a person shapes one column's split, and the preview of what it would do."""

from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

import numpy as np

from sapwood.draw.scene import Scene
from sapwood.draw.svg import paint
from sapwood.editor.browser.chart import cut_text
from sapwood.editor.browser.messages import Draft
from sapwood.editor.browser.page import Page, panel_of
from sapwood.editor.browser.templates import TEMPLATES
from sapwood.editor.limits import Refusal
from sapwood.editor.questions import Question, at_cuts
from sapwood.report.panel import NodeTotals
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Split
from sapwood.tree.tree import STOP, Tree

if TYPE_CHECKING:
    from sapwood.editor.editor import Editor

FEWEST_OFFERED = 4  # branches among which each level can choose


class SplitForm:
    def __init__(self, page: Page, node: int, feature: int) -> None:
        self.page, self.editor, self.node, self.feature = page, page.editor, node, feature

    def html(self, proposal: str) -> str:
        page, feature = self.page, self.feature
        chart = page.chart(self.editor.arrivals(self.node), feature)
        split, missing = _proposed(self.editor, self.node, feature, proposal)
        cuts = [cut for cut in split.cuts if cut < np.inf]
        if not split.cuts and len(chart.stops):  # the learner has none to offer
            cuts = [chart.stops[len(chart.stops) // 2]]
        branch_of = dict(zip(split.levels, split.branches, strict=True))
        branches = [branch_of.get(bar.level, 0) for bar in chart.bars if chart.by_level]
        if proposal == "each_level":
            branches = list(range(len(branches)))
        n_branches = max(branches, default=len(cuts)) + 1
        return TEMPLATES.get_template("split_form.html").render(
            say=page.say,
            node=self.node,
            chart=chart,
            outcome=page.view.shown.outcome_title,
            cuts=[cut_text(page.view.wording, feature, cut) for cut in cuts],
            branches=branches,
            letters=[_letter(branch) for branch in range(max(n_branches + 1, FEWEST_OFFERED))],
            missing="" if missing < 0 else "own" if missing >= n_branches else missing,
        )

    def preview(self, draft: Draft) -> dict[str, Any]:
        """The tree as the draft would leave it, its figures, and where the draft's cuts lie on the chart."""
        page, node = self.page, self.node
        state = self.editor.preview(node, **split_arguments(self.editor, draft))
        view = page.view_of(state.tree, reveal=state.tree.children(node))
        wording, column = view.wording, page.tree.schema.columns[self.feature]
        groups, totals = sorted(_groups(self.editor, draft)), NodeTotals(view)
        totals.wording.brief = True  # the form lists the levels
        result = TEMPLATES.get_template("preview.html").render(
            say=page.say,
            node=panel_of(totals, node),
            letters=dict(zip(state.tree.children(node), map(_letter, groups), strict=False)),
            scores=zip(page.scores(), page.scores(state), strict=True),
            warnings=state.warnings_in(page.lang),
            n_replaced=int(_below(page.tree, node).sum()),
        )
        branches = sorted(wording.branches(node, {}), key=lambda branch: branch.node)
        bands = [wording.phrase(branch.asked, named=False) for branch in branches if not branch.asked.is_empty]
        ways = [(group, _letter(group)) for group in groups] or list(enumerate(bands))
        return {
            "picture": paint(_renumbered(view.scene(), state.tree, page.tree, node)),
            "result": result,
            "missing": [(str(branch), page.say("with {}", name)) for branch, name in ways],
            "cuts": _encoded_cuts(column, draft),
        }


def split_arguments(editor: "Editor", draft: Draft) -> dict[str, Any]:
    """The draft as the arguments of `Editor.split`."""
    column, missing = editor.tree.schema.columns[draft.feature], draft.missing
    if column.kind is not Kind.CATEGORY:
        if len(set(_encoded_cuts(column, draft))) < len(draft.cuts):
            raise Refusal("two of the cuts are the same")
        return {"column": column.name, "at": draft.cuts, "missing": missing}
    if not (groups := _groups(editor, draft)):
        raise Refusal("this split of {} would send all the node's rows down one branch", repr(column.name))
    order = sorted(groups)
    if isinstance(missing, int):
        missing = order.index(missing) if missing in order else None
    branches = [[column.levels[level] for level in sorted(groups[branch])] for branch in order]
    return {"column": column.name, "branches": branches, "missing": missing}


def _encoded_cuts(column: Column, draft: Draft) -> list[float]:
    cuts = []
    for typed in draft.cuts:
        try:
            cuts.append(at_cuts(draft.feature, column, typed).threshold)
        except ValueError:
            words = "{} cannot be cut at {}. Write a cut as the chart's labels are written"
            raise Refusal(words, repr(column.name), repr(typed)) from None
    return cuts


def _groups(editor: "Editor", draft: Draft) -> dict[int, list[int]]:
    """The levels of each of the form's branches. Those that it had no room for stay where they were proposed."""
    column = editor.tree.schema.columns[draft.feature]
    if column.kind is not Kind.CATEGORY:
        return {}
    if max(draft.branches, default=0) >= len(column.levels):
        raise ValueError(f"{column.name!r} has no level {max(draft.branches)}")
    split = _proposed(editor, draft.node, draft.feature, draft.proposal)[0] if draft.has_unlisted else Split(0)
    unlisted = dict(zip(split.levels, split.branches, strict=True))
    groups: dict[int, list[int]] = {}
    for level, branch in (unlisted | draft.branches).items():
        groups.setdefault(branch, []).append(level)
    return groups


def _proposed(editor: "Editor", node: int, feature: int, proposal: str) -> tuple[Split, int]:
    """The split that a form begins with, and the branch of the missing values if the node has any."""
    if proposal == "each_level":
        return Split(feature), STOP
    is_present = not proposal and editor.tree.feature[node] == feature
    try:
        tree = editor.tree if is_present else editor.preview(node, feature).tree
    except ValueError:  # no split of this column gains anything
        return Split(feature), STOP
    split, missing = tree.splits.at_node(node)[0], tree.missing.item(node)
    is_own = missing == Question(split).n_value_branches
    return split, missing if is_own or (is_present and tree.missing_seen[node]) else STOP


def _letter(branch: int) -> str:
    return ascii_uppercase[branch] if branch < len(ascii_uppercase) else str(branch + 1)


def _below(tree: Tree, node: int) -> np.ndarray:
    """A mask of a node's descendants. Those of one depth are adjacent."""
    below, first, last = np.zeros(tree.n_nodes, bool), node, node
    while first <= last:
        first, last = tree.first_child[first], tree.first_child[last] + tree.n_children[last] - 1
        below[first : last + 1] = True
    return below


def _renumbered(scene: Scene, drafted: Tree, present: Tree, node: int) -> Scene:
    """The scene of a drafted tree, in which a click selects a node of the present one. New nodes select none."""
    numbers = dict(zip(*(np.flatnonzero(~_below(tree, node)).tolist() for tree in (drafted, present)), strict=True))
    return scene._replace(groups=[group._replace(node=numbers.get(group.node)) for group in scene.groups])
