"""From the arguments of `Editor.split` to a node's new question and its counted leaves."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sapwood.editor import questions
from sapwood.editor.counting import Counting
from sapwood.editor.limits import Refusal, Remark
from sapwood.editor.missing import route_for_missing
from sapwood.editor.nodes import NodeCache, Path, node_at
from sapwood.editor.questions import Question
from sapwood.learn.candidates import Learner
from sapwood.tree.grafting import collapse, split_node
from sapwood.tree.reach import Arrivals
from sapwood.tree.tree import PERSON, Tree


class Request(NamedTuple):
    """What the arguments of `Editor.split` ask."""

    question: Question
    arguments: dict[str, Any]  # the same in plain values, without the column
    remarks: list[Remark]  # what the learner has against it


def read_request(
    cache: NodeCache, tree: Tree, path: Path, column: Any, at: Any, branches: Any, missing: Any
) -> Request:
    if at is not None and branches is not None:
        raise ValueError("give either at, for cuts, or branches, for groups of levels")
    if at is None and branches is None:
        return _best_split(cache, tree, path, column, missing)
    if column is None:
        raise ValueError("name the column that at or branches is for")
    own = tree.schema.columns[feature := questions.feature_of(column, tree.schema)]
    if at is not None:
        question = Question(questions.at_cuts(feature, own, at))
    else:
        x = cache.table.examples.X[:, feature][cache.rows(tree, path).rows]
        question = questions.by_groups(feature, own, branches, x)
        if question.missing is not None and missing is not None:
            raise ValueError("missing values are in one of the branches already, so leave out missing=")
    question = question.with_missing(missing)
    return Request(question, questions.as_arguments(question, own), [])


def _best_split(cache: NodeCache, tree: Tree, path: Path, column: Any, missing: Any) -> Request:
    feature = cache.ranking(tree, path)[0][0] if column is None else questions.feature_of(column, tree.schema)
    own, best, node = tree.schema.columns[feature], cache.best_of(tree, path, feature), node_at(tree, path)
    if best.split is None and column is None:
        raise Refusal("no column has a split that parts the rows of node {} to any purpose", node)
    if best.split is None:
        raise ValueError(f"column {own.name!r} does not have a split that parts the rows of node {node} to any purpose")
    question = Question(best.split, best.missing).with_missing(missing)
    arguments = {} if missing is None else {"missing": questions.as_arguments(question, own)["missing"]}
    remarks = [Remark("The learner would not make this split: {}.", (), best.objection)] if best.objection else []
    return Request(question, arguments, remarks)


def counted_stump(counting: Counting, learner: Learner, tree: Tree, question: Question, here: Arrivals) -> Tree:
    """A tree of one split, with the settings of ``tree``, counted on the rows at the node."""
    root = collapse(tree, 0)

    def counted(question: Question, count: Callable[[Tree, Arrivals], Tree]) -> Tree:
        assert question.missing is not None
        return count(split_node(root, 0, [question.split], max(question.n_branches, 2), question.missing, PERSON), here)

    if question.missing is None:
        apart = counted(question.with_missing(questions.OWN), counting.rates)
        question = question._replace(missing=route_for_missing(learner, apart))
    stump = counted(question, counting.below)
    if np.count_nonzero(stump.rows[1:]) < 2:
        name = root.schema.names[question.split.feature]
        raise Refusal("this split of {} would send all the node's rows down one branch", repr(name))
    return stump
