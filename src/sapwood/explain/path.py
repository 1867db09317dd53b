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
        self.prediction = spelling.plain(predict.predict(tree, self.X))[0]
        self.values = predict.values(tree, self.X)[0]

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
        steps, lines = self._steps()
        explanation = Explanation("\n".join([*lines, self.conclusion(), *on_answers(self.wording)]))
        explanation.prediction, explanation.steps = self.prediction, steps
        explanation.leaf = int(predict.apply(self.tree, self.X)[0])
        explanation.probabilities = dict(zip(self.wording.labels, self.values.tolist(), strict=False)) or None
        return explanation

    def _steps(self) -> tuple[list[Step], list[str]]:
        """The steps, and their lines of text. Each branch of a blend is indented under a heading."""
        steps, lines = [], []
        into: dict[int, Branch] = {}
        depth, blended = {0: 0}, set()
        for visit in self.visits:
            node, indent = visit.node, "    " * min(depth[visit.node], DEEPEST_INDENT)
            if self.tree.parent[node] in blended:
                share, condition = spelling.percent(visit.part), self.wording.branch(into[node])
                lines.append(indent[2:] + self.wording.say("{} as if {}:", share, condition))
            if visit.branch == BLEND:
                blended.add(node)
            branches = self.wording.branches(node, into[node].path if node else {})
            for branch in branches:
                into[branch.node], depth[branch.node] = branch, depth[node] + (node in blended)
            steps.append(self._step(visit, branches))
            lines.append(f"{indent}- {steps[-1].text}")
        return steps, lines

    def _step(self, visit: Visit, branches: list[Branch]) -> Step:
        if not branches:
            return Step(visit.node, None, None, "leaf", visit.part, self._arrival(visit.node))
        feature = int(self.tree.feature[visit.node])
        how, text = self._routing(visit, feature, branches)
        return Step(visit.node, self.tree.schema.names[feature], self.cells[feature], how, visit.part, text)

    def _routing(self, visit: Visit, feature: int, branches: list[Branch]) -> tuple[str, str]:
        """How the row got past a question, as a keyword and in words."""
        wording, say, fact = self.wording, self.wording.say, self.fact(feature)
        unseen = self.cells[feature] is not None and visit.split != 0
        if unseen and isnan(self.X[0, feature]):
            fact = say("{}, unseen in training", fact)
        elif unseen:
            fact = say("{}, unseen in training at this node", fact)
        if visit.branch == BLEND:
            return "blend", say("{}, so the branches are blended:", fact)
        if visit.branch == STOP:
            return "stop", say("{}, so it stops here, at {}", fact, self._arrival(visit.node))
        taken = wording.phrase(wording.narrowed(branches[visit.branch]))
        if visit.split < 0:
            text = say("{}, so it goes the way of missing values: {}", fact, taken)
            return "unseen" if unseen else "missing", text
        if visit.split == 0:
            says_the_same = taken.endswith(f" = {self.value(feature)}")
            return "value", fact if says_the_same else say("{}, so {}", fact, taken)
        split = wording.splits(visit.node)[visit.split]
        other, asked = self.fact(split.feature), wording.surrogate(split, visit.branch, len(branches))
        return "surrogate", say("{}; by a surrogate ({}, so {}) it goes as if {}", fact, other, asked, taken)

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
            likeliest = np.argsort(-self.values, kind="stable")[: np.count_nonzero(self.values)][:MOST_CLASSES]
            shares = ", ".join(f"{wording.classes[k]} {spelling.percent(self.values[k])}" for k in likeliest)
            answer = f"{spelling.literal(self.prediction)} ({shares})"
        else:
            answer = wording.amount(self.prediction)
        return wording.say("Prediction for {}: {}", wording.target, answer)
