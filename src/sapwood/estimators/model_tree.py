"""The model tree estimator."""

import math
from typing import Any, ClassVar

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeRegressor
from sapwood.estimators.parameters import COMMON, FLAG, NONE, Allowed, count_rows, number, one_of
from sapwood.learn.model.model_tree import ModelTreeSettings, learn_model_tree
from sapwood.learn.weights import total_count
from sapwood.tree.tree import Tree


class ModelTreeRegressor(TreeRegressor):
    """A regression tree with a linear equation in each leaf.

    A missing value is read as the column's mean, or as its commonest level. Sample weights are read as
    numbers of rows, after scaling them up if their mean is under 1.

    Parameters
    ----------
    criterion : {"m5", "linear"}
        "m5" is M5' as Weka's M5P has it: it splits where the target's spread falls most. "linear" splits
        where the two sides' own linear fits err least, so it finds kinks and gives smaller trees, but takes
        longer.
    min_samples_split : int or float
        The least weight of a node that is split, and never under 4. A float is a share of the table.
    prune : bool
        Whether to replace a subtree by its root's equation wherever that is expected to err no more.
    smoothing : bool
        Whether to blend each leaf's equation with those above it, which softens the jumps between leaves.
    max_depth : int, optional
    extrapolation : float or None
        How far an answer may lie beyond the training targets, as a share of their range; never below 0 if none of them
        was. A few wild targets are first capped. None is Weka's: no bound, and no cap.
    level_penalty : bool
        Whether a category of over 32 levels must gain more than so many levels would by chance. False is Weka's.
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. The tree is the same for any number.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 1, 200)
    >>> model = ModelTreeRegressor("linear").fit(x[:, None], abs(x - 0.3))
    >>> model.get_n_leaves(), model.predict([[0.1], [0.8], [2.3]]).round(6).tolist()
    (2, [0.2, 0.5, 0.769849])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **COMMON,
        "criterion": one_of("m5", "linear"),
        "smoothing": FLAG,
        "level_penalty": FLAG,
        "extrapolation": NONE | number(lambda share: 0 <= share < math.inf, "from 0"),
    }

    criterion: str
    min_samples_split: float
    prune: bool
    smoothing: bool
    max_depth: int | None
    extrapolation: float | None
    level_penalty: bool

    def __init__(
        self,
        criterion: str = "m5",
        *,
        min_samples_split: float = 4,
        prune: bool = True,
        smoothing: bool = True,
        max_depth: int | None = None,
        extrapolation: float | None = 0.1,
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _learn(self, examples: Examples) -> Tree:
        return learn_model_tree(examples, self._learner(examples), self._threads)

    def _learner(self, examples: Examples) -> ModelTreeSettings:
        least = count_rows(self.min_samples_split, round(total_count(examples)))
        return ModelTreeSettings(
            self.criterion, least, self.max_depth, self.prune, self.smoothing, self.extrapolation, self.level_penalty
        )
