"""A tree's features, conditions and equations as SQL expressions."""

from sapwood.export.conditions import Choice, Condition, Questions
from sapwood.export.spelling import LONGEST_EQUATION, grouped
from sapwood.export.sql.dialects import Dialect
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Equation, Term
from sapwood.tree.tree import Tree


class Expressions:
    """`reading` cleans a feature once, under its own name. All else is written in terms of those names."""

    def __init__(self, tree: Tree, dialect: Dialect) -> None:
        self.dialect = dialect
        self.columns = tree.schema.columns
        self.questions = Questions(tree)
        self.names = {j: dialect.name(self.columns[j].name) for j in self.questions.used}
        self.levels = {j: self._literals(self.columns[j]) for j in self.questions.used}

    def _literals(self, column: Column) -> list[str]:
        level_type = _level_type(column)
        if level_type is str:
            return [self.dialect.text_level(str(level)) for level in column.levels]
        return [self.dialect.value(level if level_type is bool else level + 0) for level in column.levels]  # type: ignore[operator]

    def reading(self, j: int, table: str) -> str:
        """The feature's level, or its encoded number; NULL if it is missing."""
        dialect, column, x = self.dialect, self.columns[j], f"{table}.{self.names[j]}"
        if column.kind is Kind.NUMBER:
            return dialect.read_number.format(x=x)
        if column.kind not in (Kind.CATEGORY, Kind.ORDERED):
            template = (column.time_zone and dialect.read_instant) or dialect.read_time.get(column.kind, "{x}")
            return f"CAST({template.format(x=x)} AS {dialect.double})"
        level = {str: dialect.read_text, bool: dialect.read_flag}.get(_level_type(column), "{x}").format(x=x)
        if self.questions.by_level[j]:
            return level
        positions = " ".join(f"WHEN {literal} THEN {k}" for k, literal in enumerate(self.levels[j]))
        return f"CAST(CASE {level} {positions} END AS {dialect.double})"

    def condition(self, condition: Condition) -> str:
        if isinstance(condition, Choice):
            fork = condition.fork
            tests = " ".join(f"WHEN {self.condition(test)} THEN {branch}" for branch, test in fork.tests)
            return f"CASE {tests} ELSE {fork.otherwise} END = {condition.outcome}"
        j, operator, operand, or_missing = condition
        x = self.names[j]
        if operator in ("known", "missing"):
            return f"{x} IS NULL" if operator == "missing" else f"{x} IS NOT NULL"
        if operator in ("in", "not in"):
            literal = self.levels[j].__getitem__ if self.questions.by_level[j] else str
            test = self.dialect.among(x, list(map(literal, operand)), operator == "not in")
        else:
            test = f"{x} {operator} {self.dialect.threshold(operand)}"
            if time := self.questions.time(condition):
                test += f" /* {time} */"
        return f"({test} OR {x} IS NULL)" if or_missing else test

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


def _level_type(column: Column) -> type:
    """What a database would store the levels as."""
    types = set(map(type, column.levels))
    return str if str in types else bool if types == {bool} else float
