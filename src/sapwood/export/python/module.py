"""Writing the module."""

import datetime as dt
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from sapwood._collector import collector_paused
from sapwood.data.values import encoded_missing_codes
from sapwood.export.literals import LONGEST_EQUATION, grouped, plain_labels
from sapwood.export.nesting import NestedIfs
from sapwood.export.python import runtime
from sapwood.export.questions import Outcome, Questions, Test, comparisons
from sapwood.tree.conditions import Missing
from sapwood.tree.schema import Column, Kind
from sapwood.tree.tables import Equation, Term
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP, Tree

MOST_NESTING = 30  # Python allows 100 levels of indentation

_OPPOSITE = {"<=": ">", ">": "<=", "<": ">=", ">=": "<"}
_HEADER = '''"""A decision tree with {leaves}, exported by sapwood. It needs only the standard library.

A row is a dict from column name to value. None or NaN is a missing value, and so is a level that training
never saw.
"""
'''
_PREDICT = '''def predict(row: dict) -> Any:
    """The row's {answer}."""
    return _answer(row)[1]
'''
_PREDICT_PROBA = '''def predict_proba(row: dict) -> list:
    """The row's probabilities, in the order of CLASSES."""
    return list(_answer(row)[2])
'''
_APPLY = '''def apply(row: dict) -> int:
    """The number of the node that answers for the row."""
    return _answer(row)[0]
'''


@collector_paused()
def to_python(tree: Tree) -> str:
    """The source of a module that defines ``predict(row)``; see ``ExportMixin.to_python``."""
    return _Module(tree).source()


def _literal(value: Any) -> str:
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


