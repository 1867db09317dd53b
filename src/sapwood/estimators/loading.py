"""Opening a saved model."""

import os
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
from sklearn.base import is_classifier

from sapwood.estimators import c45, cart, chaid, id3, model_tree, optimal
from sapwood.estimators.base import TreeEstimator
from sapwood.estimators.exporting import SAVED_ATTRIBUTES
from sapwood.estimators.parameters import check_parameters
from sapwood.estimators.pruning import PrunedEstimator
from sapwood.tree.saved.read import read_model
from sapwood.tree.saved.records import Model
from sapwood.tree.saved.values import from_json

_ESTIMATORS: dict[str, Any] = {
    estimator.__name__: estimator
    for estimator in (
        cart.CARTClassifier,
        cart.CARTRegressor,
        id3.ID3Classifier,
        c45.C45Classifier,
        chaid.CHAIDClassifier,
        chaid.CHAIDRegressor,
        model_tree.ModelTreeRegressor,
        optimal.OptimalTreeClassifier,
        optimal.OptimalTreeRegressor,
    )
}

# For each parameter that a file of format 1 can lack, the value under which a fit does what it did then.
_AS_IN_FORMAT_1 = {"cv": 10, "shrinkage": 0, "extrapolation": None, "weights_are": "relative"}


def load(path: str | os.PathLike[str] | BinaryIO) -> TreeEstimator:
    """Open a model that ``save`` wrote, in this release or an earlier one, from a path or an open binary file.

    Nothing in the file is run, and all of it is checked before it is used.

    Raises
    ------
    ValueError
        If the file is cut short, was changed, is not a model or comes from a newer release.
    """
    text = Path(path).read_bytes() if isinstance(path, str | os.PathLike) else path.read()
    try:
        return _estimator(read_model(text))
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _estimator(model: Model) -> TreeEstimator:
    if model.estimator not in _ESTIMATORS:
        raise ValueError(f"this release has no estimator {model.estimator!r:.80}")
    estimator = _ESTIMATORS[model.estimator]()
    if unknown := model.parameters.keys() - estimator.get_params().keys():
        raise ValueError(f"{model.estimator} has no parameter {min(unknown)!r:.80}")
    if model.version == 1:
        then = _AS_IN_FORMAT_1 | {"level_penalty": model.estimator.startswith("CART")}
        estimator.set_params(**{name: then[name] for name in then.keys() & estimator.get_params().keys()})
    check_parameters(estimator.set_params(**model.parameters), estimator._allowed)
    if is_classifier(estimator) != (model.tree.schema.target.task == "classification"):
        raise ValueError(f"the target does not suit a {model.estimator}")
    for name, value in model.attributes.items():
        setattr(estimator, name, _attribute(name, value))
    estimator.tree_ = model.tree
    if model.sizes is not None:
        estimator._sizes = model.sizes
    if isinstance(estimator, PrunedEstimator):
        _restore_pruning(estimator, model)
    return estimator


def _attribute(name: str, saved: Any) -> Any:
    kind: Any = SAVED_ATTRIBUTES.get(name)
    columns = from_json(saved) if kind is pd.DataFrame else None
    if isinstance(columns, dict) and all(isinstance(column, list) for column in columns.values()):
        return pd.DataFrame(columns)
    if type(saved) is not kind:
        raise ValueError(f"the attribute {name!r:.80} is unknown or has the wrong type")
    return saved


def _restore_pruning(estimator: PrunedEstimator, model: Model) -> None:
    estimator._grown = model.grown or model.tree
    if any(tree.alpha is None or tree.risk is None for tree in (model.tree, estimator._grown)):
        raise ValueError(f"the nodes of a {model.estimator} need a risk and an alpha")
    if model.pruning is not None:
        estimator._pruning = model.pruning
