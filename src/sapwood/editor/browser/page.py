"""The editor's page for one tree in one language: the report's parts, the scores by step, and each node's columns."""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from sapwood.editor.browser.chart import Chart
from sapwood.editor.browser.templates import TEMPLATES
from sapwood.editor.browser.workspace import Document
from sapwood.evaluation.presentation import SCORES
from sapwood.explain import spelling
from sapwood.explain.language import speaker
from sapwood.explain.rules import RuleWriter
from sapwood.explain.worksheet import candidate_in_words
from sapwood.export.sql.dialects import DIALECTS
from sapwood.report.page import heading
from sapwood.report.panel import NodeTotals, Panel
from sapwood.report.view import Source, View
from sapwood.tree.reach import Arrivals
from sapwood.tree.schema import Kind
from sapwood.tree.tree import Tree

HEADLINE_SCORES = {"rate": ["auc", "log_loss"], "accuracy": ["accuracy", "log_loss"], "mean": ["r2", "rmse"]}
SPARKLINE_ROWS = 100_000  # a larger node's small charts are made from a sample
FEW_COLUMNS = 12  # a longer list can be searched
HISTORY_SIZE = (200, 44)  # of the chart of the scores by step


class Score(NamedTuple):
    title: str
    meaning: str
    held_out: str  # empty if no rows are held out
    training: str


class Ranked(NamedTuple):
    """One column in a node's list."""

    feature: int
    name: str
    words: str  # its best split, or why it has none
    score: str
    strength: float  # as a percentage of the best column's score
    is_asked: bool  # the node's own split is on it


class History(NamedTuple):
    title: str
    lines: dict[str, list[list[float]]]  # the points of "train" and "held_out"
    remark: str
    has_fallen: bool


class Page:
    def __init__(self, document: Document, version: int, lang: str) -> None:
        self.document, self.editor, self.tree = document, document.editor, document.editor.tree
        self.version, self.lang, self.say = version, lang, speaker(lang)
        self.view = self.view_of(self.tree)

    def view_of(self, tree: Tree, reveal: Collection[int] = ()) -> View:
        editor, validation = self.editor, self.document.validation(tree, self.lang)
        source = Source.of(validation, editor.held_out is not None)
        if editor.held_out is not None and self.document.may_have_seen_held_out:
            source = source._replace(caveat=self.say("The saved tree may have been fitted on these rows."))
        return View(validation, self.document.scored_rows, source, reveal=reveal)

    def html(self, notice: str, has_first_screen: bool) -> str:
        """The frame, which asks for its `scene` once it has loaded."""
        return TEMPLATES.get_template("editor.html").render(
            heading(self.view), notice=notice, has_first_screen=has_first_screen, dialects=DIALECTS
        )

    def scene(self, node: int) -> dict[str, Any]:
        """What page.js shows, with a node selected and its branches in sight."""
        view, editor = self.view, self.editor
        view = View(view.validation, view.examples, view.source, reveal=[node, *self.tree.children(node)])
        parts = view.parts() | {
            "size": Markup.escape(view.wording.leaves()),
            "scores": _macro("scores", self),
            "warnings": _macro("warnings", editor.warnings_in(self.lang)),
        }
        steps = {"undo": editor.can_undo, "redo": editor.can_redo}
        return {"version": self.version, "node": node, "parts": parts, "unfolded": view.unfolded(), "can": steps}

    def panel(self, node: int) -> str:
        panel, columns = panel_of(self._totals, node), self._ranked(node) if self.tree.rows[node] else []
        return TEMPLATES.get_template("node.html").render(
            node=panel, columns=columns, score_name=self.editor.score_name, has_search=len(columns) > FEW_COLUMNS
        )

    def sparkline(self, node: int, feature: int) -> str:
        """Levels stand in the order of the best split's branches, as in the words beside them."""
        here, split = self.editor.arrivals(node), dict(self.editor.ranking(node))[feature].split
        step = 1 + len(here.rows) // SPARKLINE_ROWS
        chart = self.chart(Arrivals(here.rows[::step], here.part[::step]), feature, small=True)
        branch_of = dict(zip(split.levels, split.branches, strict=True)) if split else {}
        return _macro("sparkline", sorted(chart.bars, key=lambda bar: branch_of.get(bar.level, 0)), chart.missing)

    def chart(self, here: Arrivals, feature: int, small: bool = False) -> Chart:
        return Chart(self.view.wording, self.editor.examples, here, feature, small)

    @cached_property
    def _totals(self) -> NodeTotals:
        return NodeTotals(self.view)

    def _ranked(self, node: int) -> list[Ranked]:
        ranking = self.editor.ranking(node)
        best = max((candidate.score for _, candidate in ranking if candidate.score > 0), default=1.0)
        found = []
        for feature, candidate in ranking:
            if self.tree.schema.columns[feature].kind is Kind.IGNORED:
                continue
            words = candidate_in_words(self.view.wording, self.editor._learner, candidate) or self.say("no split")
            words = self.say.joined("; ", filter(None, [words, self.say(candidate.objection)]))
            score = "–" if np.isnan(candidate.score) else spelling.rounded(candidate.score, 3)
            strength = round(100 * candidate.score / best, 1) if candidate.score > 0 else 0.0
            name = self.view.wording.names[feature]
            found.append(Ranked(feature, name, words, score, strength, feature == self.tree.feature[node]))
        return found

    # The scores

    def scores(self, state: Any = None) -> list[Score]:
        """Those of the present tree, or of another of the editor's states."""
        scores, text = (state or self.editor).scores, self.view.shown.score_text
        return [
            Score(
                *map(self.say, SCORES[name]),
                *(text(name, scores[side][name]) if name in scores[side] else "" for side in ("held_out", "train")),
            )
            for name in HEADLINE_SCORES[self.view.shown.measure]
        ]

    def history(self) -> History:
        """The first of the scores, of which more is better, at each step so far."""
        name, states, say = HEADLINE_SCORES[self.view.shown.measure][0], self.editor.states, self.say
        series = {s: np.array([state.scores[s].get(name, np.nan) for state in states]) for s in ("train", "held_out")}
        series = {side: scores for side, scores in series.items() if np.isfinite(scores).all()}
        everything = np.concatenate([*series.values()] or [np.zeros(1)])
        (width, height), low, span = HISTORY_SIZE, everything.min(), np.ptp(everything) or 1.0
        across = np.linspace(0, width * min((len(states) - 1) / 4, 1), len(states))
        lines = {
            side: np.column_stack([across, height * (1 - (scores - low) / span)]).round(1).tolist()
            for side, scores in series.items()
        }
        held_out = series.get("held_out", np.zeros(1)).round(3)
        best, remark = int(held_out.argmax()), say("The scores follow every step.")
        if has_fallen := bool(held_out[-1] < held_out[best]):
            leaves = states[best].tree.n_leaves
            size = say("1 leaf") if leaves == 1 else say("{:,} leaves", leaves)
            remark = say("Held-out was best with {}: {}", size, self.view.shown.score_text(name, held_out[best]))
        elif len(held_out) > 1:
            remark = say("No earlier step did better.")
        return History(say("{} by step", say(SCORES[name][0])), lines, remark, has_fallen)


def panel_of(totals: NodeTotals, node: int) -> Panel:
    writer = RuleWriter(totals.wording)
    ((_, path),) = writer.paths({node})
    return Panel(totals, node, writer.rule(path), totals.wording.branches(node, path) or None)


def _macro(name: str, *arguments: Any) -> Markup:
    return getattr(TEMPLATES.get_template("editor_parts.html").module, name)(*arguments)
