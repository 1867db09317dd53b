"""A tree's features, conditions and equations as SQL expressions."""

from collections.abc import Callable

import numpy as np

from sapwood.export.literals import LONGEST_EQUATION, grouped
from sapwood.export.questions import Comparison, Outcome, Questions, Test, comparisons
from sapwood.export.sql.dialects import Dialect
from sapwood.export.sql.reading import ColumnReader
from sapwood.tree.conditions import Missing
from sapwood.tree.tables import Equation, Term
from sapwood.tree.tree import Tree


class Expressions:
    """`reading` cleans a feature once, under its own name. All else is written in terms of those names."""

    def __init__(self, tree: Tree, dialect: Dialect, new_name: Callable[[str], str]) -> None:
        self.dialect = dialect
        self.questions = Questions(tree)
        columns, splits = tree.schema.columns, tree.splits
        self.names = {
            j: dialect.name(new_name(name) if (name := columns[j].name).lower() in dialect.unusable_aliases else name)
            for j in self.questions.used
        }
        cuts = np.append(splits.threshold, splits.later_cut)
        feature = np.append(splits.feature, splits.feature[splits.later_cut_split])
        self.readers = {j: ColumnReader(columns[j], dialect, cuts[feature == j]) for j in self.questions.used}

    def reading(self, j: int, table: str) -> str:
        """The feature's level, or its encoded number; NULL if it is missing."""
        reader = self.readers[j]
        x = f"{table}.{self.dialect.name(reader.column.name)}"
        return reader.level(x) if self.questions.by_level[j] else reader.number(x)

    def condition(self, test: Test) -> str:
        if isinstance(test, Outcome):
            branches, otherwise = test.question
            cases = " ".join(f"WHEN {self.condition(condition)} THEN {branch}" for branch, condition in branches)
            return f"CASE {cases} ELSE {otherwise} END = {test.branch}"
        x = self.names[test.feature]
        if test.is_empty:
            return f"{x} IS NULL"
        met = " AND ".join([self._comparison(test.feature, own) for own in comparisons(test)]) or f"{x} IS NOT NULL"
        return f"({met} OR {x} IS NULL)" if test.missing is Missing.ALL else met

    def _comparison(self, j: int, comparison: Comparison) -> str:
        x, (operator, operand) = self.names[j], comparison
        if operator in ("in", "not in"):
            literal = self.readers[j].literals.__getitem__ if self.questions.by_level[j] else str
            return self.dialect.among(x, list(map(literal, operand)), operator == "not in")
        time = self.questions.time(j, comparison)
        return f"{x} {operator} {self.dialect.threshold(operand)}" + (f" /* {time} */" if time else "")

    def equation(self, equation: Equation) -> str:
        terms = [self.dialect.number(equation.intercept), *map(self._term, equation.terms)]
        return grouped(terms, " + ", LONGEST_EQUATION)[0]

    def _term(self, term: Term) -> str:
        number, j = self.dialect.number, term.feature
        coefficient = number(term.coefficient)
        if not term.levels:
            return f"{coefficient} * COALESCE({self.names[j]}, {number(self.questions.fill(j))})"
        test = self.questions.membership(term)
        return coefficient if test is None else f"CASE WHEN {self.condition(test)} THEN {coefficient} ELSE 0 END"
