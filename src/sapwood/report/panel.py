"""What the page says of one selected node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from sapwood.evaluation.outcomes import ratio
from sapwood.explain import spelling
from sapwood.explain.language import COLUMN_TITLES
from sapwood.explain.rules import RuleWriter
from sapwood.explain.wording import Wording
from sapwood.explain.worksheet import Worksheets
from sapwood.report.templates import TEMPLATES
from sapwood.report.view import FEWEST_FOR_A_MEAN, MOST_FEATURES, View
from sapwood.tree import predict
from sapwood.tree.conditions import Branch
from sapwood.tree.reach import Arrivals, arrivals

WORKSHEET_ROWS = 20_000  # a larger node's worksheet is made from a sample
MOST_WORKSHEET_LINES = 3_000  # questions times features; the smallest questions go without
FEWEST_FOR_SPLITS = 10  # the best splits of fewer rows, feature by feature, would nearly spell those rows out
MOST_BRANCHES = 30
WORKSHEET_FIGURES = ("score", "gain", "gain_ratio", "gini", "error_reduction", "adjusted_p")  # as many as fit


class Line(NamedTuple):
    """One feature in a worksheet."""

    name: str
    figures: list[str]
    split: str
    note: str
    chosen: bool


class Sheet(NamedTuple):
    about: str
    titles: Sequence[str] = ()
    lines: Sequence[Line] = ()


class Side(NamedTuple):
    """One table's totals at every node, of the rows that end there or below."""

    name: str
    rows: np.ndarray
    weight: np.ndarray
    sums: np.ndarray


class NodeTotals:
    """What the panels of one tree's nodes share."""

    def __init__(self, view: View) -> None:
        self.view = view
        tree, totals = view.tree, view.validation.totals
        self.wording = Wording(tree, view.validation.lang, typeset=True, X=view.X)
        self.wording.brief = False  # a panel has room for every level
        below = np.column_stack([totals.rows, totals.weight, totals.sums])
        for level in np.split(np.arange(tree.n_nodes), np.flatnonzero(np.diff(tree.depth)) + 1)[:0:-1]:
            np.add.at(below, tree.parent[level], below[level])
        self.sides = [Side(view.say("Training data"), tree.rows, tree.weight, tree.observed * tree.weight[:, None])]
        if not view.source.is_training:
            self.sides.append(Side(view.source.name, below[:, 0], below[:, 1], below[:, 2:]))


