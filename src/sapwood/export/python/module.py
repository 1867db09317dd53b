"""Writing the module."""

import datetime as dt
import inspect
import math
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

from sapwood._collector import collector_paused
from sapwood.export.conditions import Choice, Condition, Questions
from sapwood.export.outline import Outline
from sapwood.export.python import runtime
from sapwood.export.spelling import LONGEST_EQUATION, grouped, plain_labels
from sapwood.tree.schema import Kind
from sapwood.tree.tables import Equation, Term
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP, Tree

ROOM = 30  # Python allows 100 levels of indentation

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
    """The source of a module that defines ``predict(row)``; see ``Shipping.to_python``."""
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
        for depth, conditions, node in Outline(self.tree, self.questions.forks, ROOM).lines():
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
            if (fork := self.questions.forks.get(node)) is not None:
                otherwise = fork.otherwise
                for branch, test in fork.tests:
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

    def _if(self, *conditions: Condition) -> str:
        time = self.questions.time(conditions[-1])
        return f"if {' and '.join(map(self._condition, conditions))}:" + (f"  # {time}" if time else "")

    def _condition(self, condition: Condition) -> str:
        if isinstance(condition, Choice):
            fork = condition.fork
            tests = (f"({self._condition(test)}, {branch})" for branch, test in fork.tests)
            return f"{self._call(runtime._first, *tests, f'otherwise={fork.otherwise}')} == {condition.outcome}"
        j, operator, operand, or_missing = condition
        x = self.cells[j]
        if operator in ("in", "not in"):
            levels = [_literal(level) for level in self.questions.operands(j, operand)]
            if len(levels) == 1:
                return f"{x} {'==' if operator == 'in' else '!='} {levels[0]}"
            return f"{x} {operator} {{{', '.join(levels)}}}"
        if operator in ("known", "missing"):
            self.imports.add("math")
            return f"{'not ' * (operator == 'known')}math.isnan({x})"
        return f"not {x} {_OPPOSITE[operator]} {operand}" if or_missing else f"{x} {operator} {operand}"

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
