"""A tree's nodes in words: answers, counts, rates and equations. Every text and every picture gets them here."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from math import floor, inf, isnan, log10
from typing import Any

import numpy as np

from sapwood.explain import spelling
from sapwood.explain.phrases import Phrases
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Term
from sapwood.tree.tree import Tree

TEXTBOOK_ROWS = 30  # a table with fewer is told in counts, not in rates
SPREAD_ROWS = 10_000  # enough to rank the terms of an equation

IMPURITY_NAMES = {
    "gini": "Gini",
    "entropy": "entropy",
    "squared_error": "variance",
    "poisson": "deviance",
    "absolute_error": "mean absolute error",
}


class Wording(Phrases):
    """The words for one tree. Counts, rates and means are the training rows' own.

    Parameters
    ----------
    tree, lang, typeset, X, brief
        As for `Phrases`.
    class_names : dict or list, optional
        Names to show for some classes, or for all of them in order.
    numbers : ndarray, optional
        For a subtree, each node's number in the whole tree.

    Attributes
    ----------
    event : int or None
        The position of the class that rates speak of.
    by_rate : bool
        Whether nodes are told by the event's rate. Those of a textbook's table are told by their counts.
    """

    def __init__(
        self,
        tree: Tree,
        lang: str = "en",
        typeset: bool = False,
        X: np.ndarray | None = None,
        brief: bool = False,
        class_names: Any = None,
        numbers: np.ndarray | None = None,
    ) -> None:
        super().__init__(tree, lang, typeset, X, brief)
        target = tree.schema.target
        self.times, self.minus, self.digits = ("×", "−", 4) if typeset else ("*", "-", 6)
        self.numbers = np.arange(tree.n_nodes) if numbers is None else numbers
        self.target = spelling.literal(target.name)
        self.labels = [] if target.classes is None else spelling.plain(target.classes)
        renamed = per_class(self.labels, class_names, "class_names")
        self.classes = [self._label(renamed.get(k, label)) for k, label in enumerate(self.labels)]
        self.event = target.ranked_output if self.labels else None
        self.event_name = None if self.event is None else self.classes[self.event]
        self.exposure = target.exposure
        self.weighted = not np.allclose(tree.weight, tree.rows)
        self.by_rate = self.event is not None and (self.weighted or tree.rows[0] >= TEXTBOOK_ROWS)
        self._alike: dict[tuple[Any, ...], list[str]] = {}  # most nodes of a large tree have the counts of another

    def _label(self, label: object) -> str:
        return self.say(str(label)) if isinstance(label, bool) else spelling.literal(label) or '""'

    def class_noun(self, k: int) -> str:
        """A class's name, made safe to follow a figure: ``5% class 1``."""
        name = self.classes[k]
        return self.say("class {}", name) if name.lstrip("-")[:1].isdigit() else name

    # Sizes

    def rows(self, rows: float) -> str:
        written = spelling.count(rows)
        return self.say("1 row") if written == "1" else self.say("{} rows", written)

    def leaves(self) -> str:
        return self.say("1 leaf") if self.tree.n_nodes == 1 else self.say("{:,} leaves", self.tree.n_leaves)

    def size(self, node: int) -> str:
        """A node's rows, with their weight if that is another number; or its events and exposure."""
        tree = self.tree
        rows, weight = tree.rows.item(node), tree.weight.item(node)
        if rows == 0:
            return self.say("no rows")
        if self.exposure is not None:
            n_events = spelling.count(round(tree.observed.item(node, 0) * weight, 6))
            events = self.say("1 event") if n_events == "1" else self.say("{} events", n_events)
            return self.say("{0} in {1} {2}", events, spelling.rounded(weight), spelling.literal(self.exposure))
        return (
            self.say("{}, weight {}", self.rows(rows), spelling.rounded(weight)) if self.weighted else self.rows(rows)
        )

    def share(self, node: int) -> str:
        """A node's share of all the weight."""
        return spelling.rate(min(self.tree.weight.item(node) / self.tree.weight.item(0), 1))

    # What a node's rows were, and what it predicts

    def answer(self, node: int) -> str:
        """What a node predicts: a class, a number or an equation."""
        if self.classes:
            return self.classes[self.tree.decision[node]]
        if self.tree.equations is None:
            return self.amount(self.tree.value.item(node, 0))
        return " ".join(self.equation(node))

    def summary(self, node: int) -> str:
        """A node's training rows: ``19% bad, lift 3.70; 412 rows, share 4.1%``, or only their number."""
        return self.say.joined("; ", self.figures(node))

    def support(self, node: int) -> str:
        """The training rows behind a node's answer, and what sets the prediction apart from them."""
        return self.say.joined("; ", self.figures(node, answering=True))

    def figures(self, node: int, answering: bool = False) -> list[str]:
        """The phrases of a node's `summary` or, if it is ``answering``, of its `support`."""
        tree = self.tree
        if tree.counts is None or not node:
            return self._figures(node, answering)
        key = tree.rows.item(node), tree.counts[node].tobytes(), tree.value[node].tobytes() if answering else None
        if (found := self._alike.get(key)) is None:
            found = self._alike[key] = self._figures(node, answering)
        return found.copy()

    def _figures(self, node: int, answering: bool) -> list[str]:
        say, size = self.say, self.size(node)
        if self.tree.rows.item(node) == 0:
            return [size]
        if self.event is None:
            found = [self.agreement(node) if answering and self.classes else size]
        elif not self.by_rate:
            found = [say("{}: {}", size, self.counts(node))]
        elif node == 0:
            found = [self.event_rate(node), size]
        else:
            found = [say("{}, {}", self.event_rate(node), self.lift(node)), say("{}, share {}", size, self.share(node))]
        aside = answering and (self.probability(node) if self.classes else self.other_average(node))
        return [*found, aside] if aside else found

    def agreement(self, node: int) -> str:
        """How many of a node's rows have the class that it predicts: ``91% of 54 rows``."""
        if self.tree.rows[node] == 0:
            return self.size(node)
        rate = spelling.percent(self.tree.observed.item(node, self.tree.decision[node]))
        return self.say("{0} of {1}", rate, self.size(node))

    def counts(self, node: int) -> str:
        """The rows of each class, the event's first."""
        assert self.tree.counts is not None
        counts = self.tree.counts[node]
        present = sorted(np.flatnonzero(counts).tolist(), key=lambda k: k != self.event)
        return self.say.listed([self.say("{0} {1}", spelling.count(counts[k]), self.class_noun(k)) for k in present])

    def event_rate(self, node: int) -> str:
        assert self.event is not None
        return self.rate_of(self.event, self.tree.observed.item(node, self.event))

    def rate_of(self, k: int, rate: float) -> str:
        return self.say("{1} {0}", self.class_noun(k), spelling.rate(rate))

    def lift(self, node: int) -> str:
        assert self.event is not None
        rate, overall = self.tree.observed.item(node, self.event), self.tree.observed.item(0, self.event)
        return self.say("lift {}", spelling.lift(rate / overall if overall else 1))

    def probability(self, node: int) -> str:
        """The model's probability of the event, or else of the answer. Empty if it reads as the rows' own rate."""
        tree = self.tree
        k, spell = (tree.decision[node], spelling.percent) if self.event is None else (self.event, spelling.rate)
        predicted = spell(tree.value.item(node, k))
        if predicted == spell(tree.observed.item(node, k)):
            return ""
        if self.event is None:
            return self.say("predicted {}" if tree.class_weight is None else "class-weighted {}", predicted)
        template = "predicted {} {}" if tree.class_weight is None else "class-weighted {} {}"
        return self.say(template, predicted, self.class_noun(k))

    @cached_property
    def average_name(self) -> str:
        """What `Tree.observed` holds for a numeric target."""
        return "median" if self.tree.criterion == "absolute_error" and self.tree.mean is None else "mean"

    def average(self, value: float) -> str:
        name = self.average_name if self.exposure is None else "observed rate"
        return self.say("{} {}", self.say(name), self.amount(value))

    def other_average(self, node: int) -> str:
        """The mean of a node's rows. Empty if it reads as the node's prediction."""
        observed = self.tree.observed.item(node, 0)
        if self.tree.equations or observed == self.tree.value.item(node, 0):
            return ""
        return "" if self.amount(observed) == self.answer(node) else self.average(observed)

    def amount(self, number: float) -> str:
        """A value of a numeric target."""
        return spelling.rounded(number, self._digits_for(number))

    def impurity(self, node: int) -> str:
        impurity, criterion = self.tree.impurity[node], self.tree.criterion
        figure = f"{impurity:.3f}" if self.classes else spelling.rounded(impurity)
        return self.say("{} {}", self.say(IMPURITY_NAMES.get(criterion, criterion)), figure)

    def test(self, node: int) -> list[str]:
        """The statistic, degrees of freedom and adjusted p of the test that chose a node's split, if one did."""
        tree = self.tree
        if tree.statistic is None or tree.degrees_of_freedom is None or tree.log_p is None:
            return []
        if isnan(statistic := tree.statistic.item(node)):
            return []
        freedom = [spelling.rounded(df).replace(",", "") for df in tree.degrees_of_freedom[node].tolist()]
        return [
            f"{'χ²' if len(freedom) == 1 else 'F'} = {spelling.rounded(statistic, 5)}",
            self.say("df = {}", freedom[0] if len(freedom) == 1 else f"({', '.join(freedom)})"),
            self.say("adjusted p = {}", spelling.p_value(tree.log_p.item(node))),
        ]

    # Equations

    def equation(self, node: int) -> list[str]:
        """The intercept, and then each term with its sign."""
        assert self.tree.equations is not None
        intercept, terms = self.tree.equations.select(np.array([node])).unpack()[0]
        digits = self._digits_for(intercept)  # a large intercept is cancelled by large terms

        def size(number: float) -> str:
            return spelling.rounded(abs(number), digits).replace(",", "")

        return [self.minus * (intercept < 0) + size(intercept)] + [
            f"{self.minus if term.coefficient < 0 else '+'} {size(term.coefficient)} {self.times} {self._factor(term)}"
            for term in self._weightiest_first(terms)
        ]

    def _weightiest_first(self, terms: Iterable[Term]) -> list[Term]:
        """By how much each varies over the given rows. Without rows they keep the learner's order."""
        if self.X is None or len(self.X) < 2:
            return list(terms)
        sample = self.X[:: max(len(self.X) // SPREAD_ROWS, 1)]

        def spread(term: Term) -> float:
            x = sample[:, term.feature]
            x = np.isin(x, term.levels) if term.levels else x[np.isfinite(x)]
            return abs(term.coefficient) * float(x.std()) if len(x) else 0.0

        return sorted(terms, key=spread, reverse=True)

    def _factor(self, term: Term) -> str:
        """What a term's coefficient is multiplied by."""
        name, kind, say = self.names[term.feature], self.columns[term.feature].kind, self.say
        if len(term.levels) > 1:
            return f"[{say('{} in {{{}}}', name, self.listed(term.feature, term.levels))}]"
        if term.levels:
            return f"[{name} = {self.listed(term.feature, term.levels)}]"
        units = {
            Kind.ORDERED: "position, from 0",
            Kind.DATE: "days since 1970",
            Kind.DATETIME: "microseconds since 1970",
        }.get(kind, "microseconds")
        return name if kind is Kind.NUMBER else say("{} ({})", name, say(units))

    def figure(self, feature: int, number: float) -> str:
        """An encoded value that need not be exact."""
        column = self.columns[feature]
        if column.levels and number in range(len(column.levels)):
            return self.level_name(column.levels[int(number)])
        if column.levels:
            return spelling.rounded(number) if column.kind is Kind.ORDERED else self.say("no level")
        if column.kind is Kind.NUMBER:
            return spelling.rounded(number, self.digits).replace(",", "")
        return spelling.decoded(column, number)

    def _digits_for(self, number: float) -> int:
        """Enough digits to tell the leaves apart, even if they all lie far from zero."""
        apart = abs(number) / self._spread
        return min(self.digits + floor(log10(apart)), 15) if 10 < apart < inf else self.digits

    @cached_property
    def _spread(self) -> float:
        return float(np.ptp(self.tree.value) or np.sqrt(self.tree.impurity[0])) or inf


def per_class(labels: list[Any], given: Any, parameter: str) -> dict[int, Any]:
    """What a user gave for some classes in a dict, or for all in a list, by each class's position."""
    if given is None:
        return {}
    if not labels:
        raise ValueError(f"{parameter} cannot name classes: this tree predicts a number")
    if not isinstance(given, Mapping):
        if isinstance(given, str) or len(given) != len(labels):
            raise ValueError(
                f"{parameter} must be a dict, or a list with an item for each of the classes {labels[:20]}"
            )
        return dict(enumerate(given))
    position = {key: k for k, label in enumerate(labels) for key in (str(label), label)}
    if unknown := [key for key in given if key not in position]:
        raise ValueError(f"{parameter} names {unknown[0]!r}, which is not among the classes {labels[:20]}")
    return {position[key]: value for key, value in given.items()}
