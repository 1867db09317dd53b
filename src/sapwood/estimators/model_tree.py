"""The model tree estimator."""

from typing import TYPE_CHECKING, Any, ClassVar

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeRegressor
from sapwood.estimators.parameters import COMMON, FLAG, Allowed, count_rows, one_of
from sapwood.learn.depth_first.weights import total_count
from sapwood.learn.model.model_tree import Settings, learn_model_tree, weigh_cuts
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.explain.candidates import Candidate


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
    categorical_features : list of names or positions, optional
        Columns to read as categories, besides the text, boolean and categorical ones.
    n_jobs : int
        Threads; -1 is all cores. The tree is the same for any number.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(0, 1, 200)
    >>> model = ModelTreeRegressor("linear").fit(x[:, None], abs(x - 0.3))
    >>> model.get_n_leaves(), model.predict([[0.1], [2.3]]).round(6).tolist()
    (2, [0.2, 2.0])
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**COMMON, "criterion": one_of("m5", "linear"), "smoothing": FLAG}

    criterion: str
    min_samples_split: float
    prune: bool
    smoothing: bool
    max_depth: int | None

    def __init__(
        self,
        criterion: str = "m5",
        *,
        min_samples_split: float = 4,
        prune: bool = True,
        smoothing: bool = True,
        max_depth: int | None = None,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _learn(self, examples: Examples) -> Tree:
        return learn_model_tree(examples, self._settings(examples), self._threads)

    def _settings(self, examples: Examples) -> Settings:
        least = count_rows(self.min_samples_split, round(total_count(examples)))
        return Settings(self.criterion, least, self.max_depth, self.prune, self.smoothing)

    @property
    def _score_name(self) -> str:  # type: ignore[override]
        return "spread reduction" if self.criterion == "m5" else "error reduction"

    def _candidates(self, examples: Examples, here: Examples) -> "list[Candidate]":
        from sapwood.explain.candidates import Candidate

        return [Candidate(*found) for found in weigh_cuts(examples, here, self._settings(examples))]
