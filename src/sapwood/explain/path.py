"""Why one row gets its answer."""

from dataclasses import replace
from math import isnan
from typing import Any, NamedTuple

import numpy as np

from sapwood.data.encode import encode_row, row_cells
from sapwood.data.values import as_level, is_missing
from sapwood.explain import spelling
from sapwood.explain.notes import on_answers
from sapwood.explain.wording import Wording
from sapwood.tree import predict
from sapwood.tree.conditions import Branch
from sapwood.tree.predict import Visit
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


class RowPath:
    """One row's way through a tree."""

    def __init__(self, tree: Tree, row: Any, lang: str = "en", class_names: Any = None) -> None:
        self.cells = [None if is_missing(cell) else cell for cell in row_cells(row, tree.schema)]
        self.X = encode_row(self.cells, tree.schema)[None, :]
        self.tree, self.wording = tree, Wording(tree, lang, X=self.X, brief=True, class_names=class_names)
        self.visits = list(predict.trace(tree, self.X[0]))
        self.prediction = spelling.plain(predict.predict(tree, self.X))[0]
        self.values = predict.values(tree, self.X)[0]

    def value(self, feature: int) -> str:
        """The row's own value."""
        column, cell, x = self.tree.schema.columns[feature], self.cells[feature], self.X.item(0, feature)
        if cell is None:
            return self.wording.say("missing")
        if isnan(x):  # a new level, or a code for a missing value
            return self.wording.level_name(as_level(cell))
        if column.levels:
            return self.wording.level_name(column.levels[int(x)])
        return self.wording.level_name(bool(x)) if feature in self.wording.flags else spelling.decoded(column, x)

    def fact(self, feature: int) -> str:
        say, name = self.wording.say, self.wording.names[feature]
        if self.cells[feature] is None:
            return say("{} is missing", name)
        fact = say("{} is {}", name, self.value(feature))
        return say("{}, a code for missing", fact) if self._is_missing_code(feature) else fact

    def _is_missing_code(self, feature: int) -> bool:
        column, cell = self.tree.schema.columns[feature], self.cells[feature]
        if cell is None or not isnan(self.X[0, feature]):
            return False
        return not column.levels or str(as_level(cell)) in map(str, column.missing_codes)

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
        unseen = self.cells[feature] is not None and visit.split != 0 and not self._is_missing_code(feature)
        if unseen and isnan(self.X[0, feature]):
            fact = say("{}, unseen in training", fact)
        elif unseen:
            fact = say("{}, unseen in training at this node", fact)
        if visit.branch == BLEND:
            return "blend", say("{}, so the branches are blended:", fact)
        if visit.branch == STOP:
            return "stop", say("{}, so it stops here, at {}", fact, self._arrival(visit.node))
        child = self.tree.children(visit.node)[visit.branch]
        taken = wording.phrase(wording.narrowed(next(branch for branch in branches if branch.node == child)))
        if visit.split < 0:
            text = fact if taken == fact else say("{}, so it goes the way of missing values: {}", fact, taken)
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
        text = say("{}: {}", place, say("{} ({})", wording.answer(node), wording.support(node)))
        if self.tree.equations is None:
            return text
        used = dict.fromkeys(self.tree.equations.select(np.array([node])).feature.tolist())
        facts = [
            say("{}, taken as {}", self.fact(j), wording.figure(j, self.tree.equations.fill[j]))
            if isnan(self.X[0, j])
            else self.fact(j)
            for j in used
        ]
        return say("{}, where {}", text, say.joined("; ", facts)) if facts else text

    def conclusion(self) -> str:
        wording, say = self.wording, self.wording.say
        if wording.classes:
            answer, remark = wording.classes[wording.labels.index(self.prediction)], self._probabilities()
        else:
            answer, remark = wording.amount(self.prediction), self._clipping()
        return say("Prediction for {}: {}", wording.target, say("{} ({})", answer, remark) if remark else answer)

    def _probabilities(self) -> str:
        """The event's probability, or else those of the likeliest classes."""
        wording, say = self.wording, self.wording.say
        if wording.event is not None:
            text = say("probability of {}: {}", wording.event_name, spelling.rate(self.values[wording.event]))
        else:
            likeliest = np.argsort(-self.values, kind="stable")[: np.count_nonzero(self.values)][:MOST_CLASSES]
            text = say.joined(", ", [f"{wording.classes[k]} {spelling.percent(self.values[k])}" for k in likeliest])
        return text if self.tree.class_weight is None else say("with the class weights, {}", text)

    def _clipping(self) -> str:
        """What the equation gives, if the answer is a bound in its place."""
        if self.tree.bounds is None or self.prediction not in self.tree.bounds:
            return ""
        unbounded = predict.predict(replace(self.tree, bounds=None), self.X).item()
        if unbounded == self.prediction:
            return ""
        template = "the highest answer allowed; the equation gives {}"
        if unbounded < self.prediction:
            template = "the lowest answer allowed; the equation gives {}"
        return self.wording.say(template, self.wording.amount(unbounded))