class Panels(NodeTotals):
    """The report's panels. ``sheets`` works on the training rows if ``on_training_rows``."""

    def __init__(self, view: View, sheets: Worksheets, on_training_rows: bool) -> None:
        super().__init__(view)
        self.sheets, self.on_training_rows = sheets, on_training_rows

    def of(self, questions: np.ndarray, leaves: np.ndarray) -> Iterator[tuple[int, bool, str]]:
        """Each node that is marked in either mask, whether it is shown as a leaf, and its HTML.

        A node can be marked in both, since a question is a leaf of some subtrees.
        """
        tree, writer = self.view.tree, RuleWriter(self.wording)
        paths = dict(writer.paths(set(np.flatnonzero(questions | leaves).tolist())))
        for node in np.flatnonzero(leaves).tolist():
            yield node, True, Panel(self, node, writer.rule(paths[node])).html()
        by_size = np.flatnonzero(questions)[np.argsort(-tree.rows[questions], kind="stable")]
        worked = set(by_size[: max(MOST_WORKSHEET_LINES // len(tree.schema.columns), 1)].tolist())
        on_the_way = np.zeros(tree.n_nodes, bool)
        on_the_way[predict.paths(tree, by_size)[1]] = True
        for node, here in arrivals(tree, self.sheets.examples.X, on_the_way):
            if questions[node]:
                branches = self.wording.branches(node, paths[node])
                rule, rows = writer.rule(paths[node]), here if node in worked else None
                yield node, False, WorkedPanel(self, node, rule, branches, rows).html()


class Panel:
    """What panel.html asks for. A node that is given no ``branches`` is shown as a leaf."""

    def __init__(self, panels: NodeTotals, node: int, rule: str, branches: list[Branch] | None = None) -> None:
        self.panels, self.node, self.rule, self._branches = panels, node, rule, branches or []
        self.tree, self.shown = panels.view.tree, panels.view.shown
        self.wording, self.say = panels.wording, panels.wording.say
        self.is_leaf = branches is None
        self.title = self.say("Leaf {}" if self.is_leaf else "Node {}", node)
        self.question = self.wording.names[self.tree.feature[node]]
        ranked = self.tree.schema.target.ranked_output
        self._output = self.tree.decision[node] if ranked is None else ranked  # what the panel's rates are of

    def html(self) -> str:
        return TEMPLATES.get_template("panel.html").render(node=self)

    def answer(self) -> str:
        say, tree, wording = self.say, self.tree, self.wording
        if tree.equations is not None:
            return say("It predicts by the equation below.")
        answer = wording.answer(self.node)
        if not wording.classes:
            return say("It predicts {}.", answer)
        if tree.class_weight is not None:  # the probability is then no rate, and would seem to contradict the rates
            return say("It predicts {}, by the class weights.", answer)
        probability = spelling.rate(tree.value[self.node, self._output])
        return say(
            "It predicts {}. The probability of {} is {}.", answer, wording.class_noun(self._output), probability
        )

    def terms(self) -> list[tuple[str, str]]:
        """The equation's coefficients, each with what it multiplies."""
        parts = (term.partition(f" {self.wording.times} ") for term in self.wording.equation(self.node))
        return [(coefficient, (times + factor).lstrip()) for coefficient, times, factor in parts]

    def figure_titles(self) -> list[str]:
        say, shown = self.say, self.shown
        outcome = say("rate of {}", self.wording.class_noun(self._output)) if shown.measure == "accuracy" else None
        return [say("rows"), say("share"), outcome or shown.outcome_title, say("lift")]

    def figures(self) -> list[tuple[str, list[str]]]:
        found, spell = [], self.shown.spell
        for side in self.panels.sides:
            outcome, share = self._outcome(side, self.node), side.weight[self.node] / side.weight[0]
            lift = ratio(outcome, self._outcome(side, 0))
            texts = spell("count", side.rows[self.node]), spell("share", share), spell(self.shown.outcome_kind, outcome)
            found.append((side.name, [*texts, spell("lift", float(lift))]))
        return found

    def _outcome(self, side: Side, node: int) -> float:
        if not self.wording.classes and side is not self.panels.sides[0] and side.rows[node] < FEWEST_FOR_A_MEAN:
            return np.nan
        return float(ratio(side.sums[node, self._output], side.weight[node]))

    def branches(self, named: bool = True) -> Iterator[tuple[int, str, list[tuple[str, str]]]]:
        """The largest branches: each one's node, its condition, and for each table its outcome and rows."""
        largest = sorted(self._branches, key=lambda branch: -self.tree.rows[branch.node])[:MOST_BRANCHES]
        for branch in sorted(largest, key=lambda branch: branch.node):
            node = branch.node
            figures = [(self._outcome_text(s, node), self.wording.rows(s.rows[node])) for s in self.panels.sides]
            yield node, self.wording.branch(branch, named), figures

    def _outcome_text(self, side: Side, branch: int) -> str:
        """Among classes of which none is the event, a branch's rate is that of its own answer."""
        if self.shown.measure != "accuracy" or not side.weight[branch]:
            return self.shown.spell(self.shown.outcome_kind, self._outcome(side, branch))
        answer = self.tree.decision[branch]
        return self.wording.rate_of(answer, side.sums[branch, answer] / side.weight[branch])

    def merit(self) -> str:
        """What the question achieved on the training rows, which the tree's own counts tell."""
        tree, nodes = self.tree, [self.node, *self.tree.children(self.node)]
        before, *after = (tree.impurity * tree.split_weight())[nodes]
        removed = spelling.rate(max(1 - sum(after) / before, 0.0) if before > 0 else 0.0)
        if not tree.by_learner[self.node]:
            return self.say("This question was prescribed. In training, it removed {} of the node's impurity.", removed)
        return self.say("In training, this question removed {} of the node's impurity.", removed)


class WorkedPanel(Panel):
    """A question's panel, with a worksheet if it is given the rows that are ``here``."""

    panels: Panels

    def __init__(self, panels: Panels, node: int, rule: str, branches: list[Branch], here: Arrivals | None) -> None:
        super().__init__(panels, node, rule, branches)
        self._here = here

    def worksheet(self) -> Sheet:
        say, here = self.say, self._here
        if here is None:
            return Sheet(say("Only the largest nodes have one here."))
        if (n_rows := len(here.rows)) < 2:
            return Sheet(say("Too few of the rows reach this node."))
        if n_rows > WORKSHEET_ROWS:
            sample = np.random.default_rng(0).choice(n_rows, WORKSHEET_ROWS, replace=False)
            here = Arrivals(here.rows[sample], here.part[sample])
        copies = self.panels.sheets.examples.copies
        on = self.wording.rows(len(here.rows) if copies is None else copies[here.rows].sum())
        on = say("a sample of {}", on) if n_rows > WORKSHEET_ROWS else on
        sheet = self.panels.sheets.on(self.node, here)
        if self.panels.on_training_rows:
            template = "The tree's split beside each other feature's best, on {} of the training data. Score: {}."
        else:
            template = (
                "The tree's split beside each other feature's best, on {} given here. Score: {}. "
                "The question was chosen on other rows, so it need not come first."
            )
        titles = {  # the figures are those of the split that they stand beside
            f"{name}_grouped" if f"{name}_grouped" in sheet else name: say(COLUMN_TITLES[name])
            for name in WORKSHEET_FIGURES
            if name in sheet
        }
        lines = self._lines(sheet, list(titles), with_splits=n_rows >= FEWEST_FOR_SPLITS)
        return Sheet(say(template, on, say(sheet.attrs["score"])), list(titles.values()), lines)

    def _lines(self, sheet: pd.DataFrame, columns: list[str], with_splits: bool) -> list[Line]:
        figures, chosen = sheet[columns].to_numpy(), sheet["chosen"].to_numpy()
        splits, notes, lines = sheet["split"].tolist(), sheet["note"].tolist(), []
        for j in np.lexsort((-sheet["score"].to_numpy(), ~chosen))[:MOST_FEATURES]:
            shows_split = chosen[j] or (with_splits and j not in self.tree.private_features)
            texts = ["–" if np.isnan(figure) else spelling.rounded(figure, 3) for figure in figures[j]]
            lines.append(Line(self.wording.names[j], texts, splits[j] if shows_split else "", notes[j], chosen[j]))
        return lines
