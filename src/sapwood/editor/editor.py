"""The `Editor`: a tree, the rows that it is counted on, and the steps that led to it."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sapwood.data.examples import Examples
from sapwood.editor import limits, questions
from sapwood.editor.counting import Counting
from sapwood.editor.growing import for_subtree, learn_subtree, rows_at
from sapwood.editor.limits import LimitWarning, Remark
from sapwood.editor.nodes import NodeCache, Path, node_at, path_to
from sapwood.editor.profile import profile
from sapwood.editor.questions import Question
from sapwood.editor.script import Script
from sapwood.editor.splitting import counted_stump, read_request
from sapwood.editor.tables import Scores, history_table, node_table, scores_of
from sapwood.explain.language import speaker
from sapwood.explain.wording import Wording
from sapwood.explain.worksheet import Worksheets, candidate_in_words
from sapwood.learn.candidates import Candidate
from sapwood.learn.chaid.grow import ChaidSettings, grow_chaid
from sapwood.tree.grafting import collapse, graft
from sapwood.tree.reach import Arrivals
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.estimators.base import TreeEstimator

Node = int | Sequence[int]


@dataclass(frozen=True, eq=False)
class State:
    """The tree at the start, or after one step."""

    tree: Tree
    counted: Tree  # before shrinkage and constraints
    edit: dict[str, Any]  # the step, as in `edits_`; empty at the start
    remarks: list[Remark]
    _score: Callable[[Tree], Scores]

    @cached_property
    def scores(self) -> Scores:
        return self._score(self.tree)

    def warnings_in(self, lang: str = "en") -> list[str]:
        return [remark.text(speaker(lang)) for remark in self.remarks]


class Editor:
    """A tree that a person builds or changes, step by step. ``edit`` on any estimator gives one.

    A node is given by its number, as in ``rules`` and ``apply``, or by its path: the branches that lead to it, so that
    ``()`` is the root and ``(1, 0)`` its second child's first. A step can renumber the nodes, but keeps their paths.

    A step that breaks one of the estimator's limits or constraints is made, with a `LimitWarning`. One that is
    impossible raises an error and changes nothing.

    Attributes
    ----------
    examples, held_out : Examples
        The encoded training rows, and the held-out ones or None.
    progress : str or None
        What a long step is doing. Another thread may read it.

    Examples
    --------
    >>> from sapwood import CARTClassifier
    >>> editor = CARTClassifier().edit({"age": [18, 25, 33, 41, 58, 70]}, ["no", "no", "yes", "yes", "yes", "no"])
    >>> editor.split(0, "age", at=[30, 65])
    >>> editor.nodes["rows"].tolist(), editor.scores["train"]["accuracy"]
    ([6.0, 2.0, 3.0, 1.0], 1.0)
    >>> print(editor.script())
    import sapwood
    <BLANKLINE>
    editor = sapwood.CARTClassifier().edit(X, y)
    editor.split((), 'age', at=[30.0, 65.0])
    model = editor.model
    <BLANKLINE>
    """

    def __init__(
        self,
        estimator: "TreeEstimator",
        examples: Examples,
        held_out: Examples | None = None,
        groups: np.ndarray | None = None,
        given_weights: Sequence[str] = (),
    ) -> None:
        self._origin, self._given_weights = estimator._reproducible(), given_weights
        self._estimator, sampling, self._learner = self._origin._counted_on(examples, groups)
        self.examples, self.held_out, self._groups = sampling.examples, held_out, groups
        self.progress: str | None = None
        self._counting = Counting(sampling, self._learner, estimator._threads)
        tree = self._estimator.tree_
        counted = self._counting.whole(tree)
        self._cache = NodeCache(self._estimator._table_for_editing(self.examples, counted), self._learner)
        self._states = [self._state_of(counted, tree.shrinkage, {}, ())]
        self._place = 0
        self._previewed: tuple[State, State] | None = None  # from which, and to which

    def __repr__(self) -> str:
        return f"Editor({self.tree.n_leaves} leaves, {self._place} steps)"

    def __str__(self) -> str:
        return self.model.to_text()

    def _repr_html_(self) -> str:
        return self.model._picture_html()

    # What there is

    @property
    def states(self) -> list[State]:
        """The start, and the result of each step that has not been undone."""
        return self._states[: self._place + 1]

    @property
    def _state(self) -> State:
        return self._states[self._place]

    @property
    def tree(self) -> Tree:
        return self._state.tree

    @property
    def model(self) -> "TreeEstimator":
        """A new fitted estimator with the tree as it is now. Its ``edits_`` lists the steps."""
        return self._estimator._holding(self.tree, self.examples, [state.edit for state in self.states[1:]])

    @property
    def warnings(self) -> list[str]:
        """What was pointed out about the last step."""
        return self.warnings_in("en")

    def warnings_in(self, lang: str) -> list[str]:
        return self._state.warnings_in(lang)

    @property
    def scores(self) -> Scores:
        """The scores that ``validate`` gives, under ``"train"`` and ``"held_out"``. Without ``X_val`` that is empty."""
        return self._state.scores

    @property
    def history(self) -> pd.DataFrame:
        """A row for the start and for each step, with the leaves and the scores that it led to."""
        return history_table([(state.edit, state.tree, state.scores) for state in self.states])

    @property
    def nodes(self) -> pd.DataFrame:
        """A row for each node: its path, column, rows and prediction, and its rates or mean on both sets of rows."""
        return node_table(self.tree, self.held_out, self._estimator._weights_are_rows)

    def node(self, node: Node) -> int:
        """A node's number."""
        return node_at(self.tree, node)

    def path(self, node: Node) -> Path:
        """A node's path."""
        return path_to(self.tree, self.node(node))

    def rows(self, node: Node) -> np.ndarray:
        """The positions in the training table of the rows that reach a node."""
        rows = self._cache.rows(self.tree, self.path(node)).rows
        return rows.copy() if self.examples.kept is None else self.examples.kept[rows]

    # Looking at a node

    def candidates(self, node: Node = 0, lang: str = "en") -> pd.DataFrame:
        """The node's worksheet: each column's best split with its figures, best first. See ``worksheet``."""
        ranking, wording = self.ranking(node), Wording(self.tree, lang)
        best = [candidate for _, candidate in sorted(ranking, key=lambda pair: pair[0])]
        sheets = Worksheets(wording, self.examples, self._learner, self._cache.table)
        return sheets.on(self.node(node), self.arrivals(node), best).iloc[[feature for feature, _ in ranking]]

    def ranking(self, node: Node = 0) -> list[tuple[int, Candidate]]:
        """Each column's position and its best split, best first, without the worksheet's further figures."""
        self.arrivals(node)
        with self._doing("ranking"):
            return self._cache.ranking(self.tree, self.path(node))

    @property
    def score_name(self) -> str:
        """What the learner ranks candidates by."""
        return self._learner.score_name

    def words(self, candidate: Candidate, lang: str = "en") -> str:
        """A candidate's branches in words."""
        return candidate_in_words(Wording(self.tree, lang), self._learner, candidate)

    def suggestion(self, node: Node, column: Any) -> dict[str, Any] | None:
        """A column's best split as arguments for `split`, to change at will. None if it has no split."""
        feature = questions.feature_of(column, self.tree.schema)
        self.arrivals(node)
        best = self._cache.best_of(self.tree, self.path(node), feature)
        if best.split is None:
            return None
        return questions.as_arguments(Question(best.split, best.missing), self.tree.schema.columns[feature])

    def profile(self, node: Node, column: Any, bins: int = 20) -> pd.DataFrame:
        """The target across a column's values at a node.

        It has a row for each ``level``, or for each range from ``low`` to ``high`` of about equally many rows, and a
        last one for ``missing`` values if there are any. Its figures are named as in `nodes`.
        """
        _check_count("bins", bins)
        return profile(self.examples, self.arrivals(node), questions.feature_of(column, self.tree.schema), bins)

    def arrivals(self, node: Node) -> Arrivals:
        """The rows of `examples` at a node, with the part of each that came there. There must be some."""
        if not len((here := self._cache.rows(self.tree, self.path(node))).rows):
            raise ValueError(f"no row reaches node {self.node(node)}")
        return here

    # Steps

    def split(self, node: Node, column: Any = None, at: Any = None, branches: Any = None, missing: Any = None) -> None:
        """Split a node, in place of whatever was below it.

        Parameters
        ----------
        node : int or path
        column : name or position, optional
            By default, the best of the `candidates`. Without ``at`` or ``branches``, its best split is made.
        at : value or list of values, optional
            Cuts of a number, a date or an ordered category. A value that equals a cut takes the branch below it.
        branches : list of lists of levels, optional
            Every level that has rows here needs a branch; ``...`` stands for all that are not named. Any other level
            counts as missing.
        missing : "own" or int, optional
            A further branch for missing values, or the branch that they take. By default the learner decides.
        """
        self._commit(self.preview(node, column, at, branches, missing))

    def preview(
        self, node: Node, column: Any = None, at: Any = None, branches: Any = None, missing: Any = None
    ) -> State:
        """What `split` would lead to: a ``tree``, its ``scores`` and ``warnings_in(lang)``. Nothing is changed."""
        here, path = self.arrivals(node), self.path(node)
        question, arguments, remarks = read_request(self._cache, self.tree, path, column, at, branches, missing)
        edit = {"action": "split", "node": list(path), "column": self.tree.schema.names[question.split.feature]}
        edit |= arguments
        if self._previewed and self._previewed[0] is self._state and self._previewed[1].edit == edit:
            return self._previewed[1]
        number, before = self.node(node), self._state.counted
        stump = counted_stump(self._counting, self._learner, before, question, here)
        counted = replace(graft(before, number, stump), float32=False)
        remarks += limits.on_size(self._estimator, before, counted, len(path) + 1)
        remarks += limits.on_split(self._learner, counted, number)
        self._previewed = self._state, self._step_to(counted, self.tree.shrinkage, edit, remarks)
        return self._previewed[1]

    def grow(self, node: Node = 0, max_depth: int | None = None) -> None:
        """Let the estimator learn the subtree below a node, in place of whatever was there.

        Parameters
        ----------
        node : int or path
        max_depth : int, optional
            Grow so many levels, and do not prune. By default the subtree is grown and pruned as ``fit`` would, so
            ``grow()`` gives the automatic tree.
        """
        if max_depth is not None:
            _check_count("max_depth", max_depth)
        here, number, path, before = self.arrivals(node), self.node(node), self.path(node), self._state.counted
        edit = {"action": "grow", "node": list(path)} | ({"max_depth": int(max_depth)} if max_depth else {})
        counted, pull = collapse(before, number), self.tree.shrinkage
        remarks: list[Remark] = []
        if estimator := for_subtree(self._estimator, self._learner, counted, number, max_depth):
            automatic = number == 0 and max_depth is None
            with self._doing("growing"):
                grown = self._learn(estimator, path, automatic)
            if automatic:
                counted, pull = self._counting.whole(grown), grown.shrinkage
            else:
                counted, pull = self._with_choices_of(grown, counted, pull)
                grown = replace(grown, capped=counted.capped, criterion=before.criterion)
                counted = replace(graft(counted, number, self._counting.below(grown, here)), float32=False)
            remarks += limits.on_size(self._estimator, before, counted, len(path) + grown.max_depth)
            remarks += limits.on_folds(estimator)
        if not counted.n_children[number]:
            remarks = [Remark("Nothing was grown: no split here is within the limits and worth keeping.")]
        self._commit(self._step_to(counted, pull, edit, remarks))

    def _with_choices_of(self, grown: Tree, counted: Tree, pull: float) -> tuple[Tree, float]:
        """A subtree's size is chosen for a shrinkage and a cap on wild targets. A tree without its own takes those."""
        if counted.counts is None and "tree_" in vars(self._origin):  # for a number, a fit can have chosen none
            return counted, pull
        if counted.criterion == "squared_error" and counted.capped is None and (grown.shrinkage or grown.capped):
            counted = self._counting.whole(replace(counted, capped=(-np.inf, np.inf)))
        return counted, pull or grown.shrinkage

    def _learn(self, estimator: "TreeEstimator", path: Path, automatic: bool) -> Tree:
        """What an estimator for the subtree learns at a node. Only pruning node by node looks at the held-out rows."""
        here, held_out = self.arrivals(path), None
        if isinstance(self._learner, ChaidSettings) and not automatic:  # its bands are those of the whole table
            settings = replace(self._learner, max_depth=estimator.get_params()["max_depth"])
            return grow_chaid(settings, self._learner.categories(self._cache.table), here.rows)
        if self.held_out is not None and isinstance(getattr(estimator, "prune", None), str):
            held_out = rows_at(self.held_out, NodeCache.rows_of(self.tree, self.held_out.X, path))
        groups = None if self._groups is None else self._groups[here.rows]
        return learn_subtree(estimator, rows_at(self.examples, here), groups, held_out, at_root=not path)

    def collapse(self, node: Node) -> None:
        """Make a node a leaf."""
        number = self.node(node)
        remarks = [] if self.tree.n_children[number] else [Remark("Node {} is a leaf already.", (number,))]
        edit = {"action": "collapse", "node": list(self.path(node))}
        self._commit(self._step_to(collapse(self._state.counted, number), self.tree.shrinkage, edit, remarks))

    @property
    def can_undo(self) -> bool:
        return self._place > 0

    @property
    def can_redo(self) -> bool:
        return self._place + 1 < len(self._states)

    def undo(self) -> None:
        """Take back the last step."""
        if not self.can_undo:
            raise ValueError("there is no step to undo")
        self._cache.forget_below(tuple(self._state.edit["node"]))
        self._place -= 1

    def redo(self) -> None:
        """Make again the step that was last undone. A new step ends that possibility."""
        if not self.can_redo:
            raise ValueError("there is no step to redo")
        self._place += 1
        self._cache.forget_below(tuple(self._state.edit["node"]))

    def _state_of(self, counted: Tree, pull: float, edit: dict[str, Any], remarks: Iterable[Remark]) -> State:
        score = partial(scores_of, training=self.examples, held_out=self.held_out, threads=self._estimator._threads)
        tree = self._counting.finished(counted, pull)
        node = node_at(tree, edit["node"]) if edit else None
        if edit.get("action") in (None, "split"):
            remarks = [*remarks, *limits.on_constraints(self._counting.directions, counted, tree, node)]
        return State(tree, counted, edit, list(remarks), score)

    def _step_to(self, counted: Tree, pull: float, edit: dict[str, Any], remarks: list[Remark]) -> State:
        forced, node = self._estimator._forced_splits(), node_at(counted, edit["node"])
        if edit["action"] != "grow":
            remarks = [*remarks, *limits.on_forced_splits(forced, self.tree, counted, node)]
        return self._state_of(counted, pull, edit, remarks)

    def _commit(self, state: State) -> None:
        for text in state.warnings_in("en"):  # first, since a filter may turn it into an error
            warnings.warn(text, LimitWarning, stacklevel=3)
        self._states[self._place + 1 :] = [state]
        self.redo()

    @contextmanager
    def _doing(self, what: str) -> Iterator[None]:
        self.progress = what
        try:
            yield
        finally:
            self.progress = None

    # Taking it further

    def step_lines(self) -> list[str]:
        """A line of Python for each step that has not been undone."""
        return [Script().step(state.edit) for state in self.states[1:]]

    def script(self) -> str:
        """Python that makes this tree again, as ``model``, from ``X``, ``y`` and any ``sample_weight`` that was given.

        If editing began from a fitted model, that model is written into the script.
        """
        script, arguments = Script(), ["X", "y"]
        arguments += {"sample_weight"}.intersection(self._given_weights)
        if self.held_out is not None and isinstance(getattr(self._estimator, "prune", None), str):
            names = "X_val", "y_val", *{"sample_weight_val"}.intersection(self._given_weights)
            arguments += [f"{name}={name}" for name in names]
        start = f"editor = {script.estimator(self._origin)}.edit({', '.join(arguments)})"
        return "\n".join([*script.imports(), "", start, *self.step_lines(), "model = editor.model", ""])

    def open(self, port: int | None = None, browser: bool = True, lang: str = "en") -> None:
        """Edit this tree on a page in the browser, until the page's Finish button or Ctrl-C."""
        from sapwood.editor.browser.server import open_editor

        open_editor(self, port=port, browser=browser, lang=lang)


def _check_count(name: str, count: Any) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise ValueError(f"{name} must be a whole number from 1, not {count!r}")
