"""One tree on one table, as the parts of the page. The report has a view for each subtree."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from markupsafe import Markup

from sapwood.data.examples import Examples
from sapwood.draw.diagonal_chart import DiagonalChart
from sapwood.draw.picture import Options, Picture, compose
from sapwood.draw.scene import Scene
from sapwood.draw.svg import paint
from sapwood.evaluation import errors
from sapwood.evaluation.metrics import Predictions
from sapwood.evaluation.outcomes import predictions_of
from sapwood.evaluation.presentation import SCORES, Column, Presentation
from sapwood.evaluation.validation import Validation
from sapwood.explain.wording import SPREAD_ROWS, Wording
from sapwood.report.templates import TEMPLATES

PARTS = ("size", "scores", "rules", "validation", "fit", "importances")  # macros of parts.html

FOLDED_LEAVES, UNFOLDED_LEAVES = 32, 500  # in the two pictures
PAPER = (1800, 1000)  # the largest picture that can be read on a printed page
MOST_FEATURES = 30
MOST_CLASSES = 20
FEWEST_FOR_A_MEAN, FEWEST_FOR_AN_INTERVAL = 2, 3  # with fewer rows, these would give the rows' own targets away


class Source(NamedTuple):
    """What the rows are, and what that means for figures counted on them."""

    name: str
    size: str
    caveat: str
    is_training: bool

    @classmethod
    def of(cls, validation: Validation, held_out: bool | None) -> "Source":
        wording = validation.presentation().wording
        say, size = wording.say, wording.rows(round(validation.totals.rows.sum()))
        if held_out:
            return cls(say("Held-out data"), size, say("The tree was not fitted on these rows."), False)
        if held_out is not None or validation.on_training_rows:
            caveat = say("The tree was fitted on these rows, so the figures flatter it.")
            return cls(say("Training data"), size, caveat, True)
        caveat = say("Not the table that the tree was fitted on: held-out figures, if it saw none of these rows.")
        return cls(say("Other data"), size, caveat, False)


class Cell(NamedTuple):
    text: str
    order: str  # the number that it is sorted by
    interval: str = ""
    bar: float = 0  # as a share of the column's largest


class Rule(NamedTuple):
    node: int
    text: str
    flags: str
    cells: list[Cell]


class View:
    """The tree that ``validation`` is of, on the same ``examples``.

    ``numbers`` is given for a subtree: each of its nodes' numbers in the model, by which the page calls them. The nodes
    in ``reveal`` are never folded away.
    """

    def __init__(
        self,
        validation: Validation,
        examples: Examples,
        source: Source,
        numbers: np.ndarray | None = None,
        reveal: Collection[int] = (),
    ) -> None:
        self.reveal = reveal
        self.validation, self.tree, self.examples, self.source = validation, validation.tree, examples, source
        # Real rows are needed only to rank the terms of equations.
        self.X = examples.X[:: 1 + examples.n_rows // SPREAD_ROWS] if self.tree.equations else validation.odd_values
        self.wording = Wording(self.tree, validation.lang, typeset=True, X=self.X, numbers=numbers)
        self.shown = Presentation(_without_single_rows(validation), self.wording, validation.lang)
        self.say, self.numbers, self.is_model = self.wording.say, self.wording.numbers, numbers is None

    def parts(self) -> dict[str, Markup]:
        """The HTML of each element, by its id."""
        macros, scene = TEMPLATES.get_template("parts.html").module, self.scene()
        pictures = {"picture": Markup(paint(scene)), "printed": Markup(self._printed(scene))}
        return {name: getattr(macros, name)(self) for name in PARTS} | pictures

    def scene(self) -> Scene:
        return self._folded.scene()

    def _printed(self, on_screen: Scene) -> str:
        """A picture that is folded until it can be read on paper, unless that on the screen can be."""
        if self._unfolded is self._folded and on_screen.width <= PAPER[0] and on_screen.height <= PAPER[1]:
            return ""
        scene = compose(self.tree, replace(self._folded.options, max_leaves=None, shape=PAPER))
        return paint(scene._replace(groups=[group._replace(node=None) for group in scene.groups]))

    def unfolded(self) -> str | None:
        """A picture that has the node of every rule, unless that among the parts has."""
        return None if self._unfolded is self._folded else paint(self._unfolded.scene())

    @property
    def nodes(self) -> np.ndarray:
        """A mask of the nodes that can be selected."""
        return self._folded.shown | self._unfolded.shown

    @cached_property
    def _folded(self) -> Picture:
        return self._picture(FOLDED_LEAVES)

    @cached_property
    def _unfolded(self) -> Picture:
        return self._folded if self._folded.shown.all() else self._picture(UNFOLDED_LEAVES)

    def _picture(self, max_leaves: int) -> Picture:
        lang = self.validation.lang
        options = Options(max_leaves=max_leaves, lang=lang, numbers=self.numbers, X=self.X, reveal=self.reveal)
        return Picture(self.tree, options)

    # What the templates ask for

    @property
    def size(self) -> str:
        return self.say("{} (the model)", self.wording.leaves()) if self.is_model else self.wording.leaves()

    def headline_scores(self) -> list[tuple[str, str, str]]:
        """A few titles, each with its figure on these rows and, if they are others, in training."""
        shown, validation, found = self.shown, self.validation, []
        if shown.measure != "accuracy":
            column, *figures = shown.overall()[-1]
            found.append((column.title, *(shown.spell(column.kind, figure) for figure in figures)))
        names = {"rate": ["auc", "ks"], "mean": ["rmse", "r2"], "accuracy": ["accuracy", "auc"]}[shown.measure]
        for name in names + ["cost"] * ("cost" in validation.scores) + ["psi"] * (not self.source.is_training):
            trained = shown.score_text(name, validation.train_scores[name]) if name in validation.train_scores else ""
            found.append((self.say(SCORES[name][0]), shown.score_text(name, validation.scores[name]), trained))
        return [(title, figure, "" if self.source.is_training else trained) for title, figure, trained in found]

    def score_texts(self) -> pd.DataFrame:
        texts = self.shown.score_texts()
        if self.source.is_training:
            texts = texts[:-1].drop(columns=self.say("training"), errors="ignore")  # the last score is the PSI
        return texts.rename(columns={self.say("validation"): self.source.name})

    def findings(self) -> list[str]:
        if self.source.is_training:
            return [
                self.source.caveat,
                self.say("To see how it holds up, make the report on rows that it has not seen."),
            ]
        return self.shown.findings()

    def charts(self) -> list[DiagonalChart]:
        charts, is_training = self.shown.charts(), self.source.is_training
        if "gains" in charts:
            own, *trained = charts["gains"].series
            series = [own._replace(name=self.source.name), *([] if is_training else trained)]
            charts["gains"] = charts["gains"]._replace(series=series)
        return [chart for name, chart in charts.items() if name != "population" or not is_training]

    @cached_property
    def rule_columns(self) -> list[Column]:
        """The training figures come last. An interval stands below its figure, and so has no column."""
        columns = [column for column in self.shown.columns() if not column.name.endswith(("_low", "_high"))]
        trained = [column for column in columns if column.name.startswith("train_")]
        return [column for column in columns if column not in trained] + trained * (not self.source.is_training)

    def rule_rows(self) -> list[Rule]:
        shown, nodes = self.shown, self.shown.table["leaf"].to_numpy()
        places = np.flatnonzero(self.nodes[nodes])
        flags = [""] * len(nodes) if self.source.is_training else shown.flags()
        texts = shown.rule_texts(nodes[places].tolist())
        columns = [self._cells(column, places) for column in self.rule_columns]
        rows = zip(places, texts, *columns, strict=True)
        return [Rule(self.numbers[nodes[place]], text, flags[place], cells) for place, text, *cells in rows]

    def _cells(self, column: Column, places: np.ndarray) -> list[Cell]:
        shown, values = self.shown, np.array(self.shown.values(column))[places]
        order = np.unique(values, return_inverse=True)[1] if column.kind == "text" else values
        cells = [Cell(shown.spell(column.kind, value), f"{key:.8g}") for value, key in zip(values, order, strict=True)]
        if column.name != shown.measure:
            return cells
        low, high = (shown.table[f"{column.name}_{end}"].to_numpy()[places] for end in ("low", "high"))
        lengths = np.nan_to_num(values).clip(0)
        bars = (lengths / (lengths.max(initial=0) or 1)).round(2)
        return [
            cell._replace(interval=shown.interval(*ends), bar=bar)
            for cell, bar, *ends in zip(cells, bars, low, high, strict=True)
        ]

    def rule_notes(self) -> list[str]:
        found = [self.say("The small figures are 95% intervals.")]
        if (n_listed := np.count_nonzero(self.nodes & (self.tree.n_children == 0))) < self.tree.n_leaves:
            template = "These are the {:,} leaves that the picture has room for. The validation pack lists all {:,}."
            found.append(self.say(template, n_listed, self.tree.n_leaves))
        return found + self.shown.model_notes()

    def importances(self) -> list[tuple[str, float]]:
        shares = self.tree.importances()
        largest = np.argsort(-shares, kind="stable")[:MOST_FEATURES]
        return [(self.wording.names[feature], shares[feature]) for feature in largest if shares[feature] > 0]

    @property
    def _predictions(self) -> Predictions:
        return predictions_of(self.tree, self.examples.X, self.examples.y, self.examples.weight)[1]

    def confusion(self) -> tuple[list[str], list[str], np.ndarray]:
        """The names of the actual and of the predicted classes, and the counts."""
        classes = np.sort(np.argsort(-self.tree.observed[0], kind="stable")[:MOST_CLASSES])
        counts = errors.confusion_matrix(self._predictions.summed(), classes)
        names = [*(self.wording.classes[k] for k in classes), self.say("other classes")]
        n_actual, n_predicted = (len(classes) + bool(others.any()) for others in (counts[-1], counts[:, -1]))
        return names[:n_actual], names[:n_predicted], counts[:n_actual, :n_predicted]

    def residuals(self) -> errors.Histogram:
        return errors.residual_histogram(self._predictions)


def _without_single_rows(validation: Validation) -> Validation:
    if "mean" not in validation.table:
        return validation
    table = validation.table.copy()
    table.loc[table["rows"] < FEWEST_FOR_A_MEAN, ["mean", "lift"]] = np.nan
    table.loc[table["rows"] < FEWEST_FOR_AN_INTERVAL, ["mean_low", "mean_high"]] = np.nan
    return replace(validation, table=table)
