"""The ID3 estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeClassifier
from sapwood.estimators.parameters import NOT_NEGATIVE, PRUNED, Allowed
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.estimators.sizing import is_rare
from sapwood.learn.cart.prepare import Settings
from sapwood.learn.folds import Part
from sapwood.learn.multiway.id3 import id3_grower, weigh_tests
from sapwood.learn.selection import Grower, Selection
from sapwood.learn.shrinkage import PULLS
from sapwood.tree.schema import Schema
from sapwood.tree.tree import Tree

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
    prune : bool, "reduced_error" or "early"
        Whether to prune by cost complexity, as CART does, or node by node on ``X_val``.

    The other parameters are those of `CARTClassifier`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"sky": ["sun", "rain", "rain", "snow"], "wind": ["calm", "calm", "gale", "gale"]})
    >>> ID3Classifier().fit(X, ["go", "read", "read", "ski"]).get_n_leaves()
    3
    """

    _allowed: ClassVar[dict[str, Allowed]] = {**PRUNED, "min_gain": NOT_NEGATIVE}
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
        prune: bool | str = False,
        prune_risk: str = "impurity",
        prune_rule: str = "min",
        cv: Any = 10,
        ccp_alpha: float | None = None,
        random_state: Any = 0,
        weights_are: str = "auto",
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _grower(self, examples: Examples) -> Grower:
        def grow(part: Part | None, threads: int) -> Tree:
            own = examples if part is None else examples.take(*part)
            return id3_grower(own, self.max_depth, self.min_gain, threads)(None, threads)

        return grow

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False) -> Settings:
        return Settings("entropy", self.max_depth)

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        """The Brier score cannot see a rare class. Log loss can, but needs shrunk probabilities."""
        selection = super()._selection(totals, small)
        return replace(selection, pulls=PULLS) if is_rare(totals) else selection

    def _candidates(self, examples: Examples, here: Examples) -> "list[Candidate]":
        from sapwood.explain.candidates import Candidate

        return [Candidate(test.split, test.score) for test in weigh_tests(here)]
