"""The ID3 estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from sapwood.data.examples import Examples
from sapwood.estimators.base import TreeClassifier
from sapwood.estimators.parameters import NOT_NEGATIVE, PRUNED, Allowed
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.estimators.sizing import is_rare
from sapwood.learn.greedy.id3 import ID3Settings
from sapwood.learn.selection import Selection
from sapwood.learn.shrinkage import PULLS
from sapwood.tree.schema import Schema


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
        level_penalty: bool = True,
        categorical_features: Any = None,
        n_jobs: int | None = -1,
    ) -> None:
        self._store(locals())

    def _settings(self, schema: Schema, n_rows: int, held_out: bool = False) -> ID3Settings:
        return ID3Settings(self.max_depth, self.min_gain, self.level_penalty)

    def _learner(self, examples: Examples) -> ID3Settings:
        return self._settings(examples.schema, examples.n_copies)

    def _selection(self, totals: np.ndarray, small: bool) -> Selection:
        """The Brier score cannot see a rare class. Log loss can, but needs shrunk probabilities."""
        selection = super()._selection(totals, small)
        return replace(selection, pulls=PULLS) if is_rare(totals) else selection
