"""The ID3 estimator."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeClassifier
from sapwood.estimators.parameters import COMMON, NOT_NEGATIVE, Allowed
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.learn.multiway.id3 import id3_grower, weigh_tests
from sapwood.learn.selection import Grower

if TYPE_CHECKING:
    from sapwood.explain.candidates import Candidate


class ID3Classifier(TreeClassifier, PrunedEstimator):
    """A tree grown by information gain, with a branch for each level of a category (Quinlan 1986).

    It grows until each leaf is pure or its rows agree on every column. A numeric column is cut at the
    threshold of best gain. Missing values get a branch of their own, and a branch without rows answers as its
    parent does.

    Parameters
    ----------
    min_gain : float
        The least information gain, in bits, for which a node is split. At 0, XOR is learned.
    max_depth : int, optional
    prune : bool
        Whether to prune by cost complexity, as CART does.

    The other parameters are those of `CARTClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "rain", "snow"], "wind": ["calm", "calm", "gale", "gale"]})
    >>> ID3Classifier().fit(X, ["go", "read", "read", "ski"]).get_n_leaves()
    3
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**COMMON, "min_gain": NOT_NEGATIVE}
    _score_name = "gain"

    min_gain: float
    max_depth: int | None

    def __init__(
        self,
        *,
        min_gain: float = 0.0,
        max_depth: int | None = None,
        class_weight: Any = None,
        costs: Mapping[Any, float] | None = None,
        event: Any = None,
        prune: bool = False,
        prune_risk: str = "impurity",
        prune_rule: str = "min",
        cv: Any = 10,
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _grower(self, examples: Examples, held_out: bool) -> Grower:
        return id3_grower(examples, self.max_depth, self.min_gain, self._threads)

    def _candidates(self, examples: Examples, here: Examples) -> "list[Candidate]":
        from sapwood.explain.candidates import Candidate

        return [Candidate(test.split, test.score) for test in weigh_tests(here)]
