"""One readable decision tree: grow it, prune it, draw it, explain it and ship it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sapwood.cli.edit_file import edit_file
    from sapwood.editor.editor import Editor
    from sapwood.editor.limits import LimitWarning
    from sapwood.estimators.c45 import C45Classifier
    from sapwood.estimators.cart import CARTClassifier, CARTRegressor
    from sapwood.estimators.chaid import CHAIDClassifier, CHAIDRegressor
    from sapwood.estimators.comparison import compare
    from sapwood.estimators.id3 import ID3Classifier
    from sapwood.estimators.importing import from_sklearn
    from sapwood.estimators.loading import load
    from sapwood.estimators.model_tree import ModelTreeRegressor
    from sapwood.estimators.optimal import OptimalTreeClassifier, OptimalTreeRegressor
    from sapwood.evaluation.validation import Validation
    from sapwood.files import read_table
    from sapwood.tree.tree import Tree

__version__ = "0.2.0"
__all__ = [
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "CHAIDClassifier",
    "CHAIDRegressor",
    "Editor",
    "ID3Classifier",
    "LimitWarning",
    "ModelTreeRegressor",
    "OptimalTreeClassifier",
    "OptimalTreeRegressor",
    "Tree",
    "Validation",
    "compare",
    "edit_file",
    "from_sklearn",
    "load",
    "read_table",
]

# Names are imported on first use, so that `sapwood --help` does not wait for scikit-learn.
_HOMES = {
    "C45Classifier": "estimators.c45",
    "CARTClassifier": "estimators.cart",
    "CARTRegressor": "estimators.cart",
    "CHAIDClassifier": "estimators.chaid",
    "CHAIDRegressor": "estimators.chaid",
    "Editor": "editor.editor",
    "ID3Classifier": "estimators.id3",
    "LimitWarning": "editor.limits",
    "ModelTreeRegressor": "estimators.model_tree",
    "OptimalTreeClassifier": "estimators.optimal",
    "OptimalTreeRegressor": "estimators.optimal",
    "Tree": "tree.tree",
    "Validation": "evaluation.validation",
    "compare": "estimators.comparison",
    "edit_file": "cli.edit_file",
    "from_sklearn": "estimators.importing",
    "load": "estimators.loading",
    "read_table": "files",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sapwood' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sapwood.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