class _Module:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.questions = Questions(tree)
        self.blends = tree.blends and tree.equations is None
        self.labels = [] if tree.schema.classes is None else plain_labels(tree.schema.classes)
        self.cells = [f"x[{name!r}]" for name in tree.schema.names]
        self.constants = [f"TARGET = {tree.schema.target.name!r}"]
        if self.labels:
            self.constants.append(f"CLASSES = {self.labels!r}")
        self.helpers: set[str] = set()
        has_times = any(isinstance(label, dt.date | dt.time | dt.timedelta) for label in self.labels)
        self.imports = {"datetime"} if has_times else set()

    def source(self) -> str:
        public = [_PREDICT.format(answer="class" if self.labels else "predicted number"), _APPLY]
        if self.labels:
            public.insert(1, _PREDICT_PROBA)
        nodes = self._function_per_node() if self.blends else self._one_function()
        functions = [*public, *nodes, self._answer()]
        helpers = [inspect.getsource(helper) for name, helper in vars(runtime).items() if name in self.helpers]
        leaves = f"{self.tree.n_leaves} {'leaf' if self.tree.n_leaves == 1 else 'leaves'}"
        top = [
            _HEADER.format(leaves=leaves),
            *(f"import {name}" for name in sorted(self.imports)),
            "from typing import Any\n",
            *self.constants,
        ]
        return "\n\n".join(["\n".join(top) + "\n", *functions, *helpers])

    def _call(self, helper: Callable[..., Any], *arguments: str) -> str:
        self._include(helper.__name__)
        return f"{helper.__name__}({', '.join(arguments)})"

    def _include(self, name: str) -> None:
        """Note a name that the runtime has, and all that it uses in turn."""
        found = vars(runtime).get(name)
        if inspect.ismodule(found):
            self.imports.add(name)
        elif inspect.isfunction(found) and name not in self.helpers:
            self.helpers.add(name)
            for used in found.__code__.co_names:
                self._include(used)

    def _answer(self) -> str:
        lines = ["def _answer(row: dict) -> tuple:", "    x = {"]
        lines += [f"        {self.tree.schema.names[j]!r}: {self._reading(j)}," for j in self.questions.used]
        lines.append("    }")
        if self.tree.bounds is not None:
            low, high = (_literal(float(bound)) for bound in self.tree.bounds)
            lines.append("    leaf, number = _node_0(x)")
            return "\n".join([*lines, f"    return leaf, min(max(number, {low}), {high})\n"])
        if not self.blends:
            return "\n".join([*lines, "    return _node_0(x)\n"])
        lines.append(f"    leaf, mixed = {self._call(runtime._blend, '_node_0', 'x', f'tie={TIE}')}")
        if not self.labels:
            return "\n".join([*lines, "    return leaf, mixed[0]\n"])
        costs = None if self.tree.costs is None else self.tree.costs.tolist()
        self.constants.append(f"COSTS = {costs}  # by actual class, then by predicted class")
        decision = self._call(runtime._decide, "mixed", "COSTS", f"tie={TIE}")
        return "\n".join([*lines, f"    return leaf, CLASSES[{decision}], mixed\n"])

    def _reading(self, j: int) -> str:
        column = self.tree.schema.columns[j]
        cell = "row", repr(column.name)
        if column.kind in (Kind.CATEGORY, Kind.ORDERED):
            by_level = self.questions.by_level[j]
            meanings = column.levels if by_level else range(len(column.levels))
            pairs = (f"{_literal(spelling)}: {_literal(meanings[k])}" for spelling, k in column.codes.items())
            self.constants.append(f"_LEVELS_{j} = {{{', '.join(pairs)}}}")
            return self._call(runtime._level, *cell, f"_LEVELS_{j}", *([] if by_level else ["float('nan')"]))
        if not column.missing_codes:
            return self._ordered_reading(column, *cell)
        texts = [code for code in column.missing_codes if isinstance(code, str)]
        row = self._call(runtime._without_texts, *cell, repr(texts), f"as_number={column.kind is Kind.NUMBER}")
        numbers = f"[{', '.join(map(_literal, encoded_missing_codes(column)))}]"
        return self._call(runtime._unless_among, self._ordered_reading(column, row, cell[1]), numbers)

    def _ordered_reading(self, column: Column, *cell: str) -> str:
        if column.kind is Kind.DATE:
            return self._call(runtime._moment, *cell, "'days'")
        if column.kind is Kind.DATETIME:
            return self._call(runtime._moment, *cell, "'microseconds'", *self._zone(column.time_zone))
        readers = {Kind.NUMBER: runtime._number, Kind.TIME: runtime._clock, Kind.DURATION: runtime._duration}
        return self._call(readers[column.kind], *cell)

    def _zone(self, name: str | None) -> list[str]:
        if name is None:
            return []
        fixed = pd.Timestamp(0, tz=name).tzinfo.utcoffset(None)
        return [f"zone={name if fixed is None else fixed.total_seconds()!r}"]

    def _one_function(self) -> Iterator[str]:
        result = self._results()
        answer = "class, probabilities" if self.labels else "predicted number"
        lines = ["def _node_0(x: dict) -> tuple:", f'    """(node, {answer})"""']
        for depth, conditions, node in NestedIfs(self.tree, self.questions, MOST_NESTING).lines():
            indent = "    " * (depth + 1)
            if conditions:
                lines.append(indent + self._if(*conditions))
                indent += "    "
            if node is not None:
                lines.append(f"{indent}return {result(node)}")
        yield "\n".join(lines) + "\n"

    def _function_per_node(self) -> Iterator[str]:
        """A blend goes on at several nodes, so each must have a name. `_blend` calls them."""
        result, share, first_child = self._results(), self.tree.share.tolist(), self.tree.first_child.tolist()

        def onward(node: int, outcome: int) -> str:
            if outcome == BLEND:
                parts = [f"({share[c]}, _node_{c})" for c in self.tree.children(node) if share[c] > 0]
                return f"[{', '.join(parts)}]"
            return result(node) if outcome == STOP else f"_node_{first_child[node] + outcome}"

        for node in range(self.tree.n_nodes):
            lines, otherwise = [f"def _node_{node}(x: dict) -> Any:"], STOP
            if node in self.questions.splits:
                branches, otherwise = self.questions.question(node)
                for branch, test in branches:
                    lines += f"    {self._if(test)}", f"        return {onward(node, branch)}"
            yield "\n".join([*lines, f"    return {onward(node, otherwise)}\n"])

    def _results(self) -> Callable[[int], str]:
        """The function from a node at which a row ends to what is returned there."""
        tree = self.tree
        if tree.equations is not None:
            equations = tree.equations.unpack()
            return lambda node: f"{node}, {self._equation(equations[node])}"
        values = tree.value.tolist()
        if not self.labels:
            return lambda node: f"{node}, {values[node][0]}"
        decision, labels = tree.decision.tolist(), list(map(repr, self.labels))
        return lambda node: f"{node}, {labels[decision[node]]}, {tuple(values[node])}"

    def _if(self, *tests: Test) -> str:
        last, times = tests[-1], []
        if not isinstance(last, Outcome) and not last.is_empty:
            times = [time for own in comparisons(last) if (time := self.questions.time(last.feature, own))]
        return f"if {' and '.join(map(self._condition, tests))}:" + (f"  # {' to '.join(times)}" if times else "")

    def _condition(self, test: Test) -> str:
        if isinstance(test, Outcome):
            branches, otherwise = test.question
            pairs = (f"({self._condition(condition)}, {branch})" for branch, condition in branches)
            return f"{self._call(runtime._first, *pairs, f'otherwise={otherwise}')} == {test.branch}"
        x = self.cells[test.feature]
        if test.is_empty or not (compared := comparisons(test)):
            self.imports.add("math")
            return f"{'not ' * (not test.is_empty)}math.isnan({x})"
        operator, operand = compared[0]
        if operator in ("in", "not in"):
            levels = [_literal(level) for level in self.questions.operands(test.feature, operand)]
            if len(levels) == 1:
                return f"{x} {'==' if operator == 'in' else '!='} {levels[0]}"
            return f"{x} {operator} {{{', '.join(levels)}}}"
        if test.missing is Missing.ALL:  # NaN fails every comparison
            return " and ".join(f"not {x} {_OPPOSITE[operator]} {operand}" for operator, operand in compared)
        return " and ".join(f"{x} {operator} {operand}" for operator, operand in compared)

    def _equation(self, equation: Equation) -> str:
        terms = [repr(equation.intercept), *map(self._term, equation.terms)]
        return grouped(terms, " + ", LONGEST_EQUATION)[0]

    def _term(self, term: Term) -> str:
        j, coefficient, levels = term
        if not levels:
            fill = _literal(self.questions.fill(j))
            return f"{coefficient} * {self._call(runtime._filled, self.cells[j], fill)}"
        test = self.questions.membership(term)
        return repr(coefficient) if test is None else f"({coefficient} if {self._condition(test)} else 0.0)"
