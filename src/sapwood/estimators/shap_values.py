"""SHAP values, for every estimator whose leaves are constant."""

from typing import Any

import numpy as np

from sapwood.data.encode import encode
from sapwood.tree import shapley
from sapwood.tree.tree import Tree


class ShapMixin:
    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    @property
    def _threads(self) -> int:
        raise NotImplementedError

    def shap_values(self, X: Any) -> np.ndarray:
        """How much each column moves each row's answer away from ``expected_value_``.

        These are the exact values of path-dependent TreeSHAP, as ``shap.TreeExplainer`` gives them for a
        scikit-learn tree. With ``expected_value_``, a row's values add up to its probabilities or its number.

        Returns
        -------
        array of shape (rows, features, classes) for a classifier, or (rows, features) for a regressor
            The features are in the order of training.

        Examples
        --------
        >>> from sapwood import CARTRegressor
        >>> model = CARTRegressor().fit({"rooms": [1, 3], "floor": [2, 2]}, [100, 200])
        >>> model.expected_value_, model.shap_values({"rooms": [3], "floor": [2]})
        (array([150.]), array([[50.,  0.]]))
        """
        tree, threads = self._tree, self._threads
        values = shapley.shapley_values(tree, encode(X, tree.schema, type(self).__name__, threads), threads)
        return values[:, :, 0] if tree.schema.target.task == "regression" else values

    @property
    def expected_value_(self) -> np.ndarray:
        """The mean answer on the training rows: each class's probability, or the number alone in an array."""
        if self._tree.equations is not None:
            raise AttributeError("a model tree has no expected_value_, since it has no SHAP values")
        return shapley.expected_value(self._tree)
