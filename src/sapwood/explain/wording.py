"""A tree's conditions and answers in words. Every text and every picture gets its words here."""

from collections.abc import Collection
from functools import cached_property
from math import floor, inf

import numpy as np

from sapwood.explain import spelling
from sapwood.explain.conditions import Branch, Condition, Gaps, Paths, split_conditions
from sapwood.explain.language import speaker
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Equation, Split, Term
from sapwood.tree.tree import BLEND, STOP, Tree

LONG_LIST = (
    8  # a longer list of levels is turned into a range or into the list of the others, where it can be
)


class Wording(Paths):
    """The words for one tree.

    Parameters
    ----------
    tree : Tree
    lang : {"en", "zh"}
    typeset : bool
        Write for a picture: mathematical signs, fewer digits in equations, and long lists of levels cut short.
    X : ndarray, optional
        Encoded rows that the words must hold for, besides rows like the training ones. A column of whole
        numbers keeps its exact thresholds if these have a fraction, and their gaps are spoken of.
    """

    def __init__(
        self, tree: Tree, lang: str = "en", typeset: bool = False, X: np.ndarray | None = None
    ) -> None:
        super().__init__(tree)
        self.say, self.typeset = speaker(lang), typeset
        self.at_most, self.times, self.minus = ("≤", "×", "−") if typeset else ("<=", "*", "-")
        self.columns = tree.schema.columns
        self.names = [spelling.literal(column.name) for column in self.columns]
        self.target = spelling.literal(tree.schema.target)
        self.classes = [] if tree.schema.classes is None else [_label(name) for name in tree.schema.classes]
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
        if not self.columns[asked.feature].levels:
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
        elif n_levels - len(excluded) > max(LONG_LIST, len(excluded)) and excluded:
            others = self._listed(column, excluded)
            return (
                self.say("all but {}", others) if name is None else self.say("{} not in {{{}}}", name, others)
            )
        else:
            codes = frozenset(range(n_levels)) - excluded
        if len(codes) in (0, n_levels) and (len(codes) != 1 or condition.gaps is Gaps.ALL):
            return "" if codes else None
        listed = self._listed(column, codes)
        if name is None:
            return listed
        return f"{name} = {listed}" if len(codes) == 1 else self.say("{} in {{{}}}", name, listed)

    def _listed(self, column: Column, codes: Collection[int]) -> str:
        shown = sorted(codes)[: LONG_LIST - 2 if self.typeset and len(codes) > LONG_LIST else None]
        text = ", ".join([spelling.level(column.levels[code]) for code in shown])
        return (
            text if len(shown) == len(codes) else self.say("{} and {:,} more", text, len(codes) - len(shown))
        )

    def surrogate(self, split: Split, branch: int, n_branches: int = 2) -> str:
        """What a surrogate asks of the rows that it sends down a branch."""
        return self.phrase(split_conditions(split, n_branches)[branch])

    # Answers

    def rows(self, rows: float) -> str:
        return self.say("1 row") if rows == 1 else self.say("{} rows", spelling.count(rows))

    def size(self) -> str:
        leaves = self.say("1 leaf") if self.tree.n_nodes == 1 else self.say("{:,} leaves", self.tree.n_leaves)
        return f"{self.rows(self.tree.rows[0])} · {leaves}"

    def answer(self, node: int) -> str:
        """What a node predicts: a class, a mean or an equation."""
        if self.classes:
            return self.classes[self.tree.decision[node]]
        if self.tree.equations is None:
            return spelling.rounded(self.tree.value[node, 0], self._digits)
        return " ".join(self.equation(node))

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
        return [self._coefficient(intercept, "", self.minus)] + [
            f"{self._coefficient(term.coefficient, '+ ', self.minus + ' ')} {self.factor(term)}"
            for term in terms
        ]

    def _coefficient(self, number: float, plus: str, minus: str) -> str:
        return (minus if number < 0 else plus) + spelling.rounded(abs(number), self._digits).replace(",", "")

    def factor(self, term: Term) -> str:
        """What a term's coefficient is multiplied by."""
        name, column = self.names[term.feature], self.columns[term.feature]
        if term.levels:
            listed = self._listed(column, term.levels)
            asked = f"{name} = {listed}" if len(term.levels) == 1 else self.say("{} in {{{}}}", name, listed)
            return f"{self.times} [{asked}]"
        units = {
            Kind.ORDERED: self.say("position, from 0"),
            Kind.DATE: self.say("days since 1970"),
            Kind.DATETIME: self.say("microseconds since 1970"),
        }.get(column.kind, self.say("microseconds"))
        return f"{self.times} {name}" + ("" if column.kind is Kind.NUMBER else f" ({units})")

    # Notes

    def notes(self, inner: np.ndarray | None = None) -> list[str]:
        """What a reader must know besides the branches of the nodes marked ``inner`` (by default, of all)."""
        tree, say = self.tree, self.say
        inner = tree.n_children > 0 if inner is None else inner
        ends = ~inner & np.append(True, inner[tree.parent[1:]])
        with_surrogates = np.diff(tree.splits.start) > 1
        plain = inner & ~with_surrogates
        unsaid = plain & ~np.isin(tree.feature, list(self.gappy)) & (tree.missing >= 0)
        ways = [
            (
                unsaid,
                say("Unless a branch says otherwise, a missing value takes the branch with the most rows."),
            ),
            (
                inner & with_surrogates,
                say("A row with a missing value is sent by a surrogate: a similar question."),
            ),
            (
                plain & (tree.missing == BLEND),
                say("A row with a missing value is shared among the branches, by rows."),
            ),
            (
                plain & (tree.missing == STOP),
                say("A missing value with no branch gets the answer of the node it is at."),
            ),
        ]
        notes = [note for nodes, note in ways if nodes.any()]
        if any(self.columns[feature].levels for feature in np.unique(tree.feature[inner])):
            notes.append(say("A category that no branch names counts as missing."))
        notes += self.answer_notes()
        if not np.allclose(tree.weight, tree.rows):
            notes.append(say("Rates and means use the sample weights; rows are counted as they are."))
        if tree.equations is not None and (used := tree.equations.select(np.flatnonzero(ends)).feature).size:
            fills = [f"{self.names[j]} = {self.figure(j, tree.equations.fill[j])}" for j in np.unique(used)]
            notes.append(say("In an equation, a missing value counts as {}.", ", ".join(fills)))
        if tree.note == "too_small":
            notes.append(say("The table is too small to cross-validate, so the tree was kept whole."))
        return notes

    def answer_notes(self) -> list[str]:
        if self.tree.costs is not None:
            return [self.say("An answer has the least expected cost, so it may not be the commonest class.")]
        if self.tree.class_weight is not None:
            return [self.say("An answer follows the class weights, so it may not be the commonest class.")]
        return []

    def figure(self, feature: int, number: float) -> str:
        """An encoded value that need not be exact."""
        column = self.columns[feature]
        if (
            column.kind is Kind.NUMBER
            or (column.kind is Kind.ORDERED and number % 1)
            or number < 0 < len(column.levels)
        ):
            return spelling.rounded(number, self._digits)
        return spelling.decoded(column, number)

    @property
    def _digits(self) -> int:
        return 4 if self.typeset else 6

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


def _label(name: object) -> str:
    return spelling.literal(name) or '""'


def _joined(name: str | None, sign: str, value: str) -> str:
    return f"{sign} {value}" if name is None else f"{name} {sign} {value}"
