"""A tree's conditions and answers in words. Every text and every picture gets its words here."""

from collections.abc import Collection
from functools import cached_property
from itertools import accumulate
from math import floor, inf, log10

import numpy as np

from sapwood.explain import spelling
from sapwood.explain.conditions import Branch, Condition, Gaps, Paths, split_conditions
from sapwood.explain.language import speaker
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Equation, Split, Term
from sapwood.tree.tree import Tree

LONG_LIST = 8  # more levels are written as a range or as "all but" the others, where they can be
BRIEF_LIST = 80  # characters; the levels that do not fit are only counted


class Wording(Paths):
    """The words for one tree.

    Parameters
    ----------
    tree : Tree
    lang : {"en", "zh"}
    typeset : bool
        Write for a picture: briefly, with mathematical signs and fewer digits.
    X : ndarray, optional
        Encoded rows that the words must hold for, besides rows like the training ones. A column of whole
        numbers keeps its exact thresholds if these have a fraction, and their gaps are spoken of.
    brief : bool
        Cut long lists of levels short.
    """

    def __init__(
        self, tree: Tree, lang: str = "en", typeset: bool = False, X: np.ndarray | None = None, brief: bool = False
    ) -> None:
        super().__init__(tree)
        self.say, self.brief = speaker(lang), brief or typeset
        self.at_most, self.times, self.minus = ("≤", "×", "−") if typeset else ("<=", "*", "-")
        self.digits = 4 if typeset else 6
        self.columns = tree.schema.columns
        self.names = [spelling.literal(column.name) for column in self.columns]
        self.target = spelling.literal(tree.schema.target.name)
        self.labels = [] if tree.schema.classes is None else spelling.plain(tree.schema.classes)
        self.classes = [_label(name) for name in self.labels]
        self.gappy = set(tree.feature[tree.missing_seen].tolist())
        self.whole = {feature for feature, column in enumerate(self.columns) if column.whole}
        if X is not None:
            self.gappy.update(np.flatnonzero(np.isnan(X).any(axis=0)).tolist())
            self.whole = {j for j in self.whole if not (np.floor(X[:, j]) < X[:, j]).any()}

    # Conditions

    def phrase(self, condition: Condition, gaps: bool = False, named: bool = True) -> str:
        """A condition, such as ``5 < age <= 13``. With ``gaps`` it says so if missing values meet it too.

        Unless ``named``, it is the answer to a question that has named the feature: ``<= 13``.
        """
        name, column = self.names[condition.feature], self.columns[condition.feature]
        if column.kind in (Kind.CATEGORY, Kind.ORDERED):
            values = self._levels(column, condition, name if named else None)
        else:
            values = self._interval(condition, name if named else None)
        if values is None and condition.gaps is Gaps.NONE:
            return self.say("{} is impossible", name) if named else self.say("impossible")
        if values is None:
            return self.say("{} is missing", name) if named else self.say("missing")
        if not values:
            if condition.gaps is Gaps.ALL:
                return self.say("{} is anything", name) if named else self.say("anything")
            return self.say("{} is not missing", name) if named else self.say("not missing")
        return self.say("{} or missing", values) if gaps and condition.gaps is Gaps.ALL else values

    def branch(self, branch: Branch, named: bool = True) -> str:
        """What takes a branch. Gaps go unsaid only if there were none and they go where the notes say."""
        gaps = branch.asked.feature in self.gappy or not self._largest[branch.node]
        return self.phrase(self.narrowed(branch), gaps, named)

    def narrowed(self, branch: Branch) -> Condition:
        """A branch's own threshold, or those of its levels that can get this far."""
        asked, merged = branch.asked, branch.merged
        column = self.columns[asked.feature]
        if not column.levels or _by_exclusion(column, merged):  # what was excluded above is not said again
            return asked._replace(gaps=merged.gaps)
        unreachable = asked.only and not merged.only  # the branch still needs a name
        return asked if unreachable else merged

    def _interval(self, condition: Condition, name: str | None) -> str | None:
        """None if no value meets the condition, and empty if all do."""
        feature, above, upto = condition[:3]
        if above == inf:
            return None
        if feature in self.whole and above is not None and upto is not None and upto // 1 - above // 1 == 1:
            return _joined(name, "=", self.threshold(feature, upto))
        if above is None:
            return "" if upto is None else _joined(name, self.at_most, self.threshold(feature, upto))
        if upto is None:
            return _joined(name, ">", self.threshold(feature, above))
        return f"{self.threshold(feature, above)} < {name} {self.at_most} {self.threshold(feature, upto)}"

    def threshold(self, feature: int, threshold: float) -> str:
        if feature in self.whole and threshold > -inf:
            return spelling.exact(floor(threshold))
        return spelling.decoded(self.columns[feature], threshold)

    def _levels(self, column: Column, condition: Condition, name: str | None) -> str | None:
        """None if no level meets the condition, and empty if all do."""
        n_levels, excluded = len(column.levels), condition.excluded
        codes: Collection[int]
        if column.kind is Kind.ORDERED:
            first = 0 if condition.above is None else floor(min(condition.above, n_levels)) + 1
            codes = range(first, n_levels if condition.upto is None else floor(condition.upto) + 1)
            if LONG_LIST < len(codes) < n_levels:
                span = self.say("from {} to {}", *(spelling.decoded(column, codes[end]) for end in (0, -1)))
                return span if name is None else f"{name} {span}"
        elif condition.only is not None:
            codes = condition.only
        elif _by_exclusion(column, condition):
            others = self._listed(column, excluded)
            return self.say("all but {}", others) if name is None else self.say("{} not in {{{}}}", name, others)
        else:
            codes = frozenset(range(n_levels)) - excluded
        if len(codes) in (0, n_levels) and (len(codes) != 1 or condition.gaps is Gaps.ALL):
            return "" if codes else None
        listed = self._listed(column, codes)
        if name is None:
            return listed
        return f"{name} = {listed}" if len(codes) == 1 else self.say("{} in {{{}}}", name, listed)

    def _listed(self, column: Column, codes: Collection[int]) -> str:
        if not self.brief:
            return ", ".join([spelling.level(column.levels[code]) for code in sorted(codes)])
        names = [spelling.level(column.levels[code]) for code in sorted(codes)[: LONG_LIST + 1]]
        shown = max(sum(end <= BRIEF_LIST for end in accumulate(map(len, names[:LONG_LIST]))), 1)
        if shown + 1 >= len(codes):
            return ", ".join(names)
        return self.say("{} and {:,} more", ", ".join(names[:shown]), len(codes) - shown)

    def lacking(self, feature: int) -> str:
        """That a row has no value by which a split on this feature could send it."""
        if self.columns[feature].levels:
            return self.say("{} is missing or new", self.names[feature])
        return self.say("{} is missing", self.names[feature])

    def surrogate(self, split: Split, branch: int, n_branches: int = 2) -> str:
        """What a surrogate asks of the rows that it sends down a branch."""
        return self.phrase(split_conditions(split, n_branches)[branch])

    # Answers

    def rows(self, rows: float) -> str:
        return self.say("1 row") if rows == 1 else self.say("{} rows", spelling.count(rows))

    def leaves(self) -> str:
        return self.say("1 leaf") if self.tree.n_nodes == 1 else self.say("{:,} leaves", self.tree.n_leaves)

    def answer(self, node: int) -> str:
        """What a node predicts: a class, a mean or an equation."""
        if self.classes:
            return self.classes[self.tree.decision[node]]
        if self.tree.equations is None:
            return self.amount(self.tree.value.item(node, 0))
        return " ".join(self.equation(node))

    def average(self, value: float) -> str:
        return self.say("median {}" if self.tree.criterion == "absolute_error" else "mean {}", self.amount(value))

    def amount(self, number: float) -> str:
        """A value of a numeric target."""
        return spelling.rounded(number, self._digits_for(number))

    def support(self, node: int) -> str:
        """The training rows behind a node's answer, as in ``91% of 54 rows``."""
        tree = self.tree
        if tree.rows[node] == 0:
            return self.say("no rows")
        if tree.counts is None:
            return self.rows(tree.rows[node])
        rate = spelling.percent(tree.counts[node, tree.decision[node]] / tree.counts[node].sum())
        return self.say("{0} of {1}", rate, self.rows(tree.rows[node]))

    def equation(self, node: int) -> list[str]:
        """The intercept, and then each term with its sign."""
        intercept, terms = self._equations[node]
        digits = self._digits_for(intercept)  # a large intercept is cancelled by large terms

        def size(number: float) -> str:
            return spelling.rounded(abs(number), digits).replace(",", "")

        signs = [self.minus if term.coefficient < 0 else "+" for term in terms]
        return [self.minus * (intercept < 0) + size(intercept)] + [
            f"{sign} {size(term.coefficient)} {self.times} {self._factor(term)}"
            for sign, term in zip(signs, terms, strict=True)
        ]

    def _factor(self, term: Term) -> str:
        """What a term's coefficient is multiplied by."""
        name, column = self.names[term.feature], self.columns[term.feature]
        if len(term.levels) > 1:
            return self.say("[{} in {{{}}}]", name, self._listed(column, term.levels))
        if term.levels:
            return f"[{name} = {self._listed(column, term.levels)}]"
        units = {
            Kind.ORDERED: self.say("position, from 0"),
            Kind.DATE: self.say("days since 1970"),
            Kind.DATETIME: self.say("microseconds since 1970"),
        }.get(column.kind, self.say("microseconds"))
        return name if column.kind is Kind.NUMBER else f"{name} ({units})"

    def figure(self, feature: int, number: float) -> str:
        """An encoded value that need not be exact."""
        column = self.columns[feature]
        if column.levels and number not in range(len(column.levels)):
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

    @cached_property
    def _equations(self) -> list[Equation]:
        return self.tree.equations.unpack() if self.tree.equations else []

    @cached_property
    def _largest(self) -> np.ndarray:
        """Whether a node has the most rows of its siblings. Of equals, the first has."""
        by_size = np.lexsort((-self.tree.rows, self.tree.parent))
        largest = np.zeros(self.tree.n_nodes, bool)
        largest[by_size[self.tree.first_child[self.tree.n_children > 0]]] = True
        return largest


def _by_exclusion(column: Column, condition: Condition) -> bool:
    """Whether a condition is better told by the levels that do not meet it."""
    n_excluded = len(condition.excluded) if condition.only is None else 0
    return n_excluded > 0 and len(column.levels) - n_excluded > max(LONG_LIST, n_excluded)


def _label(name: object) -> str:
    return spelling.literal(name) or '""'


def _joined(name: str | None, sign: str, value: str) -> str:
    return f"{sign} {value}" if name is None else f"{name} {sign} {value}"
