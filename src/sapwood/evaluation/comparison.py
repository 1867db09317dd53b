"""What `compare` found, as a table, in words and as a chart."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sapwood.evaluation.significance import pairwise_p_values
from sapwood.explain.language import Say, speaker
from sapwood.explain.spelling import rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BASELINE = "baseline"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Printing it shows the table and the verdict.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each model, best first: the mean ``test`` and ``train`` scores with their standard deviations
        between folds, ``test_std`` and ``train_std``; the median ``leaves``, ``depth`` and ``fit_seconds``; and
        the ``p_value`` of its difference from the best.
    verdict : str
    winner : str or None
        The model that is clearly better than all others and than the baseline, if there is one.
    p_values : pandas.DataFrame
        For each pair of models, adjusted for the number of pairs.
    folds : pandas.DataFrame
        The figures of every ``model`` on every ``fold``.
    """

    folds: pd.DataFrame
    scoring: str
    greater_is_better: bool
    test_share: float  # a fold's test rows per training row
    test_rows: float  # of a fold
    significance: float

    @cached_property
    def _test_scores(self) -> pd.DataFrame:
        """(folds, models), best first. Of equals the baseline comes first, and then the one with fewer leaves."""
        by_model = self.folds.groupby("model", sort=False)
        merit = by_model["test"].mean() * (1 if self.greater_is_better else -1)
        order = np.lexsort((by_model["leaves"].median(), merit.index != BASELINE, -merit))
        return self.folds.pivot(index="fold", columns="model", values="test")[merit.index[order]]

    @cached_property
    def p_values(self) -> pd.DataFrame:
        names = self._test_scores.columns
        return pd.DataFrame(
            pairwise_p_values(self._test_scores.to_numpy(), self.test_share, self.test_rows), names, names
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        table = self.folds.groupby("model").agg(
            test=("test", "mean"),
            test_std=("test", "std"),
            train=("train", "mean"),
            train_std=("train", "std"),
            **{figure: (figure, "median") for figure in ("leaves", "depth", "fit_seconds")},
        )
        return table.loc[self.p_values.index].assign(p_value=self.p_values.iloc[0])

    @property
    def _leaders(self) -> list[str]:
        """The best model, and those that are not clearly worse."""
        return self.table.index[~(self.table["p_value"] < self.significance)].tolist()

    @property
    def winner(self) -> str | None:
        return self._leaders[0] if len(self._leaders) == 1 and self._leaders != [BASELINE] else None

    @property
    def verdict(self) -> str:
        return self._verdict(speaker("en"))

    def _verdict(self, say: Say) -> str:
        table, leaders = self.table, self._leaders
        best, rivals = leaders[0], [name for name in leaders[1:] if name != BASELINE]
        if len(self._test_scores) < 2:
            return say("There is no clear winner: one split cannot tell skill from luck.")
        if best == BASELINE:
            return say("There is no clear winner: no model does better than the baseline.")
        if self.winner is not None:
            p_value = _p_value(table["p_value"].max())
            if len(table) == 2:
                return say("{} is clearly better than the baseline ({}).", best, p_value)
            return say("{} wins: it is clearly better than every other model ({}).", best, p_value)
        if BASELINE in leaders:
            words = "There is no clear winner: {} scores best, but is not clearly better than the baseline ({})."
            return say(words, best, _p_value(table["p_value"][BASELINE]))
        words = "There is no clear winner: {} scores best, but its lead over {} could be the luck of the folds."
        sentences = [say(words, best, _listed(rivals, say))]
        if worse := [name for name in table.index if name not in (*leaders, BASELINE)]:
            sentences.append(say("It is clearly better than {}.", _listed(worse, say)))
        sizes = table["leaves"][leaders]
        if sizes.notna().all() and sizes.min() < sizes.max():
            words = "Of the leaders, {} has the fewest leaves ({})."
            sentences.append(say(words, sizes.idxmin(), f"{sizes.min():,.0f}"))
        return say.joined(" ", sentences)

    def _title(self, say: Say) -> str:
        words = "{} on {:,} folds; higher is better" if self.greater_is_better else "{} on {:,} folds; lower is better"
        return say(words, say(self.scoring) if self.scoring.isidentifier() else self.scoring, len(self._test_scores))

    def _shown(self, say: Say) -> pd.DataFrame:
        table = self.table
        typical = table["test"].abs().median()
        decimals = 3 if 0.1 <= typical <= 1 or not typical else max(3 - int(np.floor(np.log10(typical))), 0)

        def with_spread(part: str) -> list[str]:
            pairs = zip(table[part], table[f"{part}_std"], strict=True)
            return [" ± ".join(f"{x:,.{decimals}f}" for x in pair if not np.isnan(x)) for pair in pairs]

        def spelt(figure: str, spell: Any) -> list[str]:
            return ["" if np.isnan(value) else spell(value) for value in table[figure]]

        columns = {
            say("test"): with_spread("test"),
            say("train"): with_spread("train"),
            say("leaves"): spelt("leaves", "{:,.0f}".format),
            say("depth"): spelt("depth", "{:,.0f}".format),
            say("time"): spelt("fit_seconds", _duration),
            say("against the best"): spelt("p_value", _p_value),
        }
        return pd.DataFrame(columns, self._names(say))

    def _names(self, say: Say) -> list[str]:
        return [say("baseline") if name == BASELINE else name for name in self.table.index]

    def to_text(self, *, lang: str = "en") -> str:
        """The table and the verdict, in English or with ``lang="zh"`` in Chinese."""
        say = speaker(lang)
        with pd.option_context("display.unicode.east_asian_width", True):
            lines = self._shown(say).to_string(col_space=8).splitlines()
        return "\n".join([self._title(say), "", *map(str.rstrip, lines), "", self._verdict(say)])

    def plot(self, ax: "Axes | None" = None, *, lang: str = "en") -> "Axes":
        """Chart each model's test scores, fold by fold, beside its training score and the baseline."""
        from sapwood.draw.comparison import plot_comparison

        say = speaker(lang)
        table = self.table.assign(name=self._names(say), leads=self.table.index.isin(self._leaders))
        baseline = table["test"][BASELINE]
        return plot_comparison(table, self._test_scores, baseline, self._title(say), self._verdict(say), ax, say)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        say = speaker("en")
        return f"<p>{escape(self._title(say))}</p>{self._shown(say).to_html()}<p>{escape(self.verdict)}</p>"


def _listed(names: list[str], say: Say) -> str:
    return say("{} and {}", say.listed(names[:-1]), names[-1]) if len(names) > 1 else names[0]


def _p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _duration(seconds: float) -> str:
    return f"{rounded(seconds, 2)} s" if seconds >= 1 else f"{rounded(seconds * 1000, 2)} ms"
