"""A validation for a reader: the words, columns and charts that the text, the workbook and the report share."""

from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from sapwood.draw.colours import CLASSES, OTHER
from sapwood.draw.diagonal_chart import DiagonalChart, Series
from sapwood.evaluation.inference import psi_by_chance
from sapwood.evaluation.segments import measure_of
from sapwood.explain import spelling
from sapwood.explain.notes import notes
from sapwood.explain.rules import rule_texts
from sapwood.explain.wording import Wording

if TYPE_CHECKING:
    from sapwood.evaluation.validation import Validation

SOME_SHIFT, MAJOR_SHIFT = 0.1, 0.25  # the usual limits of the population stability index
MOST_PRINTED = 40  # segments
MOST_NAMED = 10  # segments whose changes are spelt out
MOST_LABELLED = 30  # points in a chart
LABEL_ROOM = (0.07, 0.04)  # across and up, as shares of a chart's side

SCORES = {  # each with its title and what it means
    "auc": ("AUC", "The chance that a row of a class is ranked above a row outside it. 0.5 is no skill."),
    "gini": ("Gini coefficient", "2 × AUC − 1."),
    "ks": ("KS", "The widest distance between the cumulative shares of events and of other rows."),
    "log_loss": ("log loss", "The error of the probabilities, on a logarithmic scale. Lower is better."),
    "brier": ("Brier score", "The squared error of the probabilities. Lower is better."),
    "accuracy": ("accuracy", "The share of rows that are given their own class."),
    "cost": ("cost per row", "What the mistakes cost, by the model's own costs."),
    "rmse": ("RMSE", "The root of the mean squared error."),
    "mae": ("mean absolute error", "The mean distance between the outcome and the prediction."),
    "r2": ("R²", "The share of the variance that is explained. 0 is no skill."),
    "poisson_deviance": ("Poisson deviance", "The error of the predicted counts. Lower is better."),
    "psi": ("PSI", "How far the segments' shares have moved. Under 0.1 is stable, and over 0.25 a major shift."),
}


class Column(NamedTuple):
    """A column of the table of segments."""

    name: str
    title: str
    kind: str  # how its values are written: "count", "share", "rate", "lift", "amount" or "text"


