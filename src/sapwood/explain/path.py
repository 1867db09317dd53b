"""Why one row gets its answer."""

from math import isnan
from typing import Any, NamedTuple

import numpy as np

from sapwood.data.encode import encode_row, row_cells
from sapwood.data.values import as_level, is_missing
from sapwood.explain import spelling
from sapwood.explain.conditions import Branch
from sapwood.explain.notes import on_answers
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.predict import Visit
from sapwood.tree.schema import Kind
from sapwood.tree.tree import BLEND, STOP, Tree

MOST_CLASSES = 10  # only so many probabilities are written out
DEEPEST_INDENT = 12


class Step(NamedTuple):
    """What happened to a row at one node."""

    node: int
    feature: str | None  # None at a leaf
    value: Any  # the row's own; None if it is missing
    how: str  # "value", "missing", "unseen", "surrogate", "blend", "stop" or "leaf"
    part: float  # how much of the row came here: below 1 after a blend
    text: str


class Explanation(str):
    """The text of an explanation, with its parts as attributes.

    Attributes
    ----------
    prediction : label or float
        What ``predict`` gives for the row.
    probabilities : dict or None
        What ``predict_proba`` gives, by class.
    leaf : int
        What ``apply`` gives.
    steps : list of Step
    """

    prediction: Any
    probabilities: dict[Any, float] | None
    leaf: int
    steps: list[Step]

    def __repr__(self) -> str:
        return str(self)


class Journey:
    """One row's way through a tree."""

    def __init__(self, tree: Tree, row: Any, lang: str = "en") -> None:
        self.cells = [None if is_missing(cell) else cell for cell in row_cells(row, tree.schema)]
        self.X = encode_row(self.cells, tree.schema)[None, :]
        self.tree, self.wording = tree, Wording(tree, lang, X=self.X, brief=True)
        self.visits = list(predict.trace(tree, self.X[0]))
        self.prediction, self.values = (
            predict.predict(tree, self.X).tolist()[0],
            predict.values(tree, self.X)[0],
        )

    def value(self, feature: int) -> str:
        """The row's own value."""
        column, cell = self.tree.schema.columns[feature], self.cells[feature]
        if cell is None:
            return self.wording.say("missing")
        if column.kind in (Kind.CATEGORY, Kind.ORDERED):
            return spelling.level(as_level(cell))
        return spelling.decoded(column, self.X[0, feature])

    def fact(self, feature: int) -> str:
        return self.wording.say("{} is {}", self.wording.names[feature], self.value(feature))

    def explanation(self) -> Explanation:
        tree, wording = self.tree, self.wording
        steps, lines = [], []
        into: dict[int, Branch] = {}
        blends_above = {-1: 0}
        for visit in self.visits:
            node, parent = visit.node, tree.parent[visit.node]
            branches = wording.branches(node, into[node].path if node else {})
            into.update((branch.node, branch) for branch in branches)
            blends_above[node] = blends_above[parent] + (visit.branch == BLEND)
            indent = "    " * min(blends_above[parent], DEEPEST_INDENT)
            if blends_above[parent] > blends_above.get(tree.parent[parent], 0):
                lines.append(
                    indent[2:]
                    + wording.say("{} as if {}:", spelling.percent(visit.part), wording.branch(into[node]))
                )
            steps.append(self._step(visit, branches))
            lines.append(f"{indent}- {steps[-1].text}")
        explanation = Explanation("\n".join([*lines, self.conclusion(), *on_answers(wording)]))
        explanation.prediction, explanation.steps = self.prediction, steps
        explanation.leaf = int(predict.apply(tree, self.X)[0])
        explanation.probabilities = None
        if tree.schema.classes is not None:
            explanation.probabilities = dict(
                zip(tree.schema.classes.tolist(), self.values.tolist(), strict=True)
            )
        return explanation

    def _step(self, visit: Visit, branches: list[Branch]) -> Step:
        if not branches:
            return Step(visit.node, None, None, "leaf", visit.part, self._arrival(visit.node))
        feature, say = int(self.tree.feature[visit.node]), self.wording.say
        fact, lack = self.fact(feature), "missing"
        if self.cells[feature] is not None and visit.split != 0:
            lack = "unseen"
            everywhere = isnan(self.X[0, feature])
            fact = (
                say("{}, unseen in training", fact)
                if everywhere
                else say("{}, unseen in training at this node", fact)
            )
        if visit.branch == BLEND:
            how, text = "blend", say("{}, so the branches are blended:", fact)
        elif visit.branch == STOP:
            how, text = "stop", say("{}, so it stops here, at {}", fact, self._arrival(visit.node))
        else:
            taken = self.wording.phrase(self.wording.narrowed(branches[visit.branch]))
            if visit.split == 0:
                how, text = (
                    "value",
                    fact if taken.endswith(f" = {self.value(feature)}") else say("{}, so {}", fact, taken),
                )
            elif visit.split < 0:
                how, text = lack, say("{}, so it goes the way of missing values: {}", fact, taken)
            else:
                split = self.wording.splits(visit.node)[visit.split]
                asked = self.wording.surrogate(split, visit.branch, len(branches))
                how = "surrogate"
                text = say(
                    "{}; by a surrogate ({}, so {}) it goes as if {}",
                    fact,
                    self.fact(split.feature),
                    asked,
                    taken,
                )
        return Step(visit.node, self.tree.schema.names[feature], self.cells[feature], how, visit.part, text)

    def _arrival(self, node: int) -> str:
        wording, say = self.wording, self.wording.say
        place = say("node {}", node) if self.tree.n_children[node] else say("leaf {}", node)
        text = f"{place}: {wording.answer(node)} ({wording.support(node)})"
        if self.tree.equations is None:
            return text
        used = dict.fromkeys(self.tree.equations.select(np.array([node])).feature.tolist())
        facts = [
            say("{}, taken as {}", self.fact(j), wording.figure(j, self.tree.equations.fill[j]))
            if isnan(self.X[0, j])
            else self.fact(j)
            for j in used
        ]
        return say("{}, where {}", text, "; ".join(facts)) if facts else text

    def conclusion(self) -> str:
        wording = self.wording
        if wording.classes:
            likeliest = [
                k for k in np.argsort(-self.values, kind="stable")[:MOST_CLASSES] if self.values[k] > 0
            ]
            shares = ", ".join(f"{wording.classes[k]} {spelling.percent(self.values[k])}" for k in likeliest)
            answer = f"{spelling.literal(self.prediction)} ({shares})"
        else:
            answer = wording.amount(self.prediction)
        return wording.say("Prediction for {}: {}", wording.target, answer)
