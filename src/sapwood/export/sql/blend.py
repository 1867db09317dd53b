"""The answers for rows that a missing value sends down several branches.

A node's value is the sum over its branches of the row's weight in the branch times the branch's value, so
each node is written once for each class. The sums are worked out in stages, only for the rows that need them.
"""

from collections import defaultdict
from collections.abc import Callable

from sapwood.export.literals import LONGEST_EQUATION, grouped
from sapwood.export.questions import Outcome, Test
from sapwood.export.sql.expressions import Expressions
from sapwood.tree.ties import TIE
from sapwood.tree.tree import BLEND, STOP, Tree

LONGEST_SUM = 20  # times a dialect's nesting, this stays under the depth of 1,000 that expressions may have
LONGEST_REPEATED_LIST = 4  # of levels; a longer test for missing gets a column, since every branch makes it
DEEPEST_LEAF = 200


class Blend:
    def __init__(self, tree: Tree, sql: Expressions, blends_row: str, new_name: Callable[[str], str]) -> None:
        """``blends_row`` is 1 for a row that reaches a blend; ``new_name`` names a working column."""
        self.tree, self.sql, self.new_name = tree, sql, new_name
        self.number = sql.dialect.number
        self.stages: dict[int, list[str]] = defaultdict(list)  # each may use the columns of earlier ones
        self.flag = self._column("blended", blends_row, 0)
        self.missing_columns: dict[str, str] = {}
        self.share, self.first_child = tree.share.tolist(), tree.first_child.tolist()
        self.weights = {node: self._weights(node) for node in sql.questions.splits}
        self.values, self.stage = self._values()

    def _column(self, name: str, expression: str, stage: int) -> str:
        name = self.new_name(name)
        self.stages[stage].append(f"{expression} AS {name}")
        return name

    def _if_blended(self, name: str, expression: str, stage: int) -> str:
        return self._column(name, f"CASE WHEN {self.flag} = 1 THEN {expression} END", stage)

    def _weights(self, node: int) -> list[tuple[str, int]]:
        """How much of a row goes to each child; the node itself is listed if it can stop the row."""
        otherwise, first = self.sql.questions.missing[node], self.first_child[node]
        tests = self.sql.questions.outcomes(node)
        if len(tests) == 1 and otherwise != BLEND:
            return [("1", node if otherwise == STOP else first + otherwise)]
        is_missing = self._is_missing(tests.pop(BLEND)) if otherwise == BLEND else None
        cases = {
            node if outcome == STOP else first + outcome: f" WHEN {self.sql.condition(test)} THEN 1"
            for outcome, test in tests.items()
        }
        for child in self.tree.children(node) if is_missing else ():
            if self.share[child] > 0:
                cases[child] = f"{cases.get(child, '')} WHEN {is_missing} THEN {self.number(self.share[child])}"
        return [(f"CASE{cases[target]} ELSE 0 END", target) for target in sorted(cases)]

    def _is_missing(self, test: Test) -> str:
        text = self.sql.condition(test)
        if isinstance(test, Outcome) or len(test.excluded) <= LONGEST_REPEATED_LIST:
            return text
        if text not in self.missing_columns:
            self.missing_columns[text] = self._column("missing", f"CASE WHEN {text} THEN 1 ELSE 0 END", 0)
        return f"{self.missing_columns[text]} = 1"

    def _values(self) -> tuple[list[str], int]:
        """The columns with the root's values, and their stage. A sum that nests too deep is a column too."""
        own = [{k: v for k, v in enumerate(values) if v} for values in self.tree.value.tolist()]
        depth = self.tree.depth.tolist()
        done: dict[int, tuple[dict[int, str], int, int]] = {}  # a node's sums, their nesting and their stage
        for node, weights in reversed(self.weights.items()):
            terms, nesting, stage = defaultdict(list), 0, 1
            for weight, target in weights:
                if target in done:
                    sums, its_nesting, its_stage = done.pop(target)
                    nesting, stage = max(nesting, its_nesting), max(stage, its_stage)
                else:
                    sums = {k: self.number(value) for k, value in own[target].items()}
                for k, text in sums.items():
                    terms[k].append(f"{weight} * {text}")
            new_line = "\n" + "  " * min(depth[node] + 2, 20)
            sums, added = {}, 0
            for k, products in terms.items():
                text, groups = grouped(products, f"{new_line}+ ", LONGEST_SUM)
                sums[k], added = f"({new_line}{text})", max(added, groups)
            nesting += 1 + added
            if nesting >= self.sql.dialect.most_nesting and node > 0:
                sums = {k: self._if_blended(f"node_{node}_{k}", text, stage) for k, text in sums.items()}
                nesting, stage = 0, stage + 1
            done[node] = sums, nesting, stage
        sums, _, stage = done[0]
        outputs = range(self.tree.value.shape[1])
        return [self._if_blended(f"value_{k}", sums.get(k, self.number(0.0)), stage) for k in outputs], stage

    def decision(self, labels: list[str]) -> str:
        """The column with the class that `sapwood.tree.target.decide` would pick."""
        scores, slack, stage = self.values, f"- {self.number(TIE)}", self.stage
        if self.tree.costs is not None:
            slack, stage = f"* {self.number(1 + TIE)}", stage + 1
            scores = [
                self._column(f"score_{k}", self._minus_cost(costs), stage)
                for k, costs in enumerate(self.tree.costs.T.tolist())
            ]
        return self._first_best("class", scores, slack, labels, stage + 1)

    def _minus_cost(self, costs: list[float]) -> str:
        terms = [f"{self.number(-cost)} * {p}" for p, cost in zip(self.values, costs, strict=True)]
        return grouped(terms, " + ", LONGEST_EQUATION)[0]

    def heaviest(self) -> str:
        """The column with the node that gets most of the row. A node's part is a product along its path."""
        if self.tree.max_depth > DEEPEST_LEAF:
            what = f"the heaviest leaf of a blend that is more than {DEEPEST_LEAF} levels deep"
            raise self.sql.dialect.refusal(what, "Leave out leaf=True")
        nodes, parts = [], []
        waiting = [(0, "", False)]
        while waiting:
            node, part, stopped = waiting.pop()
            if stopped or node not in self.weights:
                nodes.append(str(node))
                parts.append(part)
                continue
            for weight, target in reversed(self.weights[node]):
                waiting.append((target, f"{part} * {weight}" if part else weight, target == node))
        return self._first_best("leaf", parts, f"/ {self.number(1 + TIE)}", nodes, 1)

    def _first_best(self, name: str, scores: list[str], slack: str, answers: list[str], stage: int) -> str:
        enough = self._if_blended(f"{name}_bar", f"{self.sql.dialect.greatest(scores)} {slack}", stage)
        pairs = zip(scores, answers, strict=True)
        cases = "".join(f"\n    WHEN {score} >= {enough} THEN {answer}" for score, answer in pairs)
        return self._if_blended(f"blended_{name}", f"CASE{cases}\n  END", stage + 1)