class Presentation:
    """One validation in one language."""

    def __init__(self, validation: "Validation", wording: Wording, lang: str) -> None:
        self.validation, self.tree, self.table, self.lang = validation, validation.tree, validation.table, lang
        self.wording, self.say, self.measure = wording, wording.say, measure_of(self.tree)
        self.has_outcomes = self.measure in self.table
        self.outcome_kind = "amount" if self.measure == "mean" else "rate"
        self.leaves = wording.numbers[self.table["leaf"]]  # what each segment is called

    @cached_property
    def rules(self) -> list[str]:
        return self.rule_texts(self.table["leaf"].tolist())

    def rule_texts(self, nodes: list[int]) -> list[str]:
        texts = rule_texts(self.wording, nodes)
        return [texts[node] for node in nodes]

    def interval(self, low: float, high: float) -> str:
        return "" if np.isnan(low) else self.say("{} to {}", *(self.spell(self.outcome_kind, x) for x in (low, high)))

    def spell(self, kind: str, value: Any) -> str:
        if kind == "text":
            return str(value)
        spellings: dict[str, Any] = {
            "count": spelling.count,
            "share": _percent,
            "rate": _percent,
            "lift": spelling.lift,
        }
        return "–" if np.isnan(value) else spellings.get(kind, self.wording.amount)(value)

    # The summary

    @property
    def outcome_title(self) -> str:
        if self.measure == "rate":
            return self.say("rate of {}", self.event)
        if self.wording.exposure is not None:
            return self.say("{0} per {1}", self.wording.target, spelling.literal(self.wording.exposure))
        return self.say("mean of {}", self.wording.target) if self.measure == "mean" else self.say("accuracy")

    @property
    def event(self) -> str:
        """Its label, after the target's name unless it speaks for itself."""
        name = self.wording.event_name or ""
        is_code = name[0] in "-0123456789" or name.lower() in ("true", "false", "yes", "no", "y", "n", "是", "否")
        return f"{self.wording.target} = {name}" if is_code else name

    def overall(self) -> list[tuple[Column, float, float]]:
        """The whole table's figures, on these rows and in training."""
        say, tree, table = self.say, self.tree, self.table
        found = [(Column("rows", say("rows"), "count"), round(table["rows"].sum()), tree.rows[0])]
        if self.validation.weighted:
            found.append((Column("weight", say("weight"), "count"), table["weight"].sum(), tree.weight[0]))
        if self.measure != "accuracy":
            total = table["events"].sum() if self.has_outcomes else np.nan
            before = tree.observed[0, tree.schema.target.ranked_output]
            if self.measure == "rate":
                found.append((Column("events", say("events"), "count"), total, before * tree.weight[0]))
            outcome = Column(self.measure, self.outcome_title, self.outcome_kind)
            found.append((outcome, total / table["weight"].sum(), before))
        return found

    def headline(self) -> str:
        say, overall = self.say, self.overall()
        text = say("Validation of the tree for {} on {}", self.wording.target, self.wording.rows(overall[0][1]))
        if not self.has_outcomes or self.measure == "accuracy":
            return text
        column, *figures = overall[-1]
        return say("{}: {} {} ({} in training)", text, column.title, *(self.spell(column.kind, x) for x in figures))

    def scores(self) -> pd.DataFrame:
        """A row for each score, by its name; a column for these rows, and where known for training and the root."""
        validation, say = self.validation, self.say
        columns = {
            say("validation"): validation.scores,
            say("training"): validation.train_scores,
            say("with no split"): validation.baseline_scores,
        }
        return pd.DataFrame({title: scores for title, scores in columns.items() if scores}, list(validation.scores))

    def score_text(self, name: str, score: float) -> str:
        if np.isnan(score):
            return "–"
        in_units = name in ("rmse", "mae", "cost", "poisson_deviance") or (name == "brier" and 0 < score < 0.01)
        return spelling.rounded(score) if in_units else f"{round(score, 3) + 0.0:.3f}"

    def score_texts(self) -> pd.DataFrame:
        scores = self.scores()
        rows = [
            [self.say(SCORES[name][0]), *(self.score_text(name, x) for x in row)] for name, row in scores.iterrows()
        ]
        return pd.DataFrame(rows, columns=["", *scores.columns])

    # The segments

    def columns(self) -> list[Column]:
        """The columns of figures, which stand between a segment's number and its rule."""
        say, measure, kind = self.say, self.measure, self.outcome_kind
        trained = {"rate": say("training rate"), "mean": say("training mean"), "accuracy": say("training accuracy")}
        columns = [
            Column("rows", say("rows"), "count"),
            *[Column("weight", say("weight"), "count")] * self.validation.weighted,
            Column("share", say("share"), "share"),
            Column("train_share", say("training share"), "share"),
            *[Column("events", say("events"), "count")] * (measure == "rate"),
            Column(measure, self.outcome_title if measure == "rate" else say(measure), kind),
            Column(f"{measure}_low", say("95% low"), kind),
            Column(f"{measure}_high", say("95% high"), kind),
            Column(f"train_{measure}", trained[measure], kind),
            Column("lift", say("lift"), "lift"),
        ]
        if measure == "rate" and self.has_outcomes:
            columns += [Column("cum_share", say("cum. share"), "share")]
            columns += [Column("cum_events", say("cum. events"), "share")]
        predicted = [Column("prediction", say("prediction"), "text")] * (measure == "accuracy")
        return predicted + [column for column in columns if column.name in self.table]

    def values(self, column: Column) -> list[Any]:
        if column.name == "prediction":
            return [self.wording.classes[k] for k in self.tree.decision[self.table["leaf"]]]
        return self.table[column.name].tolist()

    def flags(self) -> list[str]:
        """For each segment, its clear changes in a few words."""
        say = self.say
        up, down = {
            "rate": (say("rate up"), say("rate down")),
            "mean": (say("mean up"), say("mean down")),
            "accuracy": (say("accuracy up"), say("accuracy down")),
        }[self.measure]
        words = {
            "share_change": ("", say("share up"), say("share down")),
            "outcome_change": ("", up, down),
            "rank_change": ("", say("rank up"), say("rank down")),
        }
        columns = [
            [texts[change] for change in self.table[name]] for name, texts in words.items() if name in self.table
        ]
        return [say.listed([text for text in row if text]) for row in zip(*columns, strict=True)]

    def segment_texts(self) -> pd.DataFrame:
        """The table for the eye. A long one has only its two ends."""
        places = np.arange(len(self.table))
        if len(places) > MOST_PRINTED:
            places = np.r_[places[: MOST_PRINTED // 2], places[-MOST_PRINTED // 2 :]]
        texts = {self.say("leaf"): self.leaves[places]}
        for column in self.columns():
            values = self.values(column)
            texts[column.title] = [self.spell(column.kind, values[place]) for place in places]
        return pd.DataFrame(texts | {self.say("rule"): [self.rules[place] for place in places]})

    def text(self) -> str:
        scores, segments = self.score_texts(), self.segment_texts()
        with pd.option_context("display.unicode.east_asian_width", True):
            score_lines = scores.set_index("").rename_axis(None).to_string().splitlines()
            figures = segments.iloc[:, :-1].assign(**{" ": ""}).set_index(" ").rename_axis(None).to_string()
        rules = [segments.columns[-1], *(rule.replace("\n", " ") for rule in segments.iloc[:, -1])]
        lines = [f"{line[2:]}  {rule}" for line, rule in zip(figures.splitlines(), rules, strict=True)]
        if (hidden := len(self.table) - len(segments)) > 0:
            lines.insert(1 + MOST_PRINTED // 2, self.say("... and {:,} more segments", hidden))
        return "\n".join([self.headline(), "", *score_lines, "", *lines, "", *self.findings(), *self.notes()])

    # What changed

    def findings(self) -> list[str]:
        """A verdict on the population, and then the segments whose share, outcome or rank has clearly changed."""
        say, changes = self.say, self.table.filter(like="_change") != 0
        changed = self.table.assign(n_changes=changes.sum(axis=1)).query("n_changes > 0")
        places = changed.sort_values(["n_changes", "share"], ascending=False).index
        found = [self._changes_of(place) for place in places[:MOST_NAMED]]
        if rest := [str(leaf) for leaf in self.leaves[places[MOST_NAMED:]]]:
            listed = say.listed(rest[:MOST_PRINTED] + ["…"] * (len(rest) > MOST_PRINTED))
            found.append(say("Other leaves that have changed: {}.", listed))
        if not found and not self.has_outcomes:
            found.append(say("No segment's share has clearly changed since training."))
        return [self._verdict(), *(found or [say("No segment has clearly changed since training.")])]

    def _verdict(self) -> str:
        say, psi = self.say, self.validation.scores["psi"]
        by_chance = psi_by_chance(len(self.table), self.validation.totals.whole_sample_size, self.tree.sample_size[0])
        if psi < SOME_SHIFT:
            return say("The population is stable (PSI {:.3f}).", psi)
        if psi < by_chance:
            return say("There are too few rows to tell whether the population has shifted (PSI {:.3f}).", psi)
        if psi < MAJOR_SHIFT:
            return say("The population has shifted somewhat (PSI {:.3f}).", psi)
        return say("The population has shifted a lot (PSI {:.3f}).", psi)

    def _changes_of(self, place: int) -> str:
        say, row, clauses = self.say, self.table.loc[place], []
        for change, title, name, kind in (
            ("share_change", say("share of rows"), "share", "share"),
            ("outcome_change", self.outcome_title, self.measure, self.outcome_kind),
        ):
            if row.get(change):
                template = "the {} rose from {} to {}" if row[change] > 0 else "the {} fell from {} to {}"
                clauses.append(
                    say(template, title, self.spell(kind, row[f"train_{name}"]), self.spell(kind, row[name]))
                )
        if row.get("rank_change"):
            now = 1 + int((self.table[self.measure] > row[self.measure]).sum())
            clauses.append(say("its rank went from {} to {}", place + 1, now))
        return say("Leaf {}: {}.", self.leaves[place], reduce(partial(say, "{}; {}"), clauses))

    def model_notes(self) -> list[str]:
        """What a reader must know besides the rules, to reach the model's answers."""
        return notes(self.wording, self.tree.n_children > 0, training_figures=False)

    def notes(self, provenance: bool = True) -> list[str]:
        """What a reader must know to take the figures rightly."""
        say, tree, validation, found = self.say, self.tree, self.validation, []
        totals = validation.totals
        if provenance and validation.on_training_rows:
            found.append(say("The tree was fitted on these rows, so the figures flatter it."))
        if not self.has_outcomes:
            found.append(say("The outcomes are not given, so only the population is compared."))
        elif self.measure != "mean" and (unknown := 1 - totals.sums.sum() / totals.weight.sum()) > 1e-9:
            found.append(say("{} of the rows have a class that the model has never seen.", spelling.rate(unknown)))
        if validation.weighted:
            found.append(say("All figures but the numbers of rows use the weights."))
        elif not np.allclose(tree.weight, tree.rows):
            found.append(say("The training figures use weights, but these rows were given none."))
        if tree.class_weight is not None and self.has_outcomes:
            found.append(say("Class weights move the probabilities from the true rates, which raises the log loss."))
        if (totals.rows % 1).any():
            found.append(say("A row that is shared among branches counts in each segment by its part."))
        return found

    # Charts

    def charts(self) -> dict[str, DiagonalChart]:
        charts = {}
        if self.has_outcomes and self.table[self.measure].notna().any():
            gains = self.table.get("cum_events")
            if gains is not None and gains.notna().all() and (self.table["events"] >= 0).all():
                charts["gains"] = self._gains()
            charts["calibration"] = self._calibration()
        return charts | {"population": self._population()}

    def _gains(self) -> DiagonalChart:
        say = self.say
        curves = [
            Series(
                name, np.r_[0, self.table[f"{prefix}cum_share"]], np.r_[0, self.table[f"{prefix}cum_events"]], colour
            )
            for name, prefix, colour in ((say("validation"), "", CLASSES[0]), (say("training"), "train_", OTHER))
        ]
        whole = say("share of all {}", self.event if self.measure == "rate" else self.wording.target)
        curves = [curve for curve in curves if np.isfinite(curve.y).all()]
        return DiagonalChart(say("Gains"), say("share of rows, highest first"), whole, say("at random"), curves, True)

    def _calibration(self) -> DiagonalChart:
        say, measure = self.say, self.measure
        x, x_title = "predicted", say("predicted") if measure == "mean" else say("predicted probability")
        if self.tree.class_weight is not None:  # its probabilities are not meant as rates
            x, x_title = f"train_{measure}", say("in training")
        if len(self.table) <= MOST_LABELLED:
            points = self._points(say("leaves, with 95% intervals"), x, measure)
        else:
            points = self._pooled(say("leaves, pooled into tenths of the rows"), x, measure)
        return DiagonalChart(say("Calibration"), x_title, self.outcome_title, say("equal"), [points], measure != "mean")

    def _population(self) -> DiagonalChart:
        say = self.say
        points = self._points(say("segments"), "train_share", "share")
        return DiagonalChart(say("Population"), say("training share"), say("share"), say("equal"), [points], True)

    def _pooled(self, name: str, x: str, y: str) -> Series:
        """Neighbours in the model's order, averaged: singly, many small leaves show only noise."""
        table = self.table.dropna(subset=[x, y])
        tenth = ((table["cum_share"] - table["share"] / 2) * 10).astype(int)
        sums = table[[x, y]].mul(table["share"], axis=0).groupby(tenth).sum()
        means = sums.div(table["share"].groupby(tenth).sum(), axis=0).to_numpy()
        return Series(name, means[:, 0], means[:, 1], CLASSES[0], joined=False)

    def _points(self, name: str, x: str, y: str) -> Series:
        table = self.table.dropna(subset=[x, y])
        points = table[[x, y]].to_numpy()
        labels = _labels(points, self.leaves[table.index]) if 0 < len(table) <= MOST_LABELLED else ()
        interval = (table[end].to_numpy() if end in table else None for end in (f"{y}_low", f"{y}_high"))
        return Series(name, points[:, 0], points[:, 1], CLASSES[0], False, labels, *interval)


def _labels(points: np.ndarray, names: np.ndarray) -> tuple[str, ...]:
    """Each point's name, or nothing where it would run into another. Points far from the diagonal go first."""
    labels = [""] * len(points)
    named: list[int] = []
    room = np.multiply(LABEL_ROOM, points.max() - min(points.min(), 0))
    for place in np.argsort(-np.abs(points[:, 1] - points[:, 0])):
        if not (np.abs(points[named] - points[place]) <= room).all(axis=1).any():
            labels[place] = str(names[place])
            named.append(place)
    return tuple(labels)


def _percent(share: float) -> str:
    """Always with a decimal, so that a column lines up."""
    text = spelling.rate(share)
    return text if "." in text else text.replace("%", ".0%")
