"""How a fitted tree does on new rows: its scores, its segments and the stability of its population."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sapwood._files import atomic_write
from sapwood.evaluation import outcomes
from sapwood.evaluation.metrics import Predictions
from sapwood.evaluation.outcomes import Totals, ratio
from sapwood.evaluation.presentation import Presentation
from sapwood.evaluation.segments import measure_of, segment_table
from sapwood.explain.wording import Wording
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SAME = 1e-9  # relative: the rounding of adding rows up in another order
PICTURES = (".svg", ".png", ".pdf")

_FIGURES = {
    "rate": ["events", "rate", "rate_low", "rate_high", "train_rate", "lift", "cum_share", "cum_events"],
    "mean": ["mean", "mean_low", "mean_high", "train_mean", "lift"],
    "accuracy": ["accuracy", "accuracy_low", "accuracy_high", "train_accuracy"],
}


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """The result of ``validate``. Printing it shows the scores, the segments and the findings. It keeps no rows.

    Attributes
    ----------
    segments : pandas.DataFrame
        A row for each leaf, in falling order of the model's probability or number: ``leaf``, ``rule``, ``rows``,
        ``share`` and ``train_share``. For an event, also ``events``, ``rate``, ``rate_low`` and ``rate_high``
        (Wilson, 95%), ``train_rate``, ``lift``, ``cum_share`` and ``cum_events``. For a number, ``mean``,
        ``mean_low``, ``mean_high``, ``train_mean`` and ``lift``. For classes without an event, ``prediction``,
        and its ``accuracy`` likewise. If the rows have weights, ``weight`` is their sum, and all but ``rows`` use it.
    scores : dict
        ``psi``, the population stability index. With outcomes, also ``accuracy``, ``log_loss``, ``brier``, ``auc``
        and, for an event, ``gini`` and ``ks``; or ``rmse``, ``mae`` and ``r2``. A model with costs adds ``cost``,
        and one of counts ``poisson_deviance``.
    train_scores : dict
        Those of the scores on the training rows that follow from the tree's own counts.
    changes : pandas.DataFrame
        The segments that have clearly changed since training. ``share_change``, ``outcome_change`` and
        ``rank_change`` are 1 for a rise, -1 for a fall and otherwise 0.
    findings : list of str
        The same in words, after a verdict on the population.
    """

    tree: Tree
    totals: Totals
    table: pd.DataFrame  # every figure of the segments
    scores: dict[str, float]
    train_scores: dict[str, float]
    baseline_scores: dict[str, float]  # of giving every row the class rates of all training rows
    odd_values: np.ndarray
    weighted: bool
    lang: str

    @cached_property
    def segments(self) -> pd.DataFrame:
        table, measure = self.table.assign(rule=self.presentation().rules), measure_of(self.tree)
        if measure == "accuracy":
            table["prediction"] = self.tree.label[table["leaf"]]
        names = ["leaf", "rule", "rows", *["weight"] * self.weighted, "share", "train_share", "prediction"]
        return table[[name for name in names + _FIGURES[measure] if name in table]]

    @property
    def changes(self) -> pd.DataFrame:
        changes = self.table.filter(like="_change")
        return self.segments[["leaf", "rule"]].join(changes)[changes.any(axis=1)]

    @property
    def findings(self) -> list[str]:
        return self.presentation().findings()

    @cached_property
    def on_training_rows(self) -> bool:
        """Whether the rows give the very totals of the training rows, of which a tree keeps no other trace."""
        new, old = self.totals, outcomes.training_totals(self.tree)
        if not any(np.allclose(rows, old.rows, SAME, SAME) for rows in (new.rows, new.weight)):  # weights may be counts
            return False
        if not new.sums.size or not np.allclose(new.weight, old.weight):  # the weights may not have been given
            return True
        return np.allclose(new.sums, old.sums, 0, SAME * np.abs(old.sums).max())

    def presentation(self, lang: str | None = None) -> Presentation:
        """The words, columns and charts that the text, the workbook and the report share."""
        lang = lang or self.lang
        wording = Wording(self.tree, lang, X=self.odd_values)
        wording.digits = 4  # of means, which have intervals; cuts keep all of theirs
        return Presentation(self, wording, lang)

    def to_text(self, *, lang: str | None = None) -> str:
        """What printing shows, in English or with ``lang="zh"`` in Chinese."""
        return self.presentation(lang).text()

    def plot(self, ax: "Axes | None" = None, *, chart: str | None = None, lang: str | None = None) -> "Axes":
        """Chart the gains, the calibration and the segments' shares side by side, and return the first axes.

        Parameters
        ----------
        ax : matplotlib axes, optional
            Draw one chart here: the first, unless another is named.
        chart : {"gains", "calibration", "population"}, optional
            Draw this one alone. Gains need an event or a number that is never negative.
        lang : {"en", "zh"}, optional
        """
        import matplotlib.pyplot as plt

        from sapwood.draw.validation import plot_chart, plot_charts

        charts = self.presentation(lang).charts()
        if chart is not None and chart not in charts:
            raise ValueError(f"chart must be {' or '.join(map(repr, charts))} for this validation, not {chart!r}")
        chosen = list(charts.values()) if chart is None else [charts[chart]]
        return plot_charts(chosen, plt.figure())[0] if ax is None else plot_chart(chosen[0], ax)

    def save(self, path: str | os.PathLike[str], *, lang: str | None = None) -> None:
        """Write the whole pack as an Excel workbook (``.xlsx``), or the charts as ``.svg``, ``.png`` or ``.pdf``."""
        suffix, presentation = Path(path).suffix.lower(), self.presentation(lang)
        if suffix not in (".xlsx", *PICTURES):
            raise ValueError(f"cannot write {os.fspath(path)!r}: the name must end in .xlsx, .svg, .png or .pdf")
        with atomic_write(path) as stream:
            if suffix == ".xlsx":
                from sapwood.evaluation.pack import write_pack

                write_pack(presentation, stream)
            else:
                from matplotlib.figure import Figure

                from sapwood.draw.validation import plot_charts

                plot_charts(list(presentation.charts().values()), figure := Figure())
                figure.savefig(stream, format=suffix[1:], dpi=150)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        shown = self.presentation()
        tables = "".join(table.to_html(index=False) for table in (shown.score_texts(), shown.segment_texts()))
        lines = "".join(f"<p>{escape(line)}</p>" for line in shown.findings() + shown.notes())
        return f"<p>{escape(shown.headline())}</p>{tables}{lines}"


def validate(
    tree: Tree,
    X: np.ndarray,
    y: np.ndarray | None,
    weight: np.ndarray | None,
    *,
    weights_are_counts: bool = True,
    weights_are_rows: bool = False,
    lang: str = "en",
    threads: int = 1,
) -> Validation:
    """Validate a tree on encoded rows, whose weights are positive.

    With ``weights_are_rows``, the tree counted each row as so many, and so do the segments.
    """
    if y is None:
        reached, predictions = outcomes.last_whole_nodes(tree, X, threads), None
    else:
        reached, predictions = outcomes.predictions_of(tree, X, y, weight, threads)
    totals = outcomes.totals_of(tree, X, reached, y, weight, weights_are_counts)
    totals = totals._replace(rows=totals.weight) if weights_are_rows else totals
    table = segment_table(tree, totals)
    scores, train_scores, baseline_scores = {}, {}, {}
    if predictions is not None and tree.schema.classes is None:
        scores, train_scores = named_scores(tree, predictions), _training_errors(tree)
        if tree.equations is not None:  # what a leaf predicts depends on the rows
            sums = tree.schema.target.sums(reached, tree.n_nodes, predictions.predicted, weight)[:, 0]
            table["predicted"] = ratio(sums, totals.weight)[table["leaf"]]
    elif predictions is not None:
        predictions = predictions.summed()
        at_root = replace(predictions, values=tree.observed[:1], group=np.zeros(len(predictions.y), np.int64))
        scores, baseline_scores = named_scores(tree, predictions), named_scores(tree, at_root.summed())
        train_scores = _training_scores(tree, predictions)
    scores["psi"] = float(table["psi"].sum())
    odd_values = outcomes.odd_values(tree, X, threads)
    weighted = weight is not None and not weights_are_rows
    return Validation(tree, totals, table, scores, train_scores, baseline_scores, odd_values, weighted, lang)


def named_scores(tree: Tree, predictions: Predictions) -> dict[str, float]:
    names = {
        "rate": ["auc", "gini", "ks", "log_loss", "brier", "accuracy"],
        "accuracy": ["accuracy", "auc", "log_loss", "brier"],
        "mean": ["rmse", "mae", "r2"],
    }[measure_of(tree)]
    names += ["cost"] * (tree.costs is not None) + ["poisson_deviance"] * (tree.criterion == "poisson")
    return {name: getattr(predictions, name)() for name in names}


def _training_scores(tree: Tree, like: Predictions) -> dict[str, float]:
    """Empty if training rows were blended: the leaves' counts do not say what those rows were given."""
    if tree.blends and tree.missing_seen.any():
        return {}
    counts = outcomes.training_totals(tree).sums
    node, y = np.nonzero(counts > SAME * counts.sum(axis=1, keepdims=True))
    return named_scores(tree, replace(like, y=y, values=tree.value, group=node, weight=counts[node, y]))


def _training_errors(tree: Tree) -> dict[str, float]:
    """RMSE and R², if they follow from the leaves' variances. Those of capped targets are not the true ones."""
    weight = outcomes.training_totals(tree).weight
    is_plain = tree.criterion == "squared_error" and tree.equations is None and not tree.blends and not tree.capped
    if not is_plain or weight[tree.n_children > 0].any() or not tree.impurity[0]:
        return {}
    error = float(np.average(tree.impurity + (tree.observed - tree.value)[:, 0] ** 2, weights=weight))
    return {"rmse": error**0.5, "r2": 1 - error / float(tree.impurity[0])}
