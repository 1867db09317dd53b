"""The C4.5 estimator."""

from typing import Any, ClassVar

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeClassifier
from sapwood.estimators.parameters import COMMON, FLAG, Allowed, count_rows, number
from sapwood.learn.engine.table import Table
from sapwood.learn.greedy.c45 import C45Settings
from sapwood.learn.greedy.grow import grow
from sapwood.learn.weights import total_count
from sapwood.tree.tree import Tree


class C45Classifier(TreeClassifier):
    """Quinlan's C4.5, release 8, as Weka's J48 has it.

    Each node takes the test of best gain ratio among those of at least average gain, with a branch for each
    level of a category. A row that lacks the tested value goes down every branch in parts, in fitting and in
    predicting. Sample weights are read as numbers of rows, after scaling them up if their mean is under 1.

    Parameters
    ----------
    min_samples_leaf : int or float
        The weight that at least two branches of a test must get. A float is a share of the table.
    prune : bool
        Whether to prune by estimated errors. Splits that mend no training error are always removed.
    confidence : float
        Above 0 and at most 0.5. The lower it is, the more is pruned.
    subtree_raising : bool
        Whether pruning may also replace a node by its heaviest branch.
    max_depth : int, optional
    level_penalty : bool
        Whether a category of over 32 levels must gain more than so many levels would by chance. False is Weka's.
    event : label, optional
        The class that outputs speak of, as in `CARTClassifier`.
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. The tree is the same for any number.

    Examples
    --------
    >>> X, y = [["u"]] * 6 + [["v"]] * 4, ["yes"] * 4 + ["no"] * 6
    >>> C45Classifier(prune=False).fit(X, y).predict_proba([["v"], [None]])
    array([[1. , 0. ],
           [0.6, 0.4]])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **COMMON,
        "confidence": number(lambda value: 0 < value <= 0.5, "above 0 and at most 0.5"),
        "subtree_raising": FLAG,
        "level_penalty": FLAG,
    }

    min_samples_leaf: float
    prune: bool
    confidence: float
    subtree_raising: bool
    max_depth: int | None
    level_penalty: bool

    def __init__(
        self,
        *,
        min_samples_leaf: float = 2,
        prune: bool = True,
        confidence: float = 0.25,
        subtree_raising: bool = True,
        max_depth: int | None = None,
        level_penalty: bool = True,
        event: Any = None,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _learn(self, examples: Examples) -> Tree:
        return grow(self._learner(examples), Table(examples, self._threads), self._threads, last=True)

    def _learner(self, examples: Examples) -> C45Settings:
        least = count_rows(self.min_samples_leaf, round(total_count(examples)))
        return C45Settings(least, self.max_depth, self.prune, self.confidence, self.subtree_raising, self.level_penalty)
